"""The values that keyed properties have while no clip plays, so that no clip affects another."""

from collections.abc import Mapping
from typing import Any

import bpy

from .actions import ActionBinding
from .animation_data import VISIBILITY_PROPERTIES, get_active_slot
from .properties import PropertyPath
from .snapshot import PropertyValues

_BONE_REST_VALUES = {
    "location": [0, 0, 0],
    "rotation_euler": [0, 0, 0],
    "rotation_quaternion": [1, 0, 0, 0],
    "rotation_axis_angle": [0, 0, 1, 0],
    "scale": [1, 1, 1],
}


def compute_idle_values(
    fcurves_by_binding: Mapping[ActionBinding, Mapping[PropertyPath, list[Any]]],
    user_values: PropertyValues,
    evaluated_values: PropertyValues,
) -> PropertyValues:
    """Return `user_values`, with keyed float components and keyed visibility reset to their defaults.

    `evaluated_values` are the same properties after re-evaluating the current frame. A component that
    differs between the two is an unkeyed edit, and keeps its value from `user_values`.
    """
    idle_values = dict(user_values)
    for binding, fcurves_by_property in fcurves_by_binding.items():
        is_active = binding.slot == get_active_slot(binding.data_block.animation_data)
        start_frame = binding.slot.action.frame_range[0] if is_active else None
        for path, fcurves in fcurves_by_property.items():
            components = _list_components(idle_values[path])
            user_components, evaluated_components = (
                _list_components(user_values[path]),
                _list_components(evaluated_values[path]),
            )
            defaults = _compute_defaults(path, fcurves, start_frame)
            for index, component in enumerate(components):
                if (
                    index in defaults
                    and (isinstance(component, float) or path.name in VISIBILITY_PROPERTIES)
                    and user_components[index] == evaluated_components[index]
                ):
                    components[index] = type(component)(defaults[index])
            idle_values[path] = components if isinstance(user_values[path], list) else components[0]
    return idle_values


def _compute_defaults(path: PropertyPath, fcurves: list[Any], start_frame: float | None) -> dict[int, float]:
    """Return defaults by array index: a bone's rest value, 0 for a shape key, else that at `start_frame`."""
    struct = path.resolve_struct()
    if isinstance(struct, bpy.types.PoseBone) and path.name in _BONE_REST_VALUES and not path.is_custom:
        rest_values = _BONE_REST_VALUES[path.name]
        return {fcurve.array_index: rest_values[fcurve.array_index % len(rest_values)] for fcurve in fcurves}
    if isinstance(struct, bpy.types.ShapeKey) and path.name == "value":
        return {0: 0}
    if start_frame is None:
        return {}
    return {fcurve.array_index: fcurve.evaluate(start_frame) for fcurve in fcurves}


def _list_components(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list) else [value]
