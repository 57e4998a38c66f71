"""The C loader's node lookup, properties and matrices."""

from dataclasses import replace

import numpy as np
import pytest

from meshpack.model.space import TARGETS
from meshpack.packing.unpack import unpack
from meshpack.readers.mpk import parse_mpk
from tests.converter.codegen.mpk_files import serialize_scene
from tests.converter.codegen.programs import build_program
from tests.support.compilers import run_program
from tests.support.levels import make_level, make_translation
from tests.support.meshes import assert_same_triangles, get_world_triangles


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_program("query_nodes", tmp_path_factory)


def compute_world_matrices_reference(scene, clip, fraction):
    """Return the world matrices of `make_level` between the two samples of `clip`."""

    def interpolate_values(values):
        return values[0] + (values[-1].astype(float) - values[0]) * fraction

    local_matrices = scene.nodes.hierarchy.local_matrices.copy()
    for track in clip.node_tracks:
        quaternion = interpolate_values(track.rotation)
        *vector, w = quaternion / np.linalg.norm(quaternion)
        cross_matrix = np.cross(np.eye(3), vector)
        matrix = make_translation(*interpolate_values(track.translation))
        matrix[:3, :3] += 2 * w * cross_matrix + 2 * cross_matrix @ cross_matrix
        matrix[:3, :3] *= interpolate_values(track.scale)
        local_matrices[track.node] = track.base_matrix @ matrix
    door, handle, lamp, sword = local_matrices
    for track in clip.joint_tracks:
        sword = make_translation(*interpolate_values(track.values)) @ sword
    return np.array([door, door @ handle, door @ handle @ lamp, sword])


@pytest.mark.parametrize("options", [{}, {"target": "d3d", "layout": "compact"}], ids=str)
@pytest.mark.parametrize(
    ("clip_index", "seconds", "fraction"), [(0, 0.2, 0), (1, -1, 0), (1, 0.2, 0.4), (1, 9, 1)]
)
def test_node_and_instance_matrices_match_the_reference(
    options, clip_index, seconds, fraction, program, tmp_path
):
    scene = make_level()
    clip, data = scene.rig.clips[clip_index], serialize_scene(scene, **options)
    (tmp_path / "level.mpk").write_bytes(data)
    lines = run_program(program, tmp_path / "level.mpk", clip.name, seconds).stdout.splitlines()
    world_matrices, instance_matrices = (np.array(line.split(), float).reshape(-1, 3, 4) for line in lines)

    expected = compute_world_matrices_reference(scene, clip, fraction)
    basis = np.eye(4)
    basis[:3, :3] = TARGETS[options.get("target", "blender")].axes
    np.testing.assert_allclose(world_matrices, (basis @ expected @ basis.T)[:, :3], atol=1e-5)

    packed = replace(parse_mpk(data), nodes=None, instance_nodes=None)
    matrices = packed.instances.matrices.copy()
    matrices[:, :3] = instance_matrices
    drawn_scene = unpack(replace(packed, instances=replace(packed.instances, matrices=matrices)))
    expected_scene = replace(scene, nodes=replace(scene.nodes, world_matrices=expected))
    triangles = get_world_triangles(drawn_scene) @ basis[:3, :3]
    corner_step = round(np.linalg.det(basis))  # A reflection reverses the corner order.
    assert_same_triangles(triangles[:, ::corner_step], get_world_triangles(expected_scene))
