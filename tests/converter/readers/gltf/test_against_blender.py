"""Blender's glTF importer and exporter as oracles for the reader."""

import numpy as np
import pytest

import meshpack
from meshpack.core.report import Report
from meshpack.transforms.pose import pose_scene
from tests.support.blender import bpy, extract_scene
from tests.support.evaluation import (
    POSITION,
    count_unmatched_triangles,
    get_blender_corners,
    get_scene_corners,
)
from tests.support.gltf_files import decode_glb, encode_glb
from tests.support.meshes import compute_area
from tests.support.rendering import assert_images_close, render_scene
from tests.support.requirements import list_corpus_files, require_module, require_shared

FRAME_RATE = 24
EXPORT_PROPERTIES = {
    "export_apply": True,
    "export_animations": False,
    "export_rest_position_armature": False,
    "export_current_frame": True,
    "use_active_scene": True,
    "use_renderable": True,
    "use_visible": True,
    "export_gn_mesh": True,
}
"""The objects, modifiers and pose that meshpack reads from a .blend file."""


def import_gltf(path):
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=str(path), disable_bone_shape=True)


def assign_clip(name):
    """Activate the importer's NLA tracks of one animation, and return the frames of their keys."""
    frames = set()
    for block in (*bpy.data.objects, *bpy.data.shape_keys):
        if (data := block.animation_data) and (track := data.nla_tracks.get(name)):
            strip = track.strips[0]
            data.action, data.action_slot = strip.action, strip.action_slot
            curves = strip.action.layers[0].strips[0].channelbag(strip.action_slot).fcurves
            frames |= {key.co.x for curve in curves for key in curve.keyframe_points}
    return sorted(frames)


def remove_initial_clip():
    """The importer activates the first animation."""
    for block in (*bpy.data.objects, *bpy.data.shape_keys):
        if block.animation_data:
            block.animation_data.action = None


def write_without_animations(path, directory):
    """The importer replaces the default pose with an animation. Every animated corpus file is a GLB."""
    if path.suffix != ".glb":
        return path
    document, binary = decode_glb(path.read_bytes())
    document.pop("animations", None)
    (directory / path.name).write_bytes(encode_glb(document, binary))
    return directory / path.name


def assert_equal_triangles(scene, relative_tolerance):
    """Assert the count, the area and the bounds, and that every triangle has an equal one in Blender."""
    actual, expected = get_scene_corners(scene)[..., POSITION], get_blender_corners()[..., POSITION]
    tolerance = relative_tolerance * np.abs(expected).max()
    assert len(actual) == len(expected)
    assert compute_area(actual) == pytest.approx(compute_area(expected), rel=10 * relative_tolerance)
    for reduce in np.min, np.max:
        np.testing.assert_allclose(reduce(actual, axis=(0, 1)), reduce(expected, axis=(0, 1)), atol=tolerance)
    assert count_unmatched_triangles(actual, expected, np.full(3, tolerance)) == 0


def assert_equal_poses(path, reference_path, relative_tolerance):
    """Poses are compared at keys: between them, Blender neither uses slerp nor glTF's spline tangents."""
    scenes = [
        meshpack.load(path, animation=True, transforms=transforms, report=Report())
        for transforms in ("bake", "hierarchy")
    ]
    for clip in scenes[0].rig.clips if scenes[0].rig else ():
        import_gltf(reference_path)
        remove_initial_clip()
        frames = assign_clip(clip.name)
        assert frames[-1] / FRAME_RATE == pytest.approx(clip.duration, abs=1e-3)
        for frame in frames[:: len(frames) // 6 + 1]:
            bpy.context.scene.frame_set(int(frame), subframe=frame % 1)
            for scene in scenes:
                assert_equal_triangles(pose_scene(scene, clip.name, frame / FRAME_RATE), relative_tolerance)


@pytest.mark.parametrize("name", list_corpus_files("*.gl*"))
def test_corpus_matches_blenders_importer(tmp_path, name):
    path = reference_path = require_shared(name)
    relative_tolerance = 1e-4
    if path.parent.name == "draco":  # The importer of the bpy wheel lacks the decoder.
        require_module("DracoPy")
        reference_path, relative_tolerance = path.parent.parent / f"{path.stem}.glb", 3e-3
    import_gltf(write_without_animations(reference_path, tmp_path))
    assert_equal_triangles(meshpack.load(path, report=Report()), relative_tolerance)
    assert_equal_poses(path, reference_path, relative_tolerance)


def render_blend_and_export(blend_path, directory):
    """Return the images of a .blend file and of its glTF export, without baked materials."""
    bpy.ops.wm.open_mainfile(filepath=str(blend_path))
    scene, _ = extract_scene(bake_materials=False)
    bpy.ops.export_scene.gltf(filepath=str(directory / "export.glb"), **EXPORT_PROPERTIES)
    return render_scene(scene), render_scene(meshpack.load(directory / "export.glb", report=Report()))


@pytest.mark.parametrize(
    "name", ["godot-demo-projects/mob", "godot-demo-projects/living_room", "gltf-blender-io/22_simple_GN"]
)
def test_exported_blend_renders_the_same_image(tmp_path, name):
    assert_images_close(*render_blend_and_export(require_shared(f"corpus/blend/{name}.blend"), tmp_path))
