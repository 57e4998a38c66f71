"""Conversion of baked texels to factors and 8-bit images."""

from dataclasses import dataclass

import numpy as np

from meshpack.kernels.arrays import Floats
from meshpack.kernels.color import encode_srgb
from meshpack.model.material import Image, Slot, Texture

from ..materials.color_spaces import convert_to_rec709
from ..materials.evaluator.expression import COLOR_SLOTS, clamp_parameter
from ..materials.evaluator.values import make_constant
from ..materials.images import make_png_image, quantize_pixels
from ..materials.textures import BINARY_ALPHA_CUTOFF, ResolvedInput, find_intermediate_alpha

_FLAT_NORMAL = make_constant(0.5, 0.5, 1)
_FLAT_NORMAL_TOLERANCE = 1 / 255
_CONSTANT_TOLERANCE = 1e-4
FACTOR_DECIMALS = 5
"""Interpolation changes the last bits of a constant, which would prevent equal materials from merging."""


@dataclass(frozen=True, eq=False)
class TexelStatistics:
    mean: Floats
    """Shape (1, 1) or (1, 3)."""
    scale: float
    """The factor that restores values above 1, which 8 bits cannot store."""
    is_constant: bool
    """For the normal slot, whether the normal is that of the mesh."""
    is_binary: bool

    def make_constant_input(self) -> ResolvedInput:
        return ResolvedInput(self.mean.round(FACTOR_DECIMALS))

    def make_textured_input(self, texture: Texture, scale: float) -> ResolvedInput:
        """`texture` stores the values divided by `scale`."""
        factor = np.full_like(self.mean, scale)
        return ResolvedInput(factor, texture, alpha_cutoff=BINARY_ALPHA_CUTOFF if self.is_binary else 0.0)


def convert_texels(texels: Floats, slot: Slot) -> Floats:
    """Return the slot's values, of shape (texel_count, 1 or 3), for the RGBA `texels` of a bake."""
    values = texels.reshape(-1, 4)[:, : 3 if slot in (*COLOR_SLOTS, "normal") else 1]
    return clamp_parameter(convert_to_rec709(values) if slot in COLOR_SLOTS else values, slot)


def dilate_texels(texels: Floats, distance: int) -> Floats:
    """Copy baked RGBA `texels` into unbaked ones within `distance`. Blender's margin would blur them."""
    height, width, _ = texels.shape
    sources = np.where(
        texels[..., 3] > 0, np.arange(height * width, dtype=np.int32).reshape(height, width), -1
    )
    for _ in range(distance):
        for rows in (sources, sources.T):
            previous = rows.copy()
            np.copyto(rows[1:], previous[:-1], where=rows[1:] < 0)
            np.copyto(rows[:-1], previous[1:], where=rows[:-1] < 0)
    dilated = texels.reshape(-1, 4).take(sources, axis=0)
    dilated[sources < 0] = 0
    return dilated


def measure_values(values: Floats, slot: Slot) -> TexelStatistics:
    channels = np.ascontiguousarray(values.T)  # Reductions along the last axis are much faster.
    minimum, maximum = channels.min(axis=1), channels.max(axis=1)
    scale = max(float(maximum.max()), 1.0)
    if slot == "normal":
        is_constant = np.abs(np.stack([minimum, maximum]) - _FLAT_NORMAL).max() <= _FLAT_NORMAL_TOLERANCE
    else:
        is_constant = (maximum - minimum).max() <= _CONSTANT_TOLERANCE * scale
    mean = channels.mean(axis=1, dtype=np.float64)[None].astype(np.float32)
    is_binary = slot == "alpha" and not find_intermediate_alpha(values).any()
    return TexelStatistics(mean, scale, bool(is_constant), is_binary)


def encode_values(values: Floats, slot: Slot, width: int, stem: str) -> Image:
    """Return the PNG file `stem`_`slot`.png of `values` in [0, 1]."""
    pixels = quantize_pixels(encode_srgb(values) if slot in COLOR_SLOTS else values)
    return make_png_image(f"{stem}_{slot}", pixels.reshape(-1, width, values.shape[1]))
