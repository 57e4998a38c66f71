"""`meshpack pack`: one file to an output file, or any number of files and directories to a directory."""

# ruff: noqa: PTH110, PTH112 (`Path.exists` and `Path.is_dir` raise for an overlong or inaccessible path)

import argparse
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..build.result import BuildResult, has_transient_error
from ..core.diagnostics import MeshpackError, UsageError
from ..core.options import MAX_TEXTURE_SIZE, RAW, TEXTURES
from ..core.report import Report
from ..core.resources import PACKAGE_DIRECTORY
from ..pipeline.config import Configuration
from ..pipeline.outputs import Output
from ..readers.registry import SOURCE_EXTENSIONS, is_packed_file, prefetch_input
from .console import EXIT_FAILURE, print_error, print_report, print_status, write_result
from .flags import add_option, add_options

_PackJob = Callable[[Configuration, Report], BuildResult]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help=f"A directory, or a file: {', '.join(SOURCE_EXTENSIONS)}",
    )
    parser.add_argument("-o", "--output", required=True, metavar="OUT", help="The output file or directory")
    file_group = parser.add_argument_group("output files", argument_default=argparse.SUPPRESS)
    add_option(file_group, RAW)
    add_option(file_group, TEXTURES)
    add_option(file_group, MAX_TEXTURE_SIZE)
    add_options(parser)
    add_build_flag = parser.add_argument_group("asset builds").add_argument
    add_build_flag("--force", action="store_true", help="Also pack the assets that are up to date")
    add_build_flag("--watch", action="store_true", help="Rebuild when an input changes, until Ctrl-C")
    add_build_flag("-j", "--jobs", type=int, metavar="N", help="Worker process count (default: one per core)")
    add_build_flag("--depfile", type=Path, metavar="FILE", help="Write dependencies for Make or Ninja")
    add_build_flag("--cmake-module", action=_PrintCmakeModule, nargs=0, help="Print the CMake module's path")


class _PrintCmakeModule(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        write_result(os.fsencode((PACKAGE_DIRECTORY / "build" / "Meshpack.cmake").as_posix()) + b"\n")
        parser.exit()


def run(args: argparse.Namespace, report: Report) -> int:
    _check_arguments(args)
    args.is_rebuild = False
    if _is_directory_build(args):
        from ..build.jobs import JobRunner
        from .pack_directory import pack_directory

        with JobRunner(args.jobs) as job_runner:
            return _run_pack_job(args, report, partial(pack_directory, args, job_runner))
    if not args.watch:
        return _run_pack_job(args, report, partial(_pack_single_file, args))
    from ..readers.blend import Blender

    with Blender():  # One Blender process serves all rebuilds.
        return _run_pack_job(args, report, partial(_pack_single_file, args))


def _check_arguments(args: argparse.Namespace) -> None:
    if args.jobs is not None and args.jobs < 1:
        cause = f"invalid --jobs {args.jobs}: expected an integer >= 1"
        raise UsageError(cause, "Correct the value", code="invalid-option-value")
    if not args.output:
        cause = "invalid --output '': expected a file or directory path"
        raise UsageError(cause, "Correct the value", code="invalid-option-value")
    for path in args.inputs:
        # Among several inputs, a missing one fails only its asset.
        if not os.path.exists(path) and (len(args.inputs) == 1 or args.watch):
            cause = "cannot read: no such file or directory"
            raise MeshpackError(cause, "Check the path", file=path, code="read-failed")


def _is_directory_build(args: argparse.Namespace) -> bool:
    if os.path.isdir(args.output) or args.output.endswith(("/", os.sep)):
        return True
    if len(args.inputs) == 1 and not os.path.isdir(args.inputs[0]):
        return False
    if is_packed_file(Path(args.output)) or os.path.exists(args.output):
        cause = "invalid --output: several inputs, or an input directory, require an output directory"
        raise UsageError(cause, "Specify a directory", file=args.output, code="output-is-not-a-directory")
    return True


def _pack_single_file(args: argparse.Namespace, configuration: Configuration, report: Report) -> BuildResult:
    def create_depfile_output(targets: Sequence[Path]) -> Output:
        from ..build.depfile import create_depfile

        return create_depfile(args.depfile, targets, report.inputs, report)

    create_output = create_depfile_output if args.depfile else None
    source = args.inputs[0]
    with prefetch_input(source, configuration.resolve_settings(source).options):
        from ..pipeline.jobs import pack_file

        pack_file(source, Path(args.output), configuration, report, create_output)
    if args.is_rebuild:
        del report.notes[:-1]  # The last note is the summary.
    return BuildResult()


def _run_pack_job(args: argparse.Namespace, report: Report, job: _PackJob) -> int:
    """Run `job` once or, with --watch, after every change. Return the exit status."""
    if not args.watch:
        return job(Configuration(vars(args), args.inputs), report).exit_status
    from ..build.watch import watch_inputs

    watch_inputs(args.inputs, partial(_run_watched_job, args, job))
    return 0


def _run_watched_job(args: argparse.Namespace, job: _PackJob) -> BuildResult:
    configuration, report = Configuration(vars(args), args.inputs), Report()
    try:
        result = job(configuration, report)
        print_report(report)
    except MeshpackError as error:
        print_report(Report(warnings=report.warnings))
        print_error(error)
        result = BuildResult(EXIT_FAILURE, should_retry=has_transient_error(error.faults))
    if not args.is_rebuild:
        print_status("watching for changes; press Ctrl-C to stop")
    args.is_rebuild = True
    dependencies = [*result.dependencies, *map(str, report.inputs), *configuration.files]
    return replace(result, dependencies=dependencies)
