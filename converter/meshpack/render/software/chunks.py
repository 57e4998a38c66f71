"""Chunked iteration, which keeps the rasterizer's temporary arrays within the CPU cache."""

from collections.abc import Iterator

import numpy as np

from ...kernels.arrays import Integers

CHUNK_SIZE = 1 << 14


def iter_run_chunks(
    run_lengths: Integers, chunk_size: int = CHUNK_SIZE
) -> Iterator[tuple[Integers, Integers]]:
    """Expand `run_lengths` to (run indices, offsets within the run), at most `chunk_size` elements at a time.

    For example, [2, 0, 1] yields ([0, 0, 2], [0, 1, 0]).
    """
    run_ends: Integers = run_lengths.cumsum()
    run_starts: Integers = run_ends - run_lengths
    element_count = int(run_ends[-1]) if len(run_ends) else 0
    for start in range(0, element_count, chunk_size):
        end = min(start + chunk_size, element_count)
        first_run, last_run = run_ends.searchsorted([start, end - 1], "right").tolist()
        runs = slice(first_run, last_run + 1)
        counts: Integers = run_ends[runs].clip(None, end)
        counts -= run_starts[runs].clip(start)
        run_indices: Integers = np.arange(first_run, last_run + 1).repeat(counts)
        offsets: Integers = np.arange(start, end)
        offsets -= run_starts.take(run_indices)
        yield run_indices, offsets


def raise_malloc_trim_threshold() -> None:
    """Prevent glibc from returning each chunk's memory to the OS, which causes repeated page faults.

    glibc sets its trim threshold to twice the size of the largest freed block of up to 32 MB. The pages of
    this block are never accessed, so it uses no physical memory.
    """
    np.empty(30 << 20, np.uint8)
