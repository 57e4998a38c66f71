"""Generation of vertex normals."""

from dataclasses import replace

import numpy as np

from ..kernels.arrays import Doubles, Floats, Indices
from ..kernels.polygons import (
    accumulate_corners,
    compute_corner_angles,
    compute_edge_directions,
    compute_face_normals,
    gather_polygons,
)
from ..kernels.segments import split_blocks
from ..kernels.vectors import normalize_vectors
from ..model.geometry import Geometry
from ..model.scene import Scene


def compute_triangle_normals(positions: Floats, indices: Indices) -> Floats:
    """Return cross(b - a, c - a) for each triangle; its length is twice the area."""
    a, b, c = (positions.take(indices[corner::3], axis=0) for corner in range(3))
    normals: Floats = np.cross(b - a, c - a)
    return normals


def weight_normals_by_angle(polygons: Doubles, face_normals: Doubles) -> Doubles:
    """Return each corner's contribution to a smooth normal, weighted by the corner angle as in Blender."""
    return face_normals[:, None] * compute_corner_angles(*compute_edge_directions(polygons))


def compute_smooth_normals(positions: Floats, indices: Indices) -> Floats:
    """Return the angle-weighted mean of the face normals around each vertex."""
    triangles, sums = indices.reshape(-1, 3), np.zeros((3, len(positions)))
    for block in split_blocks(len(triangles)):
        polygons = gather_polygons(positions, triangles[block].T)
        accumulate_corners(
            sums, triangles[block].T, weight_normals_by_angle(polygons, compute_face_normals(polygons))
        )
    return normalize_vectors(sums.T.astype(np.float32, order="C"))


def add_normals(scene: Scene) -> Scene:
    """Give each mesh without normals smooth ones that point out of its front faces."""

    def add_to_pool(geometry: Geometry) -> Geometry:
        if "normal" in geometry.attributes:
            return geometry
        normals = compute_smooth_normals(geometry.attributes["position"], geometry.compute_absolute_indices())
        normals = normals * np.float32(scene.space.facing) + np.float32(0)  # Adding zero turns -0.0 into 0.0.
        return replace(geometry, attributes={**geometry.attributes, "normal": normals})

    return scene.map_geometries(add_to_pool)
