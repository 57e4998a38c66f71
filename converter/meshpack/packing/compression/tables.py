"""Compression of any section by its record type, and of VALS by its tracks."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ...kernels.arrays import Bytes, Floats
from ...model.mpk import TRACK_WIDTHS, Records
from .chunks import MAX_BLOCK_BYTES, MAX_BLOCK_ROWS, Chunk, Operation, compute_encoded_size
from .filters import reduce_floats
from .prediction import create_references
from .streams import encode_column, encode_rows, encode_table, select_encoding

_COLUMN_WIDTH = 12
_MIN_EXTRAPOLATED_ROW_COUNT = 256
_EXTRAPOLATION_DISTANCES = (1, 1, 2)


def encode_records(records: Records, offset: int) -> list[Chunk]:
    """Float fields whose values are multiples of a power of 2 are stored as integers, if that is smaller."""
    rows = np.ascontiguousarray(records).view(np.uint8).reshape(len(records), -1)
    (row_count, stride), reduced_rows, filters, has_floats = rows.shape, rows.copy(), [], False
    for dtype, start, *_ in (records.dtype.fields or {"": (records.dtype, 0)}).values():
        if dtype.base != np.float32:
            continue
        columns = slice(start, start + dtype.itemsize)
        if (words := reduce_floats(rows[:, columns].view(np.float32))) is None:
            has_floats = True
        else:
            reduced_rows[:, columns] = words.view(np.uint8)
            filters.append(Chunk(Operation.EXPAND_FLOAT, offset + start, row_count, dtype.itemsize, stride))
    chunks = [encode_table(rows, offset)]
    if filters:
        chunks = min(chunks, [encode_table(reduced_rows, offset), *filters], key=compute_encoded_size)
    if has_floats or stride % 4 or row_count < _MIN_EXTRAPOLATED_ROW_COUNT:
        return chunks
    return select_encoding(chunks, [*_extrapolate_rows(reduced_rows, offset), *filters])


def _extrapolate_rows(rows: Bytes, offset: int) -> Iterator[Chunk]:
    """Predict each row from the two before it, which suits morph deltas and ascending indices."""
    (row_count, stride), block_size = rows.shape, MAX_BLOCK_BYTES // _COLUMN_WIDTH
    references, distances = create_references(), np.zeros((min(row_count, block_size), 4), np.uint8)
    references[:] = distances[:, :3] = _EXTRAPOLATION_DISTANCES
    yield Chunk(Operation.REFERENCES, offset, len(distances), 4, 4, encode_rows(distances))
    for row, start in product(range(0, row_count, block_size), range(0, stride, _COLUMN_WIDTH)):
        lanes = np.ascontiguousarray(rows[row : row + block_size, start : start + _COLUMN_WIDTH]).view(
            np.uint16
        )
        yield encode_column(lanes, offset + row * stride + start, stride, references)


def encode_track_values(values: Floats, tracks: Records, offset: int) -> list[Chunk]:
    """Predict each value from the same component of the previous two samples of its track."""
    widths = np.array(list(TRACK_WIDTHS.values()), np.intp)[tracks["property"]]
    value_counts = widths * tracks["sample_count"].astype(np.intp)
    words = reduce_floats(values[:, None], value_counts)
    lanes = (values[:, None] if words is None else words).view(np.uint16)

    distances = np.zeros((len(values), 4), np.uint8)
    value_widths = widths.repeat(value_counts)
    samples = (np.arange(len(values)) - tracks["first_value"].repeat(value_counts)) // value_widths
    distances[:, :3] = value_widths[:, None]
    if words is not None:  # Extrapolation would only amplify the noise in unquantized mantissas.
        distances[samples > 1, 2] *= 2

    chunks = []
    for start in range(0, len(values), MAX_BLOCK_ROWS):
        block, references = distances[start : start + MAX_BLOCK_ROWS], create_references()
        references[: len(block)] = block[:, :3]
        chunks += [
            Chunk(Operation.REFERENCES, offset + 4 * start, len(block), 4, 4, encode_rows(block)),
            encode_column(lanes[start : start + MAX_BLOCK_ROWS], offset + 4 * start, 4, references),
        ]
    if words is not None:
        chunks.append(Chunk(Operation.EXPAND_FLOAT, offset, len(values), 4, 4))
    return min(chunks, encode_records(values, offset), key=compute_encoded_size)
