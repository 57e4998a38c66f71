"""Conversion of a Blender image to an image file: external, packed, or a PNG of its in-memory pixels."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

import bpy
import numpy as np

from meshpack.kernels.arrays import Bytes, Floats
from meshpack.model.material import Image

from ..external_files.data_blocks import list_image_paths
from .png import encode_png


def format_image(image: bpy.types.Image) -> str:
    return f"image '{image.name}'"


def get_color_space(image: bpy.types.Image) -> str:
    return image.colorspace_settings.name if image.colorspace_settings else ""


def is_data_image(image: bpy.types.Image) -> bool:
    return bool(image.colorspace_settings and image.colorspace_settings.is_data)


def is_linear_image(image: bpy.types.Image) -> bool:
    """Return whether Blender samples `image` without applying a transfer function."""
    return is_data_image(image) or "linear" in get_color_space(image).lower()


def has_unsaved_float_pixels(image: bpy.types.Image) -> bool:
    """Such pixels must be baked, because their 8-bit encoding depends on the slot."""
    return (image.source == "GENERATED" or image.is_dirty) and image.is_float


def get_image_path(image: bpy.types.Image) -> Path | None:
    """Return the path of the external file, or of the first UDIM tile."""
    return next(iter(list_image_paths(image)), None)


def get_image_stem(image: bpy.types.Image) -> str:
    return PureWindowsPath(image.filepath).stem or image.name.removesuffix(".png")


def extract_image(image: bpy.types.Image) -> Image | None:
    """Return None if `image` has neither a file nor pixels."""
    path = get_image_path(image)
    if not _is_saved(image) and (values := read_pixels(image)) is not None:
        pixels = quantize_pixels(values)
        is_opaque = pixels[..., 3].min() == 255
        return make_png_image(get_image_stem(image), pixels[..., :3] if is_opaque else pixels)
    if path:
        return Image(path.name, path)
    if not _is_saved(image):
        return None
    packed = image.packed_files[0]
    assert packed.packed_file
    return Image(PureWindowsPath(packed.filepath).name or f"{image.name}.png", data=packed.packed_file.data)


@contextmanager
def _load_image(image: bpy.types.Image) -> Iterator[tuple[int, int]]:
    """Yield (width, height), which is 0 if `image` is unreadable. A loaded image is unloaded on exit."""
    was_loaded = image.has_data
    try:
        width, height = np.array(image.size).tolist()
        yield width, height
    finally:
        if not was_loaded:
            image.buffers_free()


def read_image_size(image: bpy.types.Image) -> tuple[int, int] | None:
    """Return (width, height), or None if `image` is unreadable."""
    with _load_image(image) as size:
        return size if all(size) else None


def read_pixels(image: bpy.types.Image) -> Floats | None:
    """Return the stored values, of shape (height, width, 4), bottom row first. None if unreadable."""
    with _load_image(image) as (width, height):
        if not width * height:
            return None
        values = np.empty((height, width, image.channels), np.float32)
        image.pixels.foreach_get(values.ravel())
    if values.shape[2] < 4:
        return np.dstack([np.broadcast_to(values, (height, width, 3)), np.ones_like(values[..., 0])])
    return values


def quantize_pixels(values: Floats) -> Bytes:
    return (np.clip(values, 0, 1) * 255 + 0.5).astype(np.uint8)


def make_png_image(stem: str, pixels: Bytes) -> Image:
    """Encode `pixels` of shape (height, width, channel_count), bottom row first."""
    return Image(f"{stem}.png", data=encode_png(pixels[::-1]))


def _is_saved(image: bpy.types.Image) -> bool:
    """Return whether an external or packed image file holds the current pixels."""
    has_file = bool(image.packed_files or image.filepath)
    return has_file and image.source in ("FILE", "SEQUENCE", "TILED") and not image.is_dirty
