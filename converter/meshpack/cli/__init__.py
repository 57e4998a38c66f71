"""The `meshpack` command. A subcommand is a module with `add_arguments(parser)` and `run(args, report)`."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from importlib import import_module
from typing import NoReturn

from .. import __version__
from ..core.processes import allow_forking
from ..core.progress import report_stage
from ..core.report import Report
from .console import run_job
from .examples import EXAMPLES
from .flags import ArgumentParser, parse_arguments

COMMANDS = {
    "export": "Export a .blend, glTF, FBX or other input file to mesh JSON or .mpk",
    "validate": "Validate input or .mpk files",
    "pack": "Pack .blend, mesh JSON, glTF, FBX, OBJ and other files, or directories of them, into .mpk",
    "unpack": "Convert an .mpk file to mesh JSON",
    "inspect": "Print a file's layout, draws, bounds, sizes and vertex cache efficiency",
    "codegen": "Generate structs, input layouts, shader inputs and loaders",
    "preview": "Render a file to a PNG image, without a GPU",
    "view": "Render a file in an interactive window",
    "addon": "Build the Blender extension zip",
}


def main(arguments: Sequence[str]) -> int:
    """Run one command. Return 0 for success, 1 for invalid input, or 2 for invalid usage."""
    description = "Convert Blender meshes to vertex buffers, index buffers and draw tables."
    parser = ArgumentParser("meshpack", description=description)
    parser.examples = (f"pack {EXAMPLES['pack'][0]}", f"preview {EXAMPLES['preview'][0]}", "pack --help")
    parser.add_argument("--version", action="version", version=f"meshpack {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    command_name = arguments[0] if arguments and arguments[0] in COMMANDS else None
    for name in [command_name] if command_name else COMMANDS:
        subparser = subparsers.add_parser(name, help=COMMANDS[name], description=f"{COMMANDS[name]}.")
        subparser.examples = EXAMPLES[name]
        if command_name:  # Import only the requested command: start-up time dominates a small job.
            module = import_module(f".{name}", __name__)
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    args = parse_arguments(parser, arguments)
    return run_job(
        partial(_run_command, args, is_interactive=command_name == "view" or vars(args).get("watch", False))
    )


def _run_command(args: argparse.Namespace, report: Report, is_interactive: bool) -> int | None:
    """The outer stage covers the intervals between a command's named stages."""
    with nullcontext() if is_interactive else report_stage("Processing"):
        exit_status: int | None = args.run(args, report)
    return exit_status


def run() -> NoReturn:
    # The matrices are small, and starting the BLAS thread pool takes longer than packing a small file.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with allow_forking():
        exit_status = main(sys.argv[1:])
    gc.freeze()  # Skips the garbage collections of interpreter shutdown.
    sys.exit(exit_status)
