"""Formats arrays as JSON text, with the shortest decimal that round-trips each float32."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.diagnostics import MeshpackError
from ..kernels.arrays import Integers
from ..kernels.segments import split_batches
from ..kernels.threads import map_in_threads

try:
    import orjson
except ImportError:  # Blender bundles NumPy but not orjson.
    orjson = None  # type: ignore[assignment]

Columns = Sequence[NDArray[Any]]
"""(row_count, width) arrays of one dtype."""
TextChunks = Iterable[bytes | bytearray | memoryview]

_BLOCK_NUMBER_COUNT = 1 << 16
_THREAD_COUNT = 2
"""orjson holds the GIL for half of a block's time. The rest, and the caller's writes, overlap it."""
_COLUMN_MARKERS = range(0x80, 0x100)
_SEGMENT_MARKER = 0


def format_inline(value: object) -> str:
    """Return `value` as one line of JSON, with its floats rounded to float32."""
    return json.dumps(_round_floats(value), ensure_ascii=False, allow_nan=False)


def format_rows(columns: Columns, separators: Sequence[str]) -> TextChunks:
    """Yield the rows of `columns`. The ASCII `separators[i]` follows column `i`, except at the very end."""
    block_row_count = _compute_block_row_count(columns)

    def format_block(start: int) -> bytearray:
        return _format_block([column[start : start + block_row_count] for column in columns], separators)

    starts = range(0, len(columns[0]), block_row_count)
    for index, text in enumerate(map_in_threads(format_block, starts, _THREAD_COUNT)):
        if index:
            yield separators[-1].encode()
        yield text


def format_segments(
    columns: Columns, offsets: Integers, separators: Sequence[str]
) -> Iterator[TextChunks | None]:
    """Yield the `format_rows` text of each segment, or None if it is empty. Small segments share one call."""

    def format_batch(batch: slice) -> list[TextChunks | None]:
        batch_offsets = offsets[batch.start : batch.stop + 1] - offsets[batch.start]
        batch_columns = [column[offsets[batch.start] : offsets[batch.stop]] for column in columns]
        row_counts = np.diff(batch_offsets)
        if np.count_nonzero(row_counts) <= 1:
            return [format_rows(batch_columns, separators) if row_count else None for row_count in row_counts]
        text = _format_block(batch_columns, separators, batch_offsets[:-1][row_counts > 0][1:])
        text.append(_SEGMENT_MARKER)
        view, end = memoryview(text), -1
        return [  # `index` uses memchr, which is faster than `split`.
            (view[end + 1 : (end := text.index(_SEGMENT_MARKER, end + 1))],) if row_count else None
            for row_count in row_counts.tolist()
        ]

    batches = split_batches(offsets, _compute_block_row_count(columns))
    return chain.from_iterable(map_in_threads(format_batch, batches, _THREAD_COUNT))


def _compute_block_row_count(columns: Columns) -> int:
    return max(_BLOCK_NUMBER_COUNT // sum(int(column.shape[1]) for column in columns), 1)


def _format_block(
    columns: Columns, separators: Sequence[str], segment_starts: Integers | None = None
) -> bytearray:
    """Format all numbers in one call, then replace the comma after each column with its separator.

    _SEGMENT_MARKER replaces the separator before each of the rows `segment_starts`.
    """
    if len(columns) > len(_COLUMN_MARKERS):
        cause = f"a mesh has {len(columns)} attributes: the limit for JSON output is {len(_COLUMN_MARKERS)}"
        raise MeshpackError(cause, "Select the required attributes with --layout", code="too-many-attributes")
    column_ends = list(accumulate(column.shape[1] for column in columns))
    row_width = column_ends[-1]
    text = _format_numbers(np.concatenate(columns, axis=1).ravel())
    chars = np.frombuffer(text, np.uint8)
    comma_offsets = (chars == ord(",")).nonzero()[0]
    for column_end, marker in zip(column_ends, _COLUMN_MARKERS, strict=False):
        chars[comma_offsets[column_end - 1 :: row_width]] = marker
    if segment_starts is not None:
        chars[comma_offsets[segment_starts * row_width - 1]] = _SEGMENT_MARKER
    for separator, marker in zip(separators, _COLUMN_MARKERS, strict=False):
        text = text.replace(bytes([marker]), separator.encode())
    return text


def _format_numbers(values: NDArray[Any]) -> bytearray:
    values = values + values.dtype.type(0)  # Converts -0.0 to 0.0.
    if orjson is None:
        return bytearray(",".join(values.astype(str).tolist()), "ascii")
    return bytearray(memoryview(orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY))[1:-1])


def _round_floats(value: object) -> object:
    if isinstance(value, float | np.floating):
        return float(str(np.float32(value))) + 0.0
    if isinstance(value, dict):
        return {key: _round_floats(member) for key, member in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_round_floats(element) for element in value]
    return value
