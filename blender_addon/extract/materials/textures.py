"""Resolution of a material input to a factor and a copy of its image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import get_args

import bpy
import numpy as np
from numpy.typing import NDArray

from meshpack.core.diagnostics import Diagnostic
from meshpack.kernels.arrays import Floats
from meshpack.model.material import Channel, Image, Slot, Texture

from .color_spaces import convert_to_rec709
from .evaluator.expression import COLOR_SLOTS
from .evaluator.samplers import Sampler
from .images import extract_image, format_image, read_pixels
from .inputs import MaterialInput

BINARY_ALPHA_CUTOFF = 0.5
_BINARY_TOLERANCE = 0.5 / 255


@dataclass(frozen=True)
class ResolvedInput:
    factor: Floats
    """Shape (1, 1), or (1, 3) in linear Rec. 709."""
    texture: Texture | None = None
    uv_map: str = ""
    """If not empty, the UV map whose index on the mesh replaces the `uv_set` of `texture`."""
    alpha_cutoff: float = 0.0
    color_attribute: str | None = None
    normal_scale: float = 1.0

    def bind_texture(self, uv_names: Sequence[str]) -> Texture | None:
        if self.texture and self.uv_map in uv_names:
            return replace(self.texture, uv_set=uv_names.index(self.uv_map))
        return self.texture


def make_texture(slot: Slot, image: Image, sampler: Sampler, channel: Channel = "r") -> Texture:
    mapping = sampler.mapping
    return Texture(
        slot, image, wrap=mapping.wrap, filter=sampler.filter, channel=channel, transform=mapping.transform
    )


def find_intermediate_alpha(alpha: Floats) -> NDArray[np.bool_]:
    """Return a mask of the values that are neither 0 nor 1 in 8 bits."""
    return (alpha > _BINARY_TOLERANCE) & (alpha < 1 - _BINARY_TOLERANCE)


@dataclass(frozen=True)
class _ChannelStatistics:
    is_opaque: bool = False
    is_binary: bool = False


class TextureResolver:
    """Extracts and measures every image once, however many materials use it."""

    def __init__(self) -> None:
        self._extract_image = cache(extract_image)
        self._measure_channel = cache(_measure_channel)

    def resolve_input(
        self, slot: Slot, material_input: MaterialInput, warnings: list[Diagnostic]
    ) -> ResolvedInput:
        factor, channel = material_input.factor, material_input.channel
        resolved = ResolvedInput(
            convert_to_rec709(factor).clip(0) if slot in COLOR_SLOTS else factor,
            alpha_cutoff=material_input.alpha_cutoff,
            color_attribute=material_input.color_attribute,
        )
        if not material_input.samplers:
            return resolved
        sampler = material_input.samplers[0]
        warnings += check_image_source(sampler.image)
        image = self._extract_image(sampler.image)
        if image is None:
            cause = "it has no file and no pixels, so the texture is omitted"
            warnings.append(Diagnostic(cause, place=format_image(sampler.image), code="image-empty"))
            return resolved
        if slot == "alpha" and material_input.color_attribute is None:
            statistics = self._measure_channel(sampler.image, channel)
            if statistics.is_opaque and sampler.mapping.wrap != "border":
                return replace(resolved, alpha_cutoff=0.0)
            if statistics.is_binary and factor.item() == 1 and not resolved.alpha_cutoff:
                resolved = replace(resolved, alpha_cutoff=BINARY_ALPHA_CUTOFF)
        texture = make_texture(slot, image, sampler, channel)
        return replace(resolved, texture=texture, uv_map=sampler.mapping.uv_map)


def check_image_source(image: bpy.types.Image) -> Iterator[Diagnostic]:
    if image.source in ("SEQUENCE", "MOVIE"):
        cause = "only one frame is exported"
        yield Diagnostic(cause, place=format_image(image), code="image-partially-exported")


def _measure_channel(image: bpy.types.Image, channel: Channel) -> _ChannelStatistics:
    pixels = read_pixels(image)
    if pixels is None:
        return _ChannelStatistics()
    values = pixels[..., get_args(Channel).index(channel)]
    return _ChannelStatistics(
        is_opaque=bool(values.min() >= 1 - _BINARY_TOLERANCE),
        is_binary=not find_intermediate_alpha(values).any(),
    )
