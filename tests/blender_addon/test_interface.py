import json
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from meshpack import load
from meshpack.core.options import EXPORT_GROUPS, OPTIONS
from tests.support import requirements

bpy = requirements.require_module("bpy")


@pytest.fixture(autouse=True)
def default_scene():
    """Load the default cube and register the add-on."""
    import blender_addon

    bpy.ops.wm.read_factory_settings()
    blender_addon.register()
    yield
    blender_addon.unregister()


def run_export(path, **options):
    assert bpy.ops.export_scene.meshpack(filepath=str(path), **options) == {"FINISHED"}
    return path


def read_meshes(path):
    return json.loads(path.read_text("utf-8"))


def add_collection_exporter(name):
    """Add a collection that contains a cone, and return the properties of its new exporter."""
    collection = bpy.data.collections.new(name)
    bpy.context.scene.collection.children.link(collection)
    bpy.context.view_layer.active_layer_collection = bpy.context.view_layer.layer_collection.children[name]
    bpy.ops.mesh.primitive_cone_add()
    bpy.ops.collection.exporter_add(name="IO_FH_meshpack")
    return collection.exporters[0].export_properties


def test_default_cube_has_24_vertices(tmp_path, capfd):
    assert len(read_meshes(run_export(tmp_path / "a.json"))["Cube"]["vertices"]) == 24
    assert "Exported 1 mesh, 12 triangles, 24 vertices to a.json" in capfd.readouterr().out


def test_script_that_registers_the_add_on_exits_cleanly():
    script = "import blender_addon; blender_addon.register()"
    subprocess.run([sys.executable, "-c", script], cwd=requirements.ROOT, check=True, timeout=60)


def test_minimal_cube_matches_the_sample(tmp_path):
    actual = load(run_export(tmp_path / "a.json", normals="VERTEX", layout="position,normal")).meshes[0]
    sample = load(requirements.require_shared("samples/cube.json")).meshes[0]
    assert actual.indices.tolist() == sample.indices.tolist()
    assert {name: values.tolist() for name, values in actual.attributes.items()} == {
        name: values.tolist() for name, values in sample.attributes.items()
    }


def test_every_option_is_a_property_with_a_tooltip():
    properties = bpy.ops.export_scene.meshpack.get_rna_type().properties
    for option in (option for option in OPTIONS if option.group in EXPORT_GROUPS):
        assert properties[option.name].description.startswith(option.help)
        assert not re.search(r"default:|--\w", properties[option.name].description)
        if option.choices:
            assert {item.identifier for item in properties[option.name].enum_items} - {"TARGET"} == set(
                option.choices
            )
    assert properties["target"].default == "BLENDER"


def test_property_overrides_the_target_and_scale_is_exact(tmp_path):
    space = load(run_export(tmp_path / "a.MPK", target="D3D", uv_origin="BOTTOM")).space
    assert (space.handedness, space.uv_origin) == ("left", "bottom")
    assert read_meshes(run_export(tmp_path / "a.json", scale=0.01))["Cube"]["space"]["scale"] == 0.01


def test_call_does_not_inherit_previous_properties(tmp_path):
    first = run_export(tmp_path / "first.json").read_bytes()
    bpy.ops.export_scene.meshpack(
        "EXEC_DEFAULT", True, filepath=str(tmp_path / "b.json"), target="D3D", layout="position"
    )
    assert run_export(tmp_path / "repeated.json").read_bytes() == first


def test_preset_stores_every_option_except_the_path():
    from bl_operators.presets import AddPresetOperator

    saved = AddPresetOperator.preset_values.fget(SimpleNamespace(operator="EXPORT_SCENE_OT_meshpack"))
    options = {option.name for option in OPTIONS if option.group in EXPORT_GROUPS} - {"layout"}
    options -= {"scene", "view_layer", "collection"}  # These name data in one .blend file.
    assert set(saved) == {f"op.{name}" for name in (*options, "vertex_layout", "file_format", "per_object")}
    settings = add_collection_exporter("Props")
    settings.vertex_layout = "compact"
    assert settings.layout == "compact"


