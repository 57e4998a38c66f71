"""Converts an image to the format, size and row order that the output requires.

Codecs are imported on use: an export inside Blender imports this module, and has none of them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import sha256

from .. import __version__
from ..core.diagnostics import Diagnostics, MeshpackError, attach_error_path
from ..core.extras import require_extra
from ..kernels.arrays import Pixels
from ..model.material import ContentType, ImageUse
from ..model.texture_files import (
    ASTC_FORMATS,
    BC_FORMATS,
    get_row_origin,
    get_texture_mode,
    has_hdr_blocks,
    is_encoded_by_meshpack,
)


@dataclass(frozen=True)
class TextureEncoding:
    mode: str
    """The option `textures`: 'COPY', 'DDS', 'KTX2' or 'ASTC'."""
    uv_origin: str
    max_size: int = 0
    """The largest width and height in pixels, or 0 for no limit."""

    @property
    def extension(self) -> str:
        return ".dds" if self.mode == "DDS" else ".ktx2"


def require_encoder(mode: str) -> None:
    require_extra(
        f"--textures {mode.lower()}", "astc_encoder" if mode == "ASTC" else "ispc_texcomp", "textures"
    )


def select_encoding(
    use: ImageUse, data: bytes, extension: str, requested: TextureEncoding, diagnostics: Diagnostics
) -> TextureEncoding | None:
    """Return the encoding to apply to the image file `data`, or None to copy it unchanged."""
    source_mode = get_texture_mode(data)
    is_flipped = source_mode is not None and get_row_origin(data) != requested.uv_origin
    if requested.mode == "COPY":
        encoding = replace(requested, mode=source_mode or "COPY")
        needs_conversion = is_flipped and is_encoded_by_meshpack(data)
    else:
        encoding, needs_conversion = requested, is_flipped or source_mode != requested.mode
    if not needs_conversion and not _exceeds_size(data, requested.max_size):
        return None
    if extension == ".avif" or (source_mode and (has_hdr_blocks(data) or not _has_supported_header(data))):
        cause = f"copied without conversion: this {extension} image cannot be decoded without loss of range"
        if is_flipped:
            cause += f", so its row order does not match the UV origin '{requested.uv_origin}'"
        remedy = "Use the source image, as PNG or OpenEXR"
        diagnostics.warn(cause, remedy, file=use.image.file, code="texture-not-converted")
        return None
    return encoding


def orient_texture(use: ImageUse, data: bytes, uv_origin: str, diagnostics: Diagnostics) -> bytes:
    """Return `data`, re-encoded if meshpack wrote it for the other UV origin: blocks cannot be flipped."""
    if not is_encoded_by_meshpack(data):
        return data
    requested = TextureEncoding("COPY", uv_origin)
    extension = ".dds" if get_texture_mode(data) == "DDS" else ".ktx2"
    with attach_error_path(use.image.file):
        encoding = select_encoding(use, data, extension, requested, diagnostics)
        return encode_texture(use, data, encoding) if encoding else data


def compute_cache_key(use: ImageUse, data: bytes, encoding: TextureEncoding) -> bytes:
    """Return a digest of all that determines the result of `encode_texture`."""
    content_type = _get_content_type(use, data)
    alpha_test = None if content_type == "hdr" else use.alpha_test
    return sha256(f"{__version__} {content_type} {alpha_test} {encoding}".encode() + data).digest()


def encode_texture(use: ImageUse, data: bytes, encoding: TextureEncoding) -> bytes:
    """Encode the image file `data` with a full mip chain, so that its first row is at V = 0."""
    from ..writers.dds import serialize_dds
    from ..writers.ktx2 import serialize_ktx2
    from ..writers.texture_blocks import compress_levels

    require_encoder(encoding.mode)
    block_format = (ASTC_FORMATS if encoding.mode == "ASTC" else BC_FORMATS)[_get_content_type(use, data)]
    # Direct3D and WebGPU require complete blocks at the top level.
    levels = _generate_levels(use, data, encoding.max_size, size_multiple=4)
    serialize = serialize_dds if encoding.mode == "DDS" else serialize_ktx2
    return serialize(
        compress_levels(levels, block_format, encoding.uv_origin), compute_cache_key(use, data, encoding)
    )


def verify_texture(data: bytes, cache_key: bytes, encoding: TextureEncoding) -> bool:
    """Return whether `data` is the unmodified result of `encode_texture` for `cache_key`."""
    from ..writers.dds import verify_dds
    from ..writers.ktx2 import verify_ktx2

    return (
        verify_dds(data, cache_key, encoding.uv_origin)
        if encoding.mode == "DDS"
        else verify_ktx2(data, cache_key)
    )


def downscale_image(use: ImageUse, data: bytes, max_size: int) -> bytes:
    from ..writers.plain_image import serialize_image

    return serialize_image(next(_generate_levels(use, data, max_size, size_multiple=1)))


def _get_content_type(use: ImageUse, data: bytes) -> ContentType:
    from ..readers.image.hdr import is_hdr_image

    return "hdr" if use.allows_hdr and is_hdr_image(data) else use.content_type


def _generate_levels(use: ImageUse, data: bytes, max_size: int, size_multiple: int) -> Iterator[Pixels]:
    """The top level is resampled to its size: unlike padding, that preserves UVs and tiling."""
    from ..readers.image import read_pixels
    from ..readers.image.hdr import read_hdr_pixels
    from ..transforms.alpha_coverage import match_coverage, measure_coverage
    from ..transforms.mipmaps import generate_mipmaps

    content_type = _get_content_type(use, data)
    pixels: Pixels = read_hdr_pixels(data) if content_type == "hdr" else read_pixels(data, content_type)
    height, width = _fit_size(pixels.shape[:2], max_size, size_multiple)
    levels = generate_mipmaps(pixels, content_type, (width, height))
    if content_type == "hdr" or not (alpha_test := use.alpha_test):
        return levels
    coverage = measure_coverage(pixels, alpha_test)
    return (match_coverage(level, alpha_test, coverage) for level in levels)


def _fit_size(dimensions: tuple[int, ...], max_size: int, multiple: int) -> list[int]:
    """Scale `dimensions` uniformly to at most `max_size`, and round each up to a `multiple` within that."""
    scale = min(max_size / max(dimensions), 1) if max_size else 1
    scaled = (max(round(dimension * scale), 1) for dimension in dimensions)
    rounded = [dimension + -dimension % multiple for dimension in scaled]
    limit = max(max_size - max_size % multiple, multiple)
    return [min(dimension, limit) for dimension in rounded] if max_size else rounded


def _exceeds_size(data: bytes, max_size: int) -> bool:
    """An image that cannot be measured counts as too large, so that the conversion reports the cause."""
    if not max_size:
        return False
    from ..readers.image import read_image_size

    try:
        return max(read_image_size(data)) > max_size
    except MeshpackError:
        return True


def _has_supported_header(data: bytes) -> bool:
    from ..readers.image import read_image_size

    try:
        read_image_size(data)
    except MeshpackError:
        return False
    return True
