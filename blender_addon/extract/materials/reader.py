"""Assembly of model materials from Blender materials."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import bpy

from meshpack.core.diagnostics import Diagnostic, Diagnostics
from meshpack.kernels.arrays import Vector
from meshpack.model.material import (
    DEFAULT_MATERIAL,
    GLASS_TRANSPARENCY,
    NO_COLOR_SET,
    Material,
    RenderState,
    Slot,
)

from .inputs import BAKEABLE_CODES
from .names import MaterialNames
from .overrides import get_overrides
from .surface import Surface, analyze_surface
from .textures import ResolvedInput, TextureResolver

_DEFAULT_FACTORS: dict[Slot, Vector] = {
    "base_color": DEFAULT_MATERIAL.base_color[:3],
    "alpha": (1.0,),
    "metallic": (DEFAULT_MATERIAL.metallic,),
    "roughness": (DEFAULT_MATERIAL.roughness,),
    "emission": DEFAULT_MATERIAL.emission,
}


class MaterialReader:
    """Caches every material, so an instance is valid for one export only."""

    def __init__(self, diagnostics: Diagnostics) -> None:
        self.names = MaterialNames()
        self._diagnostics = diagnostics
        self._texture_resolver = TextureResolver()
        self._surfaces: dict[int, Surface] = {}
        self._materials: dict[tuple[object, ...], Material] = {}
        self._reported_warnings: set[Diagnostic] = set()

    def get_surface(self, material: bpy.types.Material) -> Surface:
        original = material.original or material
        if original.session_uid not in self._surfaces:
            self._surfaces[original.session_uid] = analyze_surface(original)
        return self._surfaces[original.session_uid]

    def read_material(
        self, material: bpy.types.Material | None, uv_names: Sequence[str], color_names: Sequence[str] = ()
    ) -> Material:
        """Return the material without baking.

        `uv_names` and `color_names` are the mesh's exported sets, with the active render set first.
        """
        if material is None:
            return DEFAULT_MATERIAL
        surface = self.get_surface(material)
        key = surface, tuple(uv_names), tuple(color_names)
        if key not in self._materials:
            self._materials[key] = self.assemble_material(surface, uv_names, color_names, {})
        return self._materials[key]

    def assemble_material(
        self,
        surface: Surface,
        uv_names: Sequence[str],
        color_names: Sequence[str],
        baked_inputs: Mapping[Slot, ResolvedInput],
    ) -> Material:
        """`baked_inputs` replace the inputs of `surface`."""
        inputs, warnings = dict[Slot, ResolvedInput](), list(surface.warnings)
        for slot, material_input in surface.inputs.items():
            if slot in baked_inputs:
                warnings += (item for item in material_input.warnings if item.code not in BAKEABLE_CODES)
                inputs[slot] = baked_inputs[slot]
            else:
                warnings += material_input.warnings
                resolved = self._texture_resolver.resolve_input(slot, material_input, warnings)
                inputs[slot] = replace(resolved, normal_scale=surface.normal_map.strength)
        self.report_warnings(surface.material, [*warnings, *_check_uv_maps(inputs.values(), uv_names)])

        factors = _DEFAULT_FACTORS | {slot: tuple(item.factor[0].tolist()) for slot, item in inputs.items()}
        alpha, normal = inputs["alpha"], inputs.get("normal")
        opacity = 1 - GLASS_TRANSPARENCY * surface.transmission * (1 - _get_metallic_fraction(inputs))
        has_transparency = bool(alpha.texture or alpha.color_attribute is not None or factors["alpha"][0] < 1)
        is_blended = opacity < 1 or (has_transparency and not alpha.alpha_cutoff)
        return Material(
            name=self.names.get_name(surface.material),
            base_color=(*factors["base_color"], factors["alpha"][0] * opacity),
            metallic=factors["metallic"][0],
            roughness=factors["roughness"][0],
            emission=factors["emission"],
            normal_scale=normal.normal_scale if normal and normal.texture else 1.0,
            alpha_cutoff=alpha.alpha_cutoff * opacity,
            render_state=_make_render_state(surface.material, is_blended),
            textures=tuple(filter(None, (item.bind_texture(uv_names) for item in inputs.values()))),
            color_set=_select_color_set(inputs, color_names),
            unlit=surface.is_unlit,
            transmission=surface.transmission,
            ior=surface.ior if surface.transmission else DEFAULT_MATERIAL.ior,
        )

    def report_warnings(self, material: bpy.types.Material, warnings: Iterable[Diagnostic]) -> None:
        for warning in warnings:
            located = replace(warning, place=warning.place or f"material '{self.names.get_name(material)}'")
            if located not in self._reported_warnings:
                self._reported_warnings.add(located)
                self._diagnostics.warnings.append(located)


def infer_render_state(material: bpy.types.Material, surface: Surface) -> dict[str, bool]:
    """Return the automatic value of every state, without reading pixels: a varying alpha is blended."""
    alpha = surface.inputs["alpha"]
    has_transparency = alpha.is_varying or alpha.factor.item() < 1
    return _get_automatic_states(
        material, surface.transmission > 0 or (has_transparency and not alpha.alpha_cutoff)
    )


def _get_automatic_states(material: bpy.types.Material, is_blended: bool) -> dict[str, bool]:
    """`depth_write` follows an override of `alpha_blending`."""
    return {
        "alpha_blending": is_blended,
        "depth_test": True,
        "depth_write": not get_overrides(material).get("alpha_blending", is_blended),
        "face_culling": material.use_backface_culling,
    }


def _make_render_state(material: bpy.types.Material, is_blended: bool) -> RenderState:
    return RenderState(**_get_automatic_states(material, is_blended) | get_overrides(material))


def _get_metallic_fraction(inputs: Mapping[Slot, ResolvedInput]) -> float:
    """Return the constant metallic value, which transmits no light. 0 if it is textured."""
    metallic = inputs.get("metallic")
    return float(metallic.factor.item()) if metallic and not metallic.texture else 0.0


def _select_color_set(inputs: Mapping[Slot, ResolvedInput], color_names: Sequence[str]) -> int:
    """Without color attributes every set is white, so the default is kept and needs no key in the file."""
    if not color_names:
        return DEFAULT_MATERIAL.color_set
    names = (item.color_attribute for item in inputs.values())
    name = next((name for name in names if name is not None), None)
    if name == "":
        return 0
    return color_names.index(name) if name is not None and name in color_names else NO_COLOR_SET


def _check_uv_maps(inputs: Iterable[ResolvedInput], uv_names: Sequence[str]) -> Iterator[Diagnostic]:
    for name in (item.uv_map for item in inputs):
        if name and uv_names and name not in uv_names:
            yield Diagnostic(f"a mesh has no UV map '{name}', so UV set 0 is used", code="uv-map-missing")
