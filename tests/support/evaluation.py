"""The oracle for exports: Blender's evaluated triangles, read without any of the exporter's code.

Triangles are (triangle_count, 3, 8) arrays with the position, normal and UV of every corner.
"""

import numpy as np

from .blender import bpy, build_kd_tree
from .meshes import compute_area, compute_area_vectors

POSITION, NORMAL, UV = slice(0, 3), slice(3, 6), slice(6, 8)


def read_values(collection, property_name, width, dtype=np.float32):
    values = np.empty(len(collection) * width, dtype)
    collection.foreach_get(property_name, values)
    return values.reshape(-1, width)


def transform_triangles(triangles, matrix):
    """A reflection also reverses the winding, so front faces remain front faces."""
    result, linear = triangles.astype(np.float64), matrix[:3, :3]
    result[..., POSITION] = result[..., POSITION] @ linear.T + matrix[:3, 3]
    normals = result[..., NORMAL] @ np.linalg.pinv(linear)
    with np.errstate(invalid="ignore"):
        result[..., NORMAL] = normals / np.linalg.norm(normals, axis=2, keepdims=True)
    return result[:, ::-1] if np.linalg.det(linear) < 0 else result


def is_rendered(entry):
    instancer = (entry.parent if entry.is_instance else entry.object).original
    return not instancer.hide_render and not all(
        collection.hide_render for collection in instancer.users_collection
    )


def get_blender_corners():
    """Return world-space triangles in meters, with NaN where Blender has no normal or no UV map."""
    arrays, unit_scale = [], np.diag([bpy.context.scene.unit_settings.scale_length] * 3 + [1])
    for entry in bpy.context.evaluated_depsgraph_get().object_instances:
        if entry.object.type != "MESH" or not entry.show_self or not is_rendered(entry):
            continue
        mesh = entry.object.to_mesh()
        points = read_values(mesh.loop_triangles, "vertices", 3, "i4").ravel()
        loops = read_values(mesh.loop_triangles, "loops", 3, "i4").ravel()
        corners = np.full((len(loops), 8), np.nan)
        corners[:, POSITION] = read_values(mesh.vertices, "co", 3)[points]
        corners[:, NORMAL] = read_values(mesh.corner_normals, "vector", 3)[loops]
        for layer in sorted(mesh.uv_layers, key=lambda layer: not layer.active_render)[:1]:
            corners[:, UV] = read_values(layer.data, "uv", 2)[loops]
        entry.object.to_mesh_clear()
        arrays.append(
            transform_triangles(corners.reshape(-1, 3, 8), unit_scale @ np.array(entry.matrix_world))
        )
    return np.concatenate(arrays)


def get_scene_corners(scene):
    """Return the world-space triangles of an extracted scene, with infinity where a mesh has no UVs."""
    arrays = []
    for mesh in scene.meshes:
        uv = mesh.attributes.get("uv", np.full((mesh.vertex_count, 2), np.inf))
        corners = np.hstack([mesh.attributes["position"], mesh.attributes["normal"], uv])[mesh.indices]
        for matrix in mesh.instances.matrices if mesh.instances else [np.eye(4)]:
            arrays.append(transform_triangles(corners.reshape(-1, 3, 8), matrix.astype(np.float64)))
    return np.concatenate(arrays)


def count_unmatched_triangles(triangles, candidates, tolerances):
    """Count the `triangles` that equal none of `candidates` under any cyclic rotation of their corners."""
    tree = build_kd_tree(candidates[..., POSITION].mean(axis=1).tolist())
    pairs = [
        (index, candidate_index)
        for index, centroid in enumerate(triangles[..., POSITION].mean(axis=1).tolist())
        for _, candidate_index, _ in tree.find_range(centroid, 2 * tolerances[0])
    ]
    indices, candidate_indices = np.array(pairs, int).reshape(-1, 2).T
    errors = (
        np.abs(triangles[indices] - np.roll(candidates[candidate_indices], shift, axis=1))
        for shift in range(3)
    )
    is_match = np.any([~(error > tolerances).any(axis=(1, 2)) for error in errors], axis=0)
    return len(triangles) - len(np.unique(indices[is_match]))


def assert_matches_blender(scene, expected=None, uv_tolerance=2**-23):
    """Assert equal triangles, winding, normals and UVs."""
    actual, expected = get_scene_corners(scene), get_blender_corners() if expected is None else expected
    assert len(actual) == len(expected)
    assert np.isclose(compute_area(actual[..., POSITION]), compute_area(expected[..., POSITION]), rtol=1e-5)
    extent = np.abs(expected[..., POSITION]).max()
    tolerances = np.array([1e-6 * extent] * 3 + [1e-3] * 3 + [uv_tolerance] * 2)
    assert count_unmatched_triangles(actual, expected, tolerances) == 0
    assert count_unmatched_triangles(expected, actual, tolerances) == 0
    for mesh in scene.meshes:
        assert np.allclose(np.linalg.norm(mesh.attributes["normal"], axis=1), 1, atol=1e-4), mesh.name


def is_outward_facing(scene):
    """Whether the winding and the normals of a convex mesh both point away from its centroid."""
    corners = get_scene_corners(scene)
    outward = corners[..., POSITION].mean(axis=1) - corners[..., POSITION].mean(axis=(0, 1))
    direction_arrays = compute_area_vectors(corners[..., POSITION]), corners[..., NORMAL].sum(axis=1)
    return all(((directions * outward).sum(axis=1) > 0).all() for directions in direction_arrays)
