"""Shader expressions that read a vertex attribute from 32-bit words, as the input assembler would."""

from itertools import accumulate

from .fields import Field

_CONVERSIONS = {
    "hlsl": {"float": "float({})", "int": "asint({})", "float32": "asfloat({})", "float16": "f16tof32({})"},
    "glsl": {
        "float": "float({})",
        "int": "int({})",
        "float32": "uintBitsToFloat({})",
        "float16": "unpackHalf2x16({}).x",
    },
    "wgsl": {
        "float": "f32({})",
        "int": "bitcast<i32>({})",
        "float32": "bitcast<f32>({})",
        "float16": "unpack2x16float({}).x",
    },
}


def format_fetch_expression(field: Field, language: str, buffer_name: str) -> str:
    """Return a value of the field's input type. The vertex starts at the word `base0` in stream 0."""
    attribute, conversions = field.attribute, _CONVERSIONS[language]
    vertex_format, components = attribute.format, []
    bit_offsets = accumulate(vertex_format.bits[:-1], initial=8 * attribute.offset)
    for bit_count, bit_offset in zip(vertex_format.bits, bit_offsets, strict=True):
        value, shift = f"{buffer_name}[base{attribute.stream} + {bit_offset // 32}u]", bit_offset % 32
        is_signed = vertex_format.kind in ("snorm", "sint")
        if is_signed:  # The arithmetic right shift extends the sign.
            value = conversions["int"].format(_format_shift(value, "<<", 32 - shift - bit_count))
            value = _format_shift(value, ">>", 32 - bit_count)
        elif bit_count < 32:
            value = f"{_format_shift(value, '>>', shift)} & {(1 << bit_count) - 1}u"
        if vertex_format.kind == "float":
            value = conversions[f"float{bit_count}"].format(value)
        elif vertex_format.is_normalized:
            value = f"{conversions['float'].format(value)} / {(1 << bit_count - is_signed) - 1}.0"
            value = f"max({value}, -1.0)" if is_signed else value
        components.append(value)
    return f"{field.format_input_type(language)}(\n        " + ",\n        ".join(components) + ")"


def _format_shift(value: str, operator: str, bit_count: int) -> str:
    return f"({value} {operator} {bit_count}u)" if bit_count else value
