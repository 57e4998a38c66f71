"""The skinning and morph data that the GPU renderer needs for every pose. It is computed once per file."""

import math
from dataclasses import dataclass

import numpy as np

from ..kernels.arrays import Floats, Indices, Integers, Mask
from ..kernels.segments import compute_offsets, expand_ranges
from ..model.attributes import SKIN_SETS, get_semantic
from ..model.mpk import Records
from ..model.packed import Packed
from ..packing.unpack import decode_vertices
from ..transforms.pose import blend_joint_matrices, check_joint_indices

_DELTA_DTYPE = np.dtype([("position", "<f4", 3), ("normal", "<f4", 3), ("morph", "<u4")])
"""The shader's `MorphDelta` struct. `morph` is a row of the morph table."""
_POSE_SEMANTICS = ("position", "joints", "weights")
_MAX_BLENDED_SAMPLE_COUNT = 256
"""Vertices per draw."""


@dataclass(frozen=True, eq=False)
class VertexDeltas:
    """The nonzero morph deltas, grouped by vertex, so that a vertex reads only the targets that move it.

    Every vertex of a mesh with morph targets has one row.
    """

    records: Records
    row_offsets: Indices
    """(row_count + 1,) offsets into `records`."""
    mesh_row_bases: Integers
    """(mesh_count,): a vertex's row minus its index in the vertex buffer."""


@dataclass(frozen=True, eq=False)
class VertexSamples:
    """Vertices of some deformed draws, whose positions can be posed on the CPU."""

    draw_indices: Integers
    vertex_offsets: Integers
    """(len(draw_indices) + 1,)"""
    attributes: dict[str, Floats]
    deltas: Records
    delta_vertices: Integers
    """The row in `attributes` that each record of `deltas` moves."""

    def compute_positions(self, joint_matrices: Floats | None, morph_weights: Floats | None) -> Floats:
        """Return the (n, 3) posed positions in mesh space. The arguments are those of a `FramePose`."""
        positions = self.attributes["position"].copy()
        with np.errstate(over="ignore", invalid="ignore"):
            if morph_weights is not None:
                weights = morph_weights[self.deltas["morph"]]
                for axis, displacements in enumerate(self.deltas["position"].T * weights):
                    positions[:, axis] += np.bincount(self.delta_vertices, displacements, len(positions))
            if joint_matrices is not None and "joints" in self.attributes:
                matrices = blend_joint_matrices(self.attributes, joint_matrices)
                positions = np.einsum("vij,vj->vi", matrices[:, :, :3], positions) + matrices[:, :, 3]
        return positions


@dataclass(frozen=True, eq=False)
class Deformation:
    is_mesh_skinned: Mask
    """(mesh_count,). A mesh that refers only to joint 0, the world, is not skinned."""
    is_mesh_morphed: Mask
    """(mesh_count,)"""
    attributes: dict[str, Floats]
    """The decoded positions, joints and weights; empty if the file has no rig and no morph target."""
    deltas: VertexDeltas
    blended_samples: VertexSamples | None
    """Of every deformed, blended draw. Their posed bounds determine the draw order."""


def build_deformation(packed: Packed) -> Deformation:
    meshes = packed.mesh_records
    is_morphed = meshes["morph_count"] > 0
    decoded = decode_vertices(packed) if packed.rig or is_morphed.any() else {}
    attributes = {name: values for name, values in decoded.items() if get_semantic(name) in _POSE_SEMANTICS}
    is_vertex_skinned = np.zeros(packed.vertex_count, np.bool_)
    if packed.rig and "joints" in attributes:
        check_joint_indices(attributes, len(packed.rig.skeleton.names), lambda vertex: f"vertices[{vertex}]")
        for name in attributes.keys() & SKIN_SETS.keys():
            is_vertex_skinned |= attributes[name].any(axis=1)
    skinned_counts, starts = compute_offsets(is_vertex_skinned), meshes["first_vertex"].astype(np.intp)
    ends = starts + meshes["vertex_count"]
    is_skinned = skinned_counts[ends] > skinned_counts[starts]

    deltas = _group_deltas_by_vertex(packed)
    is_material_blended = np.array(
        [material.render_state.alpha_blending for material in packed.materials], bool
    )
    draws, is_deformed = packed.draw_records, is_skinned | is_morphed
    sampled_draws = np.flatnonzero(is_material_blended[draws["material"]] & is_deformed[draws["mesh"]])
    samples = None
    if len(sampled_draws):
        samples = sample_vertices(packed, sampled_draws, attributes, deltas, _MAX_BLENDED_SAMPLE_COUNT)
    return Deformation(is_skinned, is_morphed, attributes, deltas, samples)


