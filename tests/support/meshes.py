"""Builders for small scenes, and reference measurements of them."""

import numpy as np

from meshpack.model.builder import build_scene
from meshpack.model.material import DEFAULT_MATERIAL
from meshpack.model.mesh import Mesh, Submesh


def make_mesh(indices, name="Mesh", material=DEFAULT_MATERIAL, instances=None, morphs=(), **attributes):
    indices = np.array(indices, np.uint32).ravel()
    columns = {key: np.array(values, np.float32) for key, values in attributes.items()}
    submeshes = (Submesh(0, len(indices), material),) if len(indices) else ()
    return Mesh(name, columns, indices, submeshes, instances, morphs)


def make_triangle(**overrides):
    return make_mesh([0, 1, 2], **{"position": [[0, 0, 0], [1, 0, 0], [0, 1, 0]], **overrides})


def make_grid(column_count, row_count, **overrides):
    """Return a grid of vertices on the unit square, facing +Z."""
    uv = np.stack(
        np.meshgrid(np.linspace(0, 1, column_count), np.linspace(0, 1, row_count)), axis=-1
    ).reshape(-1, 2)
    corners = np.arange(column_count * row_count).reshape(row_count, column_count)[:-1, :-1].reshape(-1, 1)
    indices = corners + np.array([0, 1, column_count + 1, 0, column_count + 1, column_count])
    attributes = {
        "position": np.pad(uv, ((0, 0), (0, 1))),
        "normal": np.tile([0, 0, 1], (len(uv), 1)),
        "uv": uv,
    }
    return make_mesh(indices, **{**attributes, **overrides})


def make_scene(*meshes, **fields):
    return build_scene(meshes, **fields)


def with_meshes(scene, meshes):
    """Return a scene of `meshes` with the space and rig of `scene`. Morph targets must keep their rows."""
    return build_scene(list(meshes), scene.space, scene.rig)


def get_world_triangles(scene):
    """Return the (n, 3, 3) float64 triangles of every instance, reversed where the matrix is a reflection."""
    triangles = []
    for mesh in scene.meshes:
        corners = mesh.attributes["position"][mesh.indices].reshape(-1, 3, 3).astype(np.float64)
        for matrix in mesh.instances.matrices if mesh.instances else [np.eye(4)]:
            transformed = corners @ matrix[:3, :3].T + matrix[:3, 3]
            triangles.append(transformed[:, ::-1] if np.linalg.det(matrix) < 0 else transformed)
    return np.concatenate(triangles)


def assert_same_triangles(actual, expected, tolerance=1e-3):
    """Assert that two (n, 3, 3) arrays hold the same oriented triangles, in any order and rotation."""
    assert actual.shape == expected.shape
    rotations = np.stack([np.roll(expected, shift, axis=1) for shift in range(3)])
    distances = np.abs(actual[:, None, None] - rotations).max(axis=(3, 4)).min(axis=1)
    assert max(distances.min(axis=0).max(), distances.min(axis=1).max()) <= tolerance


def compute_area_vectors(triangles):
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2


def compute_area(triangles):
    return np.linalg.norm(compute_area_vectors(triangles), axis=1).sum()


def get_triangle_set(mesh):
    """Return each triangle's material and corner values; winding matters, order does not."""
    rows = np.hstack([mesh.attributes[name] for name in sorted(mesh.attributes)])
    triangles = []
    for submesh in mesh.submeshes:
        for corners in rows[mesh.indices[submesh.span]].reshape(-1, 3, rows.shape[1]).tolist():
            triangles.append(
                (submesh.material.name, min(corners[shift:] + corners[:shift] for shift in range(3)))
            )
    return sorted(triangles)
