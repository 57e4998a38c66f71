"""Block-compressed texture formats, and the headers of the DDS and KTX2 files that hold them.

Graphics APIs put the first row at V = 0, so a file for a space whose `uv_origin` is 'bottom' stores the
bottom row first. KTX2 records that in `KTXorientation`. DDS has no such field, so meshpack uses a signature.
"""

import struct
from dataclasses import dataclass
from typing import Literal

from .material import ContentType

BLOCK_BYTES = 16
"""Every format stores 4x4 texels in this many bytes."""


@dataclass(frozen=True)
class BlockFormat:
    codec: Literal["BC5", "BC6H", "BC7", "ASTC"]
    content_type: ContentType
    vk_format: int
    dxgi_format: int = 0

    @property
    def astc_profile(self) -> str:
        """The name of the member of `astc_encoder.ASTCProfile`."""
        return {"color": "LDR_SRGB", "hdr": "HDR_RGB_LDR_A"}.get(self.content_type, "LDR")


BC_FORMATS: dict[ContentType, BlockFormat] = {
    "color": BlockFormat("BC7", "color", vk_format=146, dxgi_format=99),
    "data": BlockFormat("BC7", "data", vk_format=145, dxgi_format=98),
    "normal": BlockFormat("BC5", "normal", vk_format=141, dxgi_format=83),
    "hdr": BlockFormat("BC6H", "hdr", vk_format=143, dxgi_format=95),
}
ASTC_FORMATS: dict[ContentType, BlockFormat] = {
    "color": BlockFormat("ASTC", "color", vk_format=158),
    "data": BlockFormat("ASTC", "data", vk_format=157),
    "normal": BlockFormat("ASTC", "normal", vk_format=157),
    "hdr": BlockFormat("ASTC", "hdr", vk_format=1000066000),
}
_FORMATS_BY_VK_FORMAT = {
    block_format.vk_format: block_format for block_format in (*BC_FORMATS.values(), *ASTC_FORMATS.values())
}

DDS_MAGIC = b"DDS "
DDS_SIGNATURES = {"top": b"meshpack", "bottom": b"mpk-v-up"}
"""By the edge of the image that the first row belongs to."""
_DDS_SIGNATURE_RANGE = slice(68, 76)
"""The last two words of `DDS_HEADER.dwReserved1`, as byte offsets in the file."""
_BC6H_DXGI_FORMATS = (94, 95, 96)

KTX2_MAGIC = b"\xabKTX 20\xbb\r\n\x1a\n"
KTX2_HEADER = struct.Struct("<12s9I4I2Q")
KTX2_LEVEL = struct.Struct("<3Q")
"""An entry of the level index: offset, byte count, and uncompressed byte count."""
KTX2_ORIENTATIONS = {"top": b"rd\0", "bottom": b"ru\0"}
KTX2_CHECKSUM_KEY = b"meshpackChecksum"


@dataclass(frozen=True)
class Ktx2Header:
    block_format: BlockFormat | None
    """None unless the file is one 2D image in a format that meshpack writes, without supercompression."""
    width: int
    height: int
    top_level: slice
    """The byte range of the largest mip level."""
    metadata: dict[bytes, bytes]


def compute_level_size(width: int, height: int) -> int:
    """Return the byte count of a mip level of `width` x `height` texels."""
    return -(-width // 4) * -(-height // 4) * BLOCK_BYTES


def parse_ktx2_header(data: bytes) -> Ktx2Header | None:
    """Return None unless `data` starts with a complete KTX2 header."""
    if not data.startswith(KTX2_MAGIC) or len(data) < KTX2_HEADER.size + KTX2_LEVEL.size:
        return None
    fields = KTX2_HEADER.unpack_from(data)
    vk_format, _, width, height, depth, layer_count, face_count, _, supercompression = fields[1:10]
    metadata_offset, metadata_size = fields[12:14]
    level_offset, level_size, _ = KTX2_LEVEL.unpack_from(data, KTX2_HEADER.size)
    is_plain_image = (depth, layer_count, face_count, supercompression) == (0, 0, 1, 0)
    return Ktx2Header(
        _FORMATS_BY_VK_FORMAT.get(vk_format) if is_plain_image else None,
        width,
        height,
        slice(level_offset, level_offset + level_size),
        _parse_ktx2_metadata(data[metadata_offset : metadata_offset + metadata_size]),
    )


def _parse_ktx2_metadata(data: bytes) -> dict[bytes, bytes]:
    metadata, offset = {}, 0
    while entry_size := int.from_bytes(data[offset : offset + 4], "little"):
        key, _, value = data[offset + 4 : offset + 4 + entry_size].partition(b"\0")
        metadata[key] = value
        offset += 4 + entry_size + -entry_size % 4
    return metadata


def get_row_origin(data: bytes) -> str:
    """Return the edge that the first row of the image file `data` belongs to: 'top' or 'bottom'."""
    if header := parse_ktx2_header(data):
        is_bottom = header.metadata.get(b"KTXorientation") == KTX2_ORIENTATIONS["bottom"]
    else:
        is_bottom = data.startswith(DDS_MAGIC) and data[_DDS_SIGNATURE_RANGE] == DDS_SIGNATURES["bottom"]
    return "bottom" if is_bottom else "top"


def get_texture_mode(data: bytes) -> str | None:
    """Return the value of the option `textures` that writes files like `data`; None for a plain image."""
    if header := parse_ktx2_header(data):
        return "ASTC" if header.block_format and header.block_format.codec == "ASTC" else "KTX2"
    return "DDS" if data.startswith(DDS_MAGIC) else None


def is_encoded_by_meshpack(data: bytes) -> bool:
    if header := parse_ktx2_header(data):
        return KTX2_CHECKSUM_KEY in header.metadata
    return data.startswith(DDS_MAGIC) and data[_DDS_SIGNATURE_RANGE] in DDS_SIGNATURES.values()


def has_hdr_blocks(data: bytes) -> bool:
    """Return whether `data` is a DDS or KTX2 file whose range an 8-bit format would clip."""
    if header := parse_ktx2_header(data):
        return bool(header.block_format and header.block_format.content_type == "hdr")
    is_dx10 = data.startswith(DDS_MAGIC) and data[84:88] == b"DX10"
    return is_dx10 and int.from_bytes(data[128:132], "little") in _BC6H_DXGI_FORMATS
