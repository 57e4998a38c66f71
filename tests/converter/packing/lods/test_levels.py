"""Generated levels of detail."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

import meshpack
from meshpack.model.material import BLENDED, Material
from meshpack.model.mesh import Instances, Morph, Submesh
from meshpack.packing.lods import chunks
from meshpack.packing.unpack import decode_vertices
from meshpack.writers.mpk import serialize_mpk
from tests.support.lod_meshes import (
    get_level_corners,
    list_level_draws,
    make_flat_shaded,
    make_torus,
    measure_hausdorff_reference,
    pack_meshes,
)
from tests.support.meshes import compute_area, compute_area_vectors, make_grid, make_mesh, make_triangle
from tests.support.requirements import require_module, require_shared

require_module("meshoptimizer")


def make_needle():
    """A quadric does not measure the length of a needle, whose tip is in the plane of all its faces."""
    positions = make_grid(11, 11).attributes["position"]
    offsets = positions - [0.5, 0.5, 0]
    positions -= offsets * 0.999 * (np.abs(offsets).max(axis=1, keepdims=True) < 0.11)
    positions[60, 2] = 0.3
    return make_grid(11, 11, position=positions, uv=positions[:, :2])


def make_annulus():
    """A plane with a concave border, where a level can cover what level 0 does not."""
    u, v = make_grid(49, 4).attributes["uv"].T
    angles = u % 1 * 2 * np.pi
    return make_grid(
        49, 4, position=np.column_stack([np.sin(angles), np.cos(angles), 0 * u]) * (1 + v[:, None])
    )


SHAPES = {
    "smooth": lambda: make_torus(24),
    "rough": lambda: make_torus(24, roughness=0.08),
    "flat-shaded": lambda: make_flat_shaded(make_torus(24, roughness=0.01)),
    "needle": make_needle,
    "annulus": make_annulus,
}


@pytest.mark.parametrize(
    ("shape", "options"),
    [*((shape, {}) for shape in SHAPES), ("rough", {"layout": "compact", "target": "d3d", "scale": 100})],
)
def test_levels_halve_the_triangles_and_errors_bound_the_deviation(shape, options):
    packed = pack_meshes(SHAPES[shape](), lods=3, **options)
    full = previous = get_level_corners(packed, 0)
    assert len(packed.lods.level_records) == 3
    for level, error in enumerate(packed.lods.level_records["error"], 1):
        triangles = get_level_corners(packed, level)
        assert 0.4 * len(previous) < len(triangles) <= 0.55 * len(previous)
        distance, extent = measure_hausdorff_reference(full, triangles), np.ptp(full)
        assert distance - 1e-6 * extent <= error <= 2 * distance + 0.01 * extent
        previous = triangles


def test_level_0_and_the_vertex_buffer_are_unchanged():
    meshes = make_torus(name="A"), make_triangle(name="B"), make_grid(9, 9, name="C")
    plain, packed = pack_meshes(*meshes), pack_meshes(*meshes, lods=2)
    for field in "vertex_buffer", "indices", "draw_records":
        assert getattr(packed, field).tobytes() == getattr(plain, field).tobytes()
    assert packed.lods.mesh_records["lod_count"].tolist() == [2, 0, 2]
    assert serialize_mpk(packed) == serialize_mpk(pack_meshes(*meshes, lods=2))


def test_mesh_has_the_same_levels_alone_and_among_others():
    meshes = [make_torus(8 + 4 * index, 0.05, name=str(index)) for index in range(5)]
    together = pack_meshes(*meshes, lods=2).lods.level_records["error"]
    alone = np.concatenate([pack_meshes(mesh, lods=2).lods.level_records["error"] for mesh in meshes])
    np.testing.assert_allclose(together, alone, rtol=1e-5)


def test_chunks_with_more_detail_keep_more_triangles(monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_TRIANGLE_COUNT", 3000)
    positions = make_grid(111, 111).attributes["position"]
    positions[:, 2] = np.random.default_rng(0).random(len(positions)) * 0.01 * (positions[:, 0] > 0.6)
    triangles = get_level_corners(pack_meshes(make_grid(111, 111, position=positions), lods=1), 1)
    assert len(triangles) == pytest.approx(110 * 110, rel=0.02)
    assert (triangles[:, 0, 0] > 0.6).sum() > 0.8 * 0.4 * 2 * 110 * 110


@pytest.mark.parametrize("chunk_size", [10**6, 250])
def test_uv_seams_stay_closed_and_no_triangle_crosses_one(chunk_size, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_TRIANGLE_COUNT", chunk_size)
    packed = pack_meshes(make_torus(48), lods=3)
    triangles = get_level_corners(packed, 3)
    edges = {(*triangle[corner - 1], *triangle[corner]) for triangle in triangles for corner in range(3)}
    assert edges == {edge[3:] + edge[:3] for edge in edges}
    uvs = np.pad(get_level_corners(packed, 3, "uv"), ((0, 0), (0, 0), (0, 1)))
    assert compute_area(uvs) == pytest.approx(1)


@pytest.mark.parametrize("chunk_size", [10**6, 150])
def test_material_borders_do_not_move(chunk_size, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_TRIANGLE_COUNT", chunk_size)
    grid = make_grid(21, 21)
    triangles = grid.indices.reshape(-1, 3)
    is_inner = (
        np.linalg.norm(grid.attributes["position"][triangles].mean(axis=1) - [0.5, 0.5, 0], axis=1) < 0.3
    )
    inner_count = 3 * int(is_inner.sum())
    submeshes = (
        Submesh(0, inner_count, Material("In")),
        Submesh(inner_count, 2400 - inner_count, Material("Out")),
    )
    indices = np.concatenate([triangles[is_inner], triangles[~is_inner]]).ravel()
    packed = pack_meshes(replace(grid, indices=indices, submeshes=submeshes), lods=2)
    positions, borders, areas = decode_vertices(packed)["position"], [], []
    for level in 0, 2:
        (_, inner), (_, outer) = list_level_draws(packed, level)
        borders.append(np.intersect1d(inner, outer).tolist())
        areas.append([compute_area(positions[inner]), compute_area(positions[outer])])
    assert borders[0] == borders[1] and areas[0] == pytest.approx(areas[1], rel=1e-4)
    assert len(inner) + len(outer) <= 250


@pytest.mark.parametrize("deformation", ["skin", "morph", "color"])
def test_transition_on_a_plane_is_preserved(deformation):
    """The value goes from 0 to 1 between x = 0.45 and x = 0.55, which the positions do not show."""
    x = make_grid(21, 21).attributes["position"][:, 0]
    ramp, zeros = ((x - 0.45) * 10).clip(0, 1), np.zeros((len(x), 3), np.float32)
    overrides = {
        "skin": {
            "joints": [[1, 2, 0, 0]] * len(x),
            "weights": np.column_stack([ramp, 1 - ramp, zeros[:, :2]]),
        },
        "morph": {"morphs": (Morph("Lift", np.outer(ramp, np.float32([0, 0, 0.01])), zeros, 0),)},
        "color": {"color": np.column_stack([ramp, zeros])},
    }
    corners = get_level_corners(pack_meshes(make_grid(21, 21, **overrides[deformation]), lods=4), 4)[..., 0]
    interpolated = ((corners - 0.45) * 10).clip(0, 1).mean(axis=1)
    assert np.abs(interpolated - ((corners.mean(axis=1) - 0.45) * 10).clip(0, 1)).max() < 1e-3


def test_skin_weights_do_not_outweigh_the_shape():
    """The head is rigid, so a high cost of skin weights collapses the ears before the legs."""
    path = require_shared("corpus/gltf/Fox.glb")
    static, skinned = (
        meshpack.pack(meshpack.load(path, animation=animation), lods=2).lods.level_records["error"]
        for animation in (False, True)
    )
    assert (skinned < 1.5 * static).all()


@pytest.mark.parametrize("target", ["blender", "d3d"])
@pytest.mark.parametrize("winding", ["cw", "ccw"])
def test_flat_shaded_level_has_normals_near_its_face_normals(target, winding):
    packed = pack_meshes(
        make_flat_shaded(make_torus(32, roughness=0.01)), lods=1, target=target, winding=winding
    )
    face_normals = compute_area_vectors(get_level_corners(packed, 1))
    face_normals /= np.linalg.norm(face_normals, axis=1, keepdims=True)
    cosines = np.abs(np.einsum("tci,ti->tc", get_level_corners(packed, 1, "normal"), face_normals))
    assert np.median(cosines) > 0.99


def test_blended_triangles_keep_their_order():
    grid, heights = make_grid(4, 4), [3, 0, 2, 1]
    positions = np.concatenate([grid.attributes["position"] + [0, 0, height] for height in heights])
    indices = grid.indices + 16 * np.arange(4)[:, None]
    layers = make_mesh(indices, position=positions, material=Material(render_state=BLENDED))
    level_heights = get_level_corners(pack_meshes(layers, lods=1), 1)[:, 0, 2]
    assert [height for height, _ in groupby(level_heights)] == heights


def test_levels_of_a_mesh_split_for_16_bit_indices_cover_it():
    packed = pack_meshes(make_grid(258, 258), lods=1, index="16", layout="position", meshlets=True)
    assert packed.lods.indices.dtype == np.uint16 and len(packed.lods.draw_records) > 1
    assert compute_area(get_level_corners(packed, 1)) == pytest.approx(1, rel=1e-4)


def test_error_times_instance_scale_is_in_world_units():
    instances = Instances(("A",), np.diag(np.float32([3, 3, 3, 1]))[None])
    errors = []
    for layout in "", "position:unorm16x4,normal,uv":
        packed = pack_meshes(make_torus(instances=instances), lods=1, layout=layout)
        errors.append(packed.lods.level_records["error"][0] * packed.instances.matrices[1, 0, 0])
    assert errors[0] == pytest.approx(errors[1], rel=0.3)


@pytest.mark.parametrize("scale", [0, 1e-30, 1e30])
def test_extreme_scales_give_finite_records(scale):
    torus = make_torus(16)
    packed = pack_meshes(make_torus(16, position=torus.attributes["position"] * scale), lods=1, meshlets=True)
    assert all(0.01 * scale < error < scale for error in packed.lods.level_records["error"])
    assert len(packed.lods.level_records) == (scale > 0)
