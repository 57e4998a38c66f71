"""Conversion of packed buffers back to a scene."""

from dataclasses import replace

import numpy as np

from ..core.diagnostics import MeshpackError
from ..core.limits import MAX_TRIANGLES
from ..kernels.arrays import Floats, Indices, Integers
from ..kernels.segments import (
    compute_offsets,
    compute_segment_ids,
    concatenate_arrays,
    expand_ranges,
    find_run_offsets,
    gather_ranges,
    offset_indices,
)
from ..model.animation import Rig
from ..model.attributes import sort_attributes
from ..model.geometry import Geometry, MorphDeltas
from ..model.material import Material
from ..model.mpk import Records
from ..model.names import NameAllocator
from ..model.nodes import NodeTable
from ..model.packed import Packed
from ..model.scene import EMPTY_SCENE, MorphTable, PrimitiveTable, Scene
from ..transforms.select import remap_morph_tracks
from ..transforms.select_nodes import append_root_nodes
from ..transforms.select_visibility import remap_visibility
from ..transforms.weld import weld
from .encode import decode_attribute
from .lods.select import select_lod
from .restore_meshes import restore_meshes

_MAX_EXPANDED_DELTAS = 1 << 28
"""Sparse morph targets expand to 24 bytes per vertex and target, which the file's size does not bound."""


def decode_vertices(packed: Packed) -> dict[str, Floats]:
    """Return the (vertex_count, width) values of each attribute, as the generated shaders decode them."""
    columns = {}
    for attribute in packed.layout.attributes:
        with np.errstate(all="ignore"):
            values = decode_attribute(
                attribute, packed.get_attribute_view(attribute), packed.decodes[attribute.name]
            )
        if not np.isfinite(values).all():
            vertex = int(np.isfinite(values).all(axis=1).argmin())
            cause = f"the value is {values[vertex].tolist()}: expected finite numbers"
            raise MeshpackError(
                cause, "Pack the file again", f"vertices[{vertex}].{attribute.name}", code="non-finite-value"
            )
        columns[attribute.name] = np.ascontiguousarray(values)
    return columns


def unpack(packed: Packed, level: int = 0) -> Scene:
    """Return one mesh for each set of draws of `level` with the same mesh and the same instance range."""
    if level or packed.lods:  # Welding drops the vertices that only other levels use.
        return unpack(select_lod(packed, level)).map_geometries(weld)
    if not len(packed.draw_records) and packed.nodes is not None:
        return replace(EMPTY_SCENE, nodes=packed.nodes, space=packed.space, rig=packed.rig)
    sort_fields = "first_index", "instance_count", "first_instance", "mesh"
    sort_keys = [packed.draw_records[field] for field in sort_fields]
    order = np.lexsort(sort_keys)
    draws = packed.draw_records[order]
    draw_offsets = find_run_offsets(draws["mesh"], draws["first_instance"], draws["instance_count"])
    first_draws = draws[draw_offsets[:-1]]
    meshes = packed.mesh_records[first_draws["mesh"]]
    _check_size(meshes)
    if packed.morph_vertices is not None:
        _check_delta_count(meshes)

    pool_morph_counts, mesh_geometries = np.unique(meshes["morph_count"], return_inverse=True)
    morph_rows = expand_ranges(*_get_ranges(meshes, "morph")).tolist()
    allocator = NameAllocator()
    primitives, materials = _build_primitives(packed, draws, draw_offsets)
    columns = decode_vertices(packed)
    indices, index_offsets = _gather_indices(packed, draws, draw_offsets)
    geometries = []
    for pool in range(len(pool_morph_counts)):
        members = np.flatnonzero(mesh_geometries == pool)
        index_counts = np.diff(index_offsets)[members]
        pool_indices = gather_ranges(indices, index_offsets[members], index_counts)
        geometries.append(_build_pool(packed, columns, meshes[members], pool_indices, index_counts))
    scene = Scene(
        geometries=tuple(geometries),
        mesh_names=tuple([allocator.claim(packed.mesh_names[mesh]) for mesh in first_draws["mesh"].tolist()]),
        mesh_geometries=mesh_geometries,
        primitives=primitives,
        materials=materials,
        nodes=_build_nodes(packed, first_draws),
        morphs=MorphTable(
            tuple(packed.morphs.names[row] for row in morph_rows),
            tuple(packed.morphs.weights[row] for row in morph_rows),
        ),
        space=packed.space,
        rig=packed.rig
        and _remap_visibility_targets(packed, remap_morph_tracks(packed.rig, morph_rows), first_draws),
    )
    return restore_meshes(scene.compact_materials())


