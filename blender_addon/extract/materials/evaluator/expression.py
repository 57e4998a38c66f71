"""One material parameter as a function of image texels and a vertex color."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from meshpack.core.diagnostics import Diagnostic
from meshpack.kernels.arrays import Floats

from ..graph import NodeGraph
from ..sources import InstanceValues, find_source_read
from .nodes import NodeEvaluator, NodeOperands
from .samplers import Sampler, read_sampler
from .shaders import Parameter
from .terms import Term, TermEvaluator
from .values import expand_to_vector, make_constant

COLOR_SLOTS = ("base_color", "emission")
WHITE = make_constant(1, 1, 1, 1)
_MAX_UNBOUNDED_VALUE = 1e30

TexelReader = Callable[[Sampler], Floats]
"""Returns RGBA texels of shape (texel_count, 4)."""


@dataclass(frozen=True)
class ExpressionResult:
    value: Floats
    samplers: tuple[Sampler, ...]
    color_attributes: tuple[str, ...]
    """The names of the color attributes that were read."""
    warnings: list[Diagnostic]


@dataclass(frozen=True)
class SocketExpression:
    graph: NodeGraph
    term: Term
    """For the normal slot, the color of the tangent-space normal map."""
    slot: Parameter
    instance_values: InstanceValues = field(default_factory=dict)

    def evaluate_texels(self, read_texels: TexelReader, vertex_color: Floats = WHITE) -> ExpressionResult:
        """`vertex_color` defaults to white, because the renderer multiplies by the actual vertex color."""
        samplers: dict[Sampler, None] = {}
        color_attributes: dict[str, None] = {}

        def read_varying(operands: NodeOperands) -> Floats | None:
            node, output = operands.node, operands.output_identifier
            if node.type == "TEX_IMAGE" and not node.image:
                operands.add_warning("has no image and is replaced by white", code="texture-without-image")
                return _select_output(WHITE, output)
            if node.type == "TEX_IMAGE":
                sampler = read_sampler(operands)
                samplers[sampler] = None
                is_opaque = output == "Alpha" and sampler.image.alpha_mode == "NONE"
                return _select_output(WHITE if is_opaque else read_texels(sampler), output)
            if not (read := find_source_read(node, output)):
                return None
            if read.source in self.instance_values:
                return _select_output(make_constant(*self.instance_values[read.source]), read.output)
            if read.source.kind in ("color", "attribute") and output in ("Color", "Alpha"):
                color_attributes[read.source.name] = None
                return _select_output(vertex_color, output)
            return None

        evaluator = NodeEvaluator(self.graph, read_varying)
        with np.errstate(all="ignore"):
            value = TermEvaluator(evaluator).evaluate_term(self.term)
        value = clamp_parameter(expand_to_vector(value) if self.slot in COLOR_SLOTS else value, self.slot)
        return ExpressionResult(value, tuple(samplers), tuple(color_attributes), evaluator.warnings)


def clamp_parameter(value: Floats, parameter: Parameter) -> Floats:
    """Clamp `value` to the valid range of `parameter`. NaN becomes 0."""
    maximum = _MAX_UNBOUNDED_VALUE if parameter in (*COLOR_SLOTS, "ior") else 1
    return np.fmin(np.fmax(value, 0), np.float32(maximum))


def _select_output(color: Floats, output: str) -> Floats:
    if output == "Fac":
        return color[:, :3].mean(axis=1, keepdims=True)
    return color[:, 3:] if output == "Alpha" else color[:, :3]
