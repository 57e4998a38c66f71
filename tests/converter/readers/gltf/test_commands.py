import json
from unittest.mock import Mock

import meshopt
import numpy as np
import pytest

import meshpack
from tests.support.command import run_in_process
from tests.support.gltf_files import WOOD_PNG, get_world_corners, make_feature_builder, make_triangle_builder


@pytest.mark.parametrize(
    "command",
    [
        "validate",
        "unpack -o out.json",
        "preview -o out.png --size 32x32 --animation --clip Wave",
        "codegen --lang glsl",
    ],
)
def test_command_reads_a_glb(tmp_path, command):
    make_feature_builder().write_file(tmp_path / "a.glb")
    result = run_in_process(*command.split(), "a.glb", cwd=tmp_path)
    assert result.stdout or [path for path in tmp_path.glob("out.*") if path.stat().st_size]


@pytest.mark.parametrize(
    ("command", "output"), [("pack", "out.mpk"), ("export", "out.json"), ("unpack", "out.json")]
)
def test_output_has_the_clips_nodes_and_embedded_images(tmp_path, command, output):
    make_feature_builder().write_file(tmp_path / "a.gltf")
    run_in_process(command, "a.gltf", "-o", output, "--animation", "--transforms", "hierarchy", cwd=tmp_path)
    scene = meshpack.load(tmp_path / output)
    assert [clip.name for clip in scene.rig.clips] == ["Wave"]
    assert scene.nodes.names == ("Prop", "Prop/Mesh_1", "Prop/Mesh_1#1", "Body", "Eye")
    assert [path.read_bytes() for path in tmp_path.glob("wood-*.png")] == [WOOD_PNG]


@pytest.mark.parametrize("flags", [(), ("--clips", "a.glb")])
def test_unpack_poses_a_clip_without_the_animation_option(tmp_path, flags):
    path = make_feature_builder().write_file(tmp_path / "a.glb")
    run_in_process("pack", path, "-o", "a.mpk", "--animation", cwd=tmp_path)
    for source, output in ("a.mpk", "expected.json"), ("a.glb", "actual.json"):
        run_in_process(
            "unpack", source, "-o", output, "--clip", "Wave", "--time", "0.125", *flags, cwd=tmp_path
        )
    expected, actual = (
        get_world_corners(meshpack.load(tmp_path / name)) for name in ("expected.json", "actual.json")
    )
    assert actual.keys() == expected.keys()
    for name, corners in actual.items():
        np.testing.assert_allclose(corners, expected[name], atol=1e-5)
    rest_corners = get_world_corners(meshpack.load(path, report=meshpack.Report()))
    assert not np.allclose(actual["Body"], rest_corners["Body"], atol=1e-3)


def test_inspect(tmp_path):
    path = make_feature_builder().write_file(tmp_path / "a.glb")
    description = json.loads(run_in_process("inspect", path, "--json").stdout)
    assert [mesh["name"] for mesh in description["meshes"]] == ["Body", "Prop/Mesh_1", "Prop/Mesh_1#1"]


@pytest.mark.parametrize("target", ["blender", "d3d"])
@pytest.mark.parametrize("translation", [[0, 0, 0], [1, 2, 3]])
def test_large_mesh_is_optimized_once_and_as_without_prefetching(tmp_path, monkeypatch, target, translation):
    positions = np.c_[np.indices((60, 60)).reshape(2, -1).T, np.zeros(3600)]
    indices = np.arange(3600).reshape(60, 60)[:-1, :-1].reshape(-1, 1) + np.array([0, 60, 61, 0, 61, 1])
    builder = make_triangle_builder(indices=indices.ravel(), POSITION=positions, NORMAL=[[0, 0, 1]] * 3600)
    builder.document["nodes"][0]["translation"] = translation
    path = builder.write_file(tmp_path / "a.glb")
    meshpack.save(meshpack.load(path), tmp_path / "expected.mpk", target=target)

    monkeypatch.setattr(meshopt, "reorder_mesh", reorder_mesh := Mock(wraps=meshopt.reorder_mesh))
    run_in_process("pack", path, "-o", tmp_path / "actual.mpk", "--target", target)
    assert reorder_mesh.call_count == 1
    assert (tmp_path / "actual.mpk").read_bytes() == (tmp_path / "expected.mpk").read_bytes()
