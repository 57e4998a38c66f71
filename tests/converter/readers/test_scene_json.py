"""Validation of scene files, and their link to mesh JSON."""

import json
import random
from functools import reduce
from operator import getitem

import numpy as np
import pytest

import meshpack
from meshpack.core.diagnostics import Diagnostics
from meshpack.model.properties import MAX_PROPERTY_DEPTH
from meshpack.readers.json_document import format_json_path
from meshpack.readers.mesh_json import read_mesh_json
from meshpack.readers.mpk import parse_mpk
from meshpack.writers.mpk import serialize_mpk
from meshpack.writers.scene_json import serialize_scene_json
from tests.support.command import expect_error
from tests.support.scene_files import make_level, write_level

TRACK = ("clips", 0, "node_tracks", 0)
IDENTITY = np.eye(4).tolist()


def set_member(document, json_path, value):
    reduce(getitem, json_path[:-1], document)[json_path[-1]] = value


def list_paths(value, json_path=()):
    keys = value if isinstance(value, dict) else range(len(value) if isinstance(value, list) else 0)
    for key in keys:
        yield (*json_path, key)
        if "matrix" not in str(key):
            yield from list_paths(value[key], (*json_path, key))


def read_with_warnings(path):
    diagnostics = Diagnostics()
    return read_mesh_json(path, diagnostics, []), [warning.code for warning in diagnostics.warnings]


@pytest.mark.parametrize(
    ("json_path", "value", "code"),
    [
        (("nodes", 3, "parent"), 3, "invalid-node-parent"),
        (("nodes", 3, "mesh"), "Rok", "unknown-mesh"),
        (("nodes", 3, "matrix"), [[1, 0, 0, 0]] * 4, "non-affine-matrix"),
        (("nodes", 3, "collections"), ["Prop"], "unknown-collection"),
        (("nodes", 3, "role"), "sensor", "invalid-value"),
        (("nodes", 3, "lite"), {}, "unknown-key"),
        (("nodes", 3, "light", "size"), [1, 1], "unknown-key"),
        (("nodes", 3, "light"), {"type": "spot", "intensity": 1}, "missing-key"),
        (("nodes", 7, "collider", "radius"), -1, "value-out-of-range"),
        (("nodes", 9, "collider", "indices", 4), 4, "vertex-out-of-range"),
        (("nodes", 9, "collider", "indices"), [0, 1], "incomplete-triangle"),
        (("nodes", 11, "curve", "splines", 1, "weights"), [1], "invalid-array-length"),
        (("active_camera",), 2, "unknown-camera"),
        (("collections", 0, "parent"), 1, "invalid-collection-parent"),
        (("collections", 1, "name"), "Level", "duplicate-name"),
        (("material_properties", "Wood"), {}, "unknown-material"),
        (("properties", "a"), None, "invalid-property"),
        (("properties", "a"), 2**63, "invalid-property"),
        (("properties", "a"), "\0", "invalid-string"),
        (("properties", "$a"), 1, "reserved-property-key"),
        (("space",), {"scale": 100}, "scene-space-mismatch"),
        ((*TRACK, "node"), 18, "node-out-of-range"),
        ((*TRACK, "scale"), [[1, 1, 1]] * 3, "sample-count-mismatch"),
        ((*TRACK, "rotation", 1), [0, 0, 0, 0], "zero-quaternion"),
    ],
)
def test_error_names_the_scene_file_and_the_member(tmp_path, json_path, value, code):
    meshes, scene = make_level(0)
    set_member(scene, json_path, value)
    with expect_error(code) as raised:
        meshpack.load(write_level(tmp_path, meshes, scene))
    error = raised.value.faults[0]
    assert (str(error.file), error.place) == (str(tmp_path / "level.scene.json"), format_json_path(json_path))


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"properties": {"target": {"$node": 2}}}, "node-out-of-range"),
        ({"properties": {"target": {"$node": "A"}}}, "invalid-property"),
        ({"attachment": {"joint": 0}}, "joint-out-of-range"),
        ({"matrix": np.diag([1e30, 1, 1, 1]).tolist()}, "float32-overflow"),
    ],
)
def test_invalid_child_node_is_rejected(tmp_path, fields, code):
    nodes = [{"name": "A", "matrix": np.diag([1e30, 1, 1, 1]).tolist()}, {"name": "B", "parent": 0} | fields]
    with expect_error(code):
        meshpack.load(write_level(tmp_path, {}, {"nodes": nodes}))


