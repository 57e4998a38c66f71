import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meshpack.render.software.rasterizer import rasterize_triangles

WIDTH, HEIGHT = 7, 5
SAMPLE_POSITIONS = (96, 32), (224, 96), (32, 160), (160, 224)
"""Direct3D's standard pattern, in 1/256 of a pixel."""

# Multiples of 32 put corners and edges exactly on samples.
coordinates = (
    st.integers(-16, 72).map(lambda eighths: eighths * 32)
    | st.integers(-500, 2300)
    | st.integers(-(10**7), 10**7)
)
corners = st.tuples(coordinates, coordinates, st.integers(1, 100))
triangles = st.tuples(corners, corners, corners)


def compute_signed_area(a, b, c):
    return (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1])


def rasterize_reference(triangle, cull_sign):
    """Test every sample against every edge in exact integer arithmetic."""
    if compute_signed_area(*triangle) == 0 or compute_signed_area(*triangle) * cull_sign < 0:
        return {}
    a, b, c = triangle if compute_signed_area(*triangle) > 0 else triangle[::-1]
    depths = {}
    for row, column, (sample, (x, y)) in itertools.product(
        range(HEIGHT), range(WIDTH), enumerate(SAMPLE_POSITIONS)
    ):
        point = column * 256 + x, row * 256 + y
        edges = [
            (compute_signed_area(p, q, point), (q[1], p[0]) < (p[1], q[0]))
            for p, q in ((b, c), (c, a), (a, b))
        ]
        if all(weight > 0 or (weight == 0 and is_top_or_left) for weight, is_top_or_left in edges):
            weighted_depth = sum(
                weight * corner[2] for (weight, _), corner in zip(edges, (a, b, c), strict=True)
            )
            depths[row * WIDTH + column, sample] = float(
                Fraction(weighted_depth, compute_signed_area(a, b, c))
            )
    return depths


def rasterize_samples(positions, cull_signs, width=WIDTH, height=HEIGHT):
    return [
        ((chunk.triangle_indices[index], chunk.pixel_indices[index], sample), chunk.depths[sample, index])
        for chunk in rasterize_triangles(positions.T, np.array(cull_signs, float), width, height)
        for index, sample in zip(*chunk.depths.T.nonzero(), strict=True)
    ]


@settings(max_examples=300)
@given(st.lists(st.tuples(triangles, st.sampled_from([0, 0, 1, -1])), min_size=1, max_size=3))
def test_coverage_and_depth_match_the_reference(cases):
    positions, cull_signs = zip(*cases, strict=True)
    actual = rasterize_samples(np.array(positions) / (256, 256, 1), cull_signs)
    expected = {
        (index, *key): depth
        for index, case in enumerate(cases)
        for key, depth in rasterize_reference(*case).items()
    }
    assert [key for key, _ in actual] == sorted(expected)
    assert dict(actual) == pytest.approx(expected, rel=1e-4)


@given(st.integers(0, 10**6), st.sampled_from([1e2, 1e5, 1e10]))
def test_triangle_fan_of_any_radius_covers_every_sample_once(seed, radius):
    rng = np.random.default_rng(seed)
    angles = (np.arange(40) + rng.random(40)) * (2 * np.pi / 40)
    outer_vertices = np.c_[np.cos(angles) * radius, np.sin(angles) * radius, np.ones(40)]
    centers = np.tile([*rng.integers(0, 40, 2) / 8, 1], (40, 1))
    actual = rasterize_samples(
        np.stack([centers, outer_vertices, np.roll(outer_vertices, 1, axis=0)], axis=1), [0] * 40
    )
    assert sorted(key[1:] for key, _ in actual) == list(itertools.product(range(WIDTH * HEIGHT), range(4)))


def test_sliver_fragment_count_is_linear_in_its_length():
    sliver = np.array([[[0, 0, 1], [2000, 2000, 1], [2000, 1999, 1]]], float)
    assert (
        1000
        < sum(len(fragments) for fragments in rasterize_triangles(sliver.T, np.zeros(1), 2000, 2000))
        < 6000
    )


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("cull_sign", [0, 1, -1])
def test_non_finite_vertex_produces_no_fragments(value, cull_sign):
    with np.errstate(all="ignore"):
        assert not rasterize_samples(np.array([[[0, 0, 1], [value, 1, 1], [2, 5, 1]]]), [cull_sign])
