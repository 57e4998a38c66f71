"""Selection of joints, their parents, and the joint ranges of skins."""

import numpy as np
import pytest

from meshpack.transforms.pose import sample_clip
from tests.support.characters import (
    add_action,
    add_armature,
    add_character,
    add_column,
    add_object,
    add_skin,
    assert_matches_blender,
    bpy,
    export_animation,
)

SLIDE_KEYFRAMES = {"location": {1: (0, 0, 0), 9: (2, 1, 0)}}


def add_control_rig(bones, copied_bones=None):
    """`bones` has (head, tail, parent) by name. Only the names that start with DEF deform."""
    armature = add_armature(bone_count=0)
    bpy.ops.object.mode_set(mode="EDIT")
    edit_bones = armature.data.edit_bones
    for name, (head, tail, parent) in bones.items():
        bone = edit_bones.new(name)
        bone.head, bone.tail, bone.use_deform = head, tail, name.startswith("DEF")
        bone.parent = edit_bones.get(parent)
    bpy.ops.object.mode_set(mode="OBJECT")
    for name, target_name in (copied_bones or {}).items():
        constraint = armature.pose.bones[name].constraints.new("COPY_TRANSFORMS")
        constraint.target, constraint.subtarget = armature, target_name
    add_skin(add_column(parent=armature), armature, 9)
    return armature


def get_parent_names(skeleton):
    return {
        name: skeleton.names[parent] for name, parent in zip(skeleton.names, skeleton.parents, strict=True)
    }


def export_bone_parents(**options):
    parents = get_parent_names(export_animation(**options)[0].rig.skeleton)
    return {name: parent for name, parent in parents.items() if name not in ("World", "Rig")}


RIGIFY_BONES = {
    "root": ((0, 0, 0), (0, 1, 0), ""),
    "ORG-spine": ((0, 0, 0), (0, 0, 2), "root"),
    "ORG-shoulder": ((0.1, 0, 2), (1, 0, 2), "ORG-spine"),
    "DEF-arm": ((1.1, 0, 2), (2, 0, 2), "ORG-shoulder"),
    "DEF-shoulder": ((0.1, 0, 2), (1, 0, 2), "ORG-shoulder"),
    "DEF-spine": ((0, 0, 0), (0, 0, 2), "root"),
    "socket": ((2, 0, 2), (2, 1, 2), "DEF-arm"),
    "DEF-hand": ((2, 0, 2), (3, 0, 2), "socket"),
}
RIGIFY_PARENTS = {
    "DEF-spine": "Rig",
    "DEF-shoulder": "DEF-spine",
    "DEF-arm": "DEF-shoulder",
    "DEF-hand": "DEF-arm",
}


def test_deforming_bones_follow_their_counterparts(tmp_path):
    armature = add_control_rig(RIGIFY_BONES, {"DEF-spine": "ORG-spine"})
    add_action(armature, "Bend", {'pose.bones["ORG-spine"].location': {1: (0, 0, 0), 9: (1, 2, 0)}})
    (clip,) = assert_matches_blender(tmp_path).rig.clips
    assert [(track.joint, track.property) for track in clip.joint_tracks] == [(2, "translation")]
    assert export_bone_parents() == RIGIFY_PARENTS


def test_all_bones_keep_their_parents():
    add_control_rig(RIGIFY_BONES)
    assert export_bone_parents(joints="ALL") == {
        name: parent or "Rig" for name, (_, _, parent) in RIGIFY_BONES.items()
    }


@pytest.mark.parametrize("transforms", ["BAKE", "HIERARCHY"])
def test_socket_bone_is_a_leaf_after_the_deforming_bones(transforms):
    armature = add_control_rig(RIGIFY_BONES)
    add_object("Grip", parent=armature, parent_type="BONE", parent_bone="socket")
    parents = export_bone_parents(transforms=transforms)
    assert list(parents.items()) == [*RIGIFY_PARENTS.items(), ("socket", "DEF-arm")]


