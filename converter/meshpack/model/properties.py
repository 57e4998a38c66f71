"""Typed custom properties."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

MAX_PROPERTY_DEPTH = 32
"""The nesting limit of groups and arrays. The members of a root group are at depth 1."""
REFERENCE_KEY = "$node"
"""The only key of a node reference in JSON."""


@dataclass(frozen=True)
class NodeReference:
    node: int
    """A row of the `NodeTable`, or -1 for a null reference."""


PropertyValue: TypeAlias = (
    "bool | int | float | str | NodeReference | tuple[PropertyValue, ...] | Mapping[str, PropertyValue]"
)
"""An integer fits int64, a float is finite, and a string or key has no NUL. A tuple is an array."""

Properties: TypeAlias = Mapping[str, PropertyValue]
"""A group of properties, by name."""


def remap_references(properties: Properties, remap_node: Callable[[int], int]) -> Properties:
    """Return `properties` with `remap_node` applied to every reference that is not null."""
    return {name: _remap_value(value, remap_node) for name, value in properties.items()}


def _remap_value(value: PropertyValue, remap_node: Callable[[int], int]) -> PropertyValue:
    if isinstance(value, NodeReference):
        return NodeReference(remap_node(value.node)) if value.node >= 0 else value
    if isinstance(value, tuple):
        return tuple(_remap_value(element, remap_node) for element in value)
    return remap_references(value, remap_node) if isinstance(value, Mapping) else value
