"""Decode an OpenEXR or Radiance file to linear RGBA values with straight alpha."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from ...core.extras import require_extra
from ...kernels.arrays import Bytes, Floats
from .checks import check_image_size, create_decoder_error

_OPENEXR_MAGIC = b"v/1\x01"
_RADIANCE_MAGICS = (b"#?RADIANCE", b"#?RGBE")
_RADIANCE_RESOLUTION = re.compile(
    rb"\r?\n\r?\n(?P<y_sign>[-+])Y (?P<height>\d{1,9}) \+X (?P<width>\d{1,9})\r?\n"
)
_MAX_FLOAT16 = 65504


def is_hdr_image(data: bytes) -> bool:
    return data.startswith((_OPENEXR_MAGIC, *_RADIANCE_MAGICS))


def read_hdr_size(data: bytes) -> tuple[int, int]:
    """Return the width and height from the header, which are within the limits."""
    with _translate_decoder_errors():
        if data.startswith(_OPENEXR_MAGIC):
            width, height = _read_openexr_size(data)
        else:
            resolution = _find_radiance_resolution(data)
            width, height = int(resolution["width"]), int(resolution["height"])
    check_image_size(width, height)
    return width, height


def read_hdr_pixels(data: bytes) -> NDArray[np.float16]:
    """Return (height, width, 4) finite, non-negative values, with the top row first."""
    width, height = read_hdr_size(data)
    with _translate_decoder_errors():
        planes = (
            _read_openexr(data) if data.startswith(_OPENEXR_MAGIC) else _read_radiance(data, width, height)
        )
    pixels = np.ones((*planes[0].shape, 4), np.float16)
    for channel, plane in enumerate(planes):
        pixels[..., channel] = np.nan_to_num(plane).clip(0, _MAX_FLOAT16)
    return pixels


@contextmanager
def _translate_decoder_errors() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError) as error:
        raise create_decoder_error(error) from error


def _read_openexr_size(data: bytes) -> tuple[int, int]:
    require_extra("an OpenEXR image", "OpenEXR", "textures")
    import OpenEXR

    (left, top), (right, bottom) = OpenEXR.File(io.BytesIO(data), header_only=True).header()["dataWindow"]
    return int(right) - int(left) + 1, int(bottom) - int(top) + 1


def _read_openexr(data: bytes) -> list[Floats]:
    import OpenEXR

    channels = OpenEXR.File(io.BytesIO(data), separate_channels=True).channels()
    gray_names = [name for name in channels if name != "A"]
    names = gray_names * 3 if len(gray_names) == 1 else ["R", "G", "B"]
    if not set(names) <= set(channels):
        raise ValueError(f"its channels are {', '.join(channels)}: expected R, G and B, or a single channel")
    planes = [channels[name].pixels.astype(np.float32) for name in names]
    if "A" not in channels:
        return planes
    alpha = channels["A"].pixels.astype(np.float32)  # OpenEXR colors are premultiplied.
    return [*(plane / np.where(alpha > 1e-4, alpha, np.float32(1)) for plane in planes), alpha]


def _find_radiance_resolution(data: bytes) -> re.Match[bytes]:
    if match := _RADIANCE_RESOLUTION.search(data):
        return match
    raise ValueError("expected a resolution line such as '-Y 512 +X 1024' after the header")


def _read_radiance(data: bytes, width: int, height: int) -> list[Floats]:
    resolution = _find_radiance_resolution(data)
    offset, rows = resolution.end(), []
    for _ in range(height):
        row, offset = _read_radiance_row(data, offset, width)
        rows.append(row)
    *mantissas, exponents = np.stack(rows if resolution["y_sign"] == b"-" else rows[::-1], axis=1)
    scale = np.ldexp(np.float32(1), exponents.astype(np.int32) - 136) * (exponents > 0)
    return [mantissa * scale for mantissa in mantissas]


def _read_radiance_row(data: bytes, offset: int, width: int) -> tuple[Bytes, int]:
    """Return the (4, width) RGBE codes of the row at `offset`, and the offset of the next row."""
    size = 4 * width
    if data[offset : offset + 4] != b"\2\2" + width.to_bytes(2, "big"):
        return np.frombuffer(data, np.uint8, size, offset).reshape(width, 4).T, offset + size
    codes, offset = bytearray(), offset + 4
    while len(codes) < size and offset + 1 < len(data):
        count, offset = data[offset], offset + 1
        is_run = count > 128
        codes += data[offset : offset + 1] * (count - 128) if is_run else data[offset : offset + count]
        offset += 1 if is_run else count
    if len(codes) != size:
        raise ValueError(f"a row decodes to {len(codes):,} bytes: expected {size:,}")
    return np.frombuffer(codes, np.uint8).reshape(4, width), offset
