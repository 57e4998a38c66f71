"""Encoding of bytes, rows, triangles and columns as chunks, with meshoptimizer's codecs."""

from typing import Any

import meshopt
import numpy as np
from numpy.typing import NDArray

from ...kernels.arrays import Bytes, Integers
from .chunks import BYTE_TABLE_SIZE, MAX_ROW_WIDTH, Chunk, Operation, compute_encoded_size
from .filters import accumulate_bytes
from .prediction import Lanes, compute_residuals, find_duplicates

_CODEC_LEVEL = 3
_CODEC_VERSION = 1
_MAX_PREDICTED_SIZE_RATIO = 0.85


def select_encoding(plain: list[Chunk], predicted: list[Chunk]) -> list[Chunk]:
    """Prediction takes longer to decode than the vertex codec alone, so it must be clearly smaller."""
    is_smaller = compute_encoded_size(predicted) < _MAX_PREDICTED_SIZE_RATIO * compute_encoded_size(plain)
    return predicted if is_smaller else plain


def encode_rows(rows: NDArray[Any]) -> bytes:
    stream: bytes = meshopt.encode_vertex_buffer_level(rows, _CODEC_LEVEL, _CODEC_VERSION)
    return stream


def create_copy_chunk(data: bytes, offset: int) -> Chunk:
    return Chunk(Operation.COPY, offset, len(data), 1, 1, data)


def encode_table(rows: Bytes, offset: int) -> Chunk:
    """Encode (row_count, width) `rows` with the vertex codec, or copy them if that is smaller.

    If `width` is not a multiple of 4, up to 3 zero bytes of the section's padding are written too.
    """
    if rows.shape[1] % 4 or rows.shape[1] > MAX_ROW_WIDTH:
        rows = np.concatenate([rows.ravel(), np.zeros(-rows.size % 4, np.uint8)]).reshape(-1, 4)
    stream, width = encode_rows(rows), rows.shape[1]
    if len(stream) >= rows.size:
        return create_copy_chunk(rows.tobytes(), offset)
    return Chunk(Operation.ROWS, offset, len(rows), width, width, stream)


def encode_triangles(
    stream: bytes, indices: NDArray[Any], offset: int, scratch: range, min_saving: float
) -> list[Chunk]:
    """`stream` is the index codec's output. `scratch` is a range of the output that later chunks overwrite.

    The codec takes at least a byte for each triangle, but few values are frequent, so their ranks by
    frequency can be bit-packed. That takes time to decode, so it must save `min_saving` bytes.
    """
    count, width = len(indices), indices.itemsize
    direct = [Chunk(Operation.TRIANGLES, offset, count, width, width, stream)]
    if len(stream) > len(scratch):
        return direct
    values = np.frombuffer(stream, np.uint8)
    table = np.argsort(-np.bincount(values, minlength=BYTE_TABLE_SIZE), kind="stable").astype(np.uint8)
    rows = accumulate_bytes(np.argsort(table).astype(np.uint8).take(values))
    packed = [
        Chunk(Operation.BYTES, scratch.start, len(rows), 4, 4, table.tobytes() + encode_rows(rows)),
        Chunk(Operation.TRIANGLES, offset, count, width, width, parameter=len(stream)),
    ]
    return packed if compute_encoded_size(direct) - compute_encoded_size(packed) >= min_saving else direct


def encode_column(lanes: Lanes, offset: int, stride: int, references: Integers) -> Chunk:
    """Encode one block in the smallest of four ways: with or without `references`, and duplicates."""
    duplicates = find_duplicates(lanes)
    selections = [(np.ones(len(lanes), np.bool_), b"")]
    if duplicates.any():
        selections.append((duplicates == 0, encode_rows(accumulate_bytes(duplicates))))
    predictors = {Operation.COLUMN: None, Operation.PREDICTED_COLUMN: references}
    candidates = []
    for operation, distances in predictors.items():
        residuals = compute_residuals(lanes, distances)
        for is_literal, prefix in selections:
            # The codec stores the differences of consecutive rows, which are then the residuals.
            stream = encode_rows(np.cumsum(residuals.compress(is_literal, axis=0), axis=0, dtype=np.uint16))
            width = 2 * lanes.shape[1]
            candidates.append(
                Chunk(operation, offset, len(lanes), width, stride, prefix + stream, len(prefix))
            )
    return min(candidates, key=lambda chunk: len(chunk.data))
