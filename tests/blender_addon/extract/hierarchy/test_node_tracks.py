"""Node tracks and joint attachments, compared with Blender at every frame."""

import numpy as np
import pytest

from meshpack.kernels.matrices import compose_matrices
from meshpack.transforms.pose import sample_clip
from tests.support.blender import add_object, add_primitive, bpy, extract_scene_with_report
from tests.support.blender_levels import (
    SKEWED_TRANSFORM,
    add_collection_instance,
    assert_consistent_nodes,
    assert_matrices_match_blender,
    index_by_name,
)
from tests.support.characters import (
    add_action,
    add_character,
    add_column,
    add_driver,
    add_shape_key,
    measure_relative_error,
)
from tests.support.clips import add_spinning_instances

SWING = {"rotation_euler": {1: (0, 0, 0), 9: (0.4, 0, 4)}, "location": {1: (1, 0, 0), 9: (2, 1, 0)}}


def extract_animated_hierarchy(expected_codes=(), **options):
    bpy.context.scene.frame_end = 9
    scene, report = extract_scene_with_report(transforms="HIERARCHY", animation=True, **options)
    assert [warning.code for warning in report.warnings] == list(expected_codes)
    assert_consistent_nodes(scene.nodes)
    return scene


def pose_nodes_reference(scene, clip, sample):
    hierarchy, world_matrices = scene.nodes.hierarchy, []
    local_matrices = hierarchy.local_matrices.copy()
    for track in clip.node_tracks:
        channels = (track.translation, track.rotation, track.scale)
        rows = (values[min(sample, len(values) - 1)][None].astype(np.float64) for values in channels)
        local_matrices[track.node] = track.base_matrix @ compose_matrices(*rows)[0]
    pose = sample_clip(scene.rig.skeleton, clip, sample / clip.sample_rate)
    for node, parent in enumerate(scene.nodes.parents):
        parent_matrix = world_matrices[parent] if parent >= 0 else np.eye(4)
        if attachment := hierarchy.attachments.get(node):
            parent_matrix = pose.matrices[attachment.joint] @ attachment.matrix
        world_matrices.append(parent_matrix @ local_matrices[node])
    return world_matrices


def assert_every_frame_matches_blender(scene):
    (clip,) = scene.rig.clips
    assert clip.sample_count == 9
    for sample in range(clip.sample_count):
        bpy.context.scene.frame_set(sample + 1)
        assert_matrices_match_blender(scene.nodes.names, pose_nodes_reference(scene, clip, sample))
    return [scene.nodes.names[track.node] for track in clip.node_tracks]


def test_linked_moving_objects_share_one_mesh_without_weights():
    mesh = add_primitive("ico_sphere", "Static").data
    for index in range(50):
        add_driver(
            add_object(f"Rock{index}", mesh, location=(index, 0, 0)),
            "rotation_euler",
            f"frame * {index + 1} / 20",
            2,
        )
    scene = extract_animated_hierarchy()
    (exported,) = scene.meshes
    assert len(exported.instances.names) == 51
    assert not {"joints", "weights"} & set(exported.attributes)
    assert len(assert_every_frame_matches_blender(scene)) == 50
    assert {len(track.translation) for track in scene.rig.clips[0].node_tracks} == {1}


@pytest.mark.parametrize("unit_scale", [1, 0.01])
def test_only_the_moving_node_has_a_track_despite_a_sheared_parent_inverse(unit_scale):
    bpy.context.scene.unit_settings.scale_length = unit_scale
    frame = add_object("Frame", **SKEWED_TRANSFORM)
    bpy.context.view_layer.update()
    door = add_column("Door", parent=frame, matrix_parent_inverse=frame.matrix_world.inverted())
    add_object("Camera", bpy.data.cameras.new("Camera"), parent=door, location=(0, 1, 2))
    add_action(door, "Open", SWING)
    assert assert_every_frame_matches_blender(extract_animated_hierarchy()) == ["Door"]


