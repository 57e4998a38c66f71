"""Reads a document's vertex and index arrays: small ones in batches, large ones in blocks."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import TypeVar

import numpy as np
import simdjson

from ...core.diagnostics import Diagnostic, MeshpackError
from ...core.limits import MAX_DIAGNOSTICS
from ...core.processes import map_in_processes
from ...kernels.arrays import Indices, Integers
from ...kernels.segments import compute_offsets, concatenate_arrays, split_batches
from ...model.attributes import sort_attributes
from ...model.geometry import get_signature
from ..json_document import JsonPath, JsonSyntaxError
from .blocks import NUMBER_CHARACTERS, Attributes, VertexDefinition, parse_index_block, parse_vertex_block
from .elements import Block, parse_index_elements, parse_vertex_elements
from .outline import ArraySource, Outline

BLOCK_BYTES = 1 << 19
"""The approximate text length per simdjson call. Its intermediate results fit the CPU cache."""

_INDEX_SEPARATOR, _VERTEX_SEPARATOR = re.compile(b"(,)"), re.compile(rb"\}([ \t\r\n]*,[ \t\r\n]*)")

Values = TypeVar("Values")


@dataclass(frozen=True, eq=False)
class IndexArrays:
    indices: Indices
    offsets: Integers
    """(array_count + 1,) offsets into `indices`. An invalid array is empty."""
    is_valid: list[bool]


@dataclass(frozen=True, eq=False)
class VertexArrays:
    """Array `i` is `counts[i]` rows of `tables[table_indices[i]]`, beginning at `starts[i]`."""

    tables: list[Attributes]
    """One per attribute signature."""
    table_indices: Integers
    """-1 for an invalid array."""
    starts: Integers
    counts: Integers


class ArrayReader:
    """Appends the diagnostics of invalid arrays to `errors`, and raises once there are MAX_DIAGNOSTICS."""

    def __init__(self, outline: Outline, errors: list[Diagnostic]) -> None:
        self._outline, self._errors = outline, errors
        self._text_view = memoryview(outline.text)
        self._parser = simdjson.Parser()

    def read_index_arrays(self, paths: Sequence[JsonPath]) -> IndexArrays:
        sources = [self._outline.arrays[path] for path in paths]
        chunks = [np.empty(0, np.uint32)]
        counts, is_valid = [0] * len(paths), [True] * len(paths)

        def parse_ranges(ranges: list[slice]) -> Indices | None:
            return parse_index_block(self._join_ranges(ranges), self._parser)

        batches = list(_split_sources(sources, range(len(paths))))
        for batch, blocks in self._parse_batches(sources, batches, _INDEX_SEPARATOR, parse_ranges):
            if blocks and len(batch) > 1:
                chunks += blocks
                for index, byte_range in zip(batch, _get_batch_ranges(sources, batch), strict=True):
                    counts[index] = self._outline.text.count(b",", byte_range.start, byte_range.stop) + 1
                continue
            for index in batch:
                if array_blocks := blocks or self._collect_errors(self._read_index_blocks, paths[index]):
                    chunks += array_blocks
                    counts[index] = sum(map(len, array_blocks))
                else:
                    is_valid[index] = False
        return IndexArrays(np.concatenate(chunks), compute_offsets(counts), is_valid)

    def read_vertex_arrays(self, paths: Sequence[JsonPath], definition: VertexDefinition) -> VertexArrays:
        sources = [self._outline.arrays[path] for path in paths]
        builder = _VertexArraysBuilder(len(paths))

        def parse_ranges(ranges: list[slice]) -> Attributes | None:
            return parse_vertex_block(self._join_vertex_ranges(ranges), definition, self._parser)

        groups = self._group_by_first_vertex(sources)
        batches = [batch for group in groups for batch in _split_sources(sources, group)]
        for batch, blocks in self._parse_batches(sources, batches, _VERTEX_SEPARATOR, parse_ranges):
            if blocks and all(_get_widths(block) == _get_widths(blocks[0]) for block in blocks[1:]):
                bounds = [(source.start, source.stop) for source in _get_batch_ranges(sources, batch)]
                counts = np.diff(self._outline.brace_offsets.searchsorted(bounds))[:, 0]
                if counts.sum() == _count_vertices(blocks):  # They differ if a key contains '}'.
                    builder.add_arrays(batch, counts, blocks)
                    continue
            for index in batch:
                if array_blocks := self._collect_errors(
                    lambda path: self._read_vertex_blocks(path, definition), paths[index]
                ):
                    builder.add_arrays([index], np.array([_count_vertices(array_blocks)]), array_blocks)
        return builder.build_arrays()

    def _parse_batches(
        self,
        sources: list[ArraySource],
        batches: list[list[int]],
        separator: re.Pattern[bytes],
        parse_ranges: Callable[[list[slice]], Values | None],
    ) -> Iterator[tuple[list[int], list[Values]]]:
        """Yield each batch with its blocks from the fast path, or with none if that rejects any of them."""
        block_lists = []
        for batch in batches:
            if len(ranges := _get_batch_ranges(sources, batch)) == 1:
                block_lists.append([[block] for block in self._split_range(ranges[0], separator)])
            else:
                block_lists.append([ranges] if ranges else [])
        results = map_in_processes(parse_ranges, list(chain.from_iterable(block_lists)))
        for batch, blocks in zip(batches, block_lists, strict=True):
            accepted = [values for values in islice(results, len(blocks)) if values is not None]
            yield batch, accepted if len(accepted) == len(blocks) else []

    def _group_by_first_vertex(self, sources: list[ArraySource]) -> Iterator[list[int]]:
        """Yield the indices of arrays whose first vertices have equal text apart from their numbers."""
        text = self._outline.text
        groups: dict[bytes, list[int]] = {}
        for index, source in enumerate(sources):
            first_vertex = (
                text[source.start : text.find(b"}", source.start)] if isinstance(source, slice) else b""
            )
            groups.setdefault(first_vertex.translate(None, NUMBER_CHARACTERS), []).append(index)
        yield from groups.values()

    def _read_index_blocks(self, path: JsonPath) -> list[Indices]:
        blocks, index_count = [], 0
        for block in self._split_array(path, _INDEX_SEPARATOR):
            indices = None if isinstance(block, list) else parse_index_block(block, self._parser)
            blocks.append(parse_index_elements(block, path, index_count) if indices is None else indices)
            index_count += len(blocks[-1])
        return blocks

    def _read_vertex_blocks(self, path: JsonPath, definition: VertexDefinition) -> list[Attributes]:
        if self._outline.arrays[path] == []:
            return [{"position": np.empty((0, 3))}]
        blocks: list[Attributes] = []
        vertex_count = 0
        for block in self._split_array(path, _VERTEX_SEPARATOR):
            expected_widths = _get_widths(blocks[0]) if blocks else {}
            attributes = (
                None if isinstance(block, list) else parse_vertex_block(block, definition, self._parser)
            )
            if attributes is None or (blocks and _get_widths(attributes) != expected_widths):
                attributes = parse_vertex_elements(block, path, vertex_count, definition, expected_widths)
            blocks.append(attributes)
            vertex_count += len(attributes["position"])
        return blocks

    def _split_array(self, path: JsonPath, separator: re.Pattern[bytes]) -> Iterator[Block]:
        source = self._outline.arrays[path]
        if isinstance(source, list):
            return iter([source])
        return (self._join_ranges([block]) for block in self._split_range(source, separator))

    def _split_range(self, byte_range: slice, separator: re.Pattern[bytes]) -> Iterator[slice]:
        """Yield ranges of complete elements. Group 1 of `separator` is the text between two elements."""
        start = byte_range.start
        while match := separator.search(self._outline.text, start + BLOCK_BYTES, byte_range.stop):
            yield slice(start, match.start(1))
            start = match.end()
        yield slice(start, byte_range.stop)

    def _join_vertex_ranges(self, ranges: list[slice]) -> bytearray:
        """Reuses the file's separator, because a block with uniform whitespace is validated faster."""
        match = _VERTEX_SEPARATOR.search(self._outline.text, ranges[0].start, ranges[0].stop)
        return self._join_ranges(ranges, match[1] if match else b",")

    def _join_ranges(self, ranges: list[slice], separator: bytes = b",") -> bytearray:
        """Return one JSON array with the elements of all `ranges`."""
        fragments: list[bytes | memoryview] = [separator] * (2 * len(ranges) + 1)
        fragments[0], fragments[-1] = b"[", b"]"
        fragments[1::2] = map(self._text_view.__getitem__, ranges)
        return bytearray().join(fragments)

    def _collect_errors(self, read_array: Callable[[JsonPath], Values], path: JsonPath) -> Values | None:
        try:
            return read_array(path)
        except JsonSyntaxError:
            raise
        except MeshpackError as error:
            self._errors += error.faults
        if len(self._errors) >= MAX_DIAGNOSTICS:
            raise MeshpackError.from_diagnostics(self._errors[:MAX_DIAGNOSTICS])
        return None


