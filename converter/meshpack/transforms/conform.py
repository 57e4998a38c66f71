"""Giving every mesh the same attributes, by dropping, generating or filling them."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from ..core.diagnostics import Diagnostics
from ..model.attributes import format_set_name, get_default_value, get_semantic, sort_attributes
from ..model.geometry import Geometry
from ..model.layout import get_named_attributes
from ..model.scene import Scene
from .normals import add_normals
from .tangents import add_tangents, find_normal_map_uv_sets
from .weld import weld


def get_required_attributes(scene: Scene) -> dict[str, int]:
    """Return the maximum width of each attribute in `scene`, and 'tangent' if a normal map needs it."""
    widths: dict[str, int] = {}
    for geometry in scene.geometries:
        for name, values in geometry.attributes.items():
            widths[name] = max(widths.get(name, 0), values.shape[1])
    if (find_normal_map_uv_sets(scene) >= 0).any():
        widths["tangent"] = 4
    return widths


def warn_dropped_color_sets(scene: Scene, layout_names: Collection[str], diagnostics: Diagnostics) -> None:
    """Warn if the layout has vertex colours, but not the set that a material's `color_set` selects."""
    if not any(get_semantic(name) == "color" for name in layout_names):
        return
    has_first_set = any("color" in geometry.attributes for geometry in scene.geometries)
    for material in scene.materials:
        name = material.color_attribute
        if name and name not in layout_names and (material.color_set or has_first_set):
            diagnostics.warn(
                f"the layout omits '{name}', which the material selects with color_set {material.color_set}",
                f"Add '{name}' to --layout",
                f"material '{material.name}'",
                code="color-set-dropped",
            )


def warn_dropped_texture_attributes(
    scene: Scene, layout_names: Collection[str], diagnostics: Diagnostics
) -> None:
    """Warn if the layout has UVs, but drops a set that a texture uses, or a normal map's tangents."""
    if not any(get_semantic(name) == "uv" for name in layout_names):
        return
    mesh_attribute_names = {name for geometry in scene.geometries for name in geometry.attributes}
    dropped_names = mesh_attribute_names.difference(layout_names)
    for material in scene.materials:
        texture_set_names = {format_set_name("uv", texture.uv_set) for texture in material.textures}
        for name in sorted(texture_set_names & dropped_names):
            diagnostics.warn(
                f"the layout omits '{name}', which a texture of the material uses",
                f"Add '{name}' to --layout",
                f"material '{material.name}'",
                code="uv-set-dropped",
            )
    if "normal" in layout_names and "tangent" not in layout_names:
        _warn_dropped_tangents(scene, mesh_attribute_names - dropped_names, diagnostics)


def _warn_dropped_tangents(scene: Scene, kept_names: Collection[str], diagnostics: Diagnostics) -> None:
    for material in scene.materials:
        texture = material.get_texture("normal")
        if texture and format_set_name("uv", texture.uv_set) in kept_names:
            diagnostics.warn(
                "the layout omits 'tangent', which the normal map of the material needs",
                "Add 'tangent' to --layout",
                f"material '{material.name}'",
                code="tangent-dropped",
            )


def warn_layout_without_skinning(scene: Scene, layout: str, diagnostics: Diagnostics) -> None:
    attribute_names = get_named_attributes(layout)
    is_missing = attribute_names and not {"joints", "weights"} <= set(attribute_names)
    if is_missing and any("joints" in geometry.attributes for geometry in scene.geometries):
        cause = f"'{layout}' lacks joints or weights, so the skeleton moves no vertices"
        diagnostics.warn(cause, "Add both attributes to the layout", "layout", code="layout-lacks-skinning")


def conform_attributes(scene: Scene, widths: Mapping[str, int]) -> Scene:
    """Give every mesh exactly the attributes in `widths`. A mesh that loses one is welded again."""
    if "normal" in widths or "tangent" in widths:
        scene = add_normals(scene)
    if "tangent" in widths:
        scene = add_tangents(scene)
    return scene.map_geometries(lambda geometry: _conform_pool(geometry, widths))


def _conform_pool(geometry: Geometry, widths: Mapping[str, int]) -> Geometry:
    if {name: values.shape[1] for name, values in geometry.attributes.items()} == widths:
        return geometry
    attributes = {}
    for name in sort_attributes(widths):
        values, width = geometry.attributes.get(name), widths[name]
        if values is None:
            values = np.full((geometry.vertex_count, width), get_default_value(name, width), np.float32)
        elif values.shape[1] < width:
            values = np.pad(values, ((0, 0), (0, width - values.shape[1])))
        attributes[name] = values
    if geometry.attributes.keys() <= widths.keys():
        return replace(geometry, attributes=attributes)
    return weld(replace(geometry, attributes=attributes, is_welded=False))
