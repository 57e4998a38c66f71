"""Splits OBJ text into blocks of lines and classifies each line by its keyword."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.diagnostics import MeshpackError
from ...kernels.arrays import Bytes, Integers
from .text import CONTINUATION, quote_text

Int32Array = NDArray[np.int32]

BLOCK_BYTES = 1 << 19
"""Small enough that the arrays of one block fit in the CPU cache."""

LINE_TYPE_COUNT = 7
POSITION, UV, NORMAL, FACE, POINT_OR_LINE, IGNORED, STATEMENT = range(LINE_TYPE_COUNT)
"""Line types. Types up to FACE contain numbers to parse. IGNORED is an empty line or a comment."""

_SPACE, _LINE_FEED = b" \n"


def _build_line_type_table() -> Bytes:
    """Return a (256, 256) table of line types, indexed by the first two bytes of a line."""
    table = np.full((256, 256), STATEMENT, np.uint8)
    for keywords, line_type in ((b"vV", POSITION), (b"fF", FACE), (b"lLpP", POINT_OR_LINE)):
        table[list(keywords), : _SPACE + 1] = line_type
    for suffixes, line_type in ((b"tT", UV), (b"nN", NORMAL)):
        table[np.ix_(list(b"vV"), list(suffixes))] = line_type
    table[list(b"#\r\n")] = IGNORED
    table[tuple(b"#M")] = STATEMENT  # ZBrush stores vertex colours in '#MRGB' comments.
    return table


_LINE_TYPE_TABLE = _build_line_type_table()


@dataclass(frozen=True, eq=False)
class LineBlock:
    """Consecutive complete lines of an OBJ file."""

    text: bytes
    line_offsets: Integers
    """(line_count + 1,) byte offsets into `text`."""
    line_numbers: Integers
    """(line_count + 1,) one-based line numbers in the file."""
    line_types: Bytes
    """(line_count,)"""

    def find_line_indices(self, byte_offsets: Any) -> Any:
        """Return the index of the line that contains each of `byte_offsets`, a scalar or an array."""
        return self.line_offsets.searchsorted(byte_offsets, "right") - 1

    def create_error(self, line_index: int, cause: str, remedy: str, *, code: str) -> MeshpackError:
        """Return an error that quotes the line at `line_index`."""
        line = quote_text(self.text[self.line_offsets[line_index] : self.line_offsets[line_index + 1]])
        return MeshpackError(f"{cause} in {line}", remedy, f"line {self.line_numbers[line_index]}", code=code)


@dataclass(frozen=True)
class LineRange:
    """Consecutive complete lines, as a range of the file's text."""

    byte_range: slice
    first_line_number: int


def split_line_ranges(text: bytes) -> Iterator[LineRange]:
    """Yield `text` in ranges of about BLOCK_BYTES."""
    chars, start, line_number = np.frombuffer(text, np.uint8), 0, 1
    line_ends = b"\n" + CONTINUATION if CONTINUATION in text else b"\n"
    while start < len(text):
        end = text.find(b"\n", start + BLOCK_BYTES) + 1 or len(text)
        yield LineRange(slice(start, end), line_number)
        line_number += sum(int(np.count_nonzero(chars[start:end] == char)) for char in line_ends)
        start = end


def classify_lines(text: bytes, first_line_number: int) -> LineBlock:
    # The padding allows one byte of lookbehind and two of lookahead.
    padded_text = b"\n%b%b  " % (text, b"" if text.endswith(b"\n") else b"\n")
    chars = np.frombuffer(padded_text, np.uint8)
    line_offsets = (chars == _LINE_FEED).nonzero()[0] + 1
    line_starts = line_offsets[:-1]
    first_chars = chars.take(line_starts)
    if ((first_chars <= _SPACE) & (first_chars != _LINE_FEED) & (first_chars != ord("\r"))).any():
        unindented_text = re.sub(rb"\n[\0-\t\v- ]+", b"\n", b"\n" + text)[1:]
        return classify_lines(unindented_text, first_line_number)
    line_types = _LINE_TYPE_TABLE.take(first_chars.astype(np.uint16) << 8 | chars[1:].take(line_starts))
    has_long_keyword = chars[2:].take(line_starts) > _SPACE
    line_types[((line_types == UV) | (line_types == NORMAL)) & has_long_keyword] = STATEMENT
    line_numbers = np.arange(first_line_number, first_line_number + len(line_offsets))
    if CONTINUATION in padded_text:
        line_numbers += (chars == ord(CONTINUATION)).nonzero()[0].searchsorted(line_offsets)
    return LineBlock(padded_text, line_offsets, line_numbers, line_types)
