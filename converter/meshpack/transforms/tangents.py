"""Generation of tangents by the MikkTSpace algorithm for triangles."""

from dataclasses import replace

import numpy as np

from ..kernels.arrays import Doubles, Floats, Indices, Integers
from ..kernels.polygons import (
    accumulate_corners,
    compute_corner_angles,
    compute_edge_directions,
    gather_corners,
    gather_polygons,
    normalize_columns,
    project_onto_plane,
)
from ..kernels.remap import generate_fetch_remap
from ..kernels.segments import gather_rows, split_blocks
from ..kernels.vectors import normalize_vectors, orthonormalize_tangents
from ..model.attributes import format_set_name
from ..model.geometry import Geometry, make_indices_relative
from ..model.scene import Scene
from .weld import find_equal_vertices


def find_normal_map_uv_sets(scene: Scene) -> Integers:
    """Return, for each mesh, the UV set of its first normal map whose UV set it has; -1 if there is none."""
    textures = [material.get_texture("normal") for material in scene.materials]
    primitive_sets = np.array([texture.uv_set if texture else -1 for texture in textures], np.intp)[
        scene.primitives.materials
    ]
    meshes = scene.primitives.meshes
    is_usable = np.zeros(len(meshes), np.bool_)
    for uv_set in {texture.uv_set for texture in textures if texture}:
        has_set = np.array(
            [format_set_name("uv", uv_set) in pool.attributes for pool in scene.geometries], np.bool_
        )
        is_usable |= (primitive_sets == uv_set) & has_set[scene.mesh_geometries[meshes]]
    uv_sets = np.full(scene.mesh_count, -1, np.intp)
    rows = np.flatnonzero(is_usable)[::-1]  # In reverse, because the last write wins.
    uv_sets[meshes[rows]] = primitive_sets[rows]
    return uv_sets


def add_tangents(scene: Scene) -> Scene:
    """Give each mesh without tangents new ones. Every mesh must have normals.

    A vertex on a UV mirror seam is split in two, and unused vertices are dropped.
    """
    # On an unmirrored face cross(normal, tangent) points along +V, and it must point up the image.
    sign = scene.space.facing * (1 if scene.space.uv_origin == "bottom" else -1)
    uv_sets = np.maximum(find_normal_map_uv_sets(scene), 0)
    geometries = tuple(
        pool if "tangent" in pool.attributes else _add_to_pool(pool, _select_uvs(pool, uv_sets[meshes]), sign)
        for pool, meshes in zip(scene.geometries, scene.geometry_meshes, strict=True)
    )
    return replace(scene, geometries=geometries)


def _select_uvs(geometry: Geometry, uv_sets: Integers) -> Floats:
    """Return each segment's UVs from its entry in `uv_sets`, or zeros if the pool lacks that set."""
    uvs = np.zeros((geometry.vertex_count, 2), np.float32)
    for uv_set in set(uv_sets.tolist()):
        if (values := geometry.attributes.get(format_set_name("uv", uv_set))) is not None:
            np.copyto(
                uvs, values, where=(uv_sets == uv_set).repeat(np.diff(geometry.vertex_offsets))[:, None]
            )
    return uvs


def _add_to_pool(geometry: Geometry, uvs: Floats, sign: int) -> Geometry:
    positions, normals = geometry.attributes["position"], normalize_vectors(geometry.attributes["normal"])
    indices = geometry.compute_absolute_indices()
    # Vertices that differ only in other attributes, such as color, share one tangent.
    shared = find_equal_vertices([positions, normals, uvs], geometry.vertex_offsets)
    sums, slots = _accumulate_tangents(positions, normals, uvs, gather_rows(shared, indices))

    used_slots, indices = generate_fetch_remap(indices * np.uint32(2) + (slots & 1), 2 * len(positions))
    vertices, is_mirrored = used_slots >> 1, used_slots & 1
    directions = sums.take(2 * shared[vertices] + is_mirrored, axis=1).T.astype(np.float32)
    tangents = np.empty((len(vertices), 4), np.float32)
    tangents[:, :3] = orthonormalize_tangents(directions, normals.take(vertices, axis=0))
    tangents[:, 3] = np.where(is_mirrored, -sign, sign)

    geometry = geometry.select_vertices(
        vertices, *make_indices_relative(indices, geometry.index_offsets, len(vertices))
    )
    return replace(geometry, attributes={**geometry.attributes, "tangent": tangents})


def _accumulate_tangents(
    positions: Floats, normals: Floats, uvs: Floats, indices: Indices
) -> tuple[Doubles, Indices]:
    """Return (3, 2 * vertex_count) tangent sums, and each corner's slot: 2 * vertex, plus 1 if mirrored."""
    triangles, sums = indices.reshape(-1, 3), np.zeros((3, 2 * len(positions)))
    slots, is_degenerate = triangles * np.uint32(2), np.empty(len(triangles), bool)
    for block in split_blocks(len(triangles)):
        corners = triangles[block].T
        polygons, corner_normals = gather_polygons(positions, corners), gather_corners(normals, corners)
        u, v = gather_polygons(uvs, corners)
        orientation = np.sign(u[1] * v[2] - u[2] * v[1])
        face_tangents = (polygons[:, 1] * v[2] - polygons[:, 2] * v[1]) * orientation
        edges = (
            normalize_columns(project_onto_plane(edge, corner_normals))
            for edge in compute_edge_directions(polygons)
        )
        tangents = normalize_columns(project_onto_plane(face_tangents[:, None], corner_normals))
        slots[block] += orientation[:, None] < 0
        is_degenerate[block] = orientation == 0
        accumulate_corners(sums, slots[block].T, tangents * compute_corner_angles(*edges))

    # A triangle with zero UV area has no orientation, and takes that of its neighbors.
    undecided = slots[is_degenerate]
    slots[is_degenerate] += sums[:, undecided + 1].any(axis=0) & ~sums[:, undecided].any(axis=0)
    return sums, slots.ravel()
