"""Rigs that linear blend skinning can reproduce match Blender, and cause no warning."""

import inspect
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meshpack.transforms.pose import pose_scene, sample_clip
from tests.support.characters import (
    add_action,
    add_armature,
    add_bend_action,
    add_character,
    add_column,
    add_driver,
    add_object,
    add_skin,
    assert_matches_blender,
    bpy,
    compute_hausdorff_distance,
    compute_posed_points,
    evaluate_blender_points,
    export_animation,
    measure_relative_error,
    prepend_modifier,
    round_trip_scene,
)
from tests.support.meshes import compute_area_vectors, get_world_triangles

SLIDE_KEYFRAMES = {"location": {1: (0, 0, 0), 9: (2, 1, 0)}, "rotation_euler": {1: (0, 0, 0), 9: (0.3, 0, 2)}}
BEND_KEYFRAMES = {'pose.bones["B1"].rotation_euler': {1: (0, 0, 0), 9: (1, 0.5, 0)}}


@pytest.mark.parametrize("scale", [(1, 1, 1), (0.01, 0.01, 0.01), (1, 2, 0.5), (-1, 1, 1), (2, -1, -3)])
def test_transformed_armature(tmp_path, scale):
    add_character(location=(0.3, -0.2, 0.1), rotation_euler=(1.5, 0.2, 0.7), scale=scale)
    assert_matches_blender(tmp_path)


@settings(max_examples=15)
@given(st.integers(0, 10_000))
def test_random_poses(seed):
    bpy.ops.wm.read_homefile(use_empty=True)
    rng = np.random.default_rng(seed)

    def generate_transform():
        return {
            "location": rng.normal(size=3),
            "rotation_euler": rng.uniform(-4, 4, 3),
            "scale": rng.uniform(0.5, 2, 3) * rng.choice([-1, 1]),
        }

    armature = add_armature(**generate_transform())
    add_skin(add_column(parent=armature, **generate_transform()), armature, 1.6)
    keyframes = {}
    for bone in armature.pose.bones:
        for name, values in generate_transform().items():
            keyframes[bone.path_from_id(name)] = {1: np.abs(values), 9: np.abs(values) + rng.random(3)}
    add_action(armature, "Bend", keyframes)
    scene, warnings = export_animation()
    assert (warnings, measure_relative_error(scene, "Bend") < 1e-4) == ([], True)


def test_skeleton_has_bone_names_and_rest_pose():
    armature, _ = add_character(location=(1, 2, 3))
    bpy.context.scene.frame_set(7)
    scene, _ = export_animation()
    skeleton = scene.rig.skeleton
    assert skeleton.names == ("World", "Rig", "B0", "B1", "B2")
    assert skeleton.parents.tolist() == [-1, 0, 1, 2, 3]
    assert np.allclose(sample_clip(skeleton, None, 0).matrices, np.eye(4), atol=1e-6)
    assert np.allclose(
        np.linalg.inv(skeleton.inverse_bind[4]),
        armature.matrix_world @ armature.data.bones["B2"].matrix_local,
        atol=1e-5,
    )
    armature.data.pose_position = "REST"
    assert compute_hausdorff_distance(compute_posed_points(scene, None, 0), evaluate_blender_points(7)) < 1e-5


def test_weights_are_sorted_and_normalized_after_quantization(tmp_path):
    armature = add_armature()
    add_skin(add_column(parent=armature), armature, 2.6)
    scene, _ = export_animation()
    weights = scene.meshes[0].attributes["weights"]
    assert (np.diff(weights) <= 0).all()
    assert weights.sum(axis=1) == pytest.approx(1, abs=1e-6)
    packed = round_trip_scene(scene, tmp_path / "a.mpk", layout="position,joints:uint8x4,weights:unorm8x4")
    assert set(np.rint(packed.meshes[0].attributes["weights"] * 255).sum(axis=1)) == {255}


@pytest.mark.parametrize(
    "options", [{"influences": "8"}, {"layout": "position,joints,weights,joints1,weights1"}]
)
def test_eight_influences(tmp_path, options):
    armature = add_armature(bone_count=7)
    add_skin(add_column(height=7, parent=armature), armature, 9)
    add_bend_action(armature, bone="B3")
    assert_matches_blender(tmp_path, **options)


