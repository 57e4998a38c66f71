"""Trilinear texture sampling, equivalent to a GPU sampler."""

import numpy as np

from ...kernels.arrays import Floats, Integers
from ...kernels.color import SRGB8_TO_LINEAR
from ...model.material import Texture, Wrap
from ..textures import MipChain
from .vector_math import saturate_values

_UNORM8_TO_FLOAT = np.arange(256, dtype=np.float32) / 255


def sample_texture(
    texture: Texture, mip_chain: MipChain, uv_with_derivatives: Floats, channels: range
) -> Floats:
    """Return (len(channels), n) linear values. `uv_with_derivatives` is (3, 2, n), from `interpolate_uv`."""
    matrix = np.array(texture.transform, np.float32).reshape(2, 3, 1)
    transformed = matrix[:, 0] * uv_with_derivatives[:, :1] + matrix[:, 1] * uv_with_derivatives[:, 1:]
    uv = transformed[0] + matrix[:, 2]
    base_size, max_level = mip_chain.level_sizes[:, :1].astype(np.float32), len(mip_chain.level_offsets) - 1
    texel_derivatives = transformed[1:] * base_size
    squared_footprint = (texel_derivatives * texel_derivatives).sum(axis=1).max(axis=0)
    lod = np.fmin(np.log2(np.maximum(squared_footprint, 1)) / 2, max_level)

    levels = lod.astype(np.intp)
    wrapped_uv = _wrap_uv(uv, texture.wrap)
    if texture.filter == "nearest":  # Magnification only: nearest minification would alias.
        texel_centers = (np.minimum(np.floor(wrapped_uv * base_size), base_size - 1) + 0.5) / base_size
        wrapped_uv = np.where(lod == 0, texel_centers, wrapped_uv)
    values = _sample_bilinear(mip_chain, wrapped_uv, levels, texture.wrap, channels)
    if (lod_fractions := lod - np.floor(lod)).any():
        next_levels = np.minimum(levels + 1, max_level)
        next_values = _sample_bilinear(mip_chain, wrapped_uv, next_levels, texture.wrap, channels)
        values += (next_values - values) * lod_fractions
    if texture.wrap == "border":
        values *= (uv == saturate_values(uv)).all(axis=0)
    return values


def _wrap_uv(uv: Floats, wrap: Wrap) -> Floats:
    if wrap == "repeat":
        uv = uv - np.floor(uv)
    elif wrap == "mirror":
        uv = np.abs(uv - 2 * np.rint(uv / 2))
    return saturate_values(uv)


def _sample_bilinear(
    mip_chain: MipChain, uv: Floats, levels: Integers, wrap: Wrap, channels: range
) -> Floats:
    sizes = mip_chain.level_sizes.take(levels, axis=1)
    coordinates = uv * sizes.astype(np.float32) - 0.5
    floors = np.floor(coordinates)
    x_fraction, y_fraction = coordinates - floors
    low, high = floors.astype(np.intp), floors.astype(np.intp) + 1
    # An index outside the level by one texel wraps to the opposite edge, or is clamped.
    correction = sizes if wrap == "repeat" else 1
    columns, rows = np.stack([low + (low < 0) * correction, high - (high >= sizes) * correction], axis=1)

    texel_indices = (rows * sizes[0] + mip_chain.level_offsets.take(levels))[:, None] + columns
    texels = mip_chain.texels.view(np.uint32).take(texel_indices)[..., None].view(np.uint8)
    tables = [
        SRGB8_TO_LINEAR if mip_chain.is_srgb and channel < 3 else _UNORM8_TO_FLOAT for channel in channels
    ]
    values = np.stack(
        [table.take(texels[..., channel]) for table, channel in zip(tables, channels, strict=True)]
    )
    column_values = values[:, 0] + (values[:, 1] - values[:, 0]) * y_fraction
    filtered: Floats = column_values[:, 0] + (column_values[:, 1] - column_values[:, 0]) * x_fraction
    return filtered
