"""`--clip-tolerance`, checked by posing every vertex."""

import numpy as np
import pytest

import meshpack
from meshpack.model.animation import WORLD_SKELETON, Clip, JointTrack, MorphTrack, Rig, Skeleton, Steps
from meshpack.model.hierarchy import JointAttachment
from meshpack.model.mesh import Morph
from meshpack.packing.unpack import unpack
from meshpack.transforms.pose import pose_scene
from tests.converter.codegen.mpk_files import serialize_scene
from tests.support.levels import make_node_scene
from tests.support.meshes import get_world_triangles, make_grid, make_scene

JOINT_COUNT, SAMPLE_COUNT, SAMPLE_RATE = 20, 61, 30.0


def make_chain_skeleton():
    """Return the world joint, and a chain of joints that are 1 apart along X."""
    count = JOINT_COUNT + 1
    translations = np.float32([[index > 1, 0, 0] for index in range(count)])
    inverse_bind = np.tile(np.eye(4, dtype=np.float32), (count, 1, 1))
    inverse_bind[1:, 0, 3] = -np.arange(JOINT_COUNT)
    rotations, scales = (
        values.repeat(count, axis=0) for values in (WORLD_SKELETON.rotation, WORLD_SKELETON.scale)
    )
    parents = np.arange(-1, JOINT_COUNT, dtype=np.int32)
    return Skeleton(tuple(map(str, range(count))), parents, translations, rotations, scales, inverse_bind)


def make_wave_tracks(seed):
    rng = np.random.default_rng(seed)
    angles = np.sin(np.arange(SAMPLE_COUNT)[:, None] / 9 + rng.uniform(0, 6, (JOINT_COUNT, 1, 3))) / 10
    rotations = np.concatenate([angles, np.sqrt(1 - (angles**2).sum(axis=2, keepdims=True))], axis=2)
    return tuple(
        JointTrack(index + 1, "rotation", values) for index, values in enumerate(np.float32(rotations))
    )


def make_tail(joint_tracks, morph_tracks=()):
    """Return a strip of 19 by 1 units, skinned to the chain."""
    positions = make_grid(JOINT_COUNT, 2).attributes["position"] * [JOINT_COUNT - 1, 1, 1]
    joints = np.pad(np.rint(positions[:, :1]) + 1, ((0, 0), (0, 3)))
    morph = Morph("Widen", np.float32(positions * [0, 5, 0]), np.zeros_like(positions, np.float32))
    mesh = make_grid(JOINT_COUNT, 2, position=positions, joints=joints, weights=joints > 0, morphs=(morph,))
    clip = Clip("Move", SAMPLE_RATE, SAMPLE_COUNT, joint_tracks, morph_tracks)
    return make_scene(mesh, rig=Rig(make_chain_skeleton(), (clip,)))


def reduce_scene(scene, tolerance):
    return unpack(meshpack.pack(scene, clip_tolerance=tolerance, optimize=False))


def measure_vertex_error(actual, expected):
    times = np.arange(0, SAMPLE_COUNT, 3) / SAMPLE_RATE
    poses = [
        [get_world_triangles(pose_scene(scene, "Move", time)) for time in times]
        for scene in (actual, expected)
    ]
    return np.linalg.norm(np.subtract(*poses), axis=-1).max()


@pytest.mark.parametrize(("seed", "tolerance"), [(0, 1e-3), (1, 1e-4), (2, 1e-5)])
def test_error_at_the_end_of_a_long_chain_is_within_the_tolerance(seed, tolerance):
    weights = np.random.default_rng(seed).random((SAMPLE_COUNT, 1), np.float32)
    scene = make_tail(make_wave_tracks(seed), (MorphTrack(0, weights),))
    error = measure_vertex_error(reduce_scene(scene, tolerance), scene)
    assert tolerance / 10 < error / np.hypot(19, 6) <= tolerance


def test_attached_mesh_is_measured():
    rig = Rig(make_chain_skeleton(), (Clip("Move", SAMPLE_RATE, SAMPLE_COUNT, make_wave_tracks(0)),))
    matrix = np.diag([0.1, 0.1, 0.1, 1])
    matrix[0, 3] = 25
    attachments = {0: JointAttachment(JOINT_COUNT, np.eye(4))}
    scene = make_node_scene({"Sword": matrix}, meshes={0: make_grid(2, 2)}, rig=rig, attachments=attachments)
    size = np.linalg.norm(np.ptp(get_world_triangles(scene).reshape(-1, 3), axis=0))
    assert 0 < measure_vertex_error(reduce_scene(scene, 0.01), scene) <= 0.01 * size


def test_linear_motion_loses_samples_and_constant_tracks_keep_one():
    line = np.linspace([0, 0, 0], [3, 0, 1], SAMPLE_COUNT, dtype=np.float32)
    noise = 1 + np.random.default_rng(0).normal(0, 1e-7, (SAMPLE_COUNT, 3)).astype(np.float32)
    scene = make_tail((JointTrack(1, "translation", line), JointTrack(2, "scale", noise)))
    reduced = reduce_scene(scene, 1e-4)
    (clip,) = reduced.rig.clips
    assert (clip.sample_rate, clip.duration) == (5, 2)
    assert [len(track.values) for track in clip.joint_tracks] == [11, 1]
    assert measure_vertex_error(reduced, scene) <= 1e-4 * np.hypot(19, 6)


def test_held_keys_keep_their_samples_and_stay_constant():
    values = np.float32([[0.123, 0, 0]] * 30 + [[1.234, 0, 0]] * 31)
    scene = make_tail((JointTrack(1, "translation", values, Steps(np.array([30]), values[:1])),))
    (clip,) = reduce_scene(scene, 1e-3).rig.clips
    (track,) = clip.joint_tracks
    assert (clip.sample_count, track.steps.samples.tolist()) == (SAMPLE_COUNT, [30])
    assert np.array_equal(track.steps.left_limits[0], track.values[29]) and track.values[0, 0] != values[0, 0]


def test_unreachable_tolerance_keeps_the_clip():
    scene = make_tail(make_wave_tracks(0))
    assert measure_vertex_error(reduce_scene(scene, 1e-12), scene) == 0


def test_reduced_clip_compresses_to_under_half():
    scene = make_tail(make_wave_tracks(0))
    sizes = [
        len(serialize_scene(scene, compress=True, clip_tolerance=tolerance)) for tolerance in (2e-4, "off")
    ]
    assert sizes[0] < sizes[1] / 2
