"""compressed/scene.mpk is `make_animated_scene()`, quantized and compressed. Never regenerate it."""

from pathlib import Path

import numpy as np

import meshpack
from tests.support.compressed_files import make_animated_scene
from tests.support.meshes import assert_same_triangles, get_world_triangles


def test_compressed_file_loads_with_all_data():
    scene, expected = meshpack.load(Path(__file__).parent / "compressed/scene.mpk"), make_animated_scene()
    assert_same_triangles(get_world_triangles(scene), get_world_triangles(expected), 2e-4)
    assert scene.morphs.names == ("Noise",)
    assert np.array_equal(*(model.rig.clips[0].joint_tracks[0].values for model in (scene, expected)))
