"""The cameras, lights, curves and colliders of nodes. Instances of one object share its components."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

from meshpack.model.collision_settings import BOX_PREFIX
from meshpack.model.components import Collider
from meshpack.model.hierarchy import Hierarchy

from ..scene.context import ExportContext
from ..scene.roles import read_collision_settings
from ..scene.summary import format_names
from .cameras import read_camera
from .colliders import read_collider
from .curves import read_curve
from .lights import read_light
from .tree import NodeTree

Component = TypeVar("Component")


def add_components(export_context: ExportContext, tree: NodeTree, hierarchy: Hierarchy) -> Hierarchy:
    depsgraph = export_context.context.evaluated_depsgraph_get()
    meters_per_unit = export_context.meters_per_unit
    objects: dict[int, Any] = {
        index: node.obj for index, node in enumerate(tree.nodes) if node.obj and node.has_content
    }

    def read_components(object_type: str, read_component: Callable[[Any], Component]) -> dict[int, Component]:
        read_cached = cache(read_component)
        return {index: read_cached(obj) for index, obj in objects.items() if obj.type == object_type}

    cameras = read_components(
        "CAMERA", lambda obj: read_camera(obj.evaluated_get(depsgraph).data, obj.name_full, export_context)
    )
    scene_camera = export_context.scene.camera
    active_camera = tree.find_node_index(scene_camera, None) if scene_camera else -1
    hierarchy = replace(
        _add_colliders(export_context, objects, hierarchy),
        cameras=cameras,
        active_camera=active_camera if active_camera in cameras else -1,
        lights=read_components(
            "LIGHT", lambda obj: read_light(obj.evaluated_get(depsgraph), meters_per_unit)
        ),
    )
    curves = read_components("CURVE", lambda obj: read_curve(obj.data, meters_per_unit))
    return replace(hierarchy, curves={index: curve for index, curve in curves.items() if curve.splines})


def _add_colliders(export_context: ExportContext, objects: dict[int, Any], hierarchy: Hierarchy) -> Hierarchy:
    depsgraph = export_context.context.evaluated_depsgraph_get()
    read_settings = cache(read_collision_settings)
    shared_colliders: dict[Hashable, Collider | None] = {}
    roles, colliders, shapeless_names = {}, {}, set()
    for index, obj in objects.items():
        if not (settings := read_settings(obj)):
            continue
        evaluated = obj.evaluated_get(depsgraph)
        # The name's prefix affects the fit of a box.
        key = (evaluated.data if obj.type == "MESH" else obj), settings.shape, obj.name.startswith(BOX_PREFIX)
        if key not in shared_colliders:
            shared_colliders[key] = read_collider(evaluated, settings.shape, export_context.meters_per_unit)
        if collider := shared_colliders[key]:
            roles[index], colliders[index] = settings.role, collider
        else:
            shapeless_names.add(obj.name_full)
    if shapeless_names:
        export_context.diagnostics.warn(
            "marked as a collider or trigger but has no geometry, so its node has no role",
            "Add faces to the mesh, or set the empty's Display As to Cube or Sphere",
            format_names(shapeless_names),
            code="collider-without-shape",
        )
    return replace(hierarchy, roles=roles, colliders=colliders)
