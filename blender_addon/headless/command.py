"""Exporting from Blender's command line: the background script, and `blender -c meshpack`."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import bpy

from meshpack.cli.console import run_job
from meshpack.cli.flags import (
    ArgumentParser,
    add_export_output,
    add_options,
    get_option_values,
    parse_arguments,
)
from meshpack.core.diagnostics import UsageError, attach_error_path
from meshpack.core.options import EXPORT_GROUPS
from meshpack.core.presets import create_options
from meshpack.core.progress import report_progress, report_stage
from meshpack.core.report import Report


def run_script(arguments: Sequence[str]) -> int:
    """Run the server or one export for `background.py`, and return the exit status."""
    from meshpack.protocol import SERVE_FLAG

    if SERVE_FLAG in arguments[:1]:
        from .server import serve_requests

        serve_requests()
    return run_command(arguments, "blender --background [IN.blend] --python background.py --")


def run_command(arguments: Sequence[str], program: str = "blender --command meshpack") -> int:
    """Run one export and return the exit status."""
    parser = ArgumentParser(program, description="Export a scene to mesh JSON or .mpk.")
    parser.examples = ("ship.blend -o ship.json", "hero.blend -o hero.mpk --animation --target vulkan")
    parser.add_argument(
        "input", type=Path, nargs="?", metavar="IN.blend", help="Input file (default: the open file)"
    )
    add_export_output(parser)
    add_options(parser, *EXPORT_GROUPS)
    try:
        args = parse_arguments(parser, arguments)
    except SystemExit as exit_request:  # Blender uses the return value as the exit status.
        return int(exit_request.code or 0)
    return run_job(lambda report: _run_export(args, report))


@report_stage("Exporting")
def _run_export(args: argparse.Namespace, report: Report) -> None:
    from ..export import export_scene
    from ..extract.blend_file import open_blend

    options = create_options(get_option_values(args))
    if args.input:
        with attach_error_path(args.input):
            open_blend(
                args.input.absolute(),
                scripts=bool({"-y", "--enable-autoexec"} & set(sys.argv)),
                diagnostics=report,
            )
    elif not bpy.data.filepath and any(argument.lower().endswith(".blend") for argument in sys.argv):
        raise UsageError(
            "the .blend argument follows --python, so the file is not open when the script runs",
            "Pass it before --python: Blender processes its arguments in order",
            code="blend-argument-order",
        )
    with attach_error_path(args.input or bpy.data.filepath):
        export_scene(
            bpy.context, args.output, options, report, per_object=args.per_object, on_progress=report_progress
        )
