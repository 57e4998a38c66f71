"""Quantization of unit vectors and skin weights."""

import math

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats
from .vectors import normalize_vectors

_MAX_SNORM16 = 32767


def encode_octahedral(normals: Floats) -> Floats:
    """Map (n, 3) directions to (n, 2) values from -1 to 1 (Cigolle et al., 2014)."""
    x, y, z = normalize_vectors(normals).T
    l1_norm = np.abs(x) + np.abs(y) + np.abs(z)
    fold = np.maximum(-z, 0)
    encoded: Floats = np.column_stack([(axis + np.copysign(fold, axis)) / l1_norm for axis in (x, y)])
    return encoded


def decode_octahedral(encoded: Floats) -> Floats:
    x, y = encoded.T
    z = 1 - np.abs(x) - np.abs(y)
    fold = np.maximum(-z, 0)
    return normalize_vectors(
        np.column_stack([*(axis - np.where(axis >= 0, fold, -fold) for axis in (x, y)), z])
    )


def quantize_weights(weights: Floats, max_code: float) -> Floats:
    """Round (n, k) `weights` to multiples of 1 / `max_code` that sum to 1, by largest remainder."""
    totals = weights.sum(axis=1, keepdims=True, dtype=np.float64)
    scaled = np.where(totals > 0, weights / np.where(totals > 0, totals, 1), np.eye(1, weights.shape[1]))
    scaled *= max_code
    codes = np.floor(scaled)
    ranks = (codes - scaled).argsort(axis=1, kind="stable").argsort(axis=1)
    codes += ranks < np.rint(max_code - codes.sum(axis=1, keepdims=True))
    quantized: Floats = (codes / max_code).astype(np.float32)
    return quantized


def quantize_normals(normals: Floats, bits: int) -> Floats:
    """Round (n, 3) directions to `bits` bits for each octahedral component, on exact snorm16 values."""
    max_code = 2 ** (bits - 1) - 1
    codes = np.rint(encode_octahedral(normals) * max_code).astype(np.int16)
    expanded = expand_snorm(codes, get_snorm_factor(bits)).astype(np.float32)
    return decode_octahedral(expanded / np.float32(_MAX_SNORM16))


def get_snorm_factor(bits: int) -> int:
    """Return the 16.16 fixed-point ratio of the largest snorm16 code to the largest code of `bits` bits."""
    return round(65536 * _MAX_SNORM16 / ((1 << bits - 1) - 1))


def expand_snorm(codes: NDArray[np.int16], factor: int) -> NDArray[np.int16]:
    """Multiply `codes` by the 16.16 fixed-point `factor`, and round."""
    return ((codes.astype(np.int64) * factor + 0x8000) >> 16).astype(np.int16)


def round_to_binary_grid(values: Floats, max_step: float) -> Floats:
    """Round to multiples of the largest power of 2 that is at most `max_step`. No result is -0.0."""
    step = math.ldexp(0.5, math.frexp(max_step)[1])
    rounded: Floats = (np.rint(values.astype(np.float64) / step) * step + 0).astype(np.float32)
    return rounded
