"""Simplification of a large mesh in spatial chunks, which fit the CPU cache and run in threads."""

import ctypes
from dataclasses import replace

import numpy as np

from ...kernels.arrays import Floats, Indices, Mask
from ...kernels.meshoptimizer import SimplifierVertices, simplify_triangles
from ...kernels.segments import split_blocks
from ...kernels.threads import map_in_threads
from ...kernels.triangle_tree import compute_morton_codes

_CHUNK_TRIANGLE_COUNT = 50_000
_MIN_CHUNK_COUNT = 4
_PATCH_COUNT, _PATCH_FRACTION = 4, 64
"""The error of a chunk is estimated from this many patches, each with 1/64 of its triangles."""
_MIN_RATIO, _MAX_RATIO = 0.1, 0.9


def should_use_chunks(index_count: int) -> bool:
    return index_count >= 3 * _MIN_CHUNK_COUNT * _CHUNK_TRIANGLE_COUNT


def halve_in_chunks(
    library: ctypes.CDLL,
    indices: Indices,
    vertices: SimplifierVertices,
    position_ids: Indices,
    max_error: float,
) -> tuple[Indices, float]:
    """Like `simplify_triangles` with half the indices as the target, except that triangles are reordered.

    Positions that chunks share are locked, so no crack opens. A chunk's target grows with its error.
    """
    chunks = _split_triangles(indices.reshape(-1, 3), vertices.positions)
    is_locked = vertices.is_locked | _find_chunk_borders(chunks, position_ids)
    vertices = replace(vertices, is_locked=is_locked)

    def simplify_chunk(triangles: Indices, ratio: float) -> tuple[Indices, float]:
        index_count = 3 * int(len(triangles) * ratio)
        return simplify_triangles(library, triangles.ravel(), vertices, index_count, max_error)

    def estimate_error(chunk: Indices) -> float:
        patches = np.array_split(chunk, _PATCH_FRACTION)[:: _PATCH_FRACTION // _PATCH_COUNT]
        return simplify_chunk(np.concatenate(patches), 0.5)[1]

    ratios = _allocate_ratios(list(map_in_threads(estimate_error, chunks)))
    simplified = map_in_threads(
        lambda index: simplify_chunk(chunks[index], ratios[index]), range(len(chunks))
    )
    results, errors = zip(*simplified, strict=True)
    return np.concatenate(results), max(errors)


def _find_chunk_borders(chunks: list[Indices], position_ids: Indices) -> Mask:
    """Return, for each vertex, whether triangles of several chunks use its position."""
    position_ids = position_ids - position_ids.min()
    owners = np.full(int(position_ids.max()) + 1, -1, np.int32)
    is_shared = np.zeros(len(owners), np.bool_)
    for index, chunk in enumerate(chunks):
        ids = position_ids.take(chunk.ravel()).astype(np.intp)
        is_shared[ids[owners[ids] >= 0]] = True
        owners[ids] = index
    return is_shared[position_ids]


def _split_triangles(triangles: Indices, positions: Floats) -> list[Indices]:
    """Split the Morton order evenly. The axes vary with the size, so the next level locks other vertices."""
    codes, axes = np.empty(len(triangles), np.int64), np.roll([0, 1, 2], len(triangles).bit_length())
    for block in split_blocks(len(triangles)):
        codes[block] = compute_morton_codes(positions.take(triangles[block, 0], axis=0).T[axes])
    # A key and its triangle's index fit one word, which sorts several times faster than `argsort`.
    order = np.sort(codes >> 6 << 32 | np.arange(len(codes))) & 0xFFFFFFFF
    return np.array_split(triangles.take(order, axis=0), len(triangles) // _CHUNK_TRIANGLE_COUNT)


def _allocate_ratios(errors: list[float]) -> list[float]:
    """Return the fraction of triangles that each chunk keeps, with a mean of one half."""
    weights, low, high = np.sqrt(np.array(errors) + 1e-12), 0.0, 1e6
    for _ in range(64):
        scale = (low + high) / 2
        ratios = (weights * scale).clip(_MIN_RATIO, _MAX_RATIO)
        low, high = (scale, high) if ratios.mean() < 0.5 else (low, scale)
    return [float(ratio) for ratio in ratios]
