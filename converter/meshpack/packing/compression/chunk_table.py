"""CHNK and CDAT: the two sections of a compressed file, and their validation."""

from collections.abc import Sequence

import numpy as np

from ...kernels.segments import compute_offsets
from ...model import mpk
from ..sections.container import decode_directory, serialize_sections
from ..sections.validation import require
from .chunks import (
    BYTE_TABLE_SIZE,
    MAX_BLOCK_BYTES,
    MAX_BLOCK_ROWS,
    MAX_COLUMN_WIDTH,
    Chunk,
    Operation,
)

_MAX_CODEC_RATIO = 1024
"""The vertex codec needs at least one byte for 256 rows of 4 bytes."""
_MAX_PADDING_BYTES = 4096
_MAX_PASS_COUNT = 4


def serialize_chunks(chunks: Sequence[Chunk]) -> list[bytes | memoryview]:
    records = np.zeros(len(chunks), mpk.COMPRESSION_RECORDS[b"CHNK"])
    for field in ("operation", "offset", "count", "width", "stride", "parameter"):
        records[field] = [getattr(chunk, field) for chunk in chunks]
    records["size"] = [len(chunk.data) for chunk in chunks]
    data = np.frombuffer(b"".join(chunk.data for chunk in chunks), np.uint8)
    return serialize_sections({b"CHNK": records, b"CDAT": data})


def parse_chunks(data: bytes) -> tuple[list[Chunk], int]:
    """Validate a compressed file without decoding it. Return its chunks and its decoded size in bytes."""
    records, payload = _parse_sections(data)
    offsets = compute_offsets(records["size"]).tolist()
    require(
        offsets[-1] == len(payload), b"CDAT", f"sizes in CHNK cover {offsets[-1]} of {len(payload)} bytes"
    )
    chunks: list[Chunk] = []
    for index, record in enumerate(records):
        place, code = f"CHNK[{index}]", int(record["operation"])
        require(code < len(Operation), place, f"operation is {code}: expected less than {len(Operation)}")
        chunk = Chunk(
            operation=Operation(code),
            data=payload[offsets[index] : offsets[index + 1]].tobytes(),
            **{field: int(record[field]) for field in ("offset", "count", "width", "stride", "parameter")},
        )
        require(
            _is_chunk_valid(chunk, chunks[-1] if chunks else None),
            place,
            f"offset {chunk.offset}, count {chunk.count}, width {chunk.width}, stride {chunk.stride}, "
            f"parameter {chunk.parameter} and size {len(chunk.data)} are invalid for {chunk.operation.name}",
        )
        chunks.append(chunk)
    return chunks, _validate_decoded_size(chunks)


def _parse_sections(data: bytes) -> tuple[mpk.Records, mpk.Records]:
    directory = decode_directory(data)
    tags = directory["tag"].tolist()
    require(tags == [*mpk.COMPRESSION_RECORDS], "directory", f"the sections are {tags}: expected CHNK, CDAT")
    sections, offset = [], mpk.HEADER.itemsize + directory.nbytes
    for entry, (tag, dtype) in zip(directory, mpk.COMPRESSION_RECORDS.items(), strict=True):
        start, count, record_size = int(entry["offset"]), int(entry["count"]), int(entry["record_size"])
        require(
            start == offset
            and record_size == dtype.itemsize
            and 0 < count * record_size <= len(data) - start,
            tag,
            f"{count} records of {record_size} bytes at offset {start}: expected records of "
            f"{dtype.itemsize} bytes from offset {offset} to at most {len(data)}",
        )
        sections.append(np.frombuffer(data, dtype, count, start))
        offset += sections[-1].nbytes + -sections[-1].nbytes % mpk.ALIGNMENT
    return sections[0], sections[1]


def _is_chunk_valid(chunk: Chunk, previous: Chunk | None) -> bool:
    operation, count, width, size = chunk.operation, chunk.count, chunk.width, len(chunk.data)
    if not count or not 0 < width <= chunk.stride:
        return False
    if previous is None or operation == Operation.COPY:
        is_header = chunk.offset == 0 and count >= mpk.HEADER.itemsize
        is_copy = operation == Operation.COPY and chunk.stride == 1 and size == count
        return is_copy and (previous is not None or is_header)
    if operation in (Operation.TRIANGLES, Operation.PARALLELOGRAMS):
        if width not in (2, 4) or chunk.stride != width or chunk.offset % width or count % 3:
            return False
        if operation == Operation.PARALLELOGRAMS or size:
            return size == 0 if operation == Operation.PARALLELOGRAMS else count // 3 <= size
        is_disjoint = previous.end <= chunk.offset or chunk.end <= previous.offset
        has_source = previous.operation == Operation.BYTES and is_disjoint
        return has_source and count // 3 <= chunk.parameter <= 4 * previous.count
    if (chunk.offset | width | chunk.stride) % 4:
        return False
    match operation:
        case Operation.ROWS:
            return chunk.stride == width and count * width <= _MAX_CODEC_RATIO * size
        case Operation.BYTES:
            return chunk.stride == 4 and count * width <= _MAX_CODEC_RATIO * (size - BYTE_TABLE_SIZE)
        case Operation.COLUMN | Operation.PREDICTED_COLUMN:
            fits_block = count <= MAX_BLOCK_ROWS and count * width <= MAX_BLOCK_BYTES
            is_backed = chunk.parameter < size and count <= _MAX_CODEC_RATIO * size
            return fits_block and width <= MAX_COLUMN_WIDTH and is_backed
        case Operation.REFERENCES:
            return count <= MAX_BLOCK_ROWS
        case _:
            return size == 0


def _validate_decoded_size(chunks: Sequence[Chunk]) -> int:
    size = int(np.frombuffer(chunks[0].data, mpk.HEADER, 1)["file_size"][0])
    end = max(chunk.end for chunk in chunks)
    written = sum(chunk.count * chunk.width for chunk in chunks if chunk.operation < Operation.REFERENCES)
    accessed = sum(chunk.count * chunk.width for chunk in chunks)
    require(
        size == end + -end % mpk.ALIGNMENT
        and size <= written + _MAX_PADDING_BYTES
        and accessed <= _MAX_PASS_COUNT * size,
        b"CHNK",
        f"the decoded file_size is {size:,} bytes, but the chunks end at byte {end:,}, "
        f"write {written:,} bytes and access {accessed:,}",
    )
    return size