def test_property_depth_limit_is_the_same_in_both_formats(tmp_path):
    group = reduce(lambda value, _: {"a": value}, range(MAX_PROPERTY_DEPTH), 1)
    packed = meshpack.pack(meshpack.load(write_level(tmp_path, {}, {"nodes": [], "properties": group})))
    assert parse_mpk(b"".join(serialize_mpk(packed))).nodes.hierarchy.scene_properties == group
    with expect_error("property-too-deep"):
        meshpack.load(write_level(tmp_path, {}, {"nodes": [], "properties": {"a": group}}))
    packed.nodes.hierarchy.scene_properties["b"] = group
    with expect_error("corrupt-mpk"):
        parse_mpk(b"".join(serialize_mpk(packed)))


def test_mesh_json_loads_without_its_scene_file(tmp_path):
    meshpack.save(meshpack.load(write_level(tmp_path, *make_level(0))), tmp_path / "copy.json")
    expected, _ = read_with_warnings(tmp_path / "copy.json")
    (tmp_path / "copy.scene.json").unlink()
    scene, codes = read_with_warnings(tmp_path / "copy.json")
    assert (scene.nodes.hierarchy, codes) == (None, ["missing-scene-file"])
    for mesh, expected_mesh in zip(scene.meshes, expected.meshes, strict=True):
        np.testing.assert_array_equal(mesh.instances.matrices, expected_mesh.instances.matrices)


def test_nodes_override_instances_and_other_instances_become_roots(tmp_path):
    meshes, _ = make_level(0)
    for mesh in meshes.values():
        mesh["instances"] = [{"name": "Instance", "matrix": IDENTITY}]
    nodes = [{"name": "Moved", "mesh": "Rock", "matrix": [[1, 0, 0, 5], *IDENTITY[1:]]}]
    scene, codes = read_with_warnings(write_level(tmp_path, meshes, {"nodes": nodes}))
    assert codes == ["instances-differ-from-nodes"]
    assert (scene.nodes.names, scene.nodes.meshes.tolist()) == (("Moved", "Instance"), [0, 1])
    assert scene.nodes.world_matrices[:, 0, 3].tolist() == [5, 0]


def test_notation_sets_the_type_of_a_property_but_not_of_an_index(tmp_path):
    nodes = [{"name": "A"}, {"name": "B", "parent": 0.0, "properties": {"a": [1, 1.0], "b": {"$node": 1.0}}}]
    table = meshpack.load(write_level(tmp_path, {}, {"nodes": nodes})).nodes
    properties = table.hierarchy.node_properties[1]
    assert list(map(type, properties["a"])) == [int, float]
    assert (table.parents.tolist(), repr(properties["b"].node)) == ([-1, 0], "1")


def test_scene_file_is_not_an_input(tmp_path):
    with expect_error("scene-file-as-input"):
        meshpack.load(write_level(tmp_path, *make_level(0)).with_suffix(".scene.json"))


def test_default_directions_follow_the_space(tmp_path):
    nodes = [{"name": "Sun", "light": {"type": "sun", "intensity": 1}}]
    scene = meshpack.load(write_level(tmp_path, {}, {"space": {"up": "y", "forward": "-z"}, "nodes": nodes}))
    assert scene.nodes.hierarchy.lights[0].direction == (0, -1, 0)


def test_mutated_scene_file_is_rejected_or_round_trips(tmp_path):
    rng, verdicts = random.Random(0), set()
    meshes, original = make_level(7, node_count=12)
    paths = list(list_paths(original))
    for _ in range(60):
        scene = json.loads(json.dumps(original))
        set_member(scene, rng.choice(paths), rng.choice([-1, 0, 1.0, 3e38, 2**40, "", [], {}, None, True]))
        try:
            loaded = meshpack.load(write_level(tmp_path, meshes, scene))
        except meshpack.MeshpackError:
            verdicts.add("rejected")
            continue
        verdicts.add("accepted")
        nodes = parse_mpk(b"".join(serialize_mpk(meshpack.pack(loaded)))).nodes
        assert list(nodes.names) == [
            node["name"] for node in json.loads(b"".join(serialize_scene_json(loaded)))["nodes"]
        ]
    assert verdicts == {"accepted", "rejected"}
