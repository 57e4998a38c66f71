import unicodedata
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from meshpack import MeshpackError, Options, Report, load
from meshpack.pipeline.convert import save_export
from meshpack.pipeline.per_object import get_per_object_paths
from tests.support.command import expect_error
from tests.support.meshes import make_grid, make_scene, make_triangle, with_meshes
from tests.support.platforms import requires_symlinks
from tests.support.rigs import make_random_character


@given(st.lists(st.text(max_size=150) | st.text("aA.~2_/é", max_size=3), max_size=12))
@example(
    ["a", "A", "a~2", "A~2", "a.rig", "a.RIG", "é", "e\u0301", "ß", "SS", "扉" * 200, "扉" * 201, "", ".."]
)
def test_file_names_are_portable_and_unique_ignoring_case(names):
    paths = get_per_object_paths(Path("out/set.json"), names)
    for path in paths:
        assert path.parent == Path("out")
        assert path.suffix == ".json"
        assert len(path.name.encode()) < 200
        assert path.name.isprintable() and not set(path.name) & set('<>:"/\\|?*')
    file_names = [file.name for path in paths for file in (path, path.with_suffix(".rig.json"))]
    assert len({unicodedata.normalize("NFD", name).casefold() for name in file_names}) == 2 * len(names)


def test_ordinary_names_are_preserved():
    paths = get_per_object_paths(Path("set.mpk"), ["Cube.001", "Front Door", "扉"])
    assert list(map(str, paths)) == ["set_Cube.001.mpk", "set_Front_Door.mpk", "set_扉.mpk"]


@pytest.mark.parametrize("suffix", [".json", ".mpk"])
def test_totals_include_all_files(tmp_path, suffix):
    report = Report()
    save_export(
        make_scene(make_grid(3, 3, name="A"), make_triangle(name="B")),
        tmp_path / f"set{suffix}",
        Options(),
        report,
        True,
    )
    assert report.notes[-1] == "Exported 2 meshes, 9 triangles, 12 vertices to 2 files"


@pytest.mark.parametrize("suffix", [".json", ".mpk"])
def test_only_animated_meshes_get_the_rig(tmp_path, suffix):
    scene = make_random_character(1)
    scene = with_meshes(scene, (*scene.meshes, make_triangle(name="Rock")))
    save_export(scene, tmp_path / f"set{suffix}", Options(), Report(), per_object=True)
    assert load(tmp_path / f"set_Rock{suffix}").rig is None
    name = scene.meshes[0].name
    rig = load(tmp_path / f"set_{name}{suffix}").rig
    assert rig.skeleton.names == scene.rig.skeleton.names
    assert [clip.name for clip in rig.clips] == [clip.name for clip in scene.rig.clips]
    assert {track.morph for clip in rig.clips for track in clip.morph_tracks} == {0}


def test_failure_of_one_file_changes_no_file(tmp_path):
    (tmp_path / "set_A.json").write_text("previous")
    (tmp_path / "set_B.json").mkdir()
    with pytest.raises(MeshpackError, match="set_B"):
        save_export(
            make_scene(make_triangle(name="A"), make_triangle(name="B")),
            tmp_path / "set.json",
            Options(),
            Report(),
            True,
        )
    assert (tmp_path / "set_A.json").read_text() == "previous"


@requires_symlinks
def test_input_is_not_overwritten_through_a_link(tmp_path):
    (tmp_path / "a.blend").write_text("source data")
    (tmp_path / "a.json").symlink_to("a.blend")
    with expect_error("output-has-source-extension"):
        save_export(
            make_scene(make_triangle()), tmp_path / "a.json", Options(), Report(inputs=[tmp_path / "a.blend"])
        )
    assert (tmp_path / "a.blend").read_text() == "source data"
