"""Corrective morph targets bring every frame within the tolerance of Blender's evaluation."""

import numpy as np
import pytest

from blender_addon.extract.animation import corrective_fit
from blender_addon.extract.animation.evaluated_frames import FrameReader
from meshpack.cli.flags import ArgumentParser, add_options, get_option_values
from meshpack.core.diagnostics import MeshpackError, UsageError
from meshpack.core.options import Options
from meshpack.transforms.pose import pose_scene
from tests.support import deformers
from tests.support.characters import (
    add_action,
    add_character,
    add_column,
    add_object,
    add_shape_key,
    bpy,
    compute_hausdorff_distance,
    compute_posed_points,
    evaluate_blender_points,
    export_animation,
    list_codes_and_places,
    measure_relative_error,
    prepend_modifier,
    round_trip_scene,
    stash_action,
)
from tests.support.clips import export_without_warnings
from tests.support.deformers import FRAMES, TOLERANCE, add_grid, assert_within_tolerance
from tests.support.evaluation import NORMAL, get_blender_corners, get_scene_corners


@pytest.fixture(autouse=True)
def shorten_scene(empty_file):
    bpy.context.scene.frame_end = FRAMES[-1]


def find_playing_clip(scene):
    """A time-dependent modifier adds the clip 'Scene', which can replace the active action's."""
    return scene.rig.clips[-1].name


@pytest.mark.parametrize(
    "add_feature",
    [
        deformers.enable_preserve_volume,
        deformers.enable_envelopes,
        deformers.enable_bendy_bones,
        deformers.add_shear,
        deformers.append_mirror_modifier,
        deformers.prepend_wave_modifier,
        deformers.add_absolute_shape_keys,
        deformers.append_subdivision,
        deformers.append_subdivision_and_triangulation,
        deformers.append_second_armature,
        deformers.add_lattice,
        deformers.add_driven_twist,
        deformers.add_shape_key_before_cast,
        deformers.stretch_parent_bone,
        deformers.add_fifth_influence,
    ],
)
def test_every_frame_and_rest_pose_match_blender(tmp_path, add_feature):
    add_feature(*add_character(location=(1, 2, 3), rotation_euler=(0.3, 0, 1), scale=(0.5, 0.5, 0.5)))
    uncorrected = export_animation(deform_tolerance="off")[0]
    assert measure_relative_error(uncorrected, find_playing_clip(uncorrected)) > TOLERANCE
    bpy.context.scene.frame_set(1)
    scene = round_trip_scene(export_without_warnings(), tmp_path / "a.mpk", target="d3d")
    assert_within_tolerance(scene, find_playing_clip(scene))

    for armature in bpy.data.armatures:
        armature.pose_position = "REST"
    distance = compute_hausdorff_distance(compute_posed_points(scene, None, 0), evaluate_blender_points(1))
    assert distance < TOLERANCE


@pytest.mark.parametrize("current_frame", [1, 12])
def test_cloth(current_frame):
    bpy.context.scene.frame_end = 20
    grid = add_grid()
    grid.vertex_groups.new(name="Pin").add([0, 6], 1, "REPLACE")
    grid.modifiers.new("Cloth", "CLOTH").settings.vertex_group_mass = "Pin"
    for frame in range(1, current_frame + 1):
        expected = evaluate_blender_points(frame)
    scene = export_without_warnings()
    assert_within_tolerance(scene, "Scene", range(1, 21))
    assert compute_posed_points(scene, "Scene", 1)[:, 2].min() < -1
    assert compute_hausdorff_distance(compute_posed_points(scene, None, 0), expected) < 1e-4


def test_geometry_nodes_with_scene_time():
    tree = bpy.data.node_groups.new("Rise", "GeometryNodeTree")
    for direction in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=direction, socket_type="NodeSocketGeometry")
    node = tree.nodes.new("GeometryNodeSetPosition")
    tree.links.new(tree.nodes.new("NodeGroupInput").outputs[0], node.inputs["Geometry"])
    tree.links.new(tree.nodes.new("GeometryNodeInputSceneTime").outputs[0], node.inputs["Offset"])
    tree.links.new(node.outputs[0], tree.nodes.new("NodeGroupOutput").inputs[0])
    add_column().modifiers.new("Rise", "NODES").node_group = tree
    scene = export_without_warnings()
    assert scene.morphs.names == ("Corrective0",)
    assert_within_tolerance(scene, "Scene")


