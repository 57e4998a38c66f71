"""Selection of the scene, view layer and collection, and of the objects that a camera sees."""

import pytest

from blender_addon.extract.blend_file import open_blend
from meshpack.core.diagnostics import Diagnostics, MeshpackError, UsageError
from tests.support.blender import (
    add_collection,
    add_mesh_object,
    add_object,
    add_primitive,
    bpy,
    extract_scene,
)


def add_triangle(name, collection=None, **properties):
    return add_mesh_object(
        [(0, 0, 0), (1, 0, 0), (0, 1, 0)], [(0, 1, 2)], name, collection=collection, **properties
    )


def extract_names(**options):
    return list(extract_scene(**options)[0].mesh_names)


def assert_skipped(reason, name="Skipped", expected_names=("Wall",), **options):
    scene, report = extract_scene(**options)
    assert scene.mesh_names == expected_names
    assert f"({reason}): {name}" in report


def create_material(surface_type, volume_type=None):
    material = bpy.data.materials.new("Material")
    if bpy.app.version < (5, 0):
        material.use_nodes = True
    tree = material.node_tree
    tree.nodes.clear()
    output = tree.nodes.new("ShaderNodeOutputMaterial")
    for socket_name, node_type in ("Surface", surface_type), ("Volume", volume_type):
        if node_type:
            tree.links.new(tree.nodes.new(f"ShaderNode{node_type}").outputs[0], output.inputs[socket_name])
    return material


def add_collection_instance(name, member, **properties):
    collection = bpy.data.collections.new(name)
    member.users_collection[0].objects.unlink(member)
    collection.objects.link(member)
    return add_object(name, instance_type="COLLECTION", instance_collection=collection, **properties)


@pytest.fixture(autouse=True)
def wall(empty_file):
    return add_triangle("Wall")


@pytest.mark.parametrize(
    ("properties", "reason"),
    [
        ({"visible_camera": False}, "invisible to the camera"),
        ({"is_holdout": True}, "holdout"),
        ({"is_shadow_catcher": True}, "shadow catcher"),
    ],
)
@pytest.mark.parametrize("role", ["object", "instancer", "member"])
def test_ray_visibility_excludes_an_object(properties, reason, role):
    if role == "instancer":
        add_collection_instance("Skipped", add_triangle("Member"), **properties)
    elif role == "member":
        add_collection_instance("Instancer", add_triangle("Skipped", **properties))
    else:
        add_triangle("Skipped", **properties)
    assert_skipped(reason)


@pytest.mark.parametrize(
    ("flag", "reason"), [("holdout", "holdout"), ("indirect_only", "invisible to the camera")]
)
def test_layer_collection_setting_excludes_its_objects(flag, reason):
    add_triangle("Skipped", add_collection("Masks"))
    setattr(bpy.context.view_layer.layer_collection.children["Masks"], flag, True)
    assert_skipped(reason)


@pytest.mark.parametrize("operand_type", ["OBJECT", "COLLECTION"])
def test_boolean_operand_is_excluded_only_if_displayed_as_an_outline(operand_type, wall):
    collection = add_collection("Cutters")
    cutter = add_triangle("Skipped", collection, location=(0, 0, 5))
    add_triangle("Wire", display_type="WIRE")
    bpy.data.objects.remove(wall)
    modifier = add_primitive("cube", "Wall").modifiers.new("Hole", "BOOLEAN")
    modifier.operand_type, modifier.object, modifier.collection = operand_type, cutter, collection
    assert extract_names() == ["Skipped", "Wall", "Wire"]
    cutter.display_type = "BOUNDS"
    assert_skipped("Boolean cutter", expected_names=("Wall", "Wire"))


@pytest.mark.parametrize(
    ("surface_type", "volume_type", "reason"),
    [
        (None, "VolumePrincipled", "volume only"),
        ("BsdfTransparent", "VolumeScatter", "volume only"),
        ("Holdout", None, "holdout"),
    ],
)
@pytest.mark.parametrize("is_instanced", [False, True])
def test_material_without_a_surface_excludes_an_object(surface_type, volume_type, reason, is_instanced, wall):
    wall.data.materials.append(create_material("BsdfDiffuse", "VolumeAbsorption"))
    skipped = add_triangle("Skipped")
    skipped.data.materials.append(create_material(surface_type, volume_type))
    if is_instanced:
        add_collection_instance("Instancer", skipped)
    assert_skipped(reason)


