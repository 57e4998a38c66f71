"""`--position-bits`, `--normal-bits` and `--uv-bits`."""

import numpy as np
import pytest

import meshpack
from meshpack.model.material import BLENDED, Material
from meshpack.model.mesh import Instances, Morph
from meshpack.packing.unpack import unpack
from tests.support.command import expect_error
from tests.support.compressed_files import make_flat_terrain, make_terrain
from tests.support.meshes import assert_same_triangles, get_world_triangles, make_mesh, make_scene


def quantize_meshes(*meshes, **options):
    return unpack(meshpack.pack(make_scene(*meshes), report=meshpack.Report(), **options))


def get_corner_values(mesh, name):
    return mesh.attributes[name][mesh.indices].astype(np.float64)


@pytest.mark.parametrize("bits", [5, 9, 14])
@pytest.mark.parametrize("layout", ["", "compact", "position:snorm16x4,normal:snorm16x4,uv:snorm16x2"])
def test_errors_are_within_half_a_step(layout, bits):
    source = make_terrain(40)
    options = {"position_bits": bits, "normal_bits": bits, "uv_bits": bits}
    (mesh,) = quantize_meshes(source, layout=layout, optimize=False, **options).meshes
    for name, step in {"position": 4 / (2**bits - 1), "uv": 1 / (2**bits - 1)}.items():
        error = np.abs(get_corner_values(mesh, name) - get_corner_values(source, name)).max()
        assert step / 8 < error <= step / 2 + 1e-6, name
    normal_errors = np.linalg.norm(
        get_corner_values(mesh, "normal") - get_corner_values(source, "normal"), axis=1
    )
    assert 0.5 < normal_errors.max() * 2 ** (bits - 1) < 2.6


def test_vertices_that_become_equal_are_merged_unless_their_morphs_differ():
    positions = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1e-4, 0], [1, 1, 0], [1e-4, 1, 0]]
    deltas = np.zeros((2, 6, 3), np.float32)
    deltas[0, 3, 2], deltas[0, 5, 2] = 0.5, 1e-4
    for morphs, vertex_count in (((), 4), ((Morph("Tear", *deltas),), 5)):
        source = make_mesh(range(6), position=positions, morphs=morphs)
        assert quantize_meshes(source, layout="compact").vertex_count == 6
        assert quantize_meshes(source, layout="compact", position_bits=8).vertex_count == vertex_count


def test_instanced_mesh_has_its_own_range():
    matrices = np.eye(4, dtype=np.float32)[None] * np.float32([0.01, 0.01, 0.01, 1])
    small = make_terrain(4, name="Small", instances=Instances(("A",), matrices))
    large = make_terrain(4, position=make_terrain(4).attributes["position"] * 100)
    triangles = get_world_triangles(quantize_meshes(small, large, preset="release"))
    assert_same_triangles(triangles[:18], get_world_triangles(make_scene(small)), 0.04 / 16383 / 2 + 1e-7)


def test_repeating_texture_does_not_coarsen_other_meshes():
    atlas = make_terrain(20)
    ground = make_terrain(20, name="Ground", uv=atlas.attributes["uv"] * 40)
    mesh = quantize_meshes(atlas, ground, layout="compact", uv_bits=10, optimize=False).meshes[0]
    assert np.abs(get_corner_values(mesh, "uv") - get_corner_values(atlas, "uv")).max() <= 0.501 / 1023


def test_strip_order_keeps_triangles_and_the_order_of_blended_ones():
    glass = make_terrain(6, material=Material("Glass", render_state=BLENDED))
    scene = make_scene(make_flat_terrain(6), glass)
    actual = get_world_triangles(quantize_meshes(*scene.meshes, position_bits=14))
    expected = get_world_triangles(scene)
    assert_same_triangles(actual, expected)
    assert np.allclose(actual[50:], expected[50:], atol=1e-3)
    assert not np.allclose(actual[:50], expected[:50], atol=1e-3)


@pytest.mark.parametrize("options", [{"normal_bits": 1}, {"position_bits": 17}, {"uv_bits": -1}], ids=str)
def test_invalid_bit_count_is_reported(options):
    with expect_error("invalid-option-value"):
        quantize_meshes(make_terrain(2), **options)
