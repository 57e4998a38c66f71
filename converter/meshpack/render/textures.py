"""Textures decoded to mip chains. A texture that cannot be used is skipped with a warning."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..core.diagnostics import Diagnostics, MeshpackError, attach_error_path
from ..core.filesystem import read_image_bytes
from ..kernels.arrays import Bytes, Integers
from ..kernels.segments import compute_offsets
from ..model.attributes import format_set_name
from ..model.layout import Layout
from ..model.material import ContentType, Image, Material, Texture
from ..model.packed import Packed
from ..readers.image import read_pixels
from ..transforms.mipmaps import generate_mipmaps

MAX_TEXTURE_DIMENSION = 8192
"""WebGPU's guaranteed `maxTextureDimension2D`, in texels. Larger images are downscaled to it."""
_THREAD_COUNT = 4


@dataclass(frozen=True, eq=False)
class MipChain:
    texels: Bytes
    """(texel_count, 4) RGBA: all levels concatenated, each with its top row first."""
    level_sizes: Integers
    """(2, level_count): widths and heights."""
    level_offsets: Integers
    """(level_count,): the index of each level's first texel."""
    is_srgb: bool


@dataclass(frozen=True)
class TextureSet:
    loaded: Mapping[Texture, tuple[Texture, MipChain]]
    """Maps a material's texture to the same texture with a top-left UV origin, and its mip chain."""

    def iter_material_textures(self, material: Material) -> Iterator[tuple[Texture, MipChain]]:
        return (self.loaded[texture] for texture in material.textures if texture in self.loaded)


def load_textures(packed: Packed, diagnostics: Diagnostics, dependencies: list[Path]) -> TextureSet:
    referenced = dict.fromkeys(texture for material in packed.materials for texture in material.textures)
    dependencies += (texture.image.path for texture in referenced if texture.image.path)
    textures = _filter_by_layout(referenced, packed.layout, diagnostics)
    # Decoding changes the global warning filters, and threads may restore them out of order.
    with warnings.catch_warnings(), ThreadPoolExecutor(_THREAD_COUNT) as executor:
        keys = dict.fromkeys(map(_get_image_key, textures))
        futures = {key: executor.submit(_load_mip_chain, *key) for key in keys}
    mip_chains = {}
    for key, future in futures.items():
        try:
            mip_chains[key] = future.result()
        except MeshpackError as error:
            diagnostic = error.faults[0]
            cause = f"texture skipped: {diagnostic.cause}"
            diagnostics.warn(cause, diagnostic.remedy, file=diagnostic.file, code="texture-not-loaded")

    is_bottom_origin = packed.space.uv_origin == "bottom"
    return TextureSet(
        {
            texture: (_flip_v(texture) if is_bottom_origin else texture, mip_chains[key])
            for texture in textures
            if (key := _get_image_key(texture)) in mip_chains
        }
    )


def _filter_by_layout(textures: Iterable[Texture], layout: Layout, diagnostics: Diagnostics) -> list[Texture]:
    """Return the textures whose required vertex attributes are in `layout`, and warn about the others."""
    attribute_names = {attribute.name for attribute in layout.attributes}
    supported = []
    for texture in textures:
        required_names = [format_set_name("uv", texture.uv_set)]
        if texture.slot == "normal":
            required_names += "normal", "tangent"
        if missing_names := [name for name in required_names if name not in attribute_names]:
            diagnostics.warn(
                f"texture skipped: the vertex layout has no '{missing_names[0]}' attribute",
                "Add the attribute to the mesh and to --layout",
                texture.image.name,
                code="texture-attribute-missing",
            )
        else:
            supported.append(texture)
    return supported


def _get_image_key(texture: Texture) -> tuple[Image, ContentType]:
    """Textures with equal keys share one mip chain."""
    return texture.image, texture.content_type


def _load_mip_chain(image: Image, content_type: ContentType) -> MipChain:
    with attach_error_path(image.file):
        pixels = read_pixels(read_image_bytes(image), content_type)
    height, width = (min(dimension, MAX_TEXTURE_DIMENSION) for dimension in pixels.shape[:2])
    levels = list(generate_mipmaps(pixels, content_type, (width, height)))
    del pixels  # Unless it is the top level, free it before the levels are copied.
    level_sizes = np.array([(level.shape[1], level.shape[0]) for level in levels], np.intp).T
    texel_counts = level_sizes.prod(axis=0)
    level_offsets = compute_offsets(texel_counts)[:-1]
    texels = np.empty((texel_counts.sum(), 4), np.uint8)
    for destination, level in zip(np.split(texels, level_offsets[1:]), levels, strict=True):
        destination.reshape(level.shape)[:] = level
    return MipChain(texels, level_sizes, level_offsets, is_srgb=content_type == "color")


def _flip_v(texture: Texture) -> Texture:
    """Compose the UV transform with `v -> 1 - v`."""
    u_row, (v_from_u, v_from_v, v_offset) = texture.transform[:3], texture.transform[3:]
    return replace(texture, transform=(*u_row, -v_from_u, -v_from_v, 1 - v_offset))
