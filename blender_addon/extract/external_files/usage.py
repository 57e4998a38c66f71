"""The data-blocks, modifiers and geometry nodes that the evaluation of a set of objects uses."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import bpy

_UNTRAVERSED_TYPES = frozenset(("SCENE", "WORLD", "CAMERA", "LIGHT", "SPEAKER", "LIBRARY"))
"""Their references affect no mesh. A driver that targets the scene does not use every object in it."""


class DataBlockUsage:
    """Searches from a data-block through its users, so the cost is small if few data-blocks have files."""

    def __init__(self, is_exported: Callable[[Any], bool], use_render_modifiers: bool) -> None:
        self.users: dict[Any, set[Any]] = bpy.data.user_map()
        self._is_exported = is_exported
        self._visibility_property = "show_render" if use_render_modifiers else "show_viewport"
        self._results: dict[Any, bool] = {}
        self._get_inactive_references = cache(self._find_inactive_references)

    def is_used(self, block: Any) -> bool:
        """Return whether `block` is an exported object, or is transitively referenced by one."""
        visited, pending = {block}, [iter([block])]
        while pending:
            current = next(pending[-1], None)
            if current is None:
                pending.pop()
            elif self._results.get(current) or (current.id_type == "OBJECT" and self._is_exported(current)):
                self._results[block] = True
                return True
            elif current not in self._results:
                visited.add(current)
                pending.append(user for user in self._list_users(current) if user not in visited)
        self._results |= dict.fromkeys(visited, False)
        return False

    def is_geometry_image(self, image: bpy.types.Image) -> bool:
        """Return whether a used texture, geometry node or modifier input reads `image`."""
        return any(
            self.is_used(user)
            for user in self._list_users(image)
            if user.id_type in ("TEXTURE", "OBJECT") or isinstance(user, bpy.types.GeometryNodeTree)
        )

    def list_enabled_modifiers(self, obj: bpy.types.Object) -> list[Any]:
        return [modifier for modifier in obj.modifiers if getattr(modifier, self._visibility_property)]

    def _list_users(self, block: Any) -> Iterator[Any]:
        for user in self.users.get(block, ()):
            if user.id_type not in _UNTRAVERSED_TYPES and block not in self._get_inactive_references(user):
                yield user

    def _find_inactive_references(self, block: Any) -> set[Any]:
        """Return the data-blocks that `block` references but does not evaluate."""
        if isinstance(block, bpy.types.GeometryNodeTree):
            return _find_unused_references(block.nodes, find_connected_nodes(block))
        if block.id_type != "OBJECT":
            return set()
        if block.type == "EMPTY" and block.data:  # A reference image.
            return {block.data}
        return _find_unused_references(
            block.modifiers, [*self.list_enabled_modifiers(block), *block.constraints]
        )


def get_modifier_input(modifier: Any, identifier: str) -> Any:
    """Return the value of a Geometry Nodes modifier's input socket, or None."""
    if hasattr(modifier, "properties"):  # Earlier versions store the inputs as custom properties.
        return getattr(getattr(modifier.properties.inputs, identifier, None), "value", None)
    return modifier.get(identifier)


def find_connected_nodes(tree: Any) -> list[Any]:
    """Return the unmuted nodes that a Group Output node depends on."""
    sources = defaultdict(list)
    for link in tree.links:
        if not link.is_muted:
            sources[link.to_node].append(link.from_node)
    for node in tree.nodes:
        if zone_output := getattr(node, "paired_output", None):
            sources[zone_output].append(node)
    connected = {node for node in tree.nodes if node.type == "GROUP_OUTPUT"}
    pending = list(connected)
    while pending:
        new_nodes = set(sources[pending.pop()]) - connected
        connected |= new_nodes
        pending += new_nodes
    return [node for node in connected if not node.mute]


def _find_unused_references(structs: Iterable[Any], used_structs: list[Any]) -> set[Any]:
    """Return the data-blocks that `structs` reference and `used_structs` do not."""
    unused = {block for struct in set(structs).difference(used_structs) for block in _list_references(struct)}
    if unused:
        unused -= {block for struct in used_structs for block in _list_references(struct)}
    # An object is also referenced as a parent or by a driver, which these structs do not show.
    return {block for block in unused if block.id_type != "OBJECT"}


def _list_references(struct: Any) -> Iterator[Any]:
    """Yield the data-blocks that a modifier, constraint or node references."""
    values = [getattr(struct, name) for name in list_pointer_properties(struct.bl_rna)]
    if isinstance(struct, bpy.types.Node):
        values += [getattr(socket, "default_value", None) for socket in struct.inputs]
    elif tree := getattr(struct, "node_group", None):
        sockets = (item for item in tree.interface.items_tree if item.item_type == "SOCKET")
        values += [get_modifier_input(struct, socket.identifier) for socket in sockets]
    return (value for value in values if isinstance(value, bpy.types.ID))


@cache
def list_pointer_properties(rna_type: Any) -> list[str]:
    return [prop.identifier for prop in rna_type.properties if prop.type == "POINTER"]
