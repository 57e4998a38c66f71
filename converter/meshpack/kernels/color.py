"""The sRGB transfer function, for values from 0 to 1."""

import numpy as np

from .arrays import Floats


def decode_srgb(encoded: Floats) -> Floats:
    return np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def encode_srgb(linear: Floats) -> Floats:
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)


SRGB8_TO_LINEAR = decode_srgb(np.arange(256, dtype=np.float32) / 255)
"""(256,) lookup table from an 8-bit sRGB code to its linear value."""
