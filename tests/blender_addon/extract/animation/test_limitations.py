"""Features that clips cannot store, or only with corrective morph targets, are reported."""

import pytest

from meshpack.core.diagnostics import MeshpackError
from tests.support.characters import (
    add_action,
    add_armature,
    add_bend_action,
    add_character,
    add_column,
    add_object,
    add_skin,
    bpy,
    export_animation,
    list_codes_and_places,
    measure_relative_error,
)
from tests.support.deformers import (
    add_absolute_shape_keys,
    add_shear,
    append_mirror_modifier,
    enable_bendy_bones,
    enable_envelopes,
    enable_preserve_volume,
    prepend_wave_modifier,
)


@pytest.mark.parametrize(
    ("add_feature", "code", "named_item"),
    [
        (enable_preserve_volume, "preserve-volume", "Body"),
        (enable_envelopes, "bone-envelopes", "Body"),
        (enable_bendy_bones, "bendy-bones", "(B1)"),
        (add_shear, "joint-shear", "(B2)"),
        (append_mirror_modifier, "deformation-error", "Armature: Other half"),
        (prepend_wave_modifier, "deformation-error", "Ripple"),
        (add_absolute_shape_keys, "absolute-shape-keys", "Body"),
    ],
)
def test_unsupported_feature_is_reported_and_measured(add_feature, code, named_item):
    add_feature(*add_character())
    scene, warnings = export_animation(deform_tolerance="off")
    (warning,) = (warning for warning in warnings if warning.code == code)
    assert named_item in str(warning)
    assert ("deformation-error", "Body") in list_codes_and_places(warnings)
    assert measure_relative_error(scene, "Bend") > 1e-4


def test_dropped_influences_are_counted():
    armature = add_armature(bone_count=5)
    add_skin(add_column(height=5, parent=armature), armature, 9)
    add_bend_action(armature)
    warning = export_animation(deform_tolerance="off")[1][0]
    assert warning.code == "influences-dropped"
    assert all(value in warning.cause for value in ("4 influences", "44 vertices", "18%"))


def test_reported_error_is_distance_to_blender():
    body = add_column()
    body.modifiers.new("Hook", "HOOK").object = hook = add_object("Hook")
    body.modifiers[0].vertex_indices_set([0])
    body.modifiers[0].falloff_type = "NONE"
    add_action(hook, "Pull", {"location": {1: (0, 0, 0), 9: (0, 0.25, 0)}})
    warnings = export_animation(deform_tolerance="off")[1]
    assert list_codes_and_places(warnings) == [("deformation-error", "Body")]
    assert all(value in warnings[0].cause for value in ("0.25 m", "8.1%", "frame 9", "'Pull'"))


def test_time_dependent_topology_is_reported():
    add_column().modifiers.new("Build", "BUILD").frame_start = -30
    assert list_codes_and_places(export_animation()[1]) == [("topology-changes", "Body")]


def test_mirroring_clip_is_reported():
    add_action(add_column(), "Flip", {"scale": {1: (1, 1, 1), 9: (1, -1, 1)}})
    scene, warnings = export_animation()
    assert warnings[0].code == "joint-mirrored"
    assert measure_relative_error(scene, "Flip") < 1e-4


def test_layout_without_joints_is_reported():
    add_character()
    warnings = export_animation(layout="position,normal")[1]
    assert list_codes_and_places(warnings) == [("layout-lacks-skinning", "layout")]


def test_non_finite_transform_is_an_error():
    root = add_object("Root")
    add_column(parent=add_object("Scaled", scale=(1e30,) * 3, parent=root))
    add_action(root, "Grow", {"scale": {1: (1e-30,) * 3, 9: (1e30,) * 3}})
    bpy.context.scene.frame_set(1)
    with pytest.raises(MeshpackError, match="'Grow'") as raised:
        export_animation()
    assert list_codes_and_places(raised.value.faults) == [("non-finite-animation", "Body")]
