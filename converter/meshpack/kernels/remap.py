"""Remap tables for welding: finding equal rows, and renumbering vertices in order of first use."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Indices, Mask
from .segments import compute_blocks, gather_rows, split_blocks

Words = Floats | Indices


def find_first_equal_rows(columns: Sequence[Words], seed: int = 0) -> Indices:
    """Return, for each row of the (n, width) `columns`, the first row with equal values. -0.0 equals 0.0.

    Hash collisions are detected by comparison and resolved recursively with the next `seed`.
    """
    remap = np.arange(len(columns[0]), dtype=np.uint32)
    keys, row_mask = sort_row_hashes(columns, seed)
    duplicates = np.flatnonzero(keys[1:] ^ keys[:-1] <= row_mask) + 1
    if not len(duplicates):
        return remap
    run_starts = np.maximum.accumulate(np.where(np.diff(duplicates, prepend=-1) > 1, duplicates - 1, 0))
    rows = (keys[duplicates] & row_mask).astype(np.intp)
    first_rows = (keys[run_starts] & row_mask).astype(np.intp)
    remap[rows] = first_rows

    is_collision = np.zeros(len(rows), bool)
    for values in columns:
        is_collision |= any_per_row(
            _to_bits(values.take(rows, axis=0)) != _to_bits(values.take(first_rows, axis=0))
        )
    if is_collision.any():
        collisions = np.sort(rows[is_collision])
        retry = find_first_equal_rows([values[collisions] for values in columns], seed + 1)
        remap[collisions] = collisions[retry]
    return remap


def sort_row_hashes(columns: Sequence[Words], seed: int = 0) -> tuple[NDArray[np.uint64], np.uint64]:
    """Return the sorted hashes of the rows, and the mask of the low bits that hold the row index instead.

    Equal rows are therefore adjacent, earliest first, unless another row has the same hash.
    """
    keys = _hash_rows(columns, seed)
    row_mask = np.uint64((1 << len(keys).bit_length()) - 1)
    keys &= ~row_mask
    keys |= np.arange(len(keys), dtype=np.uint32)
    keys.sort()
    return keys, row_mask


def find_first_positions(indices: Indices, vertex_count: int) -> Indices:
    """Return the position in `indices` of each vertex's first use, or `len(indices)` if it is unused."""
    positions = np.full(vertex_count, len(indices), np.uint32)
    for block in reversed(split_blocks(len(indices))):  # In reverse, because the last write wins.
        descending = np.arange(block.stop - 1, block.start - 1, -1, dtype=np.int32)
        positions[indices[block][::-1].astype(np.intp)] = descending.view(np.uint32)
    return positions


def find_used_vertices(indices: Indices, vertex_count: int) -> Mask:
    is_used = np.zeros(vertex_count, np.bool_)
    for block in split_blocks(len(indices)):
        is_used[indices[block].astype(np.intp)] = True
    return is_used


def generate_fetch_remap(indices: Indices, vertex_count: int) -> tuple[Indices, Indices]:
    """Return the used vertices in order of first use, and `indices` rewritten to refer to that list."""
    is_first_use = np.zeros(len(indices) + 1, bool)
    is_first_use[find_first_positions(indices, vertex_count)] = True
    vertices = indices.compress(is_first_use[:-1])
    remap = np.empty(vertex_count, np.uint32)
    remap[vertices] = np.arange(len(vertices), dtype=np.uint32)
    return vertices, gather_rows(remap, indices)


def is_fetch_ordered(indices: Indices, vertex_count: int) -> bool:
    """Return whether `generate_fetch_remap` would change nothing."""
    highest = -1
    for block in split_blocks(len(indices)):
        running_max = np.maximum.accumulate(np.concatenate([[highest], indices[block]]))
        if np.diff(running_max).max() > 1:
            return False
        highest = int(running_max[-1])
    return highest == vertex_count - 1


def any_per_row(mask: Mask) -> Mask:
    """Return `mask.any(axis=1)`, which NumPy computes slowly for short rows."""
    result = mask[:, 0].copy()
    for column in mask.T[1:]:
        result |= column
    return result


def _to_bits(values: Words) -> Indices:
    """Adding zero turns -0.0 into 0.0."""
    return (values + values.dtype.type(0)).view(np.uint32)


def _hash_rows(columns: Sequence[Words], seed: int) -> NDArray[np.uint64]:
    """Multiply-shift hash (Dietzfelbinger): sum each word times an odd factor, and use the high bits."""
    word_count = sum(values.shape[1] for values in columns)
    factors = [
        np.uint64(pow(0x9E3779B97F4A7C15, 3 + seed + 7 * index, 1 << 64)) for index in range(word_count)
    ]

    def hash_block(block: slice) -> NDArray[np.uint64]:
        hashes = np.zeros(block.stop - block.start, np.uint64)
        words = (word for values in columns for word in _to_bits(values[block]).T)
        for word, factor in zip(words, factors, strict=True):
            hashes += np.multiply(word, factor, dtype=np.uint64)
        return hashes

    return compute_blocks(hash_block, len(columns[0]))
