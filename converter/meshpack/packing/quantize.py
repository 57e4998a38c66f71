"""Quantization of a scene's vertices and morph targets, and welding of the vertices that become equal."""

from dataclasses import replace

import numpy as np

from ..core.diagnostics import Diagnostics
from ..core.options import Options
from ..kernels.arrays import Floats, Indices
from ..kernels.quantize import round_to_binary_grid
from ..kernels.segments import compute_offsets, gather_ranges
from ..model.geometry import Geometry, MorphDeltas
from ..model.layout import Layout
from ..model.packed import get_attribute_view
from ..model.scene import Scene
from ..transforms.weld import redirect_indices, weld
from .encode import decode_attribute
from .position_range import normalize_instanced_meshes
from .precision import Precision, compute_position_step, resolve_precision
from .vertex_buffer import build_vertex_buffer


def quantize_scene(
    scene: Scene, layout: Layout, options: Options, diagnostics: Diagnostics
) -> tuple[Scene, Precision]:
    """Report the errors, and merge vertices with equal codes. Encode the result with the returned precision.

    Only positions are replaced by their decoded values: encoding the others twice could add to their error.
    """
    scene = replace(scene, geometries=tuple(map(weld, scene.geometries)))  # Unused vertices widen no range.
    if layout.position.is_fitted or options.position_bits:
        scene = normalize_instanced_meshes(scene, keeps_origins=False)
    scene = _quantize_morphs(scene, options)
    precision = resolve_precision(scene, layout, options)
    buffer, decodes = build_vertex_buffer(scene, layout, diagnostics, precision)
    codes = {attribute.name: get_attribute_view(buffer, layout, attribute) for attribute in layout.attributes}
    positions = decode_attribute(layout.position, codes["position"], decodes["position"])

    geometries, first_vertices = [], compute_offsets(scene.vertex_counts)
    for geometry, meshes in zip(scene.geometries, scene.geometry_meshes, strict=True):
        starts, counts = first_vertices[meshes], scene.vertex_counts[meshes]
        keys = [gather_ranges(values.view(np.uint32), starts, counts) for values in codes.values()]
        attributes = {**geometry.attributes, "position": np.array(gather_ranges(positions, starts, counts))}
        geometries.append(_weld_by_keys(replace(geometry, attributes=attributes), keys))
    return replace(scene, geometries=tuple(geometries)), replace(precision, decodes=decodes)


def _quantize_morphs(scene: Scene, options: Options) -> Scene:
    """Deltas stay float32, as multiples of a power of 2, which `--compress` stores as integers."""
    if not scene.morphs.names:
        return scene
    position_step = compute_position_step(scene, options.position_bits) if options.position_bits else 0
    normal_step = 2.0 ** (1 - options.normal_bits) if options.normal_bits else 0

    def quantize_deltas(deltas: MorphDeltas) -> MorphDeltas:
        return MorphDeltas(
            round_to_binary_grid(deltas.position, position_step) if position_step else deltas.position,
            round_to_binary_grid(deltas.normal, normal_step) if normal_step else deltas.normal,
        )

    geometries = (
        replace(geometry, morph_deltas=tuple(map(quantize_deltas, geometry.morph_deltas)))
        for geometry in scene.geometries
    )
    return replace(scene, geometries=tuple(geometries))


def _weld_by_keys(geometry: Geometry, keys: list[Indices]) -> Geometry:
    deltas: list[Floats] = [
        values for target in geometry.morph_deltas for values in (target.position, target.normal)
    ]
    return weld(replace(redirect_indices(geometry, [*keys, *deltas]), is_welded=True))
