"""The options `transforms` and `animation`: from the library to the meshes and instances of a scene."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core.diagnostics import MeshpackError
from ...core.formatting import format_count
from ...core.limits import MAX_FILE_BYTES, MAX_SEPARATE_INSTANCES
from ...core.options import Options
from ...kernels.arrays import Doubles, Integers
from ...model.hierarchy import compute_world_matrices
from ...model.names import argsort_keys
from ...model.nodes import NodeTable
from ...model.scene import EMPTY_SCENE, Scene
from ...transforms.bake import bake_nodes, transform_meshes
from ...transforms.select import concatenate_scenes, select_meshes
from ...transforms.weld import weld
from .document import Document
from .influences import InfluenceSelector, remap_joints
from .instances import MeshInstance
from .library import check_triangle_count
from .nodes import NodeForest
from .skeleton import SkeletonBuilder, is_invertible

_INSTANCE_REMEDY = "Use --transforms instance, or with --animation --transforms hierarchy"


@dataclass(frozen=True, eq=False, kw_only=True)
class SceneAssembler:
    """Every mesh of the result is named after a node that draws it."""

    document: Document
    forest: NodeForest
    library: Scene
    options: Options
    skeleton: SkeletonBuilder
    influences: InfluenceSelector
    moving_rows: Collection[int]
    """The nodes with a translation, rotation or scale channel."""
    morphing_rows: Collection[int]
    """The nodes with a weights channel."""

    def assemble_scene(self, instances: Sequence[MeshInstance]) -> Scene:
        """Return a scene without a rig or a hierarchy. Meshes and instances are sorted by name."""
        order = argsort_keys([self.forest.names[instance.row] for instance in instances])
        has_rigid_joints = self.options.transforms != "HIERARCHY"
        anchors = self._find_anchors()
        skinned, rigid, morphing, shared = [], [], [], []
        for instance in map(instances.__getitem__, order):
            if instance.skin >= 0:
                skinned.append(instance)
            elif has_rigid_joints and anchors[instance.row] >= 0:
                rigid.append(instance)
            elif has_rigid_joints and instance.source_row in self.morphing_rows:
                morphing.append(instance)
            else:
                shared.append(instance)
        self._check_copy_size(
            instances if self.options.transforms == "BAKE" else [*skinned, *rigid, *morphing]
        )

        scenes = [self._build_skinned_meshes(skinned)] if skinned else []
        scenes += [self._build_rigid_meshes(rigid, anchors)] if rigid else []
        scenes += (
            [transform_meshes(self._copy_meshes(morphing), self._get_matrices(morphing))] if morphing else []
        )
        scenes += [self._build_shared_meshes(shared)] if shared else []
        if not scenes:
            return replace(EMPTY_SCENE, space=self.library.space)
        scene = scenes[0] if len(scenes) == 1 else concatenate_scenes(scenes)
        return select_meshes(scene, np.array(argsort_keys(scene.mesh_names), np.intp))

    def _build_shared_meshes(self, instances: Sequence[MeshInstance]) -> Scene:
        """Nodes share a mesh unless their morph weights can differ."""
        variants: dict[Hashable, int] = {}
        first_instances: list[MeshInstance] = []
        meshes = []
        for instance in instances:
            animated_row = instance.source_row if instance.source_row in self.morphing_rows else -1
            meshes.append(
                variants.setdefault((instance.request, instance.weights, animated_row), len(variants))
            )
            if len(variants) > len(first_instances):
                first_instances.append(instance)
        self._check_copy_size(first_instances)
        scene = self._copy_meshes(first_instances)
        if scene.morphs.names and not self.options.animation:
            scene = self._apply_rest_pose(scene)
        scene = replace(scene, nodes=self._create_nodes(instances, np.array(meshes, np.intp)))
        return (
            bake_nodes(scene, self._group_instances(instances))
            if self.options.transforms == "BAKE"
            else scene
        )

    def _build_skinned_meshes(self, instances: Sequence[MeshInstance]) -> Scene:
        """The transform of a skinned mesh's node has no effect on its vertices."""
        skins, mesh_skins = np.unique([instance.skin for instance in instances], return_inverse=True)
        bindings = [self.skeleton.add_skin(skin) for skin in skins.tolist()]
        scene = remap_joints(
            self._copy_meshes(instances), [binding.joints for binding in bindings], mesh_skins
        )
        scene = transform_meshes(scene, np.array([binding.bind_matrix for binding in bindings])[mesh_skins])
        if self.options.animation:
            return scene
        scene = self._apply_rest_pose(scene)
        if self.options.transforms == "BAKE":
            return scene
        matrices = self._get_matrices(instances)
        meshes = np.flatnonzero(list(map(is_invertible, matrices)))  # The others stay in world space.
        inverses = np.tile(np.eye(4), (len(instances), 1, 1))
        inverses[meshes] = np.linalg.inv(matrices[meshes])
        nodes = self._create_nodes([instances[mesh] for mesh in meshes.tolist()], meshes)
        return replace(transform_meshes(scene, inverses), nodes=nodes)

    def _build_rigid_meshes(self, instances: Sequence[MeshInstance], anchors: Sequence[int]) -> Scene:
        """Bind every mesh to the joint of its nearest moving ancestor, or of its node if that moves."""
        rows = [instance.row for instance in instances]
        bindings = {
            anchor: self.skeleton.bind_node(anchor) for anchor in sorted({anchors[row] for row in rows})
        }
        parents, local_matrices = self.forest.parents.copy(), self.forest.local_matrices.copy()
        for anchor, (_, bind_matrix) in bindings.items():
            parents[anchor], local_matrices[anchor] = -1, bind_matrix
        scene = transform_meshes(
            self._copy_meshes(instances), compute_world_matrices(parents, local_matrices)[rows]
        )
        joints = np.array([bindings[anchors[row]][0] for row in rows], np.intp)
        return self.influences.bind_rigid_meshes(scene, joints)

    def _find_anchors(self) -> list[int]:
        """Return, for every row, the nearest moving node among itself and its ancestors, or -1."""
        anchors = [-1] * len(self.forest.names)
        for row, parent in enumerate(self.forest.parents.tolist() if self.moving_rows else ()):
            anchors[row] = row if row in self.moving_rows else anchors[parent] if parent >= 0 else -1
        return anchors

    def _group_instances(self, instances: Sequence[MeshInstance]) -> Integers:
        """Return the labels for `bake_nodes`, which merge the GPU instances of a node that has many."""
        rows = np.array([instance.row for instance in instances], np.intp)
        source_rows = np.array([instance.source_row for instance in instances], np.intp)
        is_merged = np.bincount(source_rows)[source_rows] > MAX_SEPARATE_INSTANCES
        is_merged &= [not (self.options.animation and instance.weights) for instance in instances]
        if merged_count := int(is_merged.sum()):
            self.document.diagnostics.notes.append(
                f"Merged {format_count(merged_count, 'instance')} into one mesh per node. "
                "Use --transforms instance to store every shared mesh once"
            )
        return np.where(is_merged, source_rows, rows)

    def _copy_meshes(self, instances: Sequence[MeshInstance]) -> Scene:
        """Return one mesh per instance, with the name and the morph weights of its node."""
        meshes = np.array([instance.request for instance in instances], np.intp)
        scene = select_meshes(
            self.library, meshes, [self.forest.names[instance.row] for instance in instances]
        )
        weights = tuple(weight for instance in instances for weight in instance.weights)
        return replace(scene, morphs=replace(scene.morphs, weights=weights))

    def _apply_rest_pose(self, scene: Scene) -> Scene:
        from ...transforms.pose import apply_pose, sample_clip

        is_skinned = "joints" in scene.geometries[0].attributes
        pose = sample_clip(self.skeleton.build_skeleton(), None, 0) if is_skinned else None
        return apply_pose(scene, pose).map_geometries(weld)

    def _create_nodes(self, instances: Sequence[MeshInstance], meshes: Integers) -> NodeTable:
        names = [self.forest.names[instance.row] for instance in instances]
        return NodeTable.from_instances(names, self._get_matrices(instances), meshes)

    def _get_matrices(self, instances: Sequence[MeshInstance]) -> Doubles:
        return self.forest.world_matrices.take(
            np.array([instance.row for instance in instances], np.intp), axis=0
        )

    def _check_copy_size(self, instances: Sequence[MeshInstance]) -> None:
        """Runs before a copy of the mesh is allocated for every one of `instances`."""
        library, meshes = self.library, np.array([instance.request for instance in instances], np.intp)
        check_triangle_count(int(library.index_counts[meshes].sum()) // 3, _INSTANCE_REMEDY)
        vertex_sizes = [
            4 * sum(values.shape[1] for values in pool.attributes.values()) + 24 * len(pool.morph_deltas)
            for pool in library.geometries
        ]
        mesh_sizes = library.vertex_counts * np.array(vertex_sizes, np.int64)[library.mesh_geometries]
        if (byte_count := int(mesh_sizes[meshes].sum())) > MAX_FILE_BYTES:
            cause = f"the output would have {byte_count:,} bytes of vertices: the limit is {MAX_FILE_BYTES:,}"
            raise MeshpackError(cause, _INSTANCE_REMEDY, code="gltf-too-large")
