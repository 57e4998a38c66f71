import os
import shutil
import subprocess
import sys

import pytest

from meshpack import __version__
from meshpack.build import planner
from meshpack.build.jobs import JobRunner, run_job
from meshpack.cli import main
from meshpack.readers.mpk import read_mpk
from tests.support import requirements
from tests.support.assets import (
    get_mpk_signatures,
    list_outputs,
    list_rewritten_files,
    make_json_text,
    make_obj_text,
    make_png,
    run_build,
    snapshot_directory,
    wait_until,
    write_file,
    write_textured_obj,
)
from tests.support.command import run_meshpack
from tests.support.platforms import skip_on_windows

ALL_OUTPUTS = ["crate.mpk", "plain.mpk", "props/lamp.mpk", "props/old barrel.mpk"]


def run_clean_build(input_directory, *flags):
    """Return the snapshot of a first build from a copy of the inputs, in another locale and time zone."""
    copy_directory = input_directory.parent / "else/where"
    shutil.rmtree(copy_directory, ignore_errors=True)
    shutil.copytree(input_directory, copy_directory / "sources")
    run_options = {
        "cwd": copy_directory / "sources",
        "env": os.environ | {"XDG_CACHE_HOME": str(copy_directory), "LC_ALL": "C", "TZ": "Asia/Tokyo"},
    }
    run_meshpack("pack", ".", "-o", "../out", "--jobs", 1, *flags, **run_options)
    return snapshot_directory(copy_directory / "out")


def test_directory_tree_is_mirrored_and_textures_are_deduplicated(input_directory, output_directory):
    result = run_meshpack("pack", input_directory, "-o", output_directory)
    assert result.stdout == f"{output_directory}: 4 packed, 0 up to date, 0 failed\n"
    assert [line[:5] for line in result.stderr.splitlines()] == ["[1/4]", "[2/4]", "[3/4]", "[4/4]"]
    assert list_outputs(output_directory)[:4] == ALL_OUTPUTS
    assert len(list_outputs(output_directory / "textures")) == 2
    for name in ("crate.mpk", "props/old barrel.mpk"):
        image = read_mpk(output_directory / name).materials[0].textures[0].image
        assert (output_directory / name).parent.joinpath(image.name).read_bytes() == make_png("brown")


def test_incremental_build_equals_clean_build(input_directory, output_directory):
    assert run_build(input_directory, output_directory) == ALL_OUTPUTS
    (input_directory / "crate.obj").touch()
    assert run_build(input_directory, output_directory) == []
    write_file(input_directory / "art/dark wood.png", make_png("black"))
    assert run_build(input_directory, output_directory) == ["crate.mpk", "props/old barrel.mpk"]
    write_file(input_directory / "props/lamp.mtl", "newmtl Paint\nmap_Kd later.png\n")
    assert run_build(input_directory, output_directory) == ["props/lamp.mpk"]
    write_file(input_directory / "props/later.png", make_png("green"))
    (output_directory / "plain.mpk").unlink()
    assert run_build(input_directory, output_directory) == ["plain.mpk", "props/lamp.mpk"]
    write_file(input_directory / "meshpack.toml", '[overrides."lamp.*"]\nscale = 2')
    assert run_build(input_directory, output_directory) == ["props/lamp.mpk"]
    assert run_build(input_directory, output_directory, "--force") == ALL_OUTPUTS
    assert run_build(input_directory, output_directory, "--raw") == []
    assert snapshot_directory(output_directory) == run_clean_build(input_directory, "--raw")


def test_edit_with_same_size_and_mtime_is_detected(input_directory, output_directory):
    run_meshpack("pack", input_directory, "-o", output_directory)
    previous = (input_directory / "plain.json").stat()
    write_file(input_directory / "plain.json", make_json_text(size=2))
    os.utime(input_directory / "plain.json", ns=(previous.st_atime_ns, previous.st_mtime_ns))
    assert run_build(input_directory, output_directory) == ["plain.mpk"]


