from collections import deque
from dataclasses import replace
from itertools import compress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import meshpack
from meshpack.analysis.vertex_cache import compute_cache_efficiency, count_cache_misses
from meshpack.model.material import BLENDED, Material
from meshpack.model.mesh import Instances, Mesh, Submesh
from meshpack.model.packed import Bounds
from meshpack.packing.unpack import decode_vertices, unpack
from tests.support.meshes import (
    compute_area_vectors,
    get_triangle_set,
    get_world_triangles,
    make_grid,
    make_mesh,
    make_scene,
    make_triangle,
)
from tests.support.strategies import scenes


def get_draw_positions(packed, draw):
    """Return the (instance_count, index_count, 3) world positions of one draw."""
    corners = decode_vertices(packed)["position"][packed.indices[draw.span].astype(int) + draw.base_vertex]
    return np.array(
        [
            corners @ matrix[:3, :3].T + matrix[:3, 3]
            for matrix in packed.instances.matrices[draw.first_instance :][: draw.instance_count]
        ]
    )


def separate_mirrored_reference(mesh):
    """Yield `mesh` with its unmirrored instances, then its reflection in X with the mirrored ones."""
    if not mesh.instances:
        yield mesh
        return
    for sign in (1, -1):
        is_selected = np.linalg.det(mesh.instances.matrices) * sign > 0
        flipped = {name: mesh.attributes[name] * [sign, 1, 1] for name in ("position", "normal")}
        names = tuple(compress(mesh.instances.names, is_selected))
        if names:
            yield replace(
                mesh,
                attributes={**mesh.attributes, **flipped},
                indices=mesh.indices.reshape(-1, 3)[:, ::sign].ravel(),
                instances=Instances(names, mesh.instances.matrices[is_selected] * [sign, 1, 1, 1]),
            )


def shuffle_triangles(mesh, **overrides):
    return make_mesh(
        np.random.default_rng(1).permutation(mesh.indices.reshape(-1, 3)), **mesh.attributes, **overrides
    )


@given(scenes(["normal", "uv", "_heat"]), st.booleans(), st.sampled_from(["auto", "32"]))
def test_round_trip_keeps_the_triangles_and_instances_of_every_mesh(scene, optimize, index_size):
    unpacked = iter(unpack(meshpack.pack(scene, optimize=optimize, index=index_size)).meshes)
    for mesh in scene.meshes:
        for expected in separate_mirrored_reference(mesh):
            actual = next(unpacked)
            assert get_triangle_set(actual) == get_triangle_set(expected)
            np.testing.assert_equal(*(mesh.instances and vars(mesh.instances) for mesh in (actual, expected)))
    assert next(unpacked, None) is None


@given(scenes())
def test_draws_cover_the_scene_with_its_winding_inside_their_bounds(scene):
    packed = meshpack.pack(scene)
    triangles = np.concatenate([get_draw_positions(packed, draw).reshape(-1, 3, 3) for draw in packed.draws])
    for actual, expected in zip(
        compute_area_vectors(triangles).T, compute_area_vectors(get_world_triangles(scene)).T, strict=True
    ):
        np.testing.assert_allclose(np.sort(actual), np.sort(expected), atol=1e-3)
    assert (triangles >= np.array(packed.bounds.min) - 1e-4).all()
    assert (triangles <= np.array(packed.bounds.max) + 1e-4).all()
    for draw in (draw for draw in packed.draws if draw.first_instance == 0):
        corners = get_draw_positions(packed, draw)[0]
        assert draw.bounds == Bounds(tuple(corners.min(axis=0)), tuple(corners.max(axis=0)))
    passes = [packed.materials[draw.material].draw_pass for draw in packed.draws]
    assert passes == sorted(passes)


def test_meshes_with_the_same_triangles_are_optimized_independently():
    first = shuffle_triangles(make_grid(9, 9))
    translated = replace(
        first, name="Moved", attributes={name: values + 1 for name, values in first.attributes.items()}
    )
    glass = replace(
        first, name="Glass", submeshes=(Submesh(0, len(first.indices), Material(render_state=BLENDED)),)
    )
    for mesh, packed in zip(
        (first, translated, glass),
        unpack(meshpack.pack(make_scene(first, translated, glass))).meshes,
        strict=True,
    ):
        (separately_packed,) = unpack(meshpack.pack(make_scene(mesh))).meshes
        assert np.array_equal(
            packed.attributes["position"][packed.indices],
            separately_packed.attributes["position"][separately_packed.indices],
        )


def test_large_meshes_in_threads_are_optimized_independently():
    meshes = [shuffle_triangles(make_grid(side, 60), name=str(side)) for side in (70, 3, 50, 60)]
    separately_packed = [meshpack.pack(make_scene(mesh)).indices for mesh in meshes]
    assert np.array_equal(meshpack.pack(make_scene(*meshes)).indices, np.concatenate(separately_packed))


def test_mirrored_instance_draws_correctly_with_one_cull_mode():
    matrices = np.array([np.eye(4), np.diag([1, 1, -1, 1])], np.float32)
    mesh = make_triangle(normal=[[0, 0, 1]] * 3, instances=Instances(("up", "down"), matrices))
    packed = meshpack.pack(make_scene(mesh))
    assert [compute_area_vectors(get_draw_positions(packed, draw))[0, 2] for draw in packed.draws] == [
        0.5,
        -0.5,
    ]
    assert (np.linalg.det(packed.instances.matrices) > 0).all()
    assert (packed.instances.matrices[2, :3, :3] @ decode_vertices(packed)["normal"][3]).tolist() == [
        0,
        0,
        -1,
    ]


