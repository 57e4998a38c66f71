"""Materials and their KHR_materials extensions. Factors outside their valid range are clamped."""

from dataclasses import replace

from ...kernels.arrays import Vector
from ...model.material import (
    DEFAULT_MATERIAL,
    GLASS_TRANSPARENCY,
    Channel,
    Material,
    RenderState,
    Slot,
    Texture,
    Wrap,
)
from ...model.names import NameAllocator
from .buffers import BufferReader
from .document import Document
from .elements import FLOAT32_MAX, Element
from .textures import TextureReader

_WHITE = (1.0, 1.0, 1.0, 1.0)
_TextureSource = tuple[Element, str, Slot, Channel]
"""The object and the key of a textureInfo, and the slot and channel that it supplies."""


class MaterialReader:
    def __init__(self, document: Document, buffers: BufferReader) -> None:
        self._document, self._textures = document, TextureReader(document, buffers)
        self._names = NameAllocator()
        self.elements: dict[str, Element] = {}
        """The source of every material that was read, by its unique name."""
        self.v_wrap_modes: dict[tuple[str, Slot], Wrap] = {}
        """See `resolve_wrap_modes`."""

    def read_material(self, index: int) -> Material:
        """Call this once per `index`; -1 is the material of a primitive without one."""
        if index < 0:
            return DEFAULT_MATERIAL
        element = self._document.materials[index]
        name = self._names.claim(element.get_name() or f"Material_{index}")
        self.elements[name] = element
        alpha_mode = element.get_choice("alphaMode", ("OPAQUE", "MASK", "BLEND"), "OPAQUE")
        cutoff = _clamp_fraction(element.get_number("alphaCutoff", 0.5)) if alpha_mode == "MASK" else 0.0
        uses_alpha = alpha_mode == "BLEND" or cutoff > 0

        material, sources = self._read_surface(element, Material(name, alpha_cutoff=cutoff), uses_alpha)
        if element.get_extension("KHR_materials_unlit"):
            material = replace(material, unlit=True)
            sources = [source for source in sources if source[2] in ("base_color", "alpha")]
        else:
            material = self._read_lighting(element, material)
            sources += [
                (element, "emissiveTexture", "emission", "r"),
                (element, "normalTexture", "normal", "r"),
                (element, "occlusionTexture", "occlusion", "r"),
            ]
        opacity = 1 - GLASS_TRANSPARENCY * material.transmission * (1 - material.metallic)
        is_blended = alpha_mode == "BLEND" or opacity < 1
        return replace(
            material,
            base_color=(*material.base_color[:3], material.base_color[3] * opacity),
            alpha_cutoff=cutoff * opacity,
            render_state=RenderState(
                alpha_blending=is_blended,
                depth_write=not is_blended,
                face_culling=not element.get_boolean("doubleSided"),
            ),
            textures=self._read_textures(name, sources),
        )

    def _read_surface(
        self, element: Element, material: Material, uses_alpha: bool
    ) -> tuple[Material, list[_TextureSource]]:
        """Read the base color, metallic and roughness, from either of glTF's two shading models."""
        pbr = element.get_child("pbrMetallicRoughness")
        if legacy := element.get_extension("KHR_materials_pbrSpecularGlossiness"):
            color, metallic = legacy.get_vector("diffuseFactor", _WHITE), 0.0
            roughness = 1 - legacy.get_number("glossinessFactor", 1.0)
            if "specularGlossinessTexture" in legacy:
                roughness = max(roughness, DEFAULT_MATERIAL.roughness)
            self._warn_approximation(
                legacy, "specular-glossiness is exported as its diffuse color and a roughness"
            )
            sources: list[_TextureSource] = [(legacy, "diffuseTexture", "base_color", "r")]
        else:
            color, metallic = pbr.get_vector("baseColorFactor", _WHITE), pbr.get_number("metallicFactor", 1.0)
            roughness = pbr.get_number("roughnessFactor", 1.0)
            sources = [
                (pbr, "baseColorTexture", "base_color", "r"),
                (pbr, "metallicRoughnessTexture", "metallic", "b"),
                (pbr, "metallicRoughnessTexture", "roughness", "g"),
            ]
        if uses_alpha:
            sources.insert(1, (*sources[0][:2], "alpha", "a"))
        material = replace(
            material,
            base_color=(*_clamp_color(color[:3]), _clamp_fraction(color[3]) if uses_alpha else 1.0),
            metallic=_clamp_fraction(metallic),
            roughness=_clamp_fraction(roughness),
        )
        return material, sources

    def _read_lighting(self, element: Element, material: Material) -> Material:
        extensions = element.get_child("extensions")
        strength = extensions.get_child("KHR_materials_emissive_strength").get_number("emissiveStrength", 1.0)
        emission = element.get_vector("emissiveFactor", (0.0, 0.0, 0.0))
        transmission = extensions.get_child("KHR_materials_transmission")
        if "transmissionTexture" in transmission:
            self._warn_approximation(transmission, "transmissionTexture is not exported, only its factor")
        return replace(
            material,
            emission=_clamp_color(tuple(strength * value for value in emission)),
            normal_scale=element.get_child("normalTexture").get_number("scale", 1.0),
            transmission=_clamp_fraction(transmission.get_number("transmissionFactor", 0.0)),
            ior=extensions.get_child("KHR_materials_ior").get_number("ior", DEFAULT_MATERIAL.ior, minimum=0),
        )

    def _read_textures(self, material_name: str, sources: list[_TextureSource]) -> tuple[Texture, ...]:
        textures = []
        for owner, key, slot, channel in sources:
            if key not in owner:
                continue
            reference = owner.get_child(key)
            strength = reference.get_number("strength", 1.0) if slot == "occlusion" else 1.0
            if 0 < strength < 1:
                self._warn_approximation(reference, f"the occlusion strength {strength:g} is exported as 1")
            if strength > 0 and (sampled := self._textures.read_texture(reference, slot, channel)):
                textures.append(sampled.texture)
                if sampled.v_wrap != sampled.texture.wrap:
                    self.v_wrap_modes[material_name, slot] = sampled.v_wrap
        return tuple(textures)

    def _warn_approximation(self, element: Element, cause: str) -> None:
        self._document.diagnostics.warn(cause, place=element.location, code="shader-approximated")


def _clamp_fraction(value: float) -> float:
    return min(max(value, 0.0), 1.0)


def _clamp_color(color: Vector) -> Vector:
    return tuple(min(max(value, 0.0), FLOAT32_MAX) for value in color)
