"""`meshpack pack` into a directory: progress output and the summary."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from ..build.builder import DirectoryBuilder
from ..build.jobs import Job, JobResult, JobRunner
from ..build.planner import BuildSummary
from ..build.result import BuildResult
from ..core.diagnostics import MeshpackError
from ..core.progress import report_progress, report_stage
from ..core.project_files import BUILD_MANIFEST_PATH
from ..core.report import Report
from ..pipeline.config import Configuration
from .console import EXIT_FAILURE, print_error, print_report, print_status


def pack_directory(
    args: argparse.Namespace, job_runner: JobRunner, configuration: Configuration, report: Report
) -> BuildResult:
    output_directory = Path(args.output)
    printer, force = _ProgressPrinter(prints_notes=not args.is_rebuild), args.force and not args.is_rebuild
    builder = DirectoryBuilder(args.inputs, output_directory, configuration, job_runner, printer, force)
    with report_stage(f"Building {output_directory}"):
        summary = builder.run_build()
    print_error(MeshpackError.from_diagnostics(summary.errors))
    report.warnings += summary.warnings
    report.notes += _format_summary(summary, output_directory, args.is_rebuild)
    if args.depfile and not summary.failed_paths:
        from ..build.depfile import write_depfile

        dependencies = [*map(Path, dict.fromkeys(summary.dependencies)), *configuration.files_read]
        write_depfile(args.depfile, [output_directory / BUILD_MANIFEST_PATH], dependencies, report)
        (output_directory / BUILD_MANIFEST_PATH).touch()
    return BuildResult(
        EXIT_FAILURE if summary.failed_paths else 0, summary.dependencies, summary.should_retry
    )


def _format_summary(summary: BuildSummary, output_directory: Path, is_rebuild: bool) -> list[str]:
    """A rebuild of `--watch` reports only changes."""
    if is_rebuild and not (summary.packed_count or summary.removed_sources or summary.failed_paths):
        return []
    superseded = [f"{path} (same output as {owner})" for path, owner in summary.superseded_paths.items()]
    paths_by_label = {
        "skipped (not mesh JSON)": [] if is_rebuild else summary.unrelated_json_paths,
        "skipped": [] if is_rebuild else superseded,
        "removed the output of": summary.removed_sources,
        "failed": sorted(summary.failed_paths),
    }
    lines = [f"{label}: {path}" for label, paths in paths_by_label.items() for path in paths]
    counts = f"{summary.packed_count:,} packed, {summary.up_to_date_count:,} up to date"
    return [*lines, f"{output_directory}: {counts}, {len(summary.failed_paths):,} failed"]


@dataclass(frozen=True)
class _ProgressPrinter:
    prints_notes: bool

    def report_lock_wait(self, output_directory: Path) -> None:
        print_status(f"waiting for another build of {output_directory}")

    def report_job(self, job: Job, result: JobResult, finished_count: int, job_count: int) -> None:
        path = job.source.path
        report_progress(finished_count / job_count)
        print_status(f"[{finished_count:{len(str(job_count))}}/{job_count}] {path}")
        notes = [f"{path}: {note}" for note in result.report.notes if self.prints_notes and not result.errors]
        print_report(
            Report(
                notes=notes, warnings=[warning.with_default_file(path) for warning in result.report.warnings]
            )
        )
        print_error(MeshpackError.from_diagnostics(error.with_default_file(path) for error in result.errors))
