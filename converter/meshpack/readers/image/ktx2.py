"""Decode the top mip level of a KTX2 file whose block format meshpack writes."""

from dataclasses import dataclass

from PIL import Image

from ...core.extras import require_extra
from ...model.texture_files import BlockFormat, compute_level_size, parse_ktx2_header
from .checks import check_image_size

_PILLOW_DECODERS = {"BC5": ("RGB", 5), "BC6H": ("RGB", 6), "BC7": ("RGBA", 7)}
"""The image mode and the BCn number of each codec."""


@dataclass(frozen=True)
class Ktx2Level:
    block_format: BlockFormat
    size: tuple[int, int]
    """(width, height) in pixels."""
    byte_range: slice


def find_top_level(data: bytes) -> Ktx2Level:
    """Check that the largest mip level can be decoded. Raises `ValueError` like Pillow's decoders."""
    header = parse_ktx2_header(data)
    if not header or not header.block_format:
        raise ValueError("expected a 2D KTX2 image in BC5, BC6H, BC7 or ASTC 4x4, without supercompression")
    size = header.width, header.height
    check_image_size(*size)
    byte_count, expected_count = len(memoryview(data)[header.top_level]), compute_level_size(*size)
    if byte_count != expected_count:
        raise ValueError(f"level 0 has {byte_count:,} bytes: expected {expected_count:,}")
    return Ktx2Level(header.block_format, size, header.top_level)


def decode_ktx2(data: bytes) -> Image.Image:
    """Return the rows in their stored order."""
    level = find_top_level(data)
    size, blocks, codec = level.size, data[level.byte_range], level.block_format.codec
    if codec == "ASTC":
        return Image.frombytes("RGBA", size, _decode_astc(blocks, level.block_format, size))
    mode, bcn_number = _PILLOW_DECODERS[codec]
    image = Image.frombytes(mode, size, blocks, "bcn", bcn_number, codec)
    image.info["codec"] = codec
    return image


def _decode_astc(blocks: bytes, block_format: BlockFormat, size: tuple[int, int]) -> bytes:
    require_extra("an ASTC image", "astc_encoder", "textures")
    import astc_encoder as astc

    config = astc.ASTCConfig(getattr(astc.ASTCProfile, block_format.astc_profile), 4, 4)
    image = astc.ASTCImage(astc.ASTCType.U8, *size)
    return bytes(astc.ASTCContext(config).decompress(blocks, image, astc.ASTCSwizzle()).data)
