"""Analysis of a material's node tree into slot inputs. No pixels are read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import bpy
import numpy as np

from meshpack.core.diagnostics import Diagnostic
from meshpack.kernels.arrays import Floats
from meshpack.model.material import DEFAULT_MATERIAL, Slot

from .evaluator.expression import SocketExpression
from .evaluator.nodes import BAKE_REMEDY, NodeEvaluator
from .evaluator.shaders import Parameter, ShaderReducer
from .evaluator.terms import SocketTerm, Term
from .evaluator.values import make_constant
from .graph import Node, NodeGraph, SocketRef, find_output_node, format_node, get_node_tree
from .inputs import MaterialInput, classify_input, format_slot, make_color_attribute_warning
from .normal_maps import NormalMap, find_normal_map
from .sources import InstanceValues

_SHADER_SLOTS: tuple[Slot, ...] = ("base_color", "alpha", "metallic", "roughness", "emission", "normal")
_GLTF_GROUP_NAMES = ("gltf material output", "gltf settings")
_GREY_TEXEL = make_constant(0.5, 0.5, 0.5, 0.5)


@dataclass(frozen=True, eq=False)
class Surface:
    material: bpy.types.Material
    inputs: Mapping[Slot, MaterialInput]
    """An absent slot has its default value."""
    warnings: tuple[Diagnostic, ...] = ()
    """The approximations that belong to no slot."""
    graph: NodeGraph = field(default_factory=NodeGraph)
    terms: Mapping[Slot, Term] = field(default_factory=dict)
    """The exact value of every slot. That of the normal slot is a vector in world space."""
    displacement: SocketRef | None = None
    normal_map: NormalMap = field(default_factory=NormalMap)
    is_unlit: bool = False
    transmission: float = 0.0
    ior: float = DEFAULT_MATERIAL.ior


def analyze_surface(material: bpy.types.Material) -> Surface:
    tree = get_node_tree(material)
    if tree is None:
        return Surface(material, _read_viewport_inputs(material))
    graph = NodeGraph()
    output = find_output_node(tree)
    try:
        source = graph.find_source(SocketRef(graph.get_inputs(output)["Surface"])) if output else None
        if source is None:
            cause, code = "no shader is linked to Surface", "surface-unlinked"
        elif source.socket.is_output and source.socket.node.type == "GROUP":
            cause, code = f"{format_node(source.socket.node)} is missing or empty", "node-group-missing"
        else:
            surface = _reduce_output_node(material, graph, output)
            return classify_slots(surface, surface.terms, {})
    except RecursionError:
        cause, code = "a chain of shaders exceeds the recursion limit", "shader-chain-too-long"
    warning = Diagnostic(f"{cause}, so the viewport color is exported", code=code)
    return Surface(material, _read_viewport_inputs(material), (warning,))


def classify_slots(surface: Surface, slots: Iterable[Slot], instance_values: InstanceValues) -> Surface:
    """Return a copy of `surface` in which `slots` are classified for an instance with `instance_values`."""
    inputs, terms, normal_map = dict(surface.inputs), dict(surface.terms), surface.normal_map
    for slot in slots:
        try:
            if slot == "normal":
                normal_map = find_normal_map(surface.graph, terms[slot])
                inputs[slot] = _classify_normal(surface, normal_map)
            else:
                inputs[slot] = classify_input(
                    SocketExpression(surface.graph, terms[slot], slot, instance_values)
                )
        except RecursionError:
            inputs[slot] = _make_long_chain_input(surface.material, slot)
    if "emission" in inputs and inputs["emission"].color_attribute is not None:
        if surface.is_unlit:  # The vertex color multiplies only the base color.
            inputs["base_color"], terms["base_color"] = inputs.pop("emission"), terms.pop("emission")
        else:
            emission = inputs["emission"].add_warnings(make_color_attribute_warning("emission"))
            inputs["emission"] = replace(emission, color_attribute=None)
    if "alpha" in slots and inputs["alpha"].color_attribute is not None:
        base_color = inputs.get("base_color")
        if not base_color or base_color.color_attribute != inputs["alpha"].color_attribute:
            cause = "a color attribute multiplies only Alpha, but a renderer also applies it to Base Color"
            warning = Diagnostic(cause, BAKE_REMEDY, code="color-attribute-unsupported")
            inputs["alpha"] = inputs["alpha"].add_warnings(warning)
    return replace(surface, inputs=inputs, terms=terms, normal_map=normal_map)


def _read_viewport_inputs(material: bpy.types.Material) -> dict[Slot, MaterialInput]:
    color = np.array(material.diffuse_color)
    factors: dict[Slot, Floats] = {
        "base_color": make_constant(*color[:3]),
        "alpha": make_constant(min(color[3], 1)),
        "metallic": make_constant(material.metallic),
        "roughness": make_constant(material.roughness),
    }
    return {slot: MaterialInput(np.nan_to_num(factor)) for slot, factor in factors.items()}


def _make_long_chain_input(material: bpy.types.Material, slot: Slot) -> MaterialInput:
    cause = f"a chain of nodes in {format_slot(slot)} exceeds the recursion limit, so a constant is exported"
    fallback = _read_viewport_inputs(material).get(slot, MaterialInput(make_constant(0, 0, 0)))
    return fallback.add_warnings(Diagnostic(cause, BAKE_REMEDY, code="node-chain-too-long"))


def _reduce_output_node(material: bpy.types.Material, graph: NodeGraph, output: Node) -> Surface:
    """Return a surface with terms and no inputs."""
    sockets = {identifier: SocketRef(socket) for identifier, socket in graph.get_inputs(output).items()}
    evaluator = NodeEvaluator(graph)
    terms = {
        slot: term
        for slot in _SHADER_SLOTS
        if (term := ShaderReducer(evaluator, slot).reduce_socket(sockets["Surface"]))
    }
    if occlusion := _find_occlusion_input(graph, output.id_data):
        terms["occlusion"] = SocketTerm(occlusion)
    if graph.is_computed(sockets["Volume"]):
        evaluator.warnings.append(Diagnostic("Volume is not exported", code="material-output-unsupported"))
    transmission = _evaluate_factor(evaluator, sockets["Surface"], "transmission") or 0.0
    ior = _evaluate_factor(evaluator, sockets["Surface"], "ior")
    return Surface(
        material,
        inputs={},
        warnings=tuple(evaluator.warnings),
        graph=graph,
        terms=terms,
        displacement=sockets["Displacement"] if graph.is_computed(sockets["Displacement"]) else None,
        is_unlit="emission" in terms and "metallic" not in terms,
        transmission=transmission,
        ior=max(ior, 1.0) if ior else DEFAULT_MATERIAL.ior,
    )


def _find_occlusion_input(graph: NodeGraph, tree: bpy.types.NodeTree) -> SocketRef | None:
    """Return the linked Occlusion input of the group that Blender's glTF add-on defines."""
    node: Node
    for node in tree.nodes:
        if (
            node.type == "GROUP"
            and node.node_tree
            and node.node_tree.name.lower().startswith(_GLTF_GROUP_NAMES)
        ):
            socket = node.inputs.get("Occlusion")
            if socket and graph.is_computed(SocketRef(socket)):
                return SocketRef(socket)
    return None


def _evaluate_factor(evaluator: NodeEvaluator, shader: SocketRef, parameter: Parameter) -> float | None:
    """Evaluate a parameter that has no texture slot. Return None if no shader defines it."""
    term = ShaderReducer(evaluator, parameter).reduce_socket(shader)
    if term is None:
        return None
    result = SocketExpression(evaluator.graph, term, parameter).evaluate_texels(lambda _: _GREY_TEXEL)
    value = float(result.value.item())
    if parameter == "transmission" and (result.samplers or result.color_attributes or result.warnings):
        cause = f"Transmission varies over the surface and is replaced by the constant {value:g}"
        evaluator.warnings.append(Diagnostic(cause, code="shader-approximated"))
    return value


def _classify_normal(surface: Surface, normal_map: NormalMap) -> MaterialInput:
    normal = MaterialInput(make_constant(1, 1, 1))
    if normal_map.color:
        normal = classify_input(SocketExpression(surface.graph, normal_map.color, "normal"))
    if surface.displacement:
        warning = Diagnostic("Displacement is not exported", BAKE_REMEDY, code="displacement-unsupported")
        normal = normal.add_warnings(warning)
    return normal.add_warnings(*normal_map.warnings)
