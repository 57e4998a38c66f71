"""Search for the tangent-space normal map of a material."""

from dataclasses import dataclass

import numpy as np

from meshpack.core.diagnostics import Diagnostic
from meshpack.kernels.arrays import Floats

from .evaluator.nodes import BAKE_REMEDY, NodeEvaluator, NodeOperands
from .evaluator.terms import BinaryTerm, SocketTerm, Term, list_term_sockets, make_constant_term
from .evaluator.values import make_constant
from .graph import NodeGraph


@dataclass(frozen=True)
class NormalMap:
    color: Term | None = None
    """The encoded normal in the OpenGL convention (green is +Y). None if there is no normal map."""
    strength: float = 1.0
    warnings: tuple[Diagnostic, ...] = ()


def find_normal_map(graph: NodeGraph, normal: Term) -> NormalMap:
    """Return the first tangent-space Normal Map node that the shading `normal` reads."""
    normal_map: NodeOperands | None = None

    def read_normal(operands: NodeOperands) -> Floats | None:
        nonlocal normal_map
        if operands.node.type not in ("NORMAL_MAP", "NEW_GEOMETRY") or operands.output_identifier != "Normal":
            return None
        if operands.node.type == "NORMAL_MAP":
            if operands.node.space != "TANGENT":
                predicate = f"is not exported: its space is {operands.node.space}, expected TANGENT"
                operands.add_warning(predicate, BAKE_REMEDY, code="normal-map-space")
            elif normal_map:
                predicate = "is not exported: a material has at most one normal map"
                operands.add_warning(predicate, BAKE_REMEDY, code="normal-map-count")
            else:
                normal_map = operands
        return make_constant(0, 0, 1)

    evaluator = NodeEvaluator(graph, read_normal)
    with np.errstate(all="ignore"):
        for ref in list_term_sockets(normal):
            if ref.socket.type == "VECTOR":  # The others are factors of Mix Shader nodes.
                evaluator.evaluate_socket(ref)
        if not normal_map:
            return NormalMap(warnings=tuple(evaluator.warnings))
        strength = np.nan_to_num(normal_map["Strength"]).clip(0).item()
    color: Term = SocketTerm(normal_map.get_input("Color"))
    if getattr(normal_map.node, "convention", "OPENGL") == "DIRECTX":
        negated = BinaryTerm("MULTIPLY", make_constant_term(1, -1, 1), color)
        color = BinaryTerm("ADD", negated, make_constant_term(0, 1, 0))
    return NormalMap(color, strength, tuple(evaluator.warnings))