def test_moved_project_is_up_to_date_without_a_writable_cache(input_directory, output_directory, tmp_path):
    run_meshpack("pack", input_directory, "-o", output_directory)
    environment = os.environ | {"XDG_CACHE_HOME": str(write_file(tmp_path / "a file", ""))}
    assert (
        run_build(
            input_directory.rename(tmp_path / "a"), output_directory.rename(tmp_path / "b"), env=environment
        )
        == []
    )


def test_version_change_rebuilds_all_assets(input_directory, output_directory, monkeypatch, request):
    run_meshpack("pack", input_directory, "-o", output_directory)
    monkeypatch.setattr(planner, "__version__", f"{__version__}.1")
    planner.hash_settings.cache_clear()
    request.addfinalizer(planner.hash_settings.cache_clear)
    assert (
        list_rewritten_files(
            output_directory, lambda: main(["pack", str(input_directory), "-o", str(output_directory)])
        )
        == ALL_OUTPUTS
    )


@pytest.mark.parametrize("name", ["crate.obj", "crate.mtl"])
def test_file_modified_during_the_build_is_rebuilt(input_directory, output_directory, monkeypatch, name):
    def run_jobs(self, jobs):
        for job in jobs:
            result = run_job(job)
            if job.source.asset_key == "crate":
                write_file(input_directory / name, (input_directory / name).read_text() + "# saved\n")
            yield job, result

    run_meshpack("pack", input_directory, "-o", output_directory)
    monkeypatch.setattr(JobRunner, "run_jobs", run_jobs)
    assert main(["pack", str(input_directory), "-o", str(output_directory), "--force"]) == 0
    assert run_build(input_directory, output_directory) == ["crate.mpk"]


def test_invalid_source_keeps_its_output_and_other_sources_are_built(input_directory, output_directory):
    run_meshpack("pack", input_directory, "-o", output_directory)
    previous_content = (output_directory / "plain.mpk").read_bytes()
    write_file(input_directory / "plain.json", "")
    write_file(input_directory / "new.obj", make_obj_text())
    for counts in ("1 packed, 3 up to date, 1 failed", "0 packed, 4 up to date, 1 failed"):
        result = run_meshpack("pack", input_directory, "-o", output_directory, status=1)
        assert counts in result.stdout
        assert f"error: {input_directory / 'plain.json'}" in result.stderr
    assert (output_directory / "plain.mpk").read_bytes() == previous_content


def test_sources_with_colliding_outputs_both_fail(input_directory, output_directory):
    write_file(input_directory / "Crate.json", make_json_text())
    write_file(input_directory / "props/lamp.json", '{"brightness": 3}')
    result = run_meshpack("pack", input_directory, "-o", output_directory, status=1)
    assert (
        f"{input_directory / 'Crate.json'} and {input_directory / 'crate.obj'} map to the same output"
        in result.stderr
    )
    assert sorted(get_mpk_signatures(output_directory)) == ALL_OUTPUTS[1:]


@pytest.mark.parametrize("subdirectory", [".", "built"])
def test_outputs_inside_the_input_directory_are_skipped_and_listed(input_directory, subdirectory):
    write_file(input_directory / "level.json", '{"player": {"position": [0, 0, 0]}}')
    source_snapshot = snapshot_directory(input_directory)
    run_meshpack("pack", input_directory, "-o", input_directory / subdirectory, "--raw")
    first_snapshot = snapshot_directory(input_directory)
    result = run_meshpack("pack", input_directory, "-o", input_directory / subdirectory, "--raw")
    assert "0 packed, 4 up to date" in result.stdout
    assert "level.json" in result.stdout and "crate.layout.json" in result.stdout
    assert source_snapshot.items() <= first_snapshot.items() == snapshot_directory(input_directory).items()


