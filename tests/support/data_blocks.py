"""A snapshot of every property of every data-block, found by walking Blender's RNA definitions."""

from tests.support import requirements

bpy = requirements.require_module("bpy")

IGNORED_PROPERTIES = {
    "rna_type",
    "depsgraph",  # Evaluated copies, not user data.
    "execution_time",  # A modifier's profiling result.
    "storage_type",  # Changes when this walk reads the attribute's values.
    "uv_sculpt",  # Reading its brush crashes Blender 4.2.
}
UI_ID_TYPES = {"SCREEN", "WINDOWMANAGER", "WORKSPACE"}
"""The window layout and key maps: they cannot be animated, and are larger than a test scene."""


def snapshot_data_blocks():
    """Return {RNA path: value} for the whole file, including custom properties and embedded data-blocks."""
    values, visited = {}, set()
    for data_block in sorted(bpy.data.user_map(), key=repr):
        if data_block.id_type not in UI_ID_TYPES:
            _visit_struct(data_block, repr(data_block), values, visited)
    return values


def diff_snapshots(before, after):
    """Return {RNA path: (value before, value after)} for the paths whose values differ."""
    return {
        path: (before.get(path), after.get(path))
        for path in sorted(before.keys() | after.keys())
        if before.get(path) != after.get(path)
    }


def _visit_struct(struct, path, values, visited):
    identity = struct.as_pointer(), struct.bl_rna.identifier
    if identity in visited:
        return
    visited.add(identity)
    for definition in struct.bl_rna.properties:
        name = definition.identifier
        if name in IGNORED_PROPERTIES or getattr(definition, "is_deprecated", False):
            continue
        value = getattr(struct, name)
        if definition.type == "COLLECTION":
            values[f"{path}.{name}"] = len(value)
            for index, item in enumerate(value):
                _visit_pointer(item, f"{path}.{name}[{index}]", values, visited)
        elif definition.type == "POINTER":
            _visit_pointer(value, f"{path}.{name}", values, visited)
        else:
            values[f"{path}.{name}"] = _copy_value(value)
    try:
        custom_properties = struct.items()
    except TypeError:  # This type has no custom properties.
        return
    for key, value in custom_properties:
        values[f'{path}["{key}"]'] = type(value).__name__, _copy_value(value)


def _visit_pointer(target, path, values, visited):
    if target is None or (isinstance(target, bpy.types.ID) and not target.is_embedded_data):
        values[path] = repr(target)
    else:
        _visit_struct(target, path, values, visited)


def _copy_value(value):
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if hasattr(value, "__len__") and not isinstance(value, str | bytes | set):
        return [_copy_value(element) for element in value]
    return value
