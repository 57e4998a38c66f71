"""Detection, from an object's settings, of deformation that joints and shape keys may not reproduce.

Only those objects are evaluated at every frame. The result is a superset, because the error is then measured.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from typing import Any

from meshpack.core.options import OFF, Options

from ..external_files.usage import list_pointer_properties
from .animation_data import DataBlock
from .dependency_graph import DependencyGraph
from .playback import ClipPlayer
from .properties import PropertyPath
from .shape_keys import list_morph_key_blocks
from .weights import ArmatureDeformer, list_armature_deformers

_TIME_DEPENDENT_MODIFIERS = frozenset((
    "BUILD", "CLOTH", "DYNAMIC_PAINT", "EXPLODE", "FLUID", "MESH_CACHE", "MESH_SEQUENCE_CACHE",
    "PARTICLE_INSTANCE", "SOFT_BODY", "WAVE",
))  # fmt: skip
_POSITION_PRESERVING_MODIFIERS = frozenset((
    "COLLISION", "EDGE_SPLIT", "NORMAL_EDIT", "PARTICLE_SYSTEM", "SURFACE", "TRIANGULATE", "UV_PROJECT",
    "UV_WARP", "WEIGHTED_NORMAL",
))  # fmt: skip
_LINEAR_MODIFIERS = ("MASK", "MIRROR", "SUBSURF")
"""Their output positions are linear in their input positions, so shape keys pass through them exactly."""

_TIME_DEPENDENT_NODES = frozenset((
    "GeometryNodeBake", "GeometryNodeInputSceneTime", "GeometryNodeSimulationOutput",
))  # fmt: skip
_SCENE_INPUT_NODES = frozenset((
    "GeometryNodeCollectionInfo", "GeometryNodeDeformCurvesOnSurface", "GeometryNodeObjectInfo",
))  # fmt: skip
_POSITION_PRESERVING_NODES = frozenset((
    "GeometryNodeGroup", "GeometryNodeMenuSwitch", "GeometryNodeSetMaterial", "GeometryNodeSetMeshNormal",
    "GeometryNodeSetShadeSmooth", "GeometryNodeSwitch", "NodeGroupInput", "NodeReroute",
))  # fmt: skip
"""Among the nodes with a geometry output. They include those of the Smooth by Angle modifier."""


class DeformerAnalysis:
    def __init__(self, graph: DependencyGraph, keyed_properties: Iterable[PropertyPath]) -> None:
        channels = [(path.data_block, f"{path.struct_path}.{path.name}") for path in keyed_properties]
        for data_block in graph.data_blocks:
            if animation_data := getattr(data_block, "animation_data", None):
                channels += [(data_block, fcurve.data_path) for fcurve in animation_data.drivers]
        self._animated = {data_block for data_block, path in channels if _is_geometry_path(data_block, path)}
        """The data-blocks with keys or drivers other than those of transforms and shape key values."""
        self._list_nodes = cache(_list_nodes)
        self.may_deviate = cache(self._may_deviate)
        time_dependent = [
            obj
            for obj in graph.objects
            if any(modifier.show_viewport and self._is_time_dependent(modifier) for modifier in obj.modifiers)
        ]
        self.has_time_dependent_modifier = bool(time_dependent)
        """Whether any mesh can change while no action plays."""
        self._variable = graph.find_dependents(
            chain(
                (data_block for data_block, _ in channels),
                (obj for obj in graph.objects if obj.constraints or obj.rigid_body),
                time_dependent,
                graph.armatures,
                graph.shape_keys,
            )
        )
        """The data-blocks that depend on anything that can change."""

    def _may_deviate(self, obj: DataBlock) -> bool:
        """Return whether the evaluated mesh of `obj` can differ from its skinned and morphed rest mesh."""
        if obj.type == "META":  # The objects of a metaball family do not reference each other.
            return True
        if obj not in self._variable:
            return False
        deformers, has_morphs = list_armature_deformers(obj), bool(list_morph_key_blocks(obj))
        if (
            not self._animated.isdisjoint((obj, obj.data, getattr(obj.data, "shape_keys", None)))
            or len(deformers) > 1
            or any(map(_is_nonlinear_skin, deformers))
            or (obj.parent and obj.parent_type == "LATTICE")
            or (obj.type != "MESH" and (has_morphs or deformers or _has_shape_objects(obj)))
        ):
            return True
        is_skinned = bool(deformers) and obj.parent_type == "ARMATURE"
        for modifier in obj.modifiers:
            if not modifier.show_viewport or self._preserves_positions(modifier):
                continue
            if modifier.type == "ARMATURE":
                is_skinned = bool(deformers)
            elif (
                is_skinned
                or (has_morphs and modifier.type not in _LINEAR_MODIFIERS)
                or self._is_time_dependent(modifier)
                or self._has_variable_input(modifier)
            ):
                return True
        return False

    def _preserves_positions(self, modifier: Any) -> bool:
        if modifier.type != "NODES":
            return modifier.type in _POSITION_PRESERVING_MODIFIERS
        return all(
            node.bl_idname in _POSITION_PRESERVING_NODES
            for node in self._list_nodes(modifier.node_group)
            if any(socket.type == "GEOMETRY" for socket in node.outputs)
        )

    def _is_time_dependent(self, modifier: Any) -> bool:
        if modifier.type == "NODES":
            nodes = self._list_nodes(modifier.node_group)
            return any(node.bl_idname in _TIME_DEPENDENT_NODES for node in nodes)
        return modifier.type in _TIME_DEPENDENT_MODIFIERS or any(
            map(_is_animated_texture, self._iterate_references(modifier))
        )

    def _has_variable_input(self, modifier: Any) -> bool:
        """Return whether `modifier` reads other objects, world space, or an animated node group."""
        if modifier.type == "NODES":
            return any(
                node.bl_idname in _SCENE_INPUT_NODES or node.id_data in self._animated
                for node in self._list_nodes(modifier.node_group)
            )
        return (
            getattr(modifier, "texture_coords", None) == "GLOBAL"
            or getattr(modifier, "space", None) == "GLOBAL"
            or any(
                data_block.id_type in ("OBJECT", "COLLECTION")
                for data_block in self._iterate_references(modifier)
            )
        )

    def _iterate_references(self, modifier: Any) -> Iterator[DataBlock]:
        values = (getattr(modifier, name) for name in list_pointer_properties(modifier.bl_rna))
        return (value for value in values if hasattr(value, "id_type"))


def analyze_deformers(player: ClipPlayer, options: Options) -> DeformerAnalysis | None:
    """Return None if corrective morph targets are disabled."""
    if options.deform_tolerance == OFF:
        return None
    return DeformerAnalysis(player.graph, chain.from_iterable(player.keyed_properties.values()))


def _is_geometry_path(data_block: DataBlock, data_path: str) -> bool:
    if data_block.id_type == "OBJECT":
        return data_path.startswith("modifiers[")
    return data_block.id_type != "KEY" or not (data_block.use_relative and data_path.endswith(".value"))


def _is_nonlinear_skin(deformer: ArmatureDeformer) -> bool:
    return (
        deformer.use_preserve_volume
        or deformer.use_bone_envelopes
        or any(
            bone.use_deform and (bone.bbone_segments > 1 or bone.use_envelope_multiply)
            for bone in deformer.armature.data.bones
        )
    )


def _has_shape_objects(obj: DataBlock) -> bool:
    """Return whether other objects contribute to the shape of a curve or text object."""
    names = ("bevel_object", "taper_object", "follow_curve")
    return any(getattr(obj.data, name, None) for name in names)


def _is_animated_texture(data_block: DataBlock) -> bool:
    if data_block.id_type != "TEXTURE":
        return False
    image = getattr(data_block, "image", None)
    return bool(data_block.animation_data or (image and image.source in ("SEQUENCE", "MOVIE")))


def _list_nodes(tree: Any) -> list[Any]:
    """Return the nodes of `tree` and of its nested groups, each group once."""
    trees = [tree] if tree else []
    for group in trees:  # The list grows during the iteration.
        nested = dict.fromkeys(getattr(node, "node_tree", None) for node in group.nodes)
        trees += [candidate for candidate in nested if candidate and candidate not in trees]
    return [node for group in trees for node in group.nodes]
