import os
import subprocess
import time
from pathlib import Path, PureWindowsPath

import pytest

from meshpack.build.depfile import escape_path, write_depfile
from meshpack.core.diagnostics import UsageError
from meshpack.core.report import Report
from tests.support import requirements
from tests.support.assets import write_file
from tests.support.command import run_meshpack
from tests.support.platforms import skip_on_windows

BUILD_FILES = {
    "make": ("Makefile", "out\\ 1:\n\t@cp deps out.d; touch 'out 1'; echo packed\n-include out.d\n"),
    "ninja": (
        "build.ninja",
        "rule pack\n  command = cp deps out.d; touch $out; echo packed\n  depfile = out.d\n"
        "build out$ 1: pack\n",
    ),
}


@pytest.fixture(
    params=[pytest.param(name, marks=skip_on_windows("needs a POSIX shell")) for name in BUILD_FILES]
)
def run_build_tool(request, tmp_path, monkeypatch):
    """Run the build tool with the depfile `deps`, and return whether it executed the command."""
    monkeypatch.chdir(tmp_path)
    write_file(tmp_path / BUILD_FILES[request.param][0], BUILD_FILES[request.param][1])
    command = [requirements.require_tool(request.param)]

    def run_tool():
        output = subprocess.run(command, capture_output=True, check=True).stdout
        time.sleep(0.02)  # File timestamps have a coarse resolution.
        return b"packed" in output

    return run_tool


@pytest.mark.parametrize("name", ["a b.png", "#1 (2).png", "$(x)$y.png", "c:d.png", "木[1].png"])
def test_build_tool_tracks_names_with_special_characters(run_build_tool, name):
    file = write_file(Path("art", name), "")
    write_depfile(Path("deps"), [Path("out 1")], [file], Report())
    assert [run_build_tool(), run_build_tool()] == [True, False]
    file.touch()
    assert [run_build_tool(), run_build_tool()] == [True, False]
    file.unlink()
    assert run_build_tool()


def test_missing_dependency_triggers_a_rebuild_only_when_created(run_build_tool):
    Path("art").mkdir()
    write_depfile(Path("deps"), [Path("out 1")], [Path("art/new/a.png")], Report())
    assert [run_build_tool(), run_build_tool()] == [True, False]
    write_file(Path("art/new/a.png"), "")
    assert run_build_tool()


@pytest.mark.parametrize("name", ["a;>ran", "a\n\t>ran", "SHELL=x"])
def test_file_name_is_never_executed(run_build_tool, name):
    report = Report()
    write_depfile(Path("deps"), [Path("out 1")], [write_file(Path(name), "")], report)
    assert [run_build_tool(), run_build_tool(), os.path.lexists("ran"), len(report.warnings)] == [
        True,
        True,
        False,
        1,
    ]


def test_depfile_does_not_overwrite_an_input(tmp_path):
    image = write_file(tmp_path / "a.png", "user data")
    with pytest.raises(UsageError):
        write_depfile(image, [tmp_path / "a.mpk"], [image], Report())


def test_directory_without_meshes_can_be_built_repeatedly(tmp_path):
    write_file(tmp_path / "assets/level.json", "{}")
    for _ in range(2):
        assert (
            "level.json"
            in run_meshpack("pack", "assets", "-o", "built", "--depfile", "d", cwd=tmp_path).stdout
        )


def test_directory_build_uses_the_manifest_as_its_target(input_directory):
    write_file(input_directory / "meshpack.toml", "")
    for _ in ("built", "up to date"):
        run_meshpack("pack", ".", "-o", "../built", "--depfile", "../deps", cwd=input_directory)
        text = (input_directory.parent / "deps").read_text()
        assert text.startswith("../built/.meshpack/ledger.json:")
        for suffix in ("props", "old\\ barrel.obj", "lamp.mtl", "dark\\ wood.png", "meshpack.toml"):
            assert f"{suffix}:\n" in text


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (r"\\nas\Game Art\old brick.png", r"//nas/Game\ Art/old\ brick.png"),
        (r"\\nas\art$\#1.png", r"//nas/art$$/\#1.png"),
        (r"C:\Game Art\a.png", r"C:/Game\ Art/a.png"),
    ],
)
def test_windows_paths_are_escaped_except_for_the_drive_letter(path, expected):
    assert escape_path(PureWindowsPath(path)) == expected
