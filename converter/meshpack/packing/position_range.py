"""Per-mesh quantization ranges for instanced meshes, in a file that has one position decode."""

from dataclasses import replace

import numpy as np

from ..kernels.arrays import Doubles
from ..model.geometry import Geometry, MorphDeltas
from ..model.scene import Scene


def normalize_instanced_meshes(scene: Scene, keeps_origins: bool = True) -> Scene:
    """Scale each instanced mesh to fill the file's position range, and fold the inverse into its nodes.

    The scale is uniform, so normals and tangents are unaffected. Skinned meshes are left unchanged, because
    joint matrices apply before the instance matrix. Without `keeps_origins`, every mesh is centered.
    """
    nodes, node_offsets = scene.mesh_nodes
    is_normalized = (np.diff(node_offsets) > 0) & ~scene.map_segments(Geometry.find_skinned_segments)
    if not is_normalized.any():
        return scene
    low, high = scene.compute_mesh_bounds()
    center, half_size = _compute_bounding_cube(low[~is_normalized], high[~is_normalized])

    # Scaling about the mesh's origin costs at most one bit, and keeps the translation of its nodes.
    is_near_origin = (np.maximum(-low, high).max(axis=1) <= (high - low).max(axis=1)) & keeps_origins
    pivots = np.where(is_near_origin[:, None], 0, (low + high) / 2)
    radii = np.maximum(pivots - low, high - pivots).max(axis=1)
    scales = np.where(is_normalized & (radii > 0), half_size / np.where(radii > 0, radii, 1), 1)
    offsets = np.where(is_normalized[:, None], center - pivots * scales[:, None], 0)

    matrices, node_meshes = scene.nodes.world_matrices.copy(), scene.nodes.meshes[nodes]
    matrices[nodes, :3, :3] /= scales[node_meshes, None, None]
    linear, node_offsets = matrices[nodes, :3, :3], offsets[node_meshes]
    world_offsets = np.einsum("nij,nj->ni", linear, node_offsets)
    matrices[nodes, :3, 3] -= world_offsets
    geometries = tuple(
        _scale_segments(geometry, scales[meshes], offsets[meshes])
        for geometry, meshes in zip(scene.geometries, scene.geometry_meshes, strict=True)
    )
    table = replace(scene.nodes, world_matrices=matrices)
    if table.hierarchy:
        inverses = np.tile(np.eye(4), (scene.mesh_count, 1, 1))
        inverses[:, :3, 3] = -offsets
        inverses[:, :3] /= scales[:, None, None]
        table = table.apply_mesh_matrices(nodes, inverses[node_meshes])
    return replace(scene, geometries=geometries, nodes=table)


def _compute_bounding_cube(low: Doubles, high: Doubles) -> tuple[Doubles, float]:
    """Return the center and half size of a cube around the (n, 3) boxes; the unit cube if there are none."""
    if not len(low):
        return np.zeros(3), 1.0
    minimum, maximum = low.min(axis=0), high.max(axis=0)
    return (minimum + maximum) / 2, float((maximum - minimum).max() / 2) or 1.0


def _scale_segments(geometry: Geometry, scales: Doubles, offsets: Doubles) -> Geometry:
    counts = np.diff(geometry.vertex_offsets)
    vertex_scales = scales.repeat(counts)[:, None]
    positions = (geometry.attributes["position"] * vertex_scales + offsets.repeat(counts, axis=0)).astype(
        np.float32
    )
    morph_deltas = tuple(
        MorphDeltas((deltas.position * vertex_scales).astype(np.float32), deltas.normal)
        for deltas in geometry.morph_deltas
    )
    return replace(
        geometry,
        attributes={**geometry.attributes, "position": positions},
        morph_deltas=morph_deltas,
        is_welded=False,
    )
