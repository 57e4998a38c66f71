"""The clip `Scene`, the clips of NLA tracks, events and the loop flag."""

import random

import pytest

from meshpack.core.diagnostics import MeshpackError
from meshpack.transforms.pose import find_clip
from tests.support.blender import snapshot_scene
from tests.support.blender_levels import add_collection_instance
from tests.support.characters import (
    add_action,
    add_bend_action,
    add_character,
    add_column,
    add_driver,
    add_shape_key,
    bpy,
    export_animation,
    list_codes_and_places,
    stash_action,
)
from tests.support.clips import (
    TRANSFORM_MODES,
    add_spinning_instances,
    add_stepped_action,
    assert_clip_matches_blender,
    export_without_warnings,
    list_clip_names,
    push_down_action,
    set_frame_range,
)

DRIVE = {"location": {1: (0, 0, 0), 9: (5, 1, 0)}}
SPIN = {"rotation_euler": {3: (0, 0, 0), 12: (0, 2, 0)}}


@pytest.fixture(autouse=True)
def use_short_timeline():
    set_frame_range(1, 14)


def list_events(scene, clip_name):
    """Return (name, sample index) pairs."""
    clip = find_clip(scene.rig, clip_name)
    return [(event.name, pytest.approx(event.time * clip.sample_rate)) for event in clip.events]


def add_pose_markers(action, **frames):
    for name, frame in frames.items():
        action.pose_markers.new(name).frame = frame


@pytest.mark.parametrize("transforms", TRANSFORM_MODES)
def test_simultaneous_actions_play_together(transforms):
    set_frame_range(2, 14)
    car = add_column("Car")
    add_action(car, "Drive", DRIVE)
    add_action(add_column("Wheel", parent=car, location=(0, 1, 0)), "Spin", SPIN)
    add_character(location=(0, 4, 0))
    scene = export_without_warnings(transforms=transforms)
    assert list_clip_names(scene) == ["Bend", "Drive", "Spin", "Scene"]
    assert scene.rig.clips[-1].sample_count == 13
    assert_clip_matches_blender(scene, "Scene", first_frame=2)


