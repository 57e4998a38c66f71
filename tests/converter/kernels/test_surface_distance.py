import numpy as np
import pytest

from meshpack.kernels.segments import compute_offsets
from meshpack.kernels.triangle_tree import Points, TriangleTree
from tests.support.lod_meshes import measure_distances_reference


@pytest.mark.parametrize("seed", range(6))
def test_max_distances_match_the_reference(seed):
    rng = np.random.default_rng(seed)
    counts = rng.permutation([0, 1, 4, 17, 64, rng.integers(65, 400)])
    sizes = 10 ** rng.uniform(-4, -0.5, (counts.sum(), 1, 1))
    triangles = np.float32(
        rng.random((counts.sum(), 1, 3)) + rng.normal(size=(counts.sum(), 3, 3)) * sizes
    ).clip(0, 1)
    triangles[::7, 1] = triangles[::7, 0]
    offsets, indices = compute_offsets(counts), np.arange(3 * len(triangles), dtype=np.uint32).reshape(-1, 3)
    tree = TriangleTree(triangles.reshape(-1, 3).T.copy(), indices, offsets)
    points, groups = rng.random((1000, 3), np.float32), rng.choice(np.flatnonzero(counts), 1000)
    squared_maxima = np.zeros(len(counts), np.float32)
    tree.update_max_distances(Points(points.T, groups), squared_maxima)
    for group in np.flatnonzero(counts):
        group_triangles = triangles[offsets[group] : offsets[group + 1]].astype(np.float64)
        expected = measure_distances_reference(points[groups == group].astype(np.float64), group_triangles)
        assert np.sqrt(squared_maxima[group]) == pytest.approx(expected.max(), rel=1e-4)
