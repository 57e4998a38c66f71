"""Computes normals for corners that have none: flat, or smooth within a smoothing group."""

import numpy as np

from ...kernels.arrays import Floats, Indices
from ...kernels.polygons import accumulate_corners, compute_face_normals, gather_polygons
from ...kernels.vectors import dot_rows, normalize_vectors
from ...transforms.normals import weight_normals_by_angle
from .faces import FaceTable
from .pairs import assign_pair_ids
from .vertices import VertexTables

_FALLBACK_NORMAL = np.array([0, 1, 0], np.float32)
_MIN_SQUARED_LENGTH = 1e-10


def compute_missing_normals(
    faces: FaceTable, vertices: VertexTables, positions: Floats, corner_positions: Indices
) -> tuple[Floats, Indices]:
    """Return (normal_count, 3) unit normals and (corner_count,) indices into them.

    `corner_positions` is (corner_count,) indices into `positions`.
    """
    file_normals = vertices.normals
    is_zero = dot_rows(file_normals, file_normals) == 0
    if faces.corner_normals.all() and not is_zero[1:].any():
        return file_normals, faces.corner_normals
    is_smooth = (faces.smoothing_groups > 0).repeat(faces.sizes)
    fan_ids, fan_count = faces.corner_points, 0
    if is_smooth.any():  # A fan is the set of corners that share a point and a smoothing group.
        corner_groups = faces.smoothing_groups.repeat(faces.sizes)
        fan_ids, fan_count = assign_pair_ids(faces.corner_points, len(vertices.positions), corner_groups)

    flat_normals, fan_sums = np.empty((len(faces.sizes), 3), np.float32), np.zeros((3, fan_count))
    for face_indices, corner_indices in faces.batch_by_size():
        polygons = gather_polygons(positions, corner_positions.take(corner_indices))
        face_normals = compute_face_normals(polygons)
        flat_normals[face_indices] = face_normals.T
        if fan_count:
            weighted_normals = weight_normals_by_angle(polygons, face_normals)
            accumulate_corners(fan_sums, fan_ids.take(corner_indices), weighted_normals)
    smooth_normals = fan_sums.T.astype(np.float32, order="C")

    flat_start, smooth_start = len(file_normals), len(file_normals) + len(flat_normals)
    computed_indices = np.arange(flat_start, smooth_start, dtype=np.uint32).repeat(faces.sizes)
    if fan_count:  # If the sum is zero, as on back-to-back faces, the corners use their face normal.
        is_smooth &= (dot_rows(smooth_normals, smooth_normals) > _MIN_SQUARED_LENGTH).take(fan_ids)
        np.add(fan_ids, np.uint32(smooth_start), out=computed_indices, where=is_smooth)
    computed_normals = [
        normalize_vectors(table, _FALLBACK_NORMAL) for table in (flat_normals, smooth_normals)
    ]
    corner_normals = np.where(is_zero[faces.corner_normals], computed_indices, faces.corner_normals)
    return np.concatenate([file_normals, *computed_normals]), corner_normals
