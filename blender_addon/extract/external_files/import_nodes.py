"""The files that the import nodes of geometry node trees read (Import OBJ, Import CSV and so on).

A path may come from a group input, a modifier input or string nodes, so it is traced upstream. The result
is a set of patterns in which a wildcard replaces text that is known only during evaluation.
"""

import glob
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path
from typing import Any

import bpy

from meshpack.core.diagnostics import Diagnostics

from ..paths import resolve_path
from .reference import FileReference
from .usage import DataBlockUsage, find_connected_nodes, get_modifier_input

_WILDCARD = "\n"
"""Stands for any text. A glob's '*' is valid in a path, and a string socket holds a single line."""
_MAX_PATTERN_COUNT = 256


def list_imported_files(
    usage: DataBlockUsage, diagnostics: Diagnostics
) -> Iterator[tuple[Any, FileReference]]:
    """Yield (node tree, file) for every connected import node."""
    trees = [tree for tree in bpy.data.node_groups if tree.type == "GEOMETRY" and usage.is_used(tree)]
    nodes = [node for tree in trees for node in find_connected_nodes(tree)]
    import_nodes = [node for node in nodes if node.bl_idname.startswith("GeometryNodeImport")]
    if not import_nodes:
        return
    objects = [obj for obj in bpy.data.objects if obj.modifiers and usage.is_used(obj)]
    tracer = _StringTracer(
        nodes, [modifier for obj in objects for modifier in usage.list_enabled_modifiers(obj)]
    )
    for node in sorted(import_nodes, key=lambda node: (node.id_data.name_full, node.name)):
        tree = node.id_data
        for pattern in sorted(tracer.trace_input(node.inputs[0]) - {""}):
            if pattern.startswith(_WILDCARD):
                diagnostics.warn(
                    f"the path of node '{node.name}' is computed, so changes to its file are not detected",
                    "Start the path with a constant directory, or rebuild with --force",
                    f"node group '{tree.name}'",
                    code="dependency-untracked",
                )
            else:
                yield from ((tree, file) for file in _expand_pattern(resolve_path(pattern, tree.library)))


def _expand_pattern(path: Path) -> list[FileReference]:
    if _WILDCARD not in str(path):
        return [FileReference(path)]
    matches = glob.glob(glob.escape(str(path)).replace(_WILDCARD, "*"))  # noqa: PTH207
    return [FileReference(Path(name)) for name in sorted(matches) or [str(path).replace(_WILDCARD, "*")]]


class _StringTracer:
    """Finds the possible values of string sockets, over all callers of their node group."""

    def __init__(self, nodes: list[Any], modifiers: list[Any]) -> None:
        self._links = defaultdict[Any, list[Any]](list)
        self._callers = defaultdict[Any, list[Any]](list)
        self._patterns: dict[Any, set[str]] = {}
        for tree in {node.id_data for node in nodes}:
            for link in tree.links:
                if link.is_valid and not link.is_muted:
                    self._links[link.to_socket].append(link)
        for caller in (*nodes, *modifiers):
            if tree := getattr(caller, "node_tree", None) or getattr(caller, "node_group", None):
                self._callers[tree].append(caller)

    def trace_input(self, socket: Any) -> set[str]:
        if links := self._links[socket]:
            return self._trace_output(links[0].from_socket)
        return {socket.default_value} if socket.type == "STRING" else {_WILDCARD}

    def _trace_output(self, socket: Any) -> set[str]:
        if socket not in self._patterns:
            self._patterns[socket] = {_WILDCARD}  # Ends the cycle where one group's output feeds its input.
            patterns = set(islice(self._list_patterns(socket), _MAX_PATTERN_COUNT + 1))
            if len(patterns) <= _MAX_PATTERN_COUNT:
                self._patterns[socket] = patterns
        return self._patterns[socket]

    def _list_patterns(self, output: Any) -> Iterator[str]:
        node = output.node
        if node.type == "GROUP_INPUT":
            yield from self._trace_group_input(output)
        elif node.type == "GROUP" and node.node_tree:
            for group_output in node.node_tree.nodes:
                if group_output.type == "GROUP_OUTPUT" and group_output.is_active_output:
                    yield from self.trace_input(_get_input(group_output, output.identifier))
        elif node.bl_idname == "FunctionNodeInputString":
            yield node.string
        elif node.type == "REROUTE" or node.type.endswith("SWITCH"):
            inputs = [socket for socket in node.inputs if socket.type == "STRING"]
            yield from set[str]().union(*map(self.trace_input, inputs))
        elif node.bl_idname == "GeometryNodeStringJoin":
            links = sorted(self._links[node.inputs[1]], key=lambda link: -link.multi_input_sort_id)
            operands = [self._trace_output(link.from_socket) for link in links]
            for delimiter, *strings in product(self.trace_input(node.inputs[0]), *operands):
                yield delimiter.join(strings)
        elif node.bl_idname == "FunctionNodeFormatString":
            for template in self.trace_input(node.inputs[0]):
                yield re.sub(r"\{[^{}]*\}", _WILDCARD, template)
        else:
            yield _WILDCARD

    def _trace_group_input(self, output: Any) -> set[str]:
        patterns = set[str]()
        for caller in self._callers[output.id_data]:
            if caller.type == "NODES":
                value = get_modifier_input(caller, output.identifier)
                patterns.add(value if isinstance(value, str) else _WILDCARD)
            else:
                patterns |= self.trace_input(_get_input(caller, output.identifier))
        return patterns


def _get_input(node: Any, identifier: str) -> Any:
    return next(socket for socket in node.inputs if socket.identifier == identifier)
