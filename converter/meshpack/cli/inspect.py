"""`meshpack inspect`."""

import argparse
from pathlib import Path

from ..analysis.describe import format_description
from ..analysis.overview import format_overview
from ..core.report import Report
from ..pipeline.jobs import inspect_file
from .console import write_result
from .flags import add_options, get_option_values


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input", type=Path, metavar="FILE", help="An .mpk file, or a source to pack in memory"
    )
    parser.add_argument("--json", action="store_true", help="Print the complete description as JSON")
    add_options(parser)


def run(args: argparse.Namespace, report: Report) -> None:
    packed, sizes = inspect_file(args.input, get_option_values(args), report)
    if args.json:
        report.notes.clear()  # stdout must contain only JSON.
    write_result(format_description(packed, sizes) if args.json else format_overview(packed, sizes))
