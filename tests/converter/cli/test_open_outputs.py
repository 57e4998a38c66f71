"""Outputs that another process holds open, as a running game does. These tests use real file handles."""

import pytest

import meshpack
from tests.support.assets import snapshot_directory
from tests.support.command import run_meshpack
from tests.support.meshes import make_grid, make_scene
from tests.support.platforms import skip_unless_windows

pytestmark = skip_unless_windows("POSIX can replace an open file")


@pytest.mark.parametrize("open_file_name", ["a.vb", "a.ib", "a.layout.json"])
def test_open_raw_output_leaves_the_previous_set_intact(tmp_path, open_file_name):
    input_path, output_directory = tmp_path / "in.json", tmp_path / "out"
    arguments = "pack", input_path, "--raw", "-o", output_directory / "a"
    meshpack.save(make_scene(make_grid(2, 2)), input_path)
    run_meshpack(*arguments)
    previous_files = snapshot_directory(output_directory)

    meshpack.save(make_scene(make_grid(3, 3)), input_path)
    with (output_directory / open_file_name).open("rb"):
        stderr = run_meshpack(*arguments, status=1).stderr
    assert open_file_name in stderr and "open in another program" in stderr
    assert snapshot_directory(output_directory) == previous_files

    run_meshpack(*arguments)
    new_files = snapshot_directory(output_directory)
    assert new_files.keys() == previous_files.keys() == {"a.vb", "a.ib", "a.layout.json"}
    assert all(new_files[name] != previous_files[name] for name in new_files)
