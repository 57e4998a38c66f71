"""A pool of worker processes. A worker runs one job at a time, so a crash fails only that job."""

import _thread
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Generic, TypeVar

JobT = TypeVar("JobT")
ResultT = TypeVar("ResultT")

_SHUTDOWN_TIMEOUT_SECONDS = 5


@dataclass(frozen=True)
class WorkerCrash:
    exit_code: int | None


@dataclass(frozen=True)
class _Worker:
    process: BaseProcess
    temporary_directory: str
    """Contains the worker's temporary files. The pool deletes it, because a killed worker cannot."""


class WorkerPool(Generic[JobT, ResultT]):
    """Up to `max_workers` processes, started on demand. Each keeps its Blender process until `close`."""

    def __init__(self, run_job: Callable[[JobT], ResultT], max_workers: int) -> None:
        self._run_job, self._max_workers = run_job, max_workers
        self._workers: dict[Connection, _Worker] = {}

    def run_jobs(self, jobs: Iterable[JobT]) -> Iterator[tuple[JobT, ResultT | WorkerCrash]]:
        """Yield (job, result) in order of completion."""
        pending = deque(jobs)
        running: dict[Connection, JobT] = {}
        try:
            self._dispatch_jobs(pending, running)
            while running:
                ready = wait(list(running))
                finished = [
                    (running.pop(pipe), self._receive_result(pipe)) for pipe in list(running) if pipe in ready
                ]
                self._dispatch_jobs(pending, running)
                yield from finished
        finally:
            if running:
                for pipe in running.keys() & self._workers.keys():
                    self._workers[pipe].process.terminate()
                self.close()

    def close(self) -> None:
        for pipe in self._workers:
            pipe.close()  # An idle worker exits at end of file, after it has stopped its Blender process.
        for pipe in list(self._workers):
            self._stop_worker(pipe)

    def _dispatch_jobs(self, pending: deque[JobT], running: dict[Connection, JobT]) -> None:
        idle = [pipe for pipe in self._workers if pipe not in running]
        while pending and len(running) < self._max_workers:
            pipe = idle.pop(0) if idle else self._start_worker()
            if self._workers[pipe].process.exitcode is not None:
                self._stop_worker(pipe)
                pipe = self._start_worker()
            running[pipe] = pending.popleft()
            with suppress(OSError):  # `_receive_result` reports a closed pipe as a crash.
                pipe.send(running[pipe])

    def _start_worker(self) -> Connection:
        context = multiprocessing.get_context("spawn")  # Available on every platform, and safe with threads.
        parent_pipe, child_pipe = context.Pipe()
        directory = tempfile.mkdtemp(prefix="meshpack-")
        process = context.Process(
            target=_serve_jobs, args=(self._run_job, child_pipe, directory), daemon=True
        )
        with _set_inherited_state():
            process.start()
        child_pipe.close()
        self._workers[parent_pipe] = _Worker(process, directory)
        return parent_pipe

    def _receive_result(self, pipe: Connection) -> ResultT | WorkerCrash:
        try:
            result: ResultT = pipe.recv()
        except (EOFError, OSError):
            return WorkerCrash(self._stop_worker(pipe))
        return result

    def _stop_worker(self, pipe: Connection) -> int | None:
        """Return the worker's exit code."""
        worker = self._workers.pop(pipe)
        pipe.close()
        worker.process.join(_SHUTDOWN_TIMEOUT_SECONDS)
        worker.process.kill()
        worker.process.join()
        _delete_directory(worker.temporary_directory)
        return worker.process.exitcode


def _delete_directory(directory: str) -> None:
    """Retry, because on Windows a killed worker's Blender process keeps its log open until it exits."""
    deadline = time.monotonic() + _SHUTDOWN_TIMEOUT_SECONDS
    shutil.rmtree(directory, ignore_errors=True)
    while os.path.exists(directory) and time.monotonic() < deadline:
        time.sleep(0.05)
        shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def _set_inherited_state() -> Iterator[None]:
    """Make a child process ignore SIGINT, and omit the working directory from `sys.path`, from its start."""
    previous_safe_path = os.environ.get("PYTHONSAFEPATH", "")  # Python treats an empty value as unset.
    os.environ["PYTHONSAFEPATH"] = "1"
    previous_handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)
        os.environ["PYTHONSAFEPATH"] = previous_safe_path


def _serve_jobs(run_job: Callable[[JobT], ResultT], pipe: Connection, temporary_directory: str) -> None:
    from ..readers.blend import Blender

    tempfile.tempdir = temporary_directory
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        with Blender(), suppress(EOFError, ConnectionError):
            while True:
                pipe.send(run_job(pipe.recv()))
    finally:  # The parent may have been killed.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        shutil.rmtree(temporary_directory, ignore_errors=True)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    if sys.platform == "win32":  # There `os.kill` terminates the process without running the handler.
        _thread.interrupt_main(signal.SIGTERM)
    else:
        os.kill(os.getpid(), signal.SIGTERM)
