from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given

import meshpack
from meshpack.model.builder import build_scene
from meshpack.model.nodes import NodeTable
from meshpack.packing.unpack import unpack
from meshpack.transforms.bake import bake_nodes
from meshpack.transforms.recenter import apply_origins, recenter_positions
from tests.support.meshes import (
    assert_same_triangles,
    get_triangle_set,
    get_world_triangles,
    make_grid,
    make_scene,
)
from tests.support.strategies import make_random_mesh, rngs


def add_nodes(scene, matrices, meshes):
    names = [f"Node{index}" for index in range(len(meshes))]
    return replace(
        scene, nodes=NodeTable.from_instances(names, np.array(matrices, np.float64), np.array(meshes))
    )


def make_translation(offset, scale=1):
    matrix = np.diag([scale, scale, scale, 1.0])
    matrix[:3, 3] = offset
    return matrix


def make_instanced_scene(rng):
    meshes = [
        replace(make_random_mesh(str(index), ["normal", "uv"][:index], rng), morphs=()) for index in range(3)
    ]
    matrices = np.tile(np.eye(4), (9, 1, 1))
    matrices[:, :3] = rng.normal(size=(9, 3, 4))
    return add_nodes(build_scene(meshes), matrices, np.sort([0, 1, 2, *rng.integers(0, 3, 6)]))


def test_each_batch_of_a_large_pool_gets_its_matrices():
    matrices = [make_translation(index, scale) for index, scale in enumerate([1, -2, 3, 4, -5])]
    scene = add_nodes(build_scene([make_grid(160, 160)]), matrices, [0] * len(matrices))
    (grid,) = scene.meshes
    for mesh, matrix in zip(bake_nodes(scene).meshes, matrices, strict=True):
        triangles = grid.indices.reshape(-1, 3)[:, [0, 1, 2] if matrix[0, 0] > 0 else [0, 2, 1]]
        expected = grid.attributes["position"][triangles.ravel()] * matrix[0, 0] + matrix[:3, 3]
        np.testing.assert_allclose(mesh.attributes["position"][mesh.indices], expected, atol=1e-5)


@given(rngs)
def test_baking_keeps_world_triangles_and_winding(rng):
    scene = make_instanced_scene(rng)
    baked = bake_nodes(scene)
    assert (baked.mesh_names, len(baked.nodes)) == (scene.nodes.names, 0)
    assert_same_triangles(get_world_triangles(baked), get_world_triangles(scene))


@given(rngs)
def test_a_group_is_the_union_of_its_copies_with_one_primitive_per_material(rng):
    scene, groups = make_instanced_scene(rng), np.sort(rng.integers(0, 3, 9))
    expected = {}
    for key, mesh in zip(zip(scene.nodes.meshes, groups, strict=True), bake_nodes(scene).meshes, strict=True):
        expected.setdefault(key, []).append(mesh)
    for merged, copies in zip(bake_nodes(scene, groups).meshes, expected.values(), strict=True):
        assert (merged.name, len(merged.submeshes)) == (copies[0].name, len(copies[0].submeshes))
        assert get_triangle_set(merged) == sorted(
            triangle for mesh in copies for triangle in get_triangle_set(mesh)
        )


@pytest.mark.parametrize(
    ("offset", "scale", "has_node"),
    [
        (8_000, 1, False),
        (100, 0.01, False),
        (20_000, 1, True),
        (4e6, 1, True),
        (4e6, 1000, True),
        (900, 1e-3, True),
    ],
)
def test_only_a_distant_mesh_keeps_a_translation(offset, scale, has_node):
    scene = add_nodes(make_scene(make_grid(4, 4)), [make_translation((offset, -offset, 3), scale)], [0])
    baked = bake_nodes(scene)
    assert len(baked.nodes) == has_node
    actual = get_world_triangles(unpack(meshpack.pack(baked)))
    assert_same_triangles(actual, get_world_triangles(scene), min(1e-3, scale / 100))


def test_origins_restore_double_precision_positions():
    grid = make_grid(3, 3)
    expected = np.vstack(
        [grid.attributes["position"], grid.attributes["position"] + np.array([5e5, 4e6, 0.1])]
    )
    positions, origins = recenter_positions(expected, np.array([0, 9, 18]))
    meshes = (
        make_grid(3, 3, name="Near", position=positions[:9]),
        make_grid(3, 3, name="Far", position=positions[9:]),
    )
    scene = apply_origins(make_scene(*meshes), origins)
    assert scene.nodes.names == ("Far",)
    triangles = expected[np.concatenate([grid.indices, grid.indices + 9])].reshape(-1, 3, 3)
    np.testing.assert_allclose(get_world_triangles(scene), triangles, atol=1e-6, rtol=0)


def test_overflow_names_the_node():
    scene = add_nodes(make_scene(make_grid(2, 2)), [np.eye(4), make_translation(0, 1e39)], [0, 0])
    with pytest.raises(meshpack.MeshpackError) as caught:
        bake_nodes(scene)
    assert (caught.value.faults[0].code, caught.value.faults[0].place) == ("position-overflow", "Node1")
