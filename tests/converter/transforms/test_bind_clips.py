from dataclasses import replace

import numpy as np
import pytest

import meshpack
from meshpack.model.mesh import Instances
from meshpack.transforms.pose import pose_scene
from meshpack.transforms.select import select_meshes
from tests.support.command import expect_error, run_in_process
from tests.support.meshes import assert_same_triangles, get_world_triangles, make_scene, make_triangle
from tests.support.playback import bind_scene_clips, make_clip_library, make_stage


def bind_by_index(scene, library):
    """Hips and Hand are joints 1 and 3 of the library, and 1, 2 and 3, 4 of the stage."""
    (clip,), targets = library.rig.clips, {1: (1, 3), 2: (), 3: (2, 4)}
    tracks = (replace(track, joint=joint) for track in clip.joint_tracks for joint in targets[track.joint])
    return replace(scene, rig=replace(scene.rig, clips=(replace(clip, joint_tracks=tuple(tracks)),)))


@pytest.mark.parametrize("library_name", ["clips.json", "clips.mpk"])
def test_commands_play_the_clips_of_a_file_in_another_space(library_name, tmp_path):
    scene, library = make_stage(), make_clip_library()
    scene = replace(scene, rig=replace(scene.rig, hidden_meshes=()))
    meshpack.save(scene, tmp_path / "model.mpk")
    meshpack.save(library, tmp_path / library_name, target="d3d", scale=100)
    meshpack.save(expected := bind_by_index(scene, library), tmp_path / "expected.mpk")
    flags = "--clip", "Run", "--time", "0.07"
    result = run_in_process(
        "unpack", "model.mpk", "-o", "a.json", "--clips", library_name, *flags, cwd=tmp_path
    )
    assert f"{library_name}: Tail" in result.stderr
    actual_triangles = get_world_triangles(meshpack.load(tmp_path / "a.json"))
    assert_same_triangles(actual_triangles, get_world_triangles(pose_scene(expected, "Run", 0.07)))

    flags += "--size", "32x32"
    run_in_process("preview", "model.mpk", "-o", "a.png", "--clips", library_name, *flags, cwd=tmp_path)
    run_in_process("preview", "expected.mpk", "-o", "b.png", *flags, cwd=tmp_path)
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()


def replace_skeleton(scene, **fields):
    return replace(scene, rig=replace(scene.rig, skeleton=replace(scene.rig.skeleton, **fields)))


def list_warnings(warnings):
    return [(warning.code, warning.place) for warning in warnings]


def test_prefixed_joints_bind_to_a_single_character_and_other_tracks_are_reported():
    (walk, wave), warnings = bind_scene_clips(make_clip_library(), make_stage(has_hierarchy=True))
    assert [{track.joint for track in clip.joint_tracks} for clip in (walk, wave)] == [{1, 3}, {3}]
    assert (walk.morph_tracks, walk.node_tracks, walk.visibility_tracks, len(walk.events)) == ((), (), (), 3)
    assert list_warnings(warnings) == [("unbound-tracks", name) for name in ("Hero/Smile", "B", "Hero")]


def test_different_parent_gives_a_warning():
    library = make_clip_library()
    _, warnings = bind_scene_clips(replace_skeleton(library, parents=np.int32([-1, 0, 1, 2])), library)
    assert list_warnings(warnings) == [("joint-parent-mismatch", "Hand")]


def test_skeletons_without_common_names_are_an_error():
    library = make_clip_library()
    with expect_error("no-common-joints"):
        bind_scene_clips(replace_skeleton(library, names=("world", *"ABC")), library)


