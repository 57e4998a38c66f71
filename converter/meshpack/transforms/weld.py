"""Merging of equal vertices within each mesh. The remaining vertices are in order of first use."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..kernels.arrays import Floats, Indices, Integers, Mask
from ..kernels.remap import (
    Words,
    any_per_row,
    find_first_equal_rows,
    find_first_positions,
    generate_fetch_remap,
    is_fetch_ordered,
)
from ..kernels.segments import compute_blocks, gather_rows, offset_indices, split_batches
from ..kernels.threads import MAX_NUMPY_THREADS, map_in_threads
from ..model.attributes import get_semantic, sort_attributes
from ..model.builder import build_tables
from ..model.corners import CornerGeometry, CornerMesh, pool_corner_meshes
from ..model.geometry import Geometry, MorphDeltas, concatenate_geometries, make_indices_relative
from ..model.scene import Scene
from .select import merge_pools

DIRECTION_STEPS = np.float32(1e4)
"""Corner normals and tangents are compared to 1 / this, because on a flat face their last bits differ."""
UV_TOLERANCE = 2**-23
"""Corners of one point share UVs this close. Blender's own grid primitive has UVs one bit apart."""

_BATCH_CORNER_COUNT = 1 << 17
_MORPH = "morph"
"""Stands for morph normal deltas in `split_counts`."""
_Column = tuple[str, Floats]


def weld(geometry: Geometry) -> Geometry:
    """Merge exactly equal vertices, drop unused ones, and order the rest by first use."""
    merged = merge_equal_vertices(geometry)
    if merged.indices is not geometry.indices:
        return merged
    indices = geometry.compute_absolute_indices()
    return merged if is_fetch_ordered(indices, geometry.vertex_count) else _compact_vertices(merged, indices)


def merge_equal_vertices(geometry: Geometry) -> Geometry:
    """Like `weld`, but a pool without equal vertices keeps its vertex order and its unused vertices."""
    if geometry.is_welded:
        return geometry
    deltas = [values for target in geometry.morph_deltas for values in (target.position, target.normal)]
    remap = find_equal_vertices([*geometry.attributes.values(), *deltas], geometry.vertex_offsets)
    if not (remap[1:] > remap[:-1]).all():
        geometry = _compact_vertices(geometry, gather_rows(remap, geometry.compute_absolute_indices()))
    return replace(geometry, is_welded=True)


def redirect_indices(geometry: Geometry, keys: Sequence[Words]) -> Geometry:
    """Make every index refer to the first vertex of its segment with equal `keys`. No vertex is removed."""
    remap = find_equal_vertices(keys, geometry.vertex_offsets)
    absolute_indices = gather_rows(remap, geometry.compute_absolute_indices())
    indices = offset_indices(absolute_indices, geometry.index_offsets, -geometry.vertex_offsets[:-1])
    return replace(geometry, indices=indices)


def find_equal_vertices(columns: Sequence[Words], offsets: Integers) -> Indices:
    """Return, for each row of `columns`, the first equal row in the same segment."""

    def search_batch(batch: slice) -> Indices:
        batch_offsets = offsets[batch.start : batch.stop + 1]
        keys = [values[batch_offsets[0] : batch_offsets[-1]] for values in columns]
        if len(batch_offsets) > 2:
            keys.append(
                np.arange(len(batch_offsets) - 1, dtype=np.float32).repeat(np.diff(batch_offsets))[:, None]
            )
        rows = find_first_equal_rows(keys)
        rows += int(batch_offsets[0])
        return rows

    # Sorting is faster in batches that fit the CPU cache.
    remaps = map_in_threads(search_batch, split_batches(offsets), MAX_NUMPY_THREADS)
    return np.concatenate([np.empty(0, np.uint32), *remaps])


def weld_corner_meshes(meshes: Sequence[CornerMesh], split_counts: Counter[str] | None = None) -> Scene:
    """Pool `meshes` by signature and apply `weld_corners`."""
    return merge_pools(
        build_tables(
            meshes,
            lambda mesh: mesh.signature,
            lambda group: weld_corners(pool_corner_meshes(group), split_counts),
        )
    )


def weld_corners(pool: CornerGeometry, split_counts: Counter[str] | None = None) -> Geometry:
    """Create one vertex per distinct corner. Equal points are merged first.

    `split_counts` accumulates the vertices that each attribute accounts for. The first vertex of a point
    counts as 'position'; each further one counts as the first attribute in which it differs from that one.
    """

    def weld_batch(segments: slice) -> tuple[Geometry, Counter[str]]:
        batch_counts = Counter[str]()
        return _weld_corner_batch(pool.slice_segments(segments), batch_counts), batch_counts

    batches = split_batches(pool.corner_offsets, _BATCH_CORNER_COUNT)
    geometries = []
    for geometry, batch_counts in map_in_threads(weld_batch, batches, MAX_NUMPY_THREADS):
        geometries.append(geometry)
        if split_counts is not None:
            split_counts.update(batch_counts)
    return concatenate_geometries(geometries)


