"""Parses all numbers in a block of lines with one simdjson call.

Everything except the numbers is overwritten with spaces, and the byte before each number with a comma.
The result is a JSON array.
"""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import simdjson

from ...core.diagnostics import MeshpackError
from ...kernels.arrays import Bytes, Doubles, Integers, Mask
from .lines import FACE, LineBlock
from .text import parse_number, quote_text

CORNER_SYNTAX_REMEDY = "Write each face corner as 1, 1/2, 1//3 or 1/2/3"
NUMBER_SYNTAX_REMEDY = "Write numbers in the form -1234.5, separated by spaces"

_SPACE, _SLASH, _HASH, _PERIOD, _COMMA = b" /#.,"
_UNAMBIGUOUS_COMMA = re.compile(rb",(?=\d)(?:(?!\d{3}\b)|(?<=\D0,)|(?<=\D,)|(?<=\d{4},))")


@dataclass(frozen=True)
class SeparatorUsage:
    """The decimal separators seen so far. They determine whether a comma in a number is ambiguous."""

    first_comma_line: int = 0
    """The number of the first line with a comma inside a number, or 0."""
    has_period: bool = False
    has_unambiguous_comma: bool = False
    """True if at least one comma cannot be a thousands separator."""

    def merge_with(self, later: "SeparatorUsage") -> "SeparatorUsage":
        return SeparatorUsage(
            first_comma_line=self.first_comma_line or later.first_comma_line,
            has_period=self.has_period or later.has_period,
            has_unambiguous_comma=self.has_unambiguous_comma or later.has_unambiguous_comma,
        )

    def reject_ambiguous_commas(self) -> None:
        if self.first_comma_line and (self.has_period or not self.has_unambiguous_comma):
            reason = "other numbers use '.'" if self.has_period else "three digits follow every comma"
            cause = f"',' in a number can be a decimal or a thousands separator: {reason}"
            location = f"line {self.first_comma_line}"
            raise MeshpackError(cause, NUMBER_SYNTAX_REMEDY, location, code="obj-ambiguous-comma")


@dataclass(frozen=True, eq=False)
class NumberTokens:
    """The numbers of one `LineBlock`."""

    values: Doubles
    """(token_count,)"""
    line_offsets: Integers
    """(line_count + 1,) offsets into `values`."""
    slash_counts: Bytes
    """(token_count,) count of slashes immediately before each token: 0, 1 or 2."""
    trailing_slash_lines: Integers
    """The line index of each slash that is followed by whitespace."""
    separators: SeparatorUsage


def parse_numbers(block: LineBlock, parser: simdjson.Parser) -> NumberTokens:
    text = _erase_non_numeric_text(block)
    chars = np.frombuffer(text, np.uint8)
    separators = SeparatorUsage(has_period=b"." in text)
    if b"," in text:
        has_unambiguous_comma = bool(_UNAMBIGUOUS_COMMA.search(text))
        separators = SeparatorUsage(
            first_comma_line=_replace_commas(block, chars),
            has_period=separators.has_period,
            has_unambiguous_comma=has_unambiguous_comma,
        )

    is_slash = chars == _SLASH
    is_delimiter = (chars <= _SPACE) | is_slash
    delimiter_offsets = (is_delimiter[:-1] > is_delimiter[1:]).nonzero()[0]  # The byte before each token.
    slash_counts, trailing_slash_lines = np.zeros(len(delimiter_offsets), np.uint8), delimiter_offsets[:0]
    if b"/" in text:
        slash_counts, trailing_slash_lines = _count_slashes(block, is_slash, is_delimiter, delimiter_offsets)
        chars -= is_slash.view(np.uint8) * np.uint8(_SLASH - _SPACE)
    return NumberTokens(
        values=_parse_tokens(block, text, delimiter_offsets, parser),
        line_offsets=delimiter_offsets.searchsorted(block.line_offsets),
        slash_counts=slash_counts,
        trailing_slash_lines=trailing_slash_lines,
        separators=separators,
    )


def _erase_non_numeric_text(block: LineBlock) -> bytearray:
    """Return a copy of the text in which keywords, comments and non-numeric lines are spaces."""
    text = bytearray(block.text)
    chars = np.frombuffer(text, np.uint8)
    line_starts = block.line_offsets[:-1]
    chars[line_starts] = chars[1:][line_starts] = _SPACE
    non_numeric_lines = (block.line_types > FACE).nonzero()[0]
    _erase_ranges(chars, line_starts[non_numeric_lines], block.line_offsets[non_numeric_lines + 1])
    if b"#" in text:
        hash_offsets = (chars == _HASH).nonzero()[0]
        is_msvc_non_finite = (chars[hash_offsets - 1] == _PERIOD) & (chars[hash_offsets + 1] >= ord("A"))
        hash_offsets = hash_offsets[~is_msvc_non_finite]  # '1.#INF' does not start a comment.
        comment_lines, first_hashes = np.unique(block.find_line_indices(hash_offsets), return_index=True)
        _erase_ranges(chars, hash_offsets[first_hashes], block.line_offsets[comment_lines + 1])
    return text


