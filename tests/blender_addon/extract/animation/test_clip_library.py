"""Armatures without a mesh, and the clips of several armatures."""

import numpy as np
import pytest

from meshpack.transforms.pose import sample_clip
from tests.support.characters import (
    add_armature,
    add_bend_action,
    add_character,
    add_column,
    add_skin,
    bpy,
    round_trip_scene,
    stash_action,
)
from tests.support.clips import TRANSFORM_MODES, export_without_warnings, list_clip_names


def list_skin_names(scene):
    return [skin.name for skin in scene.rig.skeleton.skins]


@pytest.mark.parametrize("transforms", TRANSFORM_MODES)
@pytest.mark.parametrize("file_name", ["library.mpk", "library.json"])
def test_armature_without_mesh_is_a_clip_library(transforms, file_name, tmp_path):
    add_armature("Metarig")
    armature = add_armature(location=(1, 2, 0))
    add_bend_action(armature, "Nod", "B2")
    stash_action(armature)
    armature.pose.bones["B2"].rotation_euler = (0, 0, 0)
    add_bend_action(armature)
    scene = round_trip_scene(
        export_without_warnings(transforms=transforms), tmp_path / file_name, target="blender"
    )
    assert (scene.mesh_count, list_skin_names(scene), list_clip_names(scene)) == (0, ["Rig"], ["Bend", "Nod"])

    skeleton, clip = scene.rig.skeleton, scene.rig.clips[0]
    for sample in range(clip.sample_count):
        bpy.context.scene.frame_set(1 + sample)
        matrices = sample_clip(skeleton, clip, sample / clip.sample_rate).matrices
        for bone in armature.pose.bones:
            joint = skeleton.names.index(bone.name)
            actual = matrices[joint] @ np.linalg.inv(skeleton.inverse_bind[joint])
            np.testing.assert_allclose(actual, armature.matrix_world @ bone.matrix, atol=1e-5)


def test_armature_without_mesh_or_actions_is_a_skeleton():
    add_armature()
    scene = export_without_warnings()
    assert (scene.rig.skeleton.names, scene.rig.clips) == (("World", "Rig", "B0", "B1", "B2"), ())


def test_unused_armature_beside_meshes_is_exported_only_with_actions():
    add_character()
    add_armature("Metarig")
    add_bend_action(add_armature("Dancer"), "Dance")
    add_bend_action(hidden := add_armature("Hidden"), "Hide")
    hidden.hide_set(True)
    scene = export_without_warnings()
    assert (list_skin_names(scene), list_clip_names(scene)) == (["Rig", "Dancer"], ["Bend", "Dance", "Scene"])


def test_clip_has_no_tracks_for_another_armature_with_actions():
    for name in ("Hero", "Statue", "Villain"):
        armature = add_armature(name)
        add_skin(add_column(f"{name}Body", parent=armature), armature)
        armature.pose.bones["B2"].location = (0, 1, 0)
        if name != "Statue":
            add_bend_action(armature, f"{name}Walk")
    rig = export_without_warnings().rig
    assert {
        clip.name: sorted(rig.skeleton.names[track.joint] for track in clip.joint_tracks)
        for clip in rig.clips
    } == {
        "HeroWalk": ["Hero/B1", "Hero/B2", "Statue/B2"],
        "VillainWalk": ["Statue/B2", "Villain/B1", "Villain/B2"],
        "Scene": ["Hero/B1", "Hero/B2", "Statue/B2", "Villain/B1", "Villain/B2"],
    }
