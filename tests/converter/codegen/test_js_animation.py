"""The JavaScript loader's poses match those of the Python reader."""

import numpy as np
import pytest

from meshpack.model.hierarchy import compute_world_matrices
from meshpack.packing.sections.container import decode_container
from meshpack.packing.unpack import unpack
from meshpack.readers.mpk import parse_mpk
from meshpack.transforms.pose import pose_scene, sample_clip
from tests.converter.codegen import mpk_files
from tests.support.javascript import create_package, run_script
from tests.support.levels import make_level

TIMES = [-1, 0, 0.01, 1 / 24, 0.2, 0.3749, 0.375, 1.1, 700]
POSE_SCRIPT = f"""
    const file = mpk.openMpk(buffers[0]);
    let pose, skin, local, world, instances; // Reusing the outputs must leave nothing of the previous clip.
    for (const clip of [...file.clips, null]) {{
      for (const seconds of {TIMES}) {{
        pose = mpk.sampleClip(file, clip, seconds, pose);
        skin = mpk.computeSkinMatrices(file, pose, skin);
        local = mpk.sampleNodes(file, clip, seconds, local);
        world = mpk.computeNodeMatrices(file, local, skin, world);
        instances = mpk.computeInstanceMatrices(file, world, instances);
        printResult({{ skin, world, instances, deltas: mpk.applyMorphs(file, pose.morphWeights) }});
      }}
    }}"""


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return create_package(tmp_path_factory.mktemp("js_animation"))


def iterate_poses(package, data):
    """Yield (clip, seconds, the arrays that JavaScript computed)."""
    samples = [(clip, seconds) for clip in (*parse_mpk(data).rig.clips, None) for seconds in TIMES]
    for (clip, seconds), arrays in zip(samples, run_script(package, POSE_SCRIPT, data), strict=True):
        yield clip, seconds, arrays


def assert_floats_close(actual, expected):
    np.testing.assert_allclose(actual, np.ravel(expected), 0, 1e-5 * np.abs(expected).max())


@pytest.mark.parametrize("seed", range(2))
def test_skin_matrices_and_morph_deltas_match_python(seed, package):
    data = mpk_files.serialize_scene(mpk_files.make_character(seed, 12, 10), target="d3d")
    packed, sections = parse_mpk(data), decode_container(data)
    (face,) = sections[b"MESH"][sections[b"MESH"]["morph_count"] > 0]
    morph_deltas = sections[b"DLTA"].view("<f4").reshape(2, 3, 6)
    for clip, seconds, arrays in iterate_poses(package, data):
        pose = sample_clip(packed.rig.skeleton, clip, seconds)
        assert_floats_close(arrays["skin"], pose.matrices[:, :3])
        deltas = np.zeros((packed.vertex_count, 6))
        weights = [pose.morph_weights.get(morph, 0.25) for morph in range(2)]
        deltas[face["first_vertex"] :][:3] = np.tensordot(weights, morph_deltas, 1)
        assert_floats_close(arrays["deltas"], deltas)


def test_node_and_instance_matrices_match_python(package):
    data = mpk_files.serialize_scene(make_level(), target="d3d", layout="compact")
    scene, instance_nodes = unpack(parse_mpk(data)), decode_container(data)[b"INOD"][1:]
    mesh_matrices = np.insert(instance_nodes["mesh_matrix"], 3, [0, 0, 0, 1], axis=1)
    for clip, seconds, arrays in iterate_poses(package, data):
        posed_nodes = pose_scene(scene, clip and clip.name, seconds).nodes
        world_matrices = compute_world_matrices(posed_nodes.parents, posed_nodes.hierarchy.local_matrices)
        assert_floats_close(arrays["world"], world_matrices[:, :3])
        instance_matrices = world_matrices[instance_nodes["node"]] @ mesh_matrices
        assert_floats_close(arrays["instances"][12:], instance_matrices[:, :3])
