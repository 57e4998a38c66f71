"""Decode an image file to 8-bit RGBA pixels."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from ...core.diagnostics import MeshpackError
from ...core.limits import MAX_IMAGE_DIMENSION
from ...kernels.arrays import Bytes, Pixels
from ...kernels.color import encode_srgb
from ...model.material import ContentType
from ...model.texture_files import KTX2_MAGIC, get_row_origin, has_hdr_blocks
from .checks import check_image_size, create_decoder_error
from .hdr import is_hdr_image, read_hdr_pixels, read_hdr_size
from .ktx2 import decode_ktx2, find_top_level

_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "GIF", "DDS", "PSD", "JPEG2000", "TGA")
"""An allowlist: by default Pillow would run Ghostscript on PostScript input."""
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_METADATA_CHUNKS = (b"tEXt", b"zTXt", b"iTXt", b"iCCP")
_STRIP_PIXEL_COUNT = 1 << 18
_INVERSE_ORIENTATIONS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def read_pixels(data: bytes, content_type: ContentType = "data") -> Bytes:
    """Return the image file `data` as a (height, width, 4) RGBA array with the top row first.

    The values of an HDR image are clipped, and sRGB-encoded if `content_type` is 'color'.
    """
    if is_hdr_image(data):
        return _quantize_linear_pixels(read_hdr_pixels(data), 1, content_type)
    with _open_image(data) as image:
        pixels = _convert_to_rgba(image)
    if has_hdr_blocks(data):  # The block decoders return linear values in 8 bits.
        pixels = _quantize_linear_pixels(pixels, 255, content_type)
    return pixels[::-1] if get_row_origin(data) == "bottom" else pixels


def read_image_size(data: bytes) -> tuple[int, int]:
    """Return the width and height of the image file `data`, without decoding its pixels."""
    if is_hdr_image(data):
        return read_hdr_size(data)
    if data.startswith(KTX2_MAGIC):
        with _translate_decoder_errors():
            return find_top_level(data).size
    with _open_image(data) as image:
        return image.size


@contextmanager
def _open_image(data: bytes) -> Iterator[Image.Image]:
    Image.MAX_IMAGE_PIXELS = MAX_IMAGE_DIMENSION**2
    with _translate_decoder_errors(), warnings.catch_warnings(action="ignore"):
        if data.startswith(KTX2_MAGIC):
            yield decode_ktx2(data)
            return
        with Image.open(io.BytesIO(_remove_png_metadata(data)), formats=_FORMATS) as image:
            check_image_size(*image.size)
            yield _undo_tiff_orientation(image)


def _undo_tiff_orientation(image: Image.Image) -> Image.Image:
    """Pillow applies a TIFF file's Orientation tag, but UVs address the stored pixels, as in Blender."""
    orientation = image.getexif().get(ExifTags.Base.Orientation) if image.format == "TIFF" else None
    return (
        image.transpose(_INVERSE_ORIENTATIONS[orientation]) if orientation in _INVERSE_ORIENTATIONS else image
    )


@contextmanager
def _translate_decoder_errors() -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError as error:
        cause = f"cannot decode the image: expected one of {', '.join(_FORMATS)}, KTX2, OpenEXR, Radiance"
        raise MeshpackError(cause, "Save it as PNG", code="unsupported-image-format") from error
    except (OSError, ValueError, SyntaxError, NotImplementedError, Image.DecompressionBombError) as error:
        raise create_decoder_error(error) from error


def _quantize_linear_pixels(pixels: Pixels, full_scale: int, content_type: ContentType) -> Bytes:
    codes = np.empty(pixels.shape, np.uint8)
    for row, destination in zip(pixels, codes, strict=True):
        values = (row.astype(np.float32) / full_scale).clip(0, 1)
        if content_type == "color":
            values[:, :3] = encode_srgb(values[:, :3])
        destination[:] = np.rint(values * 255)
    return codes


def _remove_png_metadata(data: bytes) -> bytes:
    """Remove the chunks that Pillow would decompress, and reject above 1 MiB. They do not affect pixels."""
    if not data.startswith(_PNG_SIGNATURE):
        return data
    view, retained_ranges = memoryview(data), []
    range_start, offset = 0, len(_PNG_SIGNATURE)
    while (chunk_type := data[offset + 4 : offset + 8]).isalpha():
        chunk_end = offset + 12 + int.from_bytes(view[offset : offset + 4])
        if chunk_type in _PNG_METADATA_CHUNKS:
            retained_ranges.append(view[range_start:offset])
            range_start = chunk_end
        offset = chunk_end
    return b"".join([*retained_ranges, view[range_start:]]) if retained_ranges else data


def _convert_to_rgba(image: Image.Image) -> Bytes:
    """Convert in strips: converting the whole image would allocate three more copies of it."""
    is_bc5 = getattr(image, "pixel_format", image.info.get("codec")) in ("BC5", "BC5S")
    image.load()
    pixels = np.empty((image.height, image.width, 4), np.uint8)
    strip_height = max(_STRIP_PIXEL_COUNT // image.width, 1)
    for top in range(0, image.height, strip_height):
        strip = image.crop((0, top, image.width, min(top + strip_height, image.height)))
        rows = pixels[top : top + strip_height]
        rows[:] = _scale_grayscale(strip) if image.mode[0] in "IF" else np.asarray(strip.convert("RGBA"))
        if is_bc5:
            rows[..., 2] = _reconstruct_normal_z(rows[..., :2])
    return pixels


def _scale_grayscale(image: Image.Image) -> Bytes:
    """Scale 16-bit or floating-point grayscale to 8-bit RGBA. Pillow's conversion clips instead."""
    values = np.asarray(image)
    normalized = np.nan_to_num(values) if image.mode == "F" else values / np.float32(65535)
    gray = np.rint(normalized.clip(0, 1) * 255).astype(np.uint8)
    alpha = np.where(values == image.info.get("transparency", np.nan), 0, 255).astype(np.uint8)
    return np.stack([gray, gray, gray, alpha], axis=-1)


def _reconstruct_normal_z(xy_channels: Bytes) -> Bytes:
    """Return the blue channel of a normal map, which BC5 omits."""
    squared_length = ((xy_channels / np.float32(127.5) - 1) ** 2).sum(axis=-1)
    blue: Bytes = np.rint((np.sqrt((1 - squared_length).clip(0)) + 1) * 127.5).astype(np.uint8)
    return blue
