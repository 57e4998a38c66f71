"""Protection of the values that Blender overwrites when it evaluates animation.

Evaluation writes every F-curve and driver result back to the original data-block, which discards unkeyed
edits. A frame change also switches `scene.camera` to the camera of the current timeline marker.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import bpy

from .animation_data import (
    iterate_animated_data_blocks,
    iterate_nla_strips,
    list_action_slots,
    list_assigned_slots,
)
from .properties import PropertyPath, parse_property_path

PropertyValues = dict[PropertyPath, Any]


def read_keyed_values(scene: bpy.types.Scene) -> PropertyValues:
    """Read the active camera, and every property in the file that an assigned action or NLA strip keys."""
    paths: list[PropertyPath | None] = [PropertyPath(scene, "", "camera")]
    for data_block in iterate_animated_data_blocks():
        slots = list_assigned_slots(data_block)
        if suspended_action := data_block.animation_data.action_tweak_storage:  # Set in NLA tweak mode.
            slots += list_action_slots(suspended_action)
        data_paths = [fcurve.data_path for slot in slots for fcurve in slot.list_fcurves()]
        for strip in iterate_nla_strips(data_block.animation_data):
            data_paths += [f"{strip.path_from_id()}.{fcurve.data_path}" for fcurve in strip.fcurves]
        paths += [parse_property_path(data_block, data_path) for data_path in dict.fromkeys(data_paths)]
    return {path: path.read_value() for path in paths if path}


def read_driven_values() -> PropertyValues:
    """Read every property in the file that has a driver."""
    paths = (
        parse_property_path(data_block, driver.data_path)
        for data_block in iterate_animated_data_blocks()
        for driver in data_block.animation_data.drivers
    )
    return {path: path.read_value() for path in paths if path}


def write_values(values: Mapping[PropertyPath, Any]) -> bool:
    """Assign the `values` that differ from the current ones. Return whether there were any."""
    assigned = [path for path, value in values.items() if path.write_value(value)]
    for path in assigned:  # A value may have been clamped to a limit that was restored after it.
        path.write_value(values[path])
    return bool(assigned)


def restore_values(values: Mapping[PropertyPath, Any], view_layer: bpy.types.ViewLayer) -> None:
    view_layer.update()  # A pending animation update would otherwise overwrite the restored values.
    if write_values(values):
        view_layer.update()


@contextmanager
def preserve_keyed_values(context: bpy.types.Context) -> Iterator[None]:
    """On exit, restore the keyed properties that evaluation has overwritten."""
    assert context.scene and context.view_layer
    context.view_layer.update()
    values = read_keyed_values(context.scene) if bpy.data.actions else {}
    try:
        yield
    finally:
        restore_values(values, context.view_layer)
