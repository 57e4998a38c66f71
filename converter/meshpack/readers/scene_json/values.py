"""Validation and conversion of the matrices, indices and custom properties in a scene file."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...kernels.arrays import Doubles
from ...model.properties import MAX_PROPERTY_DEPTH, REFERENCE_KEY, NodeReference, Properties, PropertyValue
from ..json_document import JsonObject, JsonPath, require

IDENTITY = np.eye(4).tolist()
_INT64_LIMIT = 1 << 63


def check_index(index: float, count: int, noun: str, json_path: JsonPath) -> int:
    """The schema checks the lower bound. It accepts 1.0 as an integer."""
    cause = f"{noun} index {index} is out of range: the {noun} count is {count}"
    require(index < count, json_path, cause, f"Use an index below {count}", code=f"{noun}-out-of-range")
    return int(index)


def deserialize_matrices(values: list[Any], get_path: Callable[[int], JsonPath]) -> Doubles:
    """Return (n, 4, 4) affine matrices, rounded to float32. `get_path` locates an element of `values`."""
    matrices = np.array(values, np.float32).reshape(-1, 4, 4).astype(np.float64)
    for index in np.flatnonzero((matrices[:, 3] != IDENTITY[3]).any(axis=1))[:1].tolist():
        cause = f"the last row is {values[index][3]}: expected [0, 0, 0, 1]"
        remedy = "Write the matrix row by row, with the translation in the last column"
        require(False, get_path(index), cause, remedy, code="non-affine-matrix")
    return matrices


def deserialize_matrix(fields: JsonObject, key: str, json_path: JsonPath) -> Doubles:
    """Return the member `key` of the object at `json_path`; the identity if it is absent."""
    matrix: Doubles = deserialize_matrices([fields.get(key, IDENTITY)], lambda _: (*json_path, key))[0]
    return matrix


def deserialize_properties(
    group: JsonObject, json_path: JsonPath, node_count: int, depth: int = 0
) -> Properties:
    properties = {}
    for key, value in group.items():
        member_path = (*json_path, key)
        _check_string(key, member_path)
        if key.startswith("$") and not key.startswith("$$"):
            cause, remedy = f"the key '{key}' is reserved", f"Write '${key}' for a property with that name"
            require(False, member_path, cause, remedy, code="reserved-property-key")
        properties[key.removeprefix("$")] = _deserialize_value(value, member_path, node_count, depth + 1)
    return properties


def _deserialize_value(value: Any, json_path: JsonPath, node_count: int, depth: int) -> PropertyValue:
    if depth > MAX_PROPERTY_DEPTH:
        cause = f"the nesting depth exceeds the limit of {MAX_PROPERTY_DEPTH}"
        require(False, json_path, cause, "Flatten the property", code="property-too-deep")
    if isinstance(value, dict):
        if list(value) != [REFERENCE_KEY]:
            return deserialize_properties(value, json_path, node_count, depth)
        node, node_path = value[REFERENCE_KEY], (*json_path, REFERENCE_KEY)
        cause, remedy = f"{node!r:.60} is not a node index", "Use an index into 'nodes', or -1"
        is_index = type(node) is int or (type(node) is float and node.is_integer())
        require(is_index and node >= -1, node_path, cause, remedy, code="invalid-property")
        return NodeReference(check_index(node, node_count, "node", node_path))
    if isinstance(value, list):
        return tuple(
            _deserialize_value(element, (*json_path, index), node_count, depth + 1)
            for index, element in enumerate(value)
        )
    if isinstance(value, str):
        _check_string(value, json_path)
        return value
    is_valid = (isinstance(value, int) and -_INT64_LIMIT <= value < _INT64_LIMIT) or (
        isinstance(value, float) and math.isfinite(value)
    )
    if not is_valid:
        cause = f"invalid property value {'null' if value is None else value!s:.60}"
        remedy = "Use a boolean, a 64-bit integer, a finite number, a string, an array or an object"
        require(False, json_path, cause, remedy, code="invalid-property")
    scalar: int | float = value
    return scalar


def _check_string(text: str, json_path: JsonPath) -> None:
    cause = "the string contains a NUL character"
    require("\0" not in text, json_path, cause, "Remove the character", code="invalid-string")
