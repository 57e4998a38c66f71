"""Reduction of a tree of shader nodes to one parameter of a metallic-roughness material."""

from typing import Literal

from meshpack.kernels.arrays import Floats
from meshpack.model.material import Slot

from ..graph import SocketRef
from .nodes import NodeEvaluator, NodeOperands, evaluate_constant
from .terms import BinaryTerm, MixTerm, SocketTerm, Term, make_constant_term
from .values import clamp_to_unit, is_constant

Parameter = Slot | Literal["transmission", "ior"]

_ZERO, _HALF, _ONE = map(make_constant_term, (0, 0.5, 1))
_BLACK = make_constant_term(0, 0, 0)
_BLACK_SURFACE: dict[Parameter, Term] = {
    "base_color": _BLACK,
    "alpha": _ONE,
    "emission": _BLACK,
    "transmission": _ZERO,
}
_PRINCIPLED_INPUTS: dict[Parameter, str] = {
    "base_color": "Base Color",
    "alpha": "Alpha",
    "metallic": "Metallic",
    "roughness": "Roughness",
    "normal": "Normal",
    "transmission": "Transmission Weight",
    "ior": "IOR",
}
_NEUTRAL_VALUES: dict[str, dict[str, float]] = {
    "BSDF_PRINCIPLED": {
        "Subsurface Weight": 0,
        "Coat Weight": 0,
        "Sheen Weight": 0,
        "Specular Tint": 1,
        "Anisotropic": 0,
        "Thin Film Thickness": 0,
    },
    "BSDF_GLOSSY": {"Anisotropy": 0},
    "BSDF_METALLIC": {"Anisotropy": 0, "Thin Film Thickness": 0},
    "BSDF_GLASS": {"Thin Film Thickness": 0},
}
"""By node type: the inputs that the material model lacks, with the value at which each has no effect."""
_METAL_TYPES = ("BSDF_GLOSSY", "BSDF_METALLIC")
_GLASS_TYPES = ("BSDF_GLASS", "BSDF_REFRACTION")


