"""Keyed and driven visibility, compared with what Blender renders at every frame."""

import pytest

from meshpack.core.options import Options
from meshpack.core.report import Report
from meshpack.transforms.pose import find_clip
from tests.support.blender import snapshot_scene
from tests.support.blender_levels import add_collection_instance
from tests.support.characters import (
    add_action,
    add_character,
    add_column,
    add_driver,
    add_object,
    bpy,
    round_trip_all_formats,
    stash_action,
)
from tests.support.clips import (
    TRANSFORM_MODES,
    add_stepped_action,
    assert_clip_matches_blender,
    export_without_warnings,
    list_clip_names,
    push_down_action,
    set_frame_range,
)

BLINK = {1: True, 4: False, 7: True, 8: False}
RISE = {"location": {1: (0, 0, 0), 9: (0, 0, 4)}}


@pytest.fixture(autouse=True)
def add_floor():
    set_frame_range(1, 12)
    add_column("Floor", location=(-3, 0, 0))


def list_hidden_names(scene):
    names = [scene.mesh_names[mesh] for mesh in scene.rig.hidden_meshes]
    return names + [scene.nodes.names[node] for node in scene.rig.hidden_nodes]


def get_toggles(scene, clip_name):
    """Return {target name: (is_initially_visible, toggle samples)}."""
    names = {"mesh": scene.mesh_names, "node": scene.nodes.names}
    return {
        names[track.target_type][track.target]: (track.is_initially_visible, track.toggle_samples.tolist())
        for track in find_clip(scene.rig, clip_name).visibility_tracks
    }


@pytest.mark.parametrize("transforms", TRANSFORM_MODES)
@pytest.mark.parametrize("property_name", ["hide_render", "hide_viewport"])
def test_hidden_object_that_a_clip_shows_is_exported_with_its_motion(transforms, property_name):
    add_action(add_column(), "Rise", RISE | {property_name: BLINK})
    bpy.context.scene.frame_set(1)
    scene = export_without_warnings(transforms=transforms)
    assert (list_clip_names(scene), list_hidden_names(scene)) == (["Rise"], ["Body"])
    assert get_toggles(scene, "Rise") == {"Body": (False, [3, 6, 7])}
    assert_clip_matches_blender(scene, "Rise")


@pytest.mark.parametrize("transforms", TRANSFORM_MODES)
@pytest.mark.parametrize("current_frame", [1, 9])
def test_linked_duplicates_are_swapped(transforms, current_frame):
    first = add_column("First")
    second = add_object("Second", first.data, location=(3, 0, 0))
    add_column("Child", parent=first, location=(0, 3, 0))
    for obj, is_hidden in (first, {1: False, 6: True}), (second, {1: True, 6: False}):
        add_action(obj, f"{obj.name}Swap", {"hide_render": is_hidden, "hide_viewport": is_hidden})
    bpy.context.scene.frame_set(current_frame)
    scene = export_without_warnings(transforms=transforms)
    assert list_hidden_names(scene) == ["Second"]
    assert get_toggles(scene, "Scene") == {"First": (True, [5]), "Second": (False, [5])}
    assert get_toggles(scene, "FirstSwap") == {"First": (True, [5])}
    assert_clip_matches_blender(scene, "Scene")


@pytest.mark.parametrize("transforms", TRANSFORM_MODES)
def test_bone_drives_visibility_of_skinned_mesh(transforms):
    armature, body = add_character()
    for property_name in ("hide_render", "hide_viewport"):
        add_driver(body, property_name, "0.2 < x < 1", x=(armature, 'pose.bones["B1"].rotation_euler[0]'))
    scene = export_without_warnings(transforms=transforms)
    assert get_toggles(scene, "Bend") == {"Body": (True, [3, 7])}
    assert_clip_matches_blender(scene, "Bend")


def test_frame_drives_visibility():
    add_driver(add_column(), "hide_viewport", "frame != 10")
    scene = export_without_warnings()
    assert get_toggles(scene, "Scene") == {"Body": (False, [9, 10])}
    assert_clip_matches_blender(scene, "Scene")


def test_nla_strip_retimes_visibility():
    body = add_column()
    add_action(body, "Blink", {"hide_render": BLINK})
    push_down_action(body, first_frame=3, scale=0.5, repeat=2)
    assert_clip_matches_blender(export_without_warnings(), "Scene")


