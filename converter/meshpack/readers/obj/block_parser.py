"""Converts the tokens of one block of lines to arrays, independently of the other blocks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...kernels.arrays import Bytes, Integers
from .lines import (
    FACE,
    LINE_TYPE_COUNT,
    NORMAL,
    POINT_OR_LINE,
    POSITION,
    STATEMENT,
    UV,
    Int32Array,
    LineBlock,
)
from .numbers import CORNER_SYNTAX_REMEDY, NUMBER_SYNTAX_REMEDY, NumberTokens, SeparatorUsage

_UNIFORM_SLASH_PATTERNS = (b"\0\1\1", b"\0\2", b"\0\1", b"\0")
"""`slash_counts` of one corner in the forms 1/2/3, 1//3, 1/2 and 1."""
CORNER_LINE_TYPES = {"corner_points": POSITION, "corner_uvs": UV, "corner_normals": NORMAL}

Columns = dict[str, NDArray[Any]]
"""Arrays of one block, by `ParsedObj` field name."""


@dataclass(frozen=True, eq=False)
class ParsedBlock:
    """The result for one block. Offsets are relative to the block, and relative indices are unresolved."""

    columns: Columns
    statement_texts: list[bytes]
    separators: SeparatorUsage
    line_counts: Integers
    """(LINE_TYPE_COUNT,)"""
    face_element_counts: dict[str, Integers]
    """For each corner column with a relative index: the count of the elements that precede each face."""


