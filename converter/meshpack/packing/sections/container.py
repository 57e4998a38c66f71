"""The header, checksum and section directory."""

import zlib

import numpy as np

from ...core.diagnostics import MeshpackError
from ...model import mpk
from .validation import Sections, require

MAX_SECTIONS = 256


def encode_container(sections: Sections) -> list[bytes | memoryview]:
    """Return the chunks of a file, in the order of `mpk.RECORDS`. Empty optional `sections` are omitted."""
    return serialize_sections(
        {tag: sections[tag] for tag in mpk.RECORDS if len(sections.get(tag, ())) or tag in mpk.GEOMETRY_TAGS}
    )


def serialize_sections(sections: Sections) -> list[bytes | memoryview]:
    directory = np.zeros(len(sections), mpk.SECTION)
    offset = mpk.HEADER.itemsize + directory.nbytes
    body: list[bytes | memoryview] = []
    for entry, (tag, records) in zip(directory, sections.items(), strict=True):
        is_skippable = tag in mpk.OPTIONAL and tag not in mpk.SPARSE_MORPH_TAGS
        entry["tag"], entry["flags"] = tag, 0 if is_skippable else mpk.REQUIRED
        entry["record_size"], entry["offset"], entry["count"] = records.itemsize, offset, len(records)
        padding = bytes(-records.nbytes % mpk.ALIGNMENT)
        body += [np.ascontiguousarray(records).view(np.uint8).data, padding]
        offset += records.nbytes + len(padding)

    header = np.zeros(1, mpk.HEADER)
    header["magic"], header["version"] = mpk.MAGIC, mpk.VERSION
    header["section_count"], header["file_size"] = len(sections), offset
    crc = zlib.crc32(header.tobytes()[mpk.CRC_START :] + directory.tobytes())
    for chunk in body:
        crc = zlib.crc32(chunk, crc)
    header["crc"] = crc
    return [header.tobytes(), directory.tobytes(), *body]


def decode_container(data: bytes) -> Sections:
    """Rules 1 and 2. Return a view of `data` for every known section; an absent one has no records."""
    sections: Sections = {}
    directory = decode_directory(data)
    end = mpk.HEADER.itemsize + directory.nbytes
    for entry in directory:
        tag, offset, count, record_size = (
            bytes(entry["tag"]),
            int(entry["offset"]),
            int(entry["count"]),
            int(entry["record_size"]),
        )
        require(record_size, tag, "record_size is 0")
        require(
            offset >= end and offset % mpk.ALIGNMENT == 0,
            tag,
            f"offset is {offset}: expected a multiple of {mpk.ALIGNMENT}, at least {end}",
        )
        end = offset + record_size * count
        require(
            end <= len(data), tag, f"the section ends at byte {end:,}, but the file has {len(data):,} bytes"
        )
        if tag in mpk.RECORDS:
            dtype = np.dtype("<u2") if tag in mpk.INDEX_TAGS and record_size == 2 else mpk.RECORDS[tag]
            require(tag not in sections, tag, "duplicate section")
            require(
                record_size == dtype.itemsize,
                tag,
                f"record_size is {record_size} bytes: expected {dtype.itemsize}",
            )
            sections[tag] = np.frombuffer(data, dtype, count, offset)
        elif entry["flags"] & mpk.REQUIRED:
            raise MeshpackError(
                f"unknown required section {tag!r}",
                "Upgrade meshpack",
                "directory",
                code="unsupported-mpk-section",
            )

    has_only_nodes = len(sections.get(b"SCEN", ())) > 0 and all(
        tag in sections and not len(sections[tag]) for tag in mpk.GEOMETRY_TAGS
    )
    for tag, dtype in mpk.RECORDS.items():
        records = sections.setdefault(tag, np.empty(0, dtype))
        may_be_empty = tag in mpk.OPTIONAL or (has_only_nodes and tag in mpk.GEOMETRY_TAGS)
        require(len(records) or may_be_empty, tag, "required section is missing or empty")
    require(
        len(sections[b"INFO"]) == 1, b"INFO", f"the section has {len(sections[b'INFO'])} records: expected 1"
    )
    return sections


def is_compressed(data: bytes) -> bool:
    return data.startswith(b"CHNK", mpk.HEADER.itemsize)


def decode_directory(data: bytes) -> mpk.Records:
    if not data.startswith(mpk.MAGIC):
        raise MeshpackError("not an .mpk file", "Create one with 'meshpack pack'", "header", code="not-mpk")
    require(len(data) >= mpk.HEADER.itemsize, "header", f"the file is truncated to {len(data)} bytes")
    header = np.frombuffer(data, mpk.HEADER, 1)[0]
    if header["version"] != mpk.VERSION:
        cause = f"unsupported format version {header['version']}: expected {mpk.VERSION}"
        raise MeshpackError(cause, "Upgrade meshpack", "header", code="unsupported-mpk-version")
    size, count = int(header["file_size"]), int(header["section_count"])
    require(size == len(data), "header", f"file_size is {size:,} bytes, but the file has {len(data):,}")
    require(
        size % mpk.ALIGNMENT == 0,
        "header",
        f"file_size is {size:,} bytes: expected a multiple of {mpk.ALIGNMENT}",
    )
    require(header["crc"] == zlib.crc32(memoryview(data)[mpk.CRC_START :]), "header", "checksum mismatch")
    limit = min(MAX_SECTIONS, (size - mpk.HEADER.itemsize) // mpk.SECTION.itemsize)
    require(count <= limit, "directory", f"section_count is {count}: expected at most {limit}")
    return np.frombuffer(data, mpk.SECTION, count, mpk.HEADER.itemsize)
