"""Baking of node transforms into vertices."""

from dataclasses import replace

import numpy as np

from ..kernels.arrays import Doubles, Integers
from ..kernels.matrices import transform_bounds
from ..kernels.segments import (
    compute_offsets,
    compute_segment_ids,
    find_run_offsets,
    gather_ranges,
    offset_indices,
    split_batches,
)
from ..kernels.threads import MAX_NUMPY_THREADS, map_in_threads
from ..model.geometry import Geometry, concatenate_geometries
from ..model.nodes import NO_NODES
from ..model.scene import PrimitiveTable, Scene
from .affine import VertexTransform, check_finite_positions, reverse_segment_winding
from .recenter import apply_origins, compute_origins
from .select import select_meshes
from .select_visibility import remap_visibility, transfer_node_visibility
from .weld import weld


def bake_nodes(scene: Scene, groups: Integers | None = None) -> Scene:
    """Return one world-space mesh per node that has a mesh, named after the node, in node order.

    Every mesh must have a node, and node names must be unique. A mesh too distant for float32 keeps a
    translation in a node (see `compute_origins`).

    `groups` has a label per node. Consecutive nodes with the same mesh and the same label are merged into one
    mesh, named after the first. Merged meshes must have no morph targets, and equal visibility.
    """
    nodes = np.flatnonzero(scene.nodes.meshes >= 0)
    meshes, matrices = scene.nodes.meshes[nodes], scene.nodes.world_matrices[nodes]
    group_offsets = find_run_offsets(meshes, nodes if groups is None else groups[nodes])

    origins = _compute_group_origins(scene, meshes, matrices, group_offsets)
    matrices[:, :3, 3] -= origins.repeat(np.diff(group_offsets), axis=0)
    names = [scene.nodes.names[node] for node in nodes.tolist()]
    copies = select_meshes(replace(scene, nodes=NO_NODES), meshes, names)
    if copies.rig:
        rig = transfer_node_visibility(copies.rig, nodes.tolist())
        copies = replace(copies, rig=remap_visibility(rig, "mesh", group_offsets[:-1].tolist()))
    return apply_origins(_merge_copies(transform_meshes(copies, matrices), group_offsets), origins)


def transform_meshes(scene: Scene, matrices: Doubles) -> Scene:
    """Apply one of the (mesh_count, 4, 4) `matrices` to each mesh's vertices. Nodes are unchanged."""
    with np.errstate(over="ignore", invalid="ignore"):
        geometries = tuple(
            _transform_segments(geometry, matrices[meshes])
            for geometry, meshes in zip(scene.geometries, scene.geometry_meshes, strict=True)
        )
    scene = replace(scene, geometries=geometries)
    check_finite_positions(scene, "the object's transform", "Reduce the object's scale or location")
    return scene


def _transform_segments(geometry: Geometry, matrices: Doubles) -> Geometry:
    if (matrices == np.eye(4)).all():
        return geometry

    def transform_batch(segments: slice) -> Geometry:
        batch = geometry.select_segments(np.arange(segments.start, segments.stop))
        transform = VertexTransform.from_matrices(matrices[segments], batch.vertex_offsets)
        # Rounding can make vertices equal, and a reflection changes the order of first use.
        return weld(reverse_segment_winding(transform.transform_geometry(batch), transform.is_reflection))

    batches = split_batches(geometry.vertex_offsets)
    return concatenate_geometries(list(map_in_threads(transform_batch, batches, MAX_NUMPY_THREADS)))


def _compute_group_origins(
    scene: Scene, meshes: Integers, matrices: Doubles, group_offsets: Integers
) -> Doubles:
    with np.errstate(over="ignore", invalid="ignore"):
        low, high = transform_bounds(scene.compute_mesh_bounds()[:, meshes], matrices)
    starts = group_offsets[:-1]
    bounds = np.array([np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)])
    return compute_origins(bounds, np.add.reduceat(scene.vertex_counts[meshes], starts))


def _merge_copies(scene: Scene, group_offsets: Integers) -> Scene:
    """Merge each group of consecutive copies of a mesh, with one primitive per primitive of the original."""
    if len(group_offsets) - 1 == scene.mesh_count:
        return scene
    first_meshes, mesh_groups = group_offsets[:-1], compute_segment_ids(group_offsets)
    primitives = scene.primitives
    order = np.lexsort((primitives.first_indices, mesh_groups[primitives.meshes]))
    meshes, first_indices, counts = (
        column[order] for column in (primitives.meshes, primitives.first_indices, primitives.index_counts)
    )

    groups = mesh_groups[meshes]
    row_segments, group_segments = scene.mesh_segments[meshes], scene.mesh_segments[first_meshes]

    geometries = []
    for pool, geometry in enumerate(scene.geometries):
        rows = np.flatnonzero(scene.mesh_geometries[meshes] == pool)
        segments, first_segments = row_segments[rows], group_segments[groups[rows]]
        indices = gather_ranges(
            geometry.indices, geometry.index_offsets[segments] + first_indices[rows], counts[rows]
        )
        bases = geometry.vertex_offsets[segments] - geometry.vertex_offsets[first_segments]
        boundaries = find_run_offsets(mesh_groups[scene.geometry_meshes[pool]])
        merged = replace(
            geometry,
            indices=offset_indices(indices, compute_offsets(counts[rows]), bases),
            vertex_offsets=geometry.vertex_offsets[boundaries],
            index_offsets=geometry.index_offsets[boundaries],
            is_welded=False,
        )
        geometries.append(weld(merged))

    starts = find_run_offsets(groups, first_indices)[:-1]
    return replace(
        scene,
        geometries=tuple(geometries),
        mesh_names=tuple(scene.mesh_names[mesh] for mesh in first_meshes),
        mesh_geometries=scene.mesh_geometries[first_meshes],
        primitives=PrimitiveTable(
            mesh_offsets=compute_offsets(np.diff(primitives.mesh_offsets)[first_meshes]),
            index_counts=np.add.reduceat(counts, starts),
            materials=primitives.materials[order[starts]],
        ),
    )
