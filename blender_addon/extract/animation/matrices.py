"""Operations on (..., 4, 4) affine matrices that tolerate zero scale and Blender's float32 rounding."""

import numpy as np
from numpy.typing import NDArray

from meshpack.kernels.arrays import Doubles, Floats
from meshpack.kernels.matrices import compute_cofactors, compute_determinants, find_nearest_true

from .time_series import REST_ROW, TimeSeries

_LINEAR_TOLERANCE, _TRANSLATION_TOLERANCE = 2e-5, 2e-6
"""The rounding error of Blender's matrices, relative to their largest elements."""


def invert_affine(matrices: Doubles) -> Doubles:
    """Return the inverses. If any matrix is singular, use the pseudoinverse of the linear components."""
    linear = matrices[..., :3, :3]
    inverses = np.zeros_like(matrices)
    if is_invertible(matrices).all():  # Cofactors are faster than LAPACK for many small matrices.
        determinants = compute_determinants(matrices)[..., None, None]
        inverses[..., :3, :3] = compute_cofactors(linear).swapaxes(-1, -2) / determinants
    else:
        inverses[..., :3, :3] = np.linalg.pinv(linear, 1e-7)
    inverses[..., :3, 3:] = -inverses[..., :3, :3] @ matrices[..., :3, 3:]
    inverses[..., 3, 3] = 1
    return inverses


def is_invertible(matrices: Doubles) -> NDArray[np.bool_]:
    """Return whether each determinant is significant relative to the largest scale in `matrices`."""
    max_scale = np.abs(matrices[..., :3, :3]).max()
    return np.asarray(np.abs(compute_determinants(matrices)) > 1e-12 * max_scale**3)


def compute_relative_matrices(matrices: Doubles, parent_matrices: Doubles) -> Doubles:
    """Return the (row_count, 4, 4) time series `matrices` in the space of `parent_matrices`."""
    relative: Doubles = invert_affine(parent_matrices) @ matrices
    # Under a zero-scale parent any local transform is correct, so reuse that of the nearest valid sample.
    if (is_valid := is_invertible(parent_matrices)).any():
        relative = relative[find_nearest_true(is_valid)]
    return relative


def has_sign_change(determinants: Doubles) -> bool:
    """Ignore negative `determinants` that are within rounding of 0."""
    return bool(determinants.min() < -1e-6 * determinants.max() < 0)


def select_bind_row(matrices: Doubles) -> int:
    """Return `REST_ROW`, or the row with the largest determinant if the rest matrix is nearly singular."""
    determinants = np.abs(compute_determinants(matrices))
    return REST_ROW if determinants[REST_ROW] >= 1e-4 * determinants.max() else int(determinants.argmax())


def select_bind_matrix(world_matrices: TimeSeries) -> Doubles:
    """Return the (4, 4) matrix in the row of `select_bind_row`."""
    matrix: Doubles = world_matrices.values[select_bind_row(world_matrices.values)]
    return matrix


def are_matrices_close(actual: Doubles, expected: Doubles) -> bool:
    errors, magnitudes = np.abs(actual - expected), np.abs(expected)
    max_scale = magnitudes[..., :3, :3].max()
    max_translation = magnitudes[..., :3, 3].max() + min(max_scale, 1)
    return bool(
        errors[..., :3, :3].max() <= _LINEAR_TOLERANCE * max_scale
        and errors[..., :3, 3].max() <= _TRANSLATION_TOLERANCE * max_translation
    )


def compare_matrices(actual: Doubles, expected: Doubles) -> NDArray[np.bool_]:
    """Return whether each matrix is within rounding of `expected`, relative to its largest element."""
    errors, magnitudes = np.abs(actual - expected), np.abs(expected)
    max_scales = magnitudes[..., :3, :3].max(axis=(-2, -1))
    max_translations = magnitudes[..., :3, 3].max(axis=-1) + np.maximum(max_scales, 1)
    return np.asarray(
        (errors[..., :3, :3].max(axis=(-2, -1)) <= _LINEAR_TOLERANCE * max_scales)
        & (errors[..., :3, 3].max(axis=-1) <= _LINEAR_TOLERANCE * max_translations)
    )


def convert_to_meters(matrices: Floats | Doubles, meters_per_unit: float) -> Doubles:
    """Scale only the translations, so that the scene's unit scale does not become a joint scale."""
    converted = np.array(matrices, np.float64)
    converted[..., :3, 3] *= meters_per_unit
    return converted
