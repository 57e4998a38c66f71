"""The node tree of `--transforms hierarchy`. As for a .blend file, bones are joints rather than nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ...kernels.arrays import Doubles, Integers, Mask
from ...model.collision_settings import ROLE_KEY, SHAPE_KEY, CollisionSettings
from ...model.components import Camera, Collider, Light
from ...model.hierarchy import Hierarchy, JointAttachment, compute_world_matrices
from ...model.nodes import NodeTable
from ...model.properties import Properties, PropertyValue
from ...model.scene import Scene
from .clips import NodeTarget
from .components import read_camera, read_light
from .document import Document
from .elements import Element
from .extras import read_extras
from .nodes import NodeForest, check_finite_matrices
from .skeleton import SkeletonBuilder, is_invertible

_CONTENT_KEYS = ("mesh", "camera", "extensions", "extras")
"""A bone with one of these members is also a node."""


@dataclass(frozen=True, eq=False)
class NodeTree:
    """The rows of the forest that are nodes, with the bones between them folded into their matrices."""

    rows: Integers
    parents: Integers
    """Indices into `rows`."""
    local_matrices: Doubles
    bone_matrices: Mapping[int, Doubles]
    """For a node whose parent in the forest is a bone: that bone's rest matrix relative to `parents`."""

    def list_track_targets(self, moving_rows: set[int]) -> dict[int, NodeTarget]:
        return {
            row: NodeTarget(node, self.bone_matrices.get(node, np.eye(4)))
            for node, row in enumerate(self.rows.tolist())
            if row in moving_rows
        }


def build_node_tree(forest: NodeForest, skin_rows: set[int]) -> NodeTree:
    is_bone = np.zeros(len(forest.names) + 1, np.bool_)  # The extra element is that of the parent -1.
    is_bone[[row for row in skin_rows if not any(key in forest.elements[row] for key in _CONTENT_KEYS)]] = (
        True
    )
    tree = _fold_bones(forest, is_bone)
    # An attachment cannot undo a zero scale.
    can_attach = all(map(is_invertible, tree.bone_matrices.values()))
    return tree if can_attach else _fold_bones(forest, np.zeros_like(is_bone))


def _fold_bones(forest: NodeForest, is_bone: Mask) -> NodeTree:
    rows = np.flatnonzero(~is_bone[: forest.scene_count])
    matrices = compute_world_matrices(
        np.where(is_bone[forest.parents], forest.parents, -1), forest.local_matrices
    )
    check_finite_matrices(matrices, forest.names)
    nearest_nodes = np.full(len(is_bone), -1, np.intp)
    nearest_nodes[rows] = np.arange(len(rows))
    for row in np.flatnonzero(is_bone).tolist():
        nearest_nodes[row] = nearest_nodes[forest.parents[row]]
    parent_rows = forest.parents[rows]
    bone_matrices = {
        node: matrices[parent_rows[node]] for node in np.flatnonzero(is_bone[parent_rows]).tolist()
    }
    return NodeTree(rows, nearest_nodes[parent_rows], matrices[rows], bone_matrices)


def attach_to_joints(
    forest: NodeForest, tree: NodeTree, skeleton: SkeletonBuilder
) -> dict[int, JointAttachment]:
    attachments = {}
    for node, bone_matrix in tree.bone_matrices.items():
        joint, bind_matrix = skeleton.bind_node(int(forest.parents[tree.rows[node]]))
        attachments[node] = JointAttachment(joint, bind_matrix @ np.linalg.inv(bone_matrix))
        check_finite_matrices(attachments[node].matrix[None], [forest.names[tree.rows[node]]])
    return attachments


