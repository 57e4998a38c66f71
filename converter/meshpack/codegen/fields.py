"""The template model of a vertex attribute: its identifier, its types and its decode expression."""

from dataclasses import dataclass

from ..model.attributes import get_semantic
from ..model.layout import Attribute, Layout
from .names import make_field_names

_DIRECT3D_SEMANTICS = {
    "position": "POSITION",
    "normal": "NORMAL",
    "tangent": "TANGENT",
    "uv": "TEXCOORD",
    "color": "COLOR",
    "joints": "BLENDINDICES",
    "weights": "BLENDWEIGHT",
}

# Language -> component type -> (scalar type, vector type with a placeholder for the component count).
_SHADER_TYPES = {
    "hlsl": {"float": ("float", "float{}"), "uint": ("uint", "uint{}"), "sint": ("int", "int{}")},
    "glsl": {"float": ("float", "vec{}"), "uint": ("uint", "uvec{}"), "sint": ("int", "ivec{}")},
    "wgsl": {"float": ("f32", "vec{}<f32>"), "uint": ("u32", "vec{}<u32>"), "sint": ("i32", "vec{}<i32>")},
}


@dataclass(frozen=True)
class Field:
    attribute: Attribute
    name: str
    location: int

    @property
    def semantic_name(self) -> str:
        """The Direct3D semantic name. It never ends in a digit, which HLSL would parse as the index."""
        if semantic := self._builtin_semantic:
            return _DIRECT3D_SEMANTICS[semantic]
        return self.name.upper() + ("_" if self.name[-1].isdigit() else "")

    @property
    def semantic_index(self) -> int:
        semantic = self._builtin_semantic
        return int(self.name.removeprefix(semantic) or 0) if semantic else 0

    @property
    def c_declaration(self) -> str:
        """For example, 'float position[3]'. C has no half type, so float16 is declared as uint16_t."""
        vertex_format = self.attribute.format
        bit_count = 32 if vertex_format.is_packed else vertex_format.bits[0]
        integer_type = f"{'' if vertex_format.kind in ('snorm', 'sint') else 'u'}int{bit_count}_t"
        element_type = "float" if vertex_format.dtype == "<f4" else integer_type
        element_count = vertex_format.size * 8 // bit_count
        return f"{element_type} {self.name}{f'[{element_count}]' if element_count > 1 else ''}"

    def format_input_type(self, language: str) -> str:
        return _format_shader_type(language, self._input_component_type, self.attribute.format.components)

    def format_decoded_type(self, language: str) -> str:
        return _format_shader_type(language, self._decoded_component_type, self.attribute.width)

    def format_decode_expression(self, language: str, input_name: str, octahedral_decoder: str) -> str:
        """Return the shader equivalent of `decode_attribute`, applied to the variable `input_name`."""
        attribute = self.attribute
        component_count = min(attribute.format.components, attribute.width)
        expression = input_name + _format_swizzle(component_count, attribute.format.components)
        if attribute.is_fitted:
            swizzle = _format_swizzle(component_count, 4)
            expression += f" * decode.{self.name}_scale{swizzle} + decode.{self.name}_offset{swizzle}"
        elif attribute.is_biased:
            expression += " * 2.0 - 1.0"
        if attribute.is_octahedral:
            return f"{octahedral_decoder}({expression})"
        if component_count < attribute.width or self._decoded_component_type != self._input_component_type:
            padding = ", 1.0" * (attribute.width - component_count)
            return f"{self.format_decoded_type(language)}({expression}{padding})"
        return expression

    @property
    def _builtin_semantic(self) -> str | None:
        semantic = get_semantic(self.attribute.name)
        return semantic if semantic in _DIRECT3D_SEMANTICS else None

    @property
    def _input_component_type(self) -> str:
        return self.attribute.format.kind if self.attribute.format.is_integer else "float"

    @property
    def _decoded_component_type(self) -> str:
        """Joint indices are unsigned integers in any storage format, because they index an array."""
        return "uint" if self._builtin_semantic == "joints" else self._input_component_type


def build_fields(layout: Layout) -> list[Field]:
    names = make_field_names(attribute.name for attribute in layout.attributes)
    return [
        Field(attribute, names[location], location) for location, attribute in enumerate(layout.attributes)
    ]


def _format_shader_type(language: str, component_type: str, component_count: int) -> str:
    scalar_type, vector_type = _SHADER_TYPES[language][component_type]
    return vector_type.format(component_count) if component_count > 1 else scalar_type


def _format_swizzle(component_count: int, vector_size: int) -> str:
    """Return the swizzle that selects the first `component_count` components, or '' if that is all."""
    return f".{'xyzw'[:component_count]}" if component_count < vector_size else ""
