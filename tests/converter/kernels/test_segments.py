"""Segment operations against per-segment Python loops."""

from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from meshpack.kernels.segments import compute_offsets, compute_segment_bounds, gather_ranges, split_batches
from meshpack.kernels.vectors import multiply_segments, normalize_vectors
from tests.support.strategies import rngs

segment_counts = st.lists(st.sampled_from([0, 1, 3, 200]), max_size=6)


@given(rngs, segment_counts)
def test_gather_ranges_equals_concatenated_slices(rng, counts):
    values, starts = rng.random((400, 2)), rng.choice([0, 1, 4, 200], len(counts))
    expected = [
        row for start, count in zip(starts, counts, strict=True) for row in values[start:][:count].tolist()
    ]
    assert gather_ranges(values, starts, np.array(counts, np.intp)).tolist() == expected


@given(rngs, segment_counts)
def test_segment_bounds_are_zero_for_empty_segments(rng, counts):
    offsets = compute_offsets(counts)
    values = rng.normal(size=(offsets[-1], 3))
    segments = [values[start:end] if end > start else np.zeros((1, 3)) for start, end in pairwise(offsets)]
    expected = [[reduce(segment, axis=0).tolist() for segment in segments] for reduce in (np.min, np.max)]
    assert compute_segment_bounds(values, offsets).tolist() == expected


@given(rngs, segment_counts)
def test_each_segment_is_multiplied_by_its_matrix(rng, counts):
    offsets = compute_offsets(counts)
    vectors, matrices = rng.random((offsets[-1], 3), np.float32), rng.random((len(counts), 3, 3), np.float32)
    expected = np.einsum("ni,nij->nj", vectors, matrices.repeat(np.diff(offsets), axis=0))
    np.testing.assert_allclose(multiply_segments(vectors, matrices, offsets), expected, atol=1e-5)


@given(segment_counts)
def test_batches_cover_all_segments_within_the_row_limit(counts):
    batches = split_batches(compute_offsets(counts), 4)
    assert [count for batch in batches for count in counts[batch]] == counts
    assert all(sum(counts[batch]) <= 4 or len(counts[batch]) == 1 for batch in batches)


def test_normalization_handles_the_limits_of_float32():
    vectors = np.array([[1e-30, 0, 0], [0, 3e38, 0], [0, 0, 0]], np.float32)
    assert normalize_vectors(vectors).tolist() == np.eye(3).tolist()
