"""Affine matrices, and their conversion to and from translation, rotation and scale."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Doubles, Floats, Integers, Mask


def compose_matrices(translation: Doubles, rotation: Doubles, scale: Doubles) -> Doubles:
    """Return (..., 4, 4) matrices. Quaternions (x, y, z, w) are normalized; zero is the identity."""
    lengths = np.linalg.norm(rotation, axis=-1, keepdims=True)
    x, y, z, w = np.moveaxis(rotation / np.where(lengths > 0, lengths, 1), -1, 0)
    elements = [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w),
                2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w),
                2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)]  # fmt: skip
    matrices = np.zeros((*x.shape, 4, 4))
    matrices[..., :3, :3] = np.stack(elements, axis=-1).reshape(*x.shape, 3, 3) * scale[..., None, :]
    matrices[..., :3, 3] = translation
    matrices[..., 3, 3] = 1
    return matrices


def decompose_matrices(matrices: Doubles) -> tuple[Doubles, Doubles, Doubles]:
    """Return the translation, rotation and scale of (n, 4, 4) consecutive animation samples.

    Shear is dropped, and a reflection negates the X scale. An axis with zero scale takes its direction from
    the nearest sample that has none.
    """
    linear = matrices[:, :3, :3]
    scale = np.linalg.norm(linear, axis=1)
    scale[compute_determinants(matrices) < 0, 0] *= -1
    is_zero = np.abs(scale) <= 1e-9 * np.abs(scale).max()
    axes = linear / np.where(is_zero, np.inf, scale)[:, None, :]
    if (is_singular := is_zero.any(axis=1)).any():
        nearest = np.eye(3) if is_singular.all() else axes[find_nearest_true(~is_singular)][is_singular]
        left, _, right = np.linalg.svd(axes[is_singular] + 1e-6 * nearest * is_zero[is_singular][:, None, :])
        left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
        axes[is_singular] = left @ right
    return matrices[:, :3, 3], _convert_to_quaternions(axes), scale


def accumulate_parent_matrices(matrices: Doubles, parents: NDArray[np.int32]) -> None:
    """Convert (..., n, 4, 4) local `matrices` to world space in place. Parents precede their children."""
    for child, parent in enumerate(parents.tolist()):
        if parent >= 0:
            matrices[..., child, :, :] = matrices[..., parent, :, :] @ matrices[..., child, :, :]


def compute_determinants(matrices: Doubles) -> Doubles:
    """Return the determinants of the upper-left 3x3 blocks of `matrices`."""
    (a, b, c), (d, e, f), (g, h, i) = np.moveaxis(matrices[..., :3, :3], (-2, -1), (0, 1))
    return np.asarray(a * (e * i - f * h) + b * (f * g - d * i) + c * (d * h - e * g))


def compute_cofactors(matrices: Doubles) -> Doubles:
    """Return the (..., 3, 3) cofactor matrices: the inverse transpose times the determinant."""
    (a, b, c), (d, e, f), (g, h, i) = np.moveaxis(matrices[..., :3, :3], (-2, -1), (0, 1))
    cofactors = np.array([[e * i - f * h, f * g - d * i, d * h - e * g],
                          [c * h - b * i, a * i - c * g, b * g - a * h],
                          [b * f - c * e, c * d - a * f, a * e - b * d]])  # fmt: skip
    return np.moveaxis(cofactors, (0, 1), (-2, -1))


def expand_affine(matrices: NDArray[Any]) -> NDArray[Any]:
    """Append the row (0, 0, 0, 1) to (n, 3, 4) `matrices`."""
    expanded = np.tile(np.eye(4, dtype=matrices.dtype), (len(matrices), 1, 1))
    expanded[:, :3] = matrices
    return expanded


def apply_affine(matrix: Doubles, points: Floats | Doubles) -> Doubles:
    """Apply one (3 or 4, 4) `matrix` to (..., 3) `points`."""
    linear, translation = matrix[:3, :3], matrix[:3, 3]
    transformed: Doubles = points @ linear.T + translation
    return transformed


def transform_bounds(bounds: NDArray[Any], matrices: NDArray[Any]) -> Doubles:
    """Return the (2, n, 3) axis-aligned boxes around the boxes `bounds` after their affine `matrices`."""
    terms = matrices[:, :3, :3] * bounds[:, :, None, :].astype(np.float64)
    boxes: Doubles = np.array([terms.min(axis=0), terms.max(axis=0)]).sum(axis=3) + matrices[:, :3, 3]
    return boxes


def find_nearest_true(mask: Mask) -> Integers:
    """Return the index of the nearest true element for each element of `mask`, which has at least one."""
    indices = np.flatnonzero(mask)
    return indices[np.searchsorted((indices[1:] + indices[:-1]) / 2, np.arange(len(mask)))]


def align_quaternion_signs(rotations: Doubles) -> Doubles:
    """Negate (n, 4) quaternions as needed so that consecutive ones interpolate along the shorter arc."""
    is_opposite = np.einsum("ij,ij->i", rotations[1:], rotations[:-1]) < 0
    signs: Doubles = np.cumprod([1.0, *np.where(is_opposite, -1.0, 1.0)])
    return rotations * signs[:, None]


def _convert_to_quaternions(rotations: Doubles) -> Doubles:
    """Each candidate row is a multiple of the quaternion; the longest is the most accurate."""
    (a, b, c), (d, e, f), (g, h, i) = rotations.transpose(1, 2, 0)
    candidates = np.array([[1 + a - e - i, b + d, c + g, h - f],
                           [b + d, 1 - a + e - i, f + h, c - g],
                           [c + g, f + h, 1 - a - e + i, d - b],
                           [h - f, c - g, d - b, 1 + a + e + i]])  # fmt: skip
    rows = candidates[candidates.diagonal().argmax(axis=1), :, np.arange(len(rotations))]
    quaternions: Doubles = rows / np.copysign(np.linalg.norm(rows, axis=1), rows[:, 3])[:, None]
    return quaternions
