"""A parallel `map` for functions that hold the GIL, such as text parsers. It forks, so no input is copied."""

import os
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import IO, Any, TypeVar

from .cpu import get_cpu_count

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_PROCESS_COUNT = 8
_MIN_ITEMS_PER_PROCESS = 8
_BATCH_ITEM_COUNT = 256
"""Limits the results that are computed ahead, and lets one byte identify an item."""

_may_fork = ContextVar("may_fork", default=False)


@contextmanager
def allow_forking() -> Iterator[None]:
    """Only a program that knows all of its threads can fork safely, so the Python API never does."""
    token = _may_fork.set(sys.platform == "linux")
    try:
        yield
    finally:
        _may_fork.reset(token)


def map_in_processes(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield `function(item)` in order. `function` has no side effects, and takes milliseconds per item.

    An item that failed in any process is repeated here, so exceptions are raised as by `map`.
    """
    for start in range(0, len(items), _BATCH_ITEM_COUNT):
        batch = items[start : start + _BATCH_ITEM_COUNT]
        process_count = min(len(batch) // _MIN_ITEMS_PER_PROCESS, get_cpu_count(), _MAX_PROCESS_COUNT)
        is_parallel = process_count > 1 and _may_fork.get()
        results = _compute_in_processes(function, batch, process_count) if is_parallel else {}
        for index, item in enumerate(batch):
            yield results.pop(index) if index in results else function(item)


def _compute_in_processes(
    function: Callable[[Item], Result], items: Sequence[Item], process_count: int
) -> dict[int, Result]:
    """Return the successful results by item index. This process is one of the `process_count`."""
    from tempfile import TemporaryFile

    results: dict[int, Result] = {}
    with suppress(OSError), ExitStack() as stack:  # A resource limit can prevent a fork.
        queue, queue_input = os.pipe()
        stack.callback(os.close, queue)
        os.write(queue_input, bytes(range(len(items))))
        os.close(queue_input)

        def compute_results() -> Iterator[tuple[int, Result]]:
            try:
                while indices := os.read(queue, 1):
                    yield indices[0], function(items[indices[0]])
            finally:
                os.read(queue, len(items))  # After an exception, the empty queue stops the other processes.

        files = [stack.enter_context(TemporaryFile()) for _ in range(1, process_count)]
        with ExitStack() as children:
            for file in files:
                children.callback(os.waitpid, _fork_writer(compute_results(), file), 0)
            with suppress(Exception):
                results.update(compute_results())
        for file in files:
            results.update(_load_values(file))
    return results


def _fork_writer(values: Iterator[object], file: IO[bytes]) -> int:
    """Start a child process that pickles `values` to `file`, and return its process ID."""
    assert sys.platform == "linux"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # The child uses no lock of another thread.
        if process_id := os.fork():
            return process_id
        try:
            for value in values:
                pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
            file.flush()
        finally:
            os._exit(0)  # Without the parent's cleanup and buffered output, and without a traceback.


def _load_values(file: IO[bytes]) -> Iterator[Any]:
    """The last value is truncated if the child process failed."""
    file.seek(0)
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(file)