@dataclass(frozen=True, eq=False, kw_only=True)
class HierarchyReader:
    document: Document
    forest: NodeForest
    tree: NodeTree
    mesh_elements: Mapping[str, Element]
    """By mesh name; likewise `material_elements`."""
    material_elements: Mapping[str, Element]
    collision_settings: Mapping[int, CollisionSettings]
    """By row of a glTF node."""
    colliders: Mapping[int, Collider | None]
    """By row of a mesh instance."""

    def attach_hierarchy(self, scene: Scene, attachments: Mapping[int, JointAttachment]) -> Scene:
        """Replace the instances of `scene` with the tree. A mesh without an instance is in world space."""
        rows = self.tree.rows.tolist()
        names = tuple([self.forest.names[row] for row in rows])
        meshes_by_name = dict(zip(scene.nodes.names, scene.nodes.meshes.tolist(), strict=True))
        world_space_names = set(scene.mesh_names) - meshes_by_name.keys()
        hierarchy = Hierarchy(
            local_matrices=self.tree.local_matrices,
            skinned_meshes={node: name for node, name in enumerate(names) if name in world_space_names},
            attachments=attachments,
            mesh_properties=self._read_properties(self.mesh_elements, ignored_keys=("targetNames",)),
            material_properties=self._read_properties(self.material_elements),
            scene_properties=self._read_scene_properties(),
        )
        nodes = NodeTable(
            names=names,
            parents=self.tree.parents,
            world_matrices=self.forest.world_matrices[self.tree.rows],
            meshes=np.array([meshes_by_name.get(name, -1) for name in names], np.intp),
            hierarchy=self._add_colliders(self._add_components(hierarchy, rows), rows),
        )
        return replace(scene, nodes=nodes)

    def _add_components(self, hierarchy: Hierarchy, rows: Sequence[int]) -> Hierarchy:
        """A node also has the extras of its camera and light, unless it has one of the same name."""
        document = self.document
        cameras: dict[int, Camera] = {}
        lights: dict[int, Light] = {}
        node_properties = {}
        read_shared_camera = cache(lambda index: read_camera(document.cameras[index]))
        read_shared_light = cache(lambda index: read_light(document.lights[index]))
        for node, row in enumerate(rows):
            if self.forest.is_instance[row]:
                continue
            element = self.forest.elements[row]
            properties: dict[str, PropertyValue] = {}
            if (camera := element.get_optional_index("camera", document.cameras)) >= 0:
                cameras[node] = read_shared_camera(camera)
                properties |= read_extras(document, document.cameras[camera])
            if (extension := element.get_extension("KHR_lights_punctual")) and self.forest.is_visible[row]:
                light = extension.get_index("light", document.lights)
                lights[node] = read_shared_light(light)
                properties |= read_extras(document, document.lights[light])
            properties |= read_extras(document, element, ignored_keys=(ROLE_KEY, SHAPE_KEY))
            if properties:
                node_properties[node] = properties
        return replace(
            hierarchy,
            cameras=cameras,
            lights=lights,
            node_properties=node_properties,
            active_camera=min(cameras, default=-1),
        )

    def _add_colliders(self, hierarchy: Hierarchy, rows: Sequence[int]) -> Hierarchy:
        roles, colliders, forest = {}, {}, self.forest
        for node, row in enumerate(rows):
            if collider := self.colliders.get(row):
                source_row = int(forest.parents[row]) if forest.is_instance[row] else row
                roles[node], colliders[node] = self.collision_settings[source_row].role, collider
            elif row in self.colliders:
                cause = "marked as a collider or trigger but its vertices are collinear, so it has no role"
                self.document.diagnostics.warn(cause, place=forest.names[row], code="collider-without-shape")
        return replace(hierarchy, roles=roles, colliders=colliders)

    def _read_properties(
        self, elements: Mapping[str, Element], ignored_keys: Sequence[str] = ()
    ) -> dict[str, Properties]:
        return {
            name: properties
            for name, element in elements.items()
            if (properties := read_extras(self.document, element, ignored_keys))
        }

    def _read_scene_properties(self) -> Properties:
        document = self.document
        return {**read_extras(document, document.root), **read_extras(document, self.forest.scene)}
