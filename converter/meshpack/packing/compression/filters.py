"""Reversible filters that turn quantized values into small integers, and bytes into codec input."""

import numpy as np
from numpy.typing import NDArray

from ...kernels.arrays import Bytes, Floats, Integers
from ...kernels.quantize import expand_snorm, get_snorm_factor
from ...kernels.segments import compute_offsets

Words = NDArray[np.uint32]

_MANTISSA_BIAS = 0x808000
"""Mantissas from -32,768 to 32,767 differ only in the low 16 bits of a word."""
_MAX_MANTISSA = 1 << 22
_EXPONENT_BIAS = 127
_MAX_EXPONENT = 100
_PROBE_ROW_COUNT = 256


def reduce_snorm(codes: NDArray[np.int16]) -> tuple[NDArray[np.int16], int] | None:
    """Return the smallest integers that `expand_snorm` maps to `codes`, and its factor, if there are any."""
    for bits in range(2, 16):
        factor = get_snorm_factor(bits)
        for rows in (codes[:_PROBE_ROW_COUNT], codes):
            reduced = np.rint(rows * (65536 / factor)).astype(np.int16)
            if not np.array_equal(expand_snorm(reduced, factor), rows):
                break
        else:
            return reduced, factor
    return None


def reduce_floats(values: Floats, row_counts: Integers | None = None) -> Words | None:
    """Return the words that `expand_floats` maps to (n, k) `values`, if they are multiples of a power of 2.

    `row_counts` divides the rows into non-empty segments, with one exponent for each segment.
    """
    if row_counts is None:
        if len(values) > _PROBE_ROW_COUNT and reduce_floats(values[:_PROBE_ROW_COUNT]) is None:
            return None
        row_counts = np.array([len(values)])
    if not np.isfinite(values).all():
        return None
    fractions, exponents = np.frexp(values)
    mantissas = np.ldexp(fractions, 24).astype(np.int32)
    lowest_bits = exponents - 25 + np.frexp((mantissas & -mantissas).astype(np.float32))[1]
    lowest_bits[mantissas == 0] = _MAX_EXPONENT
    shared_exponents = np.minimum.reduceat(lowest_bits.min(axis=1), compute_offsets(row_counts)[:-1])
    row_exponents = shared_exponents.clip(-_MAX_EXPONENT, _MAX_EXPONENT).repeat(row_counts)[:, None]
    reduced = np.ldexp(values.astype(np.float64), -row_exponents)
    if np.abs(reduced).max() > _MAX_MANTISSA:
        return None
    exponent_bits = (row_exponents + _EXPONENT_BIAS).astype(np.uint32) << 24
    words: Words = (reduced + _MANTISSA_BIAS).astype(np.uint32) | exponent_bits
    return words if np.array_equal(expand_floats(words).view(np.uint32), values.view(np.uint32)) else None


def expand_floats(words: Words) -> Floats:
    mantissas = (words & 0xFFFFFF).astype(np.int32) - _MANTISSA_BIAS
    with np.errstate(over="ignore", invalid="ignore"):
        values: Floats = mantissas.astype(np.float32) * (words >> 24 << 23).view(np.float32)
    return values


def accumulate_bytes(values: Bytes) -> Bytes:
    """Return rows of 4 bytes whose zigzag deltas, which the vertex codec bit-packs, are `values`."""
    padded = np.concatenate([values, np.zeros(-len(values) % 4, np.uint8)]).reshape(-1, 4)
    return np.cumsum((padded >> 1) ^ ((padded & 1) * np.uint8(255)), axis=0, dtype=np.uint8)


def differentiate_bytes(rows: Bytes) -> Bytes:
    """The inverse of `accumulate_bytes`, including its padding."""
    deltas = np.diff(rows, axis=0, prepend=np.zeros((1, 4), np.uint8)).ravel()
    values: Bytes = (deltas << 1) ^ ((deltas >> 7) * np.uint8(255))
    return values
