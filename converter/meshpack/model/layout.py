"""Vertex layouts: the attributes, formats and streams of a vertex buffer, and their text syntax."""

import re
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ..core.diagnostics import UsageError, suggest_choice
from .attributes import CUSTOM, MAX_CUSTOM_WIDTH, WIDTHS, get_semantic, sort_attributes
from .vertex_formats import FORMATS, VertexFormat

MAX_ATTRIBUTES = 16
MAX_STREAMS = 8

_COMPACT_FORMATS = {
    "position": "unorm16x4",
    "normal": "snorm16x2",
    "tangent": "snorm8x4",
    "uv": "unorm16x2",
    "color": "float16x4",
    "weights": "unorm16x4",
}
_COMPACT_ATTRIBUTES = ("position", "normal", "uv")
_ITEM = re.compile(r"\s*([^:]*?)\s*(?::\s*(.*?)\s*)?", re.DOTALL)

_Stream = list[tuple[str, str | None]]
"""Attribute names, each with its requested format name, if any."""


@dataclass(frozen=True)
class Attribute:
    name: str
    format: VertexFormat
    stream: int
    offset: int

    @property
    def is_direction(self) -> bool:
        return self.name in ("normal", "tangent")

    @property
    def is_octahedral(self) -> bool:
        return self.name == "normal" and self.format.components == 2

    @property
    def is_biased(self) -> bool:
        """Whether it is a direction in an unsigned format, stored as `value / 2 + 1 / 2`."""
        return self.is_direction and self.format.kind == "unorm"

    @property
    def is_fitted(self) -> bool:
        """Whether its range is mapped to a normalized format by a per-file decode scale and offset."""
        return self.format.is_normalized and get_semantic(self.name) in ("position", "uv", CUSTOM)

    @property
    def width(self) -> int:
        """The component count after decoding."""
        return WIDTHS.get(get_semantic(self.name) or "", self.format.components)


@dataclass(frozen=True)
class Layout:
    attributes: tuple[Attribute, ...]
    strides: tuple[int, ...]
    """In bytes, for each stream."""

    def __str__(self) -> str:
        """Return the canonical text, with every format explicit."""
        return "|".join(
            ",".join(f"{attribute.name}:{attribute.format.name}" for attribute in self.get_stream(stream))
            for stream in range(len(self.strides))
        )

    @property
    def hash(self) -> int:
        """The CRC-32 of the canonical text."""
        return zlib.crc32(str(self).encode())

    @property
    def position(self) -> Attribute:
        return next(attribute for attribute in self.attributes if attribute.name == "position")

    def get_stream(self, stream: int) -> tuple[Attribute, ...]:
        return tuple(attribute for attribute in self.attributes if attribute.stream == stream)


def parse_layout(text: str, widths: Mapping[str, int] | None = None) -> Layout:
    """Parse `text`. `widths` has the width of each attribute that the meshes have."""
    widths = widths or {}
    return build_layout(
        [(name, _resolve_format(name, requested, widths)) for name, requested in stream]
        for stream in _parse_streams(text, widths)
    )


def get_named_attributes(text: str) -> list[str] | None:
    """Return the attributes that `text` lists, or None if it takes all that the meshes have."""
    if text.strip() in ("", "compact"):
        return None
    return [name for stream in _parse_streams(text, {}) for name, _ in stream]


def build_layout(streams: Iterable[Iterable[tuple[str, VertexFormat]]]) -> Layout:
    """Assign consecutive offsets within each stream. Format sizes are multiples of 4, so none is padded."""
    attributes: list[Attribute] = []
    strides: list[int] = []
    for stream in streams:
        offset = 0
        for name, vertex_format in stream:
            attributes.append(Attribute(name, vertex_format, len(strides), offset))
            offset += vertex_format.size
        strides.append(offset)
    if len(attributes) > MAX_ATTRIBUTES:
        cause = f"{len(attributes)} attributes exceed the portable limit of {MAX_ATTRIBUTES}"
        names = ",".join(attribute.name for attribute in attributes)
        raise UsageError(
            cause, f"Give a layout with fewer of these: {names}", "layout", code="too-many-attributes"
        )
    if len(strides) > MAX_STREAMS:
        cause = f"{len(strides)} streams exceed the portable limit of {MAX_STREAMS}"
        raise UsageError(cause, "Merge streams by replacing '|' with ','", "layout", code="too-many-streams")
    return Layout(tuple(attributes), tuple(strides))


