"""Temporary copies of materials that output one slot.

One bake evaluates many meshes that are joined into one object, so every node that reads a mesh attribute or
an instance property is replaced by an Attribute node. `format_attribute_name` gives that attribute's name.
"""

import hashlib
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from meshpack.kernels.arrays import Floats
from meshpack.model.material import Slot

from ..materials.evaluator.expression import COLOR_SLOTS
from ..materials.evaluator.nodes import NodeEvaluator
from ..materials.evaluator.terms import BinaryTerm, ConstantTerm, SocketTerm, Term
from ..materials.graph import Node, Socket, SocketRef
from ..materials.images import read_image_size
from ..materials.sources import Source
from ..materials.surface import Surface
from .dependencies import Dependencies

BAKE_UV_NAME = "bake target"
_INTERFACE_TYPES = {"RGBA": "NodeSocketColor", "VECTOR": "NodeSocketVector"}
_NEGLIGIBLE_WEIGHT = 1e-20


@dataclass(frozen=True, eq=False)
class SlotProgram:
    """One slot of one material."""

    surface: Surface
    slot: Slot
    dependencies: Dependencies
    texel_grid: tuple[int, int] | None = None
    """If set, the (width, height) of a target that every image covers exactly. Vertex colors are white."""

    @property
    def outputs_normal(self) -> bool:
        """In a texel grid, the normal slot is the color of its normal map."""
        return self.slot == "normal" and not self.texel_grid


def format_attribute_name(source: Source) -> str:
    """Hash the name, because a prefix could exceed Blender's length limit."""
    return f"{source.kind} {hashlib.sha256(source.name.encode(errors='replace')).hexdigest()[:16]}"


class BakeMaterialBuilder:
    """Every data-block that it creates is appended to `temporary_blocks`."""

    def __init__(self, program: SlotProgram, temporary_blocks: list[Any]) -> None:
        self._program = program
        self._graph = program.surface.graph
        self._temporary_blocks = temporary_blocks
        self._material = self._copy_block(program.surface.material)
        self._tree = self._material.node_tree
        self._tree_copies = {program.surface.material.node_tree: self._tree}
        self._term_outputs: dict[Term, Socket] = {}
        self._copy_groups(self._tree)

    def build_material(self, target: bpy.types.Image) -> bpy.types.Material:
        """Return a material that bakes the slot into `target`."""
        surface, tree = self._program.surface, self._tree
        shader = self._add_shader()
        displacement_socket = surface.displacement if self._program.outputs_normal else None
        displacement = self._expose_socket(displacement_socket) if displacement_socket else None
        for node in [node for node in tree.nodes if node.type == "OUTPUT_MATERIAL"]:
            tree.nodes.remove(node)
        output = _add_node(tree, "OutputMaterial", shader, None, displacement)
        output.is_active_output = True
        self._replace_input_nodes()
        target_node = _add_node(tree, "TexImage", image=target)
        tree.nodes.active, target_node.select = target_node, True
        self._material.displacement_method = "BUMP"
        self._material.cycles.emission_sampling = "NONE"
        material: bpy.types.Material = self._material
        return material

    def _copy_block(self, block: Any) -> Any:
        copy = block.copy()
        self._temporary_blocks.append(copy)
        for animated in (copy, getattr(copy, "node_tree", None)):  # The copy holds the current values.
            if animated and animated.animation_data:
                animated.animation_data_clear()
        return copy

    def _copy_groups(self, tree: Any) -> None:
        for node in tree.nodes:
            if group := getattr(node, "node_tree", None):
                if group not in self._tree_copies:
                    self._tree_copies[group] = self._copy_block(group)
                    self._copy_groups(self._tree_copies[group])
                node.node_tree = self._tree_copies[group]

    def _get_node_copy(self, node: Node) -> Node:
        return self._tree_copies[node.id_data].nodes[node.name]

    def _get_socket_copy(self, socket: Socket) -> Socket:
        node = self._get_node_copy(socket.node)
        return _find_socket(node.outputs if socket.is_output else node.inputs, socket.identifier)

    def _add_shader(self) -> Socket:
        surface, slot, tree = self._program.surface, self._program.slot, self._tree
        is_normal_color = slot == "normal" and self._program.texel_grid
        value = self._compile_term((is_normal_color and surface.normal_map.color) or surface.terms[slot])
        if self._program.outputs_normal:
            normal = _add_node(tree, "VectorMath", value, operation="NORMALIZE").outputs[0]
            return _add_node(tree, "BsdfDiffuse", None, None, normal).outputs[0]
        strength = 1.0
        if slot in COLOR_SLOTS and surface.inputs["alpha"].is_varying:
            # Cycles premultiplies an image's color unless its Alpha output is in use.
            alpha = self._compile_term(surface.terms["alpha"])
            strength = _add_node(
                tree, "Math", alpha, _NEGLIGIBLE_WEIGHT, 1.0, operation="MULTIPLY_ADD"
            ).outputs[0]
        return _add_node(tree, "Emission", value, strength).outputs[0]

    def _compile_term(self, term: Term) -> Socket:
        if term not in self._term_outputs:
            self._term_outputs[term] = self._add_term_node(term)
        return self._term_outputs[term]

    def _add_term_node(self, term: Term) -> Socket:
        if isinstance(term, ConstantTerm):
            return _add_constant(self._tree, term.value[0])
        if isinstance(term, SocketTerm):
            return self._expose_socket(term.ref)
        first, second = self._compile_term(term.first), self._compile_term(term.second)
        if isinstance(term, BinaryTerm):
            return _add_node(self._tree, "VectorMath", first, second, operation=term.operation).outputs[0]
        factor = _add_node(self._tree, "VectorMath", self._compile_term(term.factor)).outputs[0]
        return _add_node(self._tree, "MixRGB", factor, first, second).outputs[0]

    def _expose_socket(self, ref: SocketRef) -> Socket:
        """Return an output in the material's tree that has the value of `ref`, which can be in a group."""
        socket = self._get_socket_copy(ref.socket)
        if not socket.is_output and not self._graph.is_computed(ref):
            if socket.identifier == "Normal":
                return _add_node(self._tree, "NewGeometry").outputs["Normal"]
            return _add_constant(self._tree, NodeEvaluator(self._graph).evaluate_socket(ref)[0])
        socket_type, call = socket.type, ref.call
        output = socket if socket.is_output else socket.links[0].from_socket
        if socket_type == "VALUE":  # Apply the implicit conversion, such as color to luminance.
            output = _add_node(output.id_data, "Math", output, 0.0).outputs[0]
        while call:
            group, interface_type = output.id_data, _INTERFACE_TYPES.get(socket_type, "NodeSocketFloat")
            item = group.interface.new_socket("Baked", in_out="OUTPUT", socket_type=interface_type)
            for node in [node for node in group.nodes if node.type == "GROUP_OUTPUT"]:
                group.links.new(output, _find_socket(node.inputs, item.identifier))
            output = _find_socket(self._get_node_copy(call.node).outputs, item.identifier)
            call = call.caller
        return output

    def _replace_input_nodes(self) -> None:
        dependencies, texel_grid = self._program.dependencies, self._program.texel_grid
        constants = dependencies.constants | (dict.fromkeys(dependencies.reads, 1.0) if texel_grid else {})
        for original, value in constants.items():
            output = self._get_socket_copy(original)
            _redirect_links(output, _add_node(output.id_data, "Math", value, 0.0).outputs[0])
        if texel_grid:
            for node in dependencies.image_nodes:
                _align_image_node(self._get_node_copy(node), texel_grid)
            return
        for original, read in dependencies.reads.items():
            output = self._get_socket_copy(original)
            _redirect_links(
                output, _add_attribute(output.id_data, format_attribute_name(read.source), read.output)
            )
        for original, source in dependencies.default_coordinates.items():
            vector = self._get_socket_copy(original)
            vector.id_data.links.new(_add_attribute(vector.id_data, format_attribute_name(source)), vector)
        for node, source in dependencies.normal_maps.items():
            self._get_node_copy(node).uv_map = format_attribute_name(source)


