"""Strict JSON parsing, with specific diagnostics for the common errors in hand-written JSON."""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from ..core.diagnostics import Diagnostic, MeshpackError, attach_error_path
from ..core.filesystem import read_file
from ..core.limits import MAX_DIAGNOSTICS, MAX_NESTING

JsonPath = tuple[str | int, ...]
"""Object keys and array indices, starting at the document root."""
JsonObject = dict[str, Any]

_NESTING_ERROR = Diagnostic(
    f"the nesting depth exceeds the limit of {MAX_NESTING}",
    "Check that this is the intended file",
    code="json-too-deep",
)
_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")
_CONTEXT_LENGTH = 200
_COMMENT_START = r"//|/\*|#"

# Each row: pattern before the error offset, pattern at the offset, diagnostic code, cause, remedy.
_SYNTAX_ERROR_PATTERNS = (
    ("", _COMMENT_START, "json-comment", "JSON does not allow comments", "Remove the comment"),
    (r",\s*$", r"[\]}]", "json-trailing-comma", "trailing comma", "Remove the last comma"),
    ("", r",\s*[\]}]", "json-trailing-comma", "trailing comma", "Remove the last comma"),
    (
        "",
        "['\u2018\u2019\u201c\u201d]",
        "json-invalid-quote",
        "invalid quotation mark",
        'Use ASCII double quotes: "',
    ),
    (
        "",
        r"\s*\Z",
        "json-truncated",
        "unexpected end of file",
        "Close all brackets, or export the file again",
    ),
    ("", r"(?i)[-+]?(nan|inf)", "json-non-finite", "non-finite number", "Use a finite number"),
    ("", r"[+.\u2212][0-9.]|-\.", "json-invalid-number", "invalid JSON number", "Write 0.5, 1 or -1"),
    (
        r"[0-9]$",
        r"[.0-9a-zA-Z_]",
        "json-invalid-number",
        "invalid JSON number",
        "Write 1.0 or 1, not 1., 01 or 1.0f",
    ),
    (
        r"[{,]\s*$",
        r"[A-Za-z_]\w*\s*:",
        "json-unquoted-key",
        "unquoted key",
        "Enclose the key in double quotes",
    ),
    ("", "```", "json-code-fence", "Markdown code fence", "Remove the lines with ```"),
    ("", "True|False|None", "json-python-literal", "Python literal", "Write true, false or null"),
    (
        "",
        "[\u00a0\u200b\ufeff]",
        "json-invalid-whitespace",
        "non-ASCII whitespace",
        "Replace it with a space",
    ),
    (
        r"[\]}\"0-9]\s*$",
        r"[\[{\"0-9-]",
        "json-missing-delimiter",
        "expected ',' or ':'",
        "Insert the delimiter",
    ),
)


class JsonSyntaxError(MeshpackError):
    """The text is not valid JSON."""


@dataclass(frozen=True)
class _NonFiniteLiteral:
    text: str


class _ObjectWithDuplicateKey(dict[str, Any]):
    duplicate_key: str


def read_json_text(path: Path) -> bytes:
    """Return the file's text as UTF-8 without a byte-order mark."""
    with attach_error_path(path):
        return convert_json_to_utf8(read_file(path))


def convert_json_to_utf8(data: bytes) -> bytes:
    encoding = json.detect_encoding(data)
    if encoding.startswith("utf-8") and (ascii_text := data.removeprefix(codecs.BOM_UTF8)).isascii():
        return ascii_text
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line_number = data.count(b"\n", 0, error.start) + 1
        cause = f"byte 0x{data[error.start]:02X} is not valid {encoding.upper()}"
        raise MeshpackError(
            cause, "Save the file as UTF-8", f"line {line_number}", code="json-encoding"
        ) from None
    return data if encoding == "utf-8" else text.encode()


def parse_json(text: bytes, resolve_path: Callable[[JsonPath], JsonPath] = tuple) -> Any:
    """Parse `text`, rejecting NaN, duplicate keys and unpaired surrogates.

    If `text` is a fragment, `resolve_path` maps a path in it to a path in the full document.
    """
    needs_validation = bool(_SURROGATE_ESCAPE.search(text))

    def create_object(pairs: list[tuple[str, Any]]) -> JsonObject:
        nonlocal needs_validation
        if len(members := dict(pairs)) == len(pairs):
            return members
        needs_validation, flagged_object = True, _ObjectWithDuplicateKey(members)
        flagged_object.duplicate_key = next(
            key for key, _ in pairs if members.pop(key, flagged_object) is flagged_object
        )
        return flagged_object

    def create_constant(literal: str) -> _NonFiniteLiteral:
        nonlocal needs_validation
        needs_validation = True
        return _NonFiniteLiteral(literal)

    value = _decode_json(text, object_pairs_hook=create_object, parse_constant=create_constant)
    if needs_validation and (
        errors := list(islice(find_value_errors(value, (), resolve_path), MAX_DIAGNOSTICS))
    ):
        raise MeshpackError.from_diagnostics(errors)
    return value


