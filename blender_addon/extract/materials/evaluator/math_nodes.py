"""Scalar and vector nodes. An evaluation function returns None for an unsupported mode."""

from collections.abc import Callable
from typing import Any

import numpy as np
from mathutils import Euler

from meshpack.kernels.arrays import Floats

from .values import Operands, clamp_to_unit, divide_or_zero, make_constant

_UNARY_OPERATIONS: dict[str, Callable[[Floats], Any]] = {
    "ABSOLUTE": np.abs,
    "CEIL": np.ceil,
    "FLOOR": np.floor,
    "RADIANS": np.radians,
    "ROUND": lambda a: np.floor(a + 0.5),
    "SIGN": np.sign,
    "SQRT": lambda a: np.sqrt(np.maximum(a, 0)),
    "TRUNC": np.trunc,
}
_BINARY_OPERATIONS: dict[str, Callable[[Floats, Floats], Any]] = {
    "ADD": np.add,
    "DIVIDE": divide_or_zero,
    "GREATER_THAN": np.greater,
    "LESS_THAN": np.less,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "MULTIPLY": np.multiply,
    "POWER": lambda a, b: np.nan_to_num(a**b),
    "SUBTRACT": np.subtract,
}


def _apply_operation(operands: Operands, identifier: str) -> Floats | None:
    operation, second_identifier = operands.node.operation, f"{identifier}_001"
    if operation in _UNARY_OPERATIONS:
        result = _UNARY_OPERATIONS[operation](operands[identifier])
    elif operation in _BINARY_OPERATIONS:
        result = _BINARY_OPERATIONS[operation](operands[identifier], operands[second_identifier])
    elif operation == "MULTIPLY_ADD":
        result = operands[identifier] * operands[second_identifier] + operands[f"{identifier}_002"]
    elif operation == "SCALE":
        result = operands[identifier] * operands["Scale"]
    else:
        return None
    return np.asarray(result, np.float32)


def _evaluate_math(operands: Operands) -> Floats | None:
    result = _apply_operation(operands, "Value")
    return clamp_to_unit(result) if result is not None and operands.node.use_clamp else result


def _clamp_to_range(value: Floats, first_bound: Floats, second_bound: Floats) -> Floats:
    return np.clip(value, np.minimum(first_bound, second_bound), np.maximum(first_bound, second_bound))


def _evaluate_clamp(operands: Operands) -> Floats:
    clamp_value = _clamp_to_range if operands.node.clamp_type == "RANGE" else np.clip
    return clamp_value(operands["Value"], operands["Min"], operands["Max"])


def _evaluate_map_range(operands: Operands) -> Floats | None:
    if (operands.node.data_type, operands.node.interpolation_type) != ("FLOAT", "LINEAR"):
        return None
    fraction = divide_or_zero(
        operands["Value"] - operands["From Min"], operands["From Max"] - operands["From Min"]
    )
    result = operands["To Min"] + fraction * (operands["To Max"] - operands["To Min"])
    return _clamp_to_range(result, operands["To Min"], operands["To Max"]) if operands.node.clamp else result


def apply_mapping(
    points: Floats, vector_type: str, location: Floats, rotation: Floats, scale: Floats
) -> Floats:
    """Transform `points` as a Mapping node of `vector_type` does. `rotation` has a single row."""
    rotation_matrix = np.array(Euler(rotation[0].tolist()).to_matrix(), np.float32)
    if vector_type == "TEXTURE":
        return divide_or_zero((points - location) @ rotation_matrix, scale)
    rotated: Floats = (points * scale) @ rotation_matrix.T
    return rotated + location if vector_type == "POINT" else rotated


def _evaluate_mapping(operands: Operands) -> Floats | None:
    vector_type = operands.node.vector_type
    if vector_type == "NORMAL" or len(operands["Rotation"]) > 1:
        return None
    return apply_mapping(
        operands["Vector"], vector_type, operands["Location"], operands["Rotation"], operands["Scale"]
    )


def separate_components(operands: Operands, identifier: str, outputs: tuple[str, ...]) -> Floats:
    return operands[identifier][:, [outputs.index(operands.output_identifier)]]


def combine_components(operands: Operands, inputs: tuple[str, ...]) -> Floats:
    return np.hstack(np.broadcast_arrays(*(operands[identifier] for identifier in inputs)))


MATH_NODES: dict[str, Callable[[Operands], Floats | None]] = {
    "CLAMP": _evaluate_clamp,
    "COMBXYZ": lambda operands: combine_components(operands, ("X", "Y", "Z")),
    "MAP_RANGE": _evaluate_map_range,
    "MAPPING": _evaluate_mapping,
    "MATH": _evaluate_math,
    "SEPXYZ": lambda operands: separate_components(operands, "Vector", ("X", "Y", "Z")),
    "VALUE": lambda operands: make_constant(operands.node.outputs[0].default_value),
    "VECT_MATH": lambda operands: _apply_operation(operands, "Vector"),
}
