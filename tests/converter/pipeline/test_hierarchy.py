"""A node hierarchy through pack, unpack, inspect, per-object export and directory builds."""

import json

import numpy as np
import pytest

import meshpack
from meshpack.core.options import Options
from meshpack.core.report import Report
from meshpack.model.space import TARGETS
from meshpack.pipeline.convert import save_export
from meshpack.readers.mpk import read_mpk
from meshpack.transforms.select import concatenate_scenes, select_meshes
from meshpack.writers.scene_json import serialize_hierarchy
from tests.support.command import run_in_process
from tests.support.scene_files import (
    compute_node_vertices,
    compute_world_reference,
    make_level,
    read_level,
    transform_points,
    write_level,
)

LAYOUTS = {"position": 1e-4, "compact": 0.01}
"""The tolerance in metres, by layout."""


def convert_level(source, *flags, unpack_flags=()):
    """Pack `source` with `flags`, and unpack it. Return the packed file and both unpacked documents."""
    packed_path, output = source.with_name("packed.mpk"), source.with_name("result.json")
    run_in_process("pack", source, "-o", packed_path, "--strict", *flags)
    run_in_process("unpack", packed_path, "-o", output, *unpack_flags)
    return read_mpk(packed_path), *read_level(output)


def assert_same_points(actual, expected, tolerance):
    distances = np.linalg.norm(actual[:, None] - expected[None], axis=2)
    assert max(distances.min(axis=0).max(), distances.min(axis=1).max()) <= tolerance


def get_change_of_basis(target, scale=1):
    matrix = np.eye(4)
    matrix[:3, :3] = TARGETS[target].axes * scale
    return matrix


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_round_trip_preserves_scene_file(tmp_path, seed, layout):
    meshes, scene = make_level(seed, mesh_names=("Rock", "Door") if seed else ())
    source = write_level(tmp_path, meshes, scene)
    _, actual_meshes, actual = convert_level(source, "--layout", layout)
    assert {key: actual[key] for key in actual.keys() - {"space", "rig"}} == scene
    for actual_node, node in zip([actual, *actual["nodes"]], [scene, *scene["nodes"]], strict=True):
        assert repr(actual_node.get("properties")) == repr(node.get("properties"))  # 1, 1.0 and True differ.
    assert list(actual_meshes) == list(meshes)
    assert meshpack.validate(tmp_path / "result.json") == []


@pytest.mark.parametrize(("seed", "target"), list(enumerate(TARGETS)))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_world_matrices_hold_in_every_target(tmp_path, seed, target, layout):
    meshes, scene = make_level(seed)
    flags = "--target", target, "--scale", 4, "--layout", layout
    packed, actual_meshes, actual = convert_level(write_level(tmp_path, meshes, scene), *flags)
    basis, world = get_change_of_basis(target, 4), compute_world_reference(actual["nodes"])
    expected_world = basis @ compute_world_reference(scene["nodes"]) @ np.linalg.inv(basis)
    np.testing.assert_allclose(world, expected_world, atol=1e-4)

    actual_vertices = compute_node_vertices(actual_meshes, actual["nodes"])
    for name, vertices in compute_node_vertices(meshes, scene["nodes"]).items():
        assert_same_points(actual_vertices[name], transform_points(basis, vertices), 4 * LAYOUTS[layout])
    assert (np.linalg.det(packed.instances.matrices) > 0).all()
    for instance, node in list(enumerate(packed.instance_nodes))[1:]:
        expected = world[node] @ packed.nodes.hierarchy.mesh_matrices.get(node, np.eye(4))
        np.testing.assert_allclose(packed.instances.matrices[instance], expected, atol=1e-3)


