"""Serialize a block-compressed texture as a KTX 2.0 file."""

import struct
import zlib

from .. import __version__
from ..model.texture_files import (
    BLOCK_BYTES,
    KTX2_CHECKSUM_KEY,
    KTX2_HEADER,
    KTX2_LEVEL,
    KTX2_MAGIC,
    KTX2_ORIENTATIONS,
    BlockFormat,
    compute_level_size,
    parse_ktx2_header,
)
from .texture_blocks import CompressedTexture

# Values of the Khronos Data Format specification.
_COLOR_MODELS = {"BC5": 132, "BC6H": 133, "BC7": 134, "ASTC": 162}
_DESCRIPTOR_VERSION, _PRIMARIES_BT709 = 2, 1
_TRANSFER_LINEAR, _TRANSFER_SRGB = 1, 2
_SAMPLE_SIGNED, _SAMPLE_FLOAT = 0x40, 0x80
_DESCRIPTOR_BLOCK = struct.Struct("<4x2H4B2B2xB7x")
"""Version, size, color model, primaries, transfer function, flags, block size minus 1, and block bytes."""
_SAMPLE_FIELDS = "<H2B4x"
"""Bit offset, bit count minus 1, and channel with qualifiers. The lower and upper values follow."""


def serialize_ktx2(texture: CompressedTexture, cache_key: bytes) -> bytes:
    """`cache_key` is stored in the metadata for `verify_ktx2`."""
    body = b"".join(reversed(texture.levels))  # KTX2 stores the smallest level first.
    descriptor = _serialize_format_descriptor(texture.block_format)
    metadata = _serialize_metadata(
        {
            b"KTXorientation": KTX2_ORIENTATIONS[texture.origin],
            b"KTXwriter": f"meshpack {__version__}\0".encode(),
            KTX2_CHECKSUM_KEY: _format_checksum(cache_key, body),
        }
    )
    descriptor_offset = KTX2_HEADER.size + KTX2_LEVEL.size * len(texture.levels)
    metadata_offset = descriptor_offset + len(descriptor)
    padding = bytes(-(metadata_offset + len(metadata)) % BLOCK_BYTES)
    level_offset, level_index = metadata_offset + len(metadata) + len(padding) + len(body), []
    for level in texture.levels:
        level_offset -= len(level)
        level_index.append(KTX2_LEVEL.pack(level_offset, len(level), len(level)))
    type_size, face_count = 1, 1
    depth = layer_count = supercompression = 0
    format_fields = texture.block_format.vk_format, type_size
    size_fields = texture.width, texture.height, depth, layer_count, face_count, len(level_index)
    ranges = descriptor_offset, len(descriptor), metadata_offset, len(metadata), 0, 0
    header = KTX2_HEADER.pack(KTX2_MAGIC, *format_fields, *size_fields, supercompression, *ranges)
    return b"".join([header, *level_index, descriptor, metadata, padding, body])


def verify_ktx2(data: bytes, cache_key: bytes) -> bool:
    """Return whether `serialize_ktx2` wrote `data` with `cache_key`, and its checksum matches."""
    header = parse_ktx2_header(data)
    if not header or not header.width or not header.height:
        return False
    body_size = sum(
        compute_level_size(max(header.width >> level, 1), max(header.height >> level, 1))
        for level in range(max(header.width, header.height).bit_length())
    )
    body = memoryview(data)[-body_size:]
    return header.metadata.get(KTX2_CHECKSUM_KEY) == _format_checksum(cache_key, body)


def _format_checksum(cache_key: bytes, body: bytes | memoryview) -> bytes:
    return f"{cache_key.hex()} {zlib.crc32(body):08x}\0".encode()


def _serialize_format_descriptor(block_format: BlockFormat) -> bytes:
    if block_format.content_type == "hdr":
        is_signed = block_format.codec == "ASTC"
        qualifiers = _SAMPLE_FLOAT | _SAMPLE_SIGNED * is_signed
        samples = struct.pack(_SAMPLE_FIELDS + "2f", 0, 127, qualifiers, -1 if is_signed else 0, 1)
    else:
        channel_count = 2 if block_format.codec == "BC5" else 1
        bit_count = 8 * BLOCK_BYTES // channel_count
        samples = b"".join(
            struct.pack(_SAMPLE_FIELDS + "2I", channel * bit_count, bit_count - 1, channel, 0, 0xFFFFFFFF)
            for channel in range(channel_count)
        )
    size = _DESCRIPTOR_BLOCK.size + len(samples)
    transfer = _TRANSFER_SRGB if block_format.content_type == "color" else _TRANSFER_LINEAR
    color_fields = _COLOR_MODELS[block_format.codec], _PRIMARIES_BT709, transfer, 0
    block = _DESCRIPTOR_BLOCK.pack(_DESCRIPTOR_VERSION, size, *color_fields, 3, 3, BLOCK_BYTES)
    return struct.pack("<I", 4 + size) + block + samples


def _serialize_metadata(metadata: dict[bytes, bytes]) -> bytes:
    entries = (key + b"\0" + value for key, value in sorted(metadata.items()))
    return b"".join(struct.pack("<I", len(entry)) + entry + bytes(-len(entry) % 4) for entry in entries)
