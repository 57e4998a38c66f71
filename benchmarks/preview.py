"""`meshpack preview` against a process that renders the same image with wgpu on lavapipe."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image

import meshpack
from meshpack.model.builder import build_scene
from meshpack.model.material import BLENDED, Image, Material, RenderState, Texture
from meshpack.model.mesh import Mesh, Submesh

from .harness import MESHPACK, Case, Measurement, Workspace, create_process_timer, run_command
from .scene_files import ensure_mpk

_OVERDRAW_CAMERA_FLAGS = "--look-at", 0, 0, 0, "--eye", 0, -1, 0


def list_cases() -> Iterator[Case]:
    yield Case("`preview`", "smooth", "wgpu", _compare_scene, 0.5)
    for scene, render_state in ("overdraw-opaque", RenderState()), ("overdraw-blended", BLENDED):
        yield Case("`preview`", scene, "wgpu", partial(_compare_overdraw, render_state), 1)


def _compare_scene(workspace: Workspace, scene: str) -> Measurement:
    return _compare_with_wgpu(workspace, ensure_mpk(workspace, scene))


def _compare_overdraw(render_state: RenderState, workspace: Workspace, scene: str) -> Measurement:
    path = workspace.ensure_input(f"{scene}.mpk", partial(_save_fullscreen_triangles, render_state))
    return _compare_with_wgpu(workspace, path, *_OVERDRAW_CAMERA_FLAGS)


def _compare_with_wgpu(workspace: Workspace, input_path: Path, *flags: object) -> Measurement:
    arguments = input_path, "-o", workspace.get_output_path("preview.png"), *flags
    peer_command = sys.executable, "-m", "benchmarks.wgpu_preview", *arguments
    print(f"wgpu device: {run_command(*peer_command).strip()}", file=sys.stderr)
    return workspace.compare_timers(
        create_process_timer(MESHPACK, "preview", *arguments), create_process_timer(*peer_command)
    )


def _save_fullscreen_triangles(render_state: RenderState, path: Path) -> None:
    """Save three textured triangles in back-to-front order, so the depth test rejects no fragment."""
    image_path = path.with_suffix(".png")
    PIL.Image.effect_mandelbrot((512, 512), (-2, -1.5, 1, 1.5), 50).save(image_path)
    texture = Texture("base_color", Image(image_path.name, image_path))
    material = Material(base_color=(1, 0.8, 0.6, 0.5), render_state=render_state, textures=(texture,))
    positions = np.array(
        [[x, y, z] for y in (0.02, 0.01, 0) for x, z in ((-3, -1), (3, -1), (0, 2))], np.float32
    )
    attributes = {"position": positions, "uv": positions[:, ::2] * 3}
    mesh = Mesh("Triangles", attributes, np.arange(9, dtype=np.uint32), (Submesh(0, 9, material),))
    meshpack.save(build_scene([mesh]), path)