def test_curve_with_keyed_bevel_depth():
    bpy.ops.curve.primitive_bezier_curve_add()
    add_action(bpy.context.object.data, "Swell", {"bevel_depth": {1: 0.1, 9: 0.5}})
    assert_within_tolerance(export_without_warnings(), "Swell")


def test_error_in_a_single_frame_needs_one_target():
    body = add_column()
    body.modifiers.new("Hook", "HOOK").object = hook = add_object("Hook")
    body.modifiers[0].vertex_indices_set([0])
    add_action(
        hook, "Twitch", {"location": {1: (0, 0, 0), 6: (0, 0, 0), 7: (0, 1, 0), 8: (0, 0, 0), 9: (0, 0, 0)}}
    )
    scene = export_without_warnings()
    (track,) = scene.rig.clips[0].morph_tracks
    assert track.values.ravel().tolist() == [0, 0, 0, 0, 0, 0, 1, 0, 0]
    assert_within_tolerance(scene, "Twitch")


def test_clips_share_targets_and_have_tracks_only_for_their_character():
    armature, body = add_character()
    deformers.append_subdivision(armature, body)
    bend = stash_action(armature).action
    twist = add_action(armature, "Twist", {'pose.bones["B1"].rotation_euler': {1: (0, 0, 0), 9: (0, 1.5, 0)}})
    armature.pose.bones["B2"].rotation_euler = (1.5, 0, 0)  # An unkeyed pose.
    other = add_object("Other")
    add_column("Pebble", 1, parent=other)
    add_action(other, "Slide", {"location": {1: (0, 0, 0), 9: (0.1, 0, 0)}})
    stash_action(other)
    other.location.x = 0
    scene = export_without_warnings()
    assert {clip.name for clip in scene.rig.clips if clip.morph_tracks} == {"Bend", "Twist"}
    for action in (twist, bend):
        armature.animation_data.action = action
        assert_within_tolerance(scene, action.name)


def test_smaller_tolerance_adds_targets():
    deformers.append_subdivision(*add_character())
    target_counts = []
    for tolerance in (0.5, 0.005, 0.0001):
        scene = export_without_warnings(deform_tolerance=tolerance)
        assert_within_tolerance(scene, "Bend", tolerance=tolerance)
        target_counts.append(len(scene.morphs.names))
    assert 0 == target_counts[0] < target_counts[1] < target_counts[2] < 6


@pytest.mark.parametrize("is_smooth", [False, True])
def test_normals_follow_the_correction(is_smooth):
    armature, body = add_character(scale=(-1, 2, 1))
    if not is_smooth:
        body.data.shade_flat()
    deformers.add_driven_twist(armature, body)
    scene = export_without_warnings(deform_tolerance=0.0002)
    for frame in FRAMES[2:]:
        bpy.context.scene.frame_set(frame)
        actual, expected = (
            get_scene_corners(pose_scene(scene, "Bend", (frame - 1) / 24)),
            get_blender_corners(),
        )
        actual, expected = actual.reshape(-1, 8), expected.reshape(-1, 8)
        distances = np.linalg.norm(actual[:, None, :6] - expected[:, :6], axis=2)
        assert (
            np.linalg.norm(actual[:, NORMAL] - expected[distances.argmin(axis=1), NORMAL], axis=1).max()
            < 0.05
        )


def test_exact_meshes_are_not_evaluated_again(monkeypatch):
    _, body = add_character()
    add_shape_key(body, "Wide", (1, 0, 0))
    prepend_modifier(body, "SUBSURF")
    body.modifiers.new("Normals", "WEIGHTED_NORMAL")
    add_column("Rock").modifiers.new("Rough", "DISPLACE")
    add_column("Fence").modifiers.new("Hook", "HOOK").object = add_object("Post")
    monkeypatch.delattr(FrameReader, "read_frame")
    assert export_without_warnings().morphs.names == ("Wide",)


