"""Run a directory build: plan it, pack stale sources in workers, and commit their outputs."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from ..core.diagnostics import Diagnostic, MeshpackError
from ..core.filesystem import WRITE_REMEDY, translate_os_errors
from ..core.project_files import BUILD_STATE_DIRECTORY
from ..pipeline.config import Configuration, check_settings
from ..pipeline.outputs import check_inputs_are_preserved, enforce_strict
from ..readers.registry import SOURCE_EXTENSIONS
from .discovery import SourceFile, find_sources
from .file_signature import get_file_signature
from .hash_cache import hash_file
from .jobs import Job, JobResult, JobRunner
from .manifest import AssetRecord
from .planner import BuildPlan, BuildPlanner, BuildState, BuildSummary, hash_settings
from .precedence import is_unusable_source


class ProgressListener(Protocol):
    def report_lock_wait(self, output_directory: Path) -> None:
        """Called when another build holds the lock of `output_directory`."""

    def report_job(self, job: Job, result: JobResult, finished_count: int, job_count: int) -> None:
        """Called after a job's outputs were committed, or were not because of `result.errors`."""


@dataclass(frozen=True)
class DirectoryBuilder:
    inputs: Sequence[Path]
    output_directory: Path
    configuration: Configuration
    job_runner: JobRunner
    listener: ProgressListener
    force: bool = False

    def run_build(self) -> BuildSummary:
        with translate_os_errors(self.output_directory, "write", WRITE_REMEDY):
            if not os.path.exists(self.output_directory / BUILD_STATE_DIRECTORY):
                self._validate_first_build()
            elif summary := self._summarize_if_up_to_date():
                return summary
            with self._lock_output_directory():
                state = BuildState(self.output_directory)
                plan = self._create_plan(state)
                try:
                    self._execute_plan(plan, state)
                finally:
                    plan.summary.add_errors(state.manifest.finalize_build())
                    state.save_caches()
                return plan.summary

    def _create_plan(self, state: BuildState) -> BuildPlan:
        return BuildPlanner(self.inputs, self.configuration, state).create_plan(self.force)

    def _validate_first_build(self) -> None:
        """Validate inputs and settings before creating `output_directory`."""
        discovered = find_sources(self.inputs)
        if not discovered.sources and not discovered.errors:
            cause = f"no source files found: expected the extension {', '.join(SOURCE_EXTENSIONS)}"
            errors = [Diagnostic(cause, "Check the path", file=str(self.inputs[0]), code="no-sources")]
            raise MeshpackError.from_diagnostics([*discovered.unsupported_models, *errors])
        for settings in {self.configuration.resolve_settings(source.path) for source in discovered.sources}:
            check_settings(settings)

    def _summarize_if_up_to_date(self) -> BuildSummary | None:
        """Return None if the build must write. Otherwise it skips the lock and its slow import."""
        with suppress(OSError):  # On Windows, reading fails while another build replaces the manifest.
            state = BuildState(self.output_directory)
            if not self.force and not state.is_dirty:
                plan = self._create_plan(state)
                if not (plan.stale_sources or plan.obsolete_assets or state.is_dirty):
                    return plan.summary
        return None

    @contextmanager
    def _lock_output_directory(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        lock = FileLock(self.output_directory / BUILD_STATE_DIRECTORY / "lock", preserve_lock_file=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            self.listener.report_lock_wait(self.output_directory)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _execute_plan(self, plan: BuildPlan, state: BuildState) -> None:
        for settings in set(plan.stale_sources.values()):
            check_settings(settings)
        for asset_key, source_path in plan.obsolete_assets.items():
            state.manifest.remove_asset(asset_key)
            state.origins.remove_path(asset_key)
            state.hash_cache.remove_entry(source_path)
            plan.summary.removed_sources.append(source_path)
        if plan.stale_sources:
            self._pack_sources(plan, state)

    def _pack_sources(self, plan: BuildPlan, state: BuildState) -> None:
        # The workers of a killed build may still be writing, so every build has a separate directory.
        staging_directory = state.manifest.work_directory / os.urandom(4).hex()
        staging_directory.mkdir(parents=True)
        for source in plan.stale_sources:
            if source.asset_key not in state.manifest.records:
                state.origins.set_path(source.asset_key, source.absolute_path)
        state.save_caches()  # The origins must survive if this process is killed.
        # Largest first, so that the build does not end with one long job on one core.
        sources = sorted(plan.stale_sources, key=_get_file_size, reverse=True)
        jobs = [
            Job(source, plan.stale_sources[source], self.output_directory, staging_directory, index)
            for index, source in enumerate(sources)
        ]
        with closing(self.job_runner.run_jobs(jobs)) as results:
            for finished_count, (job, result) in enumerate(results, 1):
                plan.summary.dependencies += map(str, result.report.inputs)
                if not result.errors:
                    try:
                        _commit_job(job, result, state)
                    except MeshpackError as error:
                        result.errors.extend(error.faults)
                if _can_skip_job(job, result, state):
                    plan.summary.warnings += (
                        replace(error, cause=f"skipped: {error.cause}").with_default_file(job.source.path)
                        for error in result.errors
                    )
                    result = JobResult()
                else:
                    plan.summary.add_result(job.source.path, result.errors)
                self.listener.report_job(job, result, finished_count, len(jobs))


def _can_skip_job(job: Job, result: JobResult, state: BuildState) -> bool:
    """A source that has an output fails instead, because that output would be stale."""
    return (
        bool(result.errors)
        and not job.settings.options.strict
        and job.source.asset_key not in state.manifest.records
        and is_unusable_source(job.source, result.errors)
    )


def _commit_job(job: Job, result: JobResult, state: BuildState) -> None:
    source, report = job.source, result.report
    input_names = sorted({_get_relative_name(source, path) for path in report.inputs})
    input_digests = {
        name: state.hash_cache.get_digest(os.path.join(source.directory, name)) for name in input_names
    }
    settings_hash = hash_settings(job.settings)
    if _has_changed_input(source, result):  # Tested after hashing, so that no write goes undetected.
        cause = "the source or one of its dependencies changed while it was packed"
        report.warn(cause, "Build again", code="input-changed-during-build")
        settings_hash = ""
    enforce_strict(report, job.settings.options.strict)
    check_inputs_are_preserved([job.output_directory / name for name in result.staged_paths], report.inputs)
    with translate_os_errors(job.output_directory / source.asset_key, "write", WRITE_REMEDY):
        staged_paths = _stage_new_textures(job, result) | result.staged_paths
        output_digests = {name: hash_file(path) for name, path in staged_paths.items()}
        for name in set(result.texture_names) - staged_paths.keys():
            output_digests[name] = state.manifest.get_output_digest(name)
        record = AssetRecord(source.name, settings_hash, input_digests, output_digests, len(report.warnings))
        state.manifest.commit_asset(source.asset_key, record, staged_paths)
    state.origins.set_path(source.asset_key, source.absolute_path)


def _stage_new_textures(job: Job, result: JobResult) -> dict[str, Path]:
    """Copy the textures that the output directory lacks. The originals must stay: see `TextureStore`."""
    import shutil

    staged_paths = {}
    for index, name in enumerate(result.texture_names):
        if not os.path.lexists(job.output_directory / name):
            staged_paths[name] = job.staging_directory / f"{job.index}-texture-{index}"
            shutil.copyfile(job.staging_directory / name, staged_paths[name])
    return staged_paths


def _get_file_size(source: SourceFile) -> int:
    signature = get_file_signature(source.path)
    return signature.size if signature else 0


def _has_changed_input(source: SourceFile, result: JobResult) -> bool:
    signatures = filter(None, map(get_file_signature, result.report.inputs))
    return get_file_signature(source.path) != result.source_signature or any(
        signature.is_modified_since(result.start_time_ns) for signature in signatures
    )


def _get_relative_name(source: SourceFile, path: Path) -> str:
    """Return `path` relative to the source's directory, so that it remains valid when both are moved."""
    with suppress(ValueError):
        return path.absolute().relative_to(Path(source.path).parent.absolute()).as_posix()
    path = Path(os.path.realpath(path.parent), path.name)
    with suppress(ValueError):  # Raised for a path on another drive.
        path = Path(os.path.relpath(path, os.path.realpath(source.directory)))
    return path.as_posix()