@pytest.mark.parametrize("is_stashed", [False, True])
def test_inactive_action_shows_hidden_object(is_stashed):
    body = add_column()
    action = add_action(body, "Body_Appear", {"hide_viewport": BLINK})
    if is_stashed:
        stash_action(body)
    body.animation_data.action, body.hide_viewport = None, True
    scene = export_without_warnings()
    assert (list_hidden_names(scene), body.hide_viewport) == (["Body"], True)
    assert get_toggles(scene, action.name) == {"Body": (False, [3, 6, 7])}


def test_object_that_no_clip_shows_is_skipped():
    armature, _ = add_character()
    armature["has_hat"] = 0
    add_driver(add_column("Hat"), "hide_render", "1 - x", x=(armature, '["has_hat"]'))
    scene = export_without_warnings()
    assert (scene.mesh_names, list_hidden_names(scene)) == (("Body", "Floor"), [])


@pytest.mark.parametrize("transforms", TRANSFORM_MODES)
def test_collection_member_is_hidden_by_its_keys_and_by_its_instancer(transforms):
    prefab = bpy.data.collections.new("Prefab")
    add_action(add_column("Lamp", collection=prefab), "Blink", {"hide_viewport": BLINK})
    add_column("Post", collection=prefab, location=(0, 2, 0))
    add_collection_instance("A", prefab)
    instancer = add_collection_instance("B", prefab, location=(4, 0, 0))
    add_action(instancer, "Vanish", {"hide_viewport": {1: False, 6: True}})
    scene = export_without_warnings(transforms=transforms)
    assert get_toggles(scene, "Scene") == {
        "A/Lamp": (False, [3, 6, 7]),
        "B/Lamp": (False, [3, 5]),
        "B/Post": (True, [5]),
    }
    assert_clip_matches_blender(scene, "Scene")


def test_progress_covers_visibility_and_motion():
    from blender_addon.export import read_blender_scene

    add_action(add_column(), "Rise", RISE | {"hide_render": BLINK})
    fractions = []
    read_blender_scene(bpy.context, Options(animation=True), Report(), fractions.append)
    assert fractions == sorted(fractions)
    assert (fractions[0] < 0.1, fractions[-1]) == (True, pytest.approx(1))


@pytest.mark.parametrize("transforms", TRANSFORM_MODES)
def test_files_keep_visibility_steps_and_events(transforms, tmp_path):
    bpy.context.scene.render.fps_base = 1.001
    action = add_stepped_action(add_column(), "Rise", RISE | {"hide_render": BLINK})
    action.pose_markers.new("End").frame = 9
    action.use_cyclic = True
    for scene in round_trip_all_formats(export_without_warnings(transforms=transforms), tmp_path):
        (clip,) = scene.rig.clips
        assert (clip.is_looping, [event.name for event in clip.events]) == (True, ["End"])
        assert_clip_matches_blender(scene, "Rise", subframes=(0, 0.5))


def test_light_node_has_a_visibility_track():
    add_action(add_object("Flash", bpy.data.lights.new("Flash", "POINT")), "Fire", {"hide_render": BLINK})
    assert get_toggles(export_without_warnings(transforms="HIERARCHY"), "Fire") == {
        "Flash": (False, [3, 6, 7])
    }


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_visibility_selection_and_unkeyed_edits_are_preserved(is_interrupted):
    from blender_addon.export import read_blender_scene

    body = add_column()
    add_action(body, "Rise", RISE | {"hide_viewport": BLINK})
    add_driver(add_column("Hidden"), "hide_viewport", "frame < 9")
    bpy.context.scene.frame_set(5)
    body.select_set(True)
    body.location.z = 7
    bpy.context.view_layer.update()
    before = snapshot_scene()

    def interrupt(fraction):
        if is_interrupted and fraction > 0.5:
            raise KeyboardInterrupt

    options = Options(animation=True, use_selection=True)
    if is_interrupted:
        with pytest.raises(KeyboardInterrupt):
            read_blender_scene(bpy.context, options, Report(), interrupt)
    else:
        assert read_blender_scene(bpy.context, options, Report(), interrupt).mesh_names == ("Body",)
    bpy.context.view_layer.update()
    assert snapshot_scene() == before
    assert get_toggles(export_without_warnings(), "Rise") == {"Body": (False, [3, 6, 7])}
