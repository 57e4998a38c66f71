"""Measurement and reporting of the error that a lossy vertex format introduces."""

import numpy as np

from ..core.diagnostics import Diagnostics
from ..core.formatting import format_count
from ..kernels.arrays import Doubles, Floats, Indices, Integers, Mask
from ..kernels.remap import any_per_row
from ..kernels.segments import (
    compute_offsets,
    compute_segment_bounds,
    offset_indices,
    split_blocks,
)
from ..kernels.vectors import dot_rows, normalize_vectors
from ..model.layout import Attribute
from ..model.scene import Scene

_MAX_COLLAPSED_AREA_FRACTION = 0.001
_MAX_COLLAPSED_WIDTH_METERS = 0.01
_AREA_SAMPLE_STRIDE = 31


def report_quantization_error(
    scene: Scene, attribute: Attribute, original: Floats, decoded: Floats, diagnostics: Diagnostics
) -> None:
    """`original` and `decoded` hold the attribute of all meshes, in scene order."""
    detail = attribute.format.name
    if attribute.name == "position":
        millimeters = 1000 * compute_world_error(scene, np.abs(decoded - original)) / scene.space.scale
        error = f"{millimeters:.3g} mm" if millimeters < 999 else f"{millimeters / 1000:.3g} m"
        detail = f"world space, {detail}"
        _warn_collapsed_triangles(scene, attribute, original, decoded, diagnostics)
    elif attribute.is_direction:
        chords = normalize_vectors(original[:, :3]) - normalize_vectors(decoded[:, :3])
        longest_chord = float(np.sqrt(dot_rows(chords, chords).max()))
        error = f"{np.degrees(2 * np.arcsin(min(longest_chord / 2, 1))):.3g} degrees"
    else:
        error = f"{np.abs(decoded - original).max():.3g}"
    diagnostics.notes.append(f"max {attribute.name} error {error} ({detail})")


def compute_world_error(scene: Scene, errors: Floats) -> float:
    """Return an upper bound on the error along any world axis, from (n, 3) absolute mesh-space `errors`."""
    mesh_errors = compute_segment_bounds(errors, compute_offsets(scene.vertex_counts))[1]
    nodes, node_offsets = scene.mesh_nodes
    linear = np.abs(scene.nodes.world_matrices[nodes, :3, :3])
    instance_errors = np.einsum("nij,nj->ni", linear, mesh_errors[scene.nodes.meshes[nodes]])
    return float(np.concatenate([instance_errors, mesh_errors[np.diff(node_offsets) == 0]]).max())


def _warn_collapsed_triangles(
    scene: Scene, attribute: Attribute, original: Floats, decoded: Floats, diagnostics: Diagnostics
) -> None:
    """Warn about meshes that lose a visible part. The neighbors of a collapsed sliver close its gap."""
    index_offsets, bases = compute_offsets(scene.index_counts), compute_offsets(scene.vertex_counts)[:-1]
    triangles = offset_indices(scene.concatenate_indices(), index_offsets, bases).reshape(-1, 3)
    candidates = np.flatnonzero(_has_coincident_corners(decoded, triangles))
    collapsed = candidates[~_has_coincident_corners(original, triangles[candidates])]
    if not len(collapsed):
        return
    triangle_offsets = index_offsets // 3
    meshes = np.searchsorted(triangle_offsets, collapsed, side="right") - 1
    corners = original[triangles[collapsed]].astype(np.float64)
    areas = _compute_areas(corners)
    collapsed_areas = np.bincount(meshes, areas, scene.mesh_count)
    for stride in _AREA_SAMPLE_STRIDE, 1:  # The area of a sample is a lower bound, which usually suffices.
        mesh_areas = _compute_mesh_areas(original, triangles, triangle_offsets, stride)
        is_damaged = collapsed_areas > _MAX_COLLAPSED_AREA_FRACTION * mesh_areas
        if not is_damaged.any():
            break
    longest_edges = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)
    widths = 2 * areas / longest_edges * _compute_mesh_scales(scene)[meshes] / scene.space.scale
    is_damaged[meshes[widths > _MAX_COLLAPSED_WIDTH_METERS]] = True
    if not is_damaged.any():
        return
    mesh = int(is_damaged.argmax())
    subject = format_count(int(is_damaged[meshes].sum()), "triangle")
    remedy = "Raise --position-bits, or use 'position:float32x3' in the layout"
    if mesh not in scene.nodes.meshes and scene.mesh_count > 1:
        remedy += ". With --transforms instance, each rigid mesh has its own range"
    diagnostics.warn(
        f"{subject} collapsed to zero area in position:{attribute.format.name}",
        remedy,
        scene.mesh_names[mesh],
        code="collapsed-triangles",
    )


def _compute_areas(corners: Doubles) -> Doubles:
    """`corners` is (triangle_count, 3, 3)."""
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas: Doubles = np.linalg.norm(normals, axis=1) / 2
    return areas


def _compute_mesh_areas(positions: Floats, triangles: Indices, offsets: Integers, stride: int) -> Doubles:
    """Return each mesh's sum over every `stride`-th triangle. `offsets` delimit the meshes in `triangles`."""
    rows, mesh_areas = np.arange(0, len(triangles), stride), np.zeros(len(offsets) - 1)
    for block in split_blocks(len(rows)):
        corners = positions[triangles.take(rows[block], axis=0)].astype(np.float64)
        np.add.at(mesh_areas, np.searchsorted(offsets, rows[block], "right") - 1, _compute_areas(corners))
    return mesh_areas


def _compute_mesh_scales(scene: Scene) -> Doubles:
    """Return the largest axis scale among the instances of each mesh; 1 for a mesh in world space."""
    nodes, node_offsets = scene.mesh_nodes
    scales = (np.diff(node_offsets) == 0).astype(np.float64)
    axis_scales = np.linalg.norm(scene.nodes.world_matrices[nodes, :3, :3], axis=1)
    np.maximum.at(scales, scene.nodes.meshes[nodes], axis_scales.max(axis=1))
    return scales


def _has_coincident_corners(positions: Floats, triangles: Indices) -> Mask:
    is_degenerate = np.empty(len(triangles), np.bool_)
    for block in split_blocks(len(triangles)):
        a, b, c = (positions.take(corner, axis=0) for corner in triangles[block].T)
        is_degenerate[block] = ~(any_per_row(a != b) & any_per_row(b != c) & any_per_row(c != a))
    return is_degenerate