def test_unused_material_slots_are_ignored(wall):
    skipped = add_triangle("Skipped")
    for material in create_material("BsdfDiffuse"), create_material(None, "VolumeScatter"):
        wall.data.materials.append(material)
        skipped.data.materials.append(material)
    skipped.data.polygons[0].material_index = 1
    assert_skipped("volume only")


@pytest.mark.parametrize("animation", [False, True])
def test_nested_background_scenes_are_exported(animation):
    near, far = bpy.data.scenes.new("Near"), bpy.data.scenes.new("Far")
    bpy.context.scene.background_set, near.background_set = near, far
    add_triangle("Hill", near.collection)
    add_triangle("Sky", far.collection)
    add_triangle("Skipped", far.collection, hide_render=True)
    assert_skipped("disabled for rendering", expected_names=("Hill", "Sky", "Wall"), animation=animation)


def add_game_view_layer():
    """Return a view layer that excludes the object 'Sculpt'."""
    add_triangle("Sculpt", add_collection("Sculpts"))
    view_layer = bpy.context.scene.view_layers.new("Game")
    view_layer.layer_collection.children["Sculpts"].exclude = True
    return view_layer


@pytest.mark.parametrize("animation", [False, True])
def test_options_select_the_scene_view_layer_and_collection(animation):
    add_game_view_layer()
    add_triangle("Door", bpy.data.scenes.new("Interior").collection)
    assert extract_names(animation=animation) == ["Sculpt", "Wall"]
    assert extract_names(animation=animation, view_layer="Game") == ["Wall"]
    assert extract_names(animation=animation, collection="Sculpts") == ["Sculpt"]
    assert extract_names(animation=animation, scene="Interior") == ["Door"]
    assert (bpy.context.scene.name, bpy.context.view_layer.name) == ("Scene", "ViewLayer")


def test_another_view_layer_is_exported_from_edit_mode(wall):
    add_game_view_layer()
    wall.modifiers.new("Array", "ARRAY").show_in_editmode = False
    bpy.context.view_layer.objects.active = wall
    bpy.ops.object.mode_set(mode="EDIT")
    assert extract_scene(view_layer="Game")[0].triangle_count == 2


@pytest.mark.parametrize("option", ["scene", "view_layer", "collection"])
def test_unknown_name_is_a_usage_error(option):
    bpy.data.collections.new("Unlinked")
    with pytest.raises(UsageError) as error:
        extract_scene(**{option: "Unlinked"})
    assert error.value.faults[0].code == f"unknown-{option.replace('_', '-')}"


def test_saved_view_layer_is_independent_of_the_previous_file(tmp_path):
    add_game_view_layer()
    for view_layer in bpy.context.scene.view_layers:
        bpy.context.window.view_layer = view_layer
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / f"{view_layer.name}.blend"))
    for name, expected in ("ViewLayer", ["Sculpt", "Wall"]), ("Game", ["Wall"]):
        open_blend(tmp_path / f"{name}.blend", False, Diagnostics())
        assert extract_names() == expected


@pytest.mark.skipif(bpy.app.version < (5, 0), reason="The strip API differs in Blender 4")
def test_recoverable_load_error_is_a_warning_and_a_failed_reload_is_an_error(tmp_path):
    strip = bpy.context.scene.sequence_editor_create().strips.new_effect("Fade", "COLOR", 1, 1, length=10)
    path, versions, diagnostics = tmp_path / "a.blend", [], Diagnostics()
    for strip.channel in 101, 102:
        bpy.ops.wm.save_as_mainfile(filepath=str(path), compress=False)
        versions.append(path.read_bytes())
    # The two files differ in the strip's channel. 200 exceeds the maximum, so Blender reports an error.
    path.write_bytes(bytes(200 if pair == (101, 102) else pair[1] for pair in zip(*versions, strict=False)))
    open_blend(path, False, diagnostics)
    assert [warning.code for warning in diagnostics.warnings] == ["blend-load-recovered"]
    assert extract_names() == ["Wall"]

    path.write_bytes(b"not a .blend file")
    with pytest.raises(MeshpackError) as error:
        open_blend(path, False, diagnostics)
    assert error.value.faults[0].code == "blend-unreadable"
