"""Conversion of shape keys to morph targets."""

import numpy as np
import pytest

from meshpack.core.diagnostics import MeshpackError
from meshpack.transforms.pose import pose_scene
from tests.support.characters import (
    add_action,
    add_character,
    add_column,
    add_driver,
    add_object,
    add_shape_key,
    assert_matches_blender,
    bpy,
    export_animation,
    list_codes_and_places,
    prepend_modifier,
    stash_action,
)


def add_shape_key_action(body, name="Wide", final_value=1):
    add_action(body.data.shape_keys, name, {f'key_blocks["{name}"].value': {1: 0, 9: final_value}})


@pytest.mark.parametrize("modifier_type", [None, "MIRROR", "SUBSURF", "ARRAY", "TRIANGULATE", "EDGE_SPLIT"])
def test_shape_key_is_measured_through_modifier(tmp_path, modifier_type):
    body = add_column(rotation_euler=(1, 0, 0), scale=(-1, 2, 1))
    add_shape_key(body, "Wide", (0.1, -0.4, 0.2))
    add_shape_key(body, "Lean", (0, 0.3, 0)).value = 0.4
    if modifier_type:
        prepend_modifier(body, modifier_type)
    add_shape_key_action(body)
    (mesh,) = assert_matches_blender(tmp_path, "Wide").meshes
    assert [(morph.name, round(morph.weight, 5)) for morph in mesh.morphs] == [("Wide", 0), ("Lean", 0.4)]
    assert "joints" not in mesh.attributes


def test_shape_key_that_splits_mirror_seam(tmp_path):
    body = add_column()
    for vertex in list(body.data.vertices)[::4]:
        vertex.co.x = 0
    add_shape_key(body, "Wide", (0.5, 0, 0))
    add_shape_key(body, "Lean", (0, 0.3, 0)).value = 0.4
    body.modifiers.new("Mirror", "MIRROR")
    add_shape_key_action(body)
    assert_matches_blender(tmp_path, "Wide")


def test_relative_keys_vertex_groups_muting_and_slider_ranges(tmp_path):
    body = add_column()
    lean, wide = add_shape_key(body, "Lean", (0, 0.3, 0)), add_shape_key(body, "Wide", (1, 0, 0))
    wide.relative_key, wide.vertex_group, wide.slider_min, wide.slider_max = lean, "Half", -2, 0.5
    body.vertex_groups.new(name="Half").add(range(0, 28, 2), 0.5, "REPLACE")
    muted = add_shape_key(body, "Muted", (0, 0, 1))
    muted.value, muted.mute = 1, True
    add_shape_key_action(body, final_value=-2)
    assert [morph.name for morph in assert_matches_blender(tmp_path, "Wide").meshes[0].morphs] == [
        "Lean",
        "Wide",
    ]


def test_bone_driven_corrective_shape_key(tmp_path):
    armature, body = add_character(scale=(2, 2, 2))
    bpy.context.scene.unit_settings.scale_length = 0.1
    add_driver(
        add_shape_key(body, "Bicep", (1, 0, 0)),
        "value",
        "x * x / 2",
        x=(armature, 'pose.bones["B1"].rotation_euler[0]'),
    )
    assert len(assert_matches_blender(tmp_path).rig.clips[0].morph_tracks[0].values) == 9


def test_shape_key_actions_are_isolated():
    body = add_column()
    for name in ("Wide", "Lean"):
        add_shape_key(body, name, (1, 0, 0))
    add_shape_key_action(body)
    stash_action(body.data.shape_keys)
    add_shape_key_action(body, "Lean")
    body.show_only_shape_key = True
    scene, warnings = export_animation()
    morphs_by_clip = {
        clip.name: [scene.morphs.names[track.morph] for track in clip.morph_tracks]
        for clip in scene.rig.clips
    }
    assert morphs_by_clip == {"Wide": ["Wide"], "Lean": ["Lean"]}
    assert ([morph.weight for morph in scene.meshes[0].morphs], warnings) == ([0, 0], [])


@pytest.mark.parametrize("is_smooth", [False, True])
def test_normals_at_full_weight_match_blender(is_smooth):
    body = add_column(scale=(1, 3, 1), rotation_euler=(0, 1, 0))
    if not is_smooth:
        body.data.shade_flat()
    add_shape_key(body, "Wide", (0.8, 0.3, 0)).value = 1
    scene, _ = export_animation()
    assert scene.rig is None
    exported = pose_scene(scene, None, 0).meshes[0]
    evaluated = body.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    corners = [corner for triangle in evaluated.loop_triangles for corner in triangle.loops]
    normals = np.array([normal.vector for normal in evaluated.corner_normals]) @ np.linalg.inv(
        body.matrix_world.to_3x3()
    )
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    assert np.allclose(exported.attributes["normal"][exported.indices], normals[corners], atol=2e-4)
    assert np.abs(scene.meshes[0].morphs[0].normal).max() > 0.1


def test_shape_key_that_changes_topology_is_skipped():
    body = add_column()
    add_shape_key(body, "Wide", (2, 1, 0))
    body.modifiers.new("Remesh", "REMESH")
    scene, warnings = export_animation()
    assert scene.meshes[0].morphs == ()
    assert list_codes_and_places(warnings) == [("shape-key-changes-topology", "Body")]
    assert "'Wide'" in warnings[0].cause


def test_shape_keys_of_shared_and_dependent_meshes_are_measured_independently():
    body, follower = add_column(), add_column("Follower")
    add_shape_key(body, "Wide", (1, 0, 0))
    add_object("Duplicate", body.data)
    add_shape_key(follower, "Unchanged", (0, 0, 0))
    modifier = follower.modifiers.new("Follow", "SURFACE_DEFORM")
    modifier.target = body
    with bpy.context.temp_override(object=follower):
        bpy.ops.object.surfacedeform_bind(modifier=modifier.name)
    scene, _ = export_animation()
    assert modifier.is_bound
    max_deltas = {mesh.name: np.abs(mesh.morphs[0].position).max() for mesh in scene.meshes}
    assert max_deltas == pytest.approx({"Body": 1.5, "Duplicate": 1.5, "Follower": 0})


def test_depsgraph_update_count_is_independent_of_object_count():
    def count_updates(object_count):
        while len(bpy.data.objects) < object_count:
            add_shape_key(add_column(), "Wide", (1, 0, 0))
        updates = []
        bpy.app.handlers.depsgraph_update_post.append(lambda *_: updates.append(None))
        try:
            assert len(export_animation()[0].morphs.names) == object_count
        finally:
            bpy.app.handlers.depsgraph_update_post.pop()
        return len(updates)

    assert 0 < count_updates(2) == count_updates(20)


def test_non_finite_shape_key_is_an_error():
    add_shape_key(add_column(scale=(1e20, 1, 1)), "Wide", (1e30, 0, 0))
    with pytest.raises(MeshpackError, match="'Wide'") as raised:
        export_animation()
    assert list_codes_and_places(raised.value.faults) == [("non-finite-shape-key", "Body")]
