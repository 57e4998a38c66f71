"""Validates the references between parsed arrays, and assembles them into geometry pools."""

from collections.abc import Iterator

import numpy as np

from ...core.diagnostics import Diagnostic
from ...kernels.arrays import Doubles, Floats, Integers
from ...kernels.segments import compute_offsets, gather_ranges, group_rows
from ...model.geometry import Geometry, MorphDeltas
from ...transforms.recenter import recenter_positions
from ..json_document import JsonObject, create_diagnostic
from .arrays import IndexArrays, VertexArrays

_MAX_INDEX_ERRORS_PER_MESH = 5


def find_index_errors(
    mesh_names: list[str], index_arrays: IndexArrays, vertex_arrays: VertexArrays
) -> Iterator[Diagnostic]:
    offsets = index_arrays.offsets
    meshes = np.flatnonzero(np.diff(offsets))
    max_indices = np.maximum.reduceat(index_arrays.indices, offsets[meshes])
    for mesh in meshes[
        (max_indices >= vertex_arrays.counts[meshes]) & (vertex_arrays.table_indices[meshes] >= 0)
    ]:
        indices, vertex_count = (
            index_arrays.indices[offsets[mesh] : offsets[mesh + 1]],
            int(vertex_arrays.counts[mesh]),
        )
        remedy = f"Use indices from 0 to {vertex_count - 1}" if vertex_count else "Add the vertices"
        for element in np.flatnonzero(indices >= vertex_count)[:_MAX_INDEX_ERRORS_PER_MESH].tolist():
            cause = f"index {indices[element]} is out of range: the vertex count is {vertex_count:,}"
            yield create_diagnostic(
                (mesh_names[mesh], "indices", element), cause, remedy, code="index-out-of-range"
            )


def find_morph_errors(
    meshes: dict[str, JsonObject], vertex_arrays: VertexArrays, delta_arrays: VertexArrays
) -> Iterator[Diagnostic]:
    """`delta_arrays` has one array per morph target, in document order."""
    row = 0
    for mesh, (mesh_name, fields) in enumerate(meshes.items()):
        morph_names = set()
        for index, morph in enumerate(fields.get("morphs", ())):
            if morph["name"] in morph_names:
                cause = f"duplicate morph target name '{morph['name']}'"
                yield create_diagnostic(
                    (mesh_name, "morphs", index, "name"), cause, "Rename one of them", code="duplicate-name"
                )
            morph_names.add(morph["name"])
            are_valid = delta_arrays.table_indices[row] >= 0 and vertex_arrays.table_indices[mesh] >= 0
            if are_valid and delta_arrays.counts[row] != vertex_arrays.counts[mesh]:
                cause = f"expected {vertex_arrays.counts[mesh]} deltas, found {delta_arrays.counts[row]}"
                json_path = (mesh_name, "morphs", index, "vertices")
                yield create_diagnostic(
                    json_path, cause, "Use one delta per vertex", code="morph-count-mismatch"
                )
            row += 1


def build_pools(
    index_arrays: IndexArrays, vertex_arrays: VertexArrays, delta_arrays: VertexArrays, morph_counts: Integers
) -> tuple[tuple[Geometry, ...], Integers, Doubles]:
    """Return the pools, and for each mesh its pool index and its local origin (see `transforms.recenter`)."""
    pool_indices: dict[tuple[int, int], int] = {}
    pool_keys = zip(vertex_arrays.table_indices.tolist(), morph_counts.tolist(), strict=True)
    mesh_geometries = np.array(
        [pool_indices.setdefault(key, len(pool_indices)) for key in pool_keys], np.intp
    )
    sorted_meshes, pool_offsets = group_rows(mesh_geometries, len(pool_indices))
    deltas, delta_starts = _concatenate_deltas(delta_arrays)
    morph_offsets, index_counts = compute_offsets(morph_counts), np.diff(index_arrays.offsets)

    geometries, origins = [], np.zeros((len(mesh_geometries), 3))
    for (table_index, morph_count), meshes in zip(
        pool_indices, np.split(sorted_meshes, pool_offsets[1:-1]), strict=True
    ):
        vertex_counts = vertex_arrays.counts[meshes]
        vertex_offsets = compute_offsets(vertex_counts)
        attributes = {
            name: gather_ranges(values, vertex_arrays.starts[meshes], vertex_counts)
            for name, values in vertex_arrays.tables[table_index].items()
        }
        if "joints" in attributes:  # Inverse bind matrices refer to the coordinates as written.
            attributes["position"] = attributes["position"].astype(np.float32)
        else:
            attributes["position"], origins[meshes] = recenter_positions(
                attributes["position"], vertex_offsets
            )
        target_starts = [delta_starts[morph_offsets[meshes] + target] for target in range(morph_count)]
        geometries.append(
            Geometry(
                attributes=attributes,
                indices=gather_ranges(
                    index_arrays.indices, index_arrays.offsets[meshes], index_counts[meshes]
                ),
                vertex_offsets=vertex_offsets,
                index_offsets=compute_offsets(index_counts[meshes]),
                morph_deltas=tuple(
                    MorphDeltas(
                        gather_ranges(deltas.position, starts, vertex_counts),
                        gather_ranges(deltas.normal, starts, vertex_counts),
                    )
                    for starts in target_starts
                ),
            )
        )
    return tuple(geometries), mesh_geometries, origins


def _concatenate_deltas(delta_arrays: VertexArrays) -> tuple[MorphDeltas, Integers]:
    """Return the deltas of all tables, with absent normals as zero, and the first row of each array."""
    table_offsets = compute_offsets([len(table["position"]) for table in delta_arrays.tables])
    positions: Floats = np.empty((table_offsets[-1], 3), np.float32)
    normals = np.empty_like(positions)
    for table, start, end in zip(delta_arrays.tables, table_offsets[:-1], table_offsets[1:], strict=True):
        positions[start:end], normals[start:end] = table.pop("position"), table.pop("normal", 0)
    return MorphDeltas(positions, normals), delta_arrays.starts + table_offsets[delta_arrays.table_indices]