def validate_syntax(text: bytes) -> None:
    """Raise the syntax error that `parse_json` would, without keeping the parsed objects in memory."""
    _decode_json(text, object_pairs_hook=len)


def format_json_path(json_path: JsonPath) -> str:
    """Return a path in the form 'Cube.vertices[12].normal'."""
    components = (f"[{key}]" if isinstance(key, int) else f".{_format_key(key)}" for key in json_path)
    return "".join(components).removeprefix(".")


def create_diagnostic(json_path: JsonPath, cause: str, remedy: str, *, code: str) -> Diagnostic:
    return Diagnostic(cause, remedy, format_json_path(json_path), code=code)


def find_value_errors(
    value: object, json_path: JsonPath, resolve_path: Callable[[JsonPath], JsonPath] = tuple
) -> Iterator[Diagnostic]:
    """Yield the errors in `value` that Python's parser accepts and schema validation cannot handle."""
    if len(json_path) > MAX_NESTING:
        yield replace(_NESTING_ERROR, place=format_json_path(resolve_path(json_path[:3])))
    elif isinstance(value, _NonFiniteLiteral):
        cause = f"{value.text} is not a finite number"
        yield create_diagnostic(resolve_path(json_path), cause, "Use a finite number", code="json-non-finite")
    elif isinstance(value, str) and (surrogate := re.search("[\ud800-\udfff]", value)):
        cause = f"unpaired surrogate U+{ord(surrogate[0]):X}"
        yield create_diagnostic(
            resolve_path(json_path), cause, "Remove the escape", code="json-unpaired-surrogate"
        )
    elif isinstance(value, list):
        for index, element in enumerate(value):
            yield from find_value_errors(element, (*json_path, index), resolve_path)
    elif isinstance(value, dict):
        if isinstance(value, _ObjectWithDuplicateKey):
            key_path = resolve_path((*json_path, value.duplicate_key))
            yield create_diagnostic(
                key_path, "duplicate key", "Rename or remove one of them", code="json-duplicate-key"
            )
        for key, member in value.items():
            yield from find_value_errors(key, (*json_path, key), resolve_path)
            yield from find_value_errors(member, (*json_path, key), resolve_path)


def _decode_json(text: bytes, **hooks: Any) -> Any:
    try:
        return json.JSONDecoder(**hooks).decode(text.decode())
    except json.JSONDecodeError as error:
        code, cause, remedy = _classify_syntax_error(error)
        raise JsonSyntaxError(
            cause, remedy, f"line {error.lineno}, column {error.colno}", code=code
        ) from None
    except RecursionError:
        raise JsonSyntaxError.from_diagnostics([_NESTING_ERROR]) from None
    except ValueError:  # `int` limits the length of its input.
        cause, remedy = "an integer has thousands of digits", "Use a number in the float32 range"
        raise JsonSyntaxError(cause, remedy, code="json-number-too-long") from None


def _classify_syntax_error(error: json.JSONDecodeError) -> tuple[str, str, str]:
    """Return (code, cause, remedy)."""
    text_before = error.doc[max(error.pos - _CONTEXT_LENGTH, 0) : error.pos]
    text_after = error.doc[error.pos : error.pos + _CONTEXT_LENGTH]
    if not (text_before + text_after).strip():
        return "json-empty", "the file is empty", "Export the file again"
    if "\\" in error.msg:
        return "json-invalid-escape", "invalid backslash escape", "Write paths with / or with \\\\"
    if error.msg == "Extra data" and not re.match(_COMMENT_START, text_after):
        return (
            "json-extra-data",
            "unexpected text after the top-level value",
            "Put all meshes in one { } object",
        )
    for before_pattern, after_pattern, code, cause, remedy in _SYNTAX_ERROR_PATTERNS:
        if (
            re.search(before_pattern, text_before)
            and re.match(after_pattern, text_after)
            and "string" not in error.msg
        ):
            return code, cause, remedy
    return "json-syntax", f"invalid JSON: {error.msg.removesuffix(' at').lower()}", "Correct the syntax"


def _format_key(key: str) -> str:
    return key if key.isprintable() and 0 < len(key) <= _CONTEXT_LENGTH else json.dumps(key[:_CONTEXT_LENGTH])


def require(condition: object, json_path: JsonPath, cause: str, remedy: str, *, code: str) -> None:
    if not condition:
        raise MeshpackError.from_diagnostics([create_diagnostic(json_path, cause, remedy, code=code)])
