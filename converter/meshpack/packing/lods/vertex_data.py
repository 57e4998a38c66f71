"""The vertex data that guides simplification: unit-cube positions, weighted attributes and hard normals."""

from dataclasses import dataclass

import numpy as np

from ...kernels.arrays import Doubles, Floats, Indices, Integers
from ...kernels.meshoptimizer import MAX_ATTRIBUTE_COUNT
from ...kernels.remap import find_first_equal_rows
from ...kernels.segments import compute_offsets, compute_segment_bounds, group_rows, split_blocks
from ...kernels.vectors import dot_rows, normalize_vectors
from ...model.attributes import CUSTOM, get_semantic, sort_attributes
from ...model.packed import Packed
from ...transforms.weld import find_equal_vertices
from ..unpack import decode_vertices

_ATTRIBUTE_WEIGHTS = {"normal": 0.5, "uv": 1.0, "color": 1.0, CUSTOM: 1.0}
_UNCOMPARED_ATTRIBUTES = ("position", "normal", "tangent")
_DEFORMATION_WEIGHT = 0.1
"""About the fraction of a mesh's size by which a joint or a morph target moves a vertex."""
_SIGNATURE_WIDTH = 4
_MAX_NORMAL_CANDIDATES = 32
"""Bounds the time for a vertex of very high valence, such as the apex of a cone."""


@dataclass(frozen=True, eq=False)
class UnitPositions:
    """Positions with each mesh scaled uniformly into the unit cube, where float32 cannot overflow."""

    values: Floats
    extents: Doubles
    """(mesh_count,): the length in mesh space of one unit."""


def normalize_positions(positions: Floats, vertex_offsets: Integers) -> UnitPositions:
    low, high = compute_segment_bounds(positions, vertex_offsets).astype(np.float64)
    extents, counts = (high - low).max(axis=1), np.diff(vertex_offsets)
    extents[extents == 0] = 1
    values = np.empty(positions.shape, np.float32)
    for axis in range(3):  # One axis at a time limits the size of the float64 temporaries.
        values[:, axis] = (positions[:, axis] - low[:, axis].repeat(counts)) / extents.repeat(counts)
    return UnitPositions(values, extents)


