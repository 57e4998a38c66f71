"""Compression of VERT: blocks of one attribute, predicted from the triangles in INDX."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...kernels.arrays import Bytes
from ...kernels.threads import MAX_NUMPY_THREADS, map_in_threads
from ...model.layout import Attribute, Layout
from ...model.packed import compute_stream_offsets, get_attribute_view
from ..sections.validation import Sections
from .chunks import MAX_BLOCK_BYTES, MAX_BLOCK_ROWS, Chunk, Operation
from .filters import reduce_floats, reduce_snorm
from .prediction import Lanes, create_references, find_parallelograms
from .streams import encode_column, encode_table, select_encoding


@dataclass(frozen=True, eq=False)
class _Column:
    lanes: Lanes
    offset: int
    stride: int
    filters: list[Chunk]


@dataclass(frozen=True)
class _Block:
    rows: slice
    triangles: slice
    """The triangles that first use `rows`."""
    first_index: int
    """The index of the first row within its mesh."""


def encode_vertex_buffer(sections: Sections, offsets: dict[bytes, int], layout: Layout) -> list[Chunk]:
    """`offsets` has the offset of each section in the decoded file."""
    buffer, vertex_count = sections[b"VERT"], int(sections[b"INFO"]["vertex_count"][0])
    starts = compute_stream_offsets(layout, vertex_count)
    plain = [
        encode_table(buffer[start:][: vertex_count * stride].reshape(-1, stride), offsets[b"VERT"] + start)
        for start, stride in zip(starts, layout.strides, strict=True)
    ]
    columns = [
        _create_column(buffer, layout, attribute, offsets[b"VERT"] + starts[attribute.stream])
        for attribute in layout.attributes
    ]
    block_size = min(MAX_BLOCK_ROWS, MAX_BLOCK_BYTES // max(column.lanes[0].nbytes for column in columns))
    encode_block = partial(_encode_block, columns, sections[b"INDX"], offsets[b"INDX"])
    blocks = list(_split_blocks(sections, vertex_count, block_size))
    predicted = [
        chunk for chunks in map_in_threads(encode_block, blocks, MAX_NUMPY_THREADS) for chunk in chunks
    ]
    predicted += [chunk for column in columns for chunk in column.filters]
    return select_encoding(plain, predicted)


def _create_column(buffer: Bytes, layout: Layout, attribute: Attribute, stream_offset: int) -> _Column:
    values = np.ascontiguousarray(get_attribute_view(buffer, layout, attribute))
    offset, stride = stream_offset + attribute.offset, layout.strides[attribute.stream]
    expansion = Chunk(Operation.EXPAND_FLOAT, offset, len(values), attribute.format.size, stride)
    if values.dtype == np.float32 and (words := reduce_floats(values)) is not None:
        return _Column(words.view(np.uint16), offset, stride, [expansion])
    if values.dtype == np.int16 and (reduction := reduce_snorm(values)):
        codes, factor = reduction
        expansion = replace(expansion, operation=Operation.EXPAND_SNORM, parameter=factor)
        return _Column(codes.view(np.uint16), offset, stride, [expansion])
    return _Column(values.view(np.uint16), offset, stride, [])


def _split_blocks(sections: Sections, vertex_count: int, block_size: int) -> Iterator[_Block]:
    draws = sections[b"DRAW"][sections[b"DRAW"]["first_index"].argsort()]
    bases = draws["base_vertex"].astype(np.int64).repeat(draws["index_count"] // 3)
    x, y, z = sections[b"INDX"].reshape(-1, 3).T
    max_indices = np.maximum(x, y)
    max_indices = np.maximum(max_indices, z)
    ends = max_indices + bases + 1
    ends = np.maximum.accumulate(ends)
    first_row = first_triangle = 0
    while first_row < vertex_count:
        end_row = min(first_row + block_size, vertex_count)
        end_triangle = int(ends.searchsorted(end_row, "right"))
        if first_triangle < end_triangle < len(ends) and ends[end_triangle - 1] > end_row - 3 > first_row:
            end_row = int(ends[end_triangle - 1])  # The new vertices of one triangle stay in one block.
        base = int(bases[min(first_triangle, len(bases) - 1)])
        yield _Block(slice(first_row, end_row), slice(first_triangle, end_triangle), max(first_row - base, 0))
        first_row, first_triangle = end_row, end_triangle


def _encode_block(columns: list[_Column], indices: NDArray[Any], offset: int, block: _Block) -> list[Chunk]:
    """`offset` is that of `indices` in the decoded file."""
    rows, triangles, next_index = block.rows, block.triangles, block.first_index
    block_indices, width = indices.reshape(-1, 3)[triangles], indices.itemsize
    references = find_parallelograms(block_indices, next_index) if block_indices.size else create_references()
    chunks = [
        encode_column(
            column.lanes[rows], column.offset + rows.start * column.stride, column.stride, references
        )
        for column in columns
    ]
    if any(chunk.operation == Operation.PREDICTED_COLUMN for chunk in chunks):
        offset += 3 * triangles.start * width
        chunks.insert(
            0, Chunk(Operation.PARALLELOGRAMS, offset, block_indices.size, width, width, b"", next_index)
        )
    return chunks
