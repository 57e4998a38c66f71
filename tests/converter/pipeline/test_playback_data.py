"""Skins, steps, visibility, events and root motion are preserved by every transform and format."""

import io
import json
import pickle
from dataclasses import astuple, replace

import numpy as np
import pytest

import meshpack
from meshpack.core.diagnostics import Diagnostics
from meshpack.core.options import Options
from meshpack.model.animation import VisibilityTrack
from meshpack.model.space import TARGETS
from meshpack.packing.unpack import unpack
from meshpack.pipeline.per_object import split_scene
from meshpack.protocol import ReadResponse
from meshpack.protocol.pickling import send_message
from meshpack.readers.mpk import parse_mpk
from meshpack.transforms.bake import bake_nodes
from meshpack.transforms.convert_space import convert_space
from meshpack.transforms.pose import pose_scene
from meshpack.transforms.sample_tracks import find_hidden_targets
from meshpack.transforms.select import concatenate_scenes, select_meshes
from meshpack.transforms.select_visibility import remap_visibility
from meshpack.writers.mpk import serialize_mpk
from tests.support.command import run_in_process
from tests.support.meshes import get_world_triangles
from tests.support.playback import SAMPLE_RATE, make_clip_library, make_stage
from tests.support.playback_reference import sample_root_motion

POSES = [
    (None, 0),
    ("Wave", 0.05),
    *(("Walk", sample / SAMPLE_RATE) for sample in (0, 0.7, 1, 1.9, 2.5, 3.2, 4)),
]
with_both_node_modes = pytest.mark.parametrize("has_hierarchy", [False, True])


def get_centroids(scenes, clip_name, time):
    """Return the sorted centroids of the visible triangles."""
    posed_scenes = [pose_scene(scene, clip_name if scene.rig else None, time) for scene in scenes]
    centroids = [get_world_triangles(scene).mean(axis=1) for scene in posed_scenes if scene.mesh_count]
    return np.sort(np.concatenate([np.empty((0, 3)), *centroids]), axis=0)


def assert_same_poses(actual_scenes, expected_scene):
    for clip_name, time in POSES:
        expected = get_centroids([expected_scene], clip_name, time)
        np.testing.assert_allclose(get_centroids(actual_scenes, clip_name, time), expected, atol=1e-4)


@with_both_node_modes
@pytest.mark.parametrize("name", ["out.json", "out.mpk"])
@pytest.mark.parametrize("seed", range(3))
def test_file_round_trip_preserves_poses_and_clip_data(seed, name, has_hierarchy, tmp_path):
    scene = make_stage(seed, has_hierarchy)
    morphs = "sparse" if name.endswith(".mpk") else "dense"
    meshpack.save(scene, tmp_path / name, target="d3d", scale=100, morphs=morphs)
    loaded = convert_space(meshpack.load(tmp_path / name), scene.space)
    assert_same_poses([loaded], scene)
    assert loaded.rig.skeleton.skins == scene.rig.skeleton.skins
    for actual, expected in zip(loaded.rig.clips, scene.rig.clips, strict=True):
        assert (actual.events, actual.is_looping) == (expected.events, expected.is_looping)
        for _, time in POSES:
            root_motion = sample_root_motion(expected, time, False)
            np.testing.assert_allclose(sample_root_motion(actual, time, False), root_motion, atol=1e-5)


@with_both_node_modes
def test_json_and_protocol_preserve_the_rig_exactly(has_hierarchy, tmp_path):
    scene, pipe = make_stage(4, has_hierarchy), io.BytesIO()
    meshpack.save(scene, tmp_path / "out.json")
    np.testing.assert_equal(astuple(meshpack.load(tmp_path / "out.json").rig), astuple(scene.rig))
    send_message(ReadResponse(scene, Diagnostics(), []), pipe)
    np.testing.assert_equal(astuple(pickle.loads(pipe.getvalue()).scene.rig), astuple(scene.rig))


@with_both_node_modes
def test_converted_space_gives_the_converted_pose(has_hierarchy):
    scene, space = make_stage(5, has_hierarchy), replace(TARGETS["d3d"], scale=2.0)
    converted = convert_space(scene, space)
    for clip_name, time in POSES:
        expected = get_centroids([convert_space(pose_scene(scene, clip_name, time), space)], None, 0)
        np.testing.assert_allclose(get_centroids([converted], clip_name, time), expected, atol=1e-4)
    expected = 2 * space.axes @ sample_root_motion(scene.rig.clips[0], 0.06, False)
    np.testing.assert_allclose(sample_root_motion(converted.rig.clips[0], 0.06, False), expected, atol=1e-5)


