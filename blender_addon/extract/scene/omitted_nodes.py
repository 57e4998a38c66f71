"""The note about the data that only `--transforms hierarchy` exports."""

from collections import Counter
from collections.abc import Container

import bpy

from meshpack.core.formatting import format_count

from .context import ExportContext
from .custom_properties import list_stored_properties
from .roles import list_marked_objects, read_collision_settings

_NOUNS = {
    "EMPTY": ("empty", "empties"),
    "CAMERA": ("camera", "cameras"),
    "LIGHT": ("light", "lights"),
    "CURVE": ("curve", "curves"),
}


def note_omitted_nodes(export_context: ExportContext, drawn_objects: Container[bpy.types.Object]) -> None:
    object_filter, objects = export_context.object_filter, export_context.object_filter.requested_objects
    candidates = objects if export_context.scene.rigidbody_world else list_marked_objects()
    colliders = set(filter(read_collision_settings, candidates))
    collider_count = len(colliders.intersection(objects)) if colliders else 0
    type_counts = Counter[str](
        object_type
        for obj in objects
        if (object_type := obj.type) in _NOUNS
        and obj not in colliders
        and obj not in drawn_objects
        and obj.instance_type == "NONE"
        and object_filter.is_visible(obj)
    )
    # The unbound method avoids an RNA lookup per object.
    has_properties = any(map(list_stored_properties, filter(bpy.types.Object.keys, objects)))
    omissions = [format_count(type_counts[key], *nouns) for key, nouns in _NOUNS.items() if type_counts[key]]
    if collider_count:
        omissions.append(format_count(collider_count, "collision shape"))
    if has_properties or list_stored_properties(export_context.scene):
        omissions.append("custom properties")
    if omissions:
        export_context.diagnostics.notes.append(
            f"Not exported: {', '.join(omissions)}. "
            "Set transforms to HIERARCHY (--transforms hierarchy) to include them"
        )
