"""Welding against a reference implementation that uses a dictionary."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshpack.kernels import remap
from meshpack.model.corners import CornerMesh
from meshpack.model.material import DEFAULT_MATERIAL
from meshpack.model.mesh import Morph, Submesh
from meshpack.transforms.weld import weld, weld_corner_meshes
from tests.support.meshes import make_mesh, make_scene
from tests.support.strategies import rngs


def make_repeating_rows(rng, count, width):
    """Draw from three values, so that rows often repeat."""
    return rng.choice(np.array([0.0, -0.0, 1.0], np.float32), (count, width))


def weld_reference(rows):
    remap_table = {}
    indices = [remap_table.setdefault(tuple(row), len(remap_table)) for row in rows.tolist()]
    return list(map(list, remap_table)), indices


def weld_meshes(meshes):
    return make_scene(*meshes).map_geometries(weld).meshes


def convert_to_lists(mesh):
    return np.hstack(list(mesh.attributes.values())).tolist(), mesh.indices.tolist()


@given(rngs)
def test_weld_matches_the_reference(rng):
    meshes = [
        make_mesh(
            rng.integers(0, count, 3 * rng.integers(1, 30)),
            position=make_repeating_rows(rng, count, 3),
            uv=make_repeating_rows(rng, count, 2),
        )
        for count in rng.integers(1, 60, rng.integers(1, 5))
    ]
    expected = [weld_reference(np.hstack(list(mesh.attributes.values()))[mesh.indices]) for mesh in meshes]
    assert list(map(convert_to_lists, weld_meshes(meshes))) == expected


@given(rngs, st.sampled_from([1, 60, 1 << 17]))
def test_corner_weld_matches_the_reference(rng, batch_corner_count):
    meshes, expected = [], []
    for points, corners in rng.integers(1, 60, (rng.integers(1, 5), 2)):
        position, normal, uv = (
            make_repeating_rows(rng, *shape) for shape in ((points, 3), (corners, 3), (corners, 2))
        )
        corner_points = rng.integers(0, points, corners).astype(np.uint32)
        triangles = rng.permutation(np.arange(3 * corners) % corners).astype(np.uint32)
        submeshes = (Submesh(0, len(triangles), DEFAULT_MATERIAL),)
        on_corners = {"normal": normal, "uv": uv}
        meshes.append(
            CornerMesh("Mesh", {"position": position}, on_corners, corner_points, triangles, submeshes)
        )
        expected.append(weld_reference(np.hstack([position[corner_points], normal, uv])[triangles]))
    split_counts = Counter()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("meshpack.transforms.weld._BATCH_CORNER_COUNT", batch_corner_count)
        assert list(map(convert_to_lists, weld_corner_meshes(meshes, split_counts).meshes)) == expected
    assert split_counts.total() == sum(len(vertices) for vertices, _ in expected)


@given(rngs)
def test_hash_collisions_are_not_merged(rng):
    rows, hash_rows = make_repeating_rows(rng, 50, 4), remap._hash_rows

    def compute_weak_hashes(columns, seed):
        return hash_rows(columns, seed) & np.uint64(3 << 62)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(remap, "_hash_rows", compute_weak_hashes)
        first = remap.find_first_equal_rows([rows])
    assert first.tolist() == [rows.tolist().index(row) for row in rows.tolist()]


def test_values_one_bit_apart_are_not_merged():
    next_float = np.nextafter(np.float32(1), np.float32(2))
    (mesh,) = weld_meshes([make_mesh([0, 1, 2], position=[[1, 0, 0], [next_float, 0, 0], [1, 0, 0]])])
    assert mesh.indices.tolist() == [0, 1, 0]


def test_vertices_with_different_deltas_are_not_merged():
    deltas = np.array([[0, 0, 0], [0, 0, 1], [0, 0, 0]], np.float32)
    morphs = (Morph("Lift", deltas, np.zeros_like(deltas)),)
    (mesh,) = weld_meshes([make_mesh([0, 1, 2], position=np.zeros((3, 3)), morphs=morphs)])
    assert (mesh.indices.tolist(), mesh.morphs[0].position.tolist()) == ([0, 1, 0], deltas[:2].tolist())
