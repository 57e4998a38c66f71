"""The Object tab's panel, which marks an object as a collider or a trigger."""

from collections.abc import Mapping
from typing import Any

import bpy
from bpy.props import EnumProperty
from bpy.types import Context, Object, Panel

from meshpack.model.collision_settings import ROLE_KEY, SHAPE_KEY

from ..extract.scene.roles import ROLE_OBJECT_TYPES, read_collision_settings

_AUTO_ITEM = ("AUTO", "Auto", "Derive the value from the object's name or its rigid body settings")
_ROLE_DESCRIPTIONS = {
    "none": "Export no collision shape, regardless of the name and the rigid body settings",
    "collider": "Export a solid collision shape, and do not draw the object",
    "trigger": "Export a volume that detects overlaps, and do not draw the object",
}
_SHAPE_DESCRIPTIONS = {
    "box": "The bounding box, as a center and half extents",
    "sphere": "A center and a radius",
    "capsule": "A center, an axis, a radius and a half height",
    "hull": "The convex hull of the vertices",
    "mesh": "The triangles",
}


class MESHPACK_PT_collision(Panel):
    bl_label = "meshpack Collision"
    bl_space_type = "PROPERTIES"
    bl_region_type = "WINDOW"
    bl_context = "object"
    bl_options = {"DEFAULT_CLOSED"}  # noqa: RUF012

    @classmethod
    def poll(cls, context: Context) -> bool:
        obj = context.object
        return obj is not None and obj.type in ROLE_OBJECT_TYPES and obj.instance_type != "COLLECTION"

    def draw(self, context: Context) -> None:
        obj, layout = context.object, self.layout
        assert obj and layout
        layout.use_property_split = True
        layout.prop(obj, "meshpack_collision_role")
        if settings := read_collision_settings(obj):
            layout.prop(obj, "meshpack_collision_shape")
            visibility = "also drawn" if settings.is_drawn else "not drawn"
            layout.label(text=f"{settings.role.title()}, {visibility}", icon="INFO")


def _make_enum_property(label: str, key: str, descriptions: Mapping[str, str]) -> Any:
    """Return an enum property without storage, which reads and writes the custom property `key`."""
    values = [None, *descriptions]

    def get_item_index(obj: Object) -> int:
        return values.index(obj[key]) if obj.get(key) in values[1:] else 0

    def set_item_index(obj: Object, item_index: int) -> None:
        obj.pop(key, None)
        if item_index:
            obj[key] = values[item_index]

    items = [_AUTO_ITEM, *((value.upper(), value.title(), text) for value, text in descriptions.items())]
    return EnumProperty(items=items, name=label, options=set(), get=get_item_index, set=set_item_index)


def register() -> None:
    object_type: Any = Object
    object_type.meshpack_collision_role = _make_enum_property("Role", ROLE_KEY, _ROLE_DESCRIPTIONS)
    object_type.meshpack_collision_shape = _make_enum_property("Shape", SHAPE_KEY, _SHAPE_DESCRIPTIONS)
    bpy.utils.register_class(MESHPACK_PT_collision)


def unregister() -> None:
    bpy.utils.unregister_class(MESHPACK_PT_collision)
    object_type: Any = Object
    del object_type.meshpack_collision_role, object_type.meshpack_collision_shape