def list_supported_formats(name: str, width: int) -> list[VertexFormat]:
    """Return the formats that can store the attribute `name`, which has `width` components."""
    return [
        vertex_format for vertex_format in FORMATS.values() if _supports_attribute(vertex_format, name, width)
    ]


def _supports_attribute(vertex_format: VertexFormat, name: str, width: int) -> bool:
    semantic, components = get_semantic(name), vertex_format.components
    if semantic == CUSTOM:
        return width <= components <= MAX_CUSTOM_WIDTH
    if semantic == "joints":
        return components == 4 and not vertex_format.is_normalized
    if semantic == "weights":
        return components == 4 and vertex_format.kind in ("float", "unorm") and not vertex_format.is_packed
    return components >= {"normal": 2, "color": 3}.get(semantic or "", width) and not vertex_format.is_integer


def _parse_streams(text: str, widths: Mapping[str, int]) -> list[_Stream]:
    if not text.strip():
        return [[(name, None) for name in sort_attributes({"position", "normal", *widths})]]
    if text.strip() == "compact":
        names = sort_attributes({*_COMPACT_ATTRIBUTES, *widths})
        return [[(name, _COMPACT_FORMATS.get(get_semantic(name) or "")) for name in names]]

    streams = [
        [pair for item in stream.split(",") for pair in _parse_item(item)] for stream in text.split("|")
    ]
    names = [name for stream in streams for name, _ in stream]
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise UsageError(
            f"duplicate attribute '{duplicates[0]}'", "List it once", "layout", code="duplicate-attribute"
        )
    if "position" not in names:
        raise UsageError(
            "missing attribute 'position'", f"Use 'position,{text}'", "layout", code="missing-position"
        )
    return streams


def _parse_item(text: str) -> _Stream:
    match = _ITEM.fullmatch(text)
    assert match
    name, requested = match[1], match[2]
    if name == "compact" and not requested:
        return [(name, _COMPACT_FORMATS[name]) for name in _COMPACT_ATTRIBUTES]
    if not name:
        raise UsageError(
            "empty attribute name", "Remove the extra ',' or '|'", "layout", code="layout-syntax"
        )
    if not get_semantic(name):
        remedy = suggest_choice(name, [*WIDTHS, "compact"])
        raise UsageError(f"unknown attribute '{name}'", remedy, "layout", code="unknown-attribute")
    return [(name, requested)]


def _resolve_format(name: str, requested: str | None, widths: Mapping[str, int]) -> VertexFormat:
    semantic = get_semantic(name) or ""
    width = WIDTHS.get(semantic) or widths.get(name)
    if requested is None:
        if width is None:
            cause = f"no mesh has the attribute '{name}', so its width is unknown"
            remedy = f"Check the name, or give a format: '{name}:float32'"
            raise UsageError(cause, remedy, "layout", code="unknown-attribute-width")
        return FORMATS["uint16x4" if semantic == "joints" else f"float32x{width}".removesuffix("x1")]

    supported = list_supported_formats(name, width or 1)
    vertex_format = FORMATS.get(requested.lower().removesuffix("x1"))
    if vertex_format and vertex_format in supported:
        return vertex_format
    cause = (
        f"format {requested} cannot store '{name}'"
        if vertex_format
        else f"unknown or non-portable format '{requested}'"
    )
    remedy = f"The closest supported format is '{name}:{_find_closest_format(requested, supported).name}'"
    raise UsageError(cause, remedy, "layout", code="unsupported-vertex-format")


def _find_closest_format(requested: str, candidates: list[VertexFormat]) -> VertexFormat:
    """Prefer the same kind, then the same bit depth, then at least as many components."""
    numbers = [int(digits) for digits in re.findall(r"[0-9]{1,3}", requested)]
    bits = numbers[0] if numbers else 32
    component_count = numbers[1] if len(numbers) == 2 else len(numbers)
    return min(
        candidates,
        key=lambda candidate: (
            candidate.is_packed != (bits == 10),
            candidate.kind not in requested.lower(),
            candidate.bits[0] != bits,
            candidate.components < component_count,
        ),
    )
