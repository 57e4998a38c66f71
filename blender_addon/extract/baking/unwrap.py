"""Segmentation of a patch into charts that project onto a plane without overlap."""

from dataclasses import dataclass

import numpy as np
from mathutils.bvhtree import BVHTree

from meshpack.kernels.arrays import Doubles, Integers
from meshpack.kernels.segments import compute_offsets, compute_segment_bounds, group_rows

from .patches import Patch

_MAX_LAYER_COUNT = 16
"""Faces that still overlap after this many splits of their chart become charts of one face."""
_RAY_OFFSET = 1e-4
"""The distance between a triangle and the origin of its ray, relative to the depth of its chart."""


@dataclass(frozen=True, eq=False)
class Charts:
    corner_charts: Integers
    corner_coordinates: Doubles
    """(corner_count, 2), from 0 to 1 within the bounding rectangle of the corner's chart."""
    sizes: Doubles
    """(chart_count, 2): the width and height in the units of the positions."""


def compute_charts(patch: Patch) -> Charts:
    """A chart is a set of connected faces whose normals have the same dominant axis and sign."""
    face_count, triangle_faces = len(patch.face_sizes), patch.triangle_faces
    area_vectors = patch.compute_area_vectors()
    normals = np.column_stack([np.bincount(triangle_faces, column, face_count) for column in area_vectors.T])
    axes = np.abs(normals).argmax(axis=1)
    is_negative = normals[np.arange(face_count), axes] < 0
    corner_faces = np.arange(face_count).repeat(patch.face_sizes)

    # Rotate the dominant axis to Z. Negating X avoids a reflection of the faces that point toward -Z.
    components = (axes[corner_faces, None] + (1, 2, 0)) % 3
    projected = patch.positions[patch.corner_points[:, None], components].astype(np.float64)
    projected[is_negative[corner_faces], 0] *= -1

    adjacent_faces = _find_adjacent_faces(patch, corner_faces)
    groups, is_active = 2 * axes + is_negative, np.ones(face_count, np.bool_)
    for layer in range(_MAX_LAYER_COUNT + 1):
        face_charts = _label_components(groups, adjacent_faces)
        corner_charts = face_charts[corner_faces]
        coordinates, sizes = _normalize_charts(projected, corner_charts)
        # The faces of a planar chart are side by side.
        is_active &= sizes[face_charts, 2] > _RAY_OFFSET * sizes[:, :2].max(axis=1)[face_charts]
        triangle_rows = np.flatnonzero(is_active[triangle_faces])
        if layer == _MAX_LAYER_COUNT or not len(triangle_rows):
            break
        is_covered = _find_covered_triangles(coordinates, corner_charts, patch.triangles[triangle_rows])
        covered_faces = np.unique(triangle_faces[triangle_rows[is_covered]])
        if not len(covered_faces):
            break
        is_active[:] = False
        is_active[covered_faces] = True
        groups[covered_faces] += 6 * (1 + covered_faces if layer == _MAX_LAYER_COUNT - 1 else 1)
    return Charts(corner_charts, coordinates[:, :2], sizes[:, :2])


def _find_adjacent_faces(patch: Patch, corner_faces: Integers) -> Integers:
    """Return the (2, pair_count) faces that share an edge."""
    offsets = compute_offsets(patch.face_sizes)
    next_corners = np.arange(1, patch.corner_count + 1)
    next_corners[offsets[1:] - 1] = offsets[:-1]
    start, end = patch.corner_points, patch.corner_points[next_corners]
    edge_keys = np.minimum(start, end).astype(np.int64) * len(patch.positions) + np.maximum(start, end)
    order = edge_keys.argsort(kind="stable")
    is_shared, faces = np.diff(edge_keys[order]) == 0, corner_faces[order]
    return np.stack([faces[:-1][is_shared], faces[1:][is_shared]])


def _label_components(groups: Integers, adjacent_faces: Integers) -> Integers:
    """Return consecutive labels of the connected faces of equal group: union-find with pointer jumping."""
    first_groups, second_groups = groups[adjacent_faces]
    pairs = adjacent_faces[:, first_groups == second_groups]
    roots = np.arange(len(groups))
    while pairs.size:
        np.minimum.at(roots, pairs.max(axis=0), pairs.min(axis=0))
        while ((next_roots := roots[roots]) != roots).any():
            roots = next_roots
        pairs = roots[pairs]
        pairs = pairs[:, pairs[0] != pairs[1]]
    return np.unique(roots, return_inverse=True)[1]


def _normalize_charts(projected: Doubles, corner_charts: Integers) -> tuple[Doubles, Doubles]:
    """Return the corners relative to their chart's bounding box, and the size of every box."""
    order, offsets = group_rows(corner_charts, int(corner_charts.max()) + 1)
    minimum, maximum = compute_segment_bounds(projected[order], offsets)
    sizes = maximum - minimum
    return (projected - minimum[corner_charts]) / np.where(sizes > 0, sizes, 1)[corner_charts], sizes


def _find_covered_triangles(coordinates: Doubles, corner_charts: Integers, triangles: Integers) -> Integers:
    """Return the rows of the `triangles` that are below another one of their chart, as on a helix."""
    charts = np.unique(corner_charts[triangles[:, 0]], return_inverse=True)[1]
    vertices = coordinates[triangles]
    vertices[..., :2] += 2 * np.column_stack(np.divmod(charts, int(np.sqrt(charts.max())) + 1))[:, None]
    tree = BVHTree.FromPolygons(
        vertices.reshape(-1, 3).tolist(),
        np.arange(triangles.size).reshape(-1, 3).tolist(),
        all_triangles=True,
    )
    covered, centers, offset = set(), vertices.mean(axis=1), np.array([0, 0, _RAY_OFFSET])
    origins = zip((centers + offset).tolist(), (centers - offset).tolist(), strict=True)
    for row, (above, below) in enumerate(origins):
        if tree.ray_cast(above, (0, 0, 1))[2] not in (None, row):
            covered.add(row)
        if (hit_row := tree.ray_cast(below, (0, 0, -1))[2]) not in (None, row):
            covered.add(hit_row)
    return np.array(sorted(covered), np.intp)