@with_both_node_modes
def test_per_object_files_together_give_the_same_poses(has_hierarchy, tmp_path):
    scene, scenes = make_stage(6, has_hierarchy), []
    for name in "out.json", "out.mpk":
        for mesh_scene in split_scene(scene):
            meshpack.save(mesh_scene, tmp_path / name)
            scenes.append(meshpack.load(tmp_path / name))
    assert_same_poses(scenes[:3], scene)
    assert_same_poses(scenes[3:], scene)


def test_reordered_and_concatenated_meshes_keep_their_visibility():
    scene = make_stage(7)
    rival = select_meshes(scene, np.array([2]))
    assert_same_poses([concatenate_scenes([rival, select_meshes(scene, np.array([1, 0]))])], scene)


def test_baking_combines_the_visibility_of_a_mesh_and_its_node():
    scene = select_meshes(make_stage(8), np.array([1]))
    walk, wave = scene.rig.clips
    tracks = (VisibilityTrack("mesh", 0, True, np.array([2, 3])), *walk.visibility_tracks)
    wave = replace(wave, visibility_tracks=tracks[:1])
    scene = replace(scene, rig=replace(scene.rig, clips=(replace(walk, visibility_tracks=tracks), wave)))
    baked = bake_nodes(scene)
    assert (baked.mesh_names, baked.rig.hidden_meshes, baked.rig.hidden_nodes) == (("A", "B", "C"), (2,), ())
    assert_same_poses([baked], scene)


def test_mirrored_instance_of_a_character_gets_mirrored_skins():
    scene = make_stage(9)
    scene = replace(scene, nodes=replace(scene.nodes, meshes=np.array([0, 0, 1])))
    packed = meshpack.pack(scene)
    names = [packed.rig.skeleton.skins[skin].name if skin >= 0 else None for skin in packed.mesh_skins]
    assert dict(zip(packed.mesh_names, names, strict=True)) == {
        "Hero": "Hero",
        "Hero.mirrored": "Hero.mirrored",
        "Prop": None,
        "Rival": "Rival",
    }
    assert_same_poses([unpack(packed)], scene)


def test_pose_omits_hidden_meshes_and_instances():
    scene = make_stage()
    rest = pose_scene(scene, None, 0)
    assert (rest.mesh_names, rest.meshes[1].instances.names) == (("Hero", "Prop"), ("A", "B"))
    rig = replace(scene.rig, hidden_nodes=(0, 1, 2))
    assert pose_scene(replace(scene, rig=rig), None, 0).mesh_names == ("Hero",)
    assert find_hidden_targets(remap_visibility(rig, "mesh", [2, 0, 2]), None, 0, "mesh") == [0, 2]


def test_commands_accept_a_pose_in_which_everything_is_hidden(tmp_path):
    scene = make_stage()
    meshpack.save(replace(scene, rig=replace(scene.rig, hidden_meshes=(0, 1, 2))), tmp_path / "a.mpk")
    run_in_process("unpack", "a.mpk", "-o", "a.json", "--clip", "Wave", cwd=tmp_path)
    assert json.loads((tmp_path / "a.json").read_text()) == {}
    for flags in (), ("--clip", "Wave"):
        run_in_process(
            "preview", "a.mpk", "-o", "a.png", "--size", "8x8", "--strict", *flags, status=1, cwd=tmp_path
        )
        run_in_process("preview", "a.mpk", "-o", "a.png", "--size", "8x8", *flags, cwd=tmp_path)


@pytest.mark.parametrize("name", ["out.json", "out.mpk"])
def test_rig_without_meshes_is_a_valid_file(name, tmp_path):
    library = make_clip_library()
    meshpack.save(library, tmp_path / name, target="opengl")
    loaded = meshpack.load(tmp_path / name)
    assert (loaded.mesh_count, loaded.space, meshpack.validate(tmp_path / name)) == (0, TARGETS["opengl"], [])
    np.testing.assert_equal(astuple(convert_space(loaded, library.space).rig), astuple(library.rig))
    assert "clip Run" in run_in_process("inspect", tmp_path / name).stdout


def test_sparse_file_stores_only_the_moved_vertices():
    scene = make_stage()
    dense, sparse = (
        parse_mpk(b"".join(serialize_mpk(meshpack.pack(scene, morphs=morphs, scale=0.3))))
        for morphs in ("dense", "sparse")
    )
    assert (Options().morphs, dense.morph_vertices) == ("DENSE", None)
    assert [vertices.tolist() for vertices in sparse.morph_vertices] == [[0, 2], [2]] * 2
    for actual, expected in zip(unpack(sparse).meshes, unpack(dense).meshes, strict=True):
        np.testing.assert_equal(list(map(astuple, actual.morphs)), list(map(astuple, expected.morphs)))
