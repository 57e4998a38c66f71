"""Clips exported from the corpus match Blender's evaluation of each action in isolation."""

import json

import numpy as np
import pytest

from meshpack.core.options import Options
from meshpack.core.report import Report
from meshpack.pipeline.load import load_scene
from tests.support import requirements
from tests.support.characters import (
    HAS_ACTION_SLOTS,
    bpy,
    compute_hausdorff_distance,
    compute_posed_points,
    evaluate_blender_points,
    export_animation,
    filter_meshes,
    round_trip_all_formats,
)
from tests.support.command import run_meshpack

# By file and clip name: the animated object, or 'keys of OBJECT' for its shape keys.
CLIP_TARGETS = {
    "gltf-blender-io/03_skinned_cylinder": {"SkeletonAnimation": "Root"},
    "gltf-blender-io/01_morphed_cube": {"KeyAction": "keys of Cube"},
    "gltf-blender-io/28_shapekeys_anim": {"ArmatureAction": "Armature", "Key.003Action": "keys of AnimCube"},
    "gltf-blender-io/26_nla_export_mode": {
        **dict.fromkeys(["ArmatureAction", "ArmatureAction.001"], "Armature"),
        **dict.fromkeys(["CubeRotation", "Front", "Front.001", "Up", "Up.001", "Up.002"], "Cube"),
        **dict.fromkeys(["KeyAction", "KeyAction.001"], "keys of Cube.001"),
        **dict.fromkeys(["Rotate", "Scale"], "Suzanne"),
        **dict.fromkeys(["TFront", "TUp"], "Torus"),
        "ConeAction": "Cone",
    },
    "armory-templates/platformer": {
        **dict.fromkeys(["back", "idle", "jump", "left", "right", "run"], "Armature"),
        "Wall.020Action": "Wall.020",
    },
}


def open_with_single_action(path, clip, target_name):
    """Open `path`, reset all bones and shape keys, assign only the action `clip`, and return its range."""
    bpy.ops.wm.open_mainfile(filepath=str(path))
    bpy.context.scene.frame_set(0)
    for data_block in [*bpy.data.objects, *bpy.data.shape_keys]:
        if data_block.animation_data:
            data_block.animation_data.action, data_block.animation_data.use_nla = None, False
        for bone in data_block.pose.bones if getattr(data_block, "pose", None) else ():
            bone.matrix_basis.identity()
        for key_block in getattr(data_block, "key_blocks", ()):
            key_block.value = 0
    obj = bpy.data.objects[target_name.removeprefix("keys of ")]
    animation_data = (obj.data.shape_keys if target_name.startswith("keys of ") else obj).animation_data
    animation_data.action = bpy.data.actions[clip]
    if HAS_ACTION_SLOTS:
        animation_data.action_slot = animation_data.action.slots[0]
    return animation_data.action.frame_range


@pytest.mark.parametrize("name", CLIP_TARGETS)
def test_every_clip_matches_blender_in_every_format(tmp_path, name):
    path = requirements.require_shared(f"corpus/blend/{name}.blend")
    bpy.ops.wm.open_mainfile(filepath=str(path))
    scene, warnings = export_animation(influences="8" if "platformer" in name else "4")
    assert "deformation-error" not in {warning.code for warning in warnings}
    scene_clips = {"Scene"} if len(CLIP_TARGETS[name]) > 1 else set()
    assert {clip.name for clip in scene.rig.clips} == CLIP_TARGETS[name].keys() | scene_clips
    animated_names = [mesh.name for mesh in scene.meshes if mesh.morphs or "joints" in mesh.attributes]
    reference, *other_formats = (
        filter_meshes(loaded, *animated_names) for loaded in round_trip_all_formats(scene, tmp_path)
    )

    for clip, target_name in CLIP_TARGETS[name].items():
        first_frame, last_frame = open_with_single_action(path, clip, target_name)
        for obj in bpy.data.objects:
            obj.hide_render = obj.name not in animated_names
        min_diagonal = min(
            np.linalg.norm(bpy.data.objects[mesh_name].dimensions) for mesh_name in animated_names
        )
        for frame in (first_frame + (last_frame - first_frame) * 2 // 5, last_frame // 1):
            time = (frame - first_frame) / bpy.context.scene.render.fps
            posed = compute_posed_points(reference, clip, time)
            assert (
                compute_hausdorff_distance(posed, evaluate_blender_points(frame)) < 0.9e-4 * min_diagonal
            ), (
                clip,
                frame,
            )
        for loaded in other_formats:
            differences = np.sort(compute_posed_points(loaded, clip, time), axis=0) - np.sort(posed, axis=0)
            assert np.abs(differences).max() < 0.1e-4 * min_diagonal


def test_command_line_round_trip(tmp_path):
    path = requirements.require_shared("corpus/blend/gltf-blender-io/03_skinned_cylinder.blend")
    run_meshpack("export", path, "--animation", "-o", tmp_path / "a.json")
    assert json.loads((tmp_path / "a.json").read_text())["Cylinder"]["rig"] == "a.rig.json"
    run_meshpack("pack", tmp_path / "a.json", "--target", "d3d", "-o", tmp_path / "a.mpk")
    run_meshpack(
        "unpack", tmp_path / "a.mpk", "--clip", "SkeletonAnimation", "--time", 0.5, "-o", tmp_path / "b.json"
    )
    posed = load_scene(tmp_path / "b.json", Options(), Report())
    bpy.ops.wm.open_mainfile(filepath=str(path))
    assert posed.rig is None
    assert (
        compute_hausdorff_distance(compute_posed_points(posed, None, 0), evaluate_blender_points(30)) < 1e-4
    )
    assert compute_hausdorff_distance(compute_posed_points(posed, None, 0), evaluate_blender_points(0)) > 1e-2
