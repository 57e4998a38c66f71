"""Conversion of actions to clips and tracks, and restoration of the scene afterwards."""

import numpy as np
import pytest

from meshpack.core.diagnostics import MeshpackError
from meshpack.core.options import Options
from meshpack.core.report import Report
from meshpack.writers.rig_json import serialize_rig_json
from tests.support.blender import snapshot_scene
from tests.support.characters import (
    HAS_ACTION_SLOTS,
    add_action,
    add_armature,
    add_bend_action,
    add_character,
    add_column,
    add_driver,
    add_object,
    add_shape_key,
    add_skin,
    assert_matches_blender,
    bpy,
    evaluate_blender_points,
    export_animation,
    list_codes_and_places,
    measure_relative_error,
    stash_action,
)

OPEN_KEYFRAMES = {"rotation_euler": {1: (0, 0, 0), 9: (0, 0, 2)}}


def get_track_lengths(scene):
    """Return {clip name: {(joint or mesh name, property or morph name): sample count}}."""
    joint_names, morph_keys = scene.rig.skeleton.names, scene.list_morph_keys()
    return {
        clip.name: {
            (joint_names[track.joint], track.property): len(track.values) for track in clip.joint_tracks
        }
        | {morph_keys[track.morph]: len(track.values) for track in clip.morph_tracks}
        for clip in scene.rig.clips
    }


def test_active_stashed_and_unassigned_actions_are_isolated():
    armature, _ = add_character()
    stash_action(armature)
    armature.animation_data.nla_tracks[0].mute = False
    add_bend_action(armature, "Unassigned", "B0").use_fake_user = True
    add_bend_action(armature, "Active", "B2")
    armature.animation_data.action_influence = 0.5
    add_action(add_column("Door"), "Open", OPEN_KEYFRAMES)
    add_action(add_object("Camera", bpy.data.cameras.new("Camera")), "Pan", OPEN_KEYFRAMES)
    bpy.context.scene.frame_set(7)
    scene, warnings = export_animation()
    assert warnings == []
    assert get_track_lengths(scene) == {
        "Active": {("B2", "rotation"): 9},
        "Bend": {("B1", "rotation"): 9},
        "Unassigned": {("B0", "rotation"): 9},
        "Open": {("Door", "rotation"): 9},
        "Scene": {
            ("B0", "rotation"): 1,
            ("B1", "rotation"): 250,
            ("B2", "rotation"): 250,
            ("Door", "rotation"): 250,
        },
    }


def test_output_is_independent_of_current_frame():
    _, body = add_character()
    add_shape_key(body, "Wide", (1, 0, 0))
    add_action(body.data.shape_keys, "Widen", {'key_blocks["Wide"].value': {1: 0, 9: 1}})
    add_action(add_column("Door"), "Open", OPEN_KEYFRAMES)
    results = []
    for frame in (1, 6):
        bpy.context.scene.frame_set(frame)
        scene, _ = export_animation()
        results.append(
            [
                b"".join(serialize_rig_json(scene)),
                *(mesh.attributes for mesh in scene.meshes),
            ]
        )
    np.testing.assert_equal(*results)


def test_unkeyed_pose_becomes_constant_track(tmp_path):
    armature, _ = add_character()
    armature.pose.bones["B2"].location = (0, 1, 0)
    assert get_track_lengths(assert_matches_blender(tmp_path)) == {
        "Bend": {("B1", "rotation"): 9, ("B2", "translation"): 1}
    }


def test_pose_without_actions_becomes_single_sample_clip(tmp_path):
    armature = add_armature()
    add_skin(add_column(parent=armature), armature)
    assert export_animation()[0].rig.clips == ()
    armature.pose.bones["B1"].rotation_euler = (1, 0, 0)
    assert assert_matches_blender(tmp_path, "Scene").rig.clips[0].duration == 0


def test_frame_driver_becomes_scene_clip(tmp_path):
    bpy.context.scene.frame_end = 40
    add_driver(add_column("Propeller"), "rotation_euler", "frame / 2", 1)
    (clip,) = assert_matches_blender(tmp_path, "Scene", (1, 17, 40)).rig.clips
    rotations = clip.joint_tracks[0].values
    assert len(rotations) == 40
    assert ((rotations[1:] * rotations[:-1]).sum(axis=1) > 0.9).all()


def test_rigid_body_simulation_becomes_scene_clip(tmp_path):
    scene = bpy.context.scene
    scene.frame_end = 20
    bpy.context.view_layer.objects.active = add_column(location=(0, 0, 5))
    bpy.ops.rigidbody.object_add()
    for frame in range(1, 11):
        scene.frame_set(frame)
    exported = assert_matches_blender(tmp_path, "Scene", range(1, 21))
    assert exported.rig.clips[0].joint_tracks[0].values[-1, 2] < 3