def _add_node(tree: Any, node_type: str, *inputs: Socket | float | None, **properties: object) -> Node:
    """Add a node of class 'ShaderNode' + `node_type`. A socket in `inputs` is linked; None is skipped."""
    node = tree.nodes.new(f"ShaderNode{node_type}")
    for name, property_value in properties.items():
        setattr(node, name, property_value)
    for index, value in enumerate(inputs):
        if isinstance(value, float):
            node.inputs[index].default_value = value
        elif value is not None:
            tree.links.new(value, node.inputs[index])
    return node


def _add_constant(tree: Any, components: Floats) -> Socket:
    return _add_node(tree, "CombineXYZ", *np.broadcast_to(components, 3).tolist()).outputs[0]


def _add_attribute(tree: Any, name: str, output: str = "Vector") -> Socket:
    return _find_socket(_add_node(tree, "Attribute", attribute_name=name).outputs, output)


def _find_socket(sockets: Any, identifier: str) -> Socket:
    return next(socket for socket in sockets if socket.identifier == identifier)


def _redirect_links(output: Socket, replacement: Socket) -> None:
    for target in [link.to_socket for link in output.links if not link.is_muted]:
        output.id_data.links.new(replacement, target)


def _align_image_node(node: Node, texel_grid: tuple[int, int]) -> None:
    """Sample the image at the target's UVs. An image of the target's size is not filtered."""
    node.id_data.links.new(_add_attribute(node.id_data, BAKE_UV_NAME), node.inputs["Vector"])
    mapping = node.texture_mapping
    mapping.translation, mapping.rotation, mapping.scale = (0, 0, 0), (0, 0, 0), (1, 1, 1)
    if read_image_size(node.image) == texel_grid:
        node.interpolation = "Closest"