@pytest.mark.parametrize(
    "strip_settings",
    [
        {"action_frame_start": 3, "action_frame_end": 7},
        {"scale": 1.4},
        {"repeat": 1.5},
        {"use_reverse": True},
        {"blend_in": 4},
        {"blend_type": "SUBTRACT"},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_modified_strip_is_in_scene_clip(strip_settings):
    armature, _ = add_character()
    push_down_action(armature, first_frame=2, **strip_settings)
    scene = export_without_warnings()
    assert list_clip_names(scene) == ["Bend", "Scene"]
    assert_clip_matches_blender(scene, "Scene")


@pytest.mark.parametrize("transforms", TRANSFORM_MODES)
def test_nla_tracks_are_mixed_with_active_action(transforms):
    body = add_column()
    add_action(body, "Drive", DRIVE)
    push_down_action(body)
    add_action(body, "Spin", SPIN)
    push_down_action(body, first_frame=5, extrapolation="NOTHING")
    add_action(body, "Lift", {"location": {1: (0, 0, 0), 14: (0, 0, 3)}})
    body.animation_data.action_blend_type, body.animation_data.action_influence = "ADD", 0.5
    assert_clip_matches_blender(export_without_warnings(transforms=transforms), "Scene")


@pytest.mark.parametrize("seed", range(8))
def test_random_nla_stack_matches_blender(seed):
    rng, (armature, _) = random.Random(seed), add_character()
    for data_block in (armature, add_column("Prop", location=(3, 0, 0))):
        for index in range(rng.randint(1, 3)):
            prefix = f'pose.bones["B{rng.randrange(3)}"].' if data_block == armature else ""
            keys = {frame: [rng.uniform(-1, 1) for _ in range(3)] for frame in rng.sample(range(-3, 12), 3)}
            add_keys = rng.choice([add_action, add_stepped_action])
            add_keys(
                data_block, f"Action{index}", {prefix + rng.choice(["location", "rotation_euler"]): keys}
            )
            push_down_action(
                data_block,
                rng.choice(["NlaTrack", "Shared"]),
                rng.randint(-2, 8),
                scale=rng.choice([1, 0.3, 1.7]),
                repeat=rng.choice([1, 2.5]),
                use_reverse=rng.random() < 0.3,
                blend_type=rng.choice(["REPLACE", "COMBINE", "ADD"]),
                extrapolation=rng.choice(["NOTHING", "HOLD", "HOLD_FORWARD"]),
            )
    bpy.context.scene.frame_set(rng.randint(1, 14))
    scene = export_without_warnings(transforms=rng.choice(TRANSFORM_MODES))
    assert_clip_matches_blender(scene, "Scene")


def test_consecutive_strips_are_in_scene_clip():
    set_frame_range(1, 20)
    armature, _ = add_character()
    second_action = armature.animation_data.action
    add_bend_action(armature, "First")
    push_down_action(armature)
    armature.animation_data.nla_tracks[0].strips.new("Second", 11, second_action)
    assert_clip_matches_blender(export_without_warnings(), "Scene")


def test_solo_track_excludes_other_tracks():
    armature, _ = add_character()
    push_down_action(armature, scale=1.5)
    add_bend_action(armature, "Nod", "B2")
    push_down_action(armature, "Gesture")
    armature.animation_data.nla_tracks[0].is_solo = True
    scene = export_without_warnings()
    assert [track.is_solo for track in armature.animation_data.nla_tracks] == [True, False]
    assert_clip_matches_blender(scene, "Scene")
    armature.animation_data.nla_tracks[1].is_solo = True
    armature.pose.bones["B1"].rotation_euler = (0, 0, 0)
    assert_clip_matches_blender(scene, "Gesture")


@pytest.mark.parametrize("arrangement", ["active", "offset strip", "stashed", "overridden strip"])
def test_timeline_that_equals_one_action_adds_no_clip(arrangement):
    armature, _ = add_character()
    if arrangement == "stashed":
        stash_action(armature)
    elif arrangement != "active":
        push_down_action(armature, "Bend", first_frame=4)
    if arrangement == "overridden strip":
        add_bend_action(armature, "Active")
    assert "Scene" not in list_clip_names(export_without_warnings())


def test_time_remapping_applies_to_scene_clip():
    add_character()
    bpy.context.scene.render.frame_map_new = 150
    assert_clip_matches_blender(export_without_warnings(), "Scene")


def test_driver_that_moves_between_probe_frames_is_sampled():
    add_driver(add_column(), "location", "max(0, 1 - abs(frame - 11))", 2)
    assert_clip_matches_blender(export_without_warnings(), "Scene")


@pytest.mark.parametrize("transforms", TRANSFORM_MODES)
def test_rigid_body_is_pushed_by_action_and_simulated_before_first_frame(transforms):
    set_frame_range(4, 14)
    pusher, crate = add_column("Pusher"), add_column("Crate", location=(1.5, 0, 0))
    for obj in (pusher, crate):
        bpy.context.view_layer.objects.active = obj
        bpy.ops.rigidbody.object_add()
    pusher.rigid_body.kinematic = True
    add_action(pusher, "Push", {"location": {1: (0, 0, 0), 14: (4, 0, 0)}})
    scene = export_without_warnings(transforms=transforms)
    for frame in range(1, 15):
        bpy.context.scene.frame_set(frame)
    assert crate.matrix_world.translation.x > 2
    assert_clip_matches_blender(scene, "Scene", first_frame=4)


@pytest.mark.parametrize("transforms", TRANSFORM_MODES)
@pytest.mark.parametrize("is_instanced", [False, True])
def test_geometry_nodes_instances_move_with_their_generator(transforms, is_instanced):
    bpy.context.scene.unit_settings.scale_length = 0.5
    mover = generator = add_spinning_instances("3")
    if is_instanced:
        prefab = bpy.data.collections.new("Prefab")
        prefab.objects.link(generator)
        bpy.context.scene.collection.objects.unlink(generator)
        mover = add_collection_instance("Field", prefab)
    add_action(mover, "Drive", DRIVE)
    scene = export_without_warnings(transforms=transforms)
    assert not scene.morphs.names
    for clip_name in ("Drive", "Scene"):
        assert_clip_matches_blender(scene, clip_name)


@pytest.mark.parametrize("transforms", ["BAKE", "HIERARCHY"])
def test_simulation_zone_moves_instances(transforms):
    set_frame_range(1, 20)
    tree = add_spinning_instances("3").modifiers[0].node_group
    nodes = {node.bl_idname.removeprefix("GeometryNode"): node for node in tree.nodes}
    tree.nodes.remove(nodes["InputSceneTime"])
    node_types = ("SimulationInput", "SetPosition", "SimulationOutput")
    zone_input, offset, zone_output = (tree.nodes.new(f"GeometryNode{name}") for name in node_types)
    zone_input.pair_with_output(zone_output)
    offset.inputs["Offset"].default_value = (0.25, 0, 0)
    tree.links.new(nodes["MeshLine"].outputs[0], zone_input.inputs["Geometry"])
    tree.links.new(zone_input.outputs["Geometry"], offset.inputs["Geometry"])
    tree.links.new(offset.outputs[0], zone_output.inputs["Geometry"])
    tree.links.new(zone_output.outputs["Geometry"], nodes["InstanceOnPoints"].inputs["Points"])
    scene = export_without_warnings(transforms=transforms)
    assert list_clip_names(scene) == ["Scene"]
    assert_clip_matches_blender(scene, "Scene")


def test_timeline_above_frame_limit_is_an_error():
    set_frame_range(1, 300_000)
    add_driver(add_column(), "location", "frame", 0)
    with pytest.raises(MeshpackError, match="300,000") as raised:
        export_animation()
    assert list_codes_and_places(raised.value.faults) == [("clip-too-long", "Scene")]


def test_many_simultaneous_actions_are_only_in_scene_clip():
    from blender_addon.extract.animation.clip_catalog import MAX_SIMULTANEOUS_CLIPS

    actions = [
        add_action(add_column(f"Rock{index}", 1, location=(index, 0, 0)), f"Spin{index}", SPIN)
        for index in range(MAX_SIMULTANEOUS_CLIPS + 3)
    ]
    actions[0].use_fake_user = True
    actions[1].use_frame_range, actions[1].frame_start, actions[1].frame_end = True, 3, 20
    scene = export_without_warnings(transforms="HIERARCHY")
    assert list_clip_names(scene) == ["Spin0", "Spin1", "Scene"]
    assert len(scene.rig.clips[-1].node_tracks) == len(actions)
    assert_clip_matches_blender(scene, "Scene")


@pytest.mark.parametrize("transforms", TRANSFORM_MODES)
@pytest.mark.parametrize(("track_name", "expected_names"), [("Flex", ["Bend", "Widen"]), ("Bend", ["Widen"])])
def test_nla_tracks_of_one_name_are_one_clip(transforms, track_name, expected_names):
    armature, body = add_character()
    add_shape_key(body, "Wide", (1, 0, 0))
    add_action(body.data.shape_keys, "Widen", {'key_blocks["Wide"].value': {1: 0, 5: 1}})
    push_down_action(armature, track_name, first_frame=3)
    push_down_action(body.data.shape_keys, track_name, first_frame=5, scale=2)
    tracks = [data_block.animation_data.nla_tracks[0] for data_block in (armature, body.data.shape_keys)]
    for track in tracks:
        track.mute = True
    bpy.context.view_layer.update()
    before = snapshot_scene()
    scene = export_without_warnings(transforms=transforms)
    assert snapshot_scene() == before
    assert [track.mute for track in tracks] == [True, True]
    assert list_clip_names(scene) == [*expected_names, track_name]
    assert scene.rig.clips[-1].sample_count == 11
    for track in tracks:
        track.mute = False
        track.id_data.animation_data.action = None  # Rebuilds the depsgraph's relations.
    assert_clip_matches_blender(scene, track_name, first_frame=3)


def test_markers_become_events():
    set_frame_range(2, 14)
    body = add_column()
    add_pose_markers(add_action(body, "Spin", SPIN), Stop=12, Start=3, Click=5, Outside=13)
    push_down_action(body, "Twice", scale=2, repeat=2, action_frame_end=6)
    for name, frame in (("Before", 1), ("Cut", 9)):
        bpy.context.scene.timeline_markers.new(name, frame=frame)
    scene = export_without_warnings()
    assert list_events(scene, "Spin") == [("Start", 0), ("Click", 2), ("Stop", 9)]
    assert list_events(scene, "Twice") == [("Start", 0), ("Click", 4), ("Start", 6), ("Click", 10)]
    assert list_events(scene, "Scene") == [("Cut", 7)]


def test_cyclic_action_is_looping():
    armature, _ = add_character()
    armature.animation_data.action.use_cyclic = True
    push_down_action(armature, "Walk")
    add_bend_action(armature, "Nod", "B2")
    clips = export_without_warnings().rig.clips
    assert {clip.name: clip.is_looping for clip in clips} == {
        "Bend": True,
        "Nod": False,
        "Walk": True,
        "Scene": False,
    }
