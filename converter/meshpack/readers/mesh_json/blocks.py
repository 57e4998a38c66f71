"""Fast path: parses a block of vertices or indices with one simdjson call.

Deleting all numbers from a vertex block leaves a template of each vertex's keys and array lengths, which is
validated once per distinct template. Erasing the keys leaves nested arrays of numbers, which simdjson
validates and flattens. The functions return None for any block that they cannot prove valid.
"""

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import simdjson
from numpy.typing import NDArray

from ...kernels.arrays import Doubles, Indices, Integers
from ...model.attributes import CUSTOM, get_semantic
from ..schema import matches_schema

VertexDefinition = Literal["vertex", "delta"]
"""The entry of the mesh schema's `$defs` that describes one element."""
Attributes = dict[str, NDArray[Any]]
"""(vertex_count, width) by name. 'position' is float64, so that it can be recentered; the rest is float32."""

MAX_CONTIGUOUS_FLOAT32_INTEGER = 2**24
MAX_CONTIGUOUS_FLOAT64_INTEGER = 2**53
NUMBER_CHARACTERS = b"0123456789+-.eE"

_WHITESPACE = b" \t\r\n"
_MARKERS = bytes(range(0x80, 0xC0))
"""One byte per key. In UTF-8 these only follow a lead byte, which no template allows."""
_COMMON_KEYS = {b'"position"', b'"normal"', b'"uv"', b'"color"'}
"""These keys contain no number characters, so they can be erased without markers."""
_ERASE_COMMON_KEYS = bytes.maketrans(
    _KEY_CHARACTERS := b"".join(_COMMON_KEYS) + b"{}:", b" " * len(_KEY_CHARACTERS)
)
_MARKED_KEYS_TO_ARRAYS = bytes.maketrans(_MARKERS + b"{}:", b"[" * len(_MARKERS) + b"[],")
"""A marked key becomes an empty array, which makes a number between a key and its colon a syntax error."""
_KEY = re.compile(rb'"(?:[^"\\\0-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"')
_TEMPLATE_MEMBER = re.compile(rb"([\x80-\xbf])\]:(\[,*\]|)")
_TEMPLATE = re.compile(rb"\{%s(?:,%s)*" % (_TEMPLATE_MEMBER.pattern, _TEMPLATE_MEMBER.pattern))
_MAX_JOINT_INDEX = 0xFFFF
_FLOAT32_OVERFLOW = 3.4028235677973366e38


@dataclass(frozen=True)
class _VertexLayout:
    """The range of each attribute within the `stride` numbers of one vertex."""

    ranges: dict[str, slice]
    stride: int


def parse_index_block(block: bytearray, parser: simdjson.Parser) -> Indices | None:
    """`block` is a JSON array, brackets included."""
    numbers = _parse_numbers(block, parser)
    if numbers is None or not len(numbers):
        return None
    with np.errstate(invalid="ignore"):
        indices = numbers.astype(np.uint32)
    return indices if (indices == numbers).all() else None


def parse_vertex_block(
    block: bytearray, definition: VertexDefinition, parser: simdjson.Parser
) -> Attributes | None:
    """`block` is a JSON array, brackets included. All vertices must have the same attributes."""
    keys = tuple(map(bytes, _KEY.findall(block, 0, block.find(b"}"))[: len(_MARKERS)]))
    has_common_keys = _COMMON_KEYS.issuperset(keys)
    block = block if has_common_keys else _replace_keys_with_markers(block, keys)
    templates = _find_templates(block.translate(None, NUMBER_CHARACTERS), keys if has_common_keys else ())
    numbers = _parse_numbers(
        block.translate(_ERASE_COMMON_KEYS if has_common_keys else _MARKED_KEYS_TO_ARRAYS), parser
    )
    if templates is None or numbers is None or not len(numbers):
        return None
    distinct_templates, template_indices = templates
    layouts = [
        layout for template in distinct_templates if (layout := _parse_template(template, keys, definition))
    ]
    if len(layouts) < len(distinct_templates) or max(numbers.max(), -numbers.min()) >= _FLOAT32_OVERFLOW:
        return None
    columns = _split_columns(numbers, layouts, template_indices)
    if columns is None or not all(_is_valid_column(name, values) for name, values in columns.items()):
        return None
    return {name: convert_attribute(name, values) for name, values in columns.items()}


def convert_attribute(name: str, values: Doubles) -> NDArray[Any]:
    """Return a contiguous copy of `values` with the dtype that `Attributes` specifies."""
    converted = np.empty(values.shape, np.float64 if name == "position" else np.float32)
    for column in range(values.shape[1]):  # NumPy copies long columns much faster than short rows.
        converted[:, column] = values[:, column]
    return converted


def get_stored_width(name: str, width: int) -> int:
    """Return 4 for a colour, since RGB is stored as RGBA, and otherwise `width`."""
    return 4 if get_semantic(name) == "color" else width


