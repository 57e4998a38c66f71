"""Compress the levels of a mip chain to BC5, BC6H, BC7 or ASTC blocks."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..kernels.arrays import Pixels
from ..kernels.threads import map_in_threads
from ..model.texture_files import BlockFormat

_STRIP_ROW_COUNT = 64


@dataclass(frozen=True)
class CompressedTexture:
    block_format: BlockFormat
    width: int
    height: int
    origin: str
    """The edge of the image that is stored first: 'top' or 'bottom'."""
    levels: tuple[bytes, ...]
    """The blocks of each mip level, largest first."""


def compress_levels(levels: Iterable[Pixels], block_format: BlockFormat, origin: str) -> CompressedTexture:
    """Compress `levels`, which are (height, width, 4) RGBA arrays with the top row first."""
    compress_strip = partial(_compress_astc if block_format.codec == "ASTC" else _compress_bc, block_format)
    shapes, compressed_levels = [], []
    for level in levels:
        rows = level[::-1] if origin == "bottom" else level
        strips = np.split(rows, range(_STRIP_ROW_COUNT, len(rows), _STRIP_ROW_COUNT))
        shapes.append(level.shape[:2])
        compressed_levels.append(b"".join(map_in_threads(compress_strip, strips)))
    height, width = shapes[0]
    return CompressedTexture(block_format, width, height, origin, tuple(compressed_levels))


def _compress_bc(block_format: BlockFormat, pixels: Pixels) -> bytes:
    import ispc_texcomp

    # The encoder does not validate its input: it needs complete 4x4 blocks, and 2 bytes per pixel for BC5.
    channels = pixels[..., :2] if block_format.codec == "BC5" else pixels
    padded = np.pad(channels, [(0, -len(pixels) % 4), (0, -pixels.shape[1] % 4), (0, 0)], "edge")
    data = padded.tobytes()
    surface = ispc_texcomp.RGBASurface(data, padded.shape[1], len(padded), len(data) // len(padded))
    if block_format.codec == "BC5":
        return bytes(ispc_texcomp.compress_blocks_bc5(surface))
    if block_format.codec == "BC6H":
        bc6h_settings = ispc_texcomp.BC6HEncSettings.from_profile("fast")
        return bytes(ispc_texcomp.compress_blocks_bc6h(surface, bc6h_settings))
    is_opaque = pixels[..., 3].min() == 255
    settings = ispc_texcomp.BC7EncSettings.from_profile("fast" if is_opaque else "alpha_fast")
    return bytes(ispc_texcomp.compress_blocks_bc7(surface, settings))


def _compress_astc(block_format: BlockFormat, pixels: Pixels) -> bytes:
    import astc_encoder as astc

    profile = getattr(astc.ASTCProfile, block_format.astc_profile)
    context = astc.ASTCContext(astc.ASTCConfig(profile, 4, 4, 1, astc.ASTCQualityPreset.FAST))
    data_type = astc.ASTCType.F16 if block_format.content_type == "hdr" else astc.ASTCType.U8
    image = astc.ASTCImage(data_type, pixels.shape[1], len(pixels), 1, pixels.tobytes())
    return bytes(context.compress(image, astc.ASTCSwizzle()))
