"""Typed access to the objects of a glTF document. Errors give the JSON path and the value."""

import json
import re
from collections.abc import Collection
from typing import Any, TypeVar

from ...core.diagnostics import MeshpackError
from ...kernels.arrays import Vector
from ..json_document import JsonPath, format_json_path

Choice = TypeVar("Choice", str, int)

FLOAT32_MAX = 3.4028234e38
EXPORT_REMEDY = "Export or download the file again"
INVALID_CHARACTERS = re.compile("[\0\ud800-\udfff]")
"""The characters that JSON can escape, but that a string of an output file cannot contain."""
_MAX_INTEGER = 1 << 53
_MAX_QUOTED_LENGTH = 60


class Element:
    """A JSON object and its path. A null member counts as absent. A `default` of None makes it required."""

    __slots__ = ("members", "path")

    def __init__(self, members: object, path: JsonPath) -> None:
        if not isinstance(members, dict):
            raise create_value_error(path, members, "an object")
        self.members: dict[str, Any] = members
        self.path = path

    def __contains__(self, key: str) -> bool:
        return self.members.get(key) is not None

    @property
    def location(self) -> str:
        return format_json_path(self.path)

    def get_integer(
        self, key: str, default: int | None = None, minimum: int = 0, maximum: int = _MAX_INTEGER
    ) -> int:
        value = self.members.get(key)
        if value is None and default is not None:
            return default
        if type(value) is int and minimum <= value <= maximum:
            return value
        if type(value) is float and minimum <= value <= maximum and value.is_integer():
            return int(value)
        limits = f">= {minimum}" if maximum == _MAX_INTEGER else f"from {minimum} to {maximum}"
        raise create_value_error((*self.path, key), value, f"an integer {limits}")

    def get_number(self, key: str, default: float | None = None, minimum: float = -FLOAT32_MAX) -> float:
        value = self.members.get(key)
        if value is None and default is not None:
            return default
        if isinstance(value, int | float) and type(value) is not bool and minimum <= value <= FLOAT32_MAX:
            return float(value)
        limit = f" >= {minimum:g}" if minimum > -FLOAT32_MAX else ""
        raise create_value_error((*self.path, key), value, f"a finite float32 number{limit}")

    def get_vector(self, key: str, default: Vector) -> Vector:
        """Return an array with as many numbers as `default`."""
        values = self.members.get(key)
        if values is None:
            return default
        if (
            type(values) is list
            and len(values) == len(default)
            and all(type(value) in (int, float) and abs(value) <= FLOAT32_MAX for value in values)
        ):
            return tuple(map(float, values))
        raise create_value_error((*self.path, key), values, f"{len(default)} finite float32 numbers")

    def get_boolean(self, key: str, default: bool = False) -> bool:
        return bool(self._get_typed_value(key, bool, default, "true or false"))

    def get_string(self, key: str, default: str | None = None) -> str:
        return str(self._get_typed_value(key, str, default, "a string"))

    def get_name(self) -> str:
        return INVALID_CHARACTERS.sub("\ufffd", self.get_string("name", ""))

    def get_choice(self, key: str, choices: Collection[Choice], default: Choice | None = None) -> Choice:
        value = self.members.get(key)
        if value is None and default is not None:
            return default
        if type(value) in (str, int, float) and value in choices:
            choice: Any = int(value) if type(value) is float else value
            return choice  # type: ignore[no-any-return]
        raise create_value_error((*self.path, key), value, f"one of {', '.join(map(str, choices))}")

    def get_array(self, key: str) -> list[Any]:
        values: list[Any] = self._get_typed_value(key, list, [], "an array")
        return values

    def get_child(self, key: str) -> "Element":
        """Return an empty element if `key` is absent."""
        members = self.members.get(key)
        return Element({} if members is None else members, (*self.path, key))

    def list_children(self, key: str) -> list["Element"]:
        return [Element(value, (*self.path, key, index)) for index, value in enumerate(self.get_array(key))]

    def get_extension(self, name: str) -> "Element | None":
        if "extensions" not in self.members:
            return None
        extensions = self.get_child("extensions")
        return extensions.get_child(name) if name in extensions else None

    def get_index(self, key: str, target: "Table") -> int:
        """Return the required member `key`, which refers to a row of `target`."""
        value = self.members.get(key)
        if type(value) is int and 0 <= value < len(target.rows):
            return value
        return target.check_index(value, (*self.path, key))

    def get_optional_index(self, key: str, target: "Table") -> int:
        """Return -1 if `key` is absent."""
        return -1 if self.members.get(key) is None else self.get_index(key, target)

    def list_indices(self, key: str, target: "Table") -> list[int]:
        values = enumerate(self.get_array(key))
        return [target.check_index(value, (*self.path, key, index)) for index, value in values]

    def create_error(self, cause: str, remedy: str = EXPORT_REMEDY, *, code: str) -> MeshpackError:
        return MeshpackError(cause, remedy, self.location, code=code)

    def _get_typed_value(self, key: str, value_type: type, default: object, expected: str) -> Any:
        value = self.members.get(key)
        if value is None and default is not None:
            return default
        if type(value) is not value_type:
            raise create_value_error((*self.path, key), value, expected)
        return value


class Table:
    """An array of objects that other objects refer to by index, such as `accessors`."""

    def __init__(self, owner: Element, key: str) -> None:
        self.rows, self._path = owner.get_array(key), (*owner.path, key)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Element:
        return Element(self.rows[index], (*self._path, index))

    def check_index(self, value: Any, path: JsonPath) -> int:
        if type(value) in (int, float) and 0 <= value < len(self.rows) and value == int(value):
            return int(value)
        expected = f"an index into '{self._path[-1]}', whose length is {len(self.rows):,}"
        raise create_value_error(path, value, expected, code="gltf-invalid-reference")


def create_value_error(
    path: JsonPath, value: object, expected: str, code: str = "gltf-invalid-value"
) -> MeshpackError:
    cause = "missing value" if value is None else f"invalid value {quote_value(value)}"
    return MeshpackError(f"{cause}: expected {expected}", EXPORT_REMEDY, format_json_path(path), code=code)


def quote_value(value: object) -> str:
    """Return `value` as JSON of a limited length, without the content of nested containers."""
    if isinstance(value, dict):
        return "{...}"
    if isinstance(value, list):
        items = (
            "[...]" if isinstance(item, list) else quote_value(item) for item in value[:_MAX_QUOTED_LENGTH]
        )
        text = f"[{', '.join(items)}]"
    else:
        text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _MAX_QUOTED_LENGTH else f"{text[:_MAX_QUOTED_LENGTH]}..."
