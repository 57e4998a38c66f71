"""Local origins for meshes so far from the world origin that float32 positions would distort them."""

from dataclasses import replace

import numpy as np

from ..kernels.arrays import Doubles, Floats, Integers
from ..kernels.segments import compute_segment_bounds
from ..model.nodes import NodeTable
from ..model.scene import Scene
from .select_nodes import append_root_nodes

_MAX_SPACING = 1e-3
"""Metres between adjacent float32 values. It is exceeded from 16 km."""
_MAX_SPACING_PER_EDGE = 0.05
_MIN_SPACING_PER_DIAGONAL = 2.0**-16
"""Below this, the mesh is within about 128 diagonals of the origin, and a local origin gains little."""


def compute_origins(bounds: Doubles, vertex_counts: Integers) -> Doubles:
    """Return an (n, 3) origin for each of the (2, n, 3) world-space boxes: zero unless the box is distant.

    A box is distant if the float32 spacing there exceeds 1 mm, or 5% of the estimated edge length.
    Origins are exact in float32, as files store instance matrices in that type.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        diagonals = np.linalg.norm(bounds[1] - bounds[0], axis=1)
        spacing = np.spacing(np.abs(bounds).max(axis=(0, 2), initial=0).astype(np.float32))
        edge_lengths = diagonals / np.sqrt(np.maximum(vertex_counts, 1))
        limit = np.minimum(_MAX_SPACING, _MAX_SPACING_PER_EDGE * edge_lengths)
        is_distant = (diagonals > 0) & (spacing > np.maximum(limit, _MIN_SPACING_PER_DIAGONAL * diagonals))
        return np.where(is_distant[:, None], bounds.mean(axis=0).astype(np.float32), 0).astype(np.float64)


def recenter_positions(positions: Doubles, vertex_offsets: Integers) -> tuple[Floats, Doubles]:
    """Return (n, 3) `positions` in float32 relative to each segment's origin, and those origins."""
    counts = np.diff(vertex_offsets)
    origins = compute_origins(compute_segment_bounds(positions, vertex_offsets), counts)
    if origins.any():
        positions = positions - origins.repeat(counts, axis=0)
    return positions.astype(np.float32), origins


def apply_origins(scene: Scene, origins: Doubles) -> Scene:
    """Compensate for vertices stored relative to the (mesh_count, 3) `origins`.

    The origin is folded into the mesh's nodes. A mesh in world space gets a node with the same name.
    """
    is_moved = origins.any(axis=1)
    if not is_moved.any():
        return scene
    meshes = np.setdiff1d(np.flatnonzero(is_moved), scene.nodes.meshes)
    names = [scene.mesh_names[mesh] for mesh in meshes]
    nodes = append_root_nodes(
        scene.nodes, NodeTable.from_instances(names, np.tile(np.eye(4), (len(meshes), 1, 1)), meshes)
    )
    instances = np.flatnonzero(np.append(is_moved, False)[nodes.meshes])
    matrices, translations = nodes.world_matrices.copy(), np.tile(np.eye(4), (len(instances), 1, 1))
    translations[:, :3, 3] = origins[nodes.meshes[instances]]
    matrices[instances, :3, 3] += np.einsum("nij,nj->ni", matrices[instances, :3, :3], translations[:, :3, 3])
    nodes = replace(nodes, world_matrices=matrices).apply_mesh_matrices(instances, translations)
    return replace(scene, nodes=nodes)
