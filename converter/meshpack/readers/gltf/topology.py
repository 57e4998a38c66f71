"""The triangles of a pool, and the vertices that they use. They are known before any vertex is decoded."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...kernels.arrays import Indices, Integers
from ...kernels.remap import find_used_vertices, generate_fetch_remap
from ...kernels.segments import (
    compute_offsets,
    compute_segment_ids,
    find_segment,
    offset_indices,
)
from ...model.geometry import make_indices_relative
from .accessors import AccessorReader
from .document import Document
from .primitives import GltfMesh, Primitive, VertexSource


@dataclass(frozen=True, eq=False)
class PoolTopology:
    """See `Geometry` for the indices and offsets."""

    first_mesh: GltfMesh
    sources: list[VertexSource]
    vertices: Indices | None
    """The rows of the concatenated `sources` that form the pool; None for all of them, in order."""
    indices: Indices
    vertex_offsets: Integers
    index_offsets: Integers


def read_topology(
    document: Document, accessors: AccessorReader, meshes: Sequence[GltfMesh], needs_fetch_order: bool
) -> PoolTopology:
    """Vertices keep the file's order if possible. `needs_fetch_order` sorts them by first use instead."""
    primitives = [primitive for mesh in meshes for primitive in mesh.primitives]
    sources = list(dict.fromkeys([primitive.vertices for primitive in primitives]))
    source_counts = [source.count for source in sources]
    vertex_count = sum(source_counts)
    document.reserve_bytes(4 * vertex_count, meshes[0].element)
    source_offsets = compute_offsets(source_counts)
    primitive_offsets = compute_offsets([primitive.indices.count for primitive in primitives])
    index_offsets = primitive_offsets[compute_offsets([len(mesh.primitives) for mesh in meshes])]

    indices = accessors.read_indices([primitive.indices for primitive in primitives])
    _check_indices(indices, primitive_offsets, primitives)
    bases = dict(zip(sources, source_offsets.tolist(), strict=False))
    primitive_bases = np.array([bases[primitive.vertices] for primitive in primitives], np.intp)
    indices = offset_indices(indices, primitive_offsets, primitive_bases)

    mesh_source_counts = [len({primitive.vertices for primitive in mesh.primitives}) for mesh in meshes]
    if sum(mesh_source_counts) > len(sources):
        vertices, indices = _copy_shared_vertices(indices, index_offsets)
    elif needs_fetch_order or not find_used_vertices(indices, vertex_count).all():
        vertices, indices = generate_fetch_remap(indices, vertex_count)
    else:
        vertex_offsets = source_offsets[compute_offsets(mesh_source_counts)]
        indices = offset_indices(indices, index_offsets, -vertex_offsets[:-1])
        return PoolTopology(meshes[0], sources, None, indices, vertex_offsets, index_offsets)
    indices, vertex_offsets = make_indices_relative(indices, index_offsets, len(vertices))
    return PoolTopology(meshes[0], sources, vertices, indices, vertex_offsets, index_offsets)


def _check_indices(indices: Indices, primitive_offsets: Integers, primitives: Sequence[Primitive]) -> None:
    vertex_counts = np.array([primitive.vertices.count for primitive in primitives], np.int64)
    is_invalid = np.maximum.reduceat(indices, primitive_offsets[:-1]) >= vertex_counts
    if is_invalid.any():
        start = int(primitive_offsets[is_invalid.argmax()])
        primitive = primitives[find_segment(primitive_offsets, start)]
        index = indices[start : start + primitive.indices.count].max()
        cause = f"index {index:,} is out of range: the primitive has {primitive.vertices.count:,} vertices"
        raise primitive.indices.element.create_error(cause, code="index-out-of-range")


def _copy_shared_vertices(indices: Indices, index_offsets: Integers) -> tuple[Indices, Indices]:
    """Return the result of `generate_fetch_remap`, with a copy of a vertex for every mesh that uses it.

    Many meshes may use small ranges of one large accessor, which is decoded only once.
    """
    keys = compute_segment_ids(index_offsets).astype(np.int64) << 32 | indices
    distinct_keys, key_indices = np.unique(keys, return_inverse=True)
    order, indices = generate_fetch_remap(key_indices.astype(np.uint32), len(distinct_keys))
    return distinct_keys[order].astype(np.uint32), indices
