import json
import re
from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshpack.core.diagnostics import Diagnostics, MeshpackError
from meshpack.model.mesh import Morph
from meshpack.readers.rig_json import read_rig_json
from meshpack.transforms.pose import sample_clip
from meshpack.writers.rig_json import serialize_rig_json
from tests.support.meshes import make_scene, make_triangle
from tests.support.rigs import make_random_rig


def make_face_scene(morph_name):
    return make_scene(
        make_triangle(name="Face", morphs=(Morph(morph_name, *np.zeros((2, 3, 3), np.float32)),))
    )


SCENE = make_face_scene("Smile")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("rig") / "hero.rig.json"


def create_rig_document():
    rotation_track = {"joint": 1, "property": "rotation", "values": [[0, 0, 0, 1], [0, 0, -1, -1]]}
    morph_track = {"mesh": "Face", "morph": "Smile", "values": [0, 1]}
    clip = {
        "name": "Open",
        "sample_rate": 1,
        "sample_count": 2,
        "joint_tracks": [rotation_track],
        "morph_tracks": [morph_track],
    }
    return {"joints": [{"name": "World", "parent": -1}, {"name": "Door", "parent": 0}], "clips": [clip]}


@given(st.integers(0, 1000), st.booleans())
def test_rig_round_trips_exactly(path, seed, has_clips):
    rig = make_random_rig(np.random.default_rng(seed))
    rig = rig if has_clips else replace(rig, clips=())
    path.write_bytes(b"".join(serialize_rig_json(replace(SCENE, rig=rig))))
    np.testing.assert_equal(astuple(read_rig_json(path, SCENE, Diagnostics())), astuple(rig))


def test_minimal_rig_gets_defaults_and_interpolates_along_shorter_arc(path):
    path.write_text(json.dumps(create_rig_document()), encoding="utf-16")
    rig = read_rig_json(path, SCENE, Diagnostics())
    x, y, z = sample_clip(rig.skeleton, rig.clips[0], 0.5).matrices[1, :3, 0]
    assert (0.5 < x < 0.8, 0.5 < y < 0.9, z) == (True, True, 0)


@pytest.mark.parametrize(
    ("json_path", "value", "code"),
    [
        ("joints[1].parent", 1, "invalid-joint-parent"),
        ("joints[1].rotation", [0, 0, 0, 0], "zero-quaternion"),
        ("joints[1].rotaton", [0, 0, 0, 1], "unknown-key"),
        ("joints[1].scale", [1, 1e39, 1], "float32-overflow"),
        (
            "joints[1].inverse_bind",
            [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [5, 0, 0, 1]],
            "non-affine-matrix",
        ),
        ("joints[0]", {"name": "Hips", "parent": -1, "translation": [0, 0, 1]}, "invalid-world-joint"),
        ("clips[0].sample_rate", 0, "value-out-of-range"),
        ("clips[0].sample_rate", 1e-60, "value-out-of-range"),
        ("clips[0].joint_tracks[0].joint", 2, "joint-out-of-range"),
        ("clips[0].joint_tracks[0].joint", 0, "invalid-world-joint"),
        ("clips[0].joint_tracks[0].values[1]", [0, 0, 1], "invalid-array-length"),
        ("clips[0].joint_tracks[0].values[1]", [0, 0, 0, 0], "zero-quaternion"),
        ("clips[0].morph_tracks[0].values", [0, 1, 2], "sample-count-mismatch"),
        ("clips[0].morph_tracks[0].values[1]", float("nan"), "json-non-finite"),
    ],
)
def test_error_has_file_path_and_code(path, json_path, value, code):
    parent = document = create_rig_document()
    *keys, last_key = (int(key) if key.isdigit() else key for key in re.findall(r"\w+", json_path))
    for key in keys:
        parent = parent[key]
    parent[last_key] = value
    path.write_text(json.dumps(document))
    with pytest.raises(MeshpackError, match=re.escape(f"{path}: {json_path}")) as raised:
        read_rig_json(path, SCENE, Diagnostics())
    assert raised.value.faults[0].code == code


def test_all_duplicate_clips_and_tracks_are_reported(path):
    document = create_rig_document()
    document["clips"][0]["joint_tracks"] *= 2
    document["clips"] *= 2
    path.write_text(json.dumps(document))
    with pytest.raises(MeshpackError) as raised:
        read_rig_json(path, SCENE, Diagnostics())
    expected_paths = ["clips[0].joint_tracks[1]", "clips[1].name", "clips[1].joint_tracks[1]"]
    assert [error.place for error in raised.value.faults] == expected_paths


def test_track_of_unknown_morph_target_is_skipped_with_warning(path):
    path.write_text(json.dumps(create_rig_document()))
    rig = read_rig_json(path, make_face_scene("Blink"), diagnostics := Diagnostics())
    assert rig.clips[0].morph_tracks == ()
    assert [warning.code for warning in diagnostics.warnings] == ["unknown-morph-target"]
