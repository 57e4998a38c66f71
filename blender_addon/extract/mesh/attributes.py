"""Mapping of Blender's UV maps, color attributes and custom attributes to vertex attributes."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from meshpack.core.diagnostics import MeshpackError
from meshpack.kernels.arrays import Floats
from meshpack.model.attributes import CUSTOM, format_set_name, get_semantic

from ..arrays import get_attribute_data, read_column, read_face_sizes, read_floats
from ..materials.color_spaces import convert_from_rec709, convert_to_rec709

MAX_EXACT_INTEGER = 1 << 24
"""Vertex attributes are float32, which represents every integer up to this magnitude."""


@dataclass(frozen=True)
class _ElementFormat:
    property_name: str
    dtype: type[np.generic]
    width: int


_ELEMENT_FORMATS = {
    "FLOAT": _ElementFormat("value", np.float32, 1),
    "FLOAT2": _ElementFormat("vector", np.float32, 2),
    "FLOAT_VECTOR": _ElementFormat("vector", np.float32, 3),
    "FLOAT4": _ElementFormat("vector", np.float32, 4),
    "QUATERNION": _ElementFormat("value", np.float32, 4),
    "BOOLEAN": _ElementFormat("value", np.bool_, 1),
    "INT8": _ElementFormat("value", np.int32, 1),
    "INT": _ElementFormat("value", np.int32, 1),
    "INT16_2D": _ElementFormat("value", np.int32, 2),
    "INT32_2D": _ElementFormat("value", np.int32, 2),
}
_COLOR_TYPES = ("FLOAT_COLOR", "BYTE_COLOR")
_BUILT_IN_NAMES = frozenset(
    ("position", "material_index", "sharp_face", "sharp_edge", "uv_seam", "custom_normal")
)
_UV_NAME_PATTERN = re.compile(r"UV|(?<![A-Za-z])[Uu]v")


@dataclass(frozen=True, eq=False)
class Layer:
    """The description of one Blender attribute. Instances are interned, and are hashed by identity."""

    name: str
    data_type: str
    domain: str

    @property
    def width(self) -> int | None:
        """The component count. None if the data type does not fit a vertex attribute."""
        if self.data_type in _COLOR_TYPES:
            return 4
        return _ELEMENT_FORMATS[self.data_type].width if self.data_type in _ELEMENT_FORMATS else None

    @cached_property
    def is_uv_map(self) -> bool:
        """Whether it has the data type and domain of a regular UV map, which needs no conversion."""
        return self.data_type == "FLOAT2" and self.domain == "CORNER"

    @property
    def is_per_point(self) -> bool:
        """Whether `read_layer` returns one row per point rather than one per corner."""
        return self.domain in ("POINT", "EDGE")


@dataclass(frozen=True, eq=False)
class MeshLayers:
    """The exportable layers of a mesh. The active render layer is first in `uv` and in `color`."""

    uv: tuple[Layer, ...]
    color: tuple[Layer, ...]
    custom: tuple[Layer, ...]

    @cached_property
    def uv_names(self) -> tuple[str, ...]:
        return tuple(layer.name for layer in self.uv)

    @cached_property
    def color_names(self) -> tuple[str, ...]:
        return tuple(layer.name for layer in self.color)

    @cached_property
    def by_attribute_name(self) -> dict[str, Layer]:
        """Keyed by vertex attribute: 'uv', 'uv1', 'color', '_wind'."""
        indexed_sets = {
            format_set_name(semantic, index): layer
            for semantic, layers in (("uv", self.uv), ("color", self.color))
            for index, layer in enumerate(layers)
        }
        supported_sets = {name: layer for name, layer in indexed_sets.items() if get_semantic(name)}
        return supported_sets | {layer.name: layer for layer in self.custom}


# Most meshes of a scene have the same layers, so derived properties are computed once per combination.
_intern_layer = lru_cache(maxsize=1024)(Layer)
_intern_mesh_layers = lru_cache(maxsize=1024)(MeshLayers)


ATLAS_LAYER = Layer("", "FLOAT2", "CORNER")
"""The generated UV set of baked textures, which is not an attribute of the Blender mesh."""


def insert_atlas_layer(layers: MeshLayers, uv_set: int) -> MeshLayers:
    """Return `layers` with `ATLAS_LAYER` at the index `uv_set`, and in any gap before it."""
    preceding = (*layers.uv, *[ATLAS_LAYER] * uv_set)[:uv_set]
    return _intern_mesh_layers(
        (*preceding, ATLAS_LAYER, *layers.uv[uv_set + 1 :]), layers.color, layers.custom
    )


def find_layers(mesh: bpy.types.Mesh, source: bpy.types.Object) -> MeshLayers:
    """Classify the attributes of the evaluated `mesh`. `source` is the original object."""
    attributes = mesh.attributes
    uv: list[Layer] = []
    color: list[Layer] = []
    custom: list[Layer] = []
    for name in _filter_attribute_names(*attributes.keys()):
        attribute = attributes[name]
        layer = _intern_layer(name, attribute.data_type, attribute.domain)
        if name[:1] == CUSTOM:
            custom.append(layer)
        elif layer.is_uv_map or _is_converted_uv_map(layer, source):
            uv.append(layer)
        elif layer.data_type in _COLOR_TYPES and layer.domain in ("POINT", "CORNER"):
            color.append(layer)
    if len(uv) > 1:
        render_uv_name = _get_render_uv_name(mesh, source)
        uv.sort(key=lambda layer: layer.name != render_uv_name)
    if len(color) > 1:
        render_color_name = attributes.default_color_name
        color.sort(key=lambda layer: layer.name != render_color_name)
    return _intern_mesh_layers(tuple(uv), tuple(color), tuple(custom))


def read_layer(mesh: bpy.types.Mesh, layer: Layer, mesh_name: str, is_srgb: bool) -> Floats:
    """Return the (n, width) values of a numeric `layer` for export. `mesh_name` is used in errors."""
    return _read_values(mesh, layer, is_srgb, partial(_check_integer_range, f"{mesh_name}.{layer.name}"))


def read_shader_layer(mesh: bpy.types.Mesh, layer: Layer) -> Floats:
    """Return `layer` as an Attribute node reads it: colors in the working space, and integers rounded."""
    values = _read_values(mesh, layer, is_srgb=False, check_integers=lambda _: None)
    if layer.data_type in _COLOR_TYPES:
        values[:, :3] = convert_from_rec709(values[:, :3])
    return values


def _read_values(
    mesh: bpy.types.Mesh, layer: Layer, is_srgb: bool, check_integers: Callable[[NDArray[np.int32]], None]
) -> Floats:
    data = get_attribute_data(mesh.attributes[layer.name])
    if layer.data_type in _COLOR_TYPES:
        values = read_floats(data, "color_srgb" if is_srgb else "color", 4)
        if not is_srgb:
            values[:, :3] = convert_to_rec709(values[:, :3])
    else:
        element = _ELEMENT_FORMATS[layer.data_type]
        components = read_column(data, element.property_name, element.dtype, element.width)
        if element.dtype is np.int32:
            check_integers(components)
        values = components.astype(np.float32, copy=False).reshape(-1, element.width)
    if layer.domain == "FACE":
        return values.repeat(read_face_sizes(mesh), axis=0)
    return _average_edge_values(mesh, values) if layer.domain == "EDGE" else values


@lru_cache(maxsize=1024)
def _filter_attribute_names(*names: str) -> tuple[str, ...]:
    """Remove internal and built-in attributes."""
    return tuple(name for name in names if not name.startswith(".") and name not in _BUILT_IN_NAMES)


def _check_integer_range(location: str, values: NDArray[np.int32]) -> None:
    extreme_value = max(int(values.min(initial=0)), int(values.max(initial=0)), key=abs)
    if abs(extreme_value) > MAX_EXACT_INTEGER:
        raise MeshpackError(
            f"integer {extreme_value} exceeds the exact range of float32, ±{MAX_EXACT_INTEGER}",
            "Split the attribute into two 16-bit integers, or exclude it with --layout",
            location,
            code="integer-precision",
        )


def _is_converted_uv_map(layer: Layer, source: bpy.types.Object) -> bool:
    """Geometry nodes can store a UV map as a 3D vector or per point; only its name then identifies it."""
    if layer.data_type not in ("FLOAT2", "FLOAT_VECTOR") or layer.domain == "EDGE":
        return False
    return bool(_UV_NAME_PATTERN.search(layer.name)) or layer.name in getattr(source.data, "uv_layers", ())


def _get_render_uv_name(mesh: bpy.types.Mesh, source: bpy.types.Object) -> str:
    def find_active_name(uv_layers: Any) -> str:
        return next((str(layer.name) for layer in uv_layers if layer.active_render), "")

    original_name = find_active_name(getattr(source.data, "uv_layers", ()))
    if original_name in mesh.attributes and original_name not in mesh.uv_layers:
        return original_name  # Geometry nodes changed its data type.
    return find_active_name(mesh.uv_layers)


def _average_edge_values(mesh: bpy.types.Mesh, edge_values: Floats) -> Floats:
    """Return the mean over each point's edges, which is Blender's edge-to-point interpolation."""
    edge_points = read_column(get_attribute_data(mesh.attributes[".edge_verts"]), "value", np.int32, 2)
    point_count = len(mesh.vertices)
    sums = np.column_stack(
        [np.bincount(edge_points, column.repeat(2), point_count) for column in edge_values.T]
    )
    edge_counts = np.bincount(edge_points, minlength=point_count)
    means: Floats = (sums / edge_counts.clip(1)[:, None]).astype(np.float32)
    return means
