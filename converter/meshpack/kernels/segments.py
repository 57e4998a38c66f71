"""Segmented arrays: many variable-length arrays stored in one, delimited by an offsets array.

Segment `i` occupies rows `offsets[i]:offsets[i + 1]`. NumPy's overhead is per call, so processing all
segments at once is much faster than looping over small meshes.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .arrays import Indices, Integers
from .threads import MAX_NUMPY_THREADS, map_in_threads

Scalar = TypeVar("Scalar", bound=np.generic)

BATCH_ROWS = 1 << 16
"""Large enough to amortize the cost of a NumPy call, small enough to fit the CPU cache."""
_BLOCK_ROWS = 1 << 14
_TASK_ROWS = 1 << 18
"""Enough work to pay for handing it to a thread."""
_MIN_SLICE_ROWS = 100
"""From this mean range length, copying slices is faster than gathering rows."""


def compute_offsets(counts: ArrayLike) -> Integers:
    """Return the (n + 1,) exclusive prefix sum of `counts`; the last element is the total."""
    counts = np.asarray(counts, np.intp)
    offsets = np.zeros(len(counts) + 1, np.intp)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def compute_segment_ids(offsets: Integers) -> Integers:
    """Return the segment index of every row."""
    return np.arange(len(offsets) - 1).repeat(np.diff(offsets))


def find_segment(offsets: Integers, row: int) -> int:
    return int(offsets.searchsorted(row, "right")) - 1


def expand_ranges(starts: Integers, counts: Integers) -> Integers:
    """Return the concatenation of `arange(start, start + count)` for every range."""
    offsets = compute_offsets(counts)
    rows: Integers = (starts - offsets[:-1]).repeat(counts)
    rows += np.arange(offsets[-1])
    return rows


def gather_ranges(values: NDArray[Scalar], starts: Integers, counts: Integers) -> NDArray[Scalar]:
    """Return the concatenation of `values[start:start + count]`. Adjacent ranges give a view."""
    ends = starts + counts
    if len(starts) and np.array_equal(starts[1:], ends[:-1]):
        return values[starts[0] : ends[-1]]
    if counts.sum() <= _MIN_SLICE_ROWS * len(counts):
        return gather_rows(values, expand_ranges(starts, counts))
    return np.concatenate(
        [values[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    )


def gather_rows(values: NDArray[Scalar], rows: NDArray[np.integer[Any]]) -> NDArray[Scalar]:
    """Return `values[rows]`, in blocks: one `take` would first copy all of `rows` to 64 bits."""
    if len(rows) <= BATCH_ROWS:
        gathered: NDArray[Scalar] = values.take(rows, axis=0)
        return gathered
    return compute_blocks(lambda block: values.take(rows[block], axis=0), len(rows))


def group_rows(keys: Integers, key_count: int) -> tuple[Integers, Integers]:
    """Return the row indices sorted stably by key, and each key's offsets in that order."""
    return keys.argsort(kind="stable"), compute_offsets(np.bincount(keys, minlength=key_count))


def find_run_offsets(*columns: NDArray[Any]) -> Integers:
    """Return the offsets of the runs of consecutive rows that are equal in all `columns`."""
    is_boundary = np.zeros(len(columns[0]) + 1, np.bool_)
    is_boundary[[0, -1]] = True
    for column in columns:
        is_boundary[1:-1] |= column[1:] != column[:-1]
    return np.flatnonzero(is_boundary)


def compute_segment_bounds(values: NDArray[Scalar], offsets: Integers) -> NDArray[Scalar]:
    """Return the (2, segment_count, width) minimum and maximum of (n, width) `values`; zero if empty."""
    bounds = np.zeros((2, len(offsets) - 1, values.shape[1]), values.dtype)
    segments = np.flatnonzero(np.diff(offsets))
    for axis in range(values.shape[1] if len(segments) else 0):
        column = np.ascontiguousarray(values[:, axis])  # Reductions are vectorized only on contiguous data.
        bounds[0, segments, axis] = np.minimum.reduceat(column, offsets[segments])
        bounds[1, segments, axis] = np.maximum.reduceat(column, offsets[segments])
    return bounds


def offset_indices(indices: Indices, index_offsets: Integers, bases: Integers) -> Indices:
    """Add `bases[i]`, which may be negative, to the indices of segment `i`."""
    if not bases.any():
        return indices
    shifted = bases.astype(np.uint32).repeat(np.diff(index_offsets))
    shifted += indices
    return shifted


def split_blocks(row_count: int) -> list[slice]:
    """Split `row_count` rows into slices whose intermediate results fit the CPU cache."""
    return [slice(start, min(start + _BLOCK_ROWS, row_count)) for start in range(0, row_count, _BLOCK_ROWS)]


def compute_blocks(compute_block: Callable[[slice], NDArray[Scalar]], row_count: int) -> NDArray[Scalar]:
    """Return the concatenation of `compute_block(block)` for all `split_blocks`. Many rows use threads."""
    blocks = split_blocks(row_count) or [slice(0, 0)]
    first_result = compute_block(blocks[0])
    if len(blocks) == 1:
        return first_result
    result = np.empty((row_count, *first_result.shape[1:]), first_result.dtype)
    result[blocks[0]] = first_result

    def fill_blocks(task: list[slice]) -> None:
        for block in task:
            result[block] = compute_block(block)

    step = _TASK_ROWS // _BLOCK_ROWS
    tasks = [blocks[start : start + step] for start in range(1, len(blocks), step)]
    list(map_in_threads(fill_blocks, tasks, MAX_NUMPY_THREADS))
    return result


def split_batches(offsets: Integers, max_rows: int = BATCH_ROWS) -> list[slice]:
    """Split the segments into slices of at most `max_rows` rows. A larger segment is alone in its slice."""
    batches, start = [], 0
    while start < len(offsets) - 1:
        end = max(start + 1, find_segment(offsets, offsets[start] + max_rows))
        batches.append(slice(start, end))
        start = end
    return batches


def concatenate_arrays(arrays: Sequence[NDArray[Scalar]], axis: int = 0) -> NDArray[Scalar]:
    """Concatenate `arrays`; a single array is not copied."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis)
