"""Textures that all meshes with a material share, baked on a rectangle."""

from dataclasses import dataclass, replace

import numpy as np

from meshpack.kernels.arrays import Floats
from meshpack.model.material import Texture

from ..materials.images import get_image_stem
from ..materials.sources import Source
from ..materials.textures import ResolvedInput, make_texture
from ..mesh.attributes import MeshLayers
from .cycles import BakeJob, BakeObject, bake_objects
from .node_trees import SlotProgram
from .patches import Patch, convert_to_source_format, resolve_layer_name
from .texels import convert_texels, encode_values, measure_values

_UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
_UV_TOLERANCE = 1e-3
_PROBE_OFFSETS = ((0, 0), (1, 0), (0, 1), (-3, -2))
_PROBE_SIZE = 64
_PROBE_TOLERANCE = 2 / 255
_MAX_PROBE_MISMATCH = 0.002
"""The fraction of texels that rounding may move across a discontinuity."""
_EXTENT_STEPS_PER_OCTAVE = 8
_MAX_STRETCH = 1.2
_MIN_UNSTRETCHED_AREA = 0.9


@dataclass(frozen=True)
class Tile:
    """The unit square of the one UV map that `program` reads."""

    program: SlotProgram
    extent: tuple[float, float] = (1.0, 1.0)
    """The length of its sides on the mesh, in Blender units, which sets the slope of a bump."""


def find_tile_uv_map(program: SlotProgram, layers: MeshLayers) -> str | None:
    """Return the only UV map that `program` depends on, '' if it is constant, and otherwise None."""
    dependencies = program.dependencies
    if dependencies.uses_world_space or dependencies.uses_object_axes or dependencies.uses_topology:
        return None
    if any(source.kind not in ("uv", "attribute") for source in dependencies.sources):
        return None
    names = {resolve_layer_name(source, layers) for source in dependencies.sources}
    return next(iter(names), "") if len(names) < 2 and names.issubset(layers.uv_names) else None


def is_within_unit_square(uvs: Floats) -> bool:
    return bool(uvs.min() >= -_UV_TOLERANCE and uvs.max() <= 1 + _UV_TOLERANCE)


def measure_tile_extent(patch: Patch, uvs: Floats) -> tuple[float, float] | None:
    """Return the rounded lengths on `patch` of a unit step in U and in V. None if they are not uniform."""
    positions, triangle_uvs = (
        patch.triangle_positions.astype(np.float64),
        uvs[patch.triangles].astype(np.float64),
    )
    edges, uv_edges = positions[:, 1:] - positions[:, :1], triangle_uvs[:, 1:] - triangle_uvs[:, :1]
    areas = np.linalg.norm(patch.compute_area_vectors(), axis=1)
    is_valid = (np.abs(np.linalg.det(uv_edges)) > 1e-14) & (areas > 0)
    if not is_valid.any():
        return None
    log_lengths = np.log2(np.linalg.norm(np.linalg.solve(uv_edges[is_valid], edges[is_valid]), axis=2))
    mean = np.average(log_lengths, axis=0, weights=areas[is_valid])
    is_unstretched = np.abs(log_lengths - mean).max(axis=1) < np.log2(_MAX_STRETCH)
    if areas[is_valid] @ is_unstretched < _MIN_UNSTRETCHED_AREA * areas.sum():
        return None
    width, height = np.exp2(np.rint(mean * _EXTENT_STEPS_PER_OCTAVE) / _EXTENT_STEPS_PER_OCTAVE).tolist()
    return width, height


def is_periodic(tile: Tile) -> bool:
    """Return whether a small bake gives the same texels in several unit squares."""
    cell_count = len(_PROBE_OFFSETS)
    jobs = [
        _make_rectangle_job(
            tile, _UNIT_SQUARE + offset, (_UNIT_SQUARE + np.array([0, index])) / (1, cell_count)
        )
        for index, offset in enumerate(_PROBE_OFFSETS)
    ]
    texels = bake_objects([BakeObject(jobs)], _PROBE_SIZE, _PROBE_SIZE * cell_count)
    cells = convert_texels(texels, tile.program.slot).reshape(cell_count, _PROBE_SIZE**2, -1)
    is_different = (np.abs(cells[1:] - cells[0]) > _PROBE_TOLERANCE * np.maximum(cells[0], 1)).any(axis=2)
    return bool(is_different.mean(axis=1).max() <= _MAX_PROBE_MISMATCH)


def bake_tile(tile: Tile, size: int, allows_texture: bool) -> ResolvedInput:
    """Return the mean if the result is constant, or unless `allows_texture`."""
    program = tile.program
    width, height = program.texel_grid or (size, size)
    texels = bake_objects(
        [BakeObject([_make_rectangle_job(tile, _UNIT_SQUARE, _UNIT_SQUARE)])], width, height
    )
    values = convert_texels(texels, program.slot)
    statistics = measure_values(values, program.slot)
    if statistics.is_constant or not allows_texture:
        return statistics.make_constant_input()
    sampler = program.surface.inputs[program.slot].samplers[0] if program.texel_grid else None
    stem = get_image_stem(sampler.image) if sampler else program.surface.material.name
    image = encode_values(values / statistics.scale, program.slot, width, stem)
    texture = make_texture(program.slot, image, sampler) if sampler else Texture(program.slot, image)
    return statistics.make_textured_input(texture, statistics.scale)


def bind_tile(baked: ResolvedInput, uv_map: str, is_repeated: bool) -> ResolvedInput:
    """A tile that a mesh does not repeat is clamped, so that filtering does not mix its opposite edges."""
    texture = baked.texture and replace(baked.texture, wrap="repeat" if is_repeated else "clamp")
    return replace(baked, texture=texture, uv_map=uv_map if texture else "")


def _make_rectangle_job(tile: Tile, uvs: Floats, target_uvs: Floats) -> BakeJob:
    uvs = uvs.astype(np.float32)
    attributes: dict[Source, Floats] = {
        source: convert_to_source_format(uvs, source) for source in tile.program.dependencies.sources
    }
    patch = Patch(
        positions=np.column_stack([uvs * tile.extent, np.zeros(4)]).astype(np.float32),
        corner_points=np.arange(4),
        face_sizes=np.array([4]),
        triangles=np.array([[0, 1, 2], [0, 2, 3]]),
        normals=np.tile(np.array([0, 0, 1], np.float32), (4, 1)),
        attributes=attributes,
    )
    return BakeJob(tile.program, patch, target_uvs.astype(np.float32))
