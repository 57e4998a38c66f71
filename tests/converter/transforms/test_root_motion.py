from dataclasses import astuple, replace

import numpy as np
import pytest

import meshpack
from meshpack.core.diagnostics import Diagnostics
from meshpack.model.animation import Clip, JointTrack, Steps
from meshpack.model.space import TARGETS
from meshpack.transforms.convert_space import convert_space
from meshpack.transforms.pose import sample_clip
from meshpack.transforms.root_motion import extract_root_motion
from tests.support.command import expect_error, run_in_process
from tests.support.meshes import make_scene, make_triangle
from tests.support.playback import SAMPLE_RATE, make_clip_library, make_stage
from tests.support.playback_reference import sample_root_motion


def make_walker(seed):
    scene = make_stage(seed)
    walk, wave = scene.rig.clips
    walk = replace(walk, root_motion=None, root_motion_steps=None)
    return replace(scene, rig=replace(scene.rig, clips=(walk, wave)))


def sample_joint_matrices(scene, sample, adds_root_motion=False):
    """Return the world matrices of the joints in the first clip."""
    skeleton, clip = scene.rig.skeleton, scene.rig.clips[0]
    matrices = sample_clip(skeleton, clip, sample / SAMPLE_RATE).matrices @ np.linalg.inv(
        skeleton.inverse_bind
    )
    if adds_root_motion:
        matrices[:, :3, 3] += sample_root_motion(clip, sample / SAMPLE_RATE, False)
    return matrices


@pytest.mark.parametrize("target", ["blender", "d3d"])
@pytest.mark.parametrize(("joint_name", "joint"), [("Hips", 1), ("Hero/Hand", 2)])
@pytest.mark.parametrize("seed", range(3))
def test_joint_stays_in_place_and_root_motion_restores_the_pose(seed, joint_name, joint, target):
    scene, diagnostics = convert_space(make_walker(seed), TARGETS[target]), Diagnostics()
    extracted = extract_root_motion(scene, joint_name, diagnostics)
    is_ground_axis = scene.space.axes[:, 2] == 0
    start = sample_joint_matrices(scene, 0)[joint, :3, 3]
    # Under a static parent, the result is also exact between samples.
    for sample in np.arange(0, 4.1, 0.25 if joint == 1 else 1):
        original, in_place = sample_joint_matrices(scene, sample), sample_joint_matrices(extracted, sample)
        expected_position = np.where(is_ground_axis, start, original[joint, :3, 3])
        np.testing.assert_allclose(in_place[joint, :3, 3], expected_position, atol=1e-5)
        np.testing.assert_allclose(
            sample_joint_matrices(extracted, sample, True)[1:3], original[1:3], atol=1e-5
        )
        np.testing.assert_array_equal(in_place[3:], original[3:])
    assert (extracted.rig.clips[1].root_motion, diagnostics.warnings) == (None, [])


def test_siblings_are_compensated_and_an_unused_ancestor_is_unchanged():
    library = make_clip_library()
    clip = library.rig.clips[0]
    values = np.arange(15, dtype=np.float32).reshape(5, 3)
    clip = replace(
        clip, joint_tracks=(JointTrack(2, "translation", values, Steps(np.array([2]), values[1:2])),)
    )
    scene = replace(library, rig=replace(library.rig, clips=(clip,)))
    extracted = extract_root_motion(scene, "Tail", Diagnostics())
    assert [track.joint for track in extracted.rig.clips[0].joint_tracks] == [2, 3]
    assert extracted.rig.clips[0].root_motion_steps.samples.tolist() == [2]
    for sample in 0.5, 1.5, 2, 3.7:
        expected = sample_joint_matrices(scene, sample)[2:]
        np.testing.assert_allclose(sample_joint_matrices(extracted, sample, True)[2:], expected, atol=1e-4)


def test_extraction_is_idempotent_and_adds_to_existing_root_motion():
    scene = make_stage(3)
    extracted = extract_root_motion(scene, "Hips", Diagnostics())
    np.testing.assert_equal(
        astuple(extract_root_motion(extracted, "Hips", Diagnostics()).rig), astuple(extracted.rig)
    )
    for sample in 0.5, 2, 3.9:
        expected = sample_joint_matrices(scene, sample, True)[1:3]
        np.testing.assert_allclose(sample_joint_matrices(extracted, sample, True)[1:3], expected, atol=1e-5)


def test_clip_that_moves_the_joint_in_two_skins_is_unchanged_with_a_warning():
    scene, diagnostics = make_walker(0), Diagnostics()
    tracks = tuple(JointTrack(joint, "translation", np.eye(3, dtype=np.float32)) for joint in (1, 3))
    scene = replace(scene, rig=replace(scene.rig, clips=(Clip("Both", SAMPLE_RATE, 3, tracks),)))
    assert extract_root_motion(scene, "Hips", diagnostics).rig.clips == scene.rig.clips
    assert [(warning.code, warning.place) for warning in diagnostics.warnings] == [
        ("ambiguous-root-motion", "Both")
    ]


def test_unknown_joint_is_an_error_that_suggests_a_name():
    with expect_error("unknown-joint") as raised:
        meshpack.pack(make_walker(0), root_motion="hip")
    assert "'Hips'" in raised.value.faults[0].remedy


def test_scene_without_a_skeleton_gives_a_warning():
    meshpack.pack(make_scene(make_triangle()), root_motion="Hips", report=(report := meshpack.Report()))
    assert [warning.code for warning in report.warnings] == ["root-motion-without-skeleton"]


@pytest.mark.parametrize(("command", "name"), [("pack", "out.mpk"), ("unpack", "out.json")])
def test_flag_applies_in_the_output_space(command, name, tmp_path):
    meshpack.save(scene := make_walker(1), tmp_path / "in.json")
    flags = "--root-motion", "Hips", "--target", "opengl", "--scale", "100", "--strict"
    run_in_process(command, "in.json", "-o", name, *flags, cwd=tmp_path)
    x, y, _ = (sample_joint_matrices(scene, 4) - sample_joint_matrices(scene, 0))[1, :3, 3]
    root_motion = meshpack.load(tmp_path / name).rig.clips[0].root_motion
    np.testing.assert_allclose(root_motion[[0, -1]], [[0, 0, 0], [100 * x, 0, -100 * y]], atol=1e-3)
