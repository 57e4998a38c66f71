"""Slow path: validates vertices and indices one element at a time, to report the path of each error."""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from ...core.diagnostics import Diagnostic, MeshpackError
from ...core.limits import MAX_DIAGNOSTICS
from ...kernels.arrays import Indices
from ...model.attributes import CUSTOM, get_semantic
from ..json_document import JsonObject, JsonPath, JsonSyntaxError, create_diagnostic, parse_json
from ..schema import find_schema_errors
from .blocks import (
    MAX_CONTIGUOUS_FLOAT32_INTEGER,
    MAX_CONTIGUOUS_FLOAT64_INTEGER,
    Attributes,
    VertexDefinition,
    convert_attribute,
    get_stored_width,
)

Block = bytearray | list[Any]
"""Consecutive elements of an array: JSON text with brackets, or parsed values."""


def parse_index_elements(block: Block, array_path: JsonPath, first_index: int) -> Indices:
    """`block` starts at element `first_index` of the array at `array_path`."""

    def find_errors(element: object, json_path: JsonPath) -> list[Diagnostic]:
        return find_schema_errors(element, "mesh", "index", json_path)

    return np.array(_validate_elements(block, array_path, first_index, find_errors), np.uint32)


def parse_vertex_elements(
    block: Block,
    array_path: JsonPath,
    first_index: int,
    definition: VertexDefinition,
    widths: Mapping[str, int],
) -> Attributes:
    """`widths` describes the array's first vertex. It is empty if that vertex is in `block`."""
    expected_widths = dict(widths)

    def find_errors(vertex: Any, json_path: JsonPath) -> list[Diagnostic]:
        if errors := find_schema_errors(vertex, "mesh", definition, json_path):
            return errors
        actual_widths = {
            name: get_stored_width(name, len(value) if isinstance(value, list) else 1)
            for name, value in vertex.items()
        }
        if not expected_widths:
            expected_widths.update(actual_widths)
        return [
            *_find_width_errors(actual_widths, expected_widths, json_path),
            *_find_precision_errors(vertex, json_path),
        ]

    vertices = _validate_elements(block, array_path, first_index, find_errors)
    attributes = {}
    for name, width in expected_widths.items():
        values = (vertex[name] for vertex in vertices)
        rows = [[*value, 1][:width] if isinstance(value, list) else [value] for value in values]
        attributes[name] = convert_attribute(name, np.array(rows, np.float64))
    return attributes


def _validate_elements(
    block: Block,
    array_path: JsonPath,
    first_index: int,
    find_errors: Callable[[Any, JsonPath], list[Diagnostic]],
) -> list[Any]:
    """Return the parsed elements of `block`, or raise the results of `find_errors`."""
    if isinstance(block, list):
        elements = block
    elif not (
        elements := parse_json(
            bytes(block), lambda path: (*array_path, first_index + int(path[0]), *path[1:])
        )
    ):
        raise JsonSyntaxError("trailing comma", code="json-trailing-comma")
    errors = (
        error
        for index, element in enumerate(elements, first_index)
        for error in find_errors(element, (*array_path, index))
    )
    if first_errors := list(islice(errors, MAX_DIAGNOSTICS)):
        raise MeshpackError.from_diagnostics(first_errors)
    return elements


def _find_width_errors(
    actual: Mapping[str, int], expected: Mapping[str, int], vertex_path: JsonPath
) -> Iterator[Diagnostic]:
    for name in {**expected, **actual}:
        json_path = (*vertex_path, name)
        if not get_semantic(name):  # '$' in the schema's patterns also matches before a final newline.
            yield create_diagnostic(
                json_path, "unknown key", "Remove the newline from the key", code="unknown-key"
            )
        elif actual.get(name) != expected.get(name):
            actual_text, expected_text = (
                f"length {widths[name]}" if name in widths else "absent" for widths in (actual, expected)
            )
            cause = f"{actual_text} in this vertex, but {expected_text} in the first vertex"
            remedy = "Use the same keys and array lengths in all vertices of a mesh"
            yield create_diagnostic(json_path, cause, remedy, code="inconsistent-attributes")


def _find_precision_errors(vertex: JsonObject, vertex_path: JsonPath) -> Iterator[Diagnostic]:
    """Reject custom attribute integers, such as IDs, that conversion to float32 would change."""
    for name, value in vertex.items():
        if get_semantic(name) == CUSTOM:
            for component in filter(_is_inexact_integer, value if isinstance(value, list) else [value]):
                cause = f"{int(component)} would become {np.float32(component):.0f} in float32"
                remedy = f"Use integers up to {MAX_CONTIGUOUS_FLOAT32_INTEGER:,}, or two 16-bit components"
                yield create_diagnostic((*vertex_path, name), cause, remedy, code="inexact-integer")


def _is_inexact_integer(value: float) -> bool:
    if abs(value) <= MAX_CONTIGUOUS_FLOAT32_INTEGER or value == float(rounded := np.float32(value)):
        return False
    if isinstance(value, int):
        return True
    # The JSON writer prints the float32 123456792 as its shortest decimal, 123456790.0, which is valid.
    return value.is_integer() and abs(value) < MAX_CONTIGUOUS_FLOAT64_INTEGER and value != float(str(rounded))
