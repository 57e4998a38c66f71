"""INFO, STRM, ATTR and VERT: the coordinate space, the vertex layout and the vertex buffer."""

import numpy as np

from ...model.layout import MAX_ATTRIBUTES, MAX_STREAMS, Attribute, Layout, build_layout
from ...model.packed import Decode, Packed, compute_stream_offsets
from ...model.space import CHOICES, Space
from ...model.vertex_formats import FORMATS
from .records import create_records, create_records_from_rows, decode_enumerations, encode_enumerations
from .strings import Strings, StringTable
from .validation import Sections, check_enumerations, check_positive, check_values, require

_FORMATS_BY_CODE = {vertex_format.code: vertex_format for vertex_format in FORMATS.values()}


def encode_vertices(packed: Packed, strings: StringTable) -> Sections:
    layout = packed.layout
    info = create_records(
        b"INFO",
        1,
        layout=strings.intern(str(layout)),
        layout_hash=layout.hash,
        vertex_count=packed.vertex_count,
        scale=packed.space.scale,
        bounds_min=packed.bounds.min,
        bounds_max=packed.bounds.max,
        **encode_enumerations(packed.space, CHOICES),
    )
    attributes = [
        {
            "name": strings.intern(attribute.name),
            "format": attribute.format.code,
            "stream": attribute.stream,
            "offset": attribute.offset,
            "decode_scale": packed.decodes[attribute.name].scale,
            "decode_offset": packed.decodes[attribute.name].offset,
        }
        for attribute in layout.attributes
    ]
    return {
        b"INFO": info,
        b"STRM": create_records(
            b"STRM", len(layout.strides), offset=packed.stream_offsets, stride=layout.strides
        ),
        b"ATTR": create_records_from_rows(b"ATTR", attributes),
        b"VERT": packed.vertex_buffer,
    }


def decode_space(sections: Sections) -> Space:
    check_enumerations(sections, b"INFO", CHOICES)
    check_positive(sections, b"INFO", "scale")
    info = sections[b"INFO"][0]
    space = Space(**decode_enumerations(info, CHOICES), scale=float(info["scale"]))
    require(space.has_three_axes, "INFO[0]", f"up ({space.up}) and forward ({space.forward}) are parallel")
    return space


def decode_layout(sections: Sections, strings: Strings) -> Layout:
    """Rule 5: rebuild the layout from the attribute formats, and compare it with the stored offsets."""
    info, streams = sections[b"INFO"][0], sections[b"STRM"]
    attributes = _decode_attributes(sections, strings)
    layout = build_layout(
        [(attribute.name, attribute.format) for attribute in attributes if attribute.stream == stream]
        for stream in range(len(streams))
    )
    for index, (actual, expected) in enumerate(zip(attributes, layout.attributes, strict=True)):
        cause = f"offset {actual.offset} in stream {actual.stream} does not follow the previous attribute"
        require(actual == expected, f"ATTR[{index}]", cause)

    strides, vertex_count = streams["stride"], int(info["vertex_count"])
    is_valid = (strides == layout.strides) & (strides > 0)
    check_values(b"STRM", "stride", strides, is_valid, "the non-zero total size of its attributes")
    offsets = np.array(compute_stream_offsets(layout, vertex_count), np.uint64)
    check_values(
        b"STRM", "offset", streams["offset"], streams["offset"] == offsets, "the end of the previous stream"
    )
    byte_count, expected_count = len(sections[b"VERT"]), vertex_count * sum(layout.strides)
    require(
        byte_count == expected_count,
        b"VERT",
        f"the section has {byte_count:,} bytes: expected {expected_count:,}",
    )
    require(
        strings[info["layout"]] == str(layout), "INFO[0]", f"layout does not match ATTR: expected '{layout}'"
    )
    require(
        info["layout_hash"] == layout.hash,
        "INFO[0]",
        f"layout_hash is {info['layout_hash']}: expected {layout.hash}",
    )
    return layout


def decode_attribute_ranges(sections: Sections, strings: Strings) -> dict[str, Decode]:
    return {
        strings[record["name"]]: Decode(
            tuple(record["decode_scale"].tolist()), tuple(record["decode_offset"].tolist())
        )
        for record in sections[b"ATTR"]
    }


def _decode_attributes(sections: Sections, strings: Strings) -> list[Attribute]:
    for tag, limit in ((b"STRM", MAX_STREAMS), (b"ATTR", MAX_ATTRIBUTES)):
        require(
            len(sections[tag]) <= limit,
            tag,
            f"the section has {len(sections[tag])} records: expected at most {limit}",
        )
    records, stream_count = sections[b"ATTR"], len(sections[b"STRM"])
    codes = records["format"]
    check_values(b"ATTR", "format", codes, np.isin(codes, list(_FORMATS_BY_CODE)), "a vertex format code")
    check_values(
        b"ATTR", "stream", records["stream"], records["stream"] < stream_count, f"less than {stream_count}"
    )
    attributes = [
        Attribute(
            strings[record["name"]],
            _FORMATS_BY_CODE[record["format"]],
            int(record["stream"]),
            int(record["offset"]),
        )
        for record in records
    ]
    names = [attribute.name for attribute in attributes]
    require("position" in names, b"ATTR", "missing attribute 'position'")
    for index, name in enumerate(names):
        require(names.index(name) == index, f"ATTR[{index}]", f"duplicate attribute '{name}'")
    return attributes
