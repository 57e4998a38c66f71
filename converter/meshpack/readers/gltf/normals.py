"""Completion of a pool's normals and tangents, and welding."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...kernels.arrays import Floats, Indices
from ...kernels.segments import gather_rows, offset_indices
from ...kernels.vectors import dot_rows, normalize_vectors, orthonormalize_tangents
from ...model.corners import CornerGeometry
from ...model.geometry import Geometry, MorphDeltas
from ...transforms.normals import compute_smooth_normals, compute_triangle_normals
from ...transforms.weld import find_equal_vertices, merge_equal_vertices, weld_corners

_SQUARED_LENGTH_TOLERANCE = 1e-4
"""Within this, a direction is copied unchanged. Quantized ones exceed it."""


def has_missing_normals(pool: Geometry) -> bool:
    normals = pool.attributes["normal"]
    return not dot_rows(normals, normals).all()


def normalize_directions(pool: Geometry) -> Geometry:
    """Return `pool` with unit normals and tangents, and tangent signs of -1 or 1."""
    attributes = dict(pool.attributes)
    if not _has_unit_length(attributes["normal"]):
        attributes["normal"] = normalize_vectors(attributes["normal"])
    if (tangents := attributes.get("tangent")) is not None:
        directions = tangents[:, :3]
        if not _has_unit_length(directions):
            directions = orthonormalize_tangents(directions, attributes["normal"])
        signs = np.where(tangents[:, 3:] < 0, np.float32(-1), np.float32(1))
        attributes["tangent"] = np.hstack([directions, signs])
    return merge_equal_vertices(replace(pool, attributes=attributes))


def smooth_normals(pool: Geometry) -> Geometry:
    """Give the vertices of a mesh that have equal positions one smooth normal, also in morph targets."""
    points = find_equal_vertices([pool.attributes["position"]], pool.vertex_offsets)
    indices = gather_rows(points, pool.compute_absolute_indices())
    normals, normal_deltas = _compute_normals(
        pool, lambda positions: gather_rows(compute_smooth_normals(positions, indices), points)
    )
    morph_deltas = tuple(
        MorphDeltas(target.position, deltas)
        for target, deltas in zip(pool.morph_deltas, normal_deltas, strict=True)
    )
    return replace(pool, attributes={**pool.attributes, "normal": normals}, morph_deltas=morph_deltas)


def add_flat_normals(pool: Geometry) -> Geometry:
    """Replace every zero normal with that of its triangle, as glTF specifies for absent normals."""
    indices = pool.compute_absolute_indices()

    def compute_corner_normals(positions: Floats) -> Floats:
        return normalize_vectors(compute_triangle_normals(positions, indices)).repeat(3, axis=0)

    flat_normals, flat_deltas = _compute_normals(pool, compute_corner_normals)
    normals = gather_rows(pool.attributes["normal"], indices)
    is_missing = (dot_rows(normals, normals) == 0)[:, None]
    corners: Indices = np.arange(len(indices), dtype=np.uint32)
    corner_pool = CornerGeometry(
        point_attributes={name: values for name, values in pool.attributes.items() if name != "normal"},
        corner_attributes={"normal": np.where(is_missing, flat_normals, normalize_vectors(normals))},
        corner_points=pool.indices,
        triangles=offset_indices(corners, pool.index_offsets, -pool.index_offsets[:-1]),
        point_offsets=pool.vertex_offsets,
        corner_offsets=pool.index_offsets,
        index_offsets=pool.index_offsets,
        morph_deltas=tuple(
            MorphDeltas(target.position, np.where(is_missing, deltas, gather_rows(target.normal, indices)))
            for target, deltas in zip(pool.morph_deltas, flat_deltas, strict=True)
        ),
    )
    return weld_corners(corner_pool)


def _compute_normals(pool: Geometry, compute: Callable[[Floats], Floats]) -> tuple[Floats, list[Floats]]:
    """Return the normals that `compute` gives for the positions, and their deltas for every morph target."""
    positions = pool.attributes["position"]
    normals = compute(positions) + np.float32(0)  # The addition turns -0.0 into 0.0.
    return normals, [compute(positions + target.position) - normals for target in pool.morph_deltas]


def _has_unit_length(vectors: Floats) -> bool:
    return bool(np.abs(dot_rows(vectors, vectors) - 1).max() < _SQUARED_LENGTH_TOLERANCE)
