"""Discontinuous animation, compared with Blender at and between frames."""

import numpy as np
import pytest

from tests.support.characters import (
    add_action,
    add_character,
    add_column,
    add_driver,
    add_object,
    add_shape_key,
    bpy,
)
from tests.support.clips import (
    TRANSFORM_MODES,
    add_stepped_action,
    assert_clip_matches_blender,
    export_without_warnings,
    list_fcurves,
    push_down_action,
    set_frame_range,
)

SUBFRAMES = (0, 0.5, 0.97)
JUMP = {"location": {1: (0, 0, 0), 4: (3, 0, 0), 5: (1, 2, 0), 9: (0, 0, 1)}}


@pytest.fixture(autouse=True)
def use_short_timeline():
    set_frame_range(1, 20)


def set_linear_interpolation(fcurves):
    for fcurve in fcurves:
        for key in fcurve.keyframe_points:
            key.interpolation = "LINEAR"


def assert_steps_match_blender(clip_name, first_frame=1, **options):
    scene = export_without_warnings(**options)
    assert_clip_matches_blender(scene, clip_name, first_frame, SUBFRAMES)
    return next(clip for clip in scene.rig.clips if clip.name == clip_name)


@pytest.mark.parametrize("transforms", TRANSFORM_MODES)
def test_constant_keys_of_an_object_are_held(transforms):
    turns = {
        "rotation_euler": {1: (0, 0, 0), 3: (0, 0, 3), 7: (2, 0, 6)},
        "scale": {1: (1, 1, 1), 8: (2, 1, 1)},
    }
    add_stepped_action(add_column(), "Jump", JUMP | turns)
    assert_steps_match_blender("Jump", transforms=transforms)


def test_constant_keys_of_bones_and_shape_keys_are_held():
    armature, body = add_character()
    add_stepped_action(armature, "Snap", {'pose.bones["B1"].rotation_euler': {1: (0, 0, 0), 6: (1, 0, 2)}})
    add_shape_key(body, "Wide", (1, 0, 0))
    add_stepped_action(body.data.shape_keys, "Pop", {'key_blocks["Wide"].value': {1: 0, 3: 1, 11: 0.25}})
    clip = assert_steps_match_blender("Scene")
    assert [track.steps.samples.tolist() for track in clip.joint_tracks] == [[5]]
    (steps,) = (track.steps for track in clip.morph_tracks)
    assert (steps.samples.tolist(), steps.left_limits.tolist()) == ([2, 10], [[0], [1]])


@pytest.mark.parametrize("transforms", ["BAKE", "HIERARCHY"])
def test_continuous_motion_continues_through_a_step(transforms):
    body = add_column()
    add_stepped_action(body, "Jump", JUMP | {"scale": {1: (1, 1, 1), 9: (3, 1, 1)}})
    set_linear_interpolation(fcurve for fcurve in list_fcurves(body) if fcurve.data_path == "scale")
    set_linear_interpolation(fcurve for fcurve in list_fcurves(body) if fcurve.array_index == 2)
    clip = assert_steps_match_blender("Jump", transforms=transforms)
    if transforms == "BAKE":
        assert {track.property: bool(track.steps) for track in clip.joint_tracks} == {
            "translation": True,
            "scale": False,
        }


def test_corrective_weights_step_with_the_pose():
    armature, body = add_character()
    body.modifiers[0].use_deform_preserve_volume = True
    add_stepped_action(armature, "Snap", {'pose.bones["B1"].rotation_euler': {1: (0, 0, 0), 6: (1, 1, 0)}})
    clip = assert_steps_match_blender("Snap", deform_tolerance=1e-5)
    assert {tuple(track.steps.samples) for track in clip.morph_tracks} == {(5,)}


def test_smooth_action_has_no_steps():
    armature, _ = add_character()
    push_down_action(armature, first_frame=3, scale=1.3)
    clips = export_without_warnings().rig.clips
    assert [track.steps for clip in clips for track in clip.joint_tracks] == [None, None]


