"""Separates a mesh JSON document into its outline and its vertex and index arrays.

The outline is small, and is parsed and validated as ordinary JSON. The arrays remain text.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...kernels.arrays import Integers
from ...kernels.threads import MAX_NUMPY_THREADS, map_in_threads
from ..json_document import JsonObject, JsonPath, JsonSyntaxError, parse_json

ArraySource = slice | list[Any]
"""The byte range of an array's elements, or the elements of an array that is already parsed."""

_SCAN_BYTES = 1 << 21
_ARRAY_START = re.compile(rb'"(?:vertices"\s*:\s*\[[ \t\r\n]*(?=\{)|(indices)"\s*:\s*\[(?=\s*[-0-9]))')
_VERTEX_ARRAY_END = re.compile(rb"\}[ \t\r\n]*\]")


@dataclass(frozen=True, eq=False)
class Outline:
    document: Any
    """The parsed document, in which every vertex and index array is empty."""
    arrays: dict[JsonPath, ArraySource]
    """The contents of those arrays."""
    text: bytes = b""
    brace_offsets: Integers = field(default_factory=lambda: np.empty(0, np.intp))
    """The offset of every '}' in `text`. The count within a vertex array is its vertex count."""


def parse_outline(text: bytes) -> Outline:
    """Locate the arrays by pattern matching, and parse the remaining text.

    Unusual strings can match the patterns. That causes a JsonSyntaxError, here or when the array is parsed,
    and the caller then uses `parse_full_document`.
    """
    brace_offsets, end_candidates = _find_closing_braces(text)
    ranges: dict[str, slice] = {}
    fragments: list[bytes] = []
    offset = 0
    for key, start, end in _find_arrays(text, end_candidates):
        placeholder = f"{key}{len(ranges)}"
        ranges["\0" + placeholder] = slice(start, end)
        fragments += text[offset : text.rindex(b"[", offset, start)], f'"\\u0000{placeholder}"'.encode()
        offset = text.index(b"]", end) + 1
    document = parse_json(b"".join([*fragments, text[offset:]]))
    return Outline(document, _extract_arrays(document, ranges), text, brace_offsets)


def parse_full_document(text: bytes) -> Outline:
    document = parse_json(text)
    return Outline(document, _extract_arrays(document, None))


def _find_closing_braces(text: bytes) -> tuple[Integers, list[int]]:
    """Return the offsets of all '}', and of those not followed by ',', which can end a vertex array."""
    chars = np.frombuffer(text, np.uint8)

    def scan_block(start: int) -> tuple[Integers, Integers]:
        offsets = (chars[start : start + _SCAN_BYTES] == ord("}")).nonzero()[0] + start
        return offsets, offsets[chars.take(offsets + 1, mode="clip") != ord(",")]

    starts = range(0, len(chars) or 1, _SCAN_BYTES)
    braces, candidates = zip(*map_in_threads(scan_block, starts, MAX_NUMPY_THREADS), strict=True)
    return np.concatenate(braces), np.concatenate(candidates).tolist()


def _find_arrays(text: bytes, end_candidates: list[int]) -> Iterator[tuple[str, int, int]]:
    """Yield (key, start, end) for each non-empty array. The range excludes the brackets.

    The range of a vertex array also excludes leading and trailing whitespace.
    """
    end = 0
    while opening := _ARRAY_START.search(text, end):
        start = opening.end()
        if opening[1]:
            end = text.find(b"]", start)
        elif (candidate_index := bisect_left(end_candidates, start)) < len(end_candidates):
            closing = _VERTEX_ARRAY_END.search(text, end_candidates[candidate_index])
            end = closing.start() + 1 if closing else -1
        else:
            end = -1
        if end < 0:
            return
        yield "indices" if opening[1] else "vertices", start, end


def _extract_arrays(document: object, ranges: dict[str, slice] | None) -> dict[JsonPath, ArraySource]:
    """Replace each array, or its placeholder in `ranges`, with [] and return the arrays by path."""
    arrays: dict[JsonPath, ArraySource] = {}
    for parent, key, json_path in _find_array_members(document):
        value = parent.get(key)
        if ranges is not None and isinstance(value, str) and value.startswith("\0"):
            if value not in ranges or not value.startswith(key, 1):
                raise JsonSyntaxError("a string has the form of an array placeholder", code="json-syntax")
            arrays[json_path], parent[key] = ranges.pop(value), []
        elif isinstance(value, list):
            arrays[json_path], parent[key] = value, []
    if ranges:
        raise JsonSyntaxError("a vertex or index array is outside any mesh", code="json-syntax")
    return arrays


def _find_array_members(document: object) -> Iterator[tuple[JsonObject, str, JsonPath]]:
    """Yield (object, key, path) wherever the schema expects an array. `document` may violate the schema."""
    for name, mesh in document.items() if isinstance(document, dict) else ():
        if not isinstance(mesh, dict):
            continue
        yield mesh, "vertices", (name, "vertices")
        yield mesh, "indices", (name, "indices")
        if isinstance(morphs := mesh.get("morphs"), list):
            for index, morph in enumerate(morphs):
                if isinstance(morph, dict):
                    yield morph, "vertices", (name, "morphs", index, "vertices")
