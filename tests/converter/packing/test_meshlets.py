from dataclasses import replace

import numpy as np
import pytest

from meshpack.model.material import BLENDED, Material, RenderState
from meshpack.model.mesh import Morph
from meshpack.packing.lods.select import select_lod
from meshpack.packing.unpack import decode_vertices
from meshpack.readers.mpk import parse_mpk
from meshpack.writers.mpk import serialize_mpk
from tests.support.lod_meshes import list_level_draws, make_flat_shaded, make_torus, move_mesh, pack_meshes
from tests.support.meshes import compute_area_vectors, make_mesh
from tests.support.requirements import require_module

require_module("meshoptimizer")


def get_meshlet_triangles(table, meshlet):
    words = table.triangles[meshlet["first_triangle"] :][: meshlet["triangle_count"]]
    return table.vertices[meshlet["first_vertex"] + (words[:, None] >> [0, 8, 16] & 0xFF)]


def get_draw_triangles(table, draw):
    first, count = table.ranges[draw].tolist()
    return np.concatenate(
        [get_meshlet_triangles(table, meshlet) for meshlet in table.records[first:][:count]]
    )


def sort_triangles(triangles):
    return sorted(
        min(corners[shift:] + corners[:shift] for shift in range(3)) for corners in triangles.tolist()
    )


@pytest.mark.parametrize("make_shape", [make_torus, lambda: make_flat_shaded(make_torus(roughness=0.01))])
def test_every_triangle_of_every_level_is_in_exactly_one_meshlet(make_shape):
    degenerate = make_mesh(
        [0, 0, 0, 0, 1, 2, 0, 1, 2], name="Line", position=[[5, 0, 0], [6, 0, 0], [7, 0, 0]]
    )
    packed = pack_meshes(degenerate, make_shape(), lods=2, meshlets=True)
    table, positions = packed.meshlets, decode_vertices(packed)["position"].astype(np.float64)
    draws = list_level_draws(packed, 0) + [list_level_draws(packed, level, 1)[0] for level in range(3)]
    assert len(table.ranges) == len(draws)
    for draw, (_, triangles) in enumerate(draws):
        assert sort_triangles(get_draw_triangles(table, draw)) == sort_triangles(triangles)
    assert table.records["vertex_count"].max() <= 64 and table.records["triangle_count"].max() <= 124
    for meshlet in table.records:
        offsets = positions[get_meshlet_triangles(table, meshlet)] - meshlet["center"]
        assert 0.999 <= np.linalg.norm(offsets, axis=2).max() / meshlet["radius"] <= 1

    selected = parse_mpk(b"".join(serialize_mpk(select_lod(packed, 2))))
    assert sort_triangles(get_draw_triangles(selected.meshlets, 1)) == sort_triangles(draws[3][1])


def test_blended_triangles_keep_their_order():
    packed = pack_meshes(make_torus(material=Material(render_state=BLENDED)), meshlets=True)
    assert get_draw_triangles(packed.meshlets, 0).ravel().tolist() == packed.indices.tolist()


@pytest.mark.parametrize("handedness", ["right", "left"])
@pytest.mark.parametrize("winding", ["ccw", "cw"])
@pytest.mark.parametrize(
    ("position_format", "offset"), [("float32x3", 0), ("float32x3", 3000), ("unorm8x4", 0), ("float16x4", 9)]
)
def test_cone_never_culls_a_front_face(handedness, winding, position_format, offset):
    rng = np.random.default_rng([len(winding), len(handedness), offset])
    mesh = move_mesh(make_torus(64, rng.uniform(0, 0.01), rng.integers(1000)), offset)
    layout = f"position:{position_format},normal"
    packed = pack_meshes(mesh, lods=1, meshlets=True, layout=layout, handedness=handedness, winding=winding)
    vertices, culled_fractions = decode_vertices(packed), []
    for meshlet in packed.meshlets.records:
        triangles = get_meshlet_triangles(packed.meshlets, meshlet)
        corners = vertices["position"][triangles].astype(np.float64)
        # The vertex normals, not the winding convention under test, determine which side is the front.
        normals = compute_area_vectors(corners)
        normals *= np.sign((normals * vertices["normal"][triangles].sum(axis=1)).sum())
        eyes = np.float32(meshlet["center"] + rng.normal(size=(300, 3)) * 10 ** rng.uniform(-2, 3, (300, 1)))
        offsets = meshlet["center"] - eyes
        limits = meshlet["cone_cutoff"] * np.linalg.norm(offsets, axis=1) + meshlet["radius"]
        is_culled = offsets @ meshlet["cone_axis"] > limits
        assert (np.einsum("eti,ti->et", eyes[is_culled, None] - corners[:, 0], normals) <= 0).all()
        culled_fractions.append(is_culled.mean())
    assert np.mean(culled_fractions) > 0.02


@pytest.mark.parametrize("case", ["double-sided", "skinned", "morphed"])
def test_cones_are_disabled_where_back_faces_can_be_visible(case):
    rigid = make_torus(64, name="Rigid")
    zeros = np.zeros_like(rigid.attributes["position"])
    overrides = {
        "double-sided": {"material": Material(render_state=replace(RenderState(), face_culling=False))},
        "skinned": {"joints": [[1, 0, 0, 0]] * len(zeros), "weights": [[1, 0, 0, 0]] * len(zeros)},
        "morphed": {"morphs": (Morph("Invert", -2 * rigid.attributes["position"], zeros, 0),)},
    }
    packed = pack_meshes(rigid, make_torus(64, **overrides[case]), lods=1, meshlets=True)
    meshes = np.append(packed.draw_records["mesh"], packed.lods.draw_records["mesh"])
    is_rigid = (meshes == 0).repeat(packed.meshlets.ranges["meshlet_count"])
    records = packed.meshlets.records
    assert not records["cone_axis"][~is_rigid].any() and (records["cone_cutoff"][~is_rigid] == 1).all()
    assert (records["cone_cutoff"][is_rigid] < 1).mean() > 0.5