def _erase_ranges(chars: Bytes, starts: Integers, ends: Integers) -> None:
    """Overwrite the sorted, disjoint ranges [start, end) of `chars` with spaces."""
    if len(starts):
        boundaries = np.empty(2 * len(starts), np.intp)
        boundaries[::2], boundaries[1::2] = starts, ends
        is_in_range = (np.arange(len(boundaries) - 1) % 2 == 0).repeat(np.diff(boundaries))
        chars[starts[0] : ends[-1]][is_in_range] = _SPACE


def _replace_commas(block: LineBlock, chars: Bytes) -> int:
    """Replace commas inside numbers with periods, and the other commas with spaces.

    Returns the number of the first line with a comma inside a number, or 0.
    """
    comma_offsets = (chars == _COMMA).nonzero()[0]
    comma_lines = block.find_line_indices(comma_offsets)
    if (face_lines := comma_lines[block.line_types[comma_lines] == FACE]).size:
        remedy = "Write indices as digits only, separated by spaces"
        raise block.create_error(face_lines[0], "unexpected ','", remedy, code="obj-unexpected-comma")
    is_decimal = chars[comma_offsets + 1] > _SPACE
    chars[comma_offsets] = np.where(is_decimal, _PERIOD, _SPACE)
    return int(block.line_numbers[comma_lines[is_decimal.argmax()]]) if is_decimal.any() else 0


def _count_slashes(
    block: LineBlock, is_slash: Mask, is_delimiter: Mask, delimiter_offsets: Integers
) -> tuple[Bytes, Integers]:
    """Return `NumberTokens.slash_counts` and `NumberTokens.trailing_slash_lines`."""
    is_whitespace = is_delimiter ^ is_slash
    is_double_slash = is_slash[:-1] & is_slash[1:]
    is_invalid = is_slash[2:] & (is_whitespace[1:-1] | is_double_slash[:-1])
    if is_invalid.any():
        line_index = block.find_line_indices(is_invalid.argmax() + 2)
        raise block.create_error(
            line_index, "unexpected '/'", CORNER_SYNTAX_REMEDY, code="obj-unexpected-slash"
        )
    slash_counts = is_slash.view(np.uint8).copy()
    slash_counts[1:] += is_double_slash
    trailing_slash_offsets = (is_slash[:-1] & is_whitespace[1:]).nonzero()[0]
    return slash_counts.take(delimiter_offsets), block.find_line_indices(trailing_slash_offsets)


def _parse_tokens(
    block: LineBlock, text: bytearray, delimiter_offsets: Integers, parser: simdjson.Parser
) -> Doubles:
    if not len(delimiter_offsets):
        return np.empty(0)
    chars = np.frombuffer(text, np.uint8)
    chars[delimiter_offsets] = _COMMA
    chars[delimiter_offsets[0]], chars[-1] = b"[]"
    if text.rfind(b"[") == delimiter_offsets[0]:  # simdjson would flatten a nested array without an error.
        try:
            array: Any = parser.parse(text)
            return np.frombuffer(array.as_buffer(of_type="d"))
        except (ValueError, TypeError, RuntimeError):
            pass  # '.5', '+1', '01' and 'nan' are valid in OBJ but not in JSON.
    np.maximum(chars, _SPACE, out=chars)
    chars[delimiter_offsets] = chars[-1] = _SPACE
    return _parse_non_json_tokens(block, bytes(text), delimiter_offsets)


def _parse_non_json_tokens(block: LineBlock, text: bytes, delimiter_offsets: Integers) -> Doubles:
    tokens = text.split()
    if b"_" not in text:
        try:
            return np.fromiter(map(float, tokens), np.float64, len(tokens))
        except ValueError:
            pass
    values = list(map(parse_number, tokens))
    if None in values:
        token_index = values.index(None)
        token_start = delimiter_offsets[token_index] + 1
        cause = f"invalid number {quote_text(block.text[token_start:][: len(tokens[token_index])])}"
        raise block.create_error(
            block.find_line_indices(token_start), cause, NUMBER_SYNTAX_REMEDY, code="obj-invalid-number"
        )
    return np.array(values, np.float64)
