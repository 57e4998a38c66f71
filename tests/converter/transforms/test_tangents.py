from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshpack.model.material import Image, Material, Texture
from meshpack.model.space import BLENDER, TARGETS
from meshpack.transforms.convert_space import convert_space
from meshpack.transforms.tangents import add_tangents
from meshpack.transforms.weld import weld
from tests.support.blender_shapes import create_corner_mesh, create_perturbed_sphere
from tests.support.meshes import get_triangle_set, make_grid, make_mesh, make_scene

SPACES = {**TARGETS, "clockwise": replace(BLENDER, winding="cw"), "left": replace(BLENDER, handedness="left")}


def add_mesh_tangents(meshes):
    return add_tangents(make_scene(*meshes)).meshes


def get_tangent_frames(mesh):
    """Return each corner's tangent, and its bitangent as a shader computes it."""
    normals, tangents = (mesh.attributes[name][mesh.indices] for name in ("normal", "tangent"))
    return tangents[:, :3], np.cross(normals, tangents[:, :3]) * tangents[:, 3:]


@pytest.mark.parametrize("name", SPACES)
def test_tangents_match_mikktspace_in_every_space(name):
    source, space = create_perturbed_sphere(), SPACES[name]
    (mesh,) = add_tangents(
        convert_space(make_scene(create_corner_mesh(source)).map_geometries(weld), space)
    ).meshes
    source.calc_tangents()
    expected = np.array([[loop.tangent, loop.bitangent] for loop in source.loops]) @ space.axes.T
    if space.winding == "cw":
        expected = expected.reshape(-1, 3, 2, 3)[:, [0, 2, 1]].reshape(-1, 2, 3)
    assert set(mesh.attributes["tangent"][:, 3]) == {-1, 1}
    np.testing.assert_allclose(np.stack(get_tangent_frames(mesh), axis=1), expected, atol=1e-3)


@pytest.mark.parametrize("name", SPACES)
def test_the_bitangent_points_to_the_top_of_the_image(name):
    space = SPACES[name]
    (mesh,) = add_tangents(convert_space(make_scene(make_grid(2, 2)), space)).meshes
    right, top, _ = space.axes.T
    np.testing.assert_allclose(get_tangent_frames(mesh), [[right] * 6, [top] * 6], atol=1e-6)


def test_only_vertices_on_a_mirror_line_are_split():
    uv = make_grid(3, 2).attributes["uv"].copy()
    uv[:, 0] = abs(uv[:, 0] - 0.5)
    (mesh,) = add_mesh_tangents([make_grid(3, 2, uv=uv)])
    assert mesh.vertex_count == 8
    assert get_tangent_frames(mesh)[0][:, 0].tolist() == [-1] * 6 + [1] * 6


@pytest.mark.parametrize("sign", [-1, 1])
def test_a_triangle_with_collapsed_uvs_splits_nothing(sign):
    (mesh,) = add_mesh_tangents([make_grid(2, 2, uv=[[0, 0], [sign, 0], [0, 0], [sign, 1]])])
    assert mesh.vertex_count == 4


def test_tangents_follow_the_uv_set_of_the_normal_map():
    material = Material(textures=(Texture("normal", Image("n.png"), uv_set=1),))
    (mesh,) = add_mesh_tangents(
        [make_grid(2, 2, uv1=make_grid(2, 2).attributes["uv"][:, ::-1], material=material)]
    )
    assert mesh.attributes["tangent"].tolist() == [[0, 1, 0, -1]] * 4


@pytest.mark.filterwarnings("error")
@given(st.integers(0, 2**32), st.sampled_from([1e-30, 1, 1e38]))
def test_tangents_are_orthonormal_and_independent_of_other_meshes(seed, size):
    rng = np.random.default_rng(seed)

    def make_coarse_values(width):
        return rng.integers(-1, 2, (6, width)) * size

    normal = rng.normal(size=(6, 3))
    normal /= np.linalg.norm(normal, axis=1, keepdims=True)
    meshes = [
        make_mesh(rng.integers(0, 6, 3 * count), position=make_coarse_values(3), normal=normal, **uv)
        for count, uv in (
            (5, {"uv": make_coarse_values(2)}),
            (0, {}),
            (2, {}),
            (9, {"uv": make_coarse_values(2)}),
        )
    ]
    for source, mesh in zip(meshes, add_mesh_tangents(meshes), strict=True):
        assert get_triangle_set(mesh) == get_triangle_set(add_mesh_tangents([source])[0])
        tangents = mesh.attributes.pop("tangent")[:, :3]
        assert get_triangle_set(mesh) == get_triangle_set(source)
        np.testing.assert_allclose(np.linalg.norm(tangents, axis=1), 1, atol=1e-5)
        np.testing.assert_allclose((tangents * mesh.attributes["normal"]).sum(axis=1), 0, atol=1e-3)


def test_tangents_do_not_depend_on_other_attributes():
    rng = np.random.default_rng(0)
    grid = make_grid(4, 4, uv=make_grid(4, 4).attributes["uv"] + rng.uniform(-0.1, 0.1, (16, 2)))
    corners = {name: values[grid.indices] for name, values in grid.attributes.items()}
    colored = make_mesh(range(len(grid.indices)), color=rng.random((len(grid.indices), 4)), **corners)
    expected, actual = (add_mesh_tangents([mesh])[0] for mesh in (grid, colored))
    np.testing.assert_array_equal(get_tangent_frames(actual), get_tangent_frames(expected))