def test_unowned_files_survive_force_and_removal(input_directory, output_directory):
    write_file(output_directory / "plain.mpk", "user data")
    write_file(output_directory / "props/notes.txt", "user data")
    assert (
        "not overwritten"
        in run_meshpack("pack", input_directory, "-o", output_directory, "--force", status=1).stderr
    )
    edited_paths = [
        write_file(path, "user data")
        for path in (output_directory / "crate.mpk", *output_directory.glob("textures/brass*"))
    ]
    assert (
        "2 failed"
        in run_meshpack("pack", input_directory, "-o", output_directory, "--force", status=1).stdout
    )
    shutil.rmtree(input_directory)
    write_file(input_directory / "readme.txt", "")
    run_meshpack("pack", input_directory, "-o", output_directory)
    assert list_outputs(output_directory) == [
        "crate.mpk",
        "plain.mpk",
        "props/notes.txt",
        f"textures/{edited_paths[1].name}",
    ]
    assert {(output_directory / name).read_text() for name in list_outputs(output_directory)} == {"user data"}


def test_preexisting_texture_is_reused_and_never_deleted(input_directory, output_directory):
    run_meshpack("pack", input_directory / "crate.obj", "-o", output_directory / "textures/manual.mpk")
    previous = list_outputs(output_directory / "textures")
    run_meshpack("pack", input_directory, "-o", output_directory)
    write_file(input_directory / "art/dark wood.png", make_png("black"))
    run_meshpack("pack", input_directory, "-o", output_directory)
    assert set(previous) < set(list_outputs(output_directory / "textures"))


def test_removal_affects_only_outputs_of_the_given_inputs(input_directory, output_directory, tmp_path):
    run_meshpack("pack", input_directory, "-o", output_directory)
    shutil.rmtree(input_directory / "props")
    write_file(input_directory / "meshpack.toml", '[overrides."plain.json"]\nskip = true')
    assert (
        run_meshpack("pack", input_directory, "-o", output_directory).stdout.count("removed the output of")
        == 3
    )
    assert snapshot_directory(output_directory) == run_clean_build(input_directory)
    run_meshpack(
        "pack", write_file(tmp_path / "more/extra.obj", make_obj_text()).parent, "-o", output_directory
    )
    run_meshpack("pack", input_directory, "-o", output_directory)
    assert sorted(get_mpk_signatures(output_directory)) == ["crate.mpk", "extra.mpk"]


def test_missing_input_directory_keeps_its_outputs(input_directory, output_directory, tmp_path):
    command = (
        "pack",
        input_directory,
        write_file(tmp_path / "extra.obj", make_obj_text()),
        "-o",
        output_directory,
    )
    run_meshpack(*command)
    previous = snapshot_directory(output_directory)
    input_directory.rename(tmp_path / "unmounted")
    run_meshpack(*command, status=1)
    assert snapshot_directory(output_directory) == previous


def test_workers_do_not_import_from_the_working_directory(input_directory):
    for name in ("select", "signal", "pickle"):
        write_file(input_directory / f"{name}.py", "raise SystemExit(9)")
    script = (
        "import sys; del sys.path[0]; from meshpack.cli import run; run()"  # Like the installed entry point.
    )
    command = [sys.executable, "-c", script, "pack", ".", "-o", "built"]

    assert subprocess.run(command, cwd=input_directory).returncode == 0


def test_killed_build_is_completed_by_the_next_build(input_directory, output_directory, start_pack):
    for index in range(60):
        write_textured_obj(input_directory / f"many/{index}.obj", "../art/brass.png")
    process = start_pack(input_directory, "-o", output_directory, "--textures", "dds")
    wait_until(lambda: any(output_directory.glob("many/*.mpk")))
    process.kill()
    process.wait()
    assert (output_directory / ".meshpack/work").exists(), "the build finished before it was killed"
    # The next build must recognize the partial outputs as owned, and replace them.
    write_file(input_directory / "art/brass.png", make_png("gold"))
    (input_directory / "many" / next(output_directory.glob("many/*.mpk")).with_suffix(".obj").name).unlink()
    run_meshpack("pack", input_directory, "-o", output_directory, "--textures", "dds")
    assert snapshot_directory(output_directory) == run_clean_build(input_directory, "--textures", "dds")


