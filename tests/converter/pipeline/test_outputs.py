"""The output guards and strict mode, through every command that writes."""

import os
import shutil
from pathlib import Path

import pytest

import meshpack
from meshpack.core.report import Report
from meshpack.pipeline.outputs import Output, check_output_path, commit_outputs
from meshpack.readers.registry import INPUT_FORMATS
from tests.support import requirements
from tests.support.assets import make_json_text, make_png, snapshot_directory, write_file, write_textured_obj
from tests.support.command import expect_error, run_in_process
from tests.support.meshes import make_scene, make_triangle
from tests.support.platforms import requires_symlinks, skip_on_windows
from tests.support.rigs import make_random_character


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_file(tmp_path / "meshpack.toml", "optimize = false")
    write_file(tmp_path / "package.json", '{"name": "game"}')
    write_file(tmp_path / "wood.png", make_png("red"))
    write_file(tmp_path / "unrelated.png", make_png("blue"))
    write_textured_obj(tmp_path / "a.obj", "wood.png")
    write_textured_obj(tmp_path / "warning.obj", "missing.png")
    for name in "a.json", "b.layout.json", "c.rig.json":
        write_file(tmp_path / name, make_json_text())
    meshpack.save(make_random_character(1), "hero.json")
    meshpack.save(make_scene(make_triangle()), "packed.mpk")
    return tmp_path


def assert_fails_without_writing(command, status):
    snapshot = snapshot_directory(Path.cwd())
    result = run_in_process(*command.split(), status=status)
    assert snapshot_directory(Path.cwd()) == snapshot
    return result.stderr


@pytest.mark.parametrize(
    "command",
    [
        "unpack a.json --layout position -o a.json",
        "unpack a.json -o new/../a.json",
        "unpack hero.json -o hero.rig.json",
        "unpack a.obj -o hero.rig.json",
        "unpack hero.json -o c.json",
        "unpack a.obj -o package.json",
        "codegen a.obj --lang c -o a.mtl",
        "codegen a.obj --lang c -o wood.png",
        "codegen --lang loader -o a.obj",
        "codegen --lang loader -o packed.mpk",
        "pack a.obj -o meshpack.toml",
        "pack a.obj -o unrelated.png",
        "pack a.obj -o scene.GLB",
        "pack a.obj --raw -o b",
        "pack a.obj -o a.mpk --depfile a.mpk",
        "pack a.obj -o a.mpk --depfile meshpack.toml",
        "pack packed.mpk -o packed.mpk",
        "preview a.obj --size 8x8 -o wood.png",
        "preview a.obj --size 8x8 --texture unrelated.png -o unrelated.png",
    ],
)
def test_protected_file_is_not_overwritten(command, project):
    assert_fails_without_writing(command, status=2)


@pytest.mark.parametrize("input_name", ["a.obj", "a.mtl", "wood.png", "meshpack.toml"])
@pytest.mark.parametrize("create_link", [os.link, pytest.param(os.symlink, marks=requires_symlinks)])
def test_input_is_not_overwritten_through_a_link(create_link, input_name, project):
    create_link(input_name, "link.bin")
    assert_fails_without_writing("pack a.obj -o link.bin", status=2)


@pytest.mark.parametrize("extension", INPUT_FORMATS)
def test_every_input_extension_is_protected(extension, tmp_path):
    with expect_error("output-has-source-extension"):
        check_output_path(tmp_path / f"a{extension}", "other")


def test_outputs_that_differ_only_in_case_are_refused(tmp_path):
    with expect_error("duplicate-output"):
        commit_outputs([Output(tmp_path / name, [b""]) for name in ("a.h", "A.H")], Report())


@pytest.mark.parametrize(
    "command",
    ["unpack hero.json -o out.json", "pack a.obj --raw -o out", "pack a.obj -o out.mpk --depfile out.d"],
)
def test_command_replaces_its_previous_outputs(command, project):
    run_in_process(*command.split())
    snapshot = snapshot_directory(project)
    run_in_process(*command.split(), "--scale", "2")
    assert snapshot_directory(project).keys() == snapshot.keys() and snapshot_directory(project) != snapshot


def test_read_only_output_prevents_the_whole_set(project):
    run_in_process("pack", "a.json", "--raw", "-o", "out")
    Path("out.ib").chmod(0o444)
    assert "read-only" in assert_fails_without_writing("pack a.obj --raw -o out", status=1)


