"""The extension zip, installed in a subprocess that uses this environment's bpy."""

import json
import sys
from pathlib import Path

import pytest

from tests.support import requirements
from tests.support.command import run_meshpack
from tests.support.extension import run_isolated

bpy = requirements.require_module("bpy")

INSTALL_AND_EXPORT_SCRIPT = """
import json, os, sys, sysconfig
import bpy, addon_utils, numpy

bpy.ops.extensions.package_install_files(filepath=sys.argv[1], repo="user_default", enable_on_install=True)
sys.path.remove(sysconfig.get_path("purelib"))  # As in a stock Blender, only NumPy remains importable.

bpy.ops.mesh.primitive_monkey_add(location=(3, 0, 0))
bpy.data.objects["Suzanne"].keyframe_insert("location", frame=1)
bpy.data.objects["Suzanne"].location.z = 1
bpy.data.objects["Suzanne"].keyframe_insert("location", frame=5)
bpy.context.scene.frame_set(1)
bpy.ops.wm.save_as_mainfile(filepath=os.path.abspath("scene.blend"))
bpy.ops.export_scene.meshpack(filepath="//static.json")
bpy.ops.export_scene.meshpack(filepath="//animated.mpk", target="D3D", animation=True)

results = {"policy_warnings": addon_utils._extensions_warnings_get()}
results["module_paths"] = {name: getattr(module, "__file__", None) for name, module in sys.modules.items()}
addon_utils.disable("bl_ext.user_default.meshpack")
results["types_after_disable"] = [name for name in dir(bpy.types) if "meshpack" in name.lower()]
addon_utils.enable("bl_ext.user_default.meshpack")
results["status_after_enable"] = list(bpy.ops.export_scene.meshpack(filepath="//reenabled.json"))
with open("results.json", "w") as file:
    json.dump(results, file)
"""


@pytest.fixture(scope="module")
def user_directory(extension_zip, tmp_path_factory):
    """A Blender user directory that contains the installed extension and its exports of a small scene."""
    user_directory = tmp_path_factory.mktemp("user_directory")
    run_isolated([sys.executable, "-c", INSTALL_AND_EXPORT_SCRIPT, extension_zip], user_directory)
    return user_directory


@pytest.fixture(scope="module")
def results(user_directory):
    return json.loads((user_directory / "results.json").read_text())


def test_zip_passes_blender_validation(extension_zip, tmp_path):
    validator_path = Path(bpy.utils.system_resource("SCRIPTS"), "addons_core/bl_pkg/cli/blender_ext.py")
    assert (
        "Success"
        in run_isolated([sys.executable, validator_path, "validate", extension_zip], tmp_path).stdout
    )


def test_extension_causes_no_policy_warnings(results):
    assert results["policy_warnings"] == {}
    assert "meshpack" not in results["module_paths"]


def test_native_modules_load_from_the_bundled_wheels(results, user_directory):
    assert all(
        Path(results["module_paths"][name]).is_relative_to(user_directory) for name in ("orjson", "meshopt")
    )


def test_extension_can_be_disabled_and_enabled(results):
    assert results["types_after_disable"] == []
    assert results["status_after_enable"] == ["FINISHED"]


@pytest.mark.parametrize(
    ("name", "flags"), [("static.json", []), ("animated.mpk", ["--target=d3d", "--animation"])]
)
def test_operator_output_equals_cli_output(user_directory, tmp_path, name, flags):
    run_meshpack("export", user_directory / "scene.blend", "-o", tmp_path / name, *flags)
    assert (user_directory / name).read_bytes() == (tmp_path / name).read_bytes()
