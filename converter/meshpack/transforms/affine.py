"""Affine transforms of vertices that keep normals, tangents and winding correct under any scale."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.diagnostics import MeshpackError
from ..kernels.arrays import Floats, Indices, Integers, Mask
from ..kernels.matrices import compute_cofactors, compute_determinants
from ..kernels.segments import find_segment
from ..kernels.vectors import multiply_segments, normalize_vectors, orthonormalize_tangents
from ..model.geometry import Geometry, MorphDeltas
from ..model.scene import Scene


@dataclass(frozen=True, eq=False)
class VertexTransform:
    """One matrix for all vertices, or one for each segment of vertices."""

    linear: Floats
    """(n, 3, 3) for row vectors."""
    normal_matrices: Floats
    """(n, 3, 3): the inverse transposes of `linear`, up to a positive factor."""
    translation: Floats
    """(n, 3)"""
    is_reflection: Mask
    """(n,)"""
    is_singular: bool
    """Whether any matrix has a zero determinant."""
    is_axis_permutation: bool
    """If true, directions keep their exact length and need no normalization."""
    vertex_offsets: Integers | None

    @classmethod
    def from_matrices(
        cls, matrices: NDArray[Any], vertex_offsets: Integers | None = None
    ) -> "VertexTransform":
        """`matrices` is one (4, 4) for column vectors, or (n, 3 or 4, 4) with (n + 1,) `vertex_offsets`."""
        affine = matrices.reshape(-1, *matrices.shape[-2:])[:, :3]
        linear = affine[:, :, :3].swapaxes(1, 2).astype(np.float64)
        determinants = compute_determinants(linear)
        is_reflection, is_singular = determinants < 0, not determinants.all()
        # Cofactors exist for singular matrices too, so a flattened mesh gets the normal of its plane.
        cofactors = compute_cofactors(linear)
        magnitudes = np.abs(cofactors).max(axis=(1, 2), initial=np.finfo(np.float64).tiny)
        cofactors /= np.where(is_reflection, -magnitudes, magnitudes)[:, None, None]
        return cls(
            linear=np.ascontiguousarray(linear, np.float32),
            normal_matrices=np.ascontiguousarray(cofactors, np.float32),
            translation=np.ascontiguousarray(affine[:, :, 3], np.float32),
            is_reflection=is_reflection,
            is_singular=is_singular,
            is_axis_permutation=(
                len(cofactors) == 1
                and not is_singular
                and sorted(np.abs(cofactors).flat) == [0] * 6 + [1] * 3
            ),
            vertex_offsets=vertex_offsets,
        )

    def transform_attributes(self, attributes: Mapping[str, Floats]) -> dict[str, Floats]:
        """Transform position, normal and tangent where present; other attributes are unchanged."""
        result = dict(attributes)
        if "position" in result:
            result["position"] = self.transform_vectors(result["position"])
            result["position"] += self._repeat_per_vertex(self.translation)
        if "normal" in result:
            result["normal"] = self._transform_normals(result["normal"])
        if "tangent" in result:
            result["tangent"] = self._transform_tangents(result["tangent"], result.get("normal"))
        return result

    def transform_vectors(self, vectors: Floats) -> Floats:
        """Transform (n, 3) displacements, without the translation."""
        return self._multiply(vectors, self.linear)

    def transform_geometry(self, geometry: Geometry) -> Geometry:
        """Transform the attributes and morph deltas. Indices, and so the winding, are unchanged."""
        attributes = self.transform_attributes(geometry.attributes)
        morph_deltas = []
        for deltas in geometry.morph_deltas:
            if "normal" in attributes and not self.is_axis_permutation:
                normal = (
                    self._transform_normals(geometry.attributes["normal"] + deltas.normal)
                    - attributes["normal"]
                )
            else:
                normal = self._multiply(deltas.normal, self.normal_matrices)
            morph_deltas.append(MorphDeltas(self.transform_vectors(deltas.position), normal))
        # Only a signed axis permutation is exact; any other rounding can make two vertices equal.
        is_exact = self.is_axis_permutation and np.abs(self.linear).max() == 1 and not self.translation.any()
        is_welded = geometry.is_welded and bool(is_exact)
        return replace(geometry, attributes=attributes, morph_deltas=tuple(morph_deltas), is_welded=is_welded)

    def _transform_normals(self, normals: Floats) -> Floats:
        result = self._multiply(normals, self.normal_matrices)
        if self.is_singular:  # A normal within the projection plane becomes zero; use the plane's normal.
            longest_rows = np.abs(self.normal_matrices).sum(axis=2).argmax(axis=1)
            plane_normals = self.normal_matrices[np.arange(len(longest_rows)), longest_rows]
            result = np.where(
                result.any(axis=1, keepdims=True), result, self._repeat_per_vertex(plane_normals)
            )
        return result if self.is_axis_permutation else normalize_vectors(result, normals)

    def _transform_tangents(self, tangents: Floats, transformed_normals: Floats | None) -> Floats:
        directions, signs = tangents[:, :3], tangents[:, 3:]
        if self.is_axis_permutation:
            directions = self._transform_normals(directions)
        else:
            directions = normalize_vectors(self.transform_vectors(directions), directions)
        if self.is_singular and transformed_normals is not None:
            directions = orthonormalize_tangents(directions, transformed_normals)
        return np.hstack(
            [directions, np.where(self._repeat_per_vertex(self.is_reflection[:, None]), -signs, signs)]
        )

    def _multiply(self, vectors: Floats, matrices: Floats) -> Floats:
        offsets = np.array([0, len(vectors)]) if self.vertex_offsets is None else self.vertex_offsets
        return multiply_segments(vectors, matrices, offsets)

    def _repeat_per_vertex(self, values: NDArray[Any]) -> NDArray[Any]:
        """Expand one row per matrix to an array that broadcasts against one row per vertex."""
        if self.vertex_offsets is None or len(values) == 1:
            return values
        return values.repeat(np.diff(self.vertex_offsets), axis=0)


def reverse_winding(indices: Indices) -> Indices:
    reversed_indices = indices.copy()
    reversed_indices[1::3], reversed_indices[2::3] = indices[2::3], indices[1::3]
    return reversed_indices


def reverse_segment_winding(geometry: Geometry, is_reversed: Mask) -> Geometry:
    """Reverse the winding of the segments for which `is_reversed` is true."""
    if not is_reversed.any():
        return geometry
    indices = reverse_winding(geometry.indices)
    if not is_reversed.all():
        indices = np.where(is_reversed.repeat(np.diff(geometry.index_offsets)), indices, geometry.indices)
    return replace(geometry, indices=indices)


def check_finite_positions(scene: Scene, operation: str, remedy: str) -> None:
    """Raise an error if a position or a position delta overflowed float32 during `operation`."""
    for geometry, meshes in zip(scene.geometries, scene.geometry_meshes, strict=True):
        for values in (
            geometry.attributes["position"],
            *(deltas.position for deltas in geometry.morph_deltas),
        ):
            if not np.isfinite(values).all():
                vertex = int(np.isfinite(values).all(axis=1).argmin())
                name = scene.mesh_names[meshes[find_segment(geometry.vertex_offsets, vertex)]]
                raise MeshpackError(
                    f"positions overflow float32 after {operation}", remedy, name, code="position-overflow"
                )
