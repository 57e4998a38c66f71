"""Render state overrides, stored as custom properties of a material.

They must apply in a Blender without the add-on. From Blender 5.0, registered properties are unreadable there.
"""

import bpy

STATE_DESCRIPTIONS = {
    "alpha_blending": "Blend fragments with the framebuffer according to their alpha",
    "depth_test": "Discard fragments that fail the depth test",
    "depth_write": "Write the depth of fragments to the depth buffer",
    "face_culling": "Cull back faces",
}


def get_overrides(material: bpy.types.Material) -> dict[str, bool]:
    original = material.original or material  # Setting a custom property does not update an evaluated copy.
    values = {state: original.get(_get_property_key(state)) for state in STATE_DESCRIPTIONS}
    return {state: bool(value) for state, value in values.items() if isinstance(value, int | float)}


def set_override(material: bpy.types.Material, state: str, is_enabled: bool | None) -> None:
    """Override `state`, or remove the override if `is_enabled` is None."""
    material.pop(_get_property_key(state), None)
    if is_enabled is not None:
        material[_get_property_key(state)] = is_enabled


def _get_property_key(state: str) -> str:
    return f"meshpack_{state}"
