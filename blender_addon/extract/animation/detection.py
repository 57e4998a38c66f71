"""Detection of the skins and actions that an export without the `animation` option omits."""

import bpy

from meshpack.core.diagnostics import Diagnostics

from ..scene.object_filter import MESH_OBJECT_TYPES
from .animation_data import DataBlock, list_assigned_slots
from .dependency_graph import GEOMETRY_ID_TYPES


def note_omitted_animation(
    use_selection: bool, collection: bpy.types.Collection | None, diagnostics: Diagnostics
) -> None:
    """Add a note if an exported object depends on an armature or an action."""
    if not bpy.data.actions and not bpy.data.armatures:
        return
    frontier = {
        data_block
        for data_block in (*bpy.data.objects, *bpy.data.shape_keys)
        if list_assigned_slots(data_block) or getattr(data_block, "type", None) == "ARMATURE"
    }
    visited = set(frontier)
    members = None if collection is None else set(collection.all_objects)
    # Breadth-first search from the animated data-blocks: a full user map is slow with many static objects.
    while frontier:
        names = [obj.name_full for obj in frontier if _is_exported_object(obj, use_selection, members)]
        if names:
            diagnostics.notes.append(
                f"'{min(names)}' is skinned or animated, but only the current pose was exported. "
                "Enable Animation (--animation) to export skins, clips and morph targets"
            )
            return
        users = bpy.data.user_map(subset=list(frontier), value_types=GEOMETRY_ID_TYPES)
        frontier = set().union(*users.values()) - visited
        visited |= frontier


def _is_exported_object(data_block: DataBlock, use_selection: bool, members: set[DataBlock] | None) -> bool:
    return (
        data_block.id_type == "OBJECT"
        and (data_block.type in MESH_OBJECT_TYPES or data_block.instance_type != "NONE")
        and data_block.visible_get()
        and not data_block.hide_render
        and (not use_selection or data_block.select_get())
        and (members is None or data_block in members)
    )