def test_non_deforming_groups_and_unweighted_vertices(tmp_path):
    armature, body = add_character()
    armature.data.bones["B2"].use_deform = False
    body.vertex_groups.new(name="Hair").add(range(28), 1, "REPLACE")
    body.vertex_groups["B0"].add(range(4), 0, "REPLACE")
    body.vertex_groups["B1"].add([0], 0.00005, "REPLACE")
    add_action(armature, "All", SLIDE_KEYFRAMES | BEND_KEYFRAMES)
    assert_matches_blender(tmp_path, "All")


@pytest.mark.parametrize("invert_mask", [False, True])
def test_modifier_with_mask_group(tmp_path, invert_mask):
    _, body = add_character()
    body.vertex_groups.new(name="Mask").add(range(10, 20), 0.3, "REPLACE")
    body.modifiers[0].vertex_group, body.modifiers[0].invert_vertex_group = "Mask", invert_mask
    assert_matches_blender(tmp_path)


@pytest.mark.parametrize("modifier_type", ["MIRROR", "SUBSURF", "SOLIDIFY", "ARRAY", "BEVEL"])
def test_modifier_before_armature(tmp_path, modifier_type):
    _, body = add_character()
    prepend_modifier(body, modifier_type)
    assert_matches_blender(tmp_path)


def test_inverse_kinematics_with_external_target(tmp_path):
    armature = add_armature()
    add_skin(add_column(parent=armature), armature)
    armature.pose.bones["B2"].constraints.new("IK").target = target = add_object("Target")
    add_action(target, "Reach", {"location": {1: (0, 1, 2), 9: (1.5, -1, 1)}})
    assert_matches_blender(tmp_path, "Reach")


def test_driver_and_constraint_from_custom_property(tmp_path):
    armature = add_armature()
    add_skin(add_column(parent=armature), armature)
    armature['cu"rl'] = 0.0
    add_driver(armature.pose.bones["B1"], "rotation_euler", "x * x", 0, x=(armature, r'["cu\"rl"]'))
    constraint = armature.pose.bones["B2"].constraints.new("COPY_ROTATION")
    constraint.target, constraint.subtarget, constraint.owner_space, constraint.target_space = (
        armature,
        "B1",
        "LOCAL",
        "LOCAL",
    )
    add_action(armature, "Curl", {r'["cu\"rl"]': {1: 0.0, 9: 1.0}})
    assert_matches_blender(tmp_path, "Curl")


def test_bone_without_inherited_scale_is_reparented(tmp_path):
    armature, _ = add_character()
    armature.data.bones["B1"].inherit_scale = "NONE"
    add_action(
        armature, "Stretch", BEND_KEYFRAMES | {'pose.bones["B0"].scale': {1: (1, 1, 1), 9: (0.7, 2, 0.7)}}
    )
    skeleton = assert_matches_blender(tmp_path, "Stretch", joints="ALL").rig.skeleton
    assert skeleton.names[skeleton.parents[skeleton.names.index("B1")]] == "Rig"


def test_skinned_and_bone_parented_meshes_share_skeleton(tmp_path):
    armature, _ = add_character(scale=(2, 2, 2))
    add_skin(add_column("Coat", parent=armature, location=(0.2, 0, 0), scale=(1, 2, 1)), armature)
    sword = add_column("Sword", 1, parent=armature, parent_type="BONE", parent_bone="B2", scale=(1, 1, 3))
    add_column("Gem", 1, parent=sword, rotation_euler=(0.5, 0, 0))
    add_column("Floor", 1)
    bpy.context.scene.frame_set(6)
    scene = assert_matches_blender(tmp_path)
    meshes = {mesh.name: mesh.attributes for mesh in scene.meshes}
    assert scene.rig.skeleton.names == ("World", "Rig", "B0", "B1", "B2")
    assert (meshes["Gem"]["joints"] == (4, 1, 1, 1)).all()
    assert "joints" not in meshes["Floor"]


def test_bone_parented_armature_with_shared_action(tmp_path):
    armature, _ = add_character()
    child_armature = add_armature("Rider", parent=armature, parent_type="BONE", parent_bone="B2")
    add_skin(add_column("Jockey", parent=child_armature), child_armature)
    child_armature.animation_data_create().action = armature.animation_data.action
    if hasattr(child_armature.animation_data, "action_slot"):
        child_armature.animation_data.action_slot = armature.animation_data.action_slot
    scene = assert_matches_blender(tmp_path)
    assert {"Rig/B0", "Rider/B0"} <= set(scene.rig.skeleton.names)


