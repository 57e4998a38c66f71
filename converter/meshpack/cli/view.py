"""`meshpack view`"""

import argparse
from functools import partial
from pathlib import Path

from ..core.extras import make_missing_extra_error
from ..core.report import Report
from ..render.asset import RenderAsset
from ..render.viewer_state import ViewerState
from .console import print_error, print_report
from .render_flags import add_render_arguments, get_camera_options, load_render_asset, resolve_render_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Left, Right or mouse drag: orbit. Up, Down or mouse wheel: zoom. Home: reset the camera. "
        "Space: play or pause. N: next clip. Esc: quit. The file is reloaded when it changes."
    )
    add_render_arguments(parser, clip_help="Animation clip to play; with --time, playback starts paused")


def run(args: argparse.Namespace, report: Report) -> None:
    camera_options = get_camera_options(args)
    try:
        from ..render.gpu.viewer import Viewer
        from ..render.gpu.window import open_window
    except ImportError as error:
        alternative = "use 'meshpack preview', which needs no window"
        raise make_missing_extra_error("the viewer", error.name or "glfw", "view", alternative) from error
    # Open the window first: a missing display is then reported before a slow .blend load.
    with open_window(camera_options.size) as window:
        load_asset = partial(_load_and_print_report, args)
        state = ViewerState(args.input, load_asset, camera_options, args.clip, args.camera)
        if state.node_camera and "size" not in args:
            window.set_size(state.node_camera.compute_image_size(max(camera_options.size)))
        if args.time is not None:
            state.set_time(args.time)
            state.is_playing = False
        Viewer(window, state, on_error=print_error).run_event_loop()


def _load_and_print_report(args: argparse.Namespace, dependencies: list[Path]) -> RenderAsset:
    report = Report()
    try:
        return load_render_asset(args, resolve_render_options(args, report), report)
    finally:
        dependencies += report.inputs
        print_report(report)
