"""Round trips of scenes that combine rigs, instances, morph targets and differing attribute sets."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import meshpack
from meshpack.model.animation import Clip, MorphTrack
from meshpack.model.mesh import Instances, Morph
from meshpack.packing.unpack import unpack
from meshpack.readers.mpk import parse_mpk
from meshpack.transforms.pose import pose_scene
from meshpack.writers.mpk import serialize_mpk
from tests.support.meshes import (
    assert_same_triangles,
    get_world_triangles,
    make_grid,
    make_mesh,
    make_scene,
    make_triangle,
)
from tests.support.rigs import make_random_rig
from tests.support.strategies import get_scene_contents, rigged_scenes


def round_trip_scene(scene, **options):
    report = meshpack.Report()
    return unpack(parse_mpk(b"".join(serialize_mpk(meshpack.pack(scene, report=report, **options))))), report


def get_posed_triangles(scene, time=0.13):
    return get_world_triangles(pose_scene(scene, "Move", time))


def make_instances(*scales, offset=0):
    matrices = np.array([np.diag([*np.broadcast_to(scale, 3), 1]) for scale in scales], np.float32)
    matrices[:, :3, 3] = offset
    return Instances(tuple(map(str, range(len(scales)))), matrices)


@given(rigged_scenes(), st.booleans(), st.sampled_from([("", 1e-3), ("compact", 1e-2)]))
def test_mpk_round_trip_keeps_every_posed_triangle(scene, optimize, case):
    layout, tolerance = case
    actual = get_posed_triangles(round_trip_scene(scene, optimize=optimize, layout=layout)[0])
    assert_same_triangles(actual, get_posed_triangles(scene), tolerance)


@given(rigged_scenes())
def test_json_round_trip_keeps_meshes_and_poses(tmp_path_factory, scene):
    path = tmp_path_factory.getbasetemp() / "rigged.json"
    meshpack.save(scene, path)
    loaded = meshpack.load(path)
    assert get_scene_contents(loaded) == get_scene_contents(scene)
    assert_same_triangles(get_posed_triangles(loaded), get_posed_triangles(scene))


def test_mirrored_instance_follows_the_morph_track():
    lift = Morph("Lift", np.float32([[0, 0, 2]] * 3), np.zeros((3, 3), np.float32))
    clip = Clip("Move", 1.0, 2, morph_tracks=(MorphTrack(0, np.float32([[0], [1]])),))
    rig = replace(make_random_rig(np.random.default_rng(0)), clips=(clip,))
    scene = make_scene(make_triangle(morphs=(lift,), instances=make_instances(1, (-1, 1, 1))), rig=rig)
    assert get_posed_triangles(round_trip_scene(scene)[0], 1)[:, :, 2].tolist() == [[2, 2, 2]] * 2


def test_instanced_meshes_are_quantized_in_their_own_range_and_the_error_is_in_world_units():
    positions = make_grid(8, 8).attributes["position"]
    scene = make_scene(
        make_grid(8, 8, name="Ground", position=positions * 32),
        make_grid(8, 8, name="Huge", position=positions * 300 + 900, instances=make_instances(0.003)),
        make_grid(8, 8, name="Tiny", position=positions * 0.1, instances=make_instances(40, offset=5)),
    )
    unpacked, report = round_trip_scene(scene, layout="compact", optimize=False)
    error = np.abs(get_world_triangles(unpacked) - get_world_triangles(scene)).max()
    assert 0 < error < 32 / 65535
    assert float(re.search(r"position error (\S+) mm", report.notes[0])[1]) == pytest.approx(
        error * 1000, rel=0.05
    )


def test_position_error_scales_with_the_instance_matrix():
    scene = make_scene(make_grid(8, 8, instances=make_instances(1000)))
    unpacked, report = round_trip_scene(scene, layout="position:float16x4", optimize=False, scale=100)
    error = np.abs(get_world_triangles(unpacked) / 100 - get_world_triangles(scene)).max()
    assert float(re.search(r"position error (\S+) mm", report.notes[0])[1]) == pytest.approx(
        error * 1000, rel=0.05
    )


def test_collapsed_triangles_are_counted_but_degenerate_input_is_not():
    scene = make_scene(
        make_triangle(name="Large", position=np.eye(3) * 1000),
        make_triangle(name="Degenerate", position=np.zeros((3, 3))),
        make_grid(2, 2, name="Small", position=make_grid(2, 2).attributes["position"] * 1e-4),
    )
    (warning,) = round_trip_scene(scene, layout="compact")[1].warnings
    assert (warning.code, warning.place, warning.cause.split()[0]) == ("collapsed-triangles", "Small", "2")


@pytest.mark.parametrize("scale", [1, 100])
@pytest.mark.parametrize(
    ("sliver_width", "sliver_count", "instance_scale", "is_reported"),
    [(2e-5, 1, 1, False), (2e-5, 1, 100, False), (2e-5, 1, 1000, True), (2e-5, 100, 1, True)],
)
def test_collapsed_slivers_are_reported_only_if_wide_or_numerous(
    sliver_width, sliver_count, instance_scale, is_reported, scale
):
    """The mesh is a triangle with an area of 0.5, and slivers that are narrower than half a grid step."""
    large = [[0, 0, 0], [1, 0, 0], [0, 1, 0]]
    slivers = [[[0, 0, z], [1, 0, z], [0, sliver_width, z]] for z in np.linspace(0.1, 0.9, sliver_count)]
    positions = np.float32([large, *slivers]).reshape(-1, 3)
    instances = Instances(("Part",), np.float32([np.diag([instance_scale] * 3 + [1])]))
    mesh = make_mesh(np.arange(len(positions)), position=positions, instances=instances)
    report = round_trip_scene(make_scene(mesh), layout="compact", position_bits=14, scale=scale)[1]
    assert [warning.code for warning in report.warnings] == ["collapsed-triangles"] * is_reported
