"""Encoding of one attribute in a vertex format, and decoding as a shader would."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kernels.arrays import Floats
from ..kernels.quantize import decode_octahedral, encode_octahedral
from ..kernels.remap import any_per_row
from ..kernels.vectors import normalize_vectors
from ..model.layout import Attribute
from ..model.packed import Decode

_RANGE_TOLERANCE = 1e-4
"""A colour or weight this far outside its range is rounding error from Blender, and is clamped."""


def is_lossless(attribute: Attribute) -> bool:
    is_float32 = attribute.format.dtype == "<f4" and attribute.format.components >= attribute.width
    return is_float32 or attribute.format.is_integer


def find_unrepresentable_row(attribute: Attribute, values: Floats) -> int | None:
    """Return the first row of `values` that the format could store only by clamping or truncation."""
    vertex_format = attribute.format
    if (
        vertex_format.dtype == "<f4"
        or attribute.is_fitted
        or (attribute.is_direction and vertex_format.is_normalized)
    ):
        return None
    low, high = vertex_format.range
    tolerance = _RANGE_TOLERANCE if vertex_format.is_normalized else 0
    precise = values.astype(np.float64) if vertex_format.bits[0] == 32 else values
    is_invalid = (precise < low - tolerance) | (precise > high + tolerance)
    if vertex_format.is_integer:
        is_invalid |= values != np.rint(values)
    return int(any_per_row(is_invalid).argmax()) if is_invalid.any() else None


def encode_attribute(
    attribute: Attribute, values: Floats, decode: Decode | None = None
) -> tuple[NDArray[Any], Decode]:
    """Return representable (n, width) `values` in the format's dtype, and their decode scale and offset."""
    vertex_format = attribute.format
    if attribute.is_octahedral:
        values = encode_octahedral(values)
    elif attribute.is_direction and vertex_format.is_normalized:
        values = np.hstack([normalize_vectors(values[:, :3]), np.sign(values[:, 3:])])

    decode = decode or _compute_decode(attribute, values)
    if decode != Decode():
        width = values.shape[1]
        values = ((values - np.array(decode.offset[:width])) / np.array(decode.scale[:width])).astype(
            np.float32
        )
    if values.shape[1] != vertex_format.components:
        values = _resize_rows(values, vertex_format.components, 1.0 if attribute.name == "position" else 0.0)
    return vertex_format.encode(values), decode


def decode_attribute(attribute: Attribute, stored: NDArray[Any], decode: Decode) -> Floats:
    """Return (n, width) values from `stored`, which is in the format's dtype."""
    values = attribute.format.decode(stored)
    if decode != Decode():
        width = values.shape[1]
        values = values * np.array(decode.scale[:width], np.float32) + np.array(
            decode.offset[:width], np.float32
        )
    if attribute.is_octahedral:
        return decode_octahedral(values)
    return values if values.shape[1] == attribute.width else _resize_rows(values, attribute.width, 1.0)


def _compute_decode(attribute: Attribute, values: Floats) -> Decode:
    if attribute.is_biased:
        return Decode((2.0,) * 4, (-1.0,) * 4)
    if not attribute.is_fitted:
        return Decode()
    low, high = attribute.format.range
    minimum = np.array([column.min() for column in values.T], np.float64)
    maximum = np.array([column.max() for column in values.T], np.float64)
    if attribute.name != "position" and low <= minimum.min() and maximum.max() <= high:
        return Decode()  # A shader can then use UVs in the unit square without decoding.
    scale = np.minimum((maximum - minimum) / (high - low), np.finfo(np.float32).max).astype(np.float32)
    offset = (minimum - low * scale).astype(np.float32)
    scale[scale == 0] = 1
    padding = 4 - len(scale)
    return Decode((*scale.tolist(), *[1.0] * padding), (*offset.tolist(), *[0.0] * padding))


def _resize_rows(values: Floats, width: int, fill_value: float) -> Floats:
    resized = np.full((len(values), width), fill_value, np.float32)
    resized[:, : values.shape[1]] = values[:, :width]
    return resized