def test_static_meshes_remain_instanced():
    rock = add_column()
    rock.modifiers.new("Hook", "HOOK").object = hook = add_object("Hook")
    hook.constraints.new("LIMIT_SCALE")  # It could move, so the mesh is evaluated.
    collection = bpy.data.collections.new("Rocks")
    collection.objects.link(rock)
    add_object("Copy", instance_type="COLLECTION", instance_collection=collection, location=(2, 0, 0))
    scene = export_without_warnings(transforms="INSTANCE")
    assert ([len(mesh.instances.names) for mesh in scene.meshes], scene.rig) == ([2], None)


def test_each_instance_of_a_deforming_mesh_matches_blender():
    bpy.context.scene.unit_settings.scale_length = 0.5
    collection = bpy.data.collections.new("Waves")
    for height in 0.2, 0.6:
        collection.objects.link(grid := add_grid())
        grid.modifiers.new("Wave", "WAVE").height = height
    for offset in 4, 8:
        copy = add_object("Copy", instance_type="COLLECTION", instance_collection=collection)
        copy.location, copy.scale = (offset, 0, 0), (1, 1, offset)
    assert_within_tolerance(export_without_warnings(), "Scene", FRAMES)


def test_character_scaled_up_from_zero():
    armature, body = add_character()
    deformers.append_subdivision(armature, body)
    armature.scale = (0, 0, 0)
    armature.keyframe_insert("scale", frame=1)
    armature.scale = (3, 3, 3)
    armature.keyframe_insert("scale", frame=9)
    assert_within_tolerance(export_without_warnings(), "Bend", FRAMES[1:])


def test_target_limit_is_reported_with_a_bound_of_the_error(monkeypatch):
    monkeypatch.setattr(corrective_fit, "MAX_CORRECTIVE_TARGETS", 2)
    add_grid().modifiers.new("Wave", "WAVE")
    scene, (warning,) = export_animation()
    assert (warning.code, len(scene.morphs.names)) == ("deformation-error", 2)
    distance = max(
        compute_hausdorff_distance(
            compute_posed_points(scene, "Scene", (frame - 1) / 24), evaluate_blender_points(frame)
        )
        for frame in FRAMES
    )
    reported = float(warning.cause.split(" m ")[0].split()[-1])
    assert reported == pytest.approx(distance, rel=0.15)


def test_collapsed_skinning_is_reported():
    armature, body = add_character()
    deformers.prepend_wave_modifier(armature, body)
    body.modifiers.move(0, 1)
    armature.pose.bones["B2"].scale = (0, 0, 0)
    scene, warnings = export_animation()
    assert list_codes_and_places(warnings) == [("deformation-error", "Body")]
    assert np.abs(scene.meshes[0].morphs[0].position).max() < 10


def test_reconnected_vertices_are_a_topology_change():
    armature, body = add_character()
    deformers.append_subdivision(armature, body)
    body.modifiers.new("Decimate", "DECIMATE").ratio = 0.3
    scene, warnings = export_animation()
    assert (list_codes_and_places(warnings), scene.morphs.names) == ([("topology-changes", "Body")], ())


def test_non_finite_deformation_is_an_error():
    modifier = add_column(scale=(0.01, 0.01, 0.01)).modifiers.new("Hook", "HOOK")
    modifier.object = add_object("Hook")
    modifier.vertex_indices_set([0])
    add_action(modifier.object, "Burst", {"location": {1: (0, 0, 0), 9: (1e38, 0, 0)}})
    bpy.context.scene.frame_set(1)
    with pytest.raises(MeshpackError, match="'Burst'") as raised:
        export_animation()
    assert list_codes_and_places(raised.value.faults) == [("non-finite-animation", "Body")]


@pytest.mark.parametrize(("text", "expected"), [("off", "OFF"), ("Off", "OFF"), ("1e-2", 0.01)])
def test_tolerance_flag(text, expected):
    add_options(parser := ArgumentParser(), "scene")
    values = get_option_values(parser.parse_args(["--deform-tolerance", text]))
    assert Options(**values).deform_tolerance == expected


@pytest.mark.parametrize("value", [0, -1, "on", float("nan"), True])
def test_invalid_tolerance_is_an_error(value):
    with pytest.raises(UsageError) as raised:
        Options(deform_tolerance=value)
    assert list_codes_and_places(raised.value.faults) == [("invalid-option-value", "deform_tolerance")]