@pytest.mark.parametrize(("size", "dtype"), [((255, 257), np.uint16), ((256, 256), np.uint32)])
def test_index_size_changes_at_65536_vertices(size, dtype):
    assert meshpack.pack(make_scene(make_grid(*size), make_triangle(name="Other"))).indices.dtype == dtype


@pytest.mark.parametrize("optimize", [True, False])
def test_index_16_splits_into_draws_that_fit(optimize):
    mesh = shuffle_triangles(make_grid(256, 256))
    packed = meshpack.pack(make_scene(mesh), index=16, optimize=optimize)
    assert packed.indices.dtype == np.uint16 and packed.indices.max() < 0xFFFF and len(packed.draws) > 1
    (unpacked_mesh,) = unpack(packed).meshes
    keys = [
        np.sort(get_world_triangles(make_scene(version)).reshape(-1, 9) @ np.pi ** np.arange(9))
        for version in (mesh, unpacked_mesh)
    ]
    np.testing.assert_allclose(*keys, rtol=1e-12)
    assert len(unpacked_mesh.submeshes) == 1


def test_one_triangle_has_an_index_buffer_of_8_bytes():
    assert bytes(meshpack.pack(make_scene(make_triangle())).index_buffer) == bytes([0, 0, 1, 0, 2, 0, 0, 0])


def test_missing_attributes_get_defaults_or_are_generated():
    colored = make_triangle(name="Painted", color=[[1, 0, 0, 1]] * 3, uv=[[1, 1]] * 3)
    columns = decode_vertices(meshpack.pack(make_scene(make_triangle(), colored), target="d3d"))
    assert [columns[name][0].tolist() for name in ("normal", "color")] == [[0, 1, 0], [1, 1, 1, 1]]
    assert columns["uv"][0].tolist() == [0, 0]


def test_dropping_an_attribute_welds_again():
    grid = make_grid(3, 3)
    soup = make_mesh(
        range(24), position=grid.attributes["position"][grid.indices], uv=np.arange(48).reshape(24, 2)
    )
    assert meshpack.pack(make_scene(soup), optimize=False).vertex_count == 24
    assert meshpack.pack(make_scene(soup), optimize=False, layout="position").vertex_count == 9


def test_optimising_improves_each_draw_and_leaves_vertices_in_fetch_order():
    grid = shuffle_triangles(make_grid(40, 40))
    submeshes = (Submesh(0, 300, Material("A")), Submesh(300, len(grid.indices) - 300, Material("B")))
    scene = make_scene(Mesh("Two", grid.attributes, grid.indices, submeshes))
    packed = meshpack.pack(scene)
    assert (
        compute_cache_efficiency(meshpack.pack(scene, optimize=False)).acmr
        > 2.5
        > 0.8
        > compute_cache_efficiency(packed).acmr
    )
    assert list(dict.fromkeys(packed.indices.tolist())) == list(range(1600))
    assert get_triangle_set(unpack(packed).meshes[0]) == get_triangle_set(scene.meshes[0])


def test_blended_triangles_keep_their_order():
    scene = make_scene(shuffle_triangles(make_grid(9, 9), material=Material(render_state=BLENDED)))
    assert np.array_equal(get_world_triangles(unpack(meshpack.pack(scene))), get_world_triangles(scene))


@given(st.lists(st.integers(0, 40), min_size=1, max_size=200), st.sampled_from([1, 1000]))
def test_cache_misses_match_a_fifo_queue(indices, index_stride):
    queue, miss_count = deque(maxlen=16), 0
    for index in indices:
        if index not in queue:
            queue.append(index)
            miss_count += 1
    assert count_cache_misses(np.array(indices, np.uint32) * np.uint32(index_stride)) == miss_count


def test_mesh_without_triangles_is_omitted_with_a_warning():
    empty = Mesh("Empty", {"position": np.empty((0, 3), np.float32)}, np.empty(0, np.uint32), ())
    with pytest.warns(UserWarning, match="Empty: "):
        assert len(meshpack.pack(make_scene(empty, make_triangle())).meshes) == 1
    with pytest.raises(meshpack.MeshpackError, match="no triangles"):
        meshpack.pack(make_scene(empty))


def test_fan_centers_of_any_valence_keep_their_triangles_and_cache_efficiency(monkeypatch):
    import meshopt

    ring = np.arange(2, 5002)
    fans = [np.column_stack([np.full(len(ring), center), ring, np.roll(ring, 1)]) for center in (0, 1)]
    mesh = make_mesh(np.concatenate(fans), position=np.random.default_rng(0).random((5002, 3)))
    valences, reorder_mesh = [], meshopt.reorder_mesh

    def record_valence(indices, **options):
        valences.append(np.bincount(indices).max())
        return reorder_mesh(indices, **options)

    monkeypatch.setattr(meshopt, "reorder_mesh", record_valence)
    packed = meshpack.pack(make_scene(mesh), layout="position")
    assert max(valences) <= 1024  # meshoptimizer's time is quadratic in the valence.
    assert list(dict.fromkeys(packed.indices.tolist())) == list(range(5002))
    assert get_triangle_set(unpack(packed).meshes[0]) == get_triangle_set(mesh)
    assert compute_cache_efficiency(packed).acmr < 1.2
    assert meshpack.pack(make_scene(mesh), layout="position", position_bits=16).triangle_count == 10_000
    assert max(valences) <= 1024
