"""Skinning of vector fields is compared with one matrix product per point."""

import numpy as np
import pytest

from meshpack.kernels.vector_fields import blend_matrices, solve_displacements, transform_points


def test_blended_transform_matches_weighted_sum():
    rng = np.random.default_rng(0)
    matrices, points = rng.random((2, 3, 4, 5), np.float32), rng.random((2, 3, 6), np.float32)
    joints, weights = rng.integers(5, size=(4, 6)), rng.random((4, 6), np.float32)
    actual = transform_points(blend_matrices(matrices, joints, weights), points)
    for frame, point in np.ndindex(2, 6):
        expected = sum(
            weight * matrices[frame, :, :, joint] @ [*points[frame, :, point], 1]
            for joint, weight in zip(joints[:, point], weights[:, point], strict=True)
        )
        assert np.allclose(actual[frame, :, point], expected)


@pytest.mark.parametrize("matrix_count", [1, 6])
@pytest.mark.parametrize("scales", [(1, 2, -3), (1, 2, 0), (1, 0, 0), (0, 0, 0), (1e-3, 1e-3, 1e-3)])
def test_displacements_match_pseudoinverse(scales, matrix_count):
    rng = np.random.default_rng(0)
    linear = np.linalg.qr(rng.normal(size=(2, matrix_count, 3, 3)))[0] * scales
    field = rng.random((2, 3, 6), np.float32)
    actual = solve_displacements(np.moveaxis(linear, 1, 3).astype(np.float32), field)
    for frame, point in np.ndindex(2, 6):
        expected = np.linalg.pinv(linear[frame, point % matrix_count]) @ field[frame, :, point]
        assert np.allclose(actual[frame, :, point], expected, rtol=1e-3, atol=1e-6)
