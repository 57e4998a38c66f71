"""Declarations for the section table in `mpk.py`, from which NumPy dtypes and the loaders' records derive."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True)
class FieldType:
    """A little-endian scalar, or an array of them."""

    scalar: str
    """A NumPy type string, such as `<u4`."""
    shape: tuple[int, ...] = ()
    is_string: bool = False
    """Whether the value is an offset into the string table."""
    comment: str = ""
    """Appears beside the field in generated code."""

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype((self.scalar, self.shape))


@dataclass(frozen=True)
class RecordType:
    """Named fields with no implicit padding, so the offset of a field must be a multiple of its alignment."""

    name: str
    """`node` is `mpk_node` in C and `MpkNode` in JavaScript."""
    fields: Mapping[str, FieldType]

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype([(name, field.dtype) for name, field in self.fields.items()])


@dataclass(frozen=True)
class SectionType:
    array_name: str
    """The loaders' name for the section's records: a member of `mpk_file`."""
    count_name: str | None
    """The member of `mpk_file` that counts them, or None if there is at most one."""
    element: RecordType | FieldType
    comment: str = ""

    @property
    def string_fields(self) -> list[str]:
        fields = self.element.fields if isinstance(self.element, RecordType) else {}
        return [name for name, field in fields.items() if field.is_string]


U8, U16, U32, U64 = FieldType("u1"), FieldType("<u2"), FieldType("<u4"), FieldType("<u8")
I32, F32 = FieldType("<i4"), FieldType("<f4")
STR, TAG = FieldType("<u4", is_string=True), FieldType("S4")


def define_array(element: FieldType, *shape: int) -> FieldType:
    return replace(element, shape=shape)


def define_record(name: str, /, **fields: FieldType) -> RecordType:
    return RecordType(name, fields)


def add_comment(field: FieldType, comment: str) -> FieldType:
    return replace(field, comment=comment)


VEC2, VEC3, VEC4 = define_array(F32, 2), define_array(F32, 3), define_array(F32, 4)
AFFINE = define_array(F32, 3, 4)
