"""Dependencies between data-blocks. Parents, constraints, drivers and modifiers are all ID references."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import bpy

from .animation_data import DataBlock

Item = TypeVar("Item")

GEOMETRY_ID_TYPES: Any = {"OBJECT", "MESH", "CURVE", "LATTICE", "ARMATURE", "KEY", "COLLECTION", "NODETREE"}
"""The data-block types through which animation can reach exported geometry."""

_TIME_INDEPENDENT_MODIFIERS = frozenset((
    "BEVEL", "DECIMATE", "EDGE_SPLIT", "MULTIRES", "REMESH", "SKIN", "SOLIDIFY", "SUBSURF", "TRIANGULATE",
    "WEIGHTED_NORMAL", "WELD", "WIREFRAME", "ARRAY", "BOOLEAN", "MIRROR", "SCREW", "UV_PROJECT", "UV_WARP",
))  # fmt: skip
"""Modifiers whose result changes only when one of their inputs changes."""


class DependencyGraph:
    """`exported_objects` and the data-blocks that they depend on, transitively."""

    def __init__(self, exported_objects: Iterable[bpy.types.Object]) -> None:
        self._users = bpy.data.user_map(
            key_types=GEOMETRY_ID_TYPES | {"SCENE"}, value_types=GEOMETRY_ID_TYPES
        )
        dependencies = defaultdict(list)
        for data_block, users in self._users.items():
            for user in users:
                dependencies[user].append(data_block)
        self._members = _find_reachable(exported_objects, dependencies)
        self.data_blocks: list[DataBlock] = sorted(
            self._members, key=lambda data_block: (data_block.id_type, data_block.name_full)
        )
        self.objects = [data_block for data_block in self.data_blocks if data_block.id_type == "OBJECT"]
        self.armatures = [obj for obj in self.objects if obj.type == "ARMATURE"]
        self.shape_keys = [data_block for data_block in self.data_blocks if data_block.id_type == "KEY"]

    def __contains__(self, data_block: DataBlock) -> bool:
        return data_block in self._members

    def find_dependents(self, data_blocks: Iterable[DataBlock]) -> frozenset[DataBlock]:
        """Return `data_blocks` and their transitive users, restricted to the members of this graph."""
        return _find_reachable(data_blocks, self._users) & self._members

    def has_dependents(self, data_block: DataBlock) -> bool:
        return any(user.id_type != "COLLECTION" for user in self._users[data_block])

    def find_dynamic_data_blocks(self) -> frozenset[DataBlock]:
        """Return the data-blocks that can differ from their rest state while no action plays."""
        time_dependent = filter(_may_depend_on_time, self.data_blocks)
        return self.find_dependents([*self.armatures, *self.shape_keys, *time_dependent])


def batch_disjoint(affected_by_item: Mapping[Item, frozenset[DataBlock]]) -> list[list[Item]]:
    """Group the items that affect disjoint data-blocks, so that one depsgraph update serves a whole batch."""
    batches: list[tuple[list[Item], set[DataBlock]]] = []
    for item, affected in affected_by_item.items():
        for items, batch_affected in batches:
            if batch_affected.isdisjoint(affected):
                items.append(item)
                batch_affected.update(affected)
                break
        else:
            batches.append(([item], set(affected)))
    return [items for items, _ in batches]


def is_active_rigid_body(obj: DataBlock) -> bool:
    rigid_body = obj.rigid_body
    return bool(rigid_body and rigid_body.type == "ACTIVE" and rigid_body.enabled)


def _may_depend_on_time(data_block: DataBlock) -> bool:
    if (animation_data := getattr(data_block, "animation_data", None)) and animation_data.drivers:
        return True
    if data_block.id_type != "OBJECT":
        return False
    modifier_types = {modifier.type for modifier in data_block.modifiers}
    return bool(
        data_block.constraints
        or is_active_rigid_body(data_block)
        or modifier_types - _TIME_INDEPENDENT_MODIFIERS
    )


def _find_reachable(
    roots: Iterable[DataBlock], edges: Mapping[DataBlock, Iterable[DataBlock]]
) -> frozenset[DataBlock]:
    visited = set(roots)
    stack = list(visited)
    while stack:
        unvisited = set(edges.get(stack.pop(), ())) - visited
        visited |= unvisited
        stack += unvisited
    return frozenset(visited)
