import threading

import numpy as np
import pytest

from meshpack.kernels import segments, threads
from meshpack.kernels.threads import map_in_threads


@pytest.fixture(autouse=True)
def use_three_cpus(monkeypatch):
    monkeypatch.setattr(threads, "get_cpu_count", lambda: 3)


def test_items_run_concurrently_and_results_are_in_order():
    barrier = threading.Barrier(3, timeout=300)

    def negate_item(item):
        barrier.wait()
        return -item

    assert list(map_in_threads(negate_item, range(30))) == [-item for item in range(30)]


def test_few_items_are_computed_ahead_and_closing_stops_the_threads():
    thread_count, started_items = threading.active_count(), []
    results = map_in_threads(started_items.append, range(1000))
    next(results)
    results.close()
    assert len(started_items) < 10
    assert threading.active_count() <= thread_count


def test_the_first_exception_is_raised_after_the_preceding_results():
    results = map_in_threads([10, 11].__getitem__, range(20))
    assert (next(results), next(results)) == (10, 11)
    with pytest.raises(IndexError):
        next(results)


def test_threads_use_the_error_mode_of_the_caller():
    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        list(map_in_threads(np.square, [np.full(2, 1e30, np.float32)] * 2))


def test_a_nested_call_starts_no_thread():
    def list_thread_ids(_):
        return {threading.get_ident(), *map_in_threads(lambda _: threading.get_ident(), range(4))}

    assert list(map(len, map_in_threads(list_thread_ids, range(4)))) == [1] * 4


@pytest.mark.parametrize("row_count", [0, 1, 16_384, 16_385, 700_001])
def test_compute_blocks_equals_one_call(row_count):
    values = np.arange(2 * row_count, dtype=np.int32).reshape(-1, 2)
    actual = segments.compute_blocks(lambda block: values[block] * 3, row_count)
    np.testing.assert_array_equal(actual, values * 3, strict=True)
