"""`meshpack codegen`."""

import argparse
from pathlib import Path

from ..codegen import TEMPLATES, generate_code, read_loader_source
from ..codegen.js_loader import read_js_loader_source
from ..codegen.names import DEFAULT_NAME
from ..core.report import Report
from ..pipeline.jobs import resolve_layout
from ..pipeline.outputs import Output, commit_outputs
from .console import write_result
from .flags import add_options, get_option_values

_LOADERS = {"loader": read_loader_source, "loader-js": read_js_loader_source}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    languages = [*TEMPLATES, *_LOADERS]
    parser.add_argument("file", type=Path, nargs="?", metavar="FILE", help="The file whose layout is used")
    parser.add_argument(
        "--lang", required=True, type=str.lower, choices=languages, metavar="LANG", help=", ".join(languages)
    )
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", help="The output file (default: stdout)")
    parser.add_argument(
        "--name", default=DEFAULT_NAME, help=f"The prefix of generated identifiers (default: {DEFAULT_NAME})"
    )
    add_options(parser, "vertices", "scene", "diagnostics", "assets", "blender")


def run(args: argparse.Namespace, report: Report) -> None:
    if args.lang in _LOADERS:
        report.inputs += filter(None, [args.file])
        code = _LOADERS[args.lang]()
    else:
        code = generate_code(resolve_layout(args.file, get_option_values(args), report), args.lang, args.name)
    report.notes.clear()  # stdout must contain only code.
    if args.output:
        commit_outputs([Output(args.output, [code.encode()])], report)
    else:
        write_result(code)