def test_api_does_not_overwrite_the_inputs_in_its_report(project):
    report = Report()
    scene = meshpack.load("a.json", report=report)
    with expect_error("output-is-input"):
        meshpack.save(scene, "a.json", report=report)


@pytest.mark.parametrize("is_configured", [False, True])
@pytest.mark.parametrize(
    "command",
    [
        "pack warning.obj -o out.mpk",
        "pack warning.obj --raw -o out",
        "unpack warning.obj -o out.json",
        "preview warning.obj --size 8x8 -o out.png",
        "validate no_mtl.obj",
        "inspect no_mtl.obj",
        "codegen no_mtl.obj --lang c -o out.h",
    ],
)
def test_strict_fails_on_a_warning_before_writing(command, is_configured, project):
    write_textured_obj(project / "no_mtl.obj", "wood.png").with_suffix(".mtl").unlink()
    write_file(project / "meshpack.toml", f"strict = {str(is_configured).lower()}")
    assert "--strict" in assert_fails_without_writing(command + " --strict" * (not is_configured), status=1)
    assert "warning: " in run_in_process(*command.split(), "--no-strict").stderr


def test_strict_succeeds_without_warnings(project):
    assert run_in_process("pack", "a.obj", "-o", "a.mpk", "--strict").stderr == ""


def test_strict_directory_build_fails_only_the_asset_with_warnings(project):
    shutil.copytree(project, "source", ignore=shutil.ignore_patterns("*.json"))
    run_in_process("pack", "source", "-o", "built", "--strict", "-j", "1", status=1)
    assert [path.name for path in Path("built").glob("*.mpk")] == ["a.mpk"]


def test_strict_api_call_ignores_warnings_of_earlier_calls(project):
    report = Report()
    scene = meshpack.load("warning.obj", report=report)
    with expect_error("strict-warnings") as raised:
        meshpack.save(scene, "out.mpk", strict=True)
    assert raised.value.faults[0].code == "texture-not-copied" and not Path("out.mpk").exists()
    meshpack.save(scene, "out.mpk", report=report)
    assert report.warnings
    meshpack.save(make_scene(make_triangle()), "out.mpk", report=report, strict=True)


@pytest.mark.parametrize(
    ("command", "status"), [("pack hero.json --raw -o out", 1), ("pack a.obj --raw --animation -o out", 2)]
)
def test_raw_does_not_drop_animation(command, status, project):
    assert "--animation" in assert_fails_without_writing(command, status)


@pytest.mark.parametrize("has_cache", [True, False])
def test_directory_build_output_is_replaced_only_from_its_source(has_cache, project, monkeypatch):
    for name in "props/crate.json", "level/crate.json":
        write_file(project / name, make_json_text())
    run_in_process("pack", "props", "-o", "built", "-j", "1")
    if has_cache:
        assert "props" in assert_fails_without_writing("pack level/crate.json -o built/crate.mpk", status=2)
    else:
        monkeypatch.setenv("XDG_CACHE_HOME", str(project / "empty_cache"))
    assert_fails_without_writing("pack a.json -o built/crate.mpk", status=2)
    run_in_process("pack", "props/crate.json", "-o", "built/crate.mpk")


def test_strict_dds_job_writes_its_textures_only_on_success(project):
    requirements.require_module("ispc_texcomp")
    write_textured_obj(project / "b.obj", "wood.png", "map_Ke missing.png\n")
    assert_fails_without_writing("pack b.obj -o out/a.mpk --textures dds --strict", status=1)
    run_in_process("pack", "a.obj", "-o", "out/a.mpk", "--textures", "dds", "--strict")
    run_in_process("pack", "a.obj", "-o", "expected/a.mpk", "--textures", "dds")
    assert snapshot_directory(project / "out") == snapshot_directory(project / "expected")


@pytest.mark.parametrize("arguments", ["a.obj", "a.json --raw"])
@skip_on_windows("there are no descriptor paths")
def test_several_files_cannot_be_written_to_a_stream(arguments, project):
    with (project / "redirected").open("wb") as file:
        (project / "stream").symlink_to(f"/dev/fd/{file.fileno()}")
        assert "several files" in assert_fails_without_writing(f"pack {arguments} -o stream", status=2)