@pytest.mark.parametrize("has_hierarchy", [False, True])
@pytest.mark.parametrize("library_name", ["clips.json", "clips.mpk"])
def test_all_tracks_bind_to_a_model_with_other_row_indices(library_name, has_hierarchy, tmp_path):
    scene = make_stage(has_hierarchy=has_hierarchy)
    scene = replace(scene, rig=replace(scene.rig, clips=(replace(scene.rig.clips[0], joint_tracks=()),)))
    meshpack.save(scene, tmp_path / library_name, target="d3d", scale=100)
    meshpack.save(scene, tmp_path / "expected.mpk")
    model = select_meshes(scene, np.array([2, 1, 0]))
    meshpack.save(replace(model, rig=replace(model.rig, clips=())), tmp_path / "model.mpk")
    for time in 0.01, 0.07, 0.15:
        flags = "--clips", library_name, "--clip", "Walk", "--time", str(time)
        run_in_process("unpack", "model.mpk", "-o", "a.json", "--strict", *flags, cwd=tmp_path)
        actual_triangles = get_world_triangles(meshpack.load(tmp_path / "a.json"))
        assert_same_triangles(actual_triangles, get_world_triangles(pose_scene(scene, "Walk", time)))
        run_in_process("preview", "model.mpk", "-o", "a.png", "--size", "32x32", *flags, cwd=tmp_path)
        run_in_process("preview", "expected.mpk", "-o", "b.png", "--size", "32x32", *flags[2:], cwd=tmp_path)
        assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()


def test_morph_tracks_bind_to_a_renamed_mesh_without_a_skeleton(tmp_path):
    library = make_stage()
    meshpack.save(library, tmp_path / "clips.mpk")
    smile, frown = library.meshes[0].morphs
    model = make_scene(make_triangle(name="Head", morphs=(replace(frown, weight=0), smile)))
    meshpack.save(model, tmp_path / "model.mpk")
    run_in_process(
        "unpack", "model.mpk", "-o", "a.json", "--clips", "clips.mpk", "--clip", "Walk", cwd=tmp_path
    )
    weight = library.rig.clips[0].morph_tracks[0].values[0, 0]
    expected = make_triangle(position=model.meshes[0].attributes["position"] + weight * smile.position)
    actual_triangles = get_world_triangles(meshpack.load(tmp_path / "a.json"))
    assert_same_triangles(actual_triangles, get_world_triangles(make_scene(expected)))


def test_corrective_tracks_do_not_bind():
    scene = make_stage()
    scene = replace(scene, morphs=replace(scene.morphs, names=("Corrective0", "Frown", "Smile", "Frown")))
    (walk, wave), warnings = bind_scene_clips(scene, scene)
    assert (walk.morph_tracks, [track.morph for track in wave.morph_tracks]) == ((), [2])
    assert list_warnings(warnings) == [("unbound-tracks", "Hero/Corrective0")]


def test_visibility_of_a_baked_object_binds_to_its_instance_only():
    library = make_stage()
    instances = Instances(("Clone", "Hero"), np.tile(np.eye(4, dtype=np.float32), (2, 1, 1)))
    model = replace(make_scene(make_triangle(name="Hero", instances=instances)), rig=library.rig)
    (walk, _), _ = bind_scene_clips(model, library)
    assert [(track.target_type, track.target) for track in walk.visibility_tracks] == [("node", 1)]


def test_different_node_parent_gives_a_warning():
    library = make_stage(has_hierarchy=True)
    model = replace(library, nodes=replace(library.nodes, parents=np.array([-1, 0, -1])))
    assert list_warnings(bind_scene_clips(model, library)[1]) == [("node-parent-mismatch", "B")]


@pytest.mark.parametrize(("model", "library"), [("static.mpk", "rigged.mpk"), ("rigged.mpk", "static.mpk")])
def test_file_without_a_rig_is_named_in_the_error(model, library, tmp_path):
    meshpack.save(make_scene(make_triangle()), tmp_path / "static.mpk")
    meshpack.save(make_stage(), tmp_path / "rigged.mpk")
    result = run_in_process("unpack", model, "-o", "a.json", "--clips", library, status=1, cwd=tmp_path)
    assert "static.mpk: " in result.stderr and not (tmp_path / "a.json").exists()
