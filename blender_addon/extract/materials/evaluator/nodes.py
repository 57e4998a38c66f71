"""Recursive, memoized evaluation of the nodes upstream of a socket."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from meshpack.core.diagnostics import Diagnostic
from meshpack.kernels.arrays import Floats

from ..graph import Node, NodeGraph, SocketRef, format_node
from ..sources import get_camera_ray_value, get_view_dependent_value
from .color_nodes import COLOR_NODES
from .math_nodes import MATH_NODES
from .values import convert_value, expand_to_vector, make_constant

BAKE_REMEDY = "Enable --bake-materials"

_NODE_FUNCTIONS = MATH_NODES | COLOR_NODES
_FALLBACK_VALUES = {"AMBIENT_OCCLUSION": 1.0, "BLACKBODY": 1.0, "TEX_IMAGE": 1.0}
_DEFAULT_FALLBACK_VALUE = 0.5


@dataclass(frozen=True)
class NodeOperands:
    """The inputs of the node that has the socket `output`."""

    evaluator: "NodeEvaluator"
    output: SocketRef

    @property
    def node(self) -> Node:
        return self.output.socket.node

    @property
    def output_identifier(self) -> str:
        return str(self.output.socket.identifier)

    def __getitem__(self, identifier: str) -> Floats:
        return self.evaluator.evaluate_socket(self.get_input(identifier))

    def has_input(self, identifier: str) -> bool:
        return identifier in self.evaluator.graph.get_inputs(self.node)

    def get_input(self, identifier: str) -> SocketRef:
        return SocketRef(self.evaluator.graph.get_inputs(self.node)[identifier], self.output.call)

    def bypass_node(self) -> SocketRef | None:
        """Return the first computed input of the output's type, and warn. None if there is no such input."""
        for socket in self.node.inputs:
            ref = self.get_input(socket.identifier)
            if (
                socket.enabled
                and socket.type == self.output.socket.type
                and self.evaluator.graph.is_computed(ref)
            ):
                self.add_warning("is unsupported and is bypassed", BAKE_REMEDY, code="node-bypassed")
                return ref
        return None

    def add_warning(self, predicate: str, remedy: str = "", *, code: str) -> None:
        """Record a warning whose cause is the node's description followed by `predicate`."""
        self.evaluator.warnings.append(Diagnostic(f"{format_node(self.node)} {predicate}", remedy, code=code))


VaryingReader = Callable[[NodeOperands], Floats | None]
"""Returns the output of a node that reads the mesh or an image, and None for any other node."""


class NodeEvaluator:
    def __init__(self, graph: NodeGraph, read_varying: VaryingReader = lambda _: None) -> None:
        self.graph = graph
        self.warnings: list[Diagnostic] = []
        """One for every approximation in the results."""
        self._read_varying = read_varying
        self._output_values: dict[SocketRef, Floats] = {}

    def evaluate_socket(self, ref: SocketRef) -> Floats:
        """Return the value of an input or output, converted to the socket's type."""
        socket = ref.socket
        if socket.is_output:
            if ref not in self._output_values:
                self._output_values[ref] = self._evaluate_node(NodeOperands(self, ref))
            return self._output_values[ref]
        if source := self.graph.find_source(ref):
            return convert_value(self.evaluate_socket(source), source.socket.type, socket.type)
        if socket.type in ("RGBA", "VECTOR"):
            return make_constant(*(*socket.default_value, 0)[:3])
        return make_constant(socket.default_value if socket.type in ("VALUE", "INT", "BOOLEAN") else 0)

    def _evaluate_node(self, operands: NodeOperands) -> Floats:
        result = _NODE_FUNCTIONS.get(operands.node.type, _evaluate_view_input)(operands)
        if result is None:
            result = self._read_varying(operands)
        if result is None:
            result = self._approximate_node(operands)
        return expand_to_vector(result) if operands.output.socket.type in ("RGBA", "VECTOR") else result

    def _approximate_node(self, operands: NodeOperands) -> Floats:
        """Bypass a node that modifies a value, and replace one that generates a value with a constant."""
        if not operands.node.type.startswith("TEX_") and (source := operands.bypass_node()):
            return self.evaluate_socket(source)
        value = _FALLBACK_VALUES.get(operands.node.type, _DEFAULT_FALLBACK_VALUE)
        predicate = f"is unsupported and is replaced by the constant {value:g}"
        operands.add_warning(predicate, BAKE_REMEDY, code="node-unsupported")
        return make_constant(value)


def evaluate_constant(graph: NodeGraph, ref: SocketRef) -> Floats | None:
    """Return None if the value at `ref` varies, or cannot be computed exactly."""
    evaluator = NodeEvaluator(graph)
    try:
        with np.errstate(all="ignore"):
            value = evaluator.evaluate_socket(ref)
    except RecursionError:
        return None
    return None if evaluator.warnings else value


def _evaluate_view_input(operands: NodeOperands) -> Floats | None:
    node, output = operands.node, operands.output_identifier
    value = get_camera_ray_value(node, output)
    if value is None and (value := get_view_dependent_value(node, output)) is not None:
        predicate = f"depends on the view and is replaced by the constant {value:g}"
        operands.add_warning(predicate, code="node-view-dependent")
    return None if value is None else make_constant(value)
