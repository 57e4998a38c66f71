"""Simplification of one mesh into a chain of levels that index its original vertices."""

import ctypes
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...kernels.arrays import Indices, Integers, Mask
from ...kernels.meshoptimizer import SimplifierVertices, simplify_triangles
from .chunks import halve_in_chunks, should_use_chunks
from .vertex_data import VertexData

_MAX_RELATIVE_ERROR = 0.1
"""The limit on one level's quadric error, as a fraction of the mesh's extent. It keeps a box a box."""
_MIN_RELATIVE_ERROR = 1e-4
_MISSED_TARGET_RATIO = 0.501
_MAX_TRIANGLE_RATIO = 0.9
"""A level that keeps more of the previous level's triangles is not worth its indices, and ends the chain."""


@dataclass(frozen=True, eq=False)
class SimplifiedLevel:
    indices: Indices
    """Absolute indices of representative vertices, in draw order."""
    index_counts: Integers
    """For each draw of the mesh; 0 if none of its triangles remain."""
    quadric_error: float
    """Relative to the previous level, as a fraction of the mesh's extent."""


def simplify_mesh(
    library: ctypes.CDLL,
    data: VertexData,
    mesh: int,
    indices: Indices,
    index_counts: Integers,
    materials: Integers,
    may_reorder: bool,
) -> Iterator[SimplifiedLevel]:
    """Yield levels with half the triangles of the one before, until the mesh cannot be reduced further.

    `indices` are absolute. `index_counts` and `materials` have one element per draw. All draws are simplified
    together, so that triangles are removed where they cause the least error.
    """
    rows: slice | Indices = slice(data.offsets[mesh], data.offsets[mesh + 1])
    sources = np.arange(data.offsets[mesh], data.offsets[mesh + 1], dtype=np.uint32)
    indices = data.representatives.take(indices) - sources[0]
    vertex_draws, is_locked = np.zeros(len(sources), np.intp), np.zeros(len(sources), np.bool_)
    if len(index_counts) > 1:
        indices, vertices, vertex_draws = _separate_draws(indices, index_counts, len(sources))
        rows = sources = sources[vertices]
        is_locked = _find_material_borders(data.position_ids[sources], materials[vertex_draws])
    vertex_arrays = SimplifierVertices(data.unit_positions.values[rows], data.attributes[rows], is_locked)
    while True:
        max_count = _MAX_TRIANGLE_RATIO * len(indices)
        if may_reorder and should_use_chunks(len(indices)):
            simplify = partial(halve_in_chunks, library, indices, vertex_arrays, data.position_ids[rows])
        else:
            simplify = partial(simplify_triangles, library, indices, vertex_arrays, len(indices) // 6 * 3)
        indices, error = _halve_triangles(simplify, len(indices))
        if not 0 < len(indices) <= max_count:
            return
        triangle_draws = vertex_draws.take(indices[::3])
        if len(index_counts) > 1:
            indices = indices.reshape(-1, 3).take(triangle_draws.argsort(kind="stable"), axis=0).ravel()
        triangle_counts = np.bincount(triangle_draws, minlength=len(index_counts))
        yield SimplifiedLevel(sources.take(indices), 3 * triangle_counts, error)


def _halve_triangles(
    simplify: Callable[[float], tuple[Indices, float]], index_count: int
) -> tuple[Indices, float]:
    """If seams put half out of reach, the last collapses add most of the error, so stop before them.

    `simplify` takes an error limit.
    """
    result, error = simplify(_MAX_RELATIVE_ERROR)
    max_count = min(len(result) + (index_count - len(result)) // 3, _MAX_TRIANGLE_RATIO * index_count)
    while _MISSED_TARGET_RATIO * index_count < len(result) <= max_count and error > _MIN_RELATIVE_ERROR:
        candidate, candidate_error = simplify(error / 4)
        if len(candidate) > max_count or candidate_error > error / 2:
            break
        result, error = candidate, candidate_error
    return result, error


def _separate_draws(
    indices: Indices, index_counts: Integers, vertex_count: int
) -> tuple[Indices, Integers, Integers]:
    """Give each draw separate vertices. Return the new indices, and each new vertex's source and draw."""
    keys = np.arange(len(index_counts), dtype=np.int64).repeat(index_counts) * vertex_count + indices
    unique_keys, new_indices = np.unique(keys, return_inverse=True)
    draws, vertices = np.divmod(unique_keys, vertex_count)
    return new_indices.astype(np.uint32), vertices.astype(np.intp), draws.astype(np.intp)


def _find_material_borders(position_ids: Indices, materials: Integers) -> Mask:
    """Return, for each vertex, whether a vertex with another material has the same position."""
    position_ids = position_ids - position_ids.min()
    position_materials = np.empty(int(position_ids.max()) + 1, np.intp)
    position_materials[position_ids] = materials
    is_shared = np.zeros(len(position_materials), np.bool_)
    is_shared[position_ids[position_materials[position_ids] != materials]] = True
    return is_shared[position_ids]
