"""The C loader and the Python sampler agree on steps, skins, visibility, events, root motion and binding."""

import json
from dataclasses import replace

import numpy as np
import pytest

from meshpack.readers.mpk import read_mpk
from meshpack.transforms.pose import sample_clip
from meshpack.transforms.pose_nodes import pose_nodes
from meshpack.transforms.sample_tracks import find_hidden_targets
from tests.converter.codegen.mpk_files import serialize_scene
from tests.converter.codegen.programs import build_program
from tests.support.compilers import run_program
from tests.support.playback import SAMPLE_RATE, bind_scene_clips, make_clip_library, make_stage
from tests.support.playback_reference import find_events, sample_root_motion


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_program("sample_playback", tmp_path_factory)


def get_weights(packed, pose):
    return np.array([pose.morph_weights.get(row, weight) for row, weight in enumerate(packed.morphs.weights)])


def compute_deltas(packed, pose):
    deltas, weights = np.zeros((packed.vertex_count, 6)), iter(get_weights(packed, pose))
    for mesh in packed.meshes:
        for morph in mesh.morphs:
            deltas[mesh.span] += next(weights) * np.hstack([morph.position, morph.normal])
    return deltas


def compute_expected_arrays(packed, library, start, time):
    rig, (walk, wave) = packed.rig, packed.rig.clips
    pose, wave_pose = sample_clip(rig.skeleton, walk, time), sample_clip(rig.skeleton, wave, time / 2)
    bound_clip = bind_scene_clips(packed, library)[0][0]
    hidden_meshes, hidden_nodes = (find_hidden_targets(rig, walk, time, name) for name in ("mesh", "node"))
    instance_nodes = packed.instance_nodes if packed.nodes else np.arange(len(packed.instances.names))
    arrays = {
        "matrices": pose.matrices[:, :3],
        "deltas": compute_deltas(packed, pose),
        "node_matrices": [],
        "mesh_visibility": ~np.isin(np.arange(len(packed.meshes)), hidden_meshes),
        "instance_visibility": ~np.isin(instance_nodes, hidden_nodes),
        "node_visibility": ~np.isin(np.arange(len(packed.nodes or ())), hidden_nodes),
        "skin_matrices": np.concatenate([pose.matrices[:3, :3], wave_pose.matrices[3:, :3]]),
        "skin_weights": np.append(get_weights(packed, pose)[:2], get_weights(packed, wave_pose)[2:]),
        "bound_matrices": sample_clip(rig.skeleton, bound_clip, time).matrices[:, :3],
        "clip_time": [max(time, 0) % walk.duration],
    }
    if packed.nodes:
        matrices = pose_nodes(packed.nodes, pose.node_matrices, pose.matrices).world_matrices
        arrays["node_matrices"] = np.concatenate([np.eye(4)[None], matrices[instance_nodes[1:]]])[:, :3]
    for prefix, is_looping in ("", False), ("looped_", True):
        arrays[f"{prefix}events"] = list(map(walk.events.index, find_events(walk, start, time, is_looping)))
        arrays[f"{prefix}root_motion"] = sample_root_motion(walk, time, is_looping)
    return arrays


@pytest.mark.parametrize("seed", range(8))
def test_c_sampler_matches_python(seed, program, tmp_path):
    scene = make_stage(seed, has_hierarchy=seed % 2 == 1, sample_count=3 + seed)
    scene = replace(scene, rig=replace(scene.rig, hidden_meshes=(1, 2)))
    paths = tmp_path / "model.mpk", tmp_path / "library.mpk"
    paths[0].write_bytes(serialize_scene(scene, target="d3d", morphs="sparse" if seed % 4 < 2 else "dense"))
    paths[1].write_bytes(serialize_scene(make_clip_library(seed), target="d3d"))
    samples = np.sort([-1, *range(12), *np.random.default_rng(seed).uniform(0, 12, 12), 30.5, 41.25])
    times = (samples / SAMPLE_RATE).astype(np.float32).tolist()
    lines = run_program(program, *paths, *times).stdout.splitlines()
    packed, library = map(read_mpk, paths)
    for start, time, line in zip([0, *times[:-1]], times, lines, strict=True):
        actual, expected = json.loads(line), compute_expected_arrays(packed, library, start, time)
        assert actual.keys() == expected.keys()
        for key, values in expected.items():
            np.testing.assert_allclose(
                actual[key], np.ravel(values), 1e-4, 1e-4, err_msg=f"{key} at {time} s"
            )
