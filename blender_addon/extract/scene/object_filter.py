"""Filtering of the requested objects by render visibility. The dependency graph omits hidden objects."""

from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import Any

import bpy

from .camera_visibility import (
    find_boolean_cutters,
    find_invisible_objects,
    find_masked_objects,
    find_surfaceless_materials,
    get_surfaceless_reason,
)
from .roles import find_collision_only_objects
from .source import get_default_view_layer, iterate_objects, list_background_scenes

RENDER_DISABLED = "disabled for rendering"
INSTANCED_BY_PARENT = "rendered only as instances of the parent"
_COLLISION_ONLY = "collider or trigger"
_BOOLEAN_CUTTER = "Boolean cutter"
_UNUSED_PERSISTENT_ID = 2**31 - 1
MESH_OBJECT_TYPES = frozenset(("MESH", "CURVE", "SURFACE", "FONT", "META"))
"""The object types that Blender evaluates to a mesh."""


class ObjectFilter:
    def __init__(
        self, context: bpy.types.Context, use_selection: bool, collection: bpy.types.Collection | None
    ) -> None:
        scene, view_layer = context.scene, context.view_layer
        assert scene and view_layer
        background_scenes = list_background_scenes(scene)
        root_collections = [source_scene.collection for source_scene in (scene, *background_scenes)]
        self.view_layers = [view_layer, *map(get_default_view_layer, background_scenes)]
        requested_collections = [collection] if collection else root_collections
        self.requested_objects = [
            obj
            for obj in dict.fromkeys(chain(*map(iterate_objects, requested_collections)))
            if not use_selection or obj.select_get(view_layer=view_layer)
        ]
        """The original objects in `collection` and in the selection, whether or not they are exported."""
        self.exclusion_reasons: dict[bpy.types.Object, str] = {}
        """Objects whose mesh is not rendered. Their instances may still be."""

        self._render_enabled = set(self.requested_objects).intersection(
            chain(*map(_iterate_render_enabled_objects, root_collections))
        )
        for obj in self.requested_objects:
            if obj not in self._render_enabled:
                self.exclusion_reasons[obj] = RENDER_DISABLED
            elif (parent := obj.parent) and self._is_instancing_children(parent):
                self.exclusion_reasons[obj] = INSTANCED_BY_PARENT
            elif not _is_self_rendered(obj):
                self.exclusion_reasons[obj] = RENDER_DISABLED
        self.collision_only_objects = find_collision_only_objects()
        """Colliders and triggers that are drawn neither directly nor as the source of an instance."""
        self.exclusion_reasons |= dict.fromkeys(self.collision_only_objects, _COLLISION_ONLY)
        self._list_members = cache(_list_members)

        self._invisible_objects = find_invisible_objects()
        """Objects that a camera sees neither directly nor as the source or the instancer of an instance."""
        self._invisible_instancers = dict.fromkeys(find_boolean_cutters(), _BOOLEAN_CUTTER)
        """Those, and the objects that are invisible only where they are linked to the scene."""
        for layer in self.view_layers:
            self._invisible_instancers |= find_masked_objects(layer)
        self._invisible_instancers |= self._invisible_objects
        for obj, reason in self._invisible_instancers.items():
            self.exclusion_reasons.setdefault(obj, reason)
        self._surfaceless_materials = find_surfaceless_materials()
        self.invisible_sources: dict[bpy.types.Object, str] = {}
        """The source objects of the meshes that `check_surface` has rejected, with the reasons."""

    def is_visible(self, obj: bpy.types.Object) -> bool:
        """Return whether `obj` is visible in the viewport, in the view layer or in a background scene."""
        return any(obj.visible_get(view_layer=view_layer) for view_layer in self.view_layers)

    def check_surface(self, evaluated: bpy.types.Object, source: bpy.types.Object) -> bool:
        """Return whether a camera sees the mesh of `evaluated`, and otherwise record the reason."""
        reason = self._invisible_objects.get(source) if self._invisible_objects else None
        if self._surfaceless_materials and not reason:
            reason = get_surfaceless_reason(evaluated, self._surfaceless_materials)
        if reason:
            self.invisible_sources[source] = reason
        return not reason

    def includes_object(self, obj: bpy.types.Object) -> bool:
        return obj in self._render_enabled and obj not in self.exclusion_reasons

    def includes_instance(
        self, instancer: bpy.types.Object, entry: bpy.types.DepsgraphObjectInstance
    ) -> bool:
        if (
            instancer not in self._render_enabled
            or instancer in self._invisible_instancers
            or self.exclusion_reasons.get(instancer) in (INSTANCED_BY_PARENT, _COLLISION_ONLY)
        ):
            return False
        return instancer.instance_type != "COLLECTION" or self._is_member_rendered(
            instancer, entry.persistent_id
        )

    def _is_instancing_children(self, parent: bpy.types.Object) -> bool:
        return (
            parent in self._render_enabled
            and parent.instance_type in ("VERTS", "FACES")
            and parent.visible_get()
        )

    def _is_member_rendered(self, instancer: bpy.types.Object, persistent_id: Any) -> bool:
        member_indices = list_instance_indices(persistent_id)
        while member_indices and instancer.instance_type == "COLLECTION" and instancer.instance_collection:
            members = self._list_members(instancer.instance_collection)
            member_index = member_indices.pop()
            if member_index >= len(members):  # The nesting depth exceeds the length of `persistent_id`.
                return True
            if (member := members[member_index]) is None:
                return False
            instancer = member
        return bool(member_indices) or _is_self_rendered(instancer)


def _list_members(collection: bpy.types.Collection) -> list[bpy.types.Object | None]:
    """Return the objects in `persistent_id` order, with None for those that are disabled for rendering."""
    render_enabled = set(_iterate_render_enabled_objects(collection))
    return [obj if obj in render_enabled else None for obj in list_collection_objects(collection)]


def list_instance_indices(persistent_id: Any) -> list[int]:
    """Return the index of an instance at every level of instancing, innermost first."""
    return [index for index in persistent_id[:] if index != _UNUSED_PERSISTENT_ID]


def list_collection_objects(collection: bpy.types.Collection) -> list[bpy.types.Object]:
    """Return `collection.all_objects`, in `persistent_id` order."""
    return list(dict.fromkeys(iterate_objects(collection)))


def _iterate_render_enabled_objects(collection: bpy.types.Collection) -> Iterator[bpy.types.Object]:
    """An object is rendered if its `hide_render` is off and any of its collections is rendered."""
    if not collection.hide_render:
        yield from [obj for obj in collection.objects if not obj.hide_render]
        for child in collection.children:
            yield from _iterate_render_enabled_objects(child)


def _is_self_rendered(obj: bpy.types.Object) -> bool:
    """An instancer can be set to render its instances without its mesh."""
    return obj.show_instancer_for_render or (obj.instance_type == "NONE" and not obj.particle_systems)
