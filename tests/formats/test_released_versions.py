"""Compatibility with released formats, one directory per version. Never regenerate these files."""

from pathlib import Path

import numpy as np
import pytest

import meshpack
from meshpack.model import mpk
from meshpack.model.properties import NodeReference
from meshpack.model.space import TARGETS
from meshpack.transforms.pose import pose_scene
from tests.support.meshes import compute_area, get_world_triangles

TEST_DIRECTORY = Path(__file__).parent


@pytest.mark.parametrize("version", range(1, mpk.VERSION + 1))
@pytest.mark.parametrize("name", ["scene.json", "scene.mpk"])
def test_released_file_loads_with_all_data(version, name):
    assert meshpack.validate(TEST_DIRECTORY / f"v{version}" / name) == []
    scene = meshpack.load(TEST_DIRECTORY / f"v{version}" / name)
    flag, pane = scene.meshes
    assert (scene.space, flag.name, pane.name) == (TARGETS["vulkan"], "Flag", "Fenêtre")
    assert compute_area(get_world_triangles(scene)) == 2
    assert sorted(flag.attributes["uv"].tolist()) == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert sorted(pane.attributes["_heat"].tolist()) == [[1], [2], [3]]
    assert pane.attributes["color"][0].tolist() == [1, 0.5, 0, 1]
    assert pane.instances.names == ("Left", "Right") and pane.instances.matrices[:, 0, 3].tolist() == [2, 4]

    tile, glass = scene.materials
    assert (tile.metallic, tile.alpha_cutoff, glass.render_state.flags) == (0.25, 0.5, 0x0B)
    texture = tile.textures[0]
    assert (texture.uv_set, texture.wrap, texture.filter, texture.channel) == (0, "mirror", "nearest", "r")
    assert texture.transform == (2, 0, 0, 0, 2, -1)
    heights = pose_scene(scene, "Hoist", 0.5).meshes[0].attributes["position"][:, 1]
    np.testing.assert_allclose(np.sort(heights), [1, 1, 1.5, 1.5])


@pytest.mark.parametrize("name", ["level.json", "level.mpk"])
def test_released_hierarchy_loads_with_all_data(name):
    assert meshpack.validate(TEST_DIRECTORY / "v1" / name) == []
    scene = meshpack.load(TEST_DIRECTORY / "v1" / name)
    nodes, hierarchy = scene.nodes, scene.nodes.hierarchy
    assert (scene.mesh_names, nodes.names[3], hierarchy.active_camera) == (("Rock", "Door"), "Node 3", 1)
    assert (hierarchy.cameras[0].vertical_fov, hierarchy.lights[5].size) == (0.75, (1, 2))
    assert (hierarchy.roles[6], hierarchy.colliders[6].half_extents) == ("trigger", (4, 5, 6))
    assert hierarchy.colliders[10].indices.tolist() == [0, 2, 1, 0, 1, 3]
    assert hierarchy.curves[11].splines[1].weights.tolist() == [1, 0.5, 2, 1]
    assert [collection.name for collection in hierarchy.collections] == ["Level", "Props"]
    assert hierarchy.scene_properties == {
        "gravity": -9.81,
        "spawn": NodeReference(2),
        "waves": (1, {"boss": True}),
    }
    assert hierarchy.attachments[4].joint == 0
    assert scene.rig.clips[0].node_tracks[0].translation.tolist() == [[0, 0, 0], [2, 4, 6]]
