"""Materials: metallic-roughness factors, their textures, and the render state to draw with."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ..kernels.arrays import Vector
from .attributes import format_set_name

Slot = Literal["base_color", "alpha", "metallic", "roughness", "emission", "normal", "occlusion"]
Wrap = Literal["repeat", "clamp", "mirror", "border"]
Filter = Literal["linear", "nearest"]
Channel = Literal["r", "g", "b", "a"]
ContentType = Literal["color", "data", "normal", "hdr"]
"""sRGB with straight alpha, linear values, unit vectors, or linear colors that may exceed 1."""

IDENTITY_UV_TRANSFORM = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
NO_COLOR_SET = -1
MAX_COLOR_SET = 99
GLASS_TRANSPARENCY = 0.75
"""The fraction of alpha that full transmission removes, for renderers that do not refract."""


@dataclass(frozen=True)
class RenderState:
    alpha_blending: bool = False
    depth_test: bool = True
    depth_write: bool = True
    face_culling: bool = True

    @property
    def flags(self) -> int:
        """The bit mask stored in an .mpk file."""
        return self.alpha_blending | self.depth_test << 1 | self.depth_write << 2 | self.face_culling << 3

    @classmethod
    def from_flags(cls, flags: int) -> "RenderState":
        return cls(
            alpha_blending=bool(flags & 1),
            depth_test=bool(flags & 2),
            depth_write=bool(flags & 4),
            face_culling=bool(flags & 8),
        )


BLENDED = RenderState(alpha_blending=True, depth_write=False)


@dataclass(frozen=True)
class Image:
    """An image file, given by its `data` if it is in memory, and otherwise by its `path`."""

    name: str
    """The path as written in a mesh file: relative to that file, with forward slashes."""
    path: Path | None = None
    data: bytes | None = None

    @property
    def file(self) -> Path:
        """The path to read, and to show in diagnostics."""
        return self.path or Path(self.name)


@dataclass(frozen=True)
class Texture:
    """An image that multiplies the material's factor for `slot`. Base colour and emission are sRGB."""

    slot: Slot
    image: Image
    uv_set: int = 0
    wrap: Wrap = "repeat"
    filter: Filter = "linear"
    channel: Channel = "r"
    """The channel that a scalar slot reads. Base colour reads RGB only; alpha is a separate slot."""
    transform: Vector = IDENTITY_UV_TRANSFORM
    """A row-major 2x3 matrix that maps (u, v, 1) to the sampled coordinates."""

    @property
    def content_type(self) -> ContentType:
        """How to filter and encode an 8-bit image in this slot."""
        if self.slot == "normal":
            return "normal"
        # Alpha is linear in sRGB formats too, so an alpha texture can share the base color's file.
        return "color" if self.slot in ("base_color", "emission") or self.channel == "a" else "data"


@dataclass(frozen=True)
class AlphaTest:
    """A cut-out keeps the texels whose `channel` is at least `threshold`."""

    channel: Channel
    threshold: float


@dataclass(frozen=True)
class ImageUse:
    """All that the encoding of an image depends on in a material."""

    image: Image
    content_type: ContentType
    allows_hdr: bool
    """Whether the RGB channels are read as a color. HDR formats have no alpha channel."""
    alpha_test: AlphaTest | None


@dataclass(frozen=True)
class Material:
    name: str = ""
    base_color: Vector = (1.0, 1.0, 1.0, 1.0)
    """Linear RGB, and alpha."""
    metallic: float = 0.0
    roughness: float = 0.5
    emission: Vector = (0.0, 0.0, 0.0)
    normal_scale: float = 1.0
    alpha_cutoff: float = 0.0
    """Fragments whose alpha is below this are discarded; above 0, the material is a cut-out."""
    render_state: RenderState = RenderState()
    textures: tuple[Texture, ...] = ()
    """At most one per slot. `occlusion` has no factor, and scales indirect light only."""
    color_set: int = 0
    """The attribute that multiplies `base_color`: 0 for `color`, 1 for `color1`, or `NO_COLOR_SET`."""
    unlit: bool = False
    """The fragment colour is base colour plus emission, without lighting."""
    transmission: float = 0.0
    """The fraction of light that is refracted through the surface."""
    ior: float = 1.5
    """The index of refraction."""

    @property
    def draw_pass(self) -> int:
        """0 opaque, 1 cut-out, 2 blended: the order in which to draw."""
        return 2 if self.render_state.alpha_blending else int(self.alpha_cutoff > 0)

    @property
    def color_attribute(self) -> str | None:
        """The name of the vertex attribute that `color_set` selects."""
        return None if self.color_set == NO_COLOR_SET else format_set_name("color", self.color_set)

    def get_texture(self, slot: Slot) -> Texture | None:
        return next((texture for texture in self.textures if texture.slot == slot), None)

    def get_image_use(self, texture: Texture) -> ImageUse:
        """Textures that can share a file with the alpha texture get its alpha test, so that they still do."""
        alpha, alpha_test = self.get_texture("alpha"), None
        if alpha and 0 < self.alpha_cutoff <= self.base_color[3]:
            can_share = alpha.channel == "a" and texture.content_type == "color"
            if texture is alpha or (can_share and texture.image == alpha.image):
                alpha_test = AlphaTest(alpha.channel, self.alpha_cutoff / self.base_color[3])
        return ImageUse(
            texture.image, texture.content_type, texture.slot in ("base_color", "emission"), alpha_test
        )

    def with_textures(self, function: Callable[[Texture], Texture]) -> "Material":
        return replace(self, textures=tuple(map(function, self.textures))) if self.textures else self


DEFAULT_MATERIAL = Material()
"""Used for faces without a material."""
