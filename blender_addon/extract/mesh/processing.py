"""Processing that runs once per pool: primitive sorting, normal repair, validation and tangents."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

import numpy as np

from meshpack.core.diagnostics import MeshpackError
from meshpack.kernels.arrays import Floats, Indices, Integers
from meshpack.kernels.segments import (
    compute_offsets,
    concatenate_arrays,
    find_segment,
    gather_rows,
    offset_indices,
)
from meshpack.kernels.vectors import dot_rows, normalize_vectors
from meshpack.model.corners import CornerGeometry, CornerMesh
from meshpack.transforms.normals import compute_triangle_normals

from .records import MaterialAssignment, MeshRecord
from .tangents import compute_corner_tangents


def process_pool(
    records: Sequence[MeshRecord], requested_attributes: Container[str] | None
) -> tuple[CornerGeometry, Integers]:
    """Return a pool that is ready for welding, and the index count of every primitive.

    `records` are all segments of one `PoolBuilder`, in order.
    """
    builder = records[0].pool
    pool, index_counts = _sort_by_primitive(builder.view_pool(), [record.materials for record in records])
    _repair_normals(pool)
    _check_finite_pool(pool, [record.name for record in records])
    if uv_name := builder.signature.tangent_uv_name:
        corner_attributes = {**pool.corner_attributes, "tangent": _compute_tangents(pool, records, uv_name)}
        pool = replace(  # Normals and UVs may have been read only as inputs of the tangents.
            pool,
            point_attributes=_filter_attributes(pool.point_attributes, requested_attributes),
            corner_attributes=_filter_attributes(corner_attributes, requested_attributes),
        )
    return pool, index_counts


def check_finite_mesh(mesh: CornerMesh) -> None:
    """Points that no face uses are not exported, so their values are ignored."""
    for name, values in (*mesh.on_points.items(), *mesh.on_corners.items()):
        if not np.isfinite(values).all():
            corner_offsets = compute_offsets([len(mesh.corner_points)])
            _check_finite_corners(
                name, get_corner_values(mesh, name), mesh.corner_points, corner_offsets, [mesh.name]
            )


def get_corner_values(mesh: CornerMesh, attribute_name: str) -> Floats:
    """Return a point or corner attribute with one row per corner."""
    if attribute_name in mesh.on_corners:
        return mesh.on_corners[attribute_name]
    return mesh.on_points[attribute_name].take(mesh.corner_points, axis=0)


def _sort_by_primitive(
    pool: CornerGeometry, assignments: Sequence[MaterialAssignment]
) -> tuple[CornerGeometry, Integers]:
    """Sort the triangles stably by primitive. Also return the index count of every primitive."""
    mesh_index_counts = np.diff(pool.index_offsets)
    local_primitives = [
        assignment.triangle_primitives
        for assignment in assignments
        if assignment.triangle_primitives is not None
    ]
    if not local_primitives:
        return pool, mesh_index_counts
    primitive_offsets = compute_offsets([len(assignment.primitive_materials) for assignment in assignments])
    triangle_counts = mesh_index_counts // 3
    key_type = np.min_scalar_type(primitive_offsets[-1])  # NumPy radix-sorts keys of up to 16 bits.
    primitives = primitive_offsets[:-1].astype(key_type).repeat(triangle_counts)
    has_local_primitive = (np.diff(primitive_offsets) > 1).repeat(triangle_counts)
    primitives[has_local_primitive] += concatenate_arrays(local_primitives).astype(key_type)
    triangles = gather_rows(pool.triangles.reshape(-1, 3), primitives.argsort(kind="stable"))
    return replace(pool, triangles=triangles.ravel()), 3 * np.bincount(primitives)


def _compute_absolute_points(pool: CornerGeometry) -> Indices:
    return offset_indices(pool.corner_points, pool.corner_offsets, pool.point_offsets[:-1])


def _gather_corner_values(pool: CornerGeometry, attribute_name: str) -> Floats:
    if attribute_name in pool.corner_attributes:
        return pool.corner_attributes[attribute_name]
    return pool.point_attributes[attribute_name].take(_compute_absolute_points(pool), axis=0)


def _check_finite_pool(pool: CornerGeometry, mesh_names: Sequence[str]) -> None:
    for name, values in (*pool.point_attributes.items(), *pool.corner_attributes.items()):
        if not np.isfinite(values).all():
            corner_values = _gather_corner_values(pool, name)
            _check_finite_corners(name, corner_values, pool.corner_points, pool.corner_offsets, mesh_names)


def _check_finite_corners(
    attribute_name: str,
    values: Floats,
    corner_points: Indices,
    corner_offsets: Integers,
    mesh_names: Sequence[str],
) -> None:
    is_finite = np.isfinite(values).all(axis=1)
    if is_finite.all():
        return
    corner = int(is_finite.argmin())
    mesh_name = mesh_names[find_segment(corner_offsets, corner)]
    components = ", ".join(f"{value:g}" for value in values[corner]).replace("nan", "NaN")
    raise MeshpackError(
        f"[{components}] is not finite",
        "Correct the vertex, or the modifier or node that computes it",
        f"{mesh_name}.vertices[{corner_points[corner]}].{attribute_name}",
        code="non-finite-value",
    )


def _repair_normals(pool: CornerGeometry) -> None:
    """Normalize in place. Blender's zero normals become the normal of the largest adjacent triangle."""
    normals = {**pool.point_attributes, **pool.corner_attributes}.get("normal")
    if normals is None:
        return
    is_invalid = ~(np.abs(dot_rows(normals, normals) - 1) < 1e-4)
    if not is_invalid.any():
        return
    corners = offset_indices(pool.triangles, pool.index_offsets, pool.corner_offsets[:-1]).reshape(-1, 3)
    points = _compute_absolute_points(pool).take(corners)
    normal_rows = points if "normal" in pool.point_attributes else corners
    is_adjacent = is_invalid.take(normal_rows).any(axis=1)
    with np.errstate(all="ignore"):
        face_normals = compute_triangle_normals(
            pool.point_attributes["position"], points[is_adjacent].ravel()
        )
        area_order = dot_rows(face_normals, face_normals).argsort(kind="stable")
    fallbacks = np.zeros_like(normals)
    adjacent_rows: Indices = normal_rows[is_adjacent].take(area_order, axis=0)
    fallbacks[adjacent_rows] = face_normals[area_order, None]  # The last write wins.
    normals[is_invalid] = normalize_vectors(normals[is_invalid], normalize_vectors(fallbacks[is_invalid]))


def _compute_tangents(pool: CornerGeometry, records: Sequence[MeshRecord], uv_name: str) -> Floats:
    """One Blender call per mesh, because MikkTSpace would merge equal vertices of different meshes."""
    normals, uvs = (_gather_corner_values(pool, name) for name in ("normal", uv_name))
    tangents = []
    for segment, record in enumerate(records):
        assert record.face_sizes is not None
        points, corners, indices = (
            slice(offsets[segment], offsets[segment + 1])
            for offsets in (pool.point_offsets, pool.corner_offsets, pool.index_offsets)
        )
        tangents.append(
            compute_corner_tangents(
                positions=pool.point_attributes["position"][points],
                corner_points=pool.corner_points[corners],
                face_sizes=record.face_sizes,
                triangles=pool.triangles[indices],
                normals=normals[corners],
                uvs=uvs[corners],
            )
        )
    return concatenate_arrays(tangents)


def _filter_attributes(attributes: Mapping[str, Floats], names: Container[str] | None) -> dict[str, Floats]:
    return {name: values for name, values in attributes.items() if names is None or name in names}
