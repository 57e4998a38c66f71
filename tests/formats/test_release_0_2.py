"""What version 0.2.0 writes and no other fixture has. Never regenerate the files in release_0_2/."""

from pathlib import Path

import numpy as np
import pytest

import meshpack
from meshpack.model.space import TARGETS
from meshpack.readers.image import read_pixels
from meshpack.transforms.pose import pose_scene
from tests.support.compressed_files import make_flat_terrain
from tests.support.meshes import assert_same_triangles, get_world_triangles, make_scene

FIXTURE_DIRECTORY = Path(__file__).parent / "release_0_2"


@pytest.mark.parametrize("name", ["hero.json", "hero.mpk"])
def test_eight_influences_and_mesh_matrices_pose_the_scene(name):
    """A quarter of the weight of Body is on a joint with a scale of 5."""
    scene = meshpack.load(FIXTURE_DIRECTORY / name, strict=True)
    assert scene.space == TARGETS["d3d"]
    points = get_world_triangles(pose_scene(scene, "Grow", 1)).reshape(-1, 3)
    assert sorted(points.tolist()) == [[0, 0, 0], [0, 2, 0], [2, 0, 0], [4, 2, 0], [4, 3, 0], [5, 2, 0]]


@pytest.mark.parametrize("name", ["hero.json", "hero.mpk"])
def test_attributes_materials_and_components_load_with_all_fields(name):
    scene = meshpack.load(FIXTURE_DIRECTORY / name)
    body, hierarchy = scene.meshes[0], scene.nodes.hierarchy
    values = [body.attributes[attribute][0].tolist() for attribute in ("tangent", "uv1", "color1")]
    assert values == [[1, 0, 0, -1], [0.25, 0.75], [0, 1, 0, 1]]
    material = body.submeshes[0].material
    assert (material.emission, material.normal_scale) == ((1, 0.5, 0.25), 0.5)
    assert [(texture.slot, texture.uv_set, texture.wrap) for texture in material.textures] == [
        ("alpha", 0, "border"),
        ("metallic", 1, "repeat"),
        ("emission", 0, "repeat"),
        ("normal", 0, "repeat"),
    ]
    assert (hierarchy.lights[2].shape, hierarchy.lights[4].shape) == ("rectangle", "ellipse")
    assert hierarchy.curves[3].splines[0].type == "poly"


@pytest.mark.parametrize("name", ["library.json", "library.mpk"])
def test_clip_library_loads_without_meshes(name):
    scene = meshpack.load(FIXTURE_DIRECTORY / name)
    assert (len(scene.meshes), scene.rig.skeleton.names) == (0, ("World", "Hips", "Head"))
    assert scene.rig.clips[0].joint_tracks[0].values.tolist() == [[1, 1, 1], [5, 5, 5]]


@pytest.mark.parametrize("name", ["sign.json", "sign_dds.mpk", "sign_ktx2.mpk", "sign_astc.mpk"])
def test_texture_decodes_with_its_top_row_first(name):
    (texture,) = meshpack.load(FIXTURE_DIRECTORY / name).materials[0].textures
    pixels = read_pixels(texture.image.path.read_bytes())
    np.testing.assert_allclose(pixels[[0, -1], 0, :3].astype(int), [[200, 40, 40], [40, 40, 200]], atol=2)


def test_columns_without_prediction_decode():
    actual, expected = meshpack.load(FIXTURE_DIRECTORY / "terrain.mpk"), make_scene(make_flat_terrain(8))
    assert_same_triangles(get_world_triangles(actual), get_world_triangles(expected), 4e-3)
