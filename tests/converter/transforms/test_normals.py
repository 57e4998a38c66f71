from dataclasses import replace

import numpy as np
import pytest

from meshpack.model.space import BLENDER, TARGETS
from meshpack.transforms.convert_space import convert_space
from meshpack.transforms.normals import add_normals, compute_smooth_normals
from tests.support.blender_shapes import create_perturbed_sphere, create_point_mesh
from tests.support.meshes import make_mesh, make_scene, make_triangle

SPACES = {**TARGETS, "clockwise": replace(BLENDER, winding="cw"), "left": replace(BLENDER, handedness="left")}


@pytest.mark.parametrize("name", SPACES)
def test_normals_match_blender_in_every_space(name):
    source, space = create_perturbed_sphere(), SPACES[name]
    (mesh,) = add_normals(convert_space(make_scene(create_point_mesh(source)), space)).meshes
    expected = np.array([normal.vector for normal in source.vertex_normals]) @ space.axes.T
    np.testing.assert_allclose(mesh.attributes["normal"], expected, atol=2e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [1e-40, 1e-20, 1e20, 3e38])
def test_normals_are_independent_of_scale(size):
    positions = np.array([[0, -1, 0], [0, 1, 0], [0, 0, 1]], np.float32) * np.float32(size)
    assert compute_smooth_normals(positions, np.arange(3, dtype=np.uint32)).tolist() == [[1, 0, 0]] * 3


@pytest.mark.filterwarnings("error")
def test_meshes_in_one_pool_get_independent_unit_normals():
    degenerate_mesh = make_mesh([0, 0, 1], position=[[0, 0, 0], [1, 1, 1], [5, 5, 5]])
    empty_mesh, reversed_mesh = (
        make_mesh([], position=np.empty((0, 3))),
        make_mesh([0, 2, 1], **make_triangle().attributes),
    )
    normals = [
        mesh.attributes["normal"]
        for mesh in add_normals(
            make_scene(make_triangle(), empty_mesh, reversed_mesh, degenerate_mesh)
        ).meshes
    ]
    assert [values.tolist() for values in normals[:3]] == [[[0, 0, 1]] * 3, [], [[0, 0, -1]] * 3]
    assert np.linalg.norm(normals[3], axis=1).tolist() == [1, 1, 1]
