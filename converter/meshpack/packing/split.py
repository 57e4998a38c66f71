"""Splitting of large meshes into primitives whose indices fit 16 bits."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..kernels.arrays import Indices, Integers
from ..kernels.segments import compute_offsets, expand_ranges
from ..model.geometry import Geometry
from ..model.scene import PrimitiveTable, Scene

MAX_VERTICES_16 = 0xFFFF
"""Indices end at 0xFFFE, as Direct3D 11 and WebGL 2 treat 0xFFFF as a primitive restart even in lists."""

_MAX_CHUNK_INDEX_COUNT = 9 * MAX_VERTICES_16
"""Bounds the work per chunk. A closed surface uses each vertex about six times."""


def split_for_16_bits(scene: Scene) -> tuple[Scene, Integers]:
    """Split the primitives of oversized meshes into chunks that share no vertex.

    Also return each primitive's base vertex within its mesh; its indices exceed that by less than 0xFFFF.
    """
    primitives = scene.primitives
    chunks: dict[int, list[tuple[Indices, Indices]]] = {}
    for mesh in np.flatnonzero(scene.vertex_counts > MAX_VERTICES_16).tolist():
        view = scene.meshes[mesh]
        for row, submesh in enumerate(view.submeshes, int(primitives.mesh_offsets[mesh])):
            chunks[row] = list(_split_primitive(view.indices[submesh.span]))

    chunk_counts = np.ones(len(primitives.index_counts), np.intp)
    chunk_counts[list(chunks)] = [len(row_chunks) for row_chunks in chunks.values()]
    row_offsets = compute_offsets(chunk_counts)
    index_counts, base_vertices = (
        primitives.index_counts.repeat(chunk_counts),
        np.zeros(row_offsets[-1], np.intp),
    )
    remaps: dict[int, tuple[Indices, Indices]] = {}
    for mesh in np.flatnonzero(scene.vertex_counts > MAX_VERTICES_16).tolist():
        first_row, end_row = primitives.mesh_offsets[mesh : mesh + 2]
        vertex_lists, index_lists = zip(
            *(chunk for row in range(first_row, end_row) for chunk in chunks[row]), strict=True
        )
        rows = slice(row_offsets[first_row], row_offsets[end_row])
        index_counts[rows] = [len(indices) for indices in index_lists]
        base_vertices[rows] = compute_offsets([len(vertices) for vertices in vertex_lists])[:-1]
        bases = base_vertices[rows].astype(np.uint32).repeat(index_counts[rows])
        remaps[mesh] = np.concatenate(vertex_lists), np.concatenate(index_lists) + bases

    geometries = tuple(
        _apply_remaps(
            geometry,
            {segment: remaps[mesh] for segment, mesh in enumerate(meshes.tolist()) if mesh in remaps},
        )
        for geometry, meshes in zip(scene.geometries, scene.geometry_meshes, strict=True)
    )
    table = PrimitiveTable(
        row_offsets[primitives.mesh_offsets], index_counts, primitives.materials.repeat(chunk_counts)
    )
    return replace(scene, geometries=geometries, primitives=table), base_vertices


def _apply_remaps(geometry: Geometry, remaps: dict[int, tuple[Indices, Indices]]) -> Geometry:
    """Replace the vertices and indices of the segments in `remaps`."""
    if not remaps:
        return geometry
    counts = np.diff(geometry.vertex_offsets)
    counts[list(remaps)] = [len(vertices) for vertices, _ in remaps.values()]
    vertex_offsets = compute_offsets(counts)
    sources, indices = (
        expand_ranges(geometry.vertex_offsets[:-1], counts).astype(np.uint32),
        geometry.indices.copy(),
    )
    for segment, (segment_vertices, segment_indices) in remaps.items():
        sources[vertex_offsets[segment] : vertex_offsets[segment + 1]] = (
            segment_vertices + geometry.vertex_offsets[segment]
        )
        indices[geometry.index_offsets[segment] : geometry.index_offsets[segment + 1]] = segment_indices
    return replace(geometry.select_vertices(sources, indices, vertex_offsets), is_welded=False)


def _split_primitive(indices: Indices) -> Iterator[tuple[Indices, Indices]]:
    """Yield each chunk's vertices in order of first use, and its indices into that list."""
    while len(indices):
        vertices, first_uses, inverse = np.unique(
            indices[:_MAX_CHUNK_INDEX_COUNT], return_index=True, return_inverse=True
        )
        order = first_uses.argsort()
        if len(order) > MAX_VERTICES_16:
            inverse = inverse[: first_uses[order[MAX_VERTICES_16]] // 3 * 3]
        chunk_indices = order.argsort().astype(np.uint32)[inverse]
        yield vertices[order[: int(chunk_indices.max()) + 1]], chunk_indices
        indices = indices[len(chunk_indices) :]
