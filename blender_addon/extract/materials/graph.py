"""Link resolution in a node tree: through groups, reroutes, muted nodes and constant switches."""

from dataclasses import dataclass
from typing import Any

import bpy

Node = Any
Socket = Any
"""Blender's type stubs describe one version, and cannot narrow a node or a socket by its `type`."""

_SWITCH_TYPES = ("SWITCH", "INDEX_SWITCH", "MENU_SWITCH")


@dataclass(frozen=True, eq=False)
class GroupCall:
    """One evaluation of a node group. Group nodes with the same tree and arguments share one instance."""

    node: Node
    caller: "GroupCall | None"


@dataclass(frozen=True)
class SocketRef:
    socket: Socket
    call: GroupCall | None = None
    """The call that entered the socket's tree, or None for the material's tree."""


@dataclass(frozen=True)
class _Origin:
    """The end of a chain of links: a node output, or an unlinked input."""

    ref: SocketRef
    socket_types: tuple[str, ...]
    """The implicit conversions along the chain, downstream first."""


class NodeGraph:
    """Caches links and sockets, because Blender searches the whole tree on every access."""

    def __init__(self) -> None:
        self._links: dict[object, dict[Socket, Socket]] = {}
        self._inputs: dict[Node, dict[str, Socket]] = {}
        self._origins: dict[SocketRef, _Origin] = {}
        self._calls: dict[object, GroupCall] = {}
        self._group_outputs: dict[object, Node] = {}

    def get_inputs(self, node: Node) -> dict[str, Socket]:
        """Return the input sockets by identifier, which is independent of the language and the version."""
        if node not in self._inputs:
            self._inputs[node] = {socket.identifier: socket for socket in node.inputs}
        return self._inputs[node]

    def find_source(self, ref: SocketRef) -> SocketRef | None:
        """Return the output, or the forwarding input, that supplies input `ref`. None if it is unlinked."""
        output = self._find_linked_output(ref.socket)
        if output is None:
            return None
        node, call = output.node, ref.call
        if node.type == "GROUP_INPUT" and call:
            argument = self.get_inputs(call.node).get(output.identifier)
            return argument and SocketRef(argument, call.caller)
        if node.type == "GROUP" and node.node_tree:
            group_output = self._find_group_output(node.node_tree)
            if result := group_output and self.get_inputs(group_output).get(output.identifier):
                return SocketRef(result, self._intern_call(node, call))
        if node.type in _SWITCH_TYPES and output.identifier == "Output":
            selector = self._find_origin(SocketRef(node.inputs[0], call)).ref.socket
            if not selector.is_output and (selected := _select_switch_input(node, selector.default_value)):
                return SocketRef(selected, call)
        return SocketRef(output, call)

    def is_computed(self, ref: SocketRef) -> bool:
        """Return whether a node's output supplies input `ref`, as opposed to a socket's default value."""
        return bool(self._find_origin(ref).ref.socket.is_output)

    def _intern_call(self, node: Node, caller: GroupCall | None) -> GroupCall:
        """Share equal calls: n nested groups that call the next one twice would need 2**n evaluations."""
        arguments = (self._get_argument_key(SocketRef(socket, caller)) for socket in node.inputs)
        return self._calls.setdefault((node.node_tree, *arguments), GroupCall(node, caller))

    def _get_argument_key(self, ref: SocketRef) -> object:
        """Return a key that is equal only for inputs that evaluate to the same value."""
        origin = self._find_origin(ref)
        socket = origin.ref.socket
        if not socket.is_output:
            value: Any = getattr(socket, "default_value", None)
            return origin.socket_types, tuple(value) if hasattr(value, "__len__") else value
        depends_on_call = any(map(self._find_linked_output, socket.node.inputs))
        return origin.socket_types, origin.ref if depends_on_call else socket

    def _find_origin(self, ref: SocketRef) -> _Origin:
        chain = []
        while ref not in self._origins:
            if not ref.socket.is_output and (source := self.find_source(ref)):
                chain.append(ref)
                ref = source
            else:
                self._origins[ref] = _Origin(ref, (ref.socket.type,))
        origin = self._origins[ref]
        for downstream in reversed(chain):
            if downstream.socket.type != origin.socket_types[0]:
                origin = _Origin(origin.ref, (downstream.socket.type, *origin.socket_types))
            self._origins[downstream] = origin
        return origin

    def _find_group_output(self, tree: Any) -> Node:
        if tree not in self._group_outputs:
            nodes = (node for node in tree.nodes if node.type == "GROUP_OUTPUT")
            self._group_outputs[tree] = max(nodes, key=lambda node: node.is_active_output, default=None)
        return self._group_outputs[tree]

    def _find_linked_output(self, socket: Socket) -> Socket | None:
        tree = socket.id_data
        if tree not in self._links:
            self._links[tree] = {
                link.to_socket: link.from_socket
                for link in tree.links
                if link.is_valid and not link.is_muted and link.from_socket.enabled
            }
        links = self._links[tree]
        output = links.get(socket)
        while output and (output.node.mute or output.node.type == "REROUTE"):
            output = links.get(_find_bypass_input(output))
        return output


def get_node_tree(material: bpy.types.Material) -> Any:
    """Return None if `material` does not use nodes. `use_nodes` is deprecated from Blender 5.0."""
    return material.node_tree if bpy.app.version >= (5, 0) or material.use_nodes else None


def find_output_node(tree: Any) -> Node:
    """Return the active Material Output node, or None."""
    return tree.get_output_node("EEVEE") or tree.get_output_node("CYCLES")


def format_node(node: Node) -> str:
    """Return a description such as "the Noise Texture node", followed by any user-defined name."""
    name = node.label or (node.node_tree.name if node.type == "GROUP" and node.node_tree else node.name)
    return f"the {node.bl_label} node" + ("" if name == node.bl_label else f" '{name}'")


def _select_switch_input(switch: Node, selector: str | float) -> Socket | None:
    names = {"SWITCH": str(bool(selector)), "MENU_SWITCH": selector}
    name = names[switch.type] if switch.type in names else str(int(selector))
    return next((socket for socket in switch.inputs[1:] if socket.name == name), None)


def _find_bypass_input(output: Socket) -> Socket | None:
    """Return the input that a reroute or a muted node forwards to `output`."""
    if output.node.type == "REROUTE":
        return output.node.inputs[0]
    return next((link.from_socket for link in output.node.internal_links if link.to_socket == output), None)
