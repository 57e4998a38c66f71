"""Reading and writing the properties that F-curves target."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, cast

import bpy
from mathutils import Color, Euler, Matrix, Quaternion, Vector

from .animation_data import DataBlock

_ARRAY_TYPES = (bpy.types.bpy_prop_array, Color, Euler, Matrix, Quaternion, Vector)
_LAST_PATH_SEGMENT = re.compile(r'(?:\["(?P<key>(?:[^"\\]|\\.)*)"\]|(?<!\w)(?P<name>\w+))(?:\[\d+\])?$')


@dataclass(frozen=True)
class PropertyPath:
    """One RNA property or custom property.

    The path is resolved on every access, because a mode switch reallocates vertices, splines and bones.
    """

    data_block: DataBlock
    struct_path: str
    """The RNA path from `data_block` to the struct that has the property. Empty for the data-block itself."""
    name: str
    is_custom: bool = False

    def resolve_struct(self) -> Any:
        return self.data_block.path_resolve(self.struct_path) if self.struct_path else self.data_block

    def read_value(self) -> Any:
        """Return a copy of the value. Arrays, vectors and matrices become lists."""
        struct = self.resolve_struct()
        return _copy_value(struct[self.name] if self.is_custom else getattr(struct, self.name))

    def write_value(self, value: Any) -> bool:
        """Assign `value` unless the property already has it. Return whether it was assigned."""
        if self.read_value() == value:
            return False
        if self.is_custom:
            self.resolve_struct()[self.name] = value
            self.data_block.update_tag()  # Custom properties have no update callback.
        else:
            setattr(self.resolve_struct(), self.name, value)
        return True


def parse_property_path(data_block: DataBlock, data_path: str) -> PropertyPath | None:
    """Return None unless `data_path` names a writable property. A deleted bone leaves such F-curves."""
    segment = _LAST_PATH_SEGMENT.search(data_path)
    if not segment or not can_resolve_path(data_block, data_path):
        return None
    struct_path = data_path[: segment.start()].removesuffix(".")
    if not segment["name"]:
        return PropertyPath(data_block, struct_path, bpy.utils.unescape_identifier(segment["key"]), True)
    path = PropertyPath(data_block, struct_path, segment["name"])
    return None if path.resolve_struct().bl_rna.properties[path.name].is_readonly else path


def group_fcurves_by_property(data_block: DataBlock, fcurves: Iterable[Any]) -> dict[PropertyPath, list[Any]]:
    """Group the F-curves that have an effect: those that are not muted, empty or unresolvable."""
    by_data_path: dict[str, list[Any]] = {}
    for fcurve in fcurves:
        if not fcurve.mute and not fcurve.is_empty:
            by_data_path.setdefault(fcurve.data_path, []).append(fcurve)
    return {
        path: group
        for data_path, group in by_data_path.items()
        if (path := parse_property_path(data_block, data_path))
    }


def can_resolve_path(data_block: DataBlock, data_path: str) -> bool:
    try:
        data_block.path_resolve(data_path)
    except ValueError:
        return False
    return True


def _copy_value(value: Any) -> Any:
    if hasattr(value, "to_list"):  # An array custom property.
        return value.to_list()
    if isinstance(value, _ARRAY_TYPES):
        return [_copy_value(element) for element in cast(Any, value)[:]]
    return value