class _VertexArraysBuilder:
    def __init__(self, array_count: int) -> None:
        self._table_ids: dict[Hashable, int] = {}
        self._table_blocks: list[list[Attributes]] = []
        self._row_counts: list[int] = []
        self._table_indices = np.full(array_count, -1, np.intp)
        self._starts, self._counts = np.zeros((2, array_count), np.intp)

    def add_arrays(self, array_indices: list[int], counts: Integers, blocks: list[Attributes]) -> None:
        """The concatenated `blocks` contain the arrays at `array_indices`, with `counts` vertices each."""
        signature = get_signature({name: blocks[0][name] for name in sort_attributes(blocks[0])})
        table_index = self._table_ids.setdefault(signature, len(self._table_ids))
        if table_index == len(self._table_blocks):
            self._table_blocks.append([])
            self._row_counts.append(0)
        offsets = compute_offsets(counts) + self._row_counts[table_index]
        self._table_blocks[table_index] += blocks
        self._row_counts[table_index] = int(offsets[-1])
        self._table_indices[array_indices] = table_index
        self._starts[array_indices], self._counts[array_indices] = offsets[:-1], counts

    def build_arrays(self) -> VertexArrays:
        tables = [  # `pop` frees the blocks of one attribute before the next is concatenated.
            {
                name: concatenate_arrays([block.pop(name) for block in blocks])
                for name in sort_attributes(blocks[0])
            }
            for blocks in self._table_blocks
        ]
        return VertexArrays(tables, self._table_indices, self._starts, self._counts)


def _split_sources(sources: list[ArraySource], indices: Sequence[int]) -> Iterator[list[int]]:
    """Split `indices` into batches of at most BLOCK_BYTES. A larger array is alone in its batch."""
    lengths = [
        source.stop - source.start if isinstance(source, slice) else 0
        for source in map(sources.__getitem__, indices)
    ]
    for batch in split_batches(compute_offsets(lengths), BLOCK_BYTES):
        yield list(indices[batch])


def _get_batch_ranges(sources: list[ArraySource], batch: list[int]) -> list[slice]:
    """Return the byte ranges of `batch`, or [] if any of its arrays is already parsed."""
    ranges = [source for source in map(sources.__getitem__, batch) if isinstance(source, slice)]
    return ranges if len(ranges) == len(batch) else []


def _get_widths(attributes: Attributes) -> dict[str, int]:
    return {name: values.shape[1] for name, values in attributes.items()}


def _count_vertices(blocks: list[Attributes]) -> int:
    return sum(len(block["position"]) for block in blocks)
