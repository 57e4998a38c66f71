"""Generate a mip chain, filtering colors in linear space and normals as unit vectors.

Filtering uses (4, height, width) float32 planes, four times the size of the pixels. Levels are processed in
horizontal strips, so the top level never exists in that form as a whole.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from PIL import Image

from ..kernels.arrays import Floats, Pixels
from ..kernels.color import SRGB8_TO_LINEAR, encode_srgb
from ..model.material import ContentType

_RowReader = Callable[[int, int], Floats]
"""Returns rows `start` to `stop` (exclusive) of a level, as planes."""

_MIN_ALPHA_WEIGHT = np.float32(1 / 1024)
"""Preserves the color of fully transparent regions, which bilinear filtering samples at their edges."""
_STRIP_TEXEL_COUNT = 1 << 16


def generate_mipmaps(
    pixels: Pixels, content_type: ContentType, size: tuple[int, int] | None = None
) -> Iterator[Pixels]:
    """Yield (height, width, 4) RGBA levels down to 1x1. `size`, (width, height), resamples the top level."""
    width, height = size or (pixels.shape[1], pixels.shape[0])
    read_rows: _RowReader
    if (height, width) == pixels.shape[:2]:
        read_rows = partial(_decode_rows, pixels, content_type)
        yield _encode_level(read_rows, width, height, content_type) if content_type == "normal" else pixels
    else:
        read_rows = partial(_resample_rows, pixels, content_type, width, height)
        yield _encode_level(read_rows, width, height, content_type)
    while (width, height) != (1, 1):
        read_rows = partial(_slice_rows, _downsample_level(read_rows, width, height))
        width, height = max(width // 2, 1), max(height // 2, 1)
        yield _encode_level(read_rows, width, height, content_type)


def _iterate_strips(width: int, height: int) -> Iterator[tuple[int, int]]:
    """Yield the (start, stop) row range of every strip."""
    strip_height = max(_STRIP_TEXEL_COUNT // width, 1)
    for start in range(0, height, strip_height):
        yield start, min(start + strip_height, height)


def _slice_rows(planes: Floats, start: int, stop: int) -> Floats:
    return planes[:, start:stop]


def _decode_rows(pixels: Pixels, content_type: ContentType, start: int, stop: int) -> Floats:
    rows = pixels[start:stop]
    planes: Floats = np.ascontiguousarray(rows.transpose(2, 0, 1), np.float32)
    if content_type != "hdr":
        planes /= 255
    if content_type == "color":  # Premultiply, so that transparent texels cause no color fringe.
        for channel in range(3):
            planes[channel] = SRGB8_TO_LINEAR[rows[..., channel].view(np.uint8)] * (
                planes[3] + _MIN_ALPHA_WEIGHT
            )
    elif content_type == "normal":
        planes[:3] = _normalize_planes(planes[:3] * 2.0 - 1.0)
    return planes


def _encode_level(read_rows: _RowReader, width: int, height: int, content_type: ContentType) -> Pixels:
    if content_type == "hdr":
        strips = (read_rows(start, stop) for start, stop in _iterate_strips(width, height))
        return np.concatenate([planes.transpose(1, 2, 0).astype(np.float16) for planes in strips])
    pixels = np.empty((height, width, 4), np.uint8)
    for start, stop in _iterate_strips(width, height):
        planes = read_rows(start, stop)
        rgb = planes[:3]
        if content_type == "color":
            rgb = encode_srgb(rgb / (planes[3] + _MIN_ALPHA_WEIGHT))
        elif content_type == "normal":
            rgb = _normalize_planes(rgb) / 2 + 0.5
        for channel, plane in enumerate((*rgb, planes[3])):
            pixels[start:stop, :, channel] = np.rint(plane * 255).clip(0, 255)
    return pixels


def _normalize_planes(vectors: Floats) -> Floats:
    """Normalize (3, height, width) `vectors`. Near-zero vectors stay short: BC5 decodes them as +Z."""
    normalized: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=0), np.float32(0.05))
    return normalized


def _resample_rows(
    pixels: Pixels, content_type: ContentType, width: int, height: int, start: int, stop: int
) -> Floats:
    """Return rows of `pixels` resampled to `width` x `height` with a triangle filter.

    Pillow does the horizontal pass. Its vertical pass would round the strip's bounds to float32.
    """
    scale = len(pixels) / height
    radius = max(scale, 1.0)
    centers = (np.arange(start, stop) + 0.5) * scale
    taps = np.floor(centers - radius + 0.5).astype(int) + np.arange(int(2 * radius) + 2)[:, None]
    weights = (1 - abs(taps + 0.5 - centers) / radius).clip(0) * ((taps >= 0) & (taps < len(pixels)))
    weights /= weights.sum(axis=0)
    taps = taps.clip(0, len(pixels) - 1)
    source_planes = _decode_rows(pixels, content_type, taps.min(), taps.max() + 1)
    images = (Image.fromarray(plane) for plane in source_planes)
    planes = np.stack(
        [np.asarray(image.resize((width, image.height), Image.Resampling.BILINEAR)) for image in images]
    )
    total = np.zeros((4, stop - start, width))
    for rows, row_weights in zip(taps - taps.min(), weights, strict=True):
        total += planes[:, rows] * row_weights[:, None]
    return total.astype(np.float32)


def _downsample_level(read_rows: _RowReader, width: int, height: int) -> Floats:
    """Return the planes of the level below a level of `width` x `height` texels."""
    planes = np.empty((4, max(height // 2, 1), max(width // 2, 1)), np.float32)
    for start, stop in _iterate_strips(width, planes.shape[1]):
        rows = _halve_rows(read_rows(2 * start, min(2 * stop + height % 2, height)), height, start)
        planes[:, start:stop] = _halve_rows(rows.swapaxes(1, 2), width, 0).swapaxes(1, 2)
    return planes


def _halve_rows(planes: Floats, row_count: int, first_output_row: int) -> Floats:
    """Box-filter a strip of a level with `row_count` rows. An odd count needs three weighted taps."""
    if row_count == 1:
        return planes
    if row_count % 2 == 0:
        return (planes[:, ::2] + planes[:, 1::2]) / 2
    half_count = row_count // 2
    row = np.arange(first_output_row, first_output_row + planes.shape[1] // 2, dtype=np.float32)[:, None]
    total = planes[:, :-1:2] * (half_count - row) + planes[:, 1::2] * half_count + planes[:, 2::2] * (row + 1)
    mean: Floats = total / row_count
    return mean
