"""The sampler state of an Image Texture node: UV map, UV transform, wrap mode and filter."""

from dataclasses import dataclass

import bpy
import numpy as np

from meshpack.kernels.arrays import Floats, Vector
from meshpack.model.material import IDENTITY_UV_TRANSFORM, Filter, Wrap

from ..sources import find_source_read
from .math_nodes import apply_mapping
from .nodes import BAKE_REMEDY, NodeEvaluator, NodeOperands
from .values import make_constant

_WRAP_MODES: dict[str, Wrap] = {"REPEAT": "repeat", "EXTEND": "clamp", "MIRROR": "mirror", "CLIP": "border"}
_IDENTITY_MAPPING = (0, 0, 0), (0, 0, 0), (1, 1, 1)
_PROBE_UVS = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0.3, 0.8, 0], [-2.5, 3.25, 0]], np.float32)
"""The first three points determine an affine transform. The others verify that the nodes are affine."""


@dataclass(frozen=True)
class UvMapping:
    """Images with equal mappings are aligned on the mesh, so they can be combined per texel."""

    wrap: Wrap
    uv_map: str = ""
    """The UV map's name. Empty selects the mesh's active render UV map."""
    transform: Vector = IDENTITY_UV_TRANSFORM


@dataclass(frozen=True)
class Sampler:
    image: bpy.types.Image
    mapping: UvMapping
    filter: Filter


def read_sampler(texture: NodeOperands) -> Sampler:
    node = texture.node
    wrap = _WRAP_MODES[node.extension]
    mapping = _fit_uv_mapping(texture, wrap)
    if mapping is None:
        predicate = "has coordinates that are not an affine transform of one UV map, so UV set 0 is used"
        texture.add_warning(predicate, BAKE_REMEDY, code="texture-coordinates-unsupported")
    if node.image.source == "TILED" and [tile.number for tile in node.image.tiles] != [1001]:
        texture.add_warning("has UDIM tiles, and only one is exported", BAKE_REMEDY, code="udim-unsupported")
    filter_mode: Filter = "nearest" if node.interpolation == "Closest" else "linear"
    return Sampler(node.image.original, mapping or UvMapping(wrap), filter_mode)


def _fit_uv_mapping(texture: NodeOperands, wrap: Wrap) -> UvMapping | None:
    graph, vector, node = texture.evaluator.graph, texture.get_input("Vector"), texture.node
    node_mapping = node.texture_mapping
    components = node_mapping.translation[:], node_mapping.rotation[:], node_mapping.scale[:]
    if node.projection != "FLAT":
        return None
    if components == _IDENTITY_MAPPING and not graph.is_computed(vector):
        return UvMapping(wrap)
    uv_maps: set[str] = set()

    def read_uv(operands: NodeOperands) -> Floats | None:
        name = _get_uv_map_name(operands)
        if name is None:
            return None
        uv_maps.add(name)
        return _PROBE_UVS

    evaluator = NodeEvaluator(graph, read_uv)
    points = evaluator.evaluate_socket(vector) if graph.is_computed(vector) else _PROBE_UVS
    if evaluator.warnings or len(uv_maps) > 1:
        return None
    points = apply_mapping(points, node_mapping.vector_type, *(make_constant(*xyz) for xyz in components))
    uvs = np.broadcast_to(points, _PROBE_UVS.shape)[:, :2]
    linear, offset = uvs[1:3] - uvs[0], uvs[0]
    predicted_uvs = _PROBE_UVS[:, :2] @ linear + offset
    if not np.isfinite(uvs).all() or not np.allclose(predicted_uvs, uvs, rtol=1e-4, atol=1e-3):
        return None
    rows = np.column_stack([linear.T, offset]).astype(np.float64).round(6).astype(np.float32) + 0.0
    return UvMapping(wrap, next(iter(uv_maps), ""), tuple(rows.ravel().tolist()))


def _get_uv_map_name(operands: NodeOperands) -> str | None:
    read = find_source_read(operands.node, operands.output_identifier)
    if read and read.source.kind in ("uv", "attribute") and read.output in ("Vector", "Color"):
        return read.source.name
    return None