def test_components_are_converted_to_direct3d_centimetres(tmp_path):
    source = write_level(tmp_path, *make_level(1))
    nodes = convert_level(source, "--target", "d3d", "--scale", 100)[2]["nodes"]
    camera, area = nodes[1]["camera"], nodes[5]["light"]
    assert (camera["direction"], camera["up"]) == (area["direction"], area["up"]) == ([0, -1, 0], [0, 0, 1])
    assert (camera["height"], camera["near"], camera["far"], camera["shift"]) == (400, 12.5, 6400, [0.25, 0])
    assert (area["size"], area["range"], area["intensity"]) == ([100, 200], 800, 80)
    assert nodes[6]["collider"] == {
        "shape": "box",
        "center": [100, 300, 200],
        "half_extents": [400, 600, 500],
    }
    assert (nodes[8]["collider"]["axis"], nodes[8]["collider"]["half_height"]) == ([0, 0, 1], 200)
    assert nodes[11]["curve"]["splines"][0]["points"][2] == [0, 0, 200]
    triangles = np.array(nodes[9]["collider"]["positions"])[nodes[9]["collider"]["indices"]].reshape(-1, 3, 3)
    assert np.linalg.det(triangles).sum() * TARGETS["d3d"].facing == pytest.approx(6e6)


@pytest.mark.parametrize("target", ["blender", "d3d", "opengl"])
def test_pose_applies_node_tracks_and_attachments(tmp_path, target):
    meshes, scene = make_level(3)
    nodes, track = scene["nodes"], scene["clips"][0]["node_tracks"][0]
    nodes[2]["parent"], nodes[3]["parent"], nodes[4]["parent"] = 1, 1, 3
    nodes[3]["attachment"] = {"joint": 1, "matrix": nodes[5]["matrix"]}
    joint_track = {"joint": 1, "property": "translation", "values": [[0, 0, 0], [0, 8, 0]]}
    rig = {
        "joints": [{"name": "world", "parent": -1}, {"name": "Hand", "parent": 0}],
        "clips": [{"name": "Open", "sample_rate": 2, "sample_count": 2, "joint_tracks": [joint_track]}],
    }
    (tmp_path / "level.rig.json").write_text(json.dumps(rig))
    source = write_level(tmp_path, meshes, scene | {"rig": "level.rig.json"})
    pose_flags = "--clip", "Open", "--time", 0.5
    _, actual_meshes, actual = convert_level(source, "--target", target, unpack_flags=pose_flags)

    nodes[1]["matrix"] = np.array(track["base_matrix"]) @ [
        [0, 0, 3, 2],
        [1, 0, 0, 4],
        [0, 2, 0, 6],
        [0, 0, 0, 1],
    ]
    joint_matrix = np.eye(4)
    joint_matrix[1, 3] = 8
    nodes[3] |= {"parent": -1, "matrix": joint_matrix @ nodes[5]["matrix"] @ nodes[3]["matrix"]}
    basis = get_change_of_basis(target)
    expected = basis @ compute_world_reference(nodes) @ basis.T
    np.testing.assert_allclose(compute_world_reference(actual["nodes"]), expected, atol=1e-4)
    for mesh in actual_meshes.values():
        for instance in mesh["instances"]:
            np.testing.assert_allclose(instance["matrix"], expected[int(instance["name"][5:])], atol=1e-4)
    assert "clips" not in actual and "attachment" not in actual["nodes"][3]


def test_distant_mesh_keeps_its_origin_in_mesh_matrix(tmp_path):
    meshes, scene = make_level(2)
    for vertex in meshes["Rock"]["vertices"]:
        vertex["position"][0] += 3e6 + 0.01
    scene["nodes"][0]["matrix"] = np.eye(4).tolist()
    _, actual_meshes, actual = convert_level(write_level(tmp_path, meshes, scene))
    assert actual["nodes"][0]["matrix"] == np.eye(4).tolist()
    expected = compute_node_vertices(meshes, scene["nodes"])["Node 0"]
    assert_same_points(compute_node_vertices(actual_meshes, actual["nodes"])["Node 0"], expected, 1e-4)


def test_skinned_node_does_not_instance_its_mesh(tmp_path):
    meshes, _ = make_level(0, mesh_names=("Rock",))
    node = {
        "name": "Hero",
        "parent": -1,
        "matrix": np.diag([2, 2, 2, 1]).tolist(),
        "mesh": "Rock",
        "skinned": True,
    }
    packed, actual_meshes, actual = convert_level(write_level(tmp_path, meshes, {"nodes": [node]}))
    assert actual["nodes"] == [node] and "instances" not in actual_meshes["Rock"]
    assert packed.draws[0].first_instance == 0


