from collections import Counter

import numpy as np
import pytest

from meshpack.kernels.convex_hull import compute_convex_hull
from tests.support.meshes import compute_area, compute_area_vectors


@pytest.mark.parametrize("seed", range(12))
def test_hull_is_closed_and_contains_every_point(seed):
    rng = np.random.default_rng(seed)
    directions = rng.normal(size=(200, 3))
    points = [
        directions * [1, 100, 0.01] + 50,
        directions / np.linalg.norm(directions, axis=1, keepdims=True),
        rng.integers(0, 4, (60, 3)),  # Many are equal, collinear or coplanar.
    ][seed % 3].astype(np.float32)
    triangles = compute_convex_hull(points)
    edges = Counter(map(tuple, triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).tolist()))
    assert set(edges.values()) == {1}
    assert all((end, start) in edges for start, end in edges)

    unit_points = (points - points.min(axis=0)).astype(np.float64) / np.ptp(points, axis=0)
    corners = unit_points[triangles]
    heights = np.einsum("fpk,fk->fp", unit_points - corners[:, :1], compute_area_vectors(corners))
    assert heights.max() < 1e-5


def test_coplanar_points_give_one_side_of_their_polygon():
    points = np.float32([[0, 0, 1], [1, 0.5, 1], [2, 0, 1], [2, 2, 1], [1, 1, 1], [0, 2, 1]])
    assert compute_area(points[compute_convex_hull(points)]) == 4


@pytest.mark.parametrize("points", [[[1, 2, 3]], [[0, 0, 0], [1, 1, 1], [2, 2, 2]]])
def test_collinear_points_have_no_hull(points):
    assert compute_convex_hull(np.float32(points)).shape == (0, 3)