def test_mesh_with_two_armatures(tmp_path):
    armature, body = add_character()
    second_armature = add_armature("Other", 1, parent=armature)
    second_armature.data.bones[0].name = "Tail"
    body.vertex_groups["B0"].remove(range(4))
    body.vertex_groups.new(name="Tail").add(range(4), 1, "REPLACE")
    body.modifiers.new("Other", "ARMATURE").object = second_armature
    second_armature.pose.bones[0].location = (1, 0, 0)
    assert_matches_blender(tmp_path)


@pytest.mark.parametrize("animated_name", ["Rig", "Body"])
def test_mesh_moving_relative_to_armature(tmp_path, animated_name):
    armature = add_armature()
    add_skin(add_column(location=(0.1, 0, 0)), armature)
    armature.pose.bones["B1"].rotation_euler = (1, 0, 0)
    add_action(bpy.data.objects[animated_name], "Slide", SLIDE_KEYFRAMES)
    assert_matches_blender(tmp_path, "Slide")


def test_armature_parent_type(tmp_path):
    _, body = add_character()
    body.modifiers.clear()
    body.parent_type = "ARMATURE"
    assert_matches_blender(tmp_path)


@pytest.mark.parametrize("hide_method", ["hide_viewport", "hide_set", "unlink"])
def test_hidden_armature(tmp_path, hide_method):
    armature, body = add_character()
    body.parent = None
    if hide_method == "hide_viewport":
        armature.hide_viewport = True
    elif hide_method == "hide_set":
        armature.hide_set(True)
    else:
        bpy.context.scene.collection.objects.unlink(armature)
    assert measure_relative_error(assert_matches_blender(tmp_path), "Bend", [9], first_frame=9) > 0.05


def test_unit_scale(tmp_path):
    bpy.context.scene.unit_settings.scale_length = 0.01
    armature, _ = add_character(location=(5, 0, 0))
    add_action(armature, "All", SLIDE_KEYFRAMES | BEND_KEYFRAMES)
    assert np.allclose(assert_matches_blender(tmp_path, "All").rig.skeleton.scale, 1)


@pytest.mark.parametrize("transforms", ["BAKE", "INSTANCE"])
def test_objects_under_animated_and_non_uniformly_scaled_parents(tmp_path, transforms):
    plane = add_object("Plane", parent=add_object("Hangar", scale=(1, 2, 3)))
    propeller = add_column("Propeller", 1, parent=plane, location=(0, 2, 0))
    add_object("Wing", propeller.data, parent=plane, scale=(-3, 1, 1))
    add_object("Parked", propeller.data, location=(4, 0, 0))
    add_driver(propeller, "rotation_euler", "x * 3", 1, x=(plane, "location.x"))
    add_action(plane, "Fly", SLIDE_KEYFRAMES)
    scene = assert_matches_blender(tmp_path, "Fly", transforms=transforms)
    assert scene.rig.skeleton.names == ("World", "Hangar", "Plane", "Propeller")
    assert sum(mesh.instances is not None for mesh in scene.meshes) == (transforms == "INSTANCE")


@pytest.mark.parametrize("start", [(0, 0, 0), (1e-4, 1e-4, 1e-4)])
def test_character_scaled_up_from_zero(tmp_path, start):
    armature, _ = add_character(location=(3, 0, 0), rotation_euler=(0, 0, 1))
    add_column("Hat", 1, parent=armature, parent_type="BONE", parent_bone="B2")
    add_action(armature, "Grow", BEND_KEYFRAMES | {"scale": {1: start, 9: (1, 1, 1)}})
    assert_matches_blender(tmp_path, "Grow", range(2, 10))


@pytest.mark.parametrize(
    ("start", "end"), [((1, 1, 0), (1, 1, 1)), ((1, 1, 0), (2, 1, 0)), ((0, 0, 0), (1, 1, 1))]
)
def test_object_with_zero_scale_axis(tmp_path, start, end):
    add_action(add_column(), "Grow", SLIDE_KEYFRAMES | {"scale": {1: start, 9: end}})
    assert_matches_blender(tmp_path, "Grow")


