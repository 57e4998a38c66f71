"""Triangulates faces. Quads and convex faces match Blender's triangulation; concave faces use earcut.

`polygons` arrays are (3, size, polygon_count), as in `kernels.polygons`.
"""

from collections.abc import Iterator

import numpy as np

from ...core.diagnostics import Diagnostics, MeshpackError
from ...core.formatting import format_count
from ...kernels.arrays import Doubles, Floats, Indices, Integers, Mask
from ...kernels.polygons import (
    compute_face_normals,
    cross_columns,
    dot_columns,
    gather_polygons,
    project_onto_plane,
)
from .faces import FaceTable
from .lines import Int32Array

MAX_CONCAVE_CORNERS = 100_000
"""earcut's worst-case time is quadratic in the corner count."""

_QUAD_TRIANGULATIONS = np.array([[[0, 1, 2], [0, 2, 3]], [[0, 1, 3], [1, 2, 3]]])
_DENSE_POLYGON_TRIANGLES = 1000
_EPSILON = 1e-6


def triangulate_faces(
    faces: FaceTable, positions: Floats, corner_positions: Indices, diagnostics: Diagnostics
) -> tuple[Indices, Int32Array]:
    """Return (3 * triangle_count,) corner indices in face order, and (face_count,) triangle counts.

    `corner_positions` is (corner_count,) indices into `positions`.
    """
    triangle_counts = faces.sizes - 2
    if triangle_counts.max() == 1:
        return np.arange(len(corner_positions), dtype=np.uint32), triangle_counts
    triangle_ends = triangle_counts.cumsum(dtype=np.intp)
    triangles, intersecting_lines = np.empty((triangle_ends[-1], 3), np.uint32), []
    for face_indices, corner_indices in faces.batch_by_size():
        size, local_triangles = len(corner_indices), _QUAD_TRIANGULATIONS[:1, :1]
        if size > 3:
            polygons = gather_polygons(positions, corner_positions.take(corner_indices))
            if size == 4:
                local_triangles = _triangulate_quads(polygons)
            else:
                local_triangles, line_numbers = _triangulate_ngons(polygons, faces.line_numbers[face_indices])
                intersecting_lines += line_numbers
        triangle_indices = triangle_ends[face_indices, None] + np.arange(2 - size, 0)
        triangles[triangle_indices] = local_triangles + corner_indices[0, :, None, None]
    if intersecting_lines:
        diagnostics.warn(
            f"{format_count(len(intersecting_lines), 'self-intersecting or folded face')}: "
            "the triangles may overlap",
            "Repair the mesh, or export it triangulated",
            f"line {min(intersecting_lines)}",
            code="obj-self-intersecting-face",
        )
    if (is_padding := triangles[:, 0] == triangles[:, 1]).any():
        triangle_counts = np.add.reduceat(~is_padding, triangle_ends - triangle_counts, dtype=np.int32)
        triangles = triangles[~is_padding]
    return triangles.ravel(), triangle_counts


def _triangulate_quads(polygons: Doubles) -> Integers:
    """Return (polygon_count, 2, 3). Splits along diagonal 0-2 unless that inverts one triangle."""
    _, corner1, corner2, corner3 = polygons.swapaxes(0, 1)
    is_folded = dot_columns(cross_columns(corner1, corner2), cross_columns(corner3, corner2)) >= 0
    return _QUAD_TRIANGULATIONS.take(is_folded.astype(np.intp), axis=0)


def _triangulate_ngons(polygons: Doubles, line_numbers: Int32Array) -> tuple[Integers, list[int]]:
    """Return (polygon_count, size - 2, 3) triangles and the line numbers of self-intersecting polygons.

    An unused row repeats one index three times.
    """
    _, size, polygon_count = polygons.shape
    convex_triangles, normals = _triangulate_convex(size), compute_face_normals(polygons)
    triangles = np.tile(convex_triangles, (polygon_count, 1, 1))
    concave_indices = _detect_concave_polygons(polygons, normals, convex_triangles).nonzero()[0]
    if not len(concave_indices):
        return triangles, []
    if size > MAX_CONCAVE_CORNERS:
        cause = f"a concave face has {size:,} corners: the limit is {MAX_CONCAVE_CORNERS:,}"
        location = f"line {line_numbers[concave_indices[0]]}"
        raise MeshpackError(cause, "Export the mesh triangulated", location, code="obj-face-too-large")
    rings = _project_to_2d(polygons[:, :, concave_indices], normals[:, concave_indices])
    triangles[concave_indices] = _clip_ears(rings)
    is_intersecting = _detect_area_mismatches(rings, triangles[concave_indices])
    for polygon_index in np.flatnonzero(triangles[:, -1, 0] == triangles[:, -1, 1]).tolist():
        _fill_holes(polygons[:, :, polygon_index], triangles[polygon_index])
    return triangles, line_numbers[concave_indices[is_intersecting]].tolist()


def _triangulate_convex(size: int) -> Integers:
    """Return (size - 2, 3). Repeatedly clips alternate corners, which gives fewer slivers than a fan."""
    ring, passes = np.roll(np.arange(size), 1), []
    while len(ring) > 2:
        closed_ring = np.append(ring, ring[0])
        ear_tips = np.arange(1, len(ring), 2)
        passes.append(closed_ring[ear_tips[:, None] + [-1, 0, 1]])
        ring = np.roll(ring[::2], len(ring) % 2)
    return np.concatenate(passes)


