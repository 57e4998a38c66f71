"""The chunks of a compressed file: the operations that reconstruct the uncompressed file's bytes."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

from ...model.mpk import COMPRESSION_RECORDS

MAX_BLOCK_ROWS = 4096
MAX_BLOCK_BYTES = 32768
"""With `MAX_BLOCK_ROWS`, the limit of a column chunk, which the C decoder buffers on the stack."""
MAX_COLUMN_WIDTH = 16
MAX_ROW_WIDTH = 252
BYTE_TABLE_SIZE = 256


class Operation(IntEnum):
    COPY = 0
    ROWS = 1
    BYTES = 2
    TRIANGLES = 3
    COLUMN = 4
    PREDICTED_COLUMN = 5
    REFERENCES = 6
    PARALLELOGRAMS = 7
    EXPAND_SNORM = 8
    EXPAND_FLOAT = 9


@dataclass(frozen=True)
class Chunk:
    """An operation on `count` rows of `width` bytes, `stride` bytes apart from `offset` in the output."""

    operation: Operation
    offset: int
    count: int
    width: int
    stride: int
    data: bytes = b""
    parameter: int = 0

    @property
    def end(self) -> int:
        return self.offset + (self.count - 1) * self.stride + self.width


def compute_encoded_size(chunks: Iterable[Chunk]) -> int:
    """Return the bytes that `chunks` occupy in a file, including their records."""
    return sum(COMPRESSION_RECORDS[b"CHNK"].itemsize + len(chunk.data) for chunk in chunks)