@pytest.mark.parametrize("transforms", ["BAKE", "INSTANCE"])
def test_nested_collection_instances_of_character(tmp_path, transforms):
    inner_collection, outer_collection = bpy.data.collections.new("Hero"), bpy.data.collections.new("Pair")
    bpy.context.scene.collection.children.link(inner_collection)
    armature, _ = add_character(collection=inner_collection, location=(0, 1, 0))
    bpy.context.scene.collection.children.unlink(inner_collection)
    inner_collection.instance_offset = (0.5, 0, 0)
    inner_instancers = [
        add_object(
            name,
            None,
            outer_collection,
            instance_type="COLLECTION",
            instance_collection=inner_collection,
            scale=(x, 1, 1),
        )
        for name, x in (("Left", -1), ("Right", 2))
    ]
    add_driver(inner_instancers[0], "location", "x", 2, x=(armature, 'pose.bones["B1"].rotation_euler[0]'))
    for y in (0, 5):
        add_object(
            "Couple", instance_type="COLLECTION", instance_collection=outer_collection, location=(0, y, 0)
        )
    assert len(assert_matches_blender(tmp_path, transforms=transforms).meshes) == 4


def test_vertex_instances_and_text_follow_instancer(tmp_path):
    instancer = add_column("Instancer", 1, instance_type="VERTS", show_instancer_for_render=True)
    add_column("Spike", 1, parent=instancer, scale=(0.2, 0.2, 0.2))
    add_object("Sign", bpy.data.curves.new("Sign", "FONT"), parent=instancer, location=(1, 1, 1))
    add_action(instancer, "Slide", SLIDE_KEYFRAMES)
    scene, warnings = export_animation()
    assert warnings == []
    start, end = (compute_posed_points(scene, "Slide", time) for time in (0, 1))
    bpy.context.scene.frame_set(9)
    matrix = np.array(instancer.matrix_world)
    assert np.allclose(start @ matrix[:3, :3].T + matrix[:3, 3], end, atol=1e-5)
    assert len(scene.meshes) == 1 + 2 * 12


@pytest.mark.parametrize("scale", [(1, 1, 1), (-1, 2, 1)])
@pytest.mark.parametrize("target", ["opengl", "d3d"])
def test_posed_faces_and_normals_point_outward(tmp_path, scale, target):
    armature, body = add_character(scale=scale)
    body.data.shade_flat()
    add_bend_action(armature, "Tip", "B0")
    scene = pose_scene(round_trip_scene(export_animation()[0], tmp_path / "a.mpk", target=target), "Tip", 0.2)
    mesh, triangles = scene.meshes[0], get_world_triangles(scene)
    face_normals = compute_area_vectors(triangles) * scene.space.facing
    face_normals /= np.linalg.norm(face_normals, axis=1, keepdims=True)
    assert np.allclose(mesh.attributes["normal"][mesh.indices[::3]], face_normals, atol=1e-4)
    assert ((triangles.mean(axis=1) - triangles.mean(axis=(0, 1))) * face_normals).sum(axis=1).min() > 0


def test_coincident_vertices_with_different_weights_are_not_welded(tmp_path):
    _, body = add_character()
    body.modifiers.new("Twin", "ARRAY").use_relative_offset = False
    with bpy.context.temp_override(object=body):
        bpy.ops.object.modifier_apply(modifier="Twin")
    body.vertex_groups["B1"].remove(range(28, 56))
    assert 28 < assert_matches_blender(tmp_path).meshes[0].vertex_count < 56


@pytest.mark.parametrize("animate_leaf", [False, True])
def test_parent_chain_deeper_than_recursion_limit(animate_leaf):
    chain = [add_object("Root")]
    for index in range(150):
        chain.append(add_object(f"Link{index}", parent=chain[-1]))
    body = add_column(parent=chain[-1])
    add_action(body if animate_leaf else chain[0], "Slide", SLIDE_KEYFRAMES)
    default_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(len(inspect.stack(context=0)) + 120)  # Keeps the chain short and the test fast.
    try:
        scene, warnings = export_animation()
    finally:
        sys.setrecursionlimit(default_limit)
    assert warnings == []
    assert len(scene.rig.skeleton.names) == (len(chain) + 2 if animate_leaf else 2)
    assert measure_relative_error(scene, "Slide") < 1e-4