def test_inspect_and_raw_layout_list_nodes(tmp_path):
    meshes, scene = make_level(0, mesh_names=())
    scene["nodes"][1]["parent"], scene["nodes"][2]["parent"] = 0, 1
    del scene["clips"]
    source = write_level(tmp_path, meshes, scene)
    assert json.loads(run_in_process("inspect", source, "--json").stdout)["nodes"] == scene["nodes"]
    lines = run_in_process("inspect", source).stdout.splitlines()
    assert any(line.startswith("    Node 2 ") and "point light" in line for line in lines)
    for _ in range(2):  # The second run replaces a layout file that contains "indices".
        run_in_process("pack", source, "-o", tmp_path / "raw", "--raw")
    assert json.loads((tmp_path / "raw.layout.json").read_bytes())["nodes"] == scene["nodes"]


@pytest.mark.parametrize("seed", range(4))
def test_per_object_files_keep_every_node_in_position(tmp_path, seed):
    meshes, scene = make_level(seed)
    scene["nodes"].append({"name": "Spawn", "parent": -1, "matrix": np.eye(4).tolist()})
    names = [node["name"] for node in scene["nodes"]]
    expected = dict(zip(names, compute_world_reference(scene["nodes"]), strict=True))
    loaded = meshpack.load(write_level(tmp_path, meshes, scene))
    save_export(loaded, tmp_path / "split.json", Options(), Report(), per_object=True)
    found_names = set()
    for suffix, mesh_names in (("", []), ("_Rock", ["Rock"]), ("_Door", ["Door"])):
        path = tmp_path / f"split{suffix}.json"
        actual_meshes, actual = read_level(path)
        assert list(actual_meshes) == mesh_names and meshpack.validate(path) == []
        for node, matrix in zip(actual["nodes"], compute_world_reference(actual["nodes"]), strict=True):
            np.testing.assert_allclose(matrix, expected[node["name"]])
            found_names.add(node["name"])
        for clip in actual.get("clips", ()):
            assert actual["nodes"][clip["node_tracks"][0]["node"]]["name"] == "Node 1"
    assert found_names == set(names)


def test_concatenation_offsets_every_reference(tmp_path):
    meshes, scene = make_level(4)
    scene["nodes"][0] |= {"properties": {"target": {"$node": 2}}, "collections": ["Props"]}
    loaded = meshpack.load(write_level(tmp_path, meshes, scene))
    result = concatenate_scenes([select_meshes(loaded, np.array([mesh])) for mesh in (0, 1)])
    nodes = serialize_hierarchy(result.nodes, result.mesh_names, result.materials)["nodes"]
    assert (nodes[0]["properties"], nodes[18]["properties"]) == tuple(
        {"target": {"$node": n}} for n in (2, 20)
    )
    assert (nodes[0]["mesh"], nodes[19]["mesh"], nodes[19]["camera"]["type"]) == (
        "Rock",
        "Door",
        "orthographic",
    )
    assert result.nodes.hierarchy.node_collections[18] == (3,)
    assert [collection.parent for collection in result.nodes.hierarchy.collections] == [-1, 0, -1, 2]
    assert [track.node for track in result.rig.clips[0].node_tracks] == [1, 19]


@pytest.mark.parametrize("mesh_names", [(), ("Rock",)])
def test_directory_build_tracks_scene_file_as_input(tmp_path, mesh_names):
    meshes, scene = make_level(5, mesh_names=mesh_names)
    scene["properties"] = {"vertices": [{"position": 1}], "indices": []}
    for name in "First", "Second":
        scene["nodes"][0]["name"] = name
        write_level(tmp_path / "assets", meshes, scene)
        run_in_process("pack", tmp_path / "assets", "-o", tmp_path / "build")
        assert [path.name for path in (tmp_path / "build").glob("*.mpk")] == ["level.mpk"]
        assert read_mpk(tmp_path / "build" / "level.mpk").nodes.names[0] == name


def test_scene_file_is_guarded_as_output(tmp_path):
    source = write_level(tmp_path, *make_level(6))
    for _ in range(2):
        run_in_process("unpack", source, "-o", tmp_path / "copy.json")
    (tmp_path / "other.scene.json").write_text('{"nodes": [{"name": "glTF", "children": [1]}]}')
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for output in "other.json", "copy.scene.json", "level.scene.json":
        run_in_process("unpack", source, "-o", tmp_path / output, status=2)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
