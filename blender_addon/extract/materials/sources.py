"""The data that input nodes read: mesh attributes, instance properties and the view."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from meshpack.kernels.arrays import Vector

from .graph import Node

SourceKind = Literal[
    "uv", "color", "attribute", "position", "generated", "normal", "object_info", "object", "instancer"
]
"""`position` and `normal` are in object space. `object` and `instancer` are named custom properties."""

_INSTANCE_KINDS = ("object_info", "object", "instancer")
_COORDINATE_KINDS: dict[str, SourceKind] = {
    "UV": "uv",
    "Generated": "generated",
    "Object": "position",
    "Normal": "normal",
}
_ATTRIBUTE_KINDS: dict[str, SourceKind] = {
    "GEOMETRY": "attribute",
    "OBJECT": "object",
    "INSTANCER": "instancer",
}
_OBJECT_INFO_OUTPUTS = {"Location": "Vector", "Color": "Color", "Object Index": "Fac", "Random": "Fac"}
_VIEW_DEPENDENT_VALUES = {
    "FRESNEL": 0.1,
    "LAYER_WEIGHT": 0.5,
    "CAMERA": 0.5,
    "LIGHT_PATH": 0.5,
    "SHADERTORGB": 0.5,
}
_VIEW_DEPENDENT_OUTPUTS = {"NEW_GEOMETRY": ("Incoming",), "TEX_COORD": ("Camera", "Window", "Reflection")}


@dataclass(frozen=True, order=True)
class Source:
    kind: SourceKind
    name: str = ""
    """For `uv` and `color`, an empty name selects the active render layer."""

    @property
    def is_per_instance(self) -> bool:
        return self.kind in _INSTANCE_KINDS


InstanceValues = Mapping[Source, Vector]
"""The RGBA value of per-instance sources. A scalar is repeated in R, G and B."""


@dataclass(frozen=True)
class SourceRead:
    source: Source
    output: str = "Vector"
    """The equivalent output of an Attribute node: Color, Vector, Fac or Alpha."""


def find_source_read(node: Node, output: str) -> SourceRead | None:
    """Return None if the `output` of `node` reads neither a mesh attribute nor an instance property."""
    match node.type:
        case "UVMAP":
            return SourceRead(Source("uv", node.uv_map))
        case "VERTEX_COLOR":
            return SourceRead(Source("color", node.layer_name), output)
        case "ATTRIBUTE" if node.attribute_type in _ATTRIBUTE_KINDS:
            return SourceRead(Source(_ATTRIBUTE_KINDS[node.attribute_type], node.attribute_name), output)
        case "TEX_COORD" if output in _COORDINATE_KINDS and not (output == "Object" and node.object):
            return SourceRead(Source(_COORDINATE_KINDS[output]))
        case "OBJECT_INFO" if output == "Alpha":
            return SourceRead(Source("object_info", "Color"), "Alpha")
        case "OBJECT_INFO" if output in _OBJECT_INFO_OUTPUTS:
            return SourceRead(Source("object_info", output), _OBJECT_INFO_OUTPUTS[output])
    return None


def get_camera_ray_value(node: Node, output: str) -> float | None:
    """Return the value of Light Path's flags and of Backfacing for a camera ray that hits a front face."""
    if node.type == "LIGHT_PATH" and output.startswith("Is "):
        return float(output == "Is Camera Ray")
    return 0.0 if (node.type, output) == ("NEW_GEOMETRY", "Backfacing") else None


def get_view_dependent_value(node: Node, output: str) -> float | None:
    """Return the constant that replaces an output that depends on the camera or the lights."""
    if output in _VIEW_DEPENDENT_OUTPUTS.get(node.type, ()):
        return 0.5
    return _VIEW_DEPENDENT_VALUES.get(node.type)
