"""`extras` as custom properties."""

import math
from collections.abc import Container

from ...model.properties import MAX_PROPERTY_DEPTH, REFERENCE_KEY, NodeReference, Properties, PropertyValue
from ..json_document import format_json_path
from .document import Document
from .elements import INVALID_CHARACTERS, Element

_INT64_RANGE = range(-(1 << 63), 1 << 63)
_BYTES_PER_CHARACTER = 16
"""The approximate memory of properties, which every node of a shared mesh, camera or light may copy."""


class _UnsupportedValueError(Exception):
    """A JSON value that a property cannot store."""


def read_extras(document: Document, element: Element, ignored_keys: Container[str] = ()) -> Properties:
    """A value that is not an object becomes the property 'extras'."""
    if "extras" not in element:
        return {}
    extras = element.members["extras"]
    properties = {}
    for name, value in (extras if isinstance(extras, dict) else {"extras": extras}).items():
        try:
            if name not in ignored_keys:
                properties[_check_key(name)] = _convert_value(value, 1)
        except _UnsupportedValueError as error:
            location = format_json_path((*element.path, "extras", name))
            document.diagnostics.warn(
                f"property omitted: {error}", place=location, code="unsupported-property"
            )
    document.reserve_bytes(_BYTES_PER_CHARACTER * len(repr(properties)), element)
    return properties


def _convert_value(value: object, depth: int) -> PropertyValue:
    if depth > MAX_PROPERTY_DEPTH:
        raise _UnsupportedValueError(f"its nesting depth exceeds {MAX_PROPERTY_DEPTH}")
    if isinstance(value, dict):
        return {_check_key(name): _convert_value(member, depth + 1) for name, member in value.items()}
    if isinstance(value, list):
        return tuple([_convert_value(item, depth + 1) for item in value])
    if isinstance(value, str):
        return _check_string(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise _UnsupportedValueError(f"it contains {value}: expected finite numbers")
    if isinstance(value, int) and int(value) not in _INT64_RANGE:
        raise _UnsupportedValueError("it contains an integer outside the int64 range")
    return value if isinstance(value, int | float) else NodeReference(-1)


def _check_key(name: str) -> str:
    if name == REFERENCE_KEY:
        raise _UnsupportedValueError(f"the key '{REFERENCE_KEY}' is reserved for node references")
    return _check_string(name)


def _check_string(text: str) -> str:
    if INVALID_CHARACTERS.search(text):
        raise _UnsupportedValueError("it contains a string with NUL or an unpaired surrogate")
    return text
