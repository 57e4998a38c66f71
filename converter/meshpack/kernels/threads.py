"""A parallel `map` for functions that mostly run without the GIL: in NumPy, a codec or meshoptimizer."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from ..core.cpu import get_cpu_count

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_NUMPY_THREADS = 4
"""Between NumPy calls a thread holds the GIL, so further threads would mostly wait for it."""
_PENDING_ITEMS_PER_THREAD = 2
_thread_state = threading.local()


def map_in_threads(
    function: Callable[[Item], Result], items: Sequence[Item], max_thread_count: int | None = None
) -> Iterator[Result]:
    """Yield `function(item)` in order. Few results are computed ahead, so a stream uses little memory.

    A nested call runs in the calling thread, because the outer one already occupies the processors.
    """
    thread_count = min(len(items), max_thread_count or len(items), get_cpu_count())
    if thread_count < 2 or hasattr(_thread_state, "is_worker"):
        yield from map(function, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    error_modes = np.geterr()  # A thread does not inherit the caller's `np.errstate`.

    def initialize_thread() -> None:
        _thread_state.is_worker = True
        np.seterr(**error_modes)

    pending: deque[Future[Result]] = deque()
    executor = ThreadPoolExecutor(thread_count, initializer=initialize_thread)
    try:
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) > _PENDING_ITEMS_PER_THREAD * thread_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        executor.shutdown(cancel_futures=True)
