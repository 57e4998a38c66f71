"""Conversion of sampled object matrices to node tracks and joint attachments."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from meshpack.core.diagnostics import Diagnostics
from meshpack.kernels.arrays import Doubles
from meshpack.kernels.matrices import align_quaternion_signs, compose_matrices, decompose_matrices
from meshpack.model.animation import NodeTrack
from meshpack.model.hierarchy import JointAttachment
from meshpack.model.nodes import NodeTable

from ..hierarchy.tree import (
    NodeTree,
    TreeNode,
    compute_instance_offset,
    get_instanced_collection,
    list_instancers,
)
from ..scene.summary import format_names
from .animation_data import DataBlock
from .bone_hierarchy import find_parent_bone, is_bone_child
from .clip_specs import ClipSpec
from .generated_motion import GeneratedMotion
from .joints import SkeletonBuilder
from .matrices import (
    are_matrices_close,
    compute_relative_matrices,
    convert_to_meters,
    has_sign_change,
    invert_affine,
    is_invertible,
)
from .rig import CONSTANT_TOLERANCE
from .steps import Channel, build_steps, create_channel
from .time_series import IDENTITY_SERIES, IDLE_ROW, TimeSeries


@dataclass(frozen=True, eq=False)
class _Motion:
    """The tracks of an object, which all of its nodes share."""

    tracks: dict[ClipSpec, NodeTrack]
    has_shear: bool = False
    changes_handedness: bool = False


class NodeAnimator:
    """The scene must be in the rest state, in which `nodes` was read."""

    def __init__(
        self,
        tree: NodeTree,
        nodes: NodeTable,
        skeleton: SkeletonBuilder,
        generated_motions: Sequence[GeneratedMotion],
    ) -> None:
        self._generated_matrices = {motion.node.name: motion.local_matrices for motion in generated_motions}
        assert nodes.hierarchy
        self._tree, self._local_matrices = tree, nodes.hierarchy.local_matrices
        self._nodes, self._hierarchy = nodes, nodes.hierarchy
        self._skeleton, self._animation = skeleton, skeleton.animation
        self._nodes_by_key = {node.mesh_key: node for node in tree.nodes if node.mesh_key}

    def attach_to_joints(self) -> NodeTable:
        """Return the nodes, with attachments for those parented to a bone. This adds their joints."""
        attachments = {}
        for index, node in enumerate(self._tree.nodes):
            if self._is_attached(index):
                joint, matrix = self._skeleton.bind_to_parent_bone(node.obj, list_instancers(node))
                attachments[index] = JointAttachment(joint, matrix)
        return replace(self._nodes, hierarchy=replace(self._hierarchy, attachments=attachments))

    def build_tracks(
        self, animated_objects: frozenset[DataBlock], diagnostics: Diagnostics
    ) -> dict[ClipSpec, list[NodeTrack]]:
        tracks: dict[ClipSpec, list[NodeTrack]] = {spec: [] for spec in self._animation.clips}
        motions: dict[Hashable, _Motion] = {}
        sheared_names, mirrored_names = set(), set()
        for index, node in enumerate(self._tree.nodes):
            is_detached = self._is_detached(index)
            is_moving = (
                node.name in self._generated_matrices if node.is_generated else node.obj in animated_objects
            )
            if not is_moving and not is_detached:
                continue
            collection = get_instanced_collection(node.instancer) if node.instancer else None
            key = node if is_detached or node.is_generated else (node.obj, collection)
            if key not in motions:
                motions[key] = self._fit_motion(index)
            for spec, track in motions[key].tracks.items():
                tracks[spec].append(replace(track, node=index))
            if motions[key].has_shear:
                sheared_names.add(node.name)
            if motions[key].changes_handedness and node.mesh_key:
                mirrored_names.add(node.name)
        if sheared_names:
            cause = "animated shear is not exported: node tracks store translation, rotation and scale"
            remedy = "Scale the parent uniformly, or apply its scale"
            diagnostics.warn(cause, remedy, format_names(sheared_names), code="node-shear")
        if mirrored_names:
            cause = "a clip mirrors a node, which reverses its triangles' winding"
            remedy = "Draw the affected meshes without face culling"
            diagnostics.warn(cause, remedy, format_names(mirrored_names), code="node-mirrored")
        return tracks

    def compute_instance_matrices(self, instance_key: str) -> TimeSeries:
        """Return the world matrices of the node of a mesh instance."""
        return self._compute_world_matrices(self._nodes_by_key[instance_key])

    def _is_detached(self, index: int) -> bool:
        """See `compute_local_matrices`."""
        return self._tree.nodes[index].parent is not None and bool(self._nodes.parents[index] < 0)

    def _is_attached(self, index: int) -> bool:
        return is_bone_child(self._tree.nodes[index]) and not self._is_detached(index)

    def _compute_world_matrices(self, node: TreeNode) -> TimeSeries:
        if node.is_generated:
            assert node.parent
            rest_matrices = TimeSeries.from_constant(self._local_matrices[self._tree.indices[node]])
            return self._compute_world_matrices(node.parent) @ self._generated_matrices.get(
                node.name, rest_matrices
            )
        matrices = self._animation.read_world_matrices(node.obj)
        if instancer := node.instancer:
            return self._compute_world_matrices(instancer) @ self._compute_offset(instancer) @ matrices
        return matrices

    def _compute_offset(self, instancer: TreeNode) -> TimeSeries:
        offset = convert_to_meters(compute_instance_offset(instancer), self._animation.meters_per_unit)
        return TimeSeries.from_constant(offset)

    def _read_node_and_parent_matrices(self, index: int) -> tuple[TimeSeries, TimeSeries]:
        """Return the matrices of a node and of its parent, in a space that is common to both."""
        node, animation = self._tree.nodes[index], self._animation
        if node.parent is None or self._is_detached(index):
            return self._compute_world_matrices(node), IDENTITY_SERIES
        if node.is_generated:
            return self._generated_matrices[node.name], IDENTITY_SERIES
        matrices = animation.read_world_matrices(node.obj)
        if node.parent is node.instancer:
            return self._compute_offset(node.parent) @ matrices, IDENTITY_SERIES
        parent_matrices = animation.read_world_matrices(node.parent.obj)
        if self._is_attached(index) and (bone_index := find_parent_bone(node.obj)) is not None:
            pose = animation.read_bone_matrices(node.parent.obj, bone_index)
            parent_matrices = parent_matrices @ pose.with_values(pose.values @ invert_affine(pose.rest_value))
        return matrices, parent_matrices

    def _fit_motion(self, index: int) -> _Motion:
        matrices, parent_matrices = self._read_node_and_parent_matrices(index)
        matrices, parent_matrices = matrices.align_with(parent_matrices)
        world, parent = matrices.values, parent_matrices.values
        unanimated = matrices.with_values(parent @ self._local_matrices[index])
        is_idle_at_rest = are_matrices_close(unanimated.values[IDLE_ROW], world[IDLE_ROW])
        specs = [
            spec
            for spec in (matrices.clips if is_idle_at_rest else self._animation.clips)
            if not are_matrices_close(unanimated.get_clip_samples(spec), matrices.get_clip_samples(spec))
        ]
        if not specs:
            return _Motion({})

        local = compute_relative_matrices(world, parent)
        for base_matrix in self._iterate_base_matrices(index):
            channels = decompose_matrices(invert_affine(base_matrix) @ local)
            if is_exact := are_matrices_close(parent @ base_matrix @ compose_matrices(*channels), world):
                break
        translation, rotation, scale = map(matrices.with_values, channels)
        tracks = {}
        for spec in specs:
            translation_channel = _create_channel(spec, translation.get_clip_samples(spec))
            rotation_channel = _create_channel(spec, align_quaternion_signs(rotation.get_clip_samples(spec)))
            scale_channel = _create_channel(spec, scale.get_clip_samples(spec))
            tracks[spec] = NodeTrack(
                node=index,
                translation=translation_channel.values,
                rotation=rotation_channel.values,
                scale=scale_channel.values,
                base_matrix=base_matrix,
                steps=build_steps(translation_channel, rotation_channel, scale_channel),
            )
        return _Motion(tracks, not is_exact, has_sign_change(np.linalg.det(world)))

    def _iterate_base_matrices(self, index: int) -> Iterator[Doubles]:
        """Yield the candidates for `NodeTrack.base_matrix`, in order of preference."""
        node = self._tree.nodes[index]
        yield np.eye(4)
        if node.is_generated:
            return
        obj: DataBlock = node.obj
        parent_inverse, basis = convert_to_meters(
            np.array([obj.matrix_parent_inverse, obj.matrix_basis]), self._animation.meters_per_unit
        )
        if is_invertible(basis):
            yield self._local_matrices[index] @ invert_affine(basis)
        yield parent_inverse


def _create_channel(spec: ClipSpec, rows: Doubles) -> Channel:
    return create_channel(spec, rows, CONSTANT_TOLERANCE * np.abs(rows).max())