def test_members_of_collection_instances_move():
    prefab = bpy.data.collections.new("Prefab")
    prefab.instance_offset = (0, 1, 0)
    hinge = add_object("Hinge", None, prefab)
    add_column("Door", collection=prefab, parent=hinge)
    add_action(hinge, "Open", SWING)
    add_collection_instance("A", prefab, **SKEWED_TRANSFORM)
    add_driver(add_collection_instance("B", prefab), "location", "0", 0)
    assert assert_every_frame_matches_blender(extract_animated_hierarchy()) == ["A/Hinge", "B/Hinge"]


def test_parent_that_grows_from_zero_scale_moves_its_child():
    parent = add_object("Parent")
    add_column("Child", parent=parent, **SKEWED_TRANSFORM)
    add_action(parent, "Grow", {"scale": {1: (0, 0, 0), 9: (2, 2, 2)}})
    assert assert_every_frame_matches_blender(extract_animated_hierarchy()) == ["Parent"]


@pytest.mark.parametrize("is_instanced", [False, True])
def test_skin_stays_on_joints_and_bone_children_are_attached(is_instanced):
    armature, body = add_character(location=(1, 2, 0), rotation_euler=(0, 0, 1))
    sword = add_column("Sword", parent=armature, parent_type="BONE", parent_bone="B2", location=(1, 0, 0))
    prefix = "Hero/" if is_instanced else ""
    if is_instanced:
        prefab = bpy.data.collections.new("Prefab")
        for obj in (armature, body, sword):
            prefab.objects.link(obj)
            bpy.context.scene.collection.objects.unlink(obj)
        add_collection_instance("Hero", prefab, location=(0, 0, 3))
    scene = extract_animated_hierarchy()
    assert assert_every_frame_matches_blender(scene) == []
    assert index_by_name(scene.nodes, "skinned_meshes") == {f"{prefix}Body": f"{prefix}Body"}
    assert scene.rig.skeleton.names[index_by_name(scene.nodes, "attachments")[f"{prefix}Sword"].joint] == "B2"
    assert {mesh.name: "joints" in mesh.attributes for mesh in scene.meshes} == {
        f"{prefix}Body": True,
        "Sword": False,
    }


def test_moving_mesh_with_shape_keys_is_an_instance_with_morph_targets():
    body = add_column(scale=(1, 2, 1))
    add_shape_key(body, "Lean", (1, 0, 0))
    add_action(body, "Swing", SWING)
    scene = extract_animated_hierarchy()
    (mesh,) = scene.meshes
    assert (mesh.instances.names, [morph.name for morph in mesh.morphs]) == (("Body",), ["Lean"])
    assert "joints" not in mesh.attributes
    assert assert_every_frame_matches_blender(scene) == ["Body"]


def test_deformation_of_a_moving_mesh_is_reported_or_corrected():
    body = add_column()
    body.modifiers.new("Wave", "WAVE")
    add_action(body, "Swing", SWING)
    extract_animated_hierarchy(["deformation-error"], deform_tolerance="off")
    assert measure_relative_error(extract_animated_hierarchy(), "Scene") < 0.005


@pytest.mark.parametrize("clip_name", ["Scene", "Swing"])
def test_instances_that_geometry_nodes_move_have_tracks(clip_name):
    bpy.context.scene.unit_settings.scale_length = 0.5
    generator = add_spinning_instances("3")
    if clip_name == "Swing":
        add_action(generator, clip_name, SWING)
    scene = extract_animated_hierarchy()
    assert scene.mesh_count == 1
    assert {clip.name: len(clip.node_tracks) for clip in scene.rig.clips}[clip_name] == 3 + (
        clip_name == "Swing"
    )
    assert measure_relative_error(scene, clip_name, range(1, 10)) < 1e-5


def test_changing_instance_count_is_reported():
    add_spinning_instances("10 - frame")
    extract_animated_hierarchy(["topology-changes"])