def test_follow_path_animation(tmp_path):
    bpy.context.scene.frame_end = 12
    bpy.ops.curve.primitive_bezier_circle_add(radius=5)
    path, cart = bpy.context.object, add_column("Cart")
    cart.constraints.new("FOLLOW_PATH").target = path
    with bpy.context.temp_override(object=cart):
        bpy.ops.constraint.followpath_path_animate(constraint=cart.constraints[0].name, length=20)
    scene = assert_matches_blender(tmp_path, path.data.animation_data.action.name, (1, 5, 12))
    assert list(get_track_lengths(scene).values()) == [{("Cart", "translation"): 12}]


def test_static_scene_has_no_rig():
    add_column()
    scene, warnings = export_animation()
    assert (scene.rig, warnings, list(scene.meshes[0].attributes)) == (None, [], ["position", "normal"])


@pytest.mark.parametrize("first_frame", [-20, 100, 2.5])
def test_clip_time_starts_at_first_keyframe(tmp_path, first_frame):
    render = bpy.context.scene.render
    render.fps, render.fps_base = 30, 1.001
    add_action(add_column(), "Open", {"location": {first_frame: (0, 0, 0), first_frame + 6: (1, 2, 3)}})
    (clip,) = assert_matches_blender(tmp_path, "Open", first_frame + np.arange(7), first_frame).rig.clips
    assert clip.duration == pytest.approx(0.2002)


def test_manual_frame_range_limits_clip(tmp_path):
    action = add_character()[0].animation_data.action
    action.use_frame_range, action.frame_start, action.frame_end = True, 3, 6
    assert assert_matches_blender(tmp_path, "Bend", (3, 6), 3).rig.clips[0].sample_count == 4


def test_unassigned_object_action_is_matched_by_name_or_reported():
    door, gate = add_column("Door"), add_column("Gate")
    add_action(door, "DoorSlam", OPEN_KEYFRAMES)
    add_action(door, "Open", OPEN_KEYFRAMES)
    add_action(gate, "Swing", OPEN_KEYFRAMES)
    door.animation_data.action = None
    door.name = "Door" if not HAS_ACTION_SLOTS else "DoorS"
    scene, warnings = export_animation()
    assert get_track_lengths(scene) == {
        "DoorSlam": {(door.name, "rotation"): 9},
        "Swing": {("Gate", "rotation"): 9},
    }
    assert list_codes_and_places(warnings) == [("action-target-unknown", "Open")]


def test_fcurves_of_deleted_bones_are_ignored(tmp_path):
    armature, _ = add_character()
    from blender_addon.extract.animation.animation_data import get_active_slot

    get_active_slot(armature.animation_data).list_fcurves()[0].data_path = 'pose.bones["Gone"].location'
    assert_matches_blender(tmp_path)


@pytest.mark.skipif(not HAS_ACTION_SLOTS, reason="slots came with Blender 4.4")
def test_slotted_action_animates_bones_shape_keys_and_objects(tmp_path):
    armature, body = add_character()
    key_block, door = add_shape_key(body, "Wide", (1, 0, 0)), add_column("Door")
    for data_block, data_path, struct, name, value in (
        (body.data.shape_keys, key_block.path_from_id("value"), key_block, "value", 1),
        (door, "location", door, "location", (0, 3, 0)),
    ):
        data_block.animation_data_create().action = armature.animation_data.action
        data_block.keyframe_insert(data_path, frame=1)
        setattr(struct, name, value)
        data_block.keyframe_insert(data_path, frame=9)
    expected = {("B1", "rotation"): 9, ("Door", "translation"): 9, ("Body", "Wide"): 9}
    assert get_track_lengths(assert_matches_blender(tmp_path)) == {"Bend": expected}


@pytest.mark.skipif(not HAS_ACTION_SLOTS, reason="slots came with Blender 4.4")
def test_second_slot_becomes_separate_clip():
    armature, _ = add_character()
    armature.animation_data.action_slot = armature.animation_data.action.slots.new("OBJECT", "Nod")
    armature.pose.bones["B2"].location = (0, 1, 0)
    armature.keyframe_insert('pose.bones["B2"].location', frame=1)
    assert get_track_lengths(export_animation()[0]) == {
        "Bend": {("B2", "translation"): 1},
        "Bend/Rig": {("B1", "rotation"): 9},
    }


def test_use_selection_limits_clips():
    _, body = add_character()
    add_action(add_column("Door"), "Open", OPEN_KEYFRAMES)
    for obj in bpy.data.objects:
        obj.select_set(obj == body)
    assert list(get_track_lengths(export_animation(use_selection=True)[0])) == ["Bend"]


