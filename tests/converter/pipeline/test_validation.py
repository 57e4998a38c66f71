"""`meshpack validate` with sidecar files among its arguments."""

import json

import pytest

import meshpack
from tests.support.command import run_in_process
from tests.support.meshes import make_scene, make_triangle
from tests.support.playback import make_clip_library, make_stage


def list_error_codes(directory, *names, status):
    result = run_in_process("validate", "--json", *names, status=status, cwd=directory)
    return [[error["code"] for error in entry["errors"]] for entry in json.loads(result.stdout)]


def test_every_json_output_is_accepted(tmp_path):
    meshpack.save(make_stage(has_hierarchy=True), tmp_path / "level.v2.json")
    meshpack.save(make_clip_library(), tmp_path / "clips.json")
    meshpack.save(make_scene(make_triangle()), tmp_path / "prop", raw=True)
    names = sorted(path.name for path in tmp_path.glob("*.json"))
    assert {"level.v2.rig.json", "level.v2.scene.json", "clips.rig.json", "prop.layout.json"} < set(names)
    assert list_error_codes(tmp_path, *names, status=0) == [[]] * len(names)


def test_error_in_a_sidecar_is_found(tmp_path):
    meshpack.save(make_stage(), tmp_path / "a.json")
    rig = json.loads((tmp_path / "a.rig.json").read_text())
    rig["joints"][1]["parent"] = 3
    (tmp_path / "a.rig.json").write_text(json.dumps(rig))
    assert list_error_codes(tmp_path, "a.rig.json", status=1) == [["invalid-joint-parent"]]


@pytest.mark.parametrize("has_mesh_file", [False, True])
def test_sidecar_that_no_mesh_references_is_an_error(has_mesh_file, tmp_path):
    meshpack.save(make_stage(), tmp_path / "a.json")
    (tmp_path / "a.rig.json").rename(tmp_path / "b.rig.json")
    if has_mesh_file:
        meshpack.save(make_scene(make_triangle()), tmp_path / "b.json")
    assert list_error_codes(tmp_path, "b.rig.json", status=1) == [["rig-file-as-input"]]
