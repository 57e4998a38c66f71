"""The Hausdorff distance between two triangle meshes, sampled at every vertex and inside triangles."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Indices, Integers, Mask
from .segments import compute_segment_ids, expand_ranges
from .triangle_tree import Points, TriangleTree

_MAX_SAMPLED_COUNT = 4096
"""A group with more than twice this many triangles is sampled in this many large and this many evenly
spaced triangles."""
_MAX_DENSE_COUNT = 32
"""A group with at most this many triangles has `_DENSE_WEIGHTS` as further samples."""
_DENSE_WEIGHTS = (
    np.array([(a, b, 4 - a - b) for a in range(4) for b in range(4) if 0 < a + b <= 4], np.float32) / 4
)


@dataclass(frozen=True, eq=False)
class Surface:
    """Groups of triangles. A group may be empty."""

    positions: Floats
    """(3, vertex_count), from 0 to 1."""
    triangles: Indices
    """(n, 3)"""
    offsets: Integers
    """(group_count + 1,) offsets into `triangles`."""

    def prepare_queries(self) -> "Surface":
        """Compute the cached properties, so that threads which share the surface do not repeat that work."""
        _ = self.tree, self.vertex_groups, self.interior_samples
        return self

    @cached_property
    def tree(self) -> TriangleTree:
        return TriangleTree(self.positions, self.triangles, self.offsets)

    @cached_property
    def vertex_groups(self) -> NDArray[np.int32]:
        """The group that uses each vertex, or -1."""
        groups = np.full(self.positions.shape[1], -1, np.int32)
        groups[self.triangles] = compute_segment_ids(self.offsets)[:, None]
        return groups

    @cached_property
    def interior_samples(self) -> Points:
        """Centroids, and the midpoints of border edges and of each triangle's longest edge."""
        counts, groups = np.diff(self.offsets), compute_segment_ids(self.offsets)
        rows = self._select_sampled_triangles()
        corners = self.positions.take(self.triangles[rows].T, axis=1)
        next_corners = np.roll(corners, 1, axis=1)
        longest_edges = np.square(next_corners - corners).sum(axis=0).argmax(axis=0)
        midpoints = (corners + next_corners)[:, longest_edges, np.arange(len(rows))] / np.float32(2)

        dense_rows = expand_ranges(self.offsets[:-1], counts * (counts <= _MAX_DENSE_COUNT))
        dense_corners = self.positions.take(self.triangles[dense_rows].T, axis=1)
        dense_samples = np.einsum("sc,icn->isn", _DENSE_WEIGHTS, dense_corners).reshape(3, -1)
        dense_groups, borders = (
            np.tile(groups[dense_rows], len(_DENSE_WEIGHTS)),
            self.tree.find_border_midpoints(),
        )
        return Points(
            np.concatenate([midpoints, corners.mean(axis=1), borders.coordinates, dense_samples], axis=1),
            np.concatenate([groups[rows], groups[rows], borders.groups, dense_groups]),
        )

    def _select_sampled_triangles(self) -> Integers:
        """A triangle with vertices on the other surface is no farther from it than its longest edge."""
        is_sampled = np.ones(len(self.triangles), np.bool_)
        for group in np.flatnonzero(np.diff(self.offsets) > 2 * _MAX_SAMPLED_COUNT):
            rows = slice(self.offsets[group], self.offsets[group + 1])
            a, b, c = self.triangles[rows].T
            sizes = np.zeros(len(a), np.float32)
            for axis in self.positions:
                origins = axis.take(a)
                sizes += np.square(axis.take(b) - origins) + np.square(axis.take(c) - origins)
            is_sampled[rows] = sizes > np.partition(sizes, -_MAX_SAMPLED_COUNT)[-_MAX_SAMPLED_COUNT]
            is_sampled[rows][:: len(a) // _MAX_SAMPLED_COUNT] = True
        return np.flatnonzero(is_sampled)


def measure_surface_distances(first: Surface, second: Surface, lower_bounds: Floats) -> Floats:
    """Return, for each group, the larger of its lower bound and the distance between the two surfaces.

    The surfaces share their positions. A group that is empty in either one keeps its lower bound.
    """
    squared_maxima = np.square(lower_bounds)
    is_measured: Mask = (np.diff(first.offsets) > 0) & (np.diff(second.offsets) > 0)
    for source, target in ((first, second), (second, first)) if is_measured.any() else ():
        vertices = np.flatnonzero((source.vertex_groups >= 0) & (target.vertex_groups < 0))
        samples = source.interior_samples
        points = Points(
            np.concatenate([source.positions.take(vertices, axis=1), samples.coordinates], axis=1),
            np.concatenate([source.vertex_groups[vertices], samples.groups]),
        )
        measured_points = points.select_rows(np.flatnonzero(is_measured[points.groups]))
        target.tree.update_max_distances(measured_points, squared_maxima)
    return np.sqrt(squared_maxima)
