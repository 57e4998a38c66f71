import os
import tempfile
from contextlib import closing

import pytest

from meshpack.build.worker_pool import WorkerCrash, WorkerPool


def test_crash_fails_only_the_current_job():
    jobs = ["1", "__import__('os')._exit(7)", "2", "__import__('os')._exit(8)", "3"]
    with closing(WorkerPool(eval, 2)) as pool:
        assert dict(pool.run_jobs(jobs)) == dict(
            zip(jobs, [1, WorkerCrash(7), 2, WorkerCrash(8), 3], strict=True)
        )


def test_workers_are_started_on_demand_and_reused():
    job = "__import__('os').getpid()"
    with closing(WorkerPool(eval, 2)) as pool:
        initial_pids, later_pids = ({pid for _, pid in pool.run_jobs([job] * count)} for count in (1, 6))
    assert initial_pids < later_pids
    assert len(later_pids - {os.getpid()}) == 2


@pytest.mark.parametrize(
    "last_statement", ["0", "__import__('os')._exit(1)", "__import__('time').sleep(600)"]
)
def test_temporary_files_of_idle_crashed_and_terminated_workers_are_deleted(
    tmp_path, monkeypatch, last_statement
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    create_directory = "__import__('tempfile').mkdtemp()"
    with closing(WorkerPool(eval, 1)) as pool:
        results = pool.run_jobs([create_directory, last_statement])
        _, directory = next(results)
        assert directory.startswith(str(tmp_path))
        if "sleep" not in last_statement:
            next(results)
        results.close()
    assert list(tmp_path.iterdir()) == []
