"""Distances from points to groups of triangles, with an implicit bounding volume hierarchy.

Triangles are sorted by group and then along a Morton curve, and a node bounds `_BRANCHING` consecutive nodes
of the level below. Vectors are (3, n) arrays, and coordinates are from 0 to 1.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Indices, Integers
from .segments import compute_segment_ids, split_blocks

_BRANCHING_BITS = 2
_BRANCHING = 1 << _BRANCHING_BITS
_MORTON_BITS = 12
_SPREAD_BITS = sum((np.arange(1 << _MORTON_BITS, dtype=np.int64) >> bit & 1) << 3 * bit for bit in range(12))
_PILOT_STEP = 256
"""A first pass over a subset of the points estimates the maxima, which prune the main pass."""
_MAX_STEP_COUNT, _MIN_ACTIVE_COUNT = 12, 16
_EPSILON = np.float32(1e-30)
_MAX_PAIR_COUNT = 1 << 13
"""The number of (point, node) pairs that are expanded together, which bounds the memory of a traversal."""


@dataclass(frozen=True, eq=False)
class Points:
    coordinates: Floats
    groups: Integers

    def select_rows(self, rows: Integers | slice) -> "Points":
        if isinstance(rows, slice):
            return Points(self.coordinates[:, rows].copy(), self.groups[rows])
        return Points(self.coordinates.take(rows, axis=1), self.groups[rows])


class TriangleTree:
    def __init__(self, positions: Floats, triangles: Indices, offsets: Integers) -> None:
        """Group `i` is rows `offsets[i]:offsets[i + 1]` of the (n, 3) indices `triangles`."""
        self._positions, self._offsets = positions, offsets
        groups = compute_segment_ids(offsets)
        # A box is its minimum and its negated maximum, so that one reduction gives the parent's box.
        keys, unsorted_boxes = np.empty(len(triangles), np.int64), np.empty((len(triangles), 6), np.float32)
        for block in split_blocks(len(triangles)):
            a, b, c = (positions.take(corner, axis=1) for corner in triangles[block].T)
            low, high = np.minimum(a, b), np.maximum(a, b)
            low, high = np.minimum(low, c), np.maximum(high, c)
            keys[block] = _compute_morton_keys(Points((low + high) / np.float32(2), groups[block]))
            unsorted_boxes[block] = np.concatenate([low, -high]).T
        order = keys.argsort(kind="stable")
        self._keys, self._triangles = keys[order], triangles.take(order, axis=0)
        self._neighbors = _find_neighbors(self._triangles)

        boxes = _create_empty_boxes(len(triangles))
        for block in split_blocks(len(triangles)):
            boxes[:, block] = unsorted_boxes.take(order[block], axis=0).T
        self._boxes = [boxes]
        while _BRANCHING ** (len(self._boxes) - 1) < np.diff(offsets).max():
            children, parent_count = boxes, boxes.shape[1] // _BRANCHING
            boxes = _create_empty_boxes(parent_count)
            parent_boxes = boxes[:, :parent_count]
            for child in range(_BRANCHING):
                child_boxes = children[:, child::_BRANCHING]
                np.minimum(parent_boxes, child_boxes, out=parent_boxes)
            self._boxes.append(boxes)

    def find_border_midpoints(self) -> Points:
        """Return the midpoint of every edge that has only one triangle."""
        owners = np.arange(len(self._triangles), dtype=np.uint32)[:, None]
        triangles, edges = np.divmod(np.flatnonzero(self._neighbors.reshape(-1, 3) == owners), 3)
        ends = self._triangles[triangles, np.array([edges, (edges + 1) % 3])]
        groups = self._offsets.searchsorted(triangles, "right") - 1
        return Points(self._positions.take(ends, axis=1).mean(axis=1), groups)

    def update_max_distances(self, points: Points, squared_maxima: Floats) -> None:
        """Increase each group's element of `squared_maxima` to the squared distance of its farthest point.

        Most points are discarded as soon as one triangle is nearer than the maximum so far.
        """
        for block in (slice(None, None, _PILOT_STEP), *split_blocks(len(points.groups))):
            self._process_block(points.select_rows(block), squared_maxima)

    def _process_block(self, points: Points, squared_maxima: Floats) -> None:
        thresholds = squared_maxima[points.groups]
        distances = self._bound_distances(points, thresholds)
        # A search within the threshold is narrow. Only a point for which it fails needs its exact distance.
        for radii in thresholds, distances:
            if len(rows := np.flatnonzero(distances > thresholds)):
                remaining, exact = points.select_rows(rows), distances[rows]
                self._traverse_nodes(remaining, exact, None if radii is distances else radii[rows])
                distances[rows] = exact
        rows = np.flatnonzero(distances > thresholds)
        np.maximum.at(squared_maxima, points.groups[rows], distances[rows])

    def _bound_distances(self, points: Points, thresholds: Floats) -> Floats:
        """Return upper bounds on the squared distances, most of which are within `thresholds`.

        A point's walk starts at a triangle with a similar Morton code. Consecutive points are usually close,
        so a walk that fails is repeated from where the previous, and then the next, successful one ended.
        """
        starts = self._keys.searchsorted(_compute_morton_keys(points))
        starts = np.minimum(starts, self._offsets[points.groups + 1] - 1)
        distances, ends = self._walk_triangles(points, thresholds, starts)
        for offset in -1, 0:
            is_found = distances <= thresholds
            found_rows, rows = np.flatnonzero(is_found), np.flatnonzero(~is_found)
            if not (len(found_rows) and len(rows)):
                break
            neighbor_rows = found_rows.take(found_rows.searchsorted(rows) + offset, mode="clip")
            is_same_group = points.groups[neighbor_rows] == points.groups[rows]
            rows, starts = rows[is_same_group], ends.take(neighbor_rows[is_same_group])
            retried, ends[rows] = self._walk_triangles(points.select_rows(rows), thresholds[rows], starts)
            distances[rows] = np.minimum(distances[rows], retried)
        return distances

    def _walk_triangles(
        self, points: Points, thresholds: Floats, starts: Integers
    ) -> tuple[Floats, Integers]:
        """Cross the edge that each point is beyond. Return its least squared distance and last triangle."""
        coordinates, distances = points.coordinates, np.full(len(thresholds), np.inf, np.float32)
        rows, triangles, previous, ends = np.arange(len(starts)), starts, starts, starts.copy()
        for _ in range(_MAX_STEP_COUNT):
            a, b, c = self._gather_corners(triangles)
            ab, ac, ap = b - a, c - a, coordinates - a
            s, t = _project_points(ab, ac, ap)
            u = 1 - s - t
            min_weights = np.minimum(s, u)
            edges = np.where(s < u, 2, 1) * (min_weights <= t)
            is_outside = np.minimum(min_weights, t) < 0
            s, t = np.maximum(s, 0), np.maximum(t, 0)
            divisors = np.maximum(s + t, 1)
            residuals = ap - ab * (s / divisors) - ac * (t / divisors)
            candidates = _dot_columns(residuals, residuals)
            distances[rows], ends[rows] = np.minimum(distances[rows], candidates), triangles
            neighbors = self._neighbors.take(3 * triangles + edges)
            can_advance = is_outside & (neighbors != previous) & (neighbors != triangles)
            active = np.flatnonzero(can_advance & (candidates > thresholds[rows]))
            if len(active) < _MIN_ACTIVE_COUNT:
                break
            previous, triangles = triangles[active], neighbors[active].astype(np.intp)
            rows, coordinates = rows[active], coordinates.take(active, axis=1)
        return distances, ends

    def _traverse_nodes(self, points: Points, distances: Floats, radii: Floats | None) -> None:
        """Lower the squared `distances` with the triangles within the squared `radii`, or with all."""
        rows, limits = np.arange(len(distances)), distances if radii is None else radii
        starts, ends = self._offsets[points.groups], self._offsets[points.groups + 1]
        mirrored = np.concatenate([points.coordinates, -points.coordinates])
        top = len(self._boxes) - 1
        roots = starts >> _BRANCHING_BITS * top  # A group spans at most two nodes of the top level.
        stack = [(top, np.tile(rows, 2), np.concatenate([roots, roots + 1]))]
        while stack:
            level, rows, nodes = stack.pop()
            shift = _BRANCHING_BITS * level
            axis_distances = self._boxes[level].take(nodes, axis=1) - mirrored.take(rows, axis=1)
            axis_distances = np.maximum(axis_distances[:3], axis_distances[3:]).clip(0, None)
            pairs = np.flatnonzero(_dot_columns(axis_distances, axis_distances) <= limits[rows])
            rows, nodes = rows[pairs], nodes[pairs]
            pairs = np.flatnonzero((nodes << shift < ends[rows]) & (nodes + 1 << shift > starts[rows]))
            rows, nodes = rows[pairs], nodes[pairs]
            if level == 0 or radii is None:  # Any triangle of a node shrinks an exact search.
                triangles = np.maximum(nodes << shift, starts[rows])
                candidates = self._measure_triangles(points.coordinates.take(rows, axis=1), triangles)
                np.minimum.at(distances, rows, candidates)
            for start in range(0, len(rows) if level else 0, _MAX_PAIR_COUNT):
                chunk = slice(start, start + _MAX_PAIR_COUNT)
                children = (nodes[chunk] << _BRANCHING_BITS) + np.arange(_BRANCHING)[:, None]
                stack.append((level - 1, np.tile(rows[chunk], _BRANCHING), children.ravel()))

    def _measure_triangles(self, points: Floats, triangles: Integers) -> Floats:
        """Return the squared distance from each point to the triangle with the same index."""
        a, b, c = self._gather_corners(triangles)
        ab, ac, ap = b - a, c - a, points - a
        s, t = _project_points(ab, ac, ap)
        is_inside = (s >= 0) & (t >= 0) & (s + t <= 1)
        residuals = ap - ab * (s * is_inside) - ac * (t * is_inside)
        distances = _dot_columns(residuals, residuals)
        for edge, offset in (ab, ap), (ac, ap), (c - b, points - b):
            fractions = _dot_columns(edge, offset) / (_dot_columns(edge, edge) + _EPSILON)
            residuals = offset - edge * fractions.clip(0, 1)
            np.minimum(distances, _dot_columns(residuals, residuals), out=distances)
        return distances

    def _gather_corners(self, triangles: Integers) -> Floats:
        """Return (corner, axis, triangle) coordinates."""
        return self._positions.take(self._triangles.take(triangles, axis=0).T, axis=1).swapaxes(0, 1)


def _project_points(ab: Floats, ac: Floats, ap: Floats) -> tuple[Floats, Floats]:
    """Return the weights of `ab` and `ac` in the projection of `ap`. They are finite for any triangle."""
    ab_ab, ab_ac, ac_ac = _dot_columns(ab, ab), _dot_columns(ab, ac), _dot_columns(ac, ac)
    ab_ap, ac_ap = _dot_columns(ab, ap), _dot_columns(ac, ap)
    determinants = np.maximum(ab_ab * ac_ac - ab_ac * ab_ac, _EPSILON)
    return (ac_ac * ab_ap - ab_ac * ac_ap) / determinants, (ab_ab * ac_ap - ab_ac * ab_ap) / determinants


def _find_neighbors(triangles: Indices) -> Indices:
    """Return the triangle across each of the edges ab, bc and ca; at a border, the triangle itself.

    An edge's key has its own index in the low bits, so a sort pairs equal edges. A collision of truncated
    keys gives a wrong neighbor, which only makes a walk fail.
    """
    edge_bits, vertex_bits = triangles.size.bit_length(), int(triangles.max()).bit_length()
    keys = np.empty(triangles.size, np.uint64)
    for block in split_blocks(len(triangles)):
        starts, ends = triangles[block].ravel(), triangles[block].take([1, 2, 0], axis=1).ravel()
        block_keys = np.minimum(starts, ends).astype(np.uint64) << np.uint64(64 - vertex_bits)
        block_keys |= (
            np.maximum(starts, ends).astype(np.uint64)
            << np.uint64(edge_bits + vertex_bits)
            >> np.uint64(vertex_bits)
        )
        block_keys |= np.arange(3 * block.start, 3 * block.stop, dtype=np.uint64)
        keys[3 * block.start : 3 * block.stop] = block_keys
    keys.sort()
    neighbors, edge_mask = (
        np.arange(len(triangles), dtype=np.uint32).repeat(3),
        np.uint64((1 << edge_bits) - 1),
    )
    for block in split_blocks(len(keys) - 1):
        lower_keys, upper_keys = keys[block], keys[block.start + 1 : block.stop + 1]
        pairs = np.flatnonzero(lower_keys ^ upper_keys <= edge_mask)
        first_edges, second_edges = (
            (values[pairs] & edge_mask).astype(np.intp) for values in (lower_keys, upper_keys)
        )
        neighbors[first_edges], neighbors[second_edges] = second_edges // 3, first_edges // 3
    return neighbors


def _create_empty_boxes(count: int) -> Floats:
    """Return (6, n) boxes, with room for the children of one more parent than `count` boxes need."""
    return np.full((6, (count // _BRANCHING + 2) * _BRANCHING), np.inf, np.float32)


def _dot_columns(a: Floats, b: Floats) -> Floats:
    products: Floats = np.einsum("ij,ij->j", a, b)
    return products


def compute_morton_codes(coordinates: Floats) -> NDArray[np.int64]:
    cells = (coordinates * np.float32((1 << _MORTON_BITS) - 1)).astype(np.intp)
    x, y, z = np.take(_SPREAD_BITS, cells, mode="clip")
    codes: NDArray[np.int64] = x | y << 1 | z << 2
    return codes


def _compute_morton_keys(points: Points) -> NDArray[np.int64]:
    return points.groups.astype(np.int64) << 3 * _MORTON_BITS | compute_morton_codes(points.coordinates)
