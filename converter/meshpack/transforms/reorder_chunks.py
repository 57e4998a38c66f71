"""Vertex cache optimization of one large mesh on several threads, as consecutive ranges of its triangles."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..kernels.arrays import Indices, Mask
from ..kernels.remap import find_used_vertices, generate_fetch_remap
from ..kernels.segments import compute_offsets, gather_rows
from ..kernels.threads import map_in_threads

MIN_CHUNKED_INDEX_COUNT = 1_500_000
_CHUNK_COUNT = 4
"""Independent of the core count, so that every machine writes the same bytes."""
_MAX_VERTEX_OVERHEAD = 1.01
"""A vertex that two chunks share is transformed twice, so a scattered triangle order is not split."""

Remap = tuple[Indices, Indices]
"""The used vertices in fetch order, and the reordered indices into that list."""


def reorder_in_chunks(indices: Indices, reorder: Callable[[Indices], Remap]) -> Remap:
    """Apply `reorder`, which releases the GIL, to every chunk, and join the results."""
    vertex_count = int(indices.max()) + 1
    if 2 * vertex_count > len(indices):  # Flat shading: reordering is fast, and threads need much memory.
        return reorder(indices)
    chunks = [triangles.ravel() for triangles in np.array_split(indices.reshape(-1, 3), _CHUNK_COUNT)]
    masks = list(map_in_threads(partial(find_used_vertices, vertex_count=vertex_count), chunks))
    used_count = np.count_nonzero(np.logical_or.reduce(masks))
    if sum(map(np.count_nonzero, masks)) > _MAX_VERTEX_OVERHEAD * used_count:
        return reorder(indices)
    results = map_in_threads(
        lambda chunk: _reorder_chunk(reorder, chunks[chunk], masks[chunk]), range(_CHUNK_COUNT)
    )
    vertex_lists, index_lists = zip(*results, strict=True)
    vertices, remap = generate_fetch_remap(np.concatenate(vertex_lists), vertex_count)
    remaps = np.split(remap, compute_offsets(list(map(len, vertex_lists)))[1:-1])
    return vertices, np.concatenate(list(map(gather_rows, remaps, index_lists)))


def _reorder_chunk(reorder: Callable[[Indices], Remap], indices: Indices, is_used: Mask) -> Remap:
    """meshoptimizer's memory grows with the largest index, so number the chunk's vertices consecutively."""
    vertices, reordered = reorder(gather_rows(is_used.cumsum(dtype=np.uint32), indices) - np.uint32(1))
    return np.flatnonzero(is_used).astype(np.uint32).take(vertices), reordered
