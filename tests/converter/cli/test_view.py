import os
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import PIL.ImageGrab
import pytest

from meshpack import save
from meshpack.model.components import Camera
from meshpack.readers.mpk import read_mpk
from meshpack.render.asset import RenderAsset
from meshpack.render.camera import CameraOptions
from meshpack.render.software.renderer import render_image
from meshpack.render.textures import TextureSet
from meshpack.render.viewer_state import ViewerState
from tests.support import requirements
from tests.support.command import run_meshpack
from tests.support.levels import make_node_scene, make_translation
from tests.support.meshes import make_grid, with_meshes
from tests.support.rendering import (
    get_coverage_mask,
    make_double_sided,
    make_three_solids,
    read_png,
    render_scene,
)
from tests.support.rigs import make_random_character

CAMERA_OPTIONS = CameraOptions(size=(320, 200))
HEADLESS_ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.endswith("DISPLAY")}
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs X11")


@pytest.fixture
def x11_environment(tmp_path):
    """Start an X server with the size of the viewer's window, and yield the environment for its clients."""
    requirements.require_module("wgpu")
    requirements.require_module("glfw")
    requirements.require_tool("xdotool")
    command = [requirements.require_tool("Xvfb"), "-displayfd", "1", "-screen", "0", "320x200x24"]
    command += ["-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            display = f":{server.stdout.readline().strip()}"
            yield HEADLESS_ENVIRONMENT | {
                "DISPLAY": display,
                "XDG_RUNTIME_DIR": str(tmp_path),
                "XDG_SESSION_TYPE": "x11",
            }
        finally:
            server.terminate()


class ViewerProcess:
    def __init__(self, x11_environment, process):
        self.x11_environment, self.process = x11_environment, process

    def send_input(self, *command):
        subprocess.run(["xdotool", *map(str, command)], env=self.x11_environment, check=True, timeout=60)

    def capture_image(self):
        return np.asarray(PIL.ImageGrab.grab(xdisplay=self.x11_environment["DISPLAY"])).astype(int)

    def wait_until(self, predicate):
        deadline = time.monotonic() + 90
        while not predicate(self.capture_image()):
            assert self.process.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)

    def wait_for_image(self, expected):
        self.wait_until(lambda image: (np.abs(image - expected).max(axis=2) > 8).mean() < 0.005)

    def close_window(self):
        self.send_input("key", "Escape")
        stderr = self.process.communicate(timeout=60)[1]
        assert (self.process.returncode, stderr) == (0, "")