def _compute_area_vectors(polygons: Doubles, triangles: Integers) -> tuple[Doubles, Doubles]:
    """Return the cross product of two edges of each triangle, and the length below which it is negligible."""
    corner0, corner1, corner2 = (polygons[:, corner_indices] for corner_indices in triangles.T)
    edge0, edge1 = corner1 - corner0, corner2 - corner1
    tolerances = _EPSILON * np.sqrt(dot_columns(edge0, edge0) * dot_columns(edge1, edge1))
    return cross_columns(edge0, edge1), tolerances


def _detect_concave_polygons(polygons: Doubles, normals: Doubles, convex_triangles: Integers) -> Mask:
    """Return True for polygons in which one of `convex_triangles` is degenerate or inverted."""
    area_vectors, tolerances = _compute_area_vectors(polygons, convex_triangles)
    areas = dot_columns(area_vectors, normals[:, None])
    is_concave: Mask = (areas - tolerances).min(axis=0) <= 0
    if len(convex_triangles) > _DENSE_POLYGON_TRIANGLES:  # Ignore concavities caused by rounding alone.
        is_concave &= np.abs(areas).sum(axis=0) > areas.sum(axis=0) * (1 + _EPSILON)
    return is_concave


def _project_to_2d(polygons: Doubles, normals: Doubles) -> Doubles:
    """Return (polygon_count, size, 2) counter-clockwise rings.

    Drops the dominant axis of the normal. Unlike a rotation, this is exact for axis-aligned polygons.
    """
    polygons = project_onto_plane(polygons, normals[:, None])
    polygon_indices, normal_axes = np.arange(polygons.shape[2]), np.abs(normals).argmax(axis=0)
    x, y = (polygons[(normal_axes + offset) % 3, :, polygon_indices] for offset in (1, 2))
    dominant_components = normals[normal_axes, polygon_indices, None]
    signs = np.copysign(1, dominant_components)
    return np.stack([x * signs, y], axis=2)


def _clip_ears(rings: Doubles) -> Integers:
    """Return (polygon_count, size - 2, 3) triangles. If earcut returns fewer, the last rows are unused."""
    from mapbox_earcut import triangulate_float64

    polygon_count, size, _ = rings.shape
    order = np.roll(np.arange(size), -1)  # earcut starts at the last corner, Blender at the first.
    triangles, ring_ends = np.zeros((polygon_count, 3 * (size - 2)), np.intp), np.array([size], np.uint32)
    for row, ring in zip(triangles, rings.take(order, axis=1), strict=True):
        indices = triangulate_float64(ring, ring_ends)
        row[: len(indices)] = indices
    triangles[~triangles.any(axis=1), :3] = 0, 1, 2  # A zero-area face is kept, like a zero-area triangle.
    return order.take(triangles).reshape(polygon_count, -1, 3)


def _detect_area_mismatches(rings: Doubles, triangles: Integers) -> Mask:
    """Return True for polygons whose signed area differs from the total of their `triangles`."""

    def compute_double_areas(points: Doubles) -> Doubles:
        x, y = np.moveaxis(points, -1, 0)
        double_areas: Doubles = (x * np.roll(y, -1, axis=-1) - y * np.roll(x, -1, axis=-1)).sum(axis=-1)
        return double_areas

    ring_areas = compute_double_areas(rings)
    triangle_areas = compute_double_areas(rings[np.arange(len(rings))[:, None, None], triangles])
    tolerances = _EPSILON * np.abs(rings).max(axis=(1, 2)) ** 2 + ring_areas / 1000
    is_mismatch: Mask = np.abs(triangle_areas.sum(axis=1) - ring_areas) > tolerances
    return is_mismatch


def _fill_holes(polygon: Doubles, triangles: Integers) -> None:
    """Write triangles for the regions that earcut omitted into the unused rows of `triangles`.

    earcut drops corners that are collinear or self-intersecting in the 2D projection. On a non-planar
    `polygon`, (3, size), those corners span a surface in 3D, which is triangulated in a separate projection.
    """
    triangle_count = int((triangles[:, 0] != triangles[:, 1]).sum())
    for hole in list(_find_holes(triangles[:triangle_count], polygon.shape[1])):
        corners = polygon[:, hole, None]
        hole_polygon = corners - corners[:, :1]
        clipped = _clip_ears(_project_to_2d(hole_polygon, compute_face_normals(hole_polygon)))[0]
        clipped = clipped[clipped[:, 0] != clipped[:, 1]]
        remainders = [loop[_triangulate_convex(len(loop))] for loop in _find_holes(clipped, len(hole))]
        hole_triangles = hole[np.concatenate([clipped, *remainders])]
        area_vectors, tolerances = _compute_area_vectors(polygon, hole_triangles)
        hole_triangles = hole_triangles[np.linalg.norm(area_vectors, axis=0) > tolerances]
        triangles[triangle_count : triangle_count + len(hole_triangles)] = hole_triangles
        triangle_count += len(hole_triangles)


def _find_holes(triangles: Integers, size: int) -> Iterator[Integers]:
    """Yield the ascending corner indices of each region of a `size`-gon that `triangles` do not cover.

    The triangles' edges are non-crossing chords of the corner cycle, so they nest like intervals.
    """
    sorted_triangles = np.sort(triangles, axis=1).tolist()
    covered_chords = {(first, last) for first, _, last in sorted_triangles}
    chords = {(0, size - 1), *covered_chords}
    for first, middle, last in sorted_triangles:
        chords |= {(first, middle), (middle, last)}
    successors = list(range(1, size + 1))  # The end of the longest chord processed so far from each corner.
    for first, last in sorted(chords, key=lambda chord: (chord[1] - chord[0], chord[0])):
        if last - first > 1 and (first, last) not in covered_chords:
            loop = [first]
            while loop[-1] < last:
                loop.append(successors[loop[-1]])
            yield np.array(loop)
        successors[first] = last
