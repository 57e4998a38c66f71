"""Conversion of custom properties and add-ons' registered properties to typed values."""

import math
from collections.abc import Mapping
from typing import Any

import bpy

from meshpack.core.diagnostics import Diagnostics
from meshpack.model.properties import MAX_PROPERTY_DEPTH, NodeReference, Properties, PropertyValue

from ..materials.names import MaterialNames
from ..scene.custom_properties import list_stored_properties
from ..scene.summary import format_names
from .tree import NodeTree, TreeNode


class _UnsupportedValueError(ValueError):
    """A value that the output formats cannot store."""


class PropertyReader:
    def __init__(self, tree: NodeTree, material_names: MaterialNames) -> None:
        self._tree = tree
        self._material_names = material_names
        self._cache: dict[tuple[Any, TreeNode | None], Properties] = {}
        self._skipped_paths: dict[str, set[str]] = {}
        self._unresolved_names: set[str] = set()

    def read_properties(self, data_block: Any, instancer: TreeNode | None = None) -> Properties:
        """References to objects resolve to the members of the collection instance `instancer` first."""
        if (data_block, instancer) not in self._cache:
            properties = {}
            for name, stored in sorted(list_stored_properties(data_block).items()):
                definition = data_block.bl_rna.properties.get(name)
                is_registered = definition and definition.is_runtime and data_block.is_property_set(name)
                if is_registered and definition.type == "POINTER" and _is_unassigned_group(stored):
                    continue
                try:
                    value = _read_registered(data_block, definition) if is_registered else stored
                    properties[name] = self._convert_value(value, instancer, 1)
                except _UnsupportedValueError as error:
                    self._skipped_paths.setdefault(str(error), set()).add(f'{data_block.name_full}["{name}"]')
            self._cache[data_block, instancer] = properties
        return self._cache[data_block, instancer]

    def report_omissions(self, diagnostics: Diagnostics) -> None:
        for cause, paths in sorted(self._skipped_paths.items()):
            diagnostics.warn(
                f"custom property skipped: {cause}",
                "Change its value, or prefix its name with '_' to exclude it",
                format_names(paths),
                code="unsupported-property",
            )
        if self._unresolved_names:
            diagnostics.notes.append(
                "Custom properties refer to objects that are not exported, so these references are null: "
                + format_names(self._unresolved_names)
            )

    def _convert_value(self, value: Any, instancer: TreeNode | None, depth: int) -> PropertyValue:
        if depth > MAX_PROPERTY_DEPTH:
            raise _UnsupportedValueError(f"its nesting depth exceeds {MAX_PROPERTY_DEPTH}")
        if isinstance(value, float) and not math.isfinite(value):
            raise _UnsupportedValueError(f"it contains {value}: expected finite numbers")
        if isinstance(value, bool | int | float):
            return value
        if isinstance(value, str):
            if "\0" in value or value.encode(errors="replace").decode() != value:
                raise _UnsupportedValueError("it contains a string with NUL or invalid UTF-8")
            return value
        if value is None:
            return NodeReference(-1)
        if isinstance(value, bpy.types.Object):
            if (node := self._tree.find_node_index(value, instancer)) < 0:
                self._unresolved_names.add(value.name_full)
            return NodeReference(node)
        if isinstance(value, bpy.types.Material):
            return self._material_names.get_name(value)
        if isinstance(value, bpy.types.ID):  # `CollectionTable` names a linked collection by `name_full`.
            return value.name_full if isinstance(value, bpy.types.Collection) else value.name
        if isinstance(value, Mapping) or hasattr(value, "to_dict"):
            members = sorted(value.items())
            return {name: self._convert_value(member, instancer, depth + 1) for name, member in members}
        elements = value.to_list() if hasattr(value, "to_list") else value
        return tuple([self._convert_value(element, instancer, depth + 1) for element in elements])


def _is_unassigned_group(stored: Any) -> bool:
    """Blender creates the storage of a registered group whenever a panel or a script reads it."""
    return hasattr(stored, "to_dict") and all(map(_is_unassigned_group, stored.values()))


def _read_registered(struct: Any, definition: Any) -> Any:
    """Return a registered property as plain containers, with defaults for a group's unassigned members."""
    name = definition.identifier
    if definition.type == "COLLECTION":
        return list(map(_read_group, getattr(struct, name))) if struct.is_property_set(name) else []
    if definition.type == "POINTER" and not struct.is_property_set(name):
        return _read_default(definition, ())  # Reading a group would create its storage in the user's file.
    value = getattr(struct, name)
    if isinstance(value, bpy.types.PropertyGroup):
        return _read_group(value)
    return sorted(value) if isinstance(value, set) else value


def _read_group(group: Any) -> dict[str, Any]:
    return {
        definition.identifier: _read_registered(group, definition)
        for definition in _list_members(group, has_name=bool(group.name))
    }


def _read_default(definition: Any, enclosing_types: tuple[str, ...]) -> Any:
    """`enclosing_types` ends the recursion for a group type that contains itself."""
    if definition.type == "COLLECTION":
        return []
    if definition.type == "POINTER":
        group_type = definition.fixed_type
        if (
            not isinstance(group_type, bpy.types.PropertyGroup)
            or _get_type_identifier(group_type) in enclosing_types
        ):
            return None
        return {
            member.identifier: _read_default(member, (*enclosing_types, _get_type_identifier(group_type)))
            for member in _list_members(group_type, has_name=False)
        }
    if definition.type == "ENUM" and definition.is_enum_flag:
        return sorted(definition.default_flag)
    return definition.default_array if getattr(definition, "is_array", False) else definition.default


def _list_members(group_type: Any, has_name: bool) -> list[Any]:
    """Every group inherits a `name` property, which few of them use."""
    return [
        member
        for member in group_type.bl_rna.properties
        if (has_name if member.identifier == "name" else member.is_runtime)
    ]


def _get_type_identifier(struct: Any) -> str:
    return str(struct.bl_rna.identifier)
