"""Classification of objects as colliders and triggers, by custom property, name or rigid body settings.

The Object panel stores custom properties, because they are also readable in a Blender without the add-on.
"""

from typing import TYPE_CHECKING, Any

import bpy

from meshpack.model.collision_settings import (
    PREFIX_SHAPES,
    ROLE_KEY,
    SHAPE_KEY,
    CollisionSettings,
    apply_overrides,
    parse_collider_name,
)

if TYPE_CHECKING:  # The model imports NumPy, which registering the panel must not.
    from meshpack.model.components import ColliderShape

ROLE_OBJECT_TYPES = frozenset(("MESH", "EMPTY", "CURVE", "SURFACE", "FONT"))
_RIGID_BODY_SHAPES: "dict[str, ColliderShape]" = {
    "BOX": "box",
    "SPHERE": "sphere",
    "CAPSULE": "capsule",
    "CYLINDER": "hull",
    "CONE": "hull",
    "CONVEX_HULL": "hull",
    "MESH": "mesh",
}
"""COMPOUND is absent: the children of such a body have the shapes."""


def read_collision_settings(obj: bpy.types.Object) -> CollisionSettings | None:
    """Return None if the original object `obj` has no role. The panel's settings take precedence."""
    inferred, role_name = _infer_collision_settings(obj), obj.get(ROLE_KEY)
    if inferred is None and role_name is None:
        return None
    if obj.type not in ROLE_OBJECT_TYPES or obj.instance_type == "COLLECTION":
        return None
    return apply_overrides(inferred, role_name, obj.get(SHAPE_KEY))


def find_collision_only_objects() -> set[bpy.types.Object]:
    """Return the objects whose geometry is never drawn, in any `transforms` mode."""
    return {
        obj
        for obj in list_marked_objects()
        if (settings := read_collision_settings(obj)) and not settings.is_drawn
    }


def list_marked_objects() -> list[bpy.types.Object]:
    """Return candidates for a role by name or custom property, without a slow RNA lookup per object."""
    objects: Any = bpy.data.objects
    return [
        obj for name, obj in objects.items() if name[:4] in PREFIX_SHAPES or "col" in name or ROLE_KEY in obj
    ]


def _infer_collision_settings(obj: bpy.types.Object) -> CollisionSettings | None:
    if settings := parse_collider_name(obj.name):
        return settings
    if (rigid_body := obj.rigid_body) and (shape := _RIGID_BODY_SHAPES.get(rigid_body.collision_shape)):
        return CollisionSettings("collider", shape, is_drawn=True)
    return None
