"""`meshpack addon`: builds the extension zip and prints its path."""

import argparse
from pathlib import Path

from ..core.report import Report
from ..extension import ZIP_NAME, build_extension_zip, download_wheels
from ..pipeline.outputs import Output, commit_outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    output_help = "The output directory (default: the working directory)"
    parser.add_argument("-o", "--output", type=Path, default=Path(), metavar="DIR", help=output_help)
    wheels_help = "Do not download wheels. The add-on is then slower, and cannot optimize triangle order"
    parser.add_argument("--no-wheels", action="store_true", help=wheels_help)


def run(args: argparse.Namespace, report: Report) -> None:
    path = args.output / ZIP_NAME
    commit_outputs([Output(path, [build_extension_zip({} if args.no_wheels else download_wheels())])], report)
    report.notes.append(str(path))