class VertexData:
    """Arrays with one row per vertex of `packed`, whose meshes must partition the vertex buffer.

    The simplifier cannot move a position that has more than two vertices, as every position of a flat-shaded
    mesh does. So those that differ only in normal and tangent are merged into a `representatives` vertex,
    and `restore_hard_normals` selects one of them for each corner of the result.
    """

    def __init__(self, packed: Packed) -> None:
        columns = decode_vertices(packed)
        self.offsets = compute_offsets(packed.mesh_records["vertex_count"])
        self.positions = columns["position"]
        self.unit_positions = normalize_positions(self.positions, self.offsets)
        self.position_ids = find_equal_vertices([self.unit_positions.values], self.offsets)
        self.representatives = np.arange(packed.vertex_count, dtype=np.uint32)
        self._normals, self._outward_sign = columns.get("normal"), packed.space.facing

        signatures = [*_compute_skin_signatures(columns), *_compute_morph_signatures(packed)]
        if self._normals is not None:
            self._merge_hard_normals(packed, columns, signatures)
        members, offsets = group_rows(self.representatives.astype(np.intp), packed.vertex_count)
        self._members, self._member_offsets = members.astype(np.uint32), offsets
        self.attributes = _stack_weighted_attributes(columns, signatures)

    def _merge_hard_normals(
        self, packed: Packed, columns: dict[str, Floats], signatures: list[Floats]
    ) -> None:
        """Assign `representatives`, and give them the mean normal in `columns`."""
        merged = np.flatnonzero(np.bincount(self.position_ids)[self.position_ids] > 2)
        if not len(merged):
            return
        # Vertices in different 16-bit index ranges cannot replace each other.
        ranges = np.unique(packed.draw_records["base_vertex"]).searchsorted(merged, "right").astype(np.uint32)
        other_columns = [values for name, values in columns.items() if name not in _UNCOMPARED_ATTRIBUTES]
        keys = [values[merged] for values in (*other_columns, *signatures)]
        first_rows = find_first_equal_rows([self.position_ids[merged, None], ranges[:, None], *keys])
        self.representatives[merged] = merged[first_rows]
        sums = np.empty(columns["normal"].shape, np.float32)
        for axis in range(3):
            sums[:, axis] = np.bincount(self.representatives, columns["normal"][:, axis], len(sums))
        columns["normal"] = normalize_vectors(sums)

    def restore_hard_normals(self, indices: Indices) -> Indices:
        """Replace each representative with the merged vertex whose normal is nearest to its triangle's."""
        triangles = indices.reshape(-1, 3)
        return np.concatenate(
            [self._restore_block(triangles[block].ravel()) for block in split_blocks(len(triangles))]
        )

    def _restore_block(self, indices: Indices) -> Indices:
        if self._normals is None:
            return indices
        member_counts = self._member_offsets[indices + 1] - self._member_offsets[indices]
        corners = np.flatnonzero(member_counts > 1)
        triangles = indices.reshape(-1, 3)[corners // 3]
        a, b, c = self.unit_positions.values[triangles.T]
        face_normals = np.cross(b - a, c - a) * np.float32(self._outward_sign)
        starts, counts = self._member_offsets[indices[corners]], member_counts[corners]
        steps = -(-counts // _MAX_NORMAL_CANDIDATES)
        indices, best_scores = indices.copy(), np.full(len(corners), -np.inf, np.float32)
        rows = np.arange(len(corners))
        for candidate in range(_MAX_NORMAL_CANDIDATES):
            rows = rows[candidate * steps[rows] < counts[rows]]
            if not len(rows):
                break
            member_rows = starts[rows] + candidate * steps[rows]
            vertices = self._members[member_rows]
            scores = dot_rows(self._normals[vertices], face_normals[rows])
            is_better = scores > best_scores[rows]
            improved = rows[is_better]
            best_scores[improved], indices[corners[improved]] = scores[is_better], vertices[is_better]
        return indices


def _stack_weighted_attributes(columns: dict[str, Floats], signatures: list[Floats]) -> Floats:
    weighted = [signature * np.float32(_DEFORMATION_WEIGHT) for signature in signatures]
    for name in sort_attributes(columns):
        semantic, values = get_semantic(name) or "", columns[name]
        if semantic in _ATTRIBUTE_WEIGHTS:
            magnitude = max(-float(values.min()), float(values.max()))
            # A UV of 1 is one repeat of the texture, so only extreme UVs are scaled down.
            divisor = max(1.0, magnitude / (1000 if semantic == "uv" else 1))
            weighted.append(values * np.float32(_ATTRIBUTE_WEIGHTS[semantic] / divisor))
    empty = np.empty((len(columns["position"]), 0), np.float32)
    return np.ascontiguousarray(np.hstack([empty, *weighted])[:, :MAX_ATTRIBUTE_COUNT])


def _hash_to_vectors(keys: Doubles) -> Floats:
    """Return a pseudo-random vector for each integer of `keys`, with components from -1 to 1."""
    factors = np.sqrt([2.0, 3.0, 5.0, 7.0][:_SIGNATURE_WIDTH])
    vectors: Floats = ((keys[:, None] + 1) ** 2 * factors % 1 * 2 - 1).astype(np.float32)
    return vectors


def _compute_skin_signatures(columns: dict[str, Floats]) -> list[Floats]:
    """Joint indices cannot be interpolated, so project the weights of all joints onto a few dimensions."""
    terms = [
        _hash_to_vectors(joints.astype(np.float64)) * weights[:, None]
        for suffix in ("", "1")
        if f"joints{suffix}" in columns and f"weights{suffix}" in columns
        for joints, weights in zip(columns[f"joints{suffix}"].T, columns[f"weights{suffix}"].T, strict=True)
    ]
    return [np.sum(terms, axis=0)] if terms else []


def _compute_morph_signatures(packed: Packed) -> list[Floats]:
    """Project the position deltas of all morph targets onto a few dimensions, scaled to each mesh's range."""
    if not packed.morphs.names:
        return []
    signatures = np.zeros((packed.vertex_count, _SIGNATURE_WIDTH), np.float32)
    for mesh_index in np.flatnonzero(packed.mesh_records["morph_count"]).tolist():
        mesh = packed.meshes[mesh_index]
        projections = _hash_to_vectors(np.arange(3.0 * len(mesh.morphs))).astype(np.float64)
        total = np.zeros((mesh.vertex_count, _SIGNATURE_WIDTH))
        for morph, projection in zip(mesh.morphs, np.split(projections, len(mesh.morphs)), strict=True):
            total += np.einsum("vi,ij->vj", morph.position, projection)
        signatures[mesh.span] = total / (np.abs(total).max() or 1)
    return [signatures]
