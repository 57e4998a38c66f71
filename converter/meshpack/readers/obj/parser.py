"""Parses OBJ text into arrays, one block of lines at a time."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import simdjson
from numpy.typing import NDArray

from ...core.diagnostics import MeshpackError
from ...core.limits import MAX_TRIANGLES
from ...core.processes import map_in_processes
from ...kernels.arrays import Doubles, Floats, Integers
from ...kernels.segments import concatenate_arrays
from .block_parser import CORNER_LINE_TYPES, BlockParser, Columns, ParsedBlock
from .lines import (
    FACE,
    LINE_TYPE_COUNT,
    POSITION,
    Int32Array,
    LineRange,
    classify_lines,
    split_line_ranges,
)
from .numbers import SeparatorUsage, parse_numbers

_OFFSET_LINE_TYPES = {
    "color_points": POSITION,
    "statement_point_offsets": POSITION,
    "statement_face_offsets": FACE,
}
"""The type of the lines that each of these columns counts."""


@dataclass(frozen=True, eq=False)
class ParsedObj:
    positions: Doubles
    """(point_count, 3). float64 preserves coordinates that are far from the origin."""
    uvs: Floats
    """(uv_count, 2)"""
    normals: Floats
    """(normal_count, 3)"""
    color_points: Integers
    """(color_count,) zero-based indices of the points that have a colour."""
    colors: Floats
    """(color_count, 4), unconverted. Alpha is NaN if it is absent."""
    corner_points: Int32Array
    """(corner_count,) one-based indices. Relative indices are resolved. 0 means absent."""
    corner_uvs: Int32Array
    """(corner_count,), in the format of `corner_points`."""
    corner_normals: Int32Array
    """(corner_count,), in the format of `corner_points`."""
    face_sizes: Int32Array
    """(face_count,) corner counts."""
    face_line_numbers: Int32Array
    """(face_count,)"""
    point_or_line_numbers: Integers
    """The line numbers of 'p' and 'l' statements."""
    statement_text_indices: Integers
    """(statement_count,) indices into `statement_texts`, for all other statements."""
    statement_line_numbers: Integers
    """(statement_count,)"""
    statement_face_offsets: Integers
    """(statement_count,) count of the faces that precede each statement."""
    statement_point_offsets: Integers
    """(statement_count,) count of the points that precede each statement."""
    statement_texts: list[bytes]
    """Deduplicated, because some exporters repeat a statement before every face."""


def parse_obj(text: bytes) -> ParsedObj:
    column_chunks: defaultdict[str, list[NDArray[Any]]] = defaultdict(list)
    text_indices: dict[bytes, int] = {}
    preceding_line_counts = np.zeros(LINE_TYPE_COUNT, np.intp)
    triangle_count, separators = 0, SeparatorUsage()
    blocks = _parse_blocks(text or b"\n")
    del text  # The iterator then frees it before the concatenation, which reduces peak memory.
    for block in blocks:
        indices = [text_indices.setdefault(line, len(text_indices)) for line in block.statement_texts]
        columns = _resolve_columns(block, preceding_line_counts, np.array(indices, np.intp))
        for name, column in columns.items():
            column_chunks[name].append(column)
        preceding_line_counts += block.line_counts

        triangle_count += int(np.maximum(columns["face_sizes"] - 2, 0).sum())
        if triangle_count > MAX_TRIANGLES:
            cause = f"the triangle count exceeds the limit of {MAX_TRIANGLES:,}"
            raise MeshpackError(cause, "Split the model into several files", code="too-many-triangles")
        separators = separators.merge_with(block.separators)
    separators.reject_ambiguous_commas()
    return ParsedObj(
        **{name: concatenate_arrays(column_chunks.pop(name)) for name in list(column_chunks)},
        statement_texts=list(text_indices),
    )


def _parse_blocks(text: bytes) -> Iterator[ParsedBlock]:
    json_parser = simdjson.Parser()

    def parse_range(lines: LineRange) -> ParsedBlock:
        block = classify_lines(text[lines.byte_range], lines.first_line_number)
        return BlockParser(block, parse_numbers(block, json_parser)).parse_block()

    return map_in_processes(parse_range, list(split_line_ranges(text)))


def _resolve_columns(block: ParsedBlock, preceding_line_counts: Integers, text_indices: Integers) -> Columns:
    """Make the columns of `block` refer to the whole file. `text_indices` maps its `statement_texts`."""
    columns = dict(block.columns)
    columns["statement_text_indices"] = text_indices.take(columns["statement_text_indices"])
    for name, line_type in _OFFSET_LINE_TYPES.items():
        columns[name] = columns[name] + preceding_line_counts[line_type]
    for name, element_counts in block.face_element_counts.items():
        indices, first_index = columns[name], preceding_line_counts[CORNER_LINE_TYPES[name]] + 1
        resolved = indices + (element_counts + first_index).repeat(columns["face_sizes"])
        # An index that is out of range stays negative, for `build_faces`.
        columns[name] = np.where((indices < 0) & (resolved > 0), resolved, indices).astype(np.int32)
    return columns
