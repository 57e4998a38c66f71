"""Enumeration of the user's properties of a data-block."""

import re
from typing import Any

_INTERNAL_NAME_PATTERN = re.compile(
    r"_.*|meshpack_.*|cycles(_curves|_visibility)?|hydra_storm|(active_)?selection_sets?"
    r"|glTF2ExportSettings|gltf2_.*|gltf_action_filter.*|rigify_.*|rig_id|rig_ui"
    r"|NW[A-Z]\w*|vr_(actions|landmarks|captures)(_.*)?|addon_copy_global_transform_.*"
)
"""The properties of Blender, its bundled add-ons and meshpack. Blender does not record who registered one."""


def list_stored_properties(data_block: Any) -> dict[str, Any]:
    """Return the raw values of custom properties, and of add-ons' properties that were assigned a value."""
    # From Blender 5.0, the values of registered properties are stored separately.
    get_registered = getattr(data_block, "bl_system_properties_get", None)
    registered = get_registered() if get_registered else None
    items = [*(() if registered is None else registered.items()), *data_block.items()]
    return {name: value for name, value in items if not _INTERNAL_NAME_PATTERN.fullmatch(name)}
