"""Truncated and corrupted variants of an .mpk file, and the errors that they cause."""

import zlib

import pytest

import meshpack
from meshpack.model import mpk
from meshpack.packing.sections.container import decode_container, encode_container
from meshpack.readers.mpk import parse_mpk


def update_checksum(data):
    return bytes(data[:8]) + zlib.crc32(data[12:]).to_bytes(4, "little") + bytes(data[12:])


def get_parse_error(data):
    with pytest.raises(meshpack.MeshpackError) as caught:
        parse_mpk(bytes(data))
    return caught.value.faults[0]


def copy_sections(data):
    return {tag: records.copy() for tag, records in decode_container(data).items()}


def collect_truncation_error_locations(data):
    """Truncate `data` at every aligned length, with the header's size and checksum updated."""
    locations = set()
    for length in range(mpk.HEADER.itemsize, len(data), mpk.ALIGNMENT):
        truncated = data[:16] + length.to_bytes(8, "little") + data[24:length]
        locations.add(get_parse_error(update_checksum(truncated)).place)
    return locations


def assert_invalid_field_is_reported(data, tag, field, value):
    """Set `field` of the last record of section `tag` to `value`, and check the error."""
    sections = copy_sections(data)
    sections[tag][field][-1] = value
    error = get_parse_error(b"".join(encode_container(sections)))
    assert error.place == f"{tag.decode()}[{len(sections[tag]) - 1}]"
    assert error.cause.startswith(f"{field} is {value}")
