"""Conversion of sampled object visibility to the visibility tracks of meshes and nodes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from meshpack.model.animation import VisibilityTrack
from meshpack.model.scene import Scene

from ..hierarchy.tree import NodeTree, TreeNode, build_node_tree
from ..scene.context import ExportContext
from .animation_data import DataBlock
from .clip_specs import ClipSpec
from .visibility import ObjectVisibility


@dataclass(frozen=True, order=True)
class _Target:
    target_type: Literal["mesh", "node"]
    index: int


@dataclass(frozen=True, eq=False)
class SceneVisibility:
    tracks: Mapping[ClipSpec, Sequence[VisibilityTrack]]
    hidden_meshes: tuple[int, ...]
    hidden_nodes: tuple[int, ...]


def build_scene_visibility(
    export_context: ExportContext,
    scene: Scene,
    tree: NodeTree | None,
    visibilities: Mapping[DataBlock, ObjectVisibility],
) -> SceneVisibility:
    """`tree` is the hierarchy of `scene`, or None if it has none."""
    if not visibilities:
        return SceneVisibility({}, (), ())
    operands_by_target = {
        target: operands
        for target, node in _iterate_targets(scene, tree or build_node_tree(export_context))
        if (operands := [visibilities[obj] for obj in _iterate_hiding_objects(node) if obj in visibilities])
    }
    tracks: dict[ClipSpec, list[VisibilityTrack]] = {}
    hidden: dict[str, list[int]] = {"mesh": [], "node": []}
    for target, operands in sorted(operands_by_target.items()):
        is_idle_visible = all(operand.is_idle_visible for operand in operands)
        if not is_idle_visible:
            hidden[target.target_type].append(target.index)
        for spec in {spec for operand in operands for spec in operand.clip_masks}:
            mask = np.ones(spec.sample_count, np.bool_)
            for operand in operands:
                mask &= operand.clip_masks.get(spec, operand.is_idle_visible)
            if (mask != is_idle_visible).any():
                toggle_samples = np.flatnonzero(mask[1:] != mask[:-1]) + 1
                track = VisibilityTrack(target.target_type, target.index, bool(mask[0]), toggle_samples)
                tracks.setdefault(spec, []).append(track)
    return SceneVisibility(tracks, tuple(hidden["mesh"]), tuple(hidden["node"]))


def _iterate_targets(scene: Scene, tree: NodeTree) -> Iterator[tuple[_Target, TreeNode]]:
    """A mesh that no node draws is named by its instance key, as is a node outside a hierarchy."""
    instanced_meshes = set(scene.nodes.meshes.tolist())
    meshes = {name: mesh for mesh, name in enumerate(scene.mesh_names) if mesh not in instanced_meshes}
    node_indices = {name: index for index, name in enumerate(scene.nodes.names)}
    for index, node in enumerate(tree.nodes):
        if node.mesh_key in meshes:
            yield _Target("mesh", meshes[node.mesh_key]), node
        elif not scene.nodes.hierarchy:
            if node.mesh_key in node_indices:
                yield _Target("node", node_indices[node.mesh_key]), node
        elif scene.nodes.meshes[index] >= 0 or (node.obj and node.obj.type == "LIGHT"):
            yield _Target("node", index), node


def _iterate_hiding_objects(node: TreeNode | None) -> Iterator[DataBlock]:
    """Yield the objects that hide `node`: its object, and those that instance it. A parent does not."""
    while node:
        generator = node.parent.obj if node.is_generated and node.parent else None
        # Geometry nodes and particles also instance a hidden object, unlike vertices and faces.
        if generator is None or generator.instance_type in ("VERTS", "FACES"):
            yield node.obj
        node = node.parent if node.is_generated else node.instancer
