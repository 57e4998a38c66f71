from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from meshpack.analysis.vertex_cache import count_cache_misses
from meshpack.kernels.remap import is_fetch_ordered
from meshpack.transforms import optimize
from tests.support.meshes import make_grid, make_mesh, make_scene


def list_triangles(mesh):
    return sorted(mesh.attributes["position"][mesh.indices].reshape(-1, 9).tolist())


@pytest.mark.parametrize(("is_shuffled", "expected_call_count"), [(False, 4), (True, 1)])
def test_chunks_keep_the_triangles_and_the_cache_efficiency(monkeypatch, is_shuffled, expected_call_count):
    quads = np.arange(400 * 20).reshape(400, 20)[:-1, :-1].reshape(-1, 1) + np.array([0, 20, 21, 0, 21, 1])
    triangles = quads.reshape(-1, 3)
    triangles = np.random.default_rng(0).permutation(triangles) if is_shuffled else triangles
    scene = make_scene(make_mesh(triangles, position=np.indices((400, 20, 1)).reshape(3, -1).T))
    (expected,) = optimize.VertexCacheOptimizer().optimize(scene).meshes

    monkeypatch.setattr(optimize, "MIN_CHUNKED_INDEX_COUNT", 1000)
    monkeypatch.setattr(optimize, "_reorder_triangles", reorder := Mock(wraps=optimize._reorder_triangles))
    (actual,) = optimize.VertexCacheOptimizer().optimize(scene).meshes
    assert len(reorder.call_args_list) == expected_call_count
    assert list_triangles(actual) == list_triangles(scene.meshes[0])
    assert actual.vertex_count == expected.vertex_count
    assert is_fetch_ordered(actual.indices, actual.vertex_count)
    assert count_cache_misses(actual.indices) <= 1.02 * count_cache_misses(expected.indices)


def test_index_lists_that_differ_in_one_index_do_not_share_a_result():
    grid = make_grid(60, 60)
    meshes = [replace(grid, name=str(index), indices=grid.indices.copy()) for index in range(3)]
    meshes[1].indices[1] = meshes[2].indices[2] = 3000
    optimized = optimize.VertexCacheOptimizer().optimize(make_scene(*meshes))
    assert list(map(list_triangles, optimized.meshes)) == list(map(list_triangles, meshes))
