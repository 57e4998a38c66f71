"""The arguments shared by `preview` and `view`: the input, the camera and the clip."""

import argparse
import math
import re
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path

from ..core.diagnostics import UsageError, attach_error_path
from ..core.options import Options
from ..core.report import Report
from ..packing.lods.select import select_lod
from ..pipeline.config import resolve_settings
from ..pipeline.load import load_packed
from ..pipeline.outputs import enforce_strict
from ..render.asset import RenderAsset, override_base_color
from ..render.camera import CameraOptions
from ..render.textures import load_textures
from .flags import add_clips_argument, add_lod_argument, add_options, get_option_values

MAX_IMAGE_DIMENSION = 8192
_ORBIT_ARGUMENTS = ("fov", "yaw", "pitch", "zoom", "eye", "look_at")


def add_render_arguments(parser: argparse.ArgumentParser, clip_help: str) -> None:
    parser.add_argument(
        "input", type=Path, metavar="FILE", help="An .mpk file, or any other input, which is packed in memory"
    )
    parser.add_argument(
        "--texture", type=Path, metavar="IMAGE", help="Override the base color of every material"
    )
    parser.add_argument("--clip", metavar="NAME", help=clip_help)
    add_clips_argument(parser)
    parser.add_argument(
        "--time", type=_make_float_parser(), metavar="SECONDS", help="Time within the clip (default: 0)"
    )
    add_lod_argument(parser)
    _add_camera_arguments(parser)
    add_options(parser)


def get_camera_options(args: argparse.Namespace) -> CameraOptions:
    if args.time is not None and args.clip is None:
        raise UsageError(f"--time {args.time:g} requires --clip", "Add --clip NAME", code="time-without-clip")
    values = {field.name: getattr(args, field.name) for field in fields(CameraOptions) if field.name in args}
    if "eye" in values and values.keys() & {"yaw", "pitch"}:
        cause = "--eye cannot be combined with --yaw or --pitch: it determines both angles"
        raise UsageError(cause, "Remove --yaw and --pitch", code="conflicting-camera-options")
    if args.camera is not None and (flags := [name for name in _ORBIT_ARGUMENTS if name in args]):
        cause = f"--camera cannot be combined with --{flags[0].replace('_', '-')}: it determines the view"
        raise UsageError(cause, "Remove one of the two flags", code="conflicting-camera-options")
    return CameraOptions(**values)


def resolve_render_options(args: argparse.Namespace, report: Report, uses_nodes: bool = False) -> Options:
    # A .blend file has clips only if it is read with --animation, so --clip implies it.
    implied_flags: dict[str, object] = {} if args.clip is None and args.clips is None else {"animation": True}
    if uses_nodes or args.camera is not None:
        implied_flags["transforms"] = "hierarchy"
    return resolve_settings(args.input, implied_flags | get_option_values(args), report).options


def load_render_asset(
    args: argparse.Namespace, options: Options, report: Report, keeps_levels: bool = False
) -> RenderAsset:
    """Load the level that `--lod` selects, or every level if `keeps_levels` is true."""
    packed = load_packed(args.input, replace(options, lods=max(options.lods, args.lod)), report)
    if args.texture:
        packed = override_base_color(packed, args.texture)
    with attach_error_path(args.input):
        if args.clips is not None:
            from ..pipeline.clip_library import bind_clip_library

            packed = replace(packed, rig=bind_clip_library(packed, args.clips, options, report))
        packed = packed if keeps_levels else select_lod(packed, args.lod)
        asset = RenderAsset(packed, load_textures(packed, report, report.inputs))
        enforce_strict(report, options.strict)
    return asset


def _add_camera_arguments(parser: argparse.ArgumentParser) -> None:
    defaults = CameraOptions()
    group = parser.add_argument_group("camera", argument_default=argparse.SUPPRESS)
    group.add_argument(
        "--camera", default=None, metavar="NAME", help="Render through this exported camera object"
    )
    size_help = "Image size in pixels (default: {}x{})".format(*defaults.size)
    group.add_argument("--size", type=_parse_size, metavar="WxH", help=size_help)
    for name, parse_angle, description in (
        ("fov", _make_float_parser(1, 170), "Vertical field of view"),
        ("yaw", _make_float_parser(), "Azimuth: 0 is the front view, 90 the right, 180 the back"),
        ("pitch", _make_float_parser(-90, 90), "Elevation: 90 is the top view"),
    ):
        angle_help = f"{description} (default: {getattr(defaults, name):g})"
        group.add_argument(f"--{name}", type=parse_angle, metavar="DEGREES", help=angle_help)
    group.add_argument(
        "--zoom", type=_make_float_parser(1e-3, 1e6), metavar="FACTOR", help="Divides the camera's distance"
    )
    for name, description in ("eye", "Camera position"), ("look-at", "Point at the center of the image"):
        group.add_argument(
            f"--{name}",
            type=_make_float_parser(-1e38, 1e38),
            nargs=3,
            metavar=("X", "Y", "Z"),
            help=f"{description}, in the packed file's coordinates",
        )


def _make_float_parser(minimum: float = -math.inf, maximum: float = math.inf) -> Callable[[str], float]:
    expected = f"a number from {minimum:g} to {maximum:g}" if math.isfinite(minimum) else "a finite number"

    def parse_float(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not (math.isfinite(value) and minimum <= value <= maximum):
            raise argparse.ArgumentTypeError(f"invalid value {text!r}: expected {expected}")
        return value

    return parse_float


def _parse_size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,9})[xX]([0-9]{1,9})", text)
    if not match or not all(1 <= int(dimension) <= MAX_IMAGE_DIMENSION for dimension in match.groups()):
        raise argparse.ArgumentTypeError(
            f"invalid value {text!r}: expected WIDTHxHEIGHT, each from 1 to {MAX_IMAGE_DIMENSION} pixels"
        )
    return int(match[1]), int(match[2])
