"""Conversion of a hierarchy's matrices and components to another space."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..core.diagnostics import MeshpackError
from ..kernels.arrays import Doubles, Floats, Vector
from ..model.components import Camera, Collider, Curve, Light
from ..model.hierarchy import Hierarchy, map_components
from .affine import reverse_winding


@dataclass(frozen=True, eq=False)
class HierarchyConverter:
    axes: Floats
    """(3, 3): a signed permutation."""
    scale: float
    reverses_winding: bool

    def convert_hierarchy(self, hierarchy: Hierarchy) -> Hierarchy:
        return replace(
            hierarchy,
            local_matrices=self.convert_matrices(hierarchy.local_matrices),
            mesh_matrices=map_components(hierarchy.mesh_matrices, self.convert_matrices),
            attachments=map_components(
                hierarchy.attachments,
                lambda attachment: replace(attachment, matrix=self.convert_matrices(attachment.matrix)),
            ),
            cameras=map_components(hierarchy.cameras, self._convert_camera),
            lights=map_components(hierarchy.lights, self._convert_light),
            curves=map_components(hierarchy.curves, self._convert_curve),
            colliders=map_components(hierarchy.colliders, self._convert_collider),
        )

    def convert_matrices(self, matrices: Doubles) -> Doubles:
        """Apply the change of basis to (..., 4, 4) `matrices`."""
        converted = matrices.copy()
        converted[..., :3, :3] = self.axes @ matrices[..., :3, :3] @ self.axes.T
        converted[..., :3, 3] = self.convert_points(matrices[..., :3, 3])
        return converted

    def _convert_camera(self, camera: Camera) -> Camera:
        height, near, far = self._scale_lengths([camera.height, camera.near, camera.far]).tolist()
        direction, up = self._convert_direction(camera.direction), self._convert_direction(camera.up)
        return replace(camera, direction=direction, up=up, height=height, near=near, far=far)

    def _convert_light(self, light: Light) -> Light:
        cutoff, radius, *size = self._scale_lengths([light.range, light.radius, *light.size]).tolist()
        direction, up = self._convert_direction(light.direction), self._convert_direction(light.up)
        return replace(light, direction=direction, up=up, range=cutoff, radius=radius, size=tuple(size))

    def _convert_curve(self, curve: Curve) -> Curve:
        splines = (
            replace(
                spline,
                points=self.convert_points(spline.points),
                polyline=self.convert_points(spline.polyline),
            )
            for spline in curve.splines
        )
        return Curve(tuple(splines))

    def _convert_collider(self, collider: Collider) -> Collider:
        radius, half_height = self._scale_lengths([collider.radius, collider.half_height]).tolist()
        return replace(
            collider,
            center=tuple(self.convert_points(collider.center).tolist()),
            half_extents=tuple(np.abs(self.convert_points(collider.half_extents)).tolist()),
            radius=radius,
            half_height=half_height,
            axis=self._convert_direction(collider.axis),
            positions=self.convert_points(collider.positions),
            indices=reverse_winding(collider.indices) if self.reverses_winding else collider.indices,
        )

    def _convert_direction(self, direction: Vector) -> Vector:
        return tuple((self.axes @ np.array(direction) + 0.0).tolist())

    def convert_points(self, points: ArrayLike) -> Floats:
        return self._scale_lengths(np.asarray(points) @ self.axes.T)

    def _scale_lengths(self, lengths: ArrayLike) -> Floats:
        source: NDArray[Any] = np.asarray(lengths, np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            scaled: Floats = source * np.float32(self.scale) + np.float32(0)
        if not (is_finite := np.isfinite(scaled)).all():
            cause = f"the length {source[~is_finite][0]:g} overflows float32 after scaling by {self.scale:g}"
            raise MeshpackError(cause, "Use a smaller --scale", "nodes", code="position-overflow")
        return scaled
