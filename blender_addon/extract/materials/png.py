"""A PNG encoder. Blender does not bundle Pillow, and `Image.save` modifies the image data-block."""

import struct
import zlib

import numpy as np

from meshpack.kernels.arrays import Bytes

_COLOR_TYPE_BY_CHANNEL_COUNT = {1: 0, 3: 2, 4: 6}
_FILTER_TYPE_UP = 2


def encode_png(pixels: Bytes) -> bytes:
    """Encode `pixels` of shape (height, width, 1, 3 or 4), top row first."""
    height, width, channel_count = pixels.shape
    scanlines = np.full((height, 1 + width * channel_count), _FILTER_TYPE_UP, np.uint8)
    scanlines[:, 1:] = np.diff(pixels.reshape(height, -1), axis=0, prepend=np.uint8(0))
    header = struct.pack(">IIBBBBB", width, height, 8, _COLOR_TYPE_BY_CHANNEL_COUNT[channel_count], 0, 0, 0)
    chunks = {b"IHDR": header, b"IDAT": zlib.compress(scanlines.data, 3), b"IEND": b""}
    return b"".join((b"\x89PNG\r\n\x1a\n", *map(_encode_chunk, chunks, chunks.values())))


def _encode_chunk(chunk_type: bytes, data: bytes) -> bytes:
    checksum = zlib.crc32(data, zlib.crc32(chunk_type))
    return struct.pack(">I", len(data)) + chunk_type + data + struct.pack(">I", checksum)