def test_flat_deforming_bones_follow_the_bones_that_they_copy():
    add_control_rig(
        {
            "upper": ((0, 0, 0), (0, 0, 1), ""),
            "lower": ((0, 0, 2), (0, 0, 3), "upper"),
            "DEF-lower": ((1, 0, 2), (1, 0, 3), ""),
            "DEF-upper": ((1, 0, 0), (1, 0, 1), ""),
            "DEF-free": ((1, 0, 3), (1, 0, 4), ""),
        },
        {"DEF-upper": "upper", "DEF-lower": "lower"},
    )
    assert export_bone_parents() == {"DEF-upper": "Rig", "DEF-lower": "DEF-upper", "DEF-free": "Rig"}


def test_closed_chain_with_separate_controls_has_no_cycle():
    corners = [(0, 0, 0), (1, 0, 0), (0, 0, 1)]
    bones = {}
    for index, corner in enumerate(corners):
        bones[f"tweak{index}"] = corner, np.add(corner, (0, 1, 0)), ""
        bones[f"DEF{index}"] = corner, corners[(index + 1) % 3], f"tweak{index}"
    add_control_rig(bones)
    assert export_bone_parents() == {"DEF2": "Rig", "DEF0": "DEF2", "DEF1": "DEF0"}


def test_bone_under_stretched_parent_keeps_its_parent_head_and_tail():
    armature, _ = add_character()
    armature.data.bones["B1"].inherit_scale = "NONE"
    keyframes = {
        'pose.bones["B0"].scale': {1: (1, 1, 1), 9: (0.7, 2, 0.7)},
        'pose.bones["B1"].rotation_euler': {1: (0, 0, 0), 9: (1, 0.5, 0)},
    }
    add_action(armature, "Stretch", keyframes)
    rig = export_animation()[0].rig
    assert rig.skeleton.parents.tolist() == [-1, 0, 1, 2, 3]
    clip = next(clip for clip in rig.clips if clip.name == "Stretch")
    bpy.context.scene.frame_set(9)
    matrices = sample_clip(rig.skeleton, clip, clip.duration).matrices[2:]
    for matrix, bone in zip(matrices, armature.pose.bones, strict=True):
        ends = np.array([bone.bone.head_local, bone.bone.tail_local]) @ matrix[:3, :3].T + matrix[:3, 3]
        assert np.allclose(ends, [bone.head, bone.tail], atol=1e-5)


@pytest.mark.parametrize("is_parented", [True, False])
def test_joint_indices_are_within_the_skin(is_parented):
    for name in ("First", "Second"):
        armature = add_armature(name)
        add_action(armature, f"{name}Slide", SLIDE_KEYFRAMES)
        add_action(add_column(f"{name}Badge", 1, parent=armature), f"{name}Spin", SLIDE_KEYFRAMES)
        body = add_column(
            f"{name}Body", 5, parent=armature if is_parented else None
        )  # Its top is unweighted.
        add_skin(body, armature)
    scene, warnings = export_animation(influences="8")
    skins = {skin.name: skin for skin in scene.rig.skeleton.skins}
    assert warnings == []
    for name in ("First", "Second"):
        skin = skins[name if is_parented else f"{name}Body"]
        attributes = scene.meshes[scene.mesh_names.index(f"{name}Body")].attributes
        joints = np.unique([attributes["joints"], attributes["joints1"]])
        assert (joints.tolist(), skin.joint_count) == (list(range(skin.first_joint, skin.first_joint + 4)), 4)


@pytest.mark.parametrize("joint_name", ["root", "Rig/root"])
def test_root_motion_bone_is_the_ancestor_of_all_bones(joint_name):
    add_control_rig(RIGIFY_BONES)
    assert export_bone_parents(root_motion=joint_name) == RIGIFY_PARENTS | {
        "root": "Rig",
        "DEF-spine": "root",
    }


def test_skeleton_is_independent_of_meshes_and_clips():
    armature = add_control_rig(RIGIFY_BONES)
    armature.data.bones["ORG-shoulder"].inherit_scale = "NONE"
    with_mesh = get_parent_names(export_animation()[0].rig.skeleton)
    bpy.data.objects.remove(bpy.data.objects["Body"])
    add_action(armature, "Stretch", {'pose.bones["DEF-spine"].scale': {1: (1, 1, 1), 9: (1, 3, 1)}})
    armature.pose.bones["ORG-shoulder"].rotation_quaternion = (1, 0.3, 0.2, 0)
    assert list(get_parent_names(export_animation()[0].rig.skeleton).items()) == list(with_mesh.items())