def _weld_corner_batch(pool: CornerGeometry, split_counts: Counter[str]) -> Geometry:
    point_columns = [
        *pool.point_attributes.items(),
        *(("position", target.position) for target in pool.morph_deltas),
    ]
    corner_columns = [
        *((name, pool.corner_attributes[name]) for name in sort_attributes(pool.corner_attributes)),
        *((_MORPH, target.normal) for target in pool.morph_deltas),
    ]
    point_keys = [_create_keys(name, values) for name, values in point_columns]
    point_remap = find_equal_vertices(point_keys, pool.point_offsets)
    corner_points = gather_rows(
        point_remap, offset_indices(pool.corner_points, pool.corner_offsets, pool.point_offsets[:-1])
    )
    corner_remap = _find_equal_corners(corner_columns, corner_points, len(point_remap), split_counts)

    triangles = offset_indices(pool.triangles, pool.index_offsets, pool.corner_offsets[:-1])
    corners, indices = generate_fetch_remap(gather_rows(corner_remap, triangles), len(corner_points))
    points = gather_rows(corner_points, corners)
    attributes = _gather_attributes(pool.point_attributes, points) | _gather_attributes(
        pool.corner_attributes, corners
    )
    indices, vertex_offsets = make_indices_relative(indices, pool.index_offsets, len(corners))
    return Geometry(
        attributes={name: attributes[name] for name in sort_attributes(attributes)},
        indices=indices,
        vertex_offsets=vertex_offsets,
        index_offsets=pool.index_offsets,
        morph_deltas=tuple(
            MorphDeltas(gather_rows(target.position, points), gather_rows(target.normal, corners))
            for target in pool.morph_deltas
        ),
        is_welded=True,
    )


def _compact_vertices(geometry: Geometry, absolute_indices: Indices) -> Geometry:
    vertices, indices = generate_fetch_remap(absolute_indices, geometry.vertex_count)
    geometry = geometry.select_vertices(
        vertices, *make_indices_relative(indices, geometry.index_offsets, len(vertices))
    )
    return replace(
        geometry,
        attributes={name: geometry.attributes[name] for name in sort_attributes(geometry.attributes)},
    )


def _find_equal_corners(
    columns: Sequence[_Column], corner_points: Indices, point_count: int, split_counts: Counter[str]
) -> Indices:
    """Return, for each corner, the first corner with the same point and values.

    Most corners of a smooth mesh equal the first corner of their point, so only the others are hashed.
    That comparison also merges directions that are close but would round to different keys.
    """
    first_corners = find_first_positions(corner_points, point_count)
    split_counts["position"] += int(np.count_nonzero(first_corners < len(corner_points)))
    remap = gather_rows(first_corners, corner_points)
    differences = [_compare_rows(values, remap, _get_tolerance(name)) for name, values in columns]
    if not differences or not len(candidates := np.flatnonzero(np.logical_or.reduce(differences))):
        return remap
    keys = [_gather_keys(name, values, candidates) for name, values in columns]
    candidate_remap = find_first_equal_rows([corner_points.take(candidates)[:, None], *keys])
    remap[candidates] = candidates.take(candidate_remap)

    is_uncounted = np.zeros(len(corner_points), bool)
    is_uncounted[candidates] = candidate_remap == np.arange(len(candidates), dtype=np.uint32)
    for (name, _), is_different in zip(columns, differences, strict=True):
        split_counts[name] += int(np.count_nonzero(is_uncounted & is_different))
        is_uncounted &= ~is_different
    return remap


def _compare_rows(values: Floats, reference_rows: Indices, tolerance: float) -> Mask:
    """Return whether each row differs from its reference row by more than `tolerance`."""

    def compare_block(block: slice) -> Mask:
        actual, reference = values[block], values.take(reference_rows[block], axis=0)
        return any_per_row(np.abs(reference - actual) > tolerance if tolerance else reference != actual)

    return compute_blocks(compare_block, len(values))


def _create_keys(name: str, values: Floats) -> Floats:
    return np.rint(values * DIRECTION_STEPS) if _is_direction(name) else values


def _gather_keys(name: str, values: Floats, rows: Integers) -> Floats:
    return compute_blocks(lambda block: _create_keys(name, values.take(rows[block], axis=0)), len(rows))


def _gather_attributes(attributes: Mapping[str, Floats], rows: Indices) -> dict[str, Floats]:
    return {name: gather_rows(values, rows) for name, values in attributes.items()}


def _is_direction(name: str) -> bool:
    return name in ("normal", "tangent", _MORPH)


def _get_tolerance(name: str) -> float:
    if _is_direction(name):
        return 0.5 / float(DIRECTION_STEPS)
    return UV_TOLERANCE if get_semantic(name) == "uv" else 0
