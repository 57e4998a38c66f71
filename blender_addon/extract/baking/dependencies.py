"""The data that the nodes upstream of a slot depend on."""

from dataclasses import dataclass, field

import bpy

from meshpack.model.material import Slot

from ..materials.evaluator.terms import list_term_sockets
from ..materials.graph import Node, NodeGraph, Socket, SocketRef
from ..materials.sources import (
    Source,
    SourceRead,
    find_source_read,
    get_camera_ray_value,
    get_view_dependent_value,
)
from ..materials.surface import Surface

_WORLD_SPACE_TYPES = frozenset(
    ("AMBIENT_OCCLUSION", "BEVEL", "TANGENT", "TEX_COORD", "TEX_ENVIRONMENT", "VECT_TRANSFORM", "WIREFRAME")
)
_OBJECT_AXES_TYPES = ("TANGENT", "VECT_TRANSFORM")
_TOPOLOGY_OUTPUTS = ("Parametric", "Pointiness", "Random Per Island")
_TYPES_WITHOUT_DEFAULT_COORDINATES = ("TEX_ENVIRONMENT", "TEX_IES", "TEX_SKY", "TEX_WHITE_NOISE")


@dataclass(eq=False)
class Dependencies:
    reads: dict[Socket, SourceRead] = field(default_factory=dict)
    """The outputs that read a source."""
    default_coordinates: dict[Socket, Source] = field(default_factory=dict)
    """The unlinked Vector inputs of texture nodes, and the source that Blender substitutes."""
    normal_maps: dict[Node, Source] = field(default_factory=dict)
    """The tangent-space Normal Map nodes, and their UV maps."""
    constants: dict[Socket, float] = field(default_factory=dict)
    """The outputs that a bake cannot evaluate, and their replacements."""
    image_nodes: dict[Node, None] = field(default_factory=dict)
    uses_world_space: bool = False
    uses_object_axes: bool = False
    """Whether a node converts directions to object space without reading a source."""
    uses_topology: bool = False
    uses_scale: bool = False
    """Whether a height in world units is converted to a normal."""

    @property
    def sources(self) -> set[Source]:
        read_sources = (read.source for read in self.reads.values())
        return {*read_sources, *self.default_coordinates.values(), *self.normal_maps.values()}

    @property
    def images(self) -> list[bpy.types.Image]:
        return list(dict.fromkeys(node.image for node in self.image_nodes))


def find_dependencies(surface: Surface, slot: Slot) -> Dependencies:
    """The search is iterative, so the length of a chain of nodes is unlimited."""
    graph, dependencies = surface.graph, Dependencies()
    pending, visited = list_term_sockets(surface.terms[slot]), set[SocketRef]()
    if slot == "normal" and surface.displacement:
        pending.append(surface.displacement)
        dependencies.uses_scale = True
    while pending:
        if (ref := pending.pop()) in visited:
            continue
        visited.add(ref)
        if not ref.socket.is_output:
            pending += filter(None, [graph.find_source(ref)])
        elif not _record_input_node(dependencies, ref.socket):
            _record_function_node(dependencies, graph, ref, is_normal=slot == "normal")
            pending += (SocketRef(socket, ref.call) for socket in ref.socket.node.inputs if socket.enabled)
    return dependencies


def _record_input_node(dependencies: Dependencies, output: Socket) -> bool:
    """Return whether a bake replaces `output` with an attribute or a constant."""
    node, identifier = output.node, output.identifier
    constants = (
        get_camera_ray_value(node, identifier),
        get_view_dependent_value(node, identifier),
        1.0 if node.type == "TEX_IMAGE" and not node.image else None,
    )
    if (constant := next((value for value in constants if value is not None), None)) is not None:
        dependencies.constants[output] = constant
    elif read := find_source_read(node, identifier):
        dependencies.reads[output] = read
    return output in dependencies.constants or output in dependencies.reads


def _record_function_node(
    dependencies: Dependencies, graph: NodeGraph, ref: SocketRef, is_normal: bool
) -> None:
    node = ref.socket.node
    vector = graph.get_inputs(node).get("Vector") if node.type.startswith("TEX_") else None
    has_default_coordinates = (
        vector and vector.enabled and node.type not in _TYPES_WITHOUT_DEFAULT_COORDINATES
    )
    if has_default_coordinates and not graph.find_source(SocketRef(vector, ref.call)):
        dependencies.default_coordinates[vector] = Source("uv" if node.type == "TEX_IMAGE" else "generated")
    dependencies.uses_world_space |= node.type in _WORLD_SPACE_TYPES
    dependencies.uses_object_axes |= node.type in _OBJECT_AXES_TYPES
    match node.type:
        case "TEX_IMAGE" | "TEX_ENVIRONMENT" if node.image:
            dependencies.image_nodes[node] = None
            dependencies.uses_object_axes |= node.projection == "BOX"
        case "NEW_GEOMETRY":
            dependencies.uses_topology = True
            dependencies.uses_world_space |= ref.socket.identifier not in _TOPOLOGY_OUTPUTS
        case "BUMP":
            dependencies.uses_scale = True
            dependencies.uses_world_space |= not is_normal  # Only a tangent-space result ignores rotation.
        case "NORMAL_MAP":
            if node.space == "TANGENT":
                dependencies.normal_maps[node] = Source("uv", node.uv_map)
            dependencies.uses_object_axes |= "OBJECT" in node.space
            dependencies.uses_world_space |= "WORLD" in node.space or not is_normal
