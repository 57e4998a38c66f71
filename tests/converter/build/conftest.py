import signal
import subprocess
import sys
import time

import pytest

from meshpack.build.builder import DirectoryBuilder
from meshpack.build.jobs import JobRunner, run_job
from meshpack.pipeline.config import Configuration
from tests.support.assets import write_assets


@pytest.fixture(autouse=True)
def isolated_cache(tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(directory))
    return directory


@pytest.fixture
def input_directory(tmp_path):
    return write_assets(tmp_path / "my assets")


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "built"


class _ErrorCollector:
    def __init__(self):
        self.errors = []

    def report_job(self, job, result, finished_count, job_count):
        self.errors += result.errors


@pytest.fixture
def build_in_process(output_directory, monkeypatch):
    """Build without worker processes. Returns the summary, whose `errors` include those of the jobs."""
    monkeypatch.setattr(JobRunner, "run_jobs", lambda self, jobs: ((job, run_job(job)) for job in jobs))

    def run_build(*inputs, force=False, **options):
        time.sleep(0.03)  # A file newer than the timestamp resolution counts as modified during the build.
        collector = _ErrorCollector()
        configuration = Configuration(options, inputs)
        summary = DirectoryBuilder(
            inputs, output_directory, configuration, JobRunner(1), collector, force
        ).run_build()
        summary.errors += collector.errors
        return summary

    return run_build


@pytest.fixture
def start_pack(tmp_path):
    """Start `meshpack pack` in the background. The returned process writes its output to `log_path`."""
    processes = []
    # A background job of a shell ignores SIGINT, and child processes would inherit that.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)

    def start_process(*arguments):
        log_path = tmp_path / f"{len(processes)}.log"
        with log_path.open("wb") as log:
            command = [sys.executable, "-m", "meshpack", "pack", *map(str, arguments)]
            processes.append(subprocess.Popen(command, stdout=log, stderr=log))
        processes[-1].log_path = log_path
        return processes[-1]

    yield start_process
    signal.signal(signal.SIGINT, previous_handler)
    for process in processes:
        process.kill()
        process.wait()
    for process in processes:
        assert "Traceback" not in process.log_path.read_text()
