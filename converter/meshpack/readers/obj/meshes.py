"""Builds the scene's tables from the face table. Every step processes all meshes together."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.diagnostics import Diagnostics
from ...kernels.arrays import Doubles, Indices, Integers
from ...kernels.remap import find_first_positions, generate_fetch_remap
from ...kernels.segments import (
    compute_offsets,
    find_run_offsets,
    gather_rows,
    offset_indices,
    split_blocks,
)
from ...model.corners import CornerGeometry
from ...model.material import Material
from ...model.scene import PrimitiveTable, Scene
from ...model.space import TARGETS
from ...transforms.recenter import apply_origins, recenter_positions
from ...transforms.weld import weld_corners
from .faces import FaceTable
from .normals import compute_missing_normals
from .pairs import assign_pair_ids
from .triangulate import triangulate_faces
from .vertices import VertexTables

_OPTIONAL_ATTRIBUTE_FLAGS = {"color": 1, "uv": 2}


@dataclass(frozen=True, eq=False)
class UnweldedScene:
    geometry: CornerGeometry
    """All meshes. It has each optional attribute that at least one mesh has."""
    attribute_flags: Integers
    """(mesh_count,) bit masks of the optional attributes that each mesh has."""
    origins: Doubles
    """(mesh_count, 3) local origins. See `transforms.recenter`."""
    mesh_names: tuple[str, ...]
    primitives: PrimitiveTable
    materials: tuple[Material, ...]


def build_unwelded_scene(
    faces: FaceTable,
    vertices: VertexTables,
    mesh_names: list[str],
    materials: list[Material],
    diagnostics: Diagnostics,
) -> UnweldedScene:
    mesh_face_starts = find_run_offsets(faces.mesh_indices)[:-1]
    mesh_corner_offsets = compute_offsets(np.add.reduceat(faces.sizes, mesh_face_starts))
    point_rows, corner_points = _assign_mesh_points(faces, len(vertices.positions))
    point_offsets = np.append(corner_points[mesh_corner_offsets[:-1]].astype(np.intp), [len(point_rows)])
    positions, origins = recenter_positions(gather_rows(vertices.positions, point_rows), point_offsets)

    normals, corner_normals = compute_missing_normals(faces, vertices, positions, corner_points)
    triangles, triangle_counts = triangulate_faces(faces, positions, corner_points, diagnostics)
    corners, triangles = _deduplicate_corners(
        corner_points, len(point_rows), (faces.corner_uvs, corner_normals), triangles
    )
    corner_offsets = corners.searchsorted(mesh_corner_offsets)
    index_offsets = 3 * compute_offsets(np.add.reduceat(triangle_counts, mesh_face_starts))

    point_attributes = {"position": positions}
    corner_attributes = {"normal": gather_rows(normals, corner_normals.take(corners))}
    attribute_flags = np.zeros(len(mesh_face_starts), np.intp)
    if vertices.colors is not None:
        point_attributes["color"] = gather_rows(vertices.colors, point_rows)
        has_color = np.logical_or.reduceat(vertices.has_color.take(point_rows), point_offsets[:-1])
        attribute_flags[has_color] |= _OPTIONAL_ATTRIBUTE_FLAGS["color"]
    if len(vertices.uvs) > 1:
        corner_uvs = faces.corner_uvs.take(corners)
        corner_attributes["uv"] = gather_rows(vertices.uvs, corner_uvs)
        attribute_flags[np.logical_or.reduceat(corner_uvs > 0, corner_offsets[:-1])] |= (
            _OPTIONAL_ATTRIBUTE_FLAGS["uv"]
        )

    primitive_starts = find_run_offsets(faces.mesh_indices, faces.material_indices)[:-1]
    return UnweldedScene(
        geometry=CornerGeometry(
            point_attributes=point_attributes,
            corner_attributes=corner_attributes,
            corner_points=offset_indices(corner_points.take(corners), corner_offsets, -point_offsets[:-1]),
            triangles=offset_indices(triangles, index_offsets, -corner_offsets[:-1]),
            point_offsets=point_offsets,
            corner_offsets=corner_offsets,
            index_offsets=index_offsets,
        ),
        attribute_flags=attribute_flags,
        origins=origins,
        mesh_names=tuple([mesh_names[index] for index in faces.mesh_indices[mesh_face_starts].tolist()]),
        primitives=PrimitiveTable(
            mesh_offsets=find_run_offsets(faces.mesh_indices[primitive_starts]),
            index_counts=3 * np.add.reduceat(triangle_counts, primitive_starts, dtype=np.intp),
            materials=faces.material_indices[primitive_starts].astype(np.intp),
        ),
        materials=tuple(materials),
    )


def weld_scene(unwelded: UnweldedScene) -> Scene:
    """Weld all meshes in one pass, then split them into one pool per attribute set.

    An attribute that a mesh lacks is constant over its corners, so it does not affect the weld.
    """
    welded = weld_corners(unwelded.geometry)
    pool_flags, mesh_geometries = np.unique(unwelded.attribute_flags, return_inverse=True)
    geometries = []
    for pool_index, flags in enumerate(pool_flags.tolist()):
        absent_names = [name for name, flag in _OPTIONAL_ATTRIBUTE_FLAGS.items() if not flags & flag]
        attributes = {name: values for name, values in welded.attributes.items() if name not in absent_names}
        geometries.append(
            replace(welded, attributes=attributes).select_segments(
                np.flatnonzero(mesh_geometries == pool_index)
            )
        )
    scene = Scene(
        geometries=tuple(geometries),
        mesh_names=unwelded.mesh_names,
        mesh_geometries=mesh_geometries,
        primitives=unwelded.primitives,
        materials=unwelded.materials,
        space=TARGETS["opengl"],
    )
    return apply_origins(scene.compact_materials(), unwelded.origins)


def _assign_mesh_points(faces: FaceTable, row_count: int) -> tuple[Indices, Indices]:
    """Index the points in order of first use, duplicating those that several meshes share.

    Returns (point_count,) rows of `VertexTables.positions` and (corner_count,) point indices.
    """
    if faces.mesh_indices[0] == faces.mesh_indices[-1]:
        return generate_fetch_remap(faces.corner_points, row_count)
    pair_ids, id_count = assign_pair_ids(
        faces.corner_points, row_count, faces.mesh_indices.repeat(faces.sizes)
    )
    used_ids, corner_points = generate_fetch_remap(pair_ids, id_count)
    point_rows = np.empty(len(used_ids), np.uint32)
    point_rows[corner_points] = faces.corner_points
    return point_rows, corner_points


def _deduplicate_corners(
    corner_points: Indices, point_count: int, index_columns: tuple[Indices, ...], triangles: Indices
) -> tuple[Integers, Indices]:
    """Merge each corner into the first corner of its point if they are equal in all `index_columns`.

    Returns the indices of the remaining corners, and `triangles` remapped to them. Welding by value
    gives the same result, but would gather several times as many rows.
    """
    first_corners = find_first_positions(corner_points, point_count)
    is_kept, remap = np.empty(len(corner_points), bool), np.empty(len(corner_points), np.uint32)
    kept_count = 0
    for block in split_blocks(len(corner_points)):
        representatives = first_corners.take(corner_points[block]).astype(np.intp)
        is_distinct = representatives == np.arange(block.start, block.stop)
        for indices in index_columns:
            is_distinct |= indices.take(representatives) != indices[block]
        is_kept[block], remap[block] = is_distinct, is_distinct.cumsum() + (kept_count - 1)
        kept_count = int(remap[block.stop - 1]) + 1
        remap[block] = np.where(is_distinct, remap[block], remap.take(representatives))
    return is_kept.nonzero()[0], remap[triangles]
