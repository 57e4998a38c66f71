"""Textures: their images, samplers and KHR_texture_transform."""

import math
from dataclasses import dataclass
from pathlib import Path

from ...kernels.arrays import Vector
from ...model.material import Channel, Image, Slot, Texture, Wrap
from .buffers import BufferReader
from .document import Document
from .elements import FLOAT32_MAX, Element

_REPEAT, _NEAREST, _LINEAR = 10497, 9728, 9729
_WRAP_MODES: dict[int, Wrap] = {_REPEAT: "repeat", 33071: "clamp", 33648: "mirror"}
_SOURCE_EXTENSIONS = ("EXT_texture_webp", "EXT_texture_avif", "MSFT_texture_dds", "KHR_texture_basisu")
"""They supply the image of a texture that has no PNG or JPEG `source`."""
_MAX_UV_SET = 99


@dataclass(frozen=True)
class SampledTexture:
    texture: Texture
    """With the wrap mode of the U axis."""
    v_wrap: Wrap


class TextureReader:
    def __init__(self, document: Document, buffers: BufferReader) -> None:
        self._document, self._buffers = document, buffers
        self._images: dict[int, Image] = {}

    def read_texture(self, reference: Element, slot: Slot, channel: Channel) -> SampledTexture | None:
        """`reference` is a textureInfo object. Return None, with a warning, if the texture has no image."""
        document = self._document
        element = document.textures[reference.get_index("index", document.textures)]
        owners = (element, *map(element.get_extension, _SOURCE_EXTENSIONS))
        if not (owner := next((owner for owner in owners if owner and "source" in owner), None)):
            cause, remedy = f"the {slot} texture has no image", "Export the file with PNG or JPEG images"
            document.diagnostics.warn(cause, remedy, reference.location, code="texture-without-image")
            return None
        image_index = owner.get_index("source", document.images)
        if image_index not in self._images:
            self._images[image_index] = self._read_image(image_index)

        sampler_index = element.get_optional_index("sampler", document.samplers)
        sampler = document.samplers[sampler_index] if sampler_index >= 0 else Element({}, element.path)
        transform = reference.get_child("extensions").get_child("KHR_texture_transform")
        uv_set = reference.get_integer("texCoord", 0, maximum=_MAX_UV_SET)
        texture = Texture(
            slot,
            self._images[image_index],
            uv_set=transform.get_integer("texCoord", uv_set, maximum=_MAX_UV_SET),
            wrap=_WRAP_MODES[sampler.get_choice("wrapS", _WRAP_MODES, _REPEAT)],
            filter="nearest" if sampler.get_integer("magFilter", _LINEAR) == _NEAREST else "linear",
            channel=channel,
            transform=_convert_transform(transform),
        )
        return SampledTexture(texture, _WRAP_MODES[sampler.get_choice("wrapT", _WRAP_MODES, _REPEAT)])

    def _read_image(self, index: int) -> Image:
        element = self._document.images[index]
        if "bufferView" in element:
            view = self._buffers.read_view(element)
            self._document.reserve_bytes(len(view.data), element)
            source: bytes | Path = bytes(view.data)
        else:
            source = self._document.resolve_uri(element)
        if isinstance(source, Path):
            return Image(source.relative_to(self._document.path.parent).as_posix(), source)
        return Image(element.get_name() or f"image{index}", data=source)


def _convert_transform(transform: Element) -> Vector:
    """Return the matrix for coordinates whose V axis points up. glTF's points down."""
    offset_u, offset_v = transform.get_vector("offset", (0.0, 0.0))
    scale_u, scale_v = transform.get_vector("scale", (1.0, 1.0))
    angle = transform.get_number("rotation", 0.0)
    cosine, sine = math.cos(angle), math.sin(angle)
    u_row = cosine * scale_u, -sine * scale_v, offset_u + sine * scale_v
    v_row = sine * scale_u, cosine * scale_v, 1 - offset_v - cosine * scale_v
    return tuple(min(max(value, -FLOAT32_MAX), FLOAT32_MAX) + 0.0 for value in (*u_row, *v_row))