def _parse_numbers(nested_arrays: bytearray, parser: simdjson.Parser) -> Doubles | None:
    try:
        array: Any = parser.parse(nested_arrays)
        return np.frombuffer(array.as_buffer(of_type="d"), np.float64)
    except (ValueError, TypeError, RuntimeError):
        return None


def _replace_keys_with_markers(text: bytearray, keys: tuple[bytes, ...]) -> bytearray:
    for marker, key in zip(_MARKERS, keys, strict=False):
        text = text.replace(key, bytes([marker, ord("]")]).ljust(len(key)))
    return text


def _find_templates(text: bytearray, unmarked_keys: tuple[bytes, ...]) -> tuple[list[bytes], Integers] | None:
    """Return the distinct templates, with markers and without whitespace, and each vertex's index into them.

    `text` is a block without its numbers.
    """
    text = text[1:-1].strip(_WHITESPACE)
    period, skipped_count = text.find(b"{", 1), 0
    if period > 0 and text.startswith(memoryview(text)[period:]):
        skipped_count = len(text) // period - 1  # The text is periodic, so the last two vertices suffice.
    text = _replace_keys_with_markers(text[skipped_count * period :], unmarked_keys).translate(
        None, _WHITESPACE
    )
    if not text.endswith(b"}"):
        return None
    templates = bytes(text[:-1]).split(b"},")
    if len(set(templates)) == 1:
        return templates[:1], np.zeros(skipped_count + len(templates), np.intp)
    if skipped_count:
        return None
    indices = {template: index for index, template in enumerate(dict.fromkeys(templates))}
    return list(indices), np.fromiter(map(indices.__getitem__, templates), np.intp, len(templates))


@lru_cache(maxsize=8192)
def _parse_template(
    template: bytes, keys: tuple[bytes, ...], definition: VertexDefinition
) -> _VertexLayout | None:
    """Return None unless `template` has each of `keys` exactly once and matches the schema."""
    members = _TEMPLATE_MEMBER.findall(template) if _TEMPLATE.fullmatch(template) else []
    if sorted(marker[0] for marker, _ in members) != list(_MARKERS[: len(keys)]):
        return None
    sample_vertex: dict[str, object] = {}
    ranges: dict[str, slice] = {}
    stride = 0
    for marker, empty_array in members:
        name, width = json.loads(keys[_MARKERS.index(marker)].decode()), empty_array.count(b",") + 1
        sample_vertex[name] = [0] * width if empty_array else 0
        ranges[name] = slice(stride, stride := stride + width)
    is_valid = len(ranges) == len(keys) and matches_schema(sample_vertex, "mesh", definition)
    return _VertexLayout(ranges, stride) if is_valid else None


def _split_columns(
    numbers: Doubles, layouts: list[_VertexLayout], layout_indices: Integers
) -> dict[str, Doubles] | None:
    """Return `numbers` by attribute, or None if an array was empty or a custom attribute's width varies."""
    if len(layouts) == 1 and len(numbers) == len(layout_indices) * layouts[0].stride:
        rows = numbers.reshape(len(layout_indices), -1)
        columns = {name: rows[:, column_range] for name, column_range in layouts[0].ranges.items()}
        if all(
            values.shape[1] == get_stored_width(name, values.shape[1]) for name, values in columns.items()
        ):
            return columns

    strides = np.array([layout.stride for layout in layouts])[layout_indices]
    if strides.sum() != len(numbers):
        return None
    vertex_starts = (strides.cumsum() - strides)[:, None]
    numbers = np.append(numbers, [1.0])  # Index -1 supplies the alpha of RGB colours.
    columns = {}
    for name in layouts[0].ranges:
        bounds = [(layout.ranges[name].start, layout.ranges[name].stop) for layout in layouts]
        width, *other_widths = {get_stored_width(name, stop - start) for start, stop in bounds}
        if other_widths:
            return None
        starts, stops = np.hsplit(np.array(bounds)[layout_indices], 2)
        offsets = starts + np.arange(width)
        columns[name] = numbers[np.where(offsets < stops, vertex_starts + offsets, -1)]
    return columns


def _is_valid_column(name: str, values: Doubles) -> bool:
    semantic = get_semantic(name)
    if semantic == "joints":
        return bool((values == np.rint(values).clip(0, _MAX_JOINT_INDEX)).all())
    if semantic == CUSTOM:  # Whether rounding a large value is an error depends on how it is written.
        large_values = np.abs(values[np.abs(values) > MAX_CONTIGUOUS_FLOAT32_INTEGER])
        is_exact = (large_values == large_values.astype(np.float32)) & (
            large_values < MAX_CONTIGUOUS_FLOAT64_INTEGER
        )
        return bool(is_exact.all())
    return semantic != "weights" or bool(values.min() >= 0)
