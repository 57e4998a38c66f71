"""`preview --show nodes`: markers, lights, cameras, curves and colliders, drawn over the rendered scene."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..kernels.arrays import Bytes, Doubles, Vector
from ..kernels.matrices import apply_affine
from . import wire_shapes
from .draw_list import DrawList
from .node_camera import compute_orientation
from .node_space import normalize_nodes
from .projection import Viewpoint, Viewport, compute_view_matrix
from .software.lines import Color, Label, draw_labels, draw_segments

COLORS: dict[str, Color] = {
    "collider": (60, 230, 200),
    "trigger": (255, 140, 30),
    "curve": (240, 100, 240),
    "light": (255, 230, 70),
    "camera": (235, 235, 235),
    "x": (255, 70, 70),
    "y": (90, 230, 70),
    "z": (80, 140, 255),
}
_MARKER_LABEL_COLOR = (190, 200, 215)
_MAX_LABEL_COUNT = 200
# Sizes in pixels, for an image whose shorter side has at most _REFERENCE_DIMENSION pixels.
_REFERENCE_DIMENSION = 576
_ICON_SIZE, _LINE_WIDTH, _FONT_SIZE = 40, 1.7, 12
_ICON_PADDING = 0.12
"""The margin that framing leaves around an icon's origin, in normalized space."""


@dataclass(frozen=True, eq=False)
class _Wireframes:
    """Line segments that have one color."""

    color: Color
    segments: Doubles
    """(n, endpoint, xyz)"""


class NodeOverlay:
    """A `FramingTarget`. Outlines have their size in the scene; icons have a constant size in pixels."""

    def __init__(self, draw_list: DrawList) -> None:
        self._draw_list, self._nodes = draw_list, normalize_nodes(draw_list)
        hierarchy = self._nodes.hierarchy
        self._origins = self._nodes.matrices[:, :, 3]
        self._categories: dict[int, str] = (
            dict.fromkeys(hierarchy.curves, "curve")
            | dict.fromkeys(hierarchy.lights, "light")
            | dict.fromkeys(hierarchy.cameras, "camera")
            | {node: hierarchy.roles.get(node, "collider") for node in hierarchy.colliders}
        )
        is_marker = self._nodes.table.meshes < 0
        is_marker[np.array([*self._categories, *hierarchy.skinned_meshes], np.intp)] = False
        self._marker_nodes = np.flatnonzero(is_marker)
        self._displayed_nodes = np.array(sorted([*self._categories, *self._marker_nodes.tolist()]), np.intp)
        with np.errstate(all="ignore"):
            self._outlines = list(self._build_outlines())

    def transform_point(self, point: Vector) -> Doubles:
        return self._draw_list.transform_point(point)

    def compute_support(self, direction: Doubles) -> float:
        padding = _ICON_PADDING * np.linalg.norm(direction)
        with np.errstate(all="ignore"):
            icon_distances = self._origins[self._displayed_nodes] @ direction + padding
            outline_distances = ((outline.segments @ direction).ravel() for outline in self._outlines)
            distances = np.concatenate([icon_distances, *outline_distances])
        distances = distances[np.isfinite(distances)]
        return float(distances.max() if len(distances) else padding)

    def draw_over(self, image: Bytes, camera: Viewpoint) -> None:
        """Draw into `image`, a (height, width, 3) rendering from `camera`."""
        height, width, _ = image.shape
        viewport, view_matrix = camera.create_viewport((width, height)), compute_view_matrix(camera)
        pixel_scale = max(min(width, height) / _REFERENCE_DIMENSION, 1)
        with np.errstate(all="ignore"):  # Non-finite segments are not drawn.
            view_origins = apply_affine(view_matrix, self._origins)
            depths = -view_origins[:, 2]
            icon_sizes = np.where(
                depths > viewport.near, _ICON_SIZE * pixel_scale / viewport.focal_length, np.nan
            )
            icons = self._build_icons(icon_sizes if viewport.is_orthographic else icon_sizes * depths)
            for wireframes in (*self._outlines, *icons):
                view_segments = apply_affine(view_matrix, wireframes.segments)
                draw_segments(image, view_segments, viewport, wireframes.color, _LINE_WIDTH * pixel_scale)
            labels = self._create_labels(view_origins, viewport)
        draw_labels(image, labels, _FONT_SIZE * pixel_scale)

    def _build_outlines(self) -> Iterator[_Wireframes]:
        hierarchy, matrices = self._nodes.hierarchy, self._nodes.matrices
        segments: dict[str, list[Doubles]] = {category: [] for category in COLORS}
        for node, collider in hierarchy.colliders.items():
            local_segments = wire_shapes.build_collider_segments(collider, self._nodes.axes)
            segments[self._categories[node]].append(apply_affine(matrices[node], local_segments))
        for node, curve in hierarchy.curves.items():
            segments["curve"].append(apply_affine(matrices[node], wire_shapes.build_curve_segments(curve)))
        for node, light in hierarchy.lights.items():
            if light.type == "area":
                local_segments = wire_shapes.build_area_light_segments(light)
                segments["light"].append(apply_affine(matrices[node], local_segments))
        return _merge_by_color(segments)

    def _build_icons(self, sizes: Doubles) -> Iterator[_Wireframes]:
        """`sizes` is (node_count,): the length of each node's icon in normalized space."""
        hierarchy, matrices = self._nodes.hierarchy, self._nodes.matrices

        def orient_icon(node: int, icon: Doubles, direction: Vector, up: Vector) -> Doubles:
            orientation = compute_orientation(matrices[node], direction, up)
            oriented: Doubles = icon @ orientation * sizes[node] + self._origins[node]
            return oriented

        segments = {
            "light": [
                orient_icon(node, wire_shapes.build_light_icon(light), light.direction, light.up)
                for node, light in hierarchy.lights.items()
            ],
            "camera": [
                orient_icon(node, wire_shapes.build_camera_icon(camera), camera.direction, camera.up)
                for node, camera in hierarchy.cameras.items()
            ],
        }
        origins, marker_sizes = self._origins[self._marker_nodes], sizes[self._marker_nodes, None]
        for name, axis in zip("xyz", self._nodes.axes.T, strict=True):
            directions = matrices[self._marker_nodes, :, :3] @ axis
            directions *= marker_sizes / np.linalg.norm(directions, axis=1, keepdims=True)
            segments[name] = [np.stack([origins, origins + directions], axis=1)]
        return _merge_by_color(segments)

    def _create_labels(self, view_origins: Doubles, viewport: Viewport) -> list[Label]:
        """Return the labels of the nearest displayed nodes whose origins are inside the image."""
        origins = view_origins[self._displayed_nodes]
        (x, y, _), depths = viewport.project_points(origins.T), -origins[:, 2]
        is_visible = (
            (depths > viewport.near) & (x >= 0) & (x < viewport.width) & (y >= 0) & (y < viewport.height)
        )
        rows = np.flatnonzero(is_visible)
        rows = rows[depths[rows].argsort(kind="stable")][:_MAX_LABEL_COUNT]
        labels = []
        for row, node in zip(rows.tolist(), self._displayed_nodes[rows].tolist(), strict=True):
            color = COLORS[self._categories[node]] if node in self._categories else _MARKER_LABEL_COLOR
            labels.append(Label(self._nodes.table.names[node], float(x[row]), float(y[row]), color))
        return labels


def _merge_by_color(segments: dict[str, list[Doubles]]) -> Iterator[_Wireframes]:
    return (_Wireframes(COLORS[name], np.concatenate(arrays)) for name, arrays in segments.items() if arrays)
