"""Decoding of a compressed file to an ordinary .mpk file."""

import meshopt
import numpy as np

from ...kernels.arrays import Bytes, Integers
from ...kernels.quantize import expand_snorm
from ..sections.validation import require
from .chunk_table import parse_chunks
from .chunks import BYTE_TABLE_SIZE, Chunk, Operation
from .filters import differentiate_bytes, expand_floats
from .prediction import create_references, find_parallelograms, reconstruct_rows


def decompress_mpk(data: bytes) -> bytes:
    """The result is not validated: its checksum, which `decode_container` verifies, covers every chunk."""
    chunks, size = parse_chunks(data)
    output, references = np.zeros(size, np.uint8), create_references()
    for index, chunk in enumerate(chunks):
        rows: Bytes = np.ndarray(
            (chunk.count, chunk.width), np.uint8, output, chunk.offset, (chunk.stride, 1)
        )
        try:
            if chunk.operation == Operation.PARALLELOGRAMS:
                references = find_parallelograms(rows.view(f"<u{chunk.width}"), chunk.parameter)
            elif chunk.operation == Operation.REFERENCES:
                references = create_references()
                references[: chunk.count] = meshopt.decode_vertex_buffer(chunk.data, chunk.count, 4)[:, :3]
            elif chunk.operation == Operation.TRIANGLES:
                source = chunk.data or output[chunks[index - 1].offset :][: chunk.parameter]
                indices = meshopt.decode_index_buffer(source, chunk.count, chunk.width)
                rows[:] = indices.view(np.uint8).reshape(rows.shape)
            else:
                rows[:] = _decode_rows(chunk, rows, references)
        except ValueError as error:
            require(False, f"CHNK[{index}]", f"invalid {chunk.operation.name} stream: {error}")
    return output.tobytes()


def _decode_rows(chunk: Chunk, rows: Bytes, references: Integers) -> Bytes:
    """Return the new contents of `rows`. A damaged stream raises `ValueError`."""
    decoded: Bytes
    match chunk.operation:
        case Operation.COPY:
            decoded = np.frombuffer(chunk.data, np.uint8)
        case Operation.ROWS:
            decoded = meshopt.decode_vertex_buffer(chunk.data, chunk.count, chunk.width)
        case Operation.BYTES:
            ranks = _decode_bytes(chunk.data[BYTE_TABLE_SIZE:], 4 * chunk.count)
            decoded = np.frombuffer(chunk.data, np.uint8, BYTE_TABLE_SIZE).take(ranks)
        case Operation.COLUMN:
            decoded = _decode_column(chunk, create_references())
        case Operation.PREDICTED_COLUMN:
            decoded = _decode_column(chunk, references)
        case Operation.EXPAND_SNORM:
            decoded = expand_snorm(rows.view(np.int16), chunk.parameter).view(np.uint8)
        case _:
            decoded = expand_floats(rows.view(np.uint32)).view(np.uint8)
    return decoded.reshape(rows.shape)


def _decode_bytes(stream: bytes, byte_count: int) -> Bytes:
    return differentiate_bytes(meshopt.decode_vertex_buffer(stream, (byte_count + 3) // 4, 4))[:byte_count]


def _decode_column(chunk: Chunk, references: Integers) -> Bytes:
    duplicates = np.zeros(chunk.count, np.uint8)
    if chunk.parameter:
        duplicates = _decode_bytes(chunk.data[: chunk.parameter], chunk.count)
        if (duplicates > np.arange(chunk.count)).any():
            raise ValueError("a duplicate refers to a row before row 0")
    literal_count = chunk.count - int(np.count_nonzero(duplicates))
    sums: Bytes = meshopt.decode_vertex_buffer(chunk.data[chunk.parameter :], literal_count, chunk.width)
    if literal_count == chunk.count and not references.any():
        return sums
    residuals = np.diff(sums.view(np.uint16), axis=0, prepend=np.zeros((1, chunk.width // 2), np.uint16))
    return reconstruct_rows(residuals, references, duplicates).view(np.uint8)