def test_linked_character(tmp_path):
    collection = bpy.data.collections.new("Hero")
    bpy.context.scene.collection.children.link(collection)
    _, body = add_character(collection=collection)
    add_shape_key(body, "Wide", (1, 0, 0)).value = 0.5
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "hero.blend"), copy=True)
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(tmp_path / "hero.blend"), link=True) as (_, linked):
        linked.collections = ["Hero"]
    add_object(
        "Hero", instance_type="COLLECTION", instance_collection=linked.collections[0], location=(1, 0, 0)
    )
    assert_matches_blender(tmp_path)


def test_clip_frame_limit_is_enforced():
    add_action(add_column(), "Open", {"location": {1: (0, 0, 0), 900_000: (1, 0, 0)}})
    with pytest.raises(MeshpackError, match="900,000") as raised:
        export_animation()
    assert list_codes_and_places(raised.value.faults) == [("clip-too-long", "Open")]


@pytest.mark.parametrize("mode", ["OBJECT", "POSE", "EDIT"])
@pytest.mark.parametrize("interrupt_fraction", [None, 0.3, 1.0])
def test_scene_is_restored_in_every_mode(mode, interrupt_fraction):
    from blender_addon.extract.animation.reader import read_animated_scene

    armature, body = add_character()
    stash_action(armature)
    add_bend_action(armature, "Active", "B2")
    armature.animation_data.action_blend_type = "ADD"
    hidden_armature = add_armature("Hidden")
    add_skin(add_column("Twin", parent=hidden_armature), hidden_armature)
    add_bend_action(hidden_armature, "Unassigned", "B0")
    hidden_armature.animation_data_clear()
    hidden_armature.data.pose_position, hidden_armature.hide_viewport = "REST", True
    add_shape_key(body, "Wide", (1, 0, 0)).slider_max = 0.5
    add_driver(
        add_shape_key(body, "Thin", (0, 1, 0)),
        "value",
        "x",
        x=(armature, 'pose.bones["B2"].rotation_euler[0]'),
    )
    body.modifiers.new("Smooth", "SUBSURF")
    add_action(door := add_column("Door"), "Open", OPEN_KEYFRAMES)
    bpy.context.scene.render.frame_map_new = 50
    bpy.context.scene.frame_set(3, subframe=0.25)
    door.rotation_euler.z, armature.pose.bones["B2"].rotation_euler.x = 3, 0.123  # Unkeyed edits.
    bpy.context.view_layer.objects.active = armature
    bpy.context.view_layer.update()
    bpy.ops.object.mode_set(mode=mode)
    bpy.context.view_layer.update()
    before = snapshot_scene()

    def interrupt(fraction):
        if interrupt_fraction and fraction >= interrupt_fraction - 1e-6:
            raise KeyboardInterrupt

    if interrupt_fraction:
        with pytest.raises(KeyboardInterrupt):
            read_animated_scene(bpy.context, Options(), Report(), on_progress=interrupt)
    else:
        read_animated_scene(bpy.context, Options(), Report(), on_progress=interrupt)
    bpy.context.view_layer.update()
    assert snapshot_scene() == before


def test_export_in_nla_tweak_mode():
    armature, _ = add_character()
    stash_action(armature)
    add_bend_action(armature, "Active", "B2")
    animation_data = armature.animation_data
    track = animation_data.nla_tracks.active = animation_data.nla_tracks[0]
    track.mute, track.strips[0].select = False, True
    animation_data.use_tweak_mode = True
    assert animation_data.action.name == "Bend"
    before = evaluate_blender_points(5)
    assert list(get_track_lengths(export_animation()[0])) == ["Active", "Bend", "Scene"]
    assert (animation_data.use_tweak_mode, animation_data.action.name) == (True, "Bend")
    assert (evaluate_blender_points(5) == before).all()


def test_current_pose_is_baked_without_animation_option(tmp_path):
    from blender_addon.export import read_blender_scene

    add_character()
    bpy.context.scene.frame_set(6)
    scene = read_blender_scene(bpy.context, Options(), Report())
    assert (scene.rig, "joints" in scene.meshes[0].attributes) == (None, False)
    assert measure_relative_error(scene, None, [6]) < 1e-6


def test_unkeyed_edit_applies_only_where_no_clip_keys_the_property():
    armature, _ = add_character()
    stash_action(armature)
    add_bend_action(armature, "Nod", "B2")
    bpy.context.view_layer.update()
    armature.pose.bones["B2"].rotation_euler.x = 0.5
    assert get_track_lengths(export_animation()[0]) == {
        "Bend": {("B1", "rotation"): 9, ("B2", "rotation"): 1},
        "Nod": {("B2", "rotation"): 9},
    }
