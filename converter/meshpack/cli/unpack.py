"""`meshpack unpack`."""

import argparse
import math
from pathlib import Path

from ..core.diagnostics import UsageError
from ..core.report import Report
from ..pipeline.jobs import unpack_file
from .flags import add_clips_argument, add_lod_argument, add_options, get_option_values


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="FILE", help="An .mpk file, or any input of pack")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT.json", help="The output file"
    )
    parser.add_argument("--clip", metavar="NAME", help="Write static world-space meshes, posed by this clip")
    parser.add_argument("--time", type=float, metavar="SECONDS", help="The time in the clip (default: 0)")
    add_clips_argument(parser)
    add_lod_argument(parser)
    add_options(parser, "scene", "space", "vertices", "diagnostics", "assets", "blender")


def run(args: argparse.Namespace, report: Report) -> None:
    if args.time is not None and (args.clip is None or not math.isfinite(args.time)):
        cause = f"invalid --time {args.time:g}: expected a finite number of seconds, together with --clip"
        raise UsageError(cause, "Pass --clip NAME --time SECONDS", code="invalid-option-value")
    unpack_file(
        args.input,
        args.output,
        get_option_values(args),
        report,
        args.clip,
        args.time or 0.0,
        args.lod,
        args.clips,
    )
