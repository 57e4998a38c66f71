"""Prediction of a row from three earlier rows of its block, as `a + b - c` in 16-bit lanes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...kernels.arrays import Bytes, Integers
from ...kernels.remap import any_per_row, sort_row_hashes
from .chunks import MAX_BLOCK_ROWS

Lanes = NDArray[np.uint16]
"""(row_count, lane_count)"""

_SEARCH_TRIANGLE_COUNT = 2
_MAX_DUPLICATE_DISTANCE = 255


def create_references() -> Integers:
    """Return the (MAX_BLOCK_ROWS, 3) distances to the rows a, b and c. Zero selects the previous row."""
    return np.zeros((MAX_BLOCK_ROWS, 3), np.intp)


def find_parallelograms(indices: NDArray[Any], next_index: int) -> Integers:
    """Return references that complete a parallelogram with an adjacent triangle (Touma and Gotsman, 1998).

    Row 0 is the vertex `next_index`. A triangle whose largest index is 2 starts another mesh.
    """
    triangles = indices.reshape(-1, 3).astype(np.int64)
    x, y, z = triangles.T
    largest, smallest, sums = np.maximum(np.maximum(x, y), z), np.minimum(np.minimum(x, y), z), x + y + z
    is_restart = largest == 2
    mesh_keys = np.cumsum(is_restart, dtype=np.int64) << 33
    ends = np.maximum.accumulate(np.maximum(mesh_keys + largest + 1, next_index)) - mesh_keys
    starts = np.where(is_restart, 0, np.append(next_index, ends[:-1]))
    rows = np.cumsum(ends - starts) - 1

    references = create_references()
    candidates = np.flatnonzero((largest == starts) & (rows < MAX_BLOCK_ROWS))
    for distance in range(_SEARCH_TRIANGLE_COUNT, 0, -1):  # The nearest adjacent triangle is written last.
        current = candidates[candidates >= distance]
        a = smallest[current]
        b = sums[current] - a - largest[current]
        earlier = triangles.take(current - distance, axis=0)
        is_adjacent = any_per_row(earlier == a[:, None]) & any_per_row(earlier == b[:, None])
        corners = np.column_stack([a, b, sums[current - distance] - a - b])
        distances = (largest[current][:, None] - corners) & 0xFFFF
        references[rows[current[is_adjacent]]] = distances[is_adjacent]
    return references


def find_duplicates(lanes: Lanes) -> Bytes:
    """Return, for each row, the distance to the nearest equal earlier row, or 0 if that is too far."""
    words = lanes.view(np.uint32)
    keys, row_mask = sort_row_hashes([words])
    order = (keys & row_mask).astype(np.intp)
    sorted_words, row_distances = words.take(order, axis=0), np.diff(order)
    is_duplicate = ~any_per_row(sorted_words[1:] != sorted_words[:-1])
    is_duplicate &= (row_distances > 0) & (row_distances <= _MAX_DUPLICATE_DISTANCE)
    distances = np.zeros(len(lanes), np.uint8)
    distances[order[1:][is_duplicate]] = row_distances[is_duplicate]
    return distances


def compute_residuals(lanes: Lanes, references: Integers | None) -> Lanes:
    """Without `references`, each row is predicted by the previous one."""
    padded = np.concatenate([np.zeros_like(lanes[:1]), lanes])
    if references is None:
        return np.diff(padded, axis=0)
    a, b, c = padded.take(_resolve_references(references, len(lanes)), axis=0)
    residuals: Lanes = lanes - (a + b - c)
    return residuals


def reconstruct_rows(residuals: Lanes, references: Integers, duplicates: Bytes) -> Lanes:
    """`residuals` has one row for each zero in `duplicates`, none of which may refer to before row 0."""
    row_count = len(duplicates)
    sources = _resolve_references(references, row_count)
    duplicate_rows = np.flatnonzero(duplicates)
    sources[:, duplicate_rows] = duplicate_rows + 1 - duplicates[duplicate_rows]
    source_lists = sources.tolist()
    lanes = np.zeros((row_count, residuals.shape[1]), np.uint32)
    lanes[duplicates == 0] = residuals
    # The recurrence is sequential. Two lanes share an integer; bit 16 of each absorbs the borrow.
    lane_pairs = (lanes | 0x10000).view(np.uint64)
    for column in lane_pairs.T:
        values = [0]
        for residual, a, b, c in zip(column.tolist(), *source_lists, strict=True):
            values.append((residual + values[a] + values[b] - values[c]) & 0xFFFF0000FFFF)
        column[:] = values[1:]
    return lane_pairs.view(np.uint32).astype(np.uint16)


def _resolve_references(references: Integers, row_count: int) -> Integers:
    """Return (3, row_count) indices into the rows with a row of zeros prepended."""
    rows, distances = np.arange(row_count), np.ascontiguousarray(references[:row_count].T)
    is_valid = (distances.min(axis=0) > 0) & (distances.max(axis=0) <= rows)
    sources: Integers = rows + 1 - np.where(is_valid, distances, 1)
    return sources
