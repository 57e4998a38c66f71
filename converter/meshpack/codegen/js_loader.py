"""Assembles the JavaScript loader from loader_js/, the section table and the C loader's constants."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..model import mpk
from ..model.mpk_schema import I32, U32, FieldType, RecordType
from ..model.vertex_formats import FORMATS
from .c_loader import read_loader_source
from .record_layouts import (
    FieldLayout,
    iterate_fields,
    list_float_words,
    list_record_types,
    list_string_words,
)
from .source_assembly import assemble_source

# The members of the union in a property record.
_PROPERTY_VALUE_FIELDS = [
    FieldLayout("integer", FieldType("<i8", comment="Of a bool or an int."), 8),
    FieldLayout("real", FieldType("<f8"), 8),
    FieldLayout("string_offset", U32, 8),
    FieldLayout("node", I32, 8),
    FieldLayout("first_child", U32, 8),
    FieldLayout("child_count", U32, 12),
]


def read_js_loader_source() -> str:
    """Return the JavaScript loader, which is independent of the vertex layout."""
    block_generators = {
        "constants": _generate_constants,
        "error_codes": _generate_error_codes,
        "vertex_formats": _generate_vertex_formats,
        "records": _generate_records,
        "file_members": _generate_file_members,
        "section_types": _generate_section_types,
    }
    return assemble_source(Path(__file__).parent / "loader_js" / "mpk.js", block_generators)


def _format_member_name(snake_case_name: str) -> str:
    return re.sub(r"_(.)", lambda match: match[1].upper(), snake_case_name)


def _format_class_name(record: RecordType) -> str:
    return _format_member_name(f"Mpk_{record.name}")


def _format_scalar_name(field: FieldType) -> str:
    """Return the name that DataView methods and typed arrays share, such as 'Uint32'."""
    name = np.dtype(field.scalar).name.capitalize()
    return f"Big{name}" if name in ("Int64", "Uint64") else name


def _generate_comment(comment: str) -> Iterator[str]:
    if comment:
        yield f"/** {comment} */"


def _generate_constants() -> Iterator[str]:
    """Yield the enumerators of the public anonymous enumerations of mpk.h."""
    source = re.sub(r"//.*", "", read_loader_source())
    for enumeration in re.findall(r"(?m)^enum \{\s*(MPK_[^}]*)\};", source):
        value = -1
        for name, initializer in re.findall(r"(\w+)(?: = ([^,]+))?", enumeration):
            value = int(initializer, 0) if initializer else value + 1
            yield f"export const {name} = {value};"
        yield ""


def _generate_error_codes() -> Iterator[str]:
    codes = dict.fromkeys(re.findall(r"case MPK_ERROR_(\w+):", read_loader_source()))
    yield (
        "/**\n * @typedef {(\n" + "".join(f' *   | "{code}"\n' for code in codes) + " * )} MpkErrorCode\n */"
    )


def _generate_vertex_formats() -> Iterator[str]:
    for vertex_format in FORMATS.values():
        yield (
            f'{vertex_format.code}: {{ name: "{vertex_format.name}", kind: "{vertex_format.kind}", '
            f"bitCount: {vertex_format.bits[0]}, componentCount: {vertex_format.components}, "
            f"size: {vertex_format.size} }},"
        )


def _format_field_expression(field: FieldLayout) -> str:
    offset = f"this.byteOffset + {field.offset}" if field.offset else "this.byteOffset"
    if field.type.is_string:
        return f"this.span.readString({offset})"
    if field.type.scalar == "S4":
        return f"this.span.readTag({offset})"
    scalar_name = _format_scalar_name(field.type)
    if field.type.shape:
        return f"this.span.createArray({scalar_name}Array, {offset}, {math.prod(field.type.shape)})"
    expression = (
        f"this.span.view.get{scalar_name}({offset}{', true' if field.type.dtype.itemsize > 1 else ''})"
    )
    # Unsigned 64-bit fields are sizes and offsets, which a number holds exactly in any valid file.
    return f"Number({expression})" if scalar_name == "BigUint64" else expression


def _generate_records() -> Iterator[str]:
    for record in list_record_types():
        yield f"export class {_format_class_name(record)} extends MpkRecord {{"
        fields = [field for field in iterate_fields(record) if not field.name.startswith("reserved")]
        if record.name == "property":
            fields = [field for field in fields if field.name != "value"] + _PROPERTY_VALUE_FIELDS
        for field in fields:
            yield from (f"  {line}" for line in _generate_comment(field.type.comment))
            yield f"  get {_format_member_name(field.name)}() {{ return {_format_field_expression(field)}; }}"
        yield "}\n"


def _generate_file_members() -> Iterator[str]:
    for tag, section in mpk.SECTION_TYPES.items():
        span = f'container.getSpan("{tag.decode()}")'
        if tag in mpk.INDEX_TAGS:
            expression = f"{span}.createIndexArray()"
        elif isinstance(section.element, FieldType):
            expression = f"{span}.createArray({_format_scalar_name(section.element)}Array)"
        else:
            expression = f"new MpkRecordList({span}, {_format_class_name(section.element)})"
            if not section.count_name:
                expression += ".find(() => true)" if tag in mpk.OPTIONAL else ".get(0)"
        yield from _generate_comment(section.comment)
        yield f"this.{_format_member_name(section.array_name)} = {expression};"


def _generate_section_types() -> Iterator[str]:
    for tag, section in mpk.SECTION_TYPES.items():
        properties = {
            "recordSize": section.element.dtype.itemsize,
            "isRequired": tag not in mpk.OPTIONAL,
            "isGeometry": tag in mpk.GEOMETRY_TAGS,
            "isHierarchy": tag in mpk.HIERARCHY_RECORDS,
            "isIndexBuffer": tag in mpk.INDEX_TAGS,
            "stringWords": list_string_words(section.element),
            "floatWords": list_float_words(section.element),
        }
        text = ", ".join(f"{name}: {json.dumps(value)}" for name, value in properties.items() if value)
        yield f"{tag.decode()}: {{ {text} }},"