class ShaderReducer:
    """A shader that does not define `parameter` (Transparent BSDF for base color) gives None.

    Approximations are appended to the warnings of `evaluator`.
    """

    def __init__(self, evaluator: NodeEvaluator, parameter: Parameter) -> None:
        self._evaluator = evaluator
        self._parameter = parameter
        self._output_terms: dict[SocketRef, Term | None] = {}

    def reduce_socket(self, ref: SocketRef) -> Term | None:
        """Return the parameter's term at `ref`. A color that is linked to a shader socket is an emission."""
        socket = ref.socket
        if socket.type != "SHADER":
            return self._reduce_emission(ref)
        if not socket.is_output:
            source = self._evaluator.graph.find_source(ref)
            return self.reduce_socket(source) if source else _BLACK_SURFACE.get(self._parameter)
        if ref not in self._output_terms:
            self._output_terms[ref] = self._reduce_shader(NodeOperands(self._evaluator, ref))
        return self._output_terms[ref]

    def _evaluate_constant(self, shader: NodeOperands, identifier: str) -> Floats | None:
        return evaluate_constant(self._evaluator.graph, shader.get_input(identifier))

    def _reduce_emission(self, color: SocketRef, strength: SocketRef | None = None) -> Term | None:
        if self._parameter != "emission":
            return _BLACK_SURFACE.get(self._parameter)
        return BinaryTerm("MULTIPLY", SocketTerm(strength) if strength else _ONE, SocketTerm(color))

    def _reduce_shader(self, shader: NodeOperands) -> Term | None:
        if self._parameter == "base_color":  # Any one parameter, so that the inputs are evaluated once.
            self._warn_unsupported_inputs(shader)
        match shader.node.type:
            case "BSDF_PRINCIPLED":
                return self._reduce_principled(shader)
            case "EMISSION" | "BACKGROUND":
                return self._reduce_emission(shader.get_input("Color"), shader.get_input("Strength"))
            case "BSDF_TRANSPARENT":
                return self._reduce_transparent(shader)
            case "MIX_SHADER":
                return self._reduce_mix_shader(shader)
            case "ADD_SHADER":
                return self._reduce_add_shader(shader)
        source = shader.bypass_node()
        return self.reduce_socket(source) if source else self._approximate_shader(shader)

    def _warn_unsupported_inputs(self, shader: NodeOperands) -> None:
        for identifier, neutral_value in _NEUTRAL_VALUES.get(shader.node.type, {}).items():
            if not shader.has_input(identifier):  # The inputs depend on the Blender version.
                continue
            value = self._evaluate_constant(shader, identifier)
            if value is None or not is_constant(value, neutral_value):
                predicate = f"has a {'non-white' if neutral_value else 'nonzero'} {identifier}"
                remedy = f"Set it to {'white' if neutral_value else 0} to see the exported result in Blender"
                shader.add_warning(
                    f"{predicate}, which is not exported", remedy, code="shader-layer-unsupported"
                )

    def _reduce_principled(self, shader: NodeOperands) -> Term | None:
        if self._parameter == "emission":
            color, strength = shader.get_input("Emission Color"), shader.get_input("Emission Strength")
            return self._reduce_emission(color, strength)
        return SocketTerm(shader.get_input(_PRINCIPLED_INPUTS[self._parameter]))

    def _reduce_transparent(self, shader: NodeOperands) -> Term | None:
        if self._parameter != "alpha":
            return None
        color = self._evaluate_constant(shader, "Color")
        if color is not None and color.min() != color.max():
            shader.add_warning("has a tint, which is not exported", code="shader-approximated")
        if color is not None and is_constant(color, 1):
            return _ZERO
        return MixTerm(SocketTerm(shader.get_input("Color")), _ONE, _ZERO)

    def _reduce_mix_shader(self, shader: NodeOperands) -> Term | None:
        factor = self._evaluate_constant(shader, "Fac")
        for identifier, selector in (("Shader", 0), ("Shader_001", 1)):
            if factor is not None and is_constant(clamp_to_unit(factor), selector):
                return self.reduce_socket(shader.get_input(identifier))
        first = self.reduce_socket(shader.get_input("Shader"))
        second = self.reduce_socket(shader.get_input("Shader_001"))
        if first is None or second is None or first is second:
            return first or second
        return MixTerm(SocketTerm(shader.get_input("Fac")), first, second)

    def _reduce_add_shader(self, shader: NodeOperands) -> Term | None:
        first = self.reduce_socket(shader.get_input("Shader"))
        second = self.reduce_socket(shader.get_input("Shader_001"))
        if first is None or second is None:
            return first or second
        if self._parameter in ("base_color", "emission", "transmission"):
            return BinaryTerm("ADD", first, second)
        if self._parameter != "alpha":
            return MixTerm(_HALF, first, second)
        if _ZERO in (first, second):
            shader.add_warning("blends additively and is exported with alpha 0.5", code="shader-approximated")
            return _HALF
        return BinaryTerm("MULTIPLY", first, second)

    def _approximate_shader(self, shader: NodeOperands) -> Term | None:
        """Represent any other shader by its color, roughness and normal inputs."""
        node_type = shader.node.type
        if node_type not in ("BSDF_DIFFUSE", *_METAL_TYPES, *_GLASS_TYPES):
            predicate = "is approximated by its color, roughness and normal"
            shader.add_warning(predicate, "Use a Principled BSDF", code="shader-approximated")
        match self._parameter:
            case "alpha" | "emission":
                return _BLACK_SURFACE[self._parameter]
            case "metallic":
                return _ONE if node_type in _METAL_TYPES else _ZERO
            case "transmission":
                return _ONE if node_type in _GLASS_TYPES else _ZERO
            case "ior" if node_type not in _GLASS_TYPES:
                return None
            case "roughness" if node_type == "BSDF_DIFFUSE":  # Its Roughness input is not specular roughness.
                return _ONE
        name = _PRINCIPLED_INPUTS[self._parameter]
        names = ("Color", name) if self._parameter == "base_color" else (name,)
        return next((SocketTerm(shader.get_input(name)) for name in names if shader.has_input(name)), None)
