"""Entry points that require a `blender` executable: its command line and its GUI."""

import itertools
import os
import shutil
import subprocess
from contextlib import contextmanager
from zipfile import ZipFile

import pytest

from meshpack import load
from tests.support import requirements
from tests.support.command import run_meshpack
from tests.support.extension import require_blender, run_isolated

BLENDER = require_blender()
SCRIPT = requirements.ROOT / "blender_addon/background.py"


def run_blender(user_directory, *arguments, status=0):
    return run_isolated([BLENDER, *arguments], user_directory, status)


@pytest.fixture(scope="module")
def user_directory(extension_zip, tmp_path_factory):
    """A Blender user directory with the extension installed, and 'scene.blend' with a cube named Crate."""
    user_directory = tmp_path_factory.mktemp("user_directory")
    run_blender(
        user_directory,
        "--command",
        "extension",
        "install-file",
        "--repo=user_default",
        "--enable",
        extension_zip,
    )
    script = f"""import bpy
bpy.data.objects["Cube"].name = "Crate"
bpy.ops.wm.save_as_mainfile(filepath={str(user_directory / "scene.blend")!r})
bpy.context.preferences.view.show_splash = False
bpy.context.preferences.view.filebrowser_display_type = "SCREEN"
bpy.ops.wm.save_userpref()"""
    run_blender(user_directory, "--background", "--python-expr", script)
    return user_directory


def get_checkout_script(*_):
    return SCRIPT


def create_wheel_layout(directory, _):
    """Copy the sources as pip installs them, next to a NumPy that is incompatible with Blender's Python."""
    shutil.copytree(requirements.ROOT / "converter/meshpack", directory / "meshpack")
    shutil.copytree(SCRIPT.parent, directory / "meshpack/blender_addon")
    (directory / "numpy.py").write_text("raise ImportError('built for another Python')")
    return directory / "meshpack/blender_addon/background.py"


def create_extension_layout(directory, extension_zip):
    with ZipFile(extension_zip) as archive:
        archive.extractall(directory)
    return directory / "background.py"


def assert_is_crate(path, vertex_count=24):
    (mesh,) = load(path).meshes
    assert (mesh.name, mesh.vertex_count, mesh.triangle_count) == ("Crate", vertex_count, 12)
    assert abs(mesh.attributes["position"]).tolist() == [[1, 1, 1]] * vertex_count


@pytest.mark.parametrize(
    "prepare_script", [get_checkout_script, create_wheel_layout, create_extension_layout]
)
def test_background_script_without_the_extension(user_directory, extension_zip, tmp_path, prepare_script):
    script = prepare_script(tmp_path / "code", extension_zip)
    flags = [
        "-o",
        "a.json",
        "--normals",
        "vertex",
        "--layout",
        "position,normal",
        "--up",
        "y",
        "--forward",
        "-z",
    ]
    run_blender(tmp_path, "--background", user_directory / "scene.blend", "--python", script, "--", *flags)
    assert_is_crate(tmp_path / "a.json", vertex_count=8)


def test_background_script_writes_mpk_with_only_numpy(user_directory, tmp_path):
    run_blender(
        tmp_path, "--background", "--python", SCRIPT, "--", user_directory / "scene.blend", "-o", "a.mpk"
    )
    assert_is_crate(tmp_path / "a.mpk")


def test_background_script_with_the_extension_installed(user_directory, tmp_path):
    run_blender(
        user_directory, "--background", "scene.blend", "--python", SCRIPT, "--", "-o", tmp_path / "a.json"
    )
    assert_is_crate(tmp_path / "a.json")


@pytest.mark.parametrize(
    "leading_arguments", [["scene.blend", "-c", "meshpack"], ["-c", "meshpack", "scene.blend"]]
)
def test_cli_command_exports_per_object(user_directory, tmp_path, leading_arguments):
    result = run_blender(user_directory, *leading_arguments, "-o", tmp_path / "a.mpk", "--per-object")
    assert_is_crate(tmp_path / "a_Crate.mpk")
    assert "warning" not in result.stderr  # A warning would mean that the bundled meshopt did not load.


