"""The streaming factorization is compared with the singular value decomposition of all frames."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meshpack.kernels.low_rank import NEGLIGIBLE_ERROR, LowRankApproximator

POINT_COUNT = 20


def generate_fields(rng, frame_count, decay, rank=30):
    weights = rng.normal(size=(frame_count, rank)) * 100 * decay ** np.arange(rank)
    return np.tensordot(weights, rng.normal(size=(rank, 3, POINT_COUNT)), 1).astype(np.float32)


def factorize_fields(fields, max_rank=64, block_size=7, secondary_fields=None, fixed_errors=None):
    secondary_fields = fields[:, :, :0] if secondary_fields is None else secondary_fields
    fixed_errors = np.zeros(len(fields)) if fixed_errors is None else fixed_errors
    approximator = LowRankApproximator(fields.shape[2], secondary_fields.shape[2], max_rank)
    for start in range(0, len(fields), block_size):
        block = slice(start, start + block_size)
        approximator.append_frames(fields[block], secondary_fields[block], fixed_errors[block])
    return approximator.factorize()


def measure_errors(fields, weights, components):
    return np.linalg.norm(fields - np.tensordot(weights, components, 1), axis=1).max(axis=1)


def find_rank_reference(fields, tolerance):
    left, values, right = np.linalg.svd(fields.reshape(len(fields), -1).astype(float), full_matrices=False)
    weights, components = left * values, right.reshape(-1, *fields.shape[1:])
    return next(
        rank
        for rank in range(len(values) + 1)
        if measure_errors(fields, weights[:, :rank], components[:rank]).max() <= tolerance
    )


@settings(max_examples=20)
@given(st.integers(0, 10_000), st.integers(1, 80), st.integers(1, 32), st.floats(0.05, 0.8))
def test_rank_is_that_of_the_singular_value_decomposition(seed, frame_count, block_size, decay):
    fields = generate_fields(np.random.default_rng(seed), frame_count, decay)
    result = factorize_fields(fields, block_size=block_size)
    errors = measure_errors(fields, result.weights, result.components)
    assert (errors <= result.errors + 1e-3).all()
    assert result.errors.max() <= 1
    margin = 3 * NEGLIGIBLE_ERROR
    assert find_rank_reference(fields, 1 + margin) <= len(result.components)
    assert len(result.components) <= find_rank_reference(fields, 1 - margin)


def test_errors_remain_upper_bounds_at_the_maximum_rank():
    fields = generate_fields(np.random.default_rng(0), 100, 0.7)
    result = factorize_fields(fields, max_rank=4)
    errors = measure_errors(fields, result.weights, result.components)
    assert len(result.components) == 4
    assert (errors <= result.errors + 1e-3).all()
    assert 1 < result.errors.max() < 1.5 * errors.max()


def test_frames_within_the_tolerance_need_no_component():
    fields = generate_fields(np.random.default_rng(0), 10, 0.9)
    fields *= 0.99 / np.linalg.norm(fields, axis=1).max()
    result = factorize_fields(fields)
    assert (result.weights.shape, result.errors.max()) == ((10, 0), pytest.approx(0.99))


def test_fixed_error_does_not_raise_the_rank():
    fields = generate_fields(np.random.default_rng(0), 40, 0.5)
    result = factorize_fields(fields, fixed_errors=np.eye(40)[3] * 5)
    assert len(result.components) == len(factorize_fields(fields).components)
    assert np.flatnonzero(result.errors > 1).tolist() == [3]


def test_secondary_components_are_the_least_squares_fit():
    rng = np.random.default_rng(0)
    secondary_fields = rng.normal(size=(50, 3, 5)).astype(np.float32)
    result = factorize_fields(generate_fields(rng, 50, 1, rank=3), secondary_fields=secondary_fields)
    expected = np.linalg.lstsq(result.weights, secondary_fields.reshape(50, -1), rcond=None)[0]
    assert np.allclose(result.secondary_components.reshape(3, -1), expected, atol=1e-7)


def test_memory_does_not_grow_with_frames_times_points():
    rng = np.random.default_rng(0)
    approximator = LowRankApproximator(1000, 0, max_rank=4)
    components = rng.standard_normal((14, 3, 1000), np.float32)  # More than the basis can hold.
    tracemalloc.start()
    try:
        for _ in range(300):
            fields = np.tensordot(rng.standard_normal((4, 14), np.float32), components, 1)
            approximator.append_frames(fields, fields[:, :, :0], np.zeros(4))
        approximator.factorize()
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 300 * fields.nbytes / 5
