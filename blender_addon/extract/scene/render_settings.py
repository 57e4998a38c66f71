"""Differences between an object's viewport and render settings. Scripts can evaluate only the viewport's."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import bpy


@dataclass(frozen=True)
class _PropertyPair:
    viewport: str
    render: str


_RESOLUTION_PROPERTIES = {
    "SUBSURF": _PropertyPair(viewport="levels", render="render_levels"),
    "MULTIRES": _PropertyPair(viewport="levels", render="render_levels"),
    "SCREW": _PropertyPair(viewport="steps", render="render_steps"),
    "OCEAN": _PropertyPair(viewport="viewport_resolution", render="resolution"),
}


@dataclass(frozen=True)
class RenderOverride:
    """The value that the viewport property `owner.<property_name>` needs in order to match the render."""

    owner: Any
    property_name: str
    value: object
    is_reversible: bool = True
    """False if setting the property discards a simulation cache or edited hair."""


def list_render_overrides(obj: bpy.types.Object, scene: bpy.types.Scene) -> list[RenderOverride]:
    """Return only the overrides that differ from the current value."""
    overrides = [] if obj.type == "MESH" else list(_iterate_data_overrides(obj.data))
    for modifier in obj.modifiers:
        overrides.append(RenderOverride(modifier, "show_viewport", modifier.show_render))
        if modifier.show_render:
            overrides += _iterate_modifier_overrides(modifier, scene.render)
    return [
        override
        for override in overrides
        if getattr(override.owner, override.property_name) != override.value
    ]


def find_viewport_dependent_trees() -> set[bpy.types.NodeTree]:
    """Return the geometry node trees that contain an Is Viewport node, which no setting overrides."""
    trees = [tree for tree in bpy.data.node_groups if tree.type == "GEOMETRY"]
    direct_users = {
        tree
        for tree in trees
        for node in tree.nodes
        if node.type == "IS_VIEWPORT" and not node.mute and node.outputs[0].is_linked
    }
    return {tree for tree in trees if any(map(tree.contains_tree, direct_users))}


def is_simulated_particle_system(system: Any) -> bool:
    settings = system.settings
    return bool(system.use_hair_dynamics if settings.type == "HAIR" else settings.physics_type != "NO")


def _iterate_data_overrides(data: object) -> Iterator[RenderOverride]:
    if isinstance(data, bpy.types.MetaBall):
        yield RenderOverride(data, "resolution", data.render_resolution)
    elif isinstance(data, bpy.types.Curve):
        owners = [data] if isinstance(data, bpy.types.TextCurve) else list(data.splines)
        for property_name in ("resolution_u", "resolution_v"):
            if resolution := getattr(data, f"render_{property_name}"):
                yield from (RenderOverride(owner, property_name, resolution) for owner in owners)


def _iterate_modifier_overrides(modifier: Any, render: bpy.types.RenderSettings) -> Iterator[RenderOverride]:
    if properties := _RESOLUTION_PROPERTIES.get(modifier.type):
        render_value = getattr(modifier, properties.render)
        yield RenderOverride(modifier, properties.viewport, render_value)
        max_level = min(render.simplify_subdivision, render.simplify_subdivision_render)
        if properties.viewport == "levels" and render.use_simplify and max_level < render_value:
            yield RenderOverride(render, "simplify_subdivision", render.simplify_subdivision_render)
    elif modifier.type == "PARTICLE_SYSTEM":
        system = modifier.particle_system
        settings = system.settings
        if settings.render_type in ("OBJECT", "COLLECTION"):
            is_reversible = not is_simulated_particle_system(system) and not system.is_edited
            yield RenderOverride(settings, "display_method", "RENDER", is_reversible)
            yield RenderOverride(settings, "display_percentage", 100, is_reversible)
            if settings.child_type != "NONE":
                yield RenderOverride(settings, "child_percent", settings.rendered_child_count)
