from dataclasses import replace

import numpy as np
from hypothesis import given

from meshpack.model.builder import build_scene
from meshpack.transforms.pose import pose_scene
from meshpack.transforms.select import concatenate_scenes, select_meshes
from tests.support.strategies import WIDTHS, get_mesh_contents, make_random_mesh, rigged_scenes, rngs


def get_posed_contents(scene):
    return [get_mesh_contents(mesh) for mesh in pose_scene(scene, "Move", 0.13).meshes]


def get_posed_positions(scene):
    return [mesh.attributes["position"] for mesh in pose_scene(scene, "Move", 0.13).meshes]


@given(rngs)
def test_mesh_views_equal_the_meshes_that_built_the_scene(rng):
    meshes = [make_random_mesh(str(index), list(WIDTHS)[: rng.integers(3)], rng) for index in range(6)]
    views = build_scene(meshes).meshes
    assert list(map(get_mesh_contents, views)) == list(map(get_mesh_contents, meshes))
    assert [view.name for view in (views[-1], *views[1:3])] == ["5", "1", "2"]


@given(rigged_scenes(), rngs)
def test_selection_keeps_geometry_and_tracks_and_gives_nodes_to_the_first_copy(scene, rng):
    meshes = rng.integers(0, scene.mesh_count, 5)
    selected = select_meshes(scene, meshes)
    source_positions = get_posed_positions(scene)
    for index, (mesh, positions) in enumerate(zip(meshes, get_posed_positions(selected), strict=True)):
        expected = (
            scene.meshes[mesh] if mesh not in meshes[:index] else replace(scene.meshes[mesh], instances=None)
        )
        assert get_mesh_contents(selected.meshes[index]) == get_mesh_contents(expected)
        np.testing.assert_allclose(positions, source_positions[mesh], atol=1e-4)


@given(rigged_scenes(), rngs)
def test_concatenation_undoes_a_split(scene, rng):
    halves = np.split(np.arange(scene.mesh_count), [rng.integers(scene.mesh_count + 1)])
    concatenated = concatenate_scenes([select_meshes(scene, meshes) for meshes in halves])
    assert get_posed_contents(concatenated) == get_posed_contents(scene)
    assert len(concatenated.geometries) == len(scene.geometries)