def _group_deltas_by_vertex(packed: Packed) -> VertexDeltas:
    meshes = packed.mesh_records
    has_morphs, vertex_counts = meshes["morph_count"] > 0, meshes["vertex_count"]
    row_counts = np.where(has_morphs, vertex_counts, 0)
    mesh_row_offsets = compute_offsets(row_counts)
    row_chunks, record_chunks = [np.empty(0, np.intp)], [np.empty(0, _DELTA_DTYPE)]
    for mesh in np.flatnonzero(meshes["morph_count"]).tolist():
        first_morph = int(meshes["first_morph"][mesh])
        for morph in range(first_morph, first_morph + int(meshes["morph_count"][mesh])):
            deltas = packed.morph_deltas[morph]
            nonzero = np.flatnonzero(deltas["position"].any(axis=1) | deltas["normal"].any(axis=1))
            vertices = nonzero if packed.morph_vertices is None else packed.morph_vertices[morph][nonzero]
            records = np.empty(len(nonzero), _DELTA_DTYPE)
            records["position"], records["normal"] = deltas["position"][nonzero], deltas["normal"][nonzero]
            records["morph"] = morph
            row_chunks.append(vertices.astype(np.intp) + mesh_row_offsets[mesh])
            record_chunks.append(records)
    rows = np.concatenate(row_chunks)
    return VertexDeltas(
        records=np.concatenate(record_chunks).take(rows.argsort(kind="stable")),
        row_offsets=compute_offsets(np.bincount(rows, minlength=mesh_row_offsets[-1])).astype(np.uint32),
        mesh_row_bases=mesh_row_offsets[:-1] - meshes["first_vertex"],
    )


def sample_vertices(
    packed: Packed,
    draw_indices: Integers,
    attributes: dict[str, Floats],
    deltas: VertexDeltas,
    max_count: int | None = None,
) -> VertexSamples:
    """Select the vertices of every draw in `draw_indices`, or at most `max_count` evenly spaced ones."""
    vertex_chunks = [packed.find_draw_vertices(draw_index) for draw_index in draw_indices.tolist()]
    if max_count:
        vertex_chunks = [chunk[:: math.ceil(len(chunk) / max_count)] for chunk in vertex_chunks]
    vertices = np.concatenate([np.empty(0, np.intp), *vertex_chunks])
    vertex_counts = np.array([len(chunk) for chunk in vertex_chunks], np.intp)
    vertex_meshes = packed.draw_records["mesh"][draw_indices].repeat(vertex_counts)
    morphed = np.flatnonzero(packed.mesh_records["morph_count"][vertex_meshes])
    rows = (vertices + deltas.mesh_row_bases[vertex_meshes])[morphed]
    starts = deltas.row_offsets[rows].astype(np.intp)
    delta_counts = deltas.row_offsets[rows + 1] - starts
    return VertexSamples(
        draw_indices=draw_indices,
        vertex_offsets=compute_offsets(vertex_counts),
        attributes={name: values[vertices] for name, values in attributes.items()},
        deltas=deltas.records[expand_ranges(starts, delta_counts)],
        delta_vertices=morphed.repeat(delta_counts),
    )
