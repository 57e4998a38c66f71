"""Shader-style operations on component-major float32 arrays."""

import numpy as np

from ...kernels.arrays import Floats

EPSILON = np.float32(1e-35)
"""Prevents division by zero."""
NEXT, PREVIOUS = [1, 2, 0], [2, 0, 1]
"""Cyclic permutations of three components or corners."""


def dot_vectors(a: Floats, b: Floats) -> Floats:
    """Reduce two (..., 3, n) arrays to (..., n) dot products."""
    products: Floats = np.einsum("...ij,...ij->...j", a, b)
    return products


def cross_vectors(a: Floats, b: Floats) -> Floats:
    return a[NEXT] * b[PREVIOUS] - a[PREVIOUS] * b[NEXT]


def normalize_vectors(vectors: Floats) -> Floats:
    """Scale (..., 3, n) `vectors` to unit length. Zero vectors remain zero."""
    return np.divide(vectors, np.sqrt(dot_vectors(vectors, vectors) + EPSILON)[..., None, :])


def saturate_values(values: Floats) -> Floats:
    """Clamp `values` to [0, 1]. Unlike `np.clip`, this maps NaN to 0."""
    clamped: Floats = np.fmin(np.fmax(values, 0), 1)
    return clamped
