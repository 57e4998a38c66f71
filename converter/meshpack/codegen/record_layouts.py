"""What the C and JavaScript loaders derive from the section table of `model/mpk.py`."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..model import mpk
from ..model.mpk_schema import FieldType, RecordType


@dataclass(frozen=True)
class FieldLayout:
    name: str
    type: FieldType
    offset: int
    """In bytes, from the start of the record."""


def list_record_types() -> list[RecordType]:
    """Return the header, the directory entry, the chunk and every distinct record type of a section."""
    elements = [
        mpk.HEADER_RECORD,
        mpk.SECTION_RECORD,
        mpk.CHUNK_RECORD,
        *(section.element for section in mpk.SECTION_TYPES.values()),
    ]
    return list({element.name: element for element in elements if isinstance(element, RecordType)}.values())


def iterate_fields(element: RecordType | FieldType) -> Iterator[FieldLayout]:
    """Yield the fields of a section's element. A scalar element has one unnamed field."""
    offset = 0
    for name, field_type in element.fields.items() if isinstance(element, RecordType) else [("", element)]:
        yield FieldLayout(name, field_type, offset)
        offset += field_type.dtype.itemsize


def list_string_words(element: RecordType | FieldType) -> list[int]:
    """Return the indices of the 32-bit words of `element` that are string table offsets."""
    return _list_words([field for field in iterate_fields(element) if field.type.is_string])


def list_float_words(element: RecordType | FieldType) -> list[int]:
    """Return the indices of the 32-bit words of `element` that are floats."""
    return _list_words([field for field in iterate_fields(element) if field.type.scalar == "<f4"])


def _list_words(fields: list[FieldLayout]) -> list[int]:
    return [field.offset // 4 + index for field in fields for index in range(field.type.dtype.itemsize // 4)]
