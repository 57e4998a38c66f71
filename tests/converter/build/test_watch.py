import shutil
import signal

import pytest

from meshpack.build import watch
from meshpack.build.result import BuildResult
from meshpack.build.watch import watch_inputs
from meshpack.readers.mpk import read_mpk
from tests.support.assets import (
    make_json_text,
    make_obj_text,
    make_png,
    wait_until,
    write_file,
    write_textured_obj,
)
from tests.support.platforms import skip_on_windows, skip_unless_windows


def get_width(path):
    return path.exists() and read_mpk(path).bounds.max[0]


def test_changes_to_sources_dependencies_and_configuration_trigger_rebuilds(
    input_directory, output_directory, start_pack, tmp_path
):
    write_textured_obj(input_directory / "sign.obj", "../outside/new/paint.png")
    process = start_pack(input_directory, "-o", output_directory, "--watch", "--asset-root", tmp_path)
    wait_until(lambda: "watching" in process.log_path.read_text())

    write_file(input_directory / "plain.json@", make_json_text(size=2))  # Blender's save sequence.
    (input_directory / "plain.json").rename(input_directory / "plain.json1")
    (input_directory / "plain.json@").rename(input_directory / "plain.json")
    wait_until(lambda: get_width(output_directory / "plain.mpk") == 2)

    write_file(input_directory / "new/nested/post.obj", make_obj_text(size=5))
    wait_until(lambda: get_width(output_directory / "new/nested/post.mpk") == 5)
    write_file(tmp_path / "outside/new/paint.png", make_png("blue"))
    wait_until(lambda: any(output_directory.glob("textures/paint-*.png")))

    write_file(tmp_path / "meshpack.toml", "scael = 3")
    wait_until(lambda: "scael" in process.log_path.read_text())
    write_file(tmp_path / "meshpack.toml", "scale = 3")
    wait_until(lambda: get_width(output_directory / "plain.mpk") == 6)

    shutil.rmtree(input_directory / "new")
    wait_until(lambda: not (output_directory / "new").exists())
    error_count = process.log_path.read_text().count("error")
    shutil.rmtree(input_directory)
    wait_until(
        lambda: (
            process.log_path.read_text().count("error") > error_count
            or not (output_directory / "plain.mpk").exists()
        )
    )
    write_file(input_directory / "back.obj", make_obj_text())
    wait_until(lambda: get_width(output_directory / "back.mpk") == 3)
    write_file(input_directory / "later.obj", make_obj_text())
    wait_until(lambda: get_width(output_directory / "later.mpk") == 3)


@skip_on_windows("a test cannot send Ctrl-C to a single process")
def test_interrupt_ends_the_watch_cleanly(input_directory, output_directory, start_pack):
    process = start_pack(input_directory, "-o", output_directory, "--watch")
    wait_until(lambda: "watching" in process.log_path.read_text())
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert not (output_directory / ".meshpack/work").exists()


def test_rebuild_prints_only_the_changed_source(input_directory, output_directory, start_pack):
    write_file(input_directory / "settings.json", '{"volume": 3}')
    process = start_pack(input_directory, "-o", output_directory, "--watch")
    wait_until(lambda: "watching" in process.log_path.read_text())
    first_output = process.log_path.read_text()
    assert "settings.json" in first_output
    write_file(input_directory.parent / "added.json", make_json_text(size=2)).replace(
        input_directory / "added.json"
    )
    wait_until(lambda: process.log_path.read_text().count("0 failed") == 2)
    progress, summary = process.log_path.read_text().removeprefix(first_output).splitlines()
    assert progress.endswith("added.json") and "1 packed" in summary


def test_single_file_watch_continues_after_an_error(input_directory, start_pack):
    process = start_pack(input_directory / "plain.json", "-o", input_directory / "plain.mpk", "--watch")
    wait_until(lambda: get_width(input_directory / "plain.mpk") == 1)
    write_file(input_directory / "plain.json", "{")
    wait_until(lambda: "error" in process.log_path.read_text())
    write_file(input_directory / "plain.json", make_json_text(size=4))
    wait_until(lambda: get_width(input_directory / "plain.mpk") == 4)


def test_writing_into_an_input_directory_does_not_trigger_a_build(tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "_watch_events", lambda *_: [set()] * 3)
    written_paths = []

    def run_build():
        written_paths.append(write_file(tmp_path / f"{len(written_paths)}.d", ""))
        return BuildResult(dependencies=[str(tmp_path)])

    watch_inputs([tmp_path], run_build)
    assert len(written_paths) == 1


def test_build_is_repeated_without_a_change_if_it_requests_a_retry(tmp_path):
    results = iter([BuildResult(should_retry=True)] * 2)
    with pytest.raises(StopIteration):  # Raised by the third build.
        watch_inputs([tmp_path], lambda: next(results))


@skip_unless_windows("only there does an open file prevent its replacement")
@pytest.mark.parametrize("is_directory_build", [True, False])
def test_open_output_is_replaced_after_it_is_closed(
    tmp_path, output_directory, start_pack, is_directory_build
):
    source = write_file(tmp_path / "assets/a.obj", make_obj_text())
    paths = (source.parent, output_directory) if is_directory_build else (source, output_directory / "a")
    process = start_pack(paths[0], "-o", paths[1], "--raw", "--watch")
    wait_until(lambda: "watching" in process.log_path.read_text())
    previous_vertices = (output_directory / "a.vb").read_bytes()
    with (output_directory / "a.ib").open("rb"):
        write_file(source, make_obj_text(size=2))
        wait_until(lambda: process.log_path.read_text().count("open in another program") >= 2)
        assert (output_directory / "a.vb").read_bytes() == previous_vertices
    wait_until(
        lambda: process.log_path.read_text().count("0 failed" if is_directory_build else "1 draw") >= 2
    )
    wait_until(lambda: (output_directory / "a.vb").read_bytes() != previous_vertices)