def test_steps_pass_through_constraints_and_drivers():
    target = add_object("Target")
    add_stepped_action(target, "Jump", JUMP)
    add_column("Constrained").constraints.new("COPY_LOCATION").target = target
    add_driver(add_column("Driven"), "rotation_euler", "x / 2", 2, x=(target, "location[0]"))
    assert_steps_match_blender("Jump")


def test_keyed_constraint_switch_is_a_step():
    body = add_column()
    body.constraints.new("COPY_LOCATION").target = add_object("Hand", location=(1, 2, 3))
    add_stepped_action(body, "Grab", {"constraints[0].influence": {1: 0, 5: 1, 8: 0}})
    assert_steps_match_blender("Grab")


@pytest.mark.parametrize("strip_settings", [{"scale": 2}, {"repeat": 2}, {"action_frame_start": 3}], ids=str)
def test_steps_follow_nla_time_mapping(strip_settings):
    body = add_column()
    add_stepped_action(body, "Jump", JUMP)
    push_down_action(body, first_frame=2, **strip_settings)
    assert_steps_match_blender("Scene")


def test_cuts_between_and_within_strips_are_steps():
    body = add_column()
    add_action(body, "Slide", {"location": {1: (1, 0, 0), 5: (4, 0, 0)}})
    set_linear_interpolation(list_fcurves(body))
    push_down_action(body, first_frame=3, repeat=3, extrapolation="HOLD_FORWARD")
    (track,) = assert_steps_match_blender("Scene").joint_tracks
    assert track.steps.samples.tolist() == [2, 6, 10]


@pytest.mark.parametrize(
    ("modifier_type", "subframes", "expected_samples"),
    [("CYCLES", (0,), [7, 13]), ("STEPPED", SUBFRAMES, [1, 3, 5, 7])],
)
def test_fcurve_modifiers_create_steps(modifier_type, subframes, expected_samples):
    body = add_column()
    action = add_action(body, "Slide", {"location": {1: (1, 0, 0), 7: (4, 0, 0)}})
    action.use_frame_range, action.frame_start, action.frame_end = True, 1, 15
    set_linear_interpolation(list_fcurves(body))
    list_fcurves(body)[0].modifiers.new(modifier_type)
    scene = export_without_warnings()
    assert_clip_matches_blender(scene, "Slide", subframes=subframes)
    assert scene.rig.clips[0].joint_tracks[0].steps.samples.tolist() == expected_samples


def test_discontinuous_driver_creates_steps():
    add_driver(add_column(), "location", "floor(frame / 4) + frame / 8", 0)
    (track,) = assert_steps_match_blender("Scene").joint_tracks
    assert track.steps.samples.tolist() == [3, 7, 11, 15, 19]


@pytest.mark.parametrize("first_frame", [-6, 2.25, 100_000])
def test_steps_are_found_at_any_start_frame(first_frame):
    values = {first_frame + offset: (index, 0, 0) for index, offset in enumerate((0, 3, 4, 6))}
    add_stepped_action(add_column(), "Jump", {"location": values})
    assert_steps_match_blender("Jump", first_frame)


@pytest.mark.parametrize("is_reversed", [False, True])
def test_jump_between_frames_is_delayed_to_the_next_sample(is_reversed):
    body = add_column()
    add_stepped_action(body, "Jump", JUMP)
    push_down_action(body, scale=1.5, use_reverse=is_reversed)
    scene = export_without_warnings()
    assert_clip_matches_blender(scene, "Scene")
    (track,) = scene.rig.clips[-1].joint_tracks
    changed_samples = np.flatnonzero(np.diff(track.values, axis=0).any(axis=1)) + 1
    assert track.steps.samples.tolist() == changed_samples.tolist()
    assert track.steps.left_limits.tolist() == track.values[changed_samples - 1].tolist()


def test_subframe_evaluation_does_not_disturb_a_simulation():
    add_stepped_action(add_column("Marker"), "Jump", JUMP)
    bpy.context.view_layer.objects.active = add_column("Crate", location=(0, 5, 0))
    bpy.ops.rigidbody.object_add()
    scene = export_without_warnings()
    assert_clip_matches_blender(scene, "Scene")
    assert [bool(track.steps) for track in scene.rig.clips[-1].joint_tracks] == [True, False]
