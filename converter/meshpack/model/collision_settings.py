"""The names and custom properties that mark an object as a collider or a trigger."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # It imports NumPy, which registering the add-on's panel must not.
    from .components import ColliderShape, Role

ROLE_KEY, SHAPE_KEY = "meshpack_role", "meshpack_shape"
ROLES: "tuple[Role, ...]" = ("collider", "trigger")
SHAPES: "tuple[ColliderShape, ...]" = ("box", "sphere", "capsule", "hull", "mesh")

BOX_PREFIX = "UBX_"
PREFIX_SHAPES: "dict[str, ColliderShape]" = {
    BOX_PREFIX: "box",
    "USP_": "sphere",
    "UCP_": "capsule",
    "UCX_": "hull",
}
_SUFFIX_PATTERN = re.compile(r"-(?P<convex>conv)?col(?P<only>only)?(?:\.\d+)?$")


@dataclass(frozen=True)
class CollisionSettings:
    role: "Role"
    shape: "ColliderShape"
    is_drawn: bool


def parse_collider_name(name: str) -> CollisionSettings | None:
    if shape := PREFIX_SHAPES.get(name[:4]):
        return CollisionSettings("collider", shape, is_drawn=False)
    if suffix := _SUFFIX_PATTERN.search(name):
        return CollisionSettings("collider", "hull" if suffix["convex"] else "mesh", not suffix["only"])
    return None


def apply_overrides(
    inferred: CollisionSettings | None, role_name: object, shape_name: object
) -> CollisionSettings | None:
    """`role_name` and `shape_name` are the values of `ROLE_KEY` and `SHAPE_KEY`. Invalid ones are ignored."""
    if role_name == "none":
        return None
    shape = next((shape for shape in SHAPES if shape == shape_name), inferred and inferred.shape)
    if role := next((role for role in ROLES if role == role_name), None):
        return CollisionSettings(role, shape or ("hull" if role == "trigger" else "mesh"), is_drawn=False)
    return inferred and CollisionSettings(inferred.role, shape or inferred.shape, inferred.is_drawn)