@pytest.mark.parametrize(
    ("before", "after"), [("a.json", "a.mpk"), ("a.v2", "a.v2.mpk"), ("b.c/a.JSON", "b.c/a.mpk")]
)
def test_file_format_updates_the_extension(before, after):
    settings = add_collection_exporter("Props")
    settings.filepath = before
    assert settings.file_format == "JSON"
    settings.file_format = "MPK"
    assert (settings.filepath, settings.file_format) == (after, "MPK")


def test_collection_exporter_settings_are_saved(tmp_path):
    settings = add_collection_exporter("Props")
    settings.filepath, settings.vertex_layout = "//out/props.json", "position"
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "level.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "level.blend"))
    bpy.ops.collection.export_all()
    meshes = read_meshes(tmp_path / "out/props.json")
    assert list(meshes) == ["Cone"]
    assert list(meshes["Cone"]["vertices"][0]) == ["position"]


def test_relative_filepath_accepts_windows_separators(tmp_path):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "level.blend"))
    run_export("//out\\level.json")
    assert list(read_meshes(tmp_path / "out/level.json")) == ["Cube"]


def test_per_object_writes_one_file_per_mesh(tmp_path):
    for name in ("cube", "../扉: a/b"):
        bpy.ops.mesh.primitive_cone_add()
        bpy.context.object.name = name
    run_export(tmp_path / "set.json", per_object=True)
    mesh_names_by_file = {path.name: list(read_meshes(path)) for path in tmp_path.iterdir()}
    assert len({name.lower() for name in mesh_names_by_file}) == 3
    assert sorted(mesh_names_by_file.values()) == [["../扉: a/b"], ["Cube"], ["cube"]]


def test_warnings_are_reported(tmp_path, capfd):
    bpy.ops.mesh.primitive_cone_add()
    bpy.context.object.hide_render = True
    run_export(tmp_path / "a.json")
    assert re.search("(Warning|Info): .*Cone", "".join(capfd.readouterr()))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"layout": "postion"}, "Use 'position'"),
        ({"collection": "Colection"}, "unknown collection 'Colection'"),
        ({"up": "Y"}, "forward"),
        ({"scale": 0}, "--scale 0"),
        ({"filepath": "//a.json"}, "not saved"),
        ({"filepath": "a.blend"}, "expected .json or .mpk"),
        ({"filepath": ""}, "filepath is empty"),
    ],
)
def test_failure_raises_and_keeps_the_previous_file(tmp_path, monkeypatch, settings, message):
    monkeypatch.chdir(tmp_path)
    Path("a.json").write_text("previous")
    with pytest.raises(RuntimeError, match=message) as error:
        bpy.ops.export_scene.meshpack(**{"filepath": "a.json", **settings})
    assert "Traceback" not in str(error.value)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["previous"]


def test_manual_lists_every_option_and_choice():
    rows = [
        line
        for line in (requirements.ROOT / "docs/exporting.md").read_text("utf-8").splitlines()
        if line.startswith("| `")
    ]
    for option in (option for option in OPTIONS if option.group in (*EXPORT_GROUPS, "blender")):
        (row,) = (row for row in rows if f"`{option.name}`" in row.split("|")[1])
        assert all(f"`{choice}`" in row for choice in option.choices)


def test_strict_export_with_a_warning_writes_nothing(tmp_path):
    material = bpy.data.objects["Cube"].active_material
    texture_node = material.node_tree.nodes.new("ShaderNodeTexImage")
    texture_node.image = bpy.data.images.new("Missing", 1, 1)
    texture_node.image.source, texture_node.image.filepath = "FILE", str(tmp_path / "missing.png")
    base_color = material.node_tree.nodes["Principled BSDF"].inputs["Base Color"]
    material.node_tree.links.new(texture_node.outputs["Color"], base_color)
    with pytest.raises(RuntimeError, match=r"missing\.png"):
        run_export(tmp_path / "a.json", strict=True)
    assert not list(tmp_path.iterdir())
    assert run_export(tmp_path / "a.json").exists()
