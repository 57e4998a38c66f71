"""`preset` on the export operator."""

import pytest

import blender_addon
from meshpack.readers.mpk import read_mpk
from tests.support.blender import bpy


@pytest.fixture
def export_cube(tmp_path):
    def export_file(**properties):
        assert bpy.ops.export_scene.meshpack(filepath=str(tmp_path / "a.mpk"), **properties) == {"FINISHED"}
        return read_mpk(tmp_path / "a.mpk")

    bpy.ops.mesh.primitive_cube_add()
    blender_addon.register()
    yield export_file
    blender_addon.unregister()


def test_preset_sets_its_options(export_cube):
    packed = export_cube(preset="RELEASE")
    assert packed.is_compressed and packed.layout.strides == (16,) and packed.instances.names == ("", "Cube")


def test_properties_override_the_preset(export_cube):
    packed = export_cube(transforms="HIERARCHY", compress=False, preset="RELEASE")
    assert not packed.is_compressed and packed.layout.strides == (16,) and packed.nodes.names == ("Cube",)
    assert export_cube(compress=True, preset="NONE").is_compressed
