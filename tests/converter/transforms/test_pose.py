from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshpack.core.diagnostics import MeshpackError
from meshpack.model.mesh import Instances, Morph
from meshpack.model.space import TARGETS
from meshpack.transforms.convert_space import convert_space
from meshpack.transforms.pose import pose_scene, sample_clip
from meshpack.transforms.select import remap_morph_tracks
from tests.support.meshes import get_world_triangles, make_scene, make_triangle, with_meshes
from tests.support.rigs import make_random_character

seeds, times = st.integers(0, 1000), st.floats(-0.1, 0.5)


def interpolate_track(values, time):
    return np.array([np.interp(time * 10, range(len(values)), column) for column in values.T])


def transform_point_reference(point, joint, rig, time):
    """Reference implementation: transform a point in a joint's space by each ancestor, from child to root."""
    tracks = {
        (track.joint, track.property): interpolate_track(track.values, time)
        for track in rig.clips[0].joint_tracks
    }
    while joint >= 0:
        translation, rotation, scale = (
            tracks.get((joint, name), getattr(rig.skeleton, name)[joint])
            for name in ("translation", "rotation", "scale")
        )
        *axis, w = rotation / np.linalg.norm(rotation)
        point = point * scale
        point = point + 2 * np.cross(axis, np.cross(axis, point) + w * point) + translation
        joint = rig.skeleton.parents[joint]
    return point


def skin_point_reference(point, vertex, scene, time):
    attributes = scene.meshes[0].attributes
    joints, weights = (
        np.r_[attributes[name][vertex], attributes[f"{name}1"][vertex]] for name in ("joints", "weights")
    )
    inverse_bind_matrices = scene.rig.skeleton.inverse_bind
    return sum(
        weight
        * transform_point_reference((inverse_bind_matrices[joint] @ [*point, 1])[:3], joint, scene.rig, time)
        for joint, weight in zip(joints.astype(int), weights, strict=True)
    )


@given(seeds, times)
def test_positions_match_the_reference(seed, time):
    scene = make_random_character(seed)
    bulge, dent = scene.meshes[0].morphs
    weight = interpolate_track(scene.rig.clips[0].morph_tracks[0].values, time)
    morphed = scene.meshes[0].attributes["position"] + weight * bulge.position + 0.25 * dent.position
    posed = pose_scene(scene, "Move", time).meshes[0].attributes["position"]
    for vertex in (0, 8):
        assert posed[vertex] == pytest.approx(
            skin_point_reference(morphed[vertex], vertex, scene, time), abs=1e-4
        )


@pytest.mark.parametrize("seed", range(10))
def test_normals_and_tangents_follow_the_surface(seed):
    scene = make_random_character(seed)
    scene = with_meshes(scene, [replace(scene.meshes[0], morphs=())])
    scene = replace(scene, rig=remap_morph_tracks(scene.rig, []))
    rest_attributes, posed_attributes = (
        scene.meshes[0].attributes,
        pose_scene(scene, "Move", 0.17).meshes[0].attributes,
    )
    for vertex in range(9):
        normal, tangent = rest_attributes["normal"][vertex], rest_attributes["tangent"][vertex, :3]
        origin = skin_point_reference(np.zeros(3), vertex, scene, 0.17)
        posed_tangent, posed_bitangent, posed_normal = (
            skin_point_reference(direction, vertex, scene, 0.17) - origin
            for direction in (tangent, np.cross(normal, tangent), normal)
        )
        sign = np.sign(np.cross(posed_tangent, posed_bitangent) @ posed_normal)
        expected = np.cross(posed_tangent, posed_bitangent) * sign
        assert posed_attributes["normal"][vertex] == pytest.approx(
            expected / np.linalg.norm(expected), abs=1e-3
        )
        assert posed_attributes["tangent"][vertex] == pytest.approx(
            [*posed_tangent / np.linalg.norm(posed_tangent), sign], abs=1e-3
        )


@given(seeds, times, st.sampled_from(list(TARGETS.values())))
def test_posing_commutes_with_a_change_of_space(seed, time, target):
    scene, space = make_random_character(seed), replace(target, scale=2.5)
    converted_first, posed_first = (
        pose_scene(convert_space(scene, space), "Move", time),
        convert_space(pose_scene(scene, "Move", time), space),
    )
    assert converted_first.space == space
    assert get_world_triangles(converted_first) == pytest.approx(get_world_triangles(posed_first), abs=1e-3)


def test_the_result_is_static_and_keeps_order_and_instances():
    scene = make_random_character(0)
    instances = Instances(("a",), np.diag(np.float32([2, 2, 2, 1]))[None])
    scene = with_meshes(scene, (replace(scene.meshes[0], instances=instances), make_triangle(name="Static")))
    posed = pose_scene(scene, "Move", 0.1)
    assert posed.rig is None
    assert list(posed.meshes[0].attributes) == ["position", "normal", "uv", "tangent"]
    assert posed.meshes[0].morphs == ()
    assert posed.meshes[0].instances.matrices.tolist() == instances.matrices.tolist()
    assert (posed.meshes[0].indices == scene.meshes[0].indices).all()
    assert (posed.meshes[1].attributes["position"] == scene.meshes[1].attributes["position"]).all()


def test_no_clip_is_the_rest_pose():
    rig = make_random_character(1).rig
    assert (
        sample_clip(rig.skeleton, None, 5).matrices == sample_clip(rig.skeleton, rig.clips[1], 0).matrices
    ).all()


def test_morphs_need_no_rig():
    lift = Morph("Lift", np.float32([[0, 0, 2]] * 3), np.zeros((3, 3), np.float32), 0.5)
    posed = pose_scene(make_scene(make_triangle(morphs=(lift,))), None, 0)
    assert posed.meshes[0].attributes["position"][:, 2].tolist() == [1, 1, 1]


def test_infinite_time_is_the_last_sample():
    scene = make_random_character(2)
    assert (
        get_world_triangles(pose_scene(scene, "Move", np.inf))
        == get_world_triangles(pose_scene(scene, "Move", 0.31))
    ).all()


@pytest.mark.parametrize(
    ("scene", "clip", "time", "message"),
    [
        (make_random_character(0), "move", 0, "'move'.*'Move'"),
        (make_scene(make_triangle()), "Move", 0, "--animation"),
        (make_random_character(0), "Move", np.nan, "time nan"),
        (
            make_scene(
                make_triangle(joints=[[0, 0, 0, 0], [0, 5, 0, 0], [0, 0, 0, 0]]),
                rig=make_random_character(0).rig,
            ),
            None,
            0,
            r"Mesh.vertices\[1\].joints: invalid joint index 5",
        ),
    ],
)
def test_errors_name_the_value(scene, clip, time, message):
    with pytest.raises(MeshpackError, match=message):
        pose_scene(scene, clip, time)
