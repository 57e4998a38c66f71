"""Compression of the sections of an .mpk file."""

import meshopt
import numpy as np

from ...model import mpk
from ...model.layout import Layout
from ..sections.container import encode_container
from ..sections.validation import Sections
from .chunk_table import serialize_chunks
from .chunks import Chunk, Operation, compute_encoded_size
from .streams import create_copy_chunk, encode_triangles
from .tables import encode_records, encode_track_values
from .vertices import encode_vertex_buffer

_MIN_BIT_PACKING_GAIN = 0.05


def compress_sections(sections: Sections, layout: Layout) -> list[bytes | memoryview]:
    """Return a compressed file. Decoding it gives `sections`, with the corners of some triangles rotated."""
    streams = {
        tag: meshopt.encode_index_buffer(sections[tag])
        for tag in mpk.INDEX_TAGS
        if len(sections.get(tag, ()))
    }
    # The decoded file's checksum and the vertex prediction depend on the codec's rotation.
    sections = sections | {
        tag: meshopt.decode_index_buffer(stream, len(sections[tag]), sections[tag].itemsize)
        for tag, stream in streams.items()
    }
    header, directory, *_ = encode_container(sections)
    offsets = {bytes(entry["tag"]): int(entry["offset"]) for entry in np.frombuffer(directory, mpk.SECTION)}

    chunks_by_tag = {
        tag: _encode_section(tag, sections, offsets, layout) for tag in offsets if tag not in streams
    }
    scratch = range(offsets[b"VERT"], offsets[b"VERT"] + len(sections[b"VERT"]))
    min_saving = _MIN_BIT_PACKING_GAIN * sum(map(compute_encoded_size, chunks_by_tag.values()))
    for tag, stream in streams.items():
        chunks_by_tag[tag] = encode_triangles(stream, sections[tag], offsets[tag], scratch, min_saving)

    # File order decodes fastest, but VERT is last if triangles borrow its range or predict its vertices.
    tags = list(offsets)
    operations = {chunk.operation for chunks in chunks_by_tag.values() for chunk in chunks}
    if operations & {Operation.BYTES, Operation.PARALLELOGRAMS}:
        tags.sort(key=lambda tag: tag == b"VERT")
    header_chunk = create_copy_chunk(b"".join([header, directory]), 0)
    return serialize_chunks([header_chunk, *(chunk for tag in tags for chunk in chunks_by_tag[tag])])


def _encode_section(tag: bytes, sections: Sections, offsets: dict[bytes, int], layout: Layout) -> list[Chunk]:
    if not len(sections[tag]):
        return []
    if tag == b"VERT":
        return encode_vertex_buffer(sections, offsets, layout)
    if tag == b"VALS":
        return encode_track_values(sections[tag], sections[b"TRAK"], offsets[tag])
    return encode_records(sections[tag], offsets[tag])
