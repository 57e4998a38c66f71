"""Socket values: float32 arrays of shape (texel_count, 1) or (texel_count, 3). A constant has one row."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from meshpack.kernels.arrays import Floats

from ..graph import Node

_LUMINANCE_WEIGHTS = np.array([[0.2126], [0.7152], [0.0722]], np.float32)


class Operands(Protocol):
    """The inputs of a node, and the output that is requested from it."""

    @property
    def node(self) -> Node: ...

    @property
    def output_identifier(self) -> str: ...

    def __getitem__(self, identifier: str) -> Floats:
        """Evaluate an input. An input that is never evaluated contributes no image and no warning."""


def make_constant(*components: float) -> Floats:
    return np.array([components], np.float32)


def is_constant(value: Floats, expected: float) -> bool:
    """Return whether `value` is a constant whose components all equal `expected`."""
    return len(value) == 1 and all(component == expected for component in value[0].tolist())


def expand_to_vector(value: Floats) -> Floats:
    return value if value.shape[1] == 3 else value.repeat(3, axis=1)


def compute_luminance(color: Floats) -> Floats:
    """Weight the differences from green, so that greys are exact and white gives an alpha of exactly 1."""
    green = color[:, 1:2]
    luminance: Floats = green + (color - green) @ _LUMINANCE_WEIGHTS
    return luminance


def convert_value(value: Floats, source_type: str, target_type: str) -> Floats:
    """Apply Blender's implicit conversion between two socket types."""
    if target_type in ("RGBA", "VECTOR"):
        return expand_to_vector(value)
    if value.shape[1] == 3:
        value = compute_luminance(value) if source_type == "RGBA" else value.mean(axis=1, keepdims=True)
    if target_type == "BOOLEAN":
        return (value > 0).astype(np.float32)
    return np.trunc(value) if target_type == "INT" else value


def mix_values(factor: Floats, get_start: Callable[[], Floats], get_end: Callable[[], Floats]) -> Floats:
    """Interpolate linearly. An operand with a constant weight of 0 is not evaluated."""
    if is_constant(factor, 1):
        return get_end()
    start = get_start()
    return start if is_constant(factor, 0) else start + factor * (get_end() - start)


def divide_or_zero(dividend: Floats, divisor: Floats) -> Floats:
    return np.where(divisor == 0, 0, dividend / divisor)


def clamp_to_unit(value: Floats) -> Floats:
    return np.clip(value, 0, 1)