class BlockParser:
    """Converts the tokens of one block to columns of `ParsedObj`."""

    def __init__(self, block: LineBlock, tokens: NumberTokens) -> None:
        self._block, self._tokens = block, tokens
        self._token_counts = np.diff(tokens.line_offsets)
        self._lines_by_type = [
            (block.line_types == line_type).nonzero()[0] for line_type in range(LINE_TYPE_COUNT)
        ]

    def parse_block(self) -> ParsedBlock:
        text_indices: dict[bytes, int] = {}
        columns = self._parse_vertices() | self._parse_faces() | self._parse_statements(text_indices)
        return ParsedBlock(
            columns=columns,
            statement_texts=list(text_indices),
            separators=self._tokens.separators,
            line_counts=np.array(list(map(len, self._lines_by_type))),
            face_element_counts={
                name: self._count_preceding_lines(line_type, self._lines_by_type[FACE])
                for name, line_type in CORNER_LINE_TYPES.items()
                if columns[name].min(initial=0) < 0
            },
        )

    def _parse_vertices(self) -> Columns:
        position_lines = self._lines_by_type[POSITION]
        token_counts = self._token_counts[position_lines]
        color_points = ((token_counts == 6) | (token_counts == 7)).nonzero()[0]
        return {
            "positions": self._gather_rows(position_lines, 3, min_width=3, dtype=np.float64),
            "uvs": self._gather_rows(self._lines_by_type[UV], 2, min_width=1),
            "normals": self._gather_rows(self._lines_by_type[NORMAL], 3, min_width=3),
            "color_points": color_points,
            "colors": self._gather_rows(position_lines[color_points], 7, min_width=6, default=np.nan)[:, 3:],
        }

    def _parse_faces(self) -> Columns:
        face_lines = self._lines_by_type[FACE]
        indices, slash_counts = self._gather_face_tokens()
        corner_columns, face_sizes = self._split_corners(indices, slash_counts)
        self._validate_trailing_slashes(face_sizes)
        return {
            **dict(zip(CORNER_LINE_TYPES, corner_columns, strict=True)),
            "face_sizes": face_sizes,
            "face_line_numbers": self._block.line_numbers[face_lines].astype(np.int32),
        }

    def _parse_statements(self, text_indices: dict[bytes, int]) -> Columns:
        """Adds statements that were not seen before to `text_indices`."""
        block, statement_lines = self._block, self._lines_by_type[STATEMENT]
        starts, ends = block.line_offsets[statement_lines], block.line_offsets[statement_lines + 1]
        indices = [
            text_indices.setdefault(block.text[start:end], len(text_indices))
            for start, end in zip(starts.tolist(), ends.tolist(), strict=True)
        ]
        return {
            "point_or_line_numbers": block.line_numbers[self._lines_by_type[POINT_OR_LINE]],
            "statement_text_indices": np.array(indices, np.intp),
            "statement_line_numbers": block.line_numbers[statement_lines],
            "statement_face_offsets": self._count_preceding_lines(FACE, statement_lines),
            "statement_point_offsets": self._count_preceding_lines(POSITION, statement_lines),
        }

    def _gather_rows(
        self,
        line_indices: Integers,
        width: int,
        min_width: int,
        default: float = 0.0,
        dtype: Any = np.float32,
    ) -> NDArray[Any]:
        """Return the first `width` numbers of each line. Absent numbers after `min_width` are `default`."""
        rows = np.empty((len(line_indices), width), dtype)
        if not len(line_indices):
            return rows
        token_counts, token_starts = self._token_counts[line_indices], self._tokens.line_offsets[line_indices]
        if token_counts[shortest := token_counts.argmin()] < min_width:
            cause = f"expected at least {min_width} numbers, found {token_counts[shortest]}"
            raise self._block.create_error(
                line_indices[shortest], cause, "Add the missing numbers", code="obj-missing-number"
            )
        with np.errstate(over="ignore"):
            for column in range(width):
                rows[:, column] = self._tokens.values.take(token_starts + column, mode="clip")
                if column >= min_width:
                    rows[token_counts <= column, column] = default
        return rows

    def _gather_face_tokens(self) -> tuple[Int32Array, Bytes]:
        """Return the values and `slash_counts` of the tokens on face lines."""
        values, slash_counts = self._tokens.values, self._tokens.slash_counts
        if self._token_counts[self._lines_by_type[FACE]].sum() < len(values):
            is_face_token = (self._block.line_types == FACE).repeat(self._token_counts)
            if (has_invalid_slash := (slash_counts > 0) > is_face_token).any():
                line_index = self._tokens.line_offsets.searchsorted(has_invalid_slash.argmax(), "right") - 1
                raise self._block.create_error(
                    int(line_index), "unexpected '/'", NUMBER_SYNTAX_REMEDY, code="obj-unexpected-slash"
                )
            values, slash_counts = values[is_face_token], slash_counts[is_face_token]
        with np.errstate(invalid="ignore"):
            indices = values.astype(np.int32)
        if (is_invalid := indices != values).any():
            raise self._block.create_error(
                self._find_face_line(is_invalid.argmax()),
                f"invalid index {values[is_invalid.argmax()]:.12g}",
                "Use a one-based integer index",
                code="obj-invalid-index",
            )
        return indices, slash_counts

    def _split_corners(self, indices: Int32Array, slash_counts: Bytes) -> tuple[list[Int32Array], Int32Array]:
        """Return ([point, UV and normal index of each corner], corner count of each face)."""
        token_counts = self._token_counts[self._lines_by_type[FACE]].astype(np.int32)
        for pattern in _UNIFORM_SLASH_PATTERNS:  # Fast path: all corners of the block have the same form.
            corner_count = len(indices) // len(pattern)
            if slash_counts.tobytes() == pattern * corner_count:
                columns = [np.zeros(corner_count, np.int32)] * 3
                for offset in range(len(pattern)):
                    columns[sum(pattern[: offset + 1])] = indices[offset :: len(pattern)].copy()
                return columns, token_counts // len(pattern)
        is_corner_start = slash_counts == 0
        corner_starts, token_corners = is_corner_start.nonzero()[0], is_corner_start.cumsum() - 1
        token_columns = slash_counts.cumsum(dtype=np.intp)
        token_columns -= token_columns[corner_starts][token_corners]
        if (is_excess := token_columns > 2).any():
            line_index, cause = self._find_face_line(is_excess.argmax()), "corner with more than 3 indices"
            raise self._block.create_error(line_index, cause, CORNER_SYNTAX_REMEDY, code="obj-invalid-corner")
        table = np.zeros((3, len(corner_starts)), np.int32)
        table[token_columns, token_corners] = indices
        face_sizes = np.diff(corner_starts.searchsorted(token_counts.cumsum()), prepend=0)
        return list(table), face_sizes.astype(np.int32)

    def _validate_trailing_slashes(self, face_sizes: Int32Array) -> None:
        """Accept 'f 1/ 2/ 3/'. Reject 'f 1/ 1 2/ 2 3/ 3', which would otherwise parse as a hexagon."""
        if not len(self._tokens.trailing_slash_lines):
            return
        face_lines = self._lines_by_type[FACE]
        counts = np.bincount(self._tokens.trailing_slash_lines, minlength=len(self._token_counts))[face_lines]
        if (is_invalid := (counts > 0) & (counts != face_sizes)).any():
            line_index, cause = int(face_lines[is_invalid.argmax()]), "whitespace after '/'"
            raise self._block.create_error(line_index, cause, CORNER_SYNTAX_REMEDY, code="obj-invalid-corner")

    def _count_preceding_lines(self, line_type: int, line_indices: Integers) -> Integers:
        """Return the count of `line_type` lines in the block before each of `line_indices`."""
        counts: Integers = self._lines_by_type[line_type].searchsorted(line_indices)
        return counts

    def _find_face_line(self, face_token_index: np.intp) -> int:
        face_lines = self._lines_by_type[FACE]
        return int(
            face_lines[self._token_counts[face_lines].cumsum().searchsorted(face_token_index, "right")]
        )