def _check_size(meshes: Records) -> None:
    """Meshes in a valid file may overlap, so their total size is not bounded by the file's."""
    vertex_count = int(meshes["vertex_count"].sum(dtype=np.int64))
    if vertex_count > 3 * MAX_TRIANGLES:
        cause = f"the meshes have {vertex_count:,} vertices in total: expected at most {3 * MAX_TRIANGLES:,}"
        raise MeshpackError(cause, "Pack the source into several files", "MESH", code="too-many-vertices")


def _check_delta_count(meshes: Records) -> None:
    delta_count = int(meshes["vertex_count"].astype(np.float64) @ meshes["morph_count"])
    if delta_count > _MAX_EXPANDED_DELTAS:
        cause = (
            f"the morph targets expand to {delta_count:,} deltas: expected at most {_MAX_EXPANDED_DELTAS:,}"
        )
        raise MeshpackError(cause, "Pack the source into several files", "MRPH", code="too-many-deltas")


def _remap_visibility_targets(packed: Packed, rig: Rig, first_draws: Records) -> Rig:
    rig = remap_visibility(rig, "mesh", first_draws["mesh"].tolist())
    if packed.nodes is not None:
        return rig
    return remap_visibility(rig, "node", expand_ranges(*_get_instance_ranges(first_draws)).tolist())


def _get_instance_ranges(first_draws: Records) -> tuple[Integers, Integers]:
    starts, counts = _get_ranges(first_draws, "instance")
    counts[(starts == 0) & (counts == 1)] = 0  # Instance 0 alone means that the mesh is in world space.
    return starts, counts


def _get_ranges(records: Records, noun: str) -> tuple[Integers, Integers]:
    return records[f"first_{noun}"].astype(np.intp), records[f"{noun}_count"].astype(np.intp)


def _gather_indices(packed: Packed, draws: Records, draw_offsets: Integers) -> tuple[Indices, Integers]:
    """Return the mesh-relative indices of `draws`, and the offsets of each mesh in them."""
    starts, counts = _get_ranges(draws, "index")
    offsets = compute_offsets(counts)
    bases = draws["base_vertex"].astype(np.intp) - packed.mesh_records["first_vertex"][draws["mesh"]]
    indices = gather_ranges(np.asarray(packed.indices, np.uint32), starts, counts)
    return offset_indices(indices, offsets, bases), offsets[draw_offsets]


def _build_pool(
    packed: Packed, columns: dict[str, Floats], meshes: Records, indices: Indices, index_counts: Integers
) -> Geometry:
    starts, counts = _get_ranges(meshes, "vertex")
    first_rows = meshes["first_morph"].astype(np.intp)
    targets = (
        concatenate_arrays(
            list(map(packed.expand_morph_deltas, (first_rows + target).tolist(), counts.tolist()))
        )
        for target in range(meshes["morph_count"][0])
    )
    return Geometry(
        attributes={name: gather_ranges(columns[name], starts, counts) for name in sort_attributes(columns)},
        indices=indices,
        vertex_offsets=compute_offsets(counts),
        index_offsets=compute_offsets(index_counts),
        morph_deltas=tuple(MorphDeltas(records["position"], records["normal"]) for records in targets),
    )


def _build_primitives(
    packed: Packed, draws: Records, draw_offsets: Integers
) -> tuple[PrimitiveTable, tuple[Material, ...]]:
    """Merge consecutive draws with equal materials, such as the chunks of a split for 16-bit indices."""
    unique: dict[Material, int] = {}
    materials = np.array([unique.setdefault(material, len(unique)) for material in packed.materials])[
        draws["material"]
    ]
    runs = find_run_offsets(compute_segment_ids(draw_offsets), materials)
    index_counts = np.add.reduceat(draws["index_count"].astype(np.intp), runs[:-1])
    return PrimitiveTable(runs.searchsorted(draw_offsets), index_counts, materials[runs[:-1]]), tuple(unique)


def _build_nodes(packed: Packed, first_draws: Records) -> NodeTable:
    starts, counts = _get_instance_ranges(first_draws)
    instances = expand_ranges(starts, counts)
    meshes, table = np.arange(len(counts)).repeat(counts), packed.nodes
    if table is not None and packed.instance_nodes is not None:
        # A valid file may draw an instance with several meshes. The further ones become root nodes.
        nodes, rows = np.unique(packed.instance_nodes[instances], return_index=True)
        nodes, rows = nodes[nodes >= 0], rows[nodes >= 0]
        node_meshes = np.full(len(table), -1, np.intp)
        node_meshes[nodes] = meshes[rows]
        table = replace(table, meshes=node_meshes)
        instances, meshes = np.delete(instances, rows), np.delete(meshes, rows)
    roots = NodeTable.from_instances(
        names=[packed.instances.names[instance] for instance in instances.tolist()],
        world_matrices=packed.instances.matrices[instances].astype(np.float64),
        meshes=meshes,
    )
    return roots if table is None else append_root_nodes(table, roots)
