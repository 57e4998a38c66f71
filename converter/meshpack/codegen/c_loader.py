"""Assembles the C loader from mpk.h, the files that it includes and the section table."""

import re
import textwrap
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from ..model import mpk
from ..model.mpk_schema import AFFINE, FieldType, RecordType
from .record_layouts import list_float_words, list_record_types, list_string_words
from .source_assembly import assemble_source

_LINE_WIDTH = 116
_SCALAR_TYPES = {
    "u1": "uint8_t",
    "<u2": "uint16_t",
    "<u4": "uint32_t",
    "<u8": "uint64_t",
    "<i4": "int32_t",
    "<f4": "float",
    "S4": "char",
}
_POINTEE_TYPES = {b"STRS": "char", b"VERT": "void", b"INDX": "void", b"LIDX": "void"}
# Members that differ from their field, by record and field name. An empty one is covered by the one before.
_MEMBER_OVERRIDES = {
    ("texture", "transform"): "float transform[2][3];",
    ("joint", "translation"): "mpk_transform rest;",
    ("joint", "rotation"): "",
    ("joint", "scale"): "",
    (
        "camera",
        "near",
    ): "float near_distance, far_distance;  // <windows.h> defines `near` and `far` as macros.",
    ("camera", "far"): "",
    ("property", "value"): """union {
    uint64_t boolean;
    int64_t integer;
    double real;
    mpk_str string;
    int32_t node;
    struct { uint32_t first, count; } children;  // Of an array or a group.
} value;""",
}


def read_loader_source() -> str:
    """Return the C loader, which is independent of the vertex layout.

    Public functions, which are those named `mpk_*`, get the linkage `MPK_API`.
    """
    source = assemble_source(Path(__file__).with_name("mpk.h"), _BLOCK_GENERATORS)
    return re.sub(r"(?m)^static inline(?= [\w *]*\bmpk_\w+\()", "MPK_API", source)


def _format_type(element: RecordType | FieldType) -> str:
    if isinstance(element, RecordType):
        return f"mpk_{element.name}"
    if element.dtype == AFFINE.dtype:
        return "mpk_affine"
    return "mpk_str" if element.is_string else _SCALAR_TYPES[element.scalar]


def _format_declarator(name: str, field: FieldType) -> str:
    shape = {"mpk_affine": (), "char": (field.dtype.itemsize,)}.get(_format_type(field), field.shape)
    return name + "".join(f"[{size}]" for size in shape)


def _append_comment(line: str, comment: str) -> str:
    return f"{line}  // {comment}" if comment else line


def _generate_members(record: RecordType) -> Iterator[str]:
    """Yield the member declarations. Consecutive fields with the same type and comment share one."""

    def get_group_key(name: str) -> tuple[str, str, str | None]:
        field = record.fields[name]
        return _format_type(field), field.comment, _MEMBER_OVERRIDES.get((record.name, name))

    for (c_type, comment, override), names in groupby(record.fields, get_group_key):
        if override is None:
            declarators = ", ".join(_format_declarator(name, record.fields[name]) for name in names)
            declaration = textwrap.fill(f"{c_type} {declarators};", _LINE_WIDTH, subsequent_indent="    ")
            yield _append_comment(declaration, comment)
        elif override:
            yield _append_comment(override, comment)


def _generate_records() -> Iterator[str]:
    for record in list_record_types():
        members = textwrap.indent("\n".join(_generate_members(record)), "    ")
        yield f"typedef struct {{\n{members}\n}} {_format_type(record)};\n"


def _format_pointer_type(tag: bytes) -> str:
    return f"const {_POINTEE_TYPES.get(tag) or _format_type(mpk.SECTION_TYPES[tag].element)} *"


def _generate_file_members() -> Iterator[str]:
    for tag, section in mpk.SECTION_TYPES.items():
        count = f" size_t {section.count_name};" if section.count_name else ""
        yield _append_comment(f"{_format_pointer_type(tag)}{section.array_name};{count}", section.comment)


def _generate_section_types() -> Iterator[str]:
    names = ", ".join(f"MPKI_{tag.decode()}" for tag in mpk.SECTION_TYPES)
    yield textwrap.fill(f"enum {{ {names}, MPKI_TYPE_COUNT }};", _LINE_WIDTH, subsequent_indent=" " * 7)
    yield "\nstatic const mpki_section_type mpki_section_types[MPKI_TYPE_COUNT] = {"
    for tag, section in mpk.SECTION_TYPES.items():
        flags = {
            "MPKI_IS_REQUIRED": tag not in mpk.OPTIONAL,
            "MPKI_IS_GEOMETRY": tag in mpk.GEOMETRY_TAGS,
            "MPKI_IS_HIERARCHY": tag in mpk.HIERARCHY_RECORDS,
        }
        flag_text = " | ".join(name for name, is_set in flags.items() if is_set) or "0"
        string_mask = sum(1 << word for word in list_string_words(section.element))
        float_mask = sum(1 << word for word in list_float_words(section.element))
        record_size = section.element.dtype.itemsize
        yield f'    {{"{tag.decode()}", {record_size}, {flag_text}, 0x{string_mask:X}, 0x{float_mask:X}}},'
    yield "};"


def _generate_section_assignments() -> Iterator[str]:
    for tag, section in mpk.SECTION_TYPES.items():
        span = f"spans[MPKI_{tag.decode()}]"
        pointer = f"({_format_pointer_type(tag)}){span}.records"
        if section.count_name:
            yield f"file->{section.array_name} = {pointer};\nfile->{section.count_name} = {span}.count;"
        else:
            yield f"file->{section.array_name} = {span}.count ? {pointer} : NULL;"


_BLOCK_GENERATORS = {
    "records": _generate_records,
    "file_members": _generate_file_members,
    "section_types": _generate_section_types,
    "section_assignments": _generate_section_assignments,
}
