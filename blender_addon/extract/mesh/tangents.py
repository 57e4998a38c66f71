"""MikkTSpace tangents computed by Blender, so that they match the normal maps that it bakes."""

import numpy as np
from numpy.typing import NDArray

from meshpack.kernels.arrays import Floats, Indices, Integers
from meshpack.kernels.vectors import orthonormalize_tangents

from ..arrays import get_attribute_data, read_column, read_floats
from .temporary import create_temporary_mesh, set_corner_normals


def compute_corner_tangents(
    positions: Floats,
    corner_points: Indices,
    face_sizes: NDArray[np.int32],
    triangles: Indices,
    normals: Floats,
    uvs: Floats,
) -> Floats:
    """Return (corner_count, 4) tangents. `positions` has a row per point; `normals` and `uvs` per corner.

    `calc_tangents` rejects n-gons, and a full triangulation changes normals and the tangents of quads.
    It therefore runs on a temporary copy in which only the n-gons are replaced by their `triangles`.
    """
    corners, face_sizes = _triangulate_ngons(face_sizes, triangles)
    with create_temporary_mesh(positions, corner_points.take(corners), face_sizes) as mesh:
        uv_attribute = mesh.attributes.new("uv", "FLOAT2", "CORNER")
        get_attribute_data(uv_attribute).foreach_set("vector", uvs.take(corners, axis=0).ravel())
        set_corner_normals(mesh, normals.take(corners, axis=0))
        mesh.calc_tangents(uvmap="uv")
        tangents = np.empty((len(normals), 4), np.float32)
        tangents[corners, :3] = read_floats(mesh.loops, "tangent", 3)
        tangents[corners, 3] = np.where(read_column(mesh.loops, "bitangent_sign", np.float32) < 0, -1, 1)
    tangents[:, :3] = orthonormalize_tangents(tangents[:, :3], normals)
    return tangents


def _triangulate_ngons(
    face_sizes: NDArray[np.int32], triangles: Indices
) -> tuple[Integers, NDArray[np.int32]]:
    """Return the original index of every new corner, and the new face sizes."""
    is_ngon_corner = (face_sizes > 4).repeat(face_sizes)
    ngon_triangles = triangles[is_ngon_corner.take(triangles)]
    corners = np.concatenate([np.flatnonzero(~is_ngon_corner), ngon_triangles])
    triangle_sizes = np.full(len(ngon_triangles) // 3, 3, np.int32)
    return corners, np.concatenate([face_sizes[face_sizes <= 4], triangle_sizes])