@pytest.mark.parametrize(
    "leading_arguments", [["-c", "meshpack"], ["--background", "--python", SCRIPT, "--"]]
)
@pytest.mark.parametrize(("flags", "status"), [(["missing.blend"], 1), (["--no-such-flag"], 2)])
def test_failure_sets_the_exit_status(user_directory, tmp_path, leading_arguments, flags, status):
    assert (
        "error: "
        in run_blender(
            user_directory, *leading_arguments, *flags, "-o", tmp_path / "a.json", status=status
        ).stderr
    )
    assert not list(tmp_path.iterdir())


def test_blend_argument_after_the_script_is_a_usage_error(user_directory, tmp_path):
    arguments = ["--background", "--python", SCRIPT, user_directory / "scene.blend", "--", "-o", "a.json"]
    assert "before --python" in run_blender(tmp_path, *arguments, status=2).stderr


def test_meshpack_export_with_blender_executable(user_directory, tmp_path):
    result = run_meshpack(
        "export", user_directory / "scene.blend", "-o", tmp_path / "a.mpk", "--blender", BLENDER
    )
    assert_is_crate(tmp_path / "a.mpk")
    assert "Blender" not in result.stdout + result.stderr


@contextmanager
def start_process(*command, **popen_options):
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, text=True, **popen_options
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


# Prints the open editor types every 0.2 s, so that the test can poll instead of sleeping.
EDITOR_LOGGER_SCRIPT = """import bpy
def print_editors():
    areas = bpy.context.window_manager.windows[0].screen.areas
    print("editors", *(area.type for area in areas), flush=True)
    return 0.2
bpy.app.timers.register(print_editors, first_interval=1)"""


def test_export_through_the_file_menu(user_directory, tmp_path):
    """Open File > Export > meshpack, select the binary format, type a name without extension, and export."""
    blend_path = shutil.copy(user_directory / "scene.blend", tmp_path)
    xvfb_command = [
        requirements.require_tool("Xvfb"),
        "-displayfd",
        1,
        "-screen",
        0,
        "1280x800x24",
        "-nolisten",
        "tcp",
    ]
    with start_process(*xvfb_command) as xvfb:
        environment = os.environ | {
            "DISPLAY": f":{xvfb.stdout.readline().strip()}",
            "BLENDER_USER_RESOURCES": str(user_directory),
        }
        environment.pop("WAYLAND_DISPLAY", None)
        blender_command = [
            BLENDER,
            "--window-geometry",
            0,
            0,
            1280,
            800,
            blend_path,
            "--python-expr",
            EDITOR_LOGGER_SCRIPT,
        ]
        with start_process(*blender_command, env=environment) as blender:

            def wait_for_editor(editor):
                for line in itertools.islice(blender.stdout, 600):
                    if editor in line:
                        return
                pytest.fail(f"{editor} did not open")

            def send_input(editor, *xdotool_commands):
                for xdotool_command in xdotool_commands:
                    subprocess.run(
                        [requirements.require_tool("xdotool"), *xdotool_command.split()],
                        env=environment,
                        check=True,
                    )
                    for _ in range(4):
                        wait_for_editor(editor)

            wait_for_editor("VIEW_3D")
            send_input("VIEW_3D", "mousemove 40 14", "mousemove 45 14", "click 1", "key e", "key Up")
            send_input(
                "FILE_BROWSER", "key Return", "mousemove 1195 115", "mousemove 1200 115", "click 1", "key b"
            )
            send_input(
                "FILE_BROWSER",
                "mousemove 600 756",
                "mousemove 605 756",
                "click 1",
                "type crate",
                "key Return",
            )
            send_input("FILE_BROWSER", "mousemove 1195 756", "mousemove 1200 756")
            send_input("VIEW_3D", "click 1")
    assert_is_crate(tmp_path / "crate.mpk")
