"""The jobs that a directory build sends to its workers. Only the workers import NumPy."""

import sys
import time
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ..core.cpu import get_cpu_count
from ..core.diagnostics import Diagnostic, MeshpackError
from ..core.project_files import BUILD_TEXTURE_DIRECTORY
from ..core.report import Report
from ..pipeline.config import Settings
from .discovery import SourceFile
from .file_signature import FileSignature, get_file_signature

if TYPE_CHECKING:
    from ..model.material import ImageUse
    from .worker_pool import WorkerPool

_MAX_WINDOWS_WORKERS = 60
"""`WaitForMultipleObjects` accepts 64 handles."""


@dataclass(frozen=True)
class Job:
    source: SourceFile
    settings: Settings
    output_directory: Path
    """Workers only read from it."""
    staging_directory: Path
    """Shared by all jobs of a build."""
    index: int
    """Unique within a build."""


@dataclass(frozen=True)
class JobResult:
    report: Report = field(default_factory=Report)
    errors: list[Diagnostic] = field(default_factory=list)
    staged_paths: dict[str, Path] = field(default_factory=dict)
    """The asset's files other than textures, by path relative to the output directory."""
    texture_names: list[str] = field(default_factory=list)
    """Relative paths of files that exist in the staging directory or in the output directory."""
    start_time_ns: int = 0
    source_signature: FileSignature | None = None
    """At `start_time_ns`."""


def run_job(job: Job) -> JobResult:
    result = JobResult(start_time_ns=time.time_ns(), source_signature=get_file_signature(job.source.path))
    try:
        _stage_asset(job, result)
    except MeshpackError as error:
        result.errors.extend(error.faults)
    except MemoryError:
        remedy = "Reduce --jobs, or split the input"
        result.errors.append(Diagnostic("out of memory", remedy, code="out-of-memory"))
    return result


def _stage_asset(job: Job, result: JobResult) -> None:
    from ..pipeline.convert import save_packed
    from ..pipeline.load import load_and_pack
    from ..pipeline.texture_encoding import TextureEncoding
    from ..pipeline.texture_store import TextureStore

    settings, report, asset_key = job.settings, result.report, job.source.asset_key
    packed = load_and_pack(Path(job.source.path), settings.options, report)
    store = TextureStore(
        job.output_directory / BUILD_TEXTURE_DIRECTORY,
        TextureEncoding(settings.textures, packed.space.uv_origin, settings.max_texture_size),
        report,
        job.staging_directory / BUILD_TEXTURE_DIRECTORY,
    )

    def store_image(use: "ImageUse", data: bytes, extension: str) -> str:
        name = f"{BUILD_TEXTURE_DIRECTORY}/{store.store_texture(use, data, extension)}"
        result.texture_names.append(name)
        return "../" * asset_key.count("/") + name

    # Staged names are short and flat: Windows limits a path to 260 characters by default.
    stem = str(job.index)
    save_packed(
        packed,
        job.staging_directory / (stem if settings.raw else f"{stem}.mpk"),
        report,
        settings.raw,
        store_image,
    )
    result.staged_paths.update({asset_key + path.name.removeprefix(stem): path for path in report.outputs})


class JobRunner:
    """Owns a `WorkerPool` for the duration of a `with` block, and creates it only when there is a job."""

    def __init__(self, max_workers: int | None) -> None:
        self._max_workers = max_workers or _get_default_worker_count()
        self._pool: WorkerPool[Job, JobResult] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.close()

    def run_jobs(self, jobs: Iterable[Job]) -> Generator[tuple[Job, JobResult], None, None]:
        from .worker_pool import WorkerCrash, WorkerPool

        self._pool = self._pool or WorkerPool(run_job, self._max_workers)
        for job, result in self._pool.run_jobs(jobs):
            if isinstance(result, WorkerCrash):
                cause = f"the worker process crashed with exit code {result.exit_code}"
                error = Diagnostic(cause, "If it ran out of memory, reduce --jobs", code="worker-crashed")
                yield job, JobResult(errors=[error])
            else:
                yield job, result


def _get_default_worker_count() -> int:
    return min(get_cpu_count(), _MAX_WINDOWS_WORKERS) if sys.platform == "win32" else get_cpu_count()
