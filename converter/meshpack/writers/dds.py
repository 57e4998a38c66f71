"""Serialize a block-compressed texture as a DDS file with the DX10 header."""

import struct
import zlib

from ..model.texture_files import DDS_MAGIC, DDS_SIGNATURES
from .texture_blocks import CompressedTexture

_HEADER = struct.Struct("<4s7I44s2I4s20xI16x5I")
"""The magic number, DDS_HEADER (which contains DDS_PIXELFORMAT) and DDS_HEADER_DXT10."""
_RESERVED_RANGE = slice(32, 76)
_HEADER_FLAGS = 0xA1007
"""DDSD_CAPS | DDSD_HEIGHT | DDSD_WIDTH | DDSD_PIXELFORMAT | DDSD_MIPMAPCOUNT | DDSD_LINEARSIZE."""
_CAPS = 0x401008
"""DDSCAPS_COMPLEX | DDSCAPS_TEXTURE | DDSCAPS_MIPMAP."""
_DDPF_FOURCC = 0x4
_DIMENSION_TEXTURE_2D = 3


def serialize_dds(texture: CompressedTexture, cache_key: bytes) -> bytes:
    """`cache_key`, at most 32 bytes, is stored in the header for `verify_dds`."""
    body, level_count = b"".join(texture.levels), len(texture.levels)
    image_fields = 124, _HEADER_FLAGS, texture.height, texture.width, len(texture.levels[0]), 0, level_count
    reserved = _pack_reserved_words(cache_key, body, texture.origin)
    pixel_format = 32, _DDPF_FOURCC, b"DX10"
    dx10_fields = texture.block_format.dxgi_format, _DIMENSION_TEXTURE_2D, 0, 1, 0
    return _HEADER.pack(DDS_MAGIC, *image_fields, reserved, *pixel_format, _CAPS, *dx10_fields) + body


def verify_dds(data: bytes, cache_key: bytes, origin: str) -> bool:
    """Return whether `serialize_dds` wrote `data` with `cache_key` and `origin`, and its checksum matches."""
    return data[_RESERVED_RANGE] == _pack_reserved_words(cache_key, memoryview(data)[_HEADER.size :], origin)


def _pack_reserved_words(cache_key: bytes, body: bytes | memoryview, origin: str) -> bytes:
    return struct.pack("<32sI8s", cache_key, zlib.crc32(body), DDS_SIGNATURES[origin])
