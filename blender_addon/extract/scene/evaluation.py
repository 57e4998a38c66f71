"""Temporary changes of mode and modifier settings that make Blender evaluate the geometry to export."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, cast

import bpy

from .render_settings import list_render_overrides


@contextmanager
def prepare_evaluation(context: bpy.types.Context, use_render_settings: bool) -> Iterator[None]:
    """Every change is reverted on exit."""
    scene, view_layer = context.scene, context.view_layer
    assert scene and view_layer
    with ExitStack() as undo_stack:
        # Modes belong to objects, but are entered in the window's view layer, which may not be exported.
        window_layer = context.window.view_layer if context.window else view_layer
        if (active_object := window_layer.objects.active) and _requires_object_mode(active_object):
            _enter_object_mode(window_layer, active_object, undo_stack)
        if use_render_settings:
            undo_stack.callback(view_layer.update)
            _apply_render_settings(scene, undo_stack)
        yield


def _apply_render_settings(scene: bpy.types.Scene, undo_stack: ExitStack) -> None:
    """A render dependency graph would need a camera, run render handlers and replace the Render Result."""
    for obj in bpy.data.objects:  # Objects outside `scene` can be instanced in it.
        for override in list_render_overrides(obj, scene):
            if override.is_reversible:
                owner, name = override.owner, override.property_name
                undo_stack.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, override.value)


def _requires_object_mode(active_object: bpy.types.Object) -> bool:
    """Edit Mode skips some modifiers, shape keys and poses. Sculpt Mode stores detail outside the mesh."""
    if active_object.mode not in ("EDIT", "SCULPT", "PARTICLE_EDIT"):
        return False
    if active_object.mode != "EDIT":
        return bool(active_object.modifiers) or active_object.use_dynamic_topology_sculpting
    return active_object.type != "MESH" or any(
        obj.modifiers or obj.data.shape_keys
        for obj in bpy.data.objects
        if isinstance(obj.data, bpy.types.Mesh) and obj.data.is_editmode
    )


def _enter_object_mode(
    view_layer: bpy.types.ViewLayer, active_object: bpy.types.Object, undo_stack: ExitStack
) -> None:
    previous_mode, operator = active_object.mode, cast(Any, bpy.ops.object.mode_set)
    objects_in_mode = {obj for obj in view_layer.objects if obj.mode == previous_mode}

    def set_mode(mode: str) -> None:
        with bpy.context.temp_override(scene=view_layer.id_data, view_layer=view_layer):
            operator(mode=mode)

    def restore_mode() -> None:
        """`mode_set` applies to the selected objects, so temporarily select exactly `objects_in_mode`."""
        toggled_objects = objects_in_mode ^ set(view_layer.objects.selected)
        for obj in toggled_objects:
            obj.select_set(obj in objects_in_mode, view_layer=view_layer)
        set_mode(mode=previous_mode)
        for obj in toggled_objects:
            obj.select_set(obj not in objects_in_mode, view_layer=view_layer)

    if operator.poll():  # False if the active object was disabled after it entered the mode.
        set_mode(mode="OBJECT")
        undo_stack.callback(restore_mode)
