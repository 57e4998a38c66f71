"""JSON Schema validation, with errors converted to diagnostics.

jsonschema is the validator of record, but it is slow to import and to run. It therefore receives only
the values that jsonschema-rs rejects under the same schema.
"""

import json
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal

import jsonschema_rs

from ..core.diagnostics import Diagnostic, suggest_choice
from ..core.limits import MAX_DIAGNOSTICS
from ..core.resources import get_resource_directory
from .json_document import JsonObject, JsonPath, create_diagnostic, find_value_errors

if TYPE_CHECKING:
    from jsonschema import ValidationError

SchemaName = Literal["mesh", "rig", "scene"]

_TYPE_DESCRIPTIONS = {
    "array": "an array",
    "boolean": "true or false",
    "integer": "an integer",
    "number": "a number",
    "object": "an object",
    "string": "a string",
}
_BOUND_OPERATORS = {"minimum": ">=", "maximum": "<=", "exclusiveMinimum": ">", "exclusiveMaximum": "<"}
_MAX_FORMATTED_ELEMENTS = 6
_MAX_FORMATTED_LENGTH = 60


def matches_schema(value: object, schema_name: SchemaName, definition: str = "") -> bool:
    """Return whether jsonschema-rs accepts `value`. `definition` selects an entry of the schema's `$defs`."""
    try:
        return _compile_fast_validator(schema_name, definition).is_valid(value)
    except ValueError:  # jsonschema-rs cannot convert the value, for example because of its depth.
        return False


def find_schema_errors(
    value: object, schema_name: SchemaName, definition: str = "", json_path: JsonPath = ()
) -> list[Diagnostic]:
    """Return the schema violations in `value`, which is at `json_path` in its document."""
    if matches_schema(value, schema_name, definition):
        return []
    if value_errors := list(islice(find_value_errors(value, json_path), 1)):
        return value_errors
    from jsonschema import Draft202012Validator

    errors = Draft202012Validator(_load_schema(schema_name, definition)).iter_errors(value)
    diagnostics = (diagnostic for error in errors for diagnostic in _convert_error(error, json_path))
    return list(islice(diagnostics, MAX_DIAGNOSTICS))


@cache
def _load_schema(schema_name: SchemaName, definition: str) -> JsonObject:
    if definition:
        return {"$defs": _load_schema(schema_name, "")["$defs"], "$ref": f"#/$defs/{definition}"}
    schema: JsonObject = json.loads(
        (get_resource_directory("schemas") / f"{schema_name}.schema.json").read_bytes()
    )
    return schema


@cache
def _compile_fast_validator(schema_name: SchemaName, definition: str) -> jsonschema_rs.Draft202012Validator:
    return jsonschema_rs.Draft202012Validator(_load_schema(schema_name, definition))


def _convert_error(error: "ValidationError", base_path: JsonPath) -> Iterator[Diagnostic]:
    json_path = (*base_path, *error.absolute_path)
    value: Any = error.instance
    schema: Any = error.schema
    if error.validator == "additionalProperties":
        patterns = schema.get("patternProperties", ())
        for key in value:
            if key not in schema["properties"] and not any(re.search(pattern, key) for pattern in patterns):
                remedy = suggest_choice(key, schema["properties"])
                remedy += "; custom attribute names start with '_'" if patterns else ""
                yield create_diagnostic((*json_path, key), "unknown key", remedy, code="unknown-key")
    elif error.validator == "required":
        from difflib import get_close_matches

        missing_key = error.message.split("'")[1]
        unknown_keys = [key.lower() for key in value if key not in schema.get("properties", ())]
        if not get_close_matches(missing_key, unknown_keys):  # A misspelt key is reported as unknown instead.
            yield create_diagnostic(
                json_path, f"missing required key '{missing_key}'", "Add the key", code="missing-key"
            )
    else:
        code, cause, remedy = _describe_violation(error)
        yield create_diagnostic(json_path, cause, remedy, code=code)


def _describe_violation(error: "ValidationError") -> tuple[str, str, str]:
    """Return (code, cause, remedy)."""
    value: Any = error.instance
    expected: Any = error.validator_value
    schema: Any = error.schema
    value_text = _format_value(value)
    match error.validator:
        case "type" if isinstance(expected, str):
            description = _TYPE_DESCRIPTIONS[expected]
            return "invalid-type", f"{value_text} is not {description}", f"Use {description}"
        case "minItems" | "maxItems":
            minimum, maximum = schema.get("minItems", 0), schema.get("maxItems")
            lengths = f"at least {minimum}" if maximum is None else f"{minimum} to {maximum}"
            remedy = f"Use a length of {minimum if minimum == maximum else lengths}"
            return "invalid-array-length", f"invalid array length {len(value)}", remedy
        case str(keyword) if keyword in _BOUND_OPERATORS and abs(expected) > 1e38:
            return (
                "float32-overflow",
                f"{value_text} overflows float32",
                "Use a number between -3.4e38 and 3.4e38",
            )
        case str(keyword) if keyword in _BOUND_OPERATORS:
            remedy = f"Use a number {_BOUND_OPERATORS[keyword]} {expected}"
            return "value-out-of-range", f"{value_text} is out of range", remedy
        case "enum":
            return "invalid-value", f"invalid value {value_text}", suggest_choice(str(value)[:40], expected)
        case "const":
            return "invalid-value", f"invalid value {value_text}", f"Use {json.dumps(expected)}"
        case "pattern":
            return "invalid-string", f"{value_text} contains a NUL character", "Remove the character"
        case "minLength":
            return "invalid-string", "the string is empty", "Use a non-empty string"
    return "schema-violation", error.message[:200], "See the schema"


def _format_value(value: object) -> str:
    if isinstance(value, dict | list) and len(value) > _MAX_FORMATTED_ELEMENTS:
        return "an object" if isinstance(value, dict) else "an array"
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _MAX_FORMATTED_LENGTH else f"{text[: _MAX_FORMATTED_LENGTH - 3]}..."
