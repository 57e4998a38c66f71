from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given

import meshpack
from meshpack.model.material import Image, Material, Texture
from meshpack.model.space import TARGETS
from meshpack.transforms.convert_space import convert_space, resolve_space
from tests.support.meshes import compute_area_vectors, get_world_triangles, make_scene, make_triangle
from tests.support.strategies import scenes, spaces


@pytest.mark.parametrize(
    ("target", "position", "indices", "v"),
    [
        ("blender", [1, 2, 3], [0, 1, 2], 0.25),
        ("d3d", [1, 3, 2], [0, 2, 1], 0.75),
        ("opengl", [1, 3, -2], [0, 1, 2], 0.25),
        ("vulkan", [1, 3, -2], [0, 1, 2], 0.75),
        ("webgpu", [1, 3, -2], [0, 1, 2], 0.75),
    ],
)
def test_targets(target, position, indices, v):
    scene = make_scene(make_triangle(position=[[1, 2, 3], [0, 0, 0], [1, 0, 0]], uv=[[0.5, 0.25]] * 3))
    (mesh,) = convert_space(scene, TARGETS[target]).meshes
    assert mesh.attributes["position"][0].tolist() == position
    assert mesh.indices.tolist() == indices
    assert mesh.attributes["uv"][0].tolist() == [0.5, v]


@given(scenes(["normal", "tangent", "uv"]), spaces)
def test_conversion_preserves_the_scene(scene, space):
    def get_blender_vectors(scene):
        """Return area vectors, centroids, normals, bitangents and deltas in Blender's axes."""
        space, triangles, mesh = scene.space, get_world_triangles(scene), scene.meshes[0]
        normal, tangent = mesh.attributes["normal"], mesh.attributes["tangent"]
        vectors = [
            compute_area_vectors(triangles) * space.facing / space.scale**2,
            triangles.mean(axis=1) / space.scale,
            normal,
            np.cross(normal, tangent[:, :3]) * tangent[:, 3:],
            *(deltas for morph in mesh.morphs for deltas in (morph.position / space.scale, morph.normal)),
        ]
        return np.vstack(vectors) @ space.axes

    np.testing.assert_allclose(
        get_blender_vectors(convert_space(scene, space)), get_blender_vectors(scene), atol=1e-3, rtol=1e-4
    )


def test_texture_transform_samples_the_same_texel_after_v_is_flipped():
    texture = Texture("base_color", Image("a.png"), transform=(2.0, 0.5, 0.125, -1.0, 3.0, 0.25))
    scene = make_scene(make_triangle(material=Material(textures=(texture,)), uv=[[0.25, 0.125]] * 3))

    def get_sampled_uv(scene):
        return np.reshape(scene.materials[0].textures[0].transform, (2, 3)) @ [
            *scene.meshes[0].attributes["uv"][0],
            1,
        ]

    u, v = get_sampled_uv(scene)
    assert get_sampled_uv(convert_space(scene, TARGETS["d3d"])).tolist() == [u, 1 - v]


def test_json_is_never_converted_twice(tmp_path):
    scene = make_scene(make_triangle(uv=[[0, 0.25]] * 3))
    meshpack.save(scene, tmp_path / "d3d.json", target="d3d")
    direct = meshpack.pack(scene, target="d3d")
    for options in ({}, {"target": "d3d"}):
        packed = meshpack.pack(meshpack.load(tmp_path / "d3d.json"), **options)
        assert (packed.space, packed.vertex_buffer.tobytes()) == (
            direct.space,
            direct.vertex_buffer.tobytes(),
        )


def test_settings_override_the_target():
    options = meshpack.Options(target="d3d", winding="ccw", scale=100)
    assert resolve_space(options, TARGETS["blender"]) == replace(TARGETS["d3d"], winding="ccw", scale=100)
    with pytest.raises(meshpack.MeshpackError, match="parallel"):
        resolve_space(replace(options, up="-z"), TARGETS["blender"])


def test_scale_past_float32_is_refused():
    with pytest.raises(meshpack.MeshpackError, match="overflow"):
        meshpack.pack(make_scene(make_triangle(position=np.eye(3) * 1e37)), scale=100)
