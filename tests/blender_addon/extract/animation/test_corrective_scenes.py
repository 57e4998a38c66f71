"""Corrective morph targets in combination with other features of the scene, and with options."""

import numpy as np
import pytest

from tests.support import deformers
from tests.support.characters import (
    add_action,
    add_bend_action,
    add_character,
    add_column,
    add_object,
    add_shape_key,
    bpy,
    prepend_modifier,
    round_trip_scene,
    stash_action,
)
from tests.support.clips import add_stepped_action, export_without_warnings
from tests.support.deformers import FRAMES, add_grid, assert_within_tolerance


@pytest.fixture(autouse=True)
def shorten_scene(empty_file):
    bpy.context.scene.frame_end = FRAMES[-1]


def test_cloth_on_a_character_in_two_clips():
    armature, body = add_character()
    body.vertex_groups.new(name="Pin").add(range(16), 1, "REPLACE")
    body.modifiers.new("Cloth", "CLOTH").settings.vertex_group_mass = "Pin"
    bend = stash_action(armature).action
    tilt = add_bend_action(armature, "Tilt", "B0")
    bpy.context.scene.frame_set(1)
    scene = export_without_warnings()
    for action in (tilt, bend):
        armature.animation_data.action = action
        for bone in armature.pose.bones:
            bone.rotation_euler = (0, 0, 0)
        assert_within_tolerance(scene, action.name)


def test_constant_keys_give_steps():
    armature, body = add_character()
    deformers.append_subdivision(armature, body)
    add_stepped_action(armature, "Snap", {'pose.bones["B1"].rotation_euler': {1: (0, 0, 0), 9: (1.5, 0, 0)}})
    assert_within_tolerance(export_without_warnings(), "Snap", [1, 8.5, 9])


def test_shape_key_that_splits_corners():
    _, body = add_character()
    for vertex in list(body.data.vertices)[::4]:
        vertex.co.x = 0
    add_shape_key(body, "Wide", (0.5, 0, 0)).value = 0.5
    prepend_modifier(body, "MIRROR")
    body.modifiers["Armature"].use_deform_preserve_volume = True
    assert_within_tolerance(export_without_warnings(), "Bend")


@pytest.mark.parametrize(
    "options", [{"layout": "position,joints,weights"}, {"normals": "VERTEX"}, {"influences": "8"}]
)
def test_options_and_loose_vertex(options):
    armature, body = add_character()
    body.data.shade_flat()
    body.data.vertices.add(1)
    body.data.vertices[-1].co = (100, 0, 0)
    deformers.enable_preserve_volume(armature, body)
    assert_within_tolerance(export_without_warnings(**options), "Bend")


def test_mesh_that_a_clip_shows():
    grid = add_grid()
    grid.modifiers.new("Wave", "WAVE")
    add_column()
    add_action(grid, "Appear", {"hide_viewport": {1: True, 4: False, 9: False}})
    bpy.context.scene.frame_set(1)
    assert_within_tolerance(export_without_warnings(), "Scene")


def test_root_motion_of_a_non_deforming_bone(tmp_path):
    armature, _ = add_character()
    armature.data.bones["B0"].use_deform = False
    add_action(armature, "Walk", {'pose.bones["B0"].location': {1: (0, 0, 0), 9: (2, 0, 0)}})
    scene = round_trip_scene(export_without_warnings(root_motion="B0"), tmp_path / "a.mpk", root_motion="B0")
    assert np.linalg.norm(scene.rig.clips[-1].root_motion[-1]) == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize("transforms", ["BAKE", "INSTANCE", "HIERARCHY"])
def test_wave_on_moving_and_instanced_objects(transforms):
    bpy.context.scene.unit_settings.scale_length = 0.1
    grid = add_grid()
    grid.modifiers.new("Wave", "WAVE")
    collection = bpy.data.collections.new("Water")
    collection.objects.link(grid)
    instancer = add_object(
        "Pond", instance_type="COLLECTION", instance_collection=collection, scale=(1, 1, 3)
    )
    add_action(instancer, "Slide", {"location": {1: (0, 0, 0), 9: (1, 0, 0)}})
    assert_within_tolerance(export_without_warnings(transforms=transforms), "Scene")


@pytest.mark.parametrize("transforms", ["BAKE", "HIERARCHY"])
@pytest.mark.parametrize("is_stretched", [False, True])
def test_mesh_in_socket_of_sheared_joint(transforms, is_stretched):
    bpy.context.scene.unit_settings.scale_length = 0.5
    armature, body = add_character(location=(1, 0, 0))
    bpy.data.objects.remove(body)
    if is_stretched:
        deformers.stretch_parent_bone(armature, body)
    grip = add_object("Grip", parent=armature, parent_type="BONE", parent_bone="B2")
    add_column("Sword", parent=grip, rotation_euler=(1, 0, 0))
    scene = export_without_warnings(transforms=transforms)
    assert bool(scene.morphs.names) == is_stretched
    assert_within_tolerance(scene, "Bend")


def test_stretched_bone_does_not_tighten_the_tolerance_of_other_vertices():
    armature, body = add_character()
    deformers.enable_preserve_volume(armature, body)
    body.vertex_groups["B0"].remove(range(4, 28))
    for name in ("B1", "B2"):
        body.vertex_groups[name].remove(range(4))
    bpy.ops.object.mode_set(mode="EDIT")
    armature.data.edit_bones["B1"].parent = None
    bpy.ops.object.mode_set(mode="OBJECT")
    add_bend_action(armature, "Fold", "B2")
    target_counts = []
    for scale in (1, 50):
        armature.pose.bones["B0"].scale = (1, scale, 1)
        scene = export_without_warnings()
        target_counts.append(len(scene.morphs.names))
    assert 0 < target_counts[1] <= target_counts[0]
