"""The playback and sparse morph sections, and their JSON keys. Never regenerate the files in playback/."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import meshpack
from meshpack.analysis.describe import format_description
from meshpack.model import mpk
from meshpack.model.animation import Skin
from meshpack.packing.unpack import unpack
from meshpack.readers.mpk import parse_mpk
from meshpack.transforms.pose import pose_scene
from tests.converter.codegen.mpk_files import read_section_flags, serialize_scene
from tests.support.command import expect_error
from tests.support.mpk_corruption import assert_invalid_field_is_reported, collect_truncation_error_locations
from tests.support.rigs import make_random_character

FIXTURE_DIRECTORY = Path(__file__).parent / "playback"
MPK_BYTES = (FIXTURE_DIRECTORY / "scene.mpk").read_bytes()


@pytest.mark.parametrize("name", ["scene.json", "scene.mpk", "level.json"])
def test_fixture_loads_with_all_fields(name):
    scene = meshpack.load(FIXTURE_DIRECTORY / name)
    (clip,) = scene.rig.clips
    assert (scene.rig.skeleton.skins, clip.is_looping) == ((Skin("Hero", 1, 1),), True)
    assert [(event.name, event.time) for event in clip.events] == [("Start", 0), ("Land", 1.5)]
    assert (clip.root_motion[:, 0].tolist(), clip.root_motion_steps.samples.tolist()) == ([0, 1, 2], [1])
    (body,) = pose_scene(scene, None, 0).meshes
    assert body.name == "Body"
    (body,) = pose_scene(scene, "Jump", 0.5).meshes
    assert sorted(body.attributes["position"].tolist()) == [[0, 0, 0], [0, 1, 0], [1, 0, 0]]
    body, spark = pose_scene(scene, "Jump", 1.5).meshes
    assert sorted(body.attributes["position"].tolist()) == [[0, 0, 3], [0, 1, 3], [2, 0, 3]]
    assert spark.instances.names == ("Left",)
    assert pose_scene(scene, "Jump", 2).meshes[1].instances.names == ("Left", "Right")


def test_only_the_sparse_morph_sections_are_required():
    flags = read_section_flags(MPK_BYTES)
    assert {flags[tag] for tag in mpk.PLAYBACK_TAGS} == {0}
    assert {flags[tag] for tag in mpk.SPARSE_MORPH_TAGS} == {mpk.REQUIRED}
    plain_tags = read_section_flags(serialize_scene(make_random_character(0)))
    assert not {*mpk.PLAYBACK_TAGS, *mpk.SPARSE_MORPH_TAGS}.intersection(plain_tags)


def test_inspect_lists_skins_events_and_root_motion():
    description = json.loads(format_description(parse_mpk(MPK_BYTES)))
    assert description["skins"] == [{"name": "Hero", "first_joint": 1, "joint_count": 1}]
    (clip,) = description["clips"]
    assert (clip["skin"], clip["is_looping"], clip["root_displacement"]) == (0, True, [2, 0, 0])
    assert clip["events"][1] == {"name": "Land", "time": 1.5}


@pytest.mark.parametrize(
    ("tag", "field", "value"),
    [
        (b"SKIN", "first_joint", 0),
        (b"SKIN", "joint_count", 0),
        (b"CLPX", "skin", 1),
        (b"CLPX", "is_looping", 2),
        (b"CLPX", "root_sample_count", 1),
        (b"EVNT", "time", -1),
        (b"VIST", "target", 0),
        (b"VIST", "target_type", 2),
        (b"VIST", "is_initially_visible", 2),
        (b"HIDN", "target", 9),
        (b"TSTP", "first_value", 1),
    ],
)
def test_invalid_field_is_reported(tag, field, value):
    assert_invalid_field_is_reported(MPK_BYTES, tag, field, value)


def test_truncated_section_is_named():
    assert {"SKIN", "CLPX", "VIST", "TSTP", "DVTX"} <= collect_truncation_error_locations(MPK_BYTES)


def test_unpacking_limits_the_expansion_of_sparse_targets():
    packed = parse_mpk(MPK_BYTES)
    meshes = packed.mesh_records.copy()
    meshes["vertex_count"][0], meshes["morph_count"][0] = 100_000, 100_000
    with expect_error("too-many-deltas"):
        unpack(replace(packed, mesh_records=meshes))


@pytest.mark.parametrize(
    ("name", "json_path", "value", "code"),
    [
        ("scene.rig", "skins[0]", {"name": "A", "first_joint": 1, "joint_count": 2}, "invalid-skin-range"),
        ("scene.rig", "clips[0].events[1].time", 2.5, "value-out-of-range"),
        ("scene.rig", "clips[0].events[1].time", -1, "value-out-of-range"),
        ("scene.rig", "clips[0].is_looping", 1, "invalid-type"),
        ("scene.rig", "clips[0].root_motion.values", [[0, 0, 0]], "sample-count-mismatch"),
        ("scene.rig", "clips[0].root_motion.steps.left_limits[0]", [0, 0, 0, 1], "invalid-array-length"),
        ("scene.rig", "clips[0].joint_tracks[0].steps.samples[0]", 3, "invalid-sample-index"),
        ("scene.rig", "clips[0].joint_tracks[0].steps.left_limits", [], "step-count-mismatch"),
        ("scene.rig", "clips[0].morph_tracks[0].steps.samples[1]", 1, "invalid-sample-index"),
        ("scene.rig", "clips[0].visibility_tracks[0].toggle_samples[0]", 0, "value-out-of-range"),
        ("scene.rig", "clips[0].visibility_tracks[1].instance", 2, "instance-out-of-range"),
        ("level.scene", "hidden_nodes[0]", 2, "node-out-of-range"),
        ("level.scene", "clips[0].visibility_tracks[0].node", 2, "node-out-of-range"),
        ("level.scene", "clips[0].node_tracks[0].steps.left_limits[0]", [0] * 10, "zero-quaternion"),
    ],
)
def test_json_error_has_file_path_and_code(name, json_path, value, code, tmp_path):
    shutil.copytree(FIXTURE_DIRECTORY, tmp_path, dirs_exist_ok=True)
    path = tmp_path / f"{name}.json"
    parent = document = json.loads(path.read_text())
    *keys, last_key = (int(key) if key.isdigit() else key for key in re.findall(r"\w+", json_path))
    for key in keys:
        parent = parent[key]
    parent[last_key] = value
    path.write_text(json.dumps(document))
    with expect_error(code) as raised:
        meshpack.load(tmp_path / f"{name.split('.')[0]}.json")
    assert (raised.value.faults[0].file, raised.value.faults[0].place) == (str(path), json_path)


def test_left_limit_of_a_rotation_takes_the_shorter_arc(tmp_path):
    shutil.copytree(FIXTURE_DIRECTORY, tmp_path, dirs_exist_ok=True)
    document = json.loads((tmp_path / "scene.rig.json").read_text())
    steps = {"samples": [2], "left_limits": [[0, 0, 0, -1]]}
    values = [[0, 0, 0, 1], [0, 0, 0, -1], [0, 0, 1, 0]]
    document["clips"][0]["joint_tracks"] = [
        {"joint": 1, "property": "rotation", "values": values, "steps": steps}
    ]
    document["hidden"].append({"mesh": "Missing"})
    (tmp_path / "scene.rig.json").write_text(json.dumps(document))
    (track,) = (
        meshpack.load(tmp_path / "scene.json", report=(report := meshpack.Report())).rig.clips[0].joint_tracks
    )
    np.testing.assert_array_equal(track.steps.left_limits, track.values[1:2])
    assert [warning.code for warning in report.warnings] == ["unknown-mesh"]


def test_rig_file_as_input_is_an_error():
    with expect_error("rig-file-as-input"):
        meshpack.load(FIXTURE_DIRECTORY / "scene.rig.json")
