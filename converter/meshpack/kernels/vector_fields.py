"""Linear blend skinning and its inverse, for several frames at once.

A vector field has shape (frame_count, 3, point_count), so that each component is contiguous. Matrices have
shape (frame_count, 3, 3 or 4, point_count), with a last dimension of 1 if all points share one.
"""

import numpy as np

from .arrays import Floats, Integers

_MIN_RELATIVE_DETERMINANT = 1e-3
_DAMPING = 1e-2
"""Relative to a matrix's norm. A direction that is scaled by much less is not inverted."""


def blend_matrices(joint_matrices: Floats, joints: Integers, weights: Floats) -> Floats:
    """Blend (frame_count, 3, 4, joint_count) matrices. The other arrays are (slot_count, point_count)."""
    blended: Floats = joint_matrices.take(joints[0], axis=3) * weights[0]
    for slot_joints, slot_weights in zip(joints[1:], weights[1:], strict=True):
        term = joint_matrices.take(slot_joints, axis=3)
        term *= slot_weights
        blended += term
    return blended


def transform_vectors(matrices: Floats, field: Floats) -> Floats:
    result: Floats = matrices[:, :, 0] * field[:, None, 0]
    result += matrices[:, :, 1] * field[:, None, 1]
    result += matrices[:, :, 2] * field[:, None, 2]
    return result


def transform_points(matrices: Floats, field: Floats) -> Floats:
    return transform_vectors(matrices, field) + matrices[:, :, 3]


def normalize_field(field: Floats) -> Floats:
    """Zero vectors remain zero."""
    lengths = np.sqrt(np.einsum("ijk,ijk->ik", field, field))[:, None]
    normalized: Floats = field / np.maximum(lengths, np.float32(1e-30))
    return normalized


def solve_displacements(matrices: Floats, field: Floats) -> Floats:
    """Return the field that `matrices` map to `field`.

    For a nearly singular matrix, return the damped least-squares solution, which has a bounded length.
    """
    columns = [matrices[:, :, axis] for axis in range(3)]
    adjugate_rows = [_cross_fields(columns[axis - 2], columns[axis - 1]) for axis in range(3)]
    determinants = np.broadcast_to((adjugate_rows[0] * columns[0]).sum(axis=1), field[:, 0].shape)
    norms = np.sqrt(np.square(matrices[:, :, :3]).sum(axis=(1, 2)) / 3)
    is_singular = np.abs(determinants) <= _MIN_RELATIVE_DETERMINANT * norms**3
    solution: Floats = np.stack([(row * field).sum(axis=1) for row in adjugate_rows], axis=1)
    solution /= np.where(is_singular, np.float32(1), determinants)[:, None]
    if is_singular.any():
        frames, points = is_singular.nonzero()
        linear = matrices[frames, :, :3, points % matrices.shape[3]].astype(np.float64)
        damping = _DAMPING**2 * np.square(linear).sum(axis=(1, 2), keepdims=True) / 3 + 1e-60
        transposed = linear.swapaxes(1, 2)
        right_sides = transposed @ field[frames, :, points][:, :, None]
        solution[frames, :, points] = np.linalg.solve(transposed @ linear + damping * np.eye(3), right_sides)[
            ..., 0
        ]
    return solution


def _cross_fields(first: Floats, second: Floats) -> Floats:
    components = [
        first[:, axis - 2] * second[:, axis - 1] - first[:, axis - 1] * second[:, axis - 2]
        for axis in range(3)
    ]
    return np.stack(components, axis=1)
