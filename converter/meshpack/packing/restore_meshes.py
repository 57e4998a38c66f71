"""The inverse of the per-mesh corrections that packing folds into the instance matrices of a hierarchy."""

import re
from dataclasses import replace

import numpy as np

from ..kernels.arrays import Doubles, Mask
from ..kernels.matrices import compute_determinants, transform_bounds
from ..model.geometry import Geometry
from ..model.scene import Scene
from ..transforms.bake import transform_meshes
from ..transforms.recenter import compute_origins
from ..transforms.select import select_meshes

_MAX_MAGNITUDE = 1e18
"""Limits vertices and matrices, so that their products fit float32."""
_BOUNDS_TOLERANCE = 0.02
"""A fraction of the mesh's size, above the step of the coarsest position format."""


def restore_meshes(scene: Scene) -> Scene:
    """Move meshes back into the space of their nodes, and merge mirrored copies with their originals.

    A skinned mesh, a distant mesh, and one whose nodes have different mesh matrices keep those matrices.
    """
    nodes, hierarchy = scene.nodes, scene.nodes.hierarchy
    if hierarchy is None or not hierarchy.mesh_matrices or not scene.mesh_count:
        return scene
    node_matrices = hierarchy.compute_instance_matrices(np.tile(np.eye(4), (len(nodes), 1, 1)))
    instances = scene.mesh_nodes[0]
    instance_meshes = nodes.meshes[instances]
    matrices = np.tile(np.eye(4), (scene.mesh_count, 1, 1))
    matrices[instance_meshes] = node_matrices[instances]

    is_restored = _find_restorable_meshes(scene, matrices)
    is_different = (matrices[instance_meshes] != node_matrices[instances]).any(axis=(1, 2))
    is_large = np.abs(nodes.world_matrices[instances]).max(axis=(1, 2)) > _MAX_MAGNITUDE
    is_restored[instance_meshes[is_different | is_large]] = False
    matrices[~is_restored] = np.eye(4)

    world_matrices = nodes.world_matrices.copy()
    world_matrices[instances] = world_matrices[instances] @ np.linalg.inv(matrices)[instance_meshes]
    world_matrices[:, 3] = 0, 0, 0, 1
    mesh_matrices = {
        node: matrix
        for node, matrix in hierarchy.mesh_matrices.items()
        if not is_restored[nodes.meshes[node]]
    }
    nodes = replace(
        nodes, world_matrices=world_matrices, hierarchy=replace(hierarchy, mesh_matrices=mesh_matrices)
    )
    scene = transform_meshes(replace(scene, nodes=nodes), matrices)
    return _merge_mirrored_copies(scene, compute_determinants(matrices) < 0)


def _find_restorable_meshes(scene: Scene, matrices: Doubles) -> Mask:
    """Packing applies only axis-aligned scales and translations."""
    bounds = transform_bounds(scene.compute_mesh_bounds(), matrices)
    scales = np.abs(matrices[:, :3, :3].diagonal(axis1=1, axis2=2))
    is_restorable: Mask = (
        (np.count_nonzero(matrices[:, :3, :3], axis=(1, 2)) == 3)
        & (scales.min(axis=1) > np.abs(matrices).max(axis=(1, 2)) / _MAX_MAGNITUDE)
        & (np.abs(bounds).max(axis=(0, 2)) < _MAX_MAGNITUDE)
        & ~compute_origins(bounds, scene.vertex_counts).any(axis=1)
        & ~scene.map_segments(Geometry.find_skinned_segments)
    )
    return is_restorable


def _merge_mirrored_copies(scene: Scene, was_mirrored: Mask) -> Scene:
    """`separate_mirrored` puts 'NAME.mirrored' directly after 'NAME'."""
    bounds, remap = scene.compute_mesh_bounds(), np.append(np.arange(scene.mesh_count), -1)
    for mesh in np.flatnonzero(was_mirrored[1:] & ~was_mirrored[:-1]).tolist():
        original, copy = scene.meshes[mesh], scene.meshes[mesh + 1]
        if (
            re.fullmatch(rf"{re.escape(original.name)}\.mirrored(\.\d+)?", copy.name)
            and original.instances
            and original.submeshes == copy.submeshes
            and np.abs(bounds[:, mesh] - bounds[:, mesh + 1]).max()
            <= _BOUNDS_TOLERANCE * (bounds[1, mesh] - bounds[0, mesh]).max()
        ):
            remap[mesh + 1] = mesh
    scene = replace(scene, nodes=replace(scene.nodes, meshes=remap[scene.nodes.meshes]))
    return select_meshes(scene, np.unique(remap[:-1]))
