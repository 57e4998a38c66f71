"""The frame time of `meshpack view` while a clip plays, against the same pose paused. Needs no window."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

from meshpack.core.report import Report
from meshpack.readers.mpk import read_mpk
from meshpack.render.asset import RenderAsset
from meshpack.render.camera import CameraOptions
from meshpack.render.textures import load_textures
from meshpack.render.viewer_state import ViewerState

from .harness import MESHPACK, Case, Measurement, Workspace, run_command
from .scene_files import ensure_blend

_CLIP_NAME = "run"
_FRAME_COUNT = 10
_FRAME_INTERVAL_SECONDS = 1 / 60


def list_cases() -> Iterator[Case]:
    yield Case("`view`, a clip playing", "platformer", "paused", _compare_frame_times, 0.8, "ms")


def _compare_frame_times(workspace: Workspace, scene: str) -> Measurement:
    from meshpack.render.gpu.adapter import request_adapter
    from meshpack.render.gpu.renderer import GpuRenderer

    def pack_scene(path: Path) -> None:
        flags = "--animation", "--no-bake-materials"
        run_command(MESHPACK, "pack", ensure_blend(workspace, scene), "-o", path, *flags)

    path = workspace.ensure_input(f"{scene}-animated.mpk", pack_scene)
    packed, camera_options = read_mpk(path), CameraOptions()
    asset = RenderAsset(packed, load_textures(packed, Report(), []))
    state = ViewerState(path, lambda _: asset, camera_options, _CLIP_NAME)
    device = request_adapter().request_device_sync()
    print(f"wgpu device: {device.adapter.info['device']}", file=sys.stderr)
    renderer = GpuRenderer(device, asset)
    target = device.create_texture(
        size=(*camera_options.size, 1), format="rgba8unorm-srgb", usage="RENDER_ATTACHMENT|COPY_SRC"
    )

    def time_frames(is_playing: bool) -> float:
        """Return the mean frame time in milliseconds."""
        state.is_playing = is_playing
        start_time = time.perf_counter()
        for _ in range(_FRAME_COUNT):
            state.advance_time(_FRAME_INTERVAL_SECONDS)
            renderer.render_frame(state.pose, state.viewpoint, target)
            device.queue.read_texture(
                {"texture": target}, {"bytes_per_row": 4}, (1, 1, 1)
            )  # Waits for the GPU.
        return (time.perf_counter() - start_time) * 1000 / _FRAME_COUNT

    return workspace.compare_timers(lambda: time_frames(True), lambda: time_frames(False))
