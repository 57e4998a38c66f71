"""The convex hull of points, by Quickhull. Coordinates are rounded to integers, so every test is exact."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Integers

_GRID_SIZE = 1 << 19
"""A triple product of coordinate differences then fits int64."""

_Points = NDArray[np.int64]
_Face = tuple[int, int, int]


def compute_convex_hull(positions: Floats) -> Integers:
    """Return (n, 3) counter-clockwise triangles: one side for coplanar `positions`, and none if collinear."""
    offsets = positions.astype(np.float64) - positions.min(axis=0)
    extents = offsets.max(axis=0)
    points = np.rint(offsets / np.where(extents > 0, extents, 1) * _GRID_SIZE).astype(np.int64)

    a = int(np.lexsort(points.T)[0])
    b = int(np.square(points - points[a]).sum(axis=1).argmax())
    normals = np.cross(points[b] - points[a], points - points[a])
    c = int(np.abs(normals).max(axis=1).argmax())
    if not normals[c].any():
        return np.empty((0, 3), np.intp)
    if not ((points - points[a]) @ normals[c]).any():  # Build a pyramid, and keep only its base.
        apex = points[a] + np.eye(3, dtype=np.int64)[np.abs(normals[c]).argmax()]
        points = np.vstack([points, apex])
    heights = (points - points[a]) @ normals[c]
    d = int(np.abs(heights).argmax())
    if heights[d] > 0:
        b, c = c, b

    hull = _HullBuilder(points)
    hull.add_faces([(a, b, c), (b, a, d), (c, b, d), (a, c, d)], np.arange(len(points)))
    faces = [face for face in hull.expand_hull() if max(face) < len(positions)]
    return np.array(faces, np.intp)


class _HullBuilder:
    def __init__(self, points: _Points) -> None:
        self._points, self._coordinates = points, points.tolist()
        self._planes: dict[_Face, tuple[int, int, int, int]] = {}
        self._edge_faces: dict[tuple[int, int], _Face] = {}
        self._outside_points: dict[_Face, Integers] = {}
        self._pending: list[tuple[_Face, int]] = []
        """A face, which may have been removed since, and the farthest of its outside points."""

    def add_faces(self, faces: list[_Face], candidates: Integers) -> None:
        """Assign every point of `candidates` that is above one of `faces` to the first of those."""
        for face in faces:
            plane = self._planes[face] = self._compute_plane(face)
            self._edge_faces.update(dict.fromkeys(pairwise((*face, face[0])), face))
            if not len(candidates):
                continue
            heights = self._points[candidates] @ np.array(plane[:3], np.int64) - plane[3]
            if (is_outside := heights > 0).any():
                self._pending.append((face, int(candidates[heights.argmax()])))
                self._outside_points[face], candidates = candidates[is_outside], candidates[~is_outside]

    def expand_hull(self) -> list[_Face]:
        for face, eye in self._pending:  # `add_faces` appends to this queue.
            if face in self._planes:
                visible_faces, horizon = self._find_visible_faces(face, eye)
                unassigned_points = [
                    self._outside_points.pop(key) for key in visible_faces if key in self._outside_points
                ]
                for visible_face in visible_faces:
                    del self._planes[visible_face]
                self.add_faces(
                    [(start, end, eye) for start, end in horizon], np.concatenate(unassigned_points)
                )
        return list(self._planes)

    def _find_visible_faces(self, first_face: _Face, eye: int) -> tuple[list[_Face], list[tuple[int, int]]]:
        """Return the faces that `eye` is above, and the edges of their boundary."""
        x, y, z = self._coordinates[eye]
        faces, visited, horizon = [first_face], {first_face}, []
        for face in faces:
            for start, end in pairwise((*face, face[0])):
                neighbor = self._edge_faces[end, start]
                a, b, c, offset = self._planes[neighbor]
                if a * x + b * y + c * z <= offset:
                    horizon.append((start, end))
                elif neighbor not in visited:
                    visited.add(neighbor)
                    faces.append(neighbor)
        return faces, horizon

    def _compute_plane(self, face: _Face) -> tuple[int, int, int, int]:
        """Return the normal, and its dot product with a point of the face."""
        (x, y, z), (x1, y1, z1), (x2, y2, z2) = (self._coordinates[vertex] for vertex in face)
        a = (y1 - y) * (z2 - z) - (z1 - z) * (y2 - y)
        b = (z1 - z) * (x2 - x) - (x1 - x) * (z2 - z)
        c = (x1 - x) * (y2 - y) - (y1 - y) * (x2 - x)
        return a, b, c, a * x + b * y + c * z
