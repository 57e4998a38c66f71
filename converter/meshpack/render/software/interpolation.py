"""Perspective-correct attribute interpolation."""

from functools import cached_property

import numpy as np

from ...kernels.arrays import Floats, Integers
from ..projection import Viewport
from .geometry import ViewGeometry
from .vector_math import EPSILON, NEXT, PREVIOUS, dot_vectors, normalize_vectors


class Interpolator:
    """Interpolates vertex attributes at the pixel centers of n fragments.

    Barycentric weights come from homogeneous edge functions. These need no division by depth, so they are
    also valid for triangles that cross the near plane.
    """

    def __init__(
        self,
        geometry: ViewGeometry,
        viewport: Viewport,
        triangle_indices: Integers,
        pixel_indices: Integers,
    ) -> None:
        self.geometry, self.fragment_count = geometry, len(pixel_indices)
        self._batch = geometry.fetch_triangles(triangle_indices)
        self.material_indices = geometry.material_indices.take(self._batch.item_indices)
        self.view_positions = geometry.transform_positions(self._batch)
        """(xyz, corner, n)"""
        self._pixel_size = np.float32(1 / viewport.focal_length)

        center_x, center_y = viewport.principal_point
        rows = pixel_indices // viewport.width
        pixel_offsets = pixel_indices - rows * viewport.width + (0.5 - center_x), center_y - 0.5 - rows
        self._rays = np.array(pixel_offsets, np.float32) * self._pixel_size
        # An orthographic projection equals a perspective projection of corners that are moved to z = -1.
        self._is_orthographic, z = viewport.is_orthographic, self.view_positions[2]
        self._corner_z = np.full_like(z, -1) if self._is_orthographic else z
        # Shear the corners so that each pixel's ray becomes the Z axis.
        x, y = self.view_positions[:2] + self._rays[:, None] * self._corner_z
        self._sheared_x, self._sheared_y = x, y
        edge_values = x[NEXT] * y[PREVIOUS] - x[PREVIOUS] * y[NEXT]
        self._area_signs = np.copysign(np.float32(1), -dot_vectors(edge_values, self._corner_z))
        self.edge_values = edge_values * self._area_signs
        """(3, n): unnormalized barycentric weights. At least one is negative outside the triangle."""
        self.face_signs = self._area_signs * np.float32(geometry.winding_sign)
        """(n,): 1 on a front face, -1 on a back face."""

    @cached_property
    def view_directions(self) -> Floats:
        """(3, n): unit vectors from the surface to the eye."""
        offsets = np.zeros_like(self._rays) if self._is_orthographic else -self._rays
        return normalize_vectors(np.vstack([offsets, np.ones_like(offsets[0])]))

    @cached_property
    def edge_derivatives(self) -> Floats:
        """(2, 3, n): the per-pixel derivatives of `edge_values` in x and y."""
        x, y, z = self._sheared_x, self._sheared_y, self._corner_z
        derivatives = (
            z[NEXT] * y[PREVIOUS] - z[PREVIOUS] * y[NEXT],
            x[NEXT] * z[PREVIOUS] - x[PREVIOUS] * z[NEXT],
        )
        scales = self._area_signs * self._pixel_size
        stacked: Floats = np.stack(derivatives)
        stacked *= scales
        return stacked

    def interpolate_attribute(self, name: str) -> Floats:
        """Return (component, n). Pixel centers outside the triangle are clamped to avoid extrapolation."""
        return dot_vectors(self.geometry.fetch_attribute(name, self._batch), self._clamped_weights)

    def interpolate_direction(self, name: str) -> Floats:
        """Return (3, n) in view space. Corner values are normalized first, to match a baked mesh."""
        corner_values = self.geometry.transform_directions(name, self._batch)
        normalized = normalize_vectors(corner_values.swapaxes(0, 1)).swapaxes(0, 1)
        return dot_vectors(normalized, self._clamped_weights)

    def interpolate_uv(self, name: str) -> Floats:
        """Return (3, 2, n): the texture coordinates, and their per-pixel derivatives in x and y."""
        corner_uvs = self.geometry.fetch_attribute(name, self._batch)
        weight_sums = np.maximum(self.edge_values.sum(axis=0), EPSILON)
        uv = dot_vectors(corner_uvs, self.edge_values / weight_sums)
        derivatives = dot_vectors(corner_uvs - uv[:, None], (self.edge_derivatives / weight_sums)[:, None])
        return np.stack([uv, *derivatives])

    @cached_property
    def _clamped_weights(self) -> Floats:
        edge_values = np.maximum(self.edge_values, EPSILON)
        weights: Floats = edge_values / edge_values.sum(axis=0)
        return weights
