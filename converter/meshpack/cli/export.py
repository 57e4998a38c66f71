"""`meshpack export`: a Blender child process reads the scene, and this process writes it."""

import argparse
from pathlib import Path

from ..core.report import Report
from ..pipeline.config import Configuration
from ..readers.registry import prefetch_input
from .flags import add_export_output, add_options, get_option_values


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="IN.blend", help="The Blender or glTF file to export")
    add_export_output(parser)
    add_options(parser)


def run(args: argparse.Namespace, report: Report) -> None:
    flags = get_option_values(args)
    with prefetch_input(args.input, Configuration(flags).resolve_settings(args.input).options):
        from ..pipeline.jobs import export_file

        export_file(args.input, args.output, flags, report, args.per_object)