@contextmanager
def start_viewer(x11_environment, *arguments):
    command = [sys.executable, "-m", "meshpack", "view", "--size", "320x200", *map(str, arguments)]
    with subprocess.Popen(command, env=x11_environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield ViewerProcess(x11_environment, process)
        finally:
            process.kill()


def make_orbit_renderer(yaw=0, pitch=0, zoom=1):
    def render(draw_list, textures, camera, size):
        return render_image(draw_list, textures, camera.apply_orbit(yaw, pitch).apply_zoom(zoom), size)

    return render


@linux_only
def test_keyboard_input_mouse_input_and_reload(x11_environment, tmp_path):
    path, scene = tmp_path / "a.mpk", make_three_solids()
    save(scene, path, target="d3d", layout="compact")
    with start_viewer(x11_environment, path) as viewer:
        viewer.wait_for_image(render_scene(scene, CAMERA_OPTIONS))
        for command, renderer in [
            ("mousemove 100 100 key Left Left Left Right", make_orbit_renderer(15)),
            ("key Up Up Up Down", make_orbit_renderer(15, zoom=1.21)),
            ("click 5 click 5 click 5 click 4", make_orbit_renderer(15)),
            ("mousedown 1 sleep 0.5 mousemove 200 125 mouseup 1", make_orbit_renderer(-25, 10)),
            ("key Home", make_orbit_renderer()),
        ]:
            viewer.send_input(*command.split())
            viewer.wait_for_image(render_scene(scene, CAMERA_OPTIONS, renderer))

        path.write_bytes(b"corrupt")
        assert viewer.process.stderr.readline().startswith(f"error: {path}")
        viewer.send_input("key", "Right")
        viewer.wait_for_image(render_scene(scene, CAMERA_OPTIONS, make_orbit_renderer(-7.5)))
        save(with_meshes(scene, scene.meshes[1:]), path)
        viewer.wait_for_image(
            render_scene(with_meshes(scene, scene.meshes[1:]), CAMERA_OPTIONS, make_orbit_renderer(-7.5))
        )
        viewer.close_window()


@linux_only
def test_time_flag_starts_paused_and_space_resumes(x11_environment, tmp_path):
    path = tmp_path / "a.mpk"
    save(make_double_sided(make_random_character(3)), path)
    state = ViewerState(
        path, lambda dependencies: RenderAsset(read_mpk(path), TextureSet({})), CAMERA_OPTIONS, "Move"
    )
    draw_list = state.asset.evaluate_pose("Move", 0.17, state.asset.evaluate_pose("Move").packed.bounds)
    expected = render_image(draw_list, state.asset.textures, state.camera, CAMERA_OPTIONS.size).astype(int)
    with start_viewer(x11_environment, path, "--clip", "Move", "--time", 0.17) as viewer:
        viewer.wait_until(
            lambda image: (get_coverage_mask(image) != get_coverage_mask(expected)).mean() < 0.002
        )
        viewer.send_input("mousemove", 100, 100, "key", "space")
        viewer.wait_until(
            lambda image: (get_coverage_mask(image) != get_coverage_mask(expected)).mean() > 0.02
        )
        viewer.close_window()


@linux_only
def test_camera_flag_matches_preview(x11_environment, tmp_path):
    path, quad = tmp_path / "a.mpk", make_grid(2, 2)
    matrices = {"Quad": np.eye(4), "Top": make_translation(0.2, 0.1, 3)}
    save(
        make_node_scene(matrices, cameras={1: Camera(vertical_fov=1, shift=(0.1, 0))}, meshes={0: quad}), path
    )
    run_meshpack("preview", path, "-o", tmp_path / "a.png", "--camera", "Top", "--size", "320x200")
    with start_viewer(x11_environment, path, "--camera", "Top") as viewer:
        viewer.wait_for_image(read_png(tmp_path / "a.png"))
        viewer.send_input("mousemove", 100, 100)
        viewer.close_window()


@linux_only
@pytest.mark.parametrize(
    "opengl_variables", [[], ["__EGL_VENDOR_LIBRARY_FILENAMES"]], ids=["OpenGL only", "none"]
)
def test_missing_driver_suggests_preview(x11_environment, tmp_path, opengl_variables):
    driver_variables = dict.fromkeys(
        ["VK_ICD_FILENAMES", "VK_DRIVER_FILES", *opengl_variables], str(tmp_path / "none.json")
    )
    stderr = run_meshpack("view", "a.mpk", status=1, env=x11_environment | driver_variables).stderr
    assert "no graphics driver" in stderr and "meshpack preview" in stderr


@linux_only
def test_missing_display_suggests_preview(tmp_path):
    requirements.require_module("wgpu")
    requirements.require_module("glfw")
    stderr = run_meshpack(
        "view", "a.mpk", status=1, env=HEADLESS_ENVIRONMENT | {"XDG_RUNTIME_DIR": str(tmp_path)}
    ).stderr
    assert "no display" in stderr and "meshpack preview" in stderr


def test_missing_extra_suggests_preview(tmp_path):
    (tmp_path / "glfw.py").write_text("raise ModuleNotFoundError(name='glfw')")
    stderr = run_meshpack("view", "a.mpk", status=1, cwd=tmp_path).stderr
    assert 'pip install ".[view]"' in stderr and "meshpack preview" in stderr