def test_concurrent_builds_are_serialized(input_directory, output_directory, start_pack):
    processes = [start_pack(input_directory, "-o", output_directory) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert sorted("4 packed" in process.log_path.read_text() for process in processes) == [False, True]
    assert snapshot_directory(output_directory) == run_clean_build(input_directory)


LIBRARY_LINK_SCRIPT = """
import sys, bpy
directory = sys.argv[1]
bpy.ops.wm.read_homefile(use_empty=True)
bpy.ops.mesh.primitive_cube_add(size=float(sys.argv[2]))
bpy.ops.wm.save_as_mainfile(filepath=f"{directory}/library.blend")
for name in sys.argv[3:]:
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.wm.save_as_mainfile(filepath=f"{directory}/assets/{name}.blend")
    with bpy.data.libraries.load(f"{directory}/library.blend", link=True, relative=True) as (_, linked):
        linked.objects = ["Cube"]
    bpy.context.scene.collection.objects.link(linked.objects[0])
    bpy.ops.wm.save_mainfile()
"""


@skip_on_windows("the Blender wrapper is a shell script")
def test_blend_files_share_one_blender_process_and_depend_on_their_libraries(tmp_path, output_directory):
    requirements.require_module("bpy")
    input_directory = write_file(tmp_path / "assets/plain.json", make_json_text()).parent
    subprocess.run([sys.executable, "-c", LIBRARY_LINK_SCRIPT, tmp_path, "2", "a", "b", "c"], check=True)
    start_log = tmp_path / "starts"
    blender = write_file(
        tmp_path / "blender", f'#!/bin/sh\necho >>"{start_log}"\nshift 3\nexec "{sys.executable}" "$@"'
    )
    blender.chmod(0o755)
    flags = "--jobs", 1, "--blender", blender
    assert run_build(input_directory, output_directory, *flags) == ["a.mpk", "b.mpk", "c.mpk", "plain.mpk"]
    assert start_log.read_text() == "\n"
    subprocess.run([sys.executable, "-c", LIBRARY_LINK_SCRIPT, tmp_path, "6"], check=True)
    assert run_build(input_directory, output_directory, *flags) == ["a.mpk", "b.mpk", "c.mpk"]
    assert read_mpk(output_directory / "b.mpk").bounds.max == (3, 3, 3)
    assert str(tmp_path).encode() not in (output_directory / ".meshpack/ledger.json").read_bytes()


@pytest.mark.parametrize("textures", ["copy", "dds"])
def test_repeated_parallel_builds_with_shared_textures_succeed(tmp_path, textures):
    colors = ["red", "green", "blue", "white"]
    for color in colors:
        write_file(tmp_path / f"assets/{color}.png", make_png(color))
    for index in range(24):
        names = [f"{colors[(index + offset) % 4]}.png" for offset in range(2)]
        write_textured_obj(tmp_path / f"assets/{index}.obj", names[0], f"map_Ke {names[1]}\n")
    snapshots = []
    for repetition in range(4 if textures == "copy" else 2):
        directory = tmp_path / f"built{repetition}"
        result = run_meshpack(
            "pack", tmp_path / "assets", "-o", directory, "--jobs", 4, "--textures", textures
        )
        assert "24 packed, 0 up to date, 0 failed" in result.stdout
        snapshots.append(snapshot_directory(directory))
    assert len(list_outputs(directory / "textures")) == 4
    assert all(snapshot == snapshots[0] for snapshot in snapshots)


def test_up_to_date_build_imports_neither_numpy_nor_filelock(input_directory, output_directory):
    for _ in range(2):
        run_meshpack("pack", input_directory, "-o", output_directory)
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    result = run_meshpack("pack", input_directory, "-o", output_directory, env=environment)
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "4 up to date" in result.stdout and "meshpack.build.planner" in modules
    assert not modules & {"numpy", "filelock", "multiprocessing"}
