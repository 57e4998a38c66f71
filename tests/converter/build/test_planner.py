import shutil

import pytest

from tests.support.assets import (
    list_outputs,
    make_json_text,
    make_obj_text,
    make_png,
    snapshot_directory,
    write_file,
    write_textured_obj,
)
from tests.support.command import run_meshpack
from tests.support.platforms import requires_symlinks


def list_error_codes(summary):
    return [error.code for error in summary.errors]


@pytest.mark.parametrize("options", [{}, {"force": True}, {"raw": True}])
@pytest.mark.parametrize("name", ["crate.obj", "Crate.obj", "crate.json"])
def test_output_of_another_build_is_not_replaced(tmp_path, output_directory, build_in_process, name, options):
    owner = write_file(tmp_path / "props/crate.obj", make_obj_text())
    source = write_file(tmp_path / "level" / name, make_json_text(9) if "json" in name else make_obj_text(9))
    build_in_process(owner.parent)
    expected = snapshot_directory(output_directory)
    for input_path in (source.parent, source):
        (error,) = build_in_process(input_path, **options).errors
        assert error.code == "output-collision" and str(owner) in error.cause
    source.rename(source.with_suffix(".bak"))
    assert build_in_process(source.parent).removed_sources == []
    assert snapshot_directory(output_directory) == expected
    assert build_in_process(owner.parent).up_to_date_count == 1


@pytest.mark.parametrize("deleted", ["props/crate.obj", "built/crate.mpk"])
def test_output_name_is_released_when_its_source_or_file_is_deleted(tmp_path, build_in_process, deleted):
    build_in_process(write_file(tmp_path / "props/crate.obj", make_obj_text()).parent)
    (tmp_path / deleted).unlink()
    assert (
        build_in_process(write_file(tmp_path / "level/crate.obj", make_obj_text(9)).parent).packed_count == 1
    )


def test_moved_or_superseded_source_is_not_a_collision(tmp_path, input_directory, build_in_process):
    build_in_process(input_directory)
    moved = input_directory.rename(tmp_path / "moved")
    write_file(moved / "plain.json", make_json_text(size=2))
    assert build_in_process(moved).packed_count == 1
    write_file(moved / "plain.obj", make_obj_text())
    write_file(moved / "meshpack.toml", '[overrides."plain.json"]\nskip = true')
    (moved / "crate.obj").unlink()
    summary = build_in_process(moved)
    assert (summary.packed_count, summary.errors, summary.removed_sources) == (
        1,
        [],
        [str(moved / "crate.obj")],
    )


def test_origins_are_inferred_from_the_hash_cache(input_directory, isolated_cache, build_in_process):
    build_in_process(input_directory)
    next(isolated_cache.rglob("*.origins.json")).unlink()
    (input_directory / "props/lamp.obj").unlink()
    assert build_in_process(input_directory).removed_sources == [str(input_directory / "props/lamp.obj")]


@requires_symlinks
@pytest.mark.parametrize(("link_name", "target"), [("linked.v2", "share"), ("b.obj", "share/b.obj")])
@pytest.mark.parametrize("keeps_mount_point", [False, True])
def test_unavailable_link_target_is_an_error_and_keeps_outputs(
    tmp_path, input_directory, output_directory, build_in_process, link_name, target, keeps_mount_point
):
    write_file(tmp_path / "share/b.obj", make_obj_text())
    (input_directory / link_name).symlink_to(tmp_path / target)
    assert build_in_process(input_directory).packed_count == 5
    expected = snapshot_directory(output_directory)
    shutil.rmtree(tmp_path / "share")
    if keeps_mount_point:
        (tmp_path / "share").mkdir()
    assert build_in_process(input_directory).failed_paths == [str(input_directory / link_name)]
    assert snapshot_directory(output_directory) == expected
    (input_directory / link_name).unlink()
    assert len(build_in_process(input_directory).removed_sources) == 1


@requires_symlinks
def test_skipped_dangling_link_is_ignored(input_directory, build_in_process):
    (input_directory / "notes").symlink_to("missing")
    assert list_error_codes(build_in_process(input_directory)) == ["dangling-link"]
    write_file(input_directory / "meshpack.toml", "[overrides.notes]\nskip = true")
    assert build_in_process(input_directory).errors == []


def test_emptied_input_directory_is_an_error_and_keeps_outputs(
    tmp_path, input_directory, output_directory, build_in_process
):
    inputs = input_directory, write_file(tmp_path / "other/extra.obj", make_obj_text()).parent
    build_in_process(*inputs)
    expected = snapshot_directory(output_directory)
    shutil.rmtree(input_directory)
    write_file(input_directory / ".DS_Store", "")
    for arguments in (inputs, inputs[:1]):
        assert list_error_codes(build_in_process(*arguments)) == ["empty-input-directory"]
        assert snapshot_directory(output_directory) == expected
    write_file(input_directory / "readme.txt", "")
    assert build_in_process(*inputs).errors == []
    assert list_outputs(output_directory) == ["extra.mpk"]


def test_empty_json_fails_a_clean_build(input_directory, build_in_process):
    path = write_file(input_directory / "hero.json", "")
    assert build_in_process(input_directory).failed_paths == [str(path)]


def test_unsupported_model_formats_are_reported(input_directory, build_in_process):
    paths = [str(write_file(input_directory / name, "")) for name in ("a.dae", "props/b.MAX")]
    for _ in ("clean", "up to date"):
        warnings = build_in_process(input_directory).warnings
        assert [(warning.code, warning.file) for warning in warnings] == [
            ("unsupported-model-format", path) for path in paths
        ]
    assert (
        list_error_codes(build_in_process(input_directory, strict=True)) == ["unsupported-model-format"] * 2
    )
    write_file(input_directory / "meshpack.toml", '[overrides."*.dae"]\nskip = true')
    assert [warning.file for warning in build_in_process(input_directory).warnings] == paths[1:]


def test_directory_of_only_unsupported_models_names_them(tmp_path, output_directory):
    path = write_file(tmp_path / "assets/hero.dae", "")
    assert "hero.dae" in run_meshpack("pack", path.parent, "-o", output_directory, status=1).stderr
    assert not output_directory.exists()


def test_strict_fails_an_up_to_date_asset_that_had_warnings(
    input_directory, output_directory, build_in_process
):
    source = write_textured_obj(input_directory / "sign.obj", "missing.png")
    assert build_in_process(input_directory).packed_count == 5
    expected = snapshot_directory(output_directory)
    summary = build_in_process(input_directory, strict=True)
    assert (summary.failed_paths, summary.up_to_date_count) == ([str(source)], 4)
    assert snapshot_directory(output_directory) == expected
    assert build_in_process(input_directory).up_to_date_count == 5


def test_narrower_asset_root_fails_an_up_to_date_asset(tmp_path, input_directory, build_in_process):
    write_file(tmp_path / "outside.png", make_png("red"))
    source = write_textured_obj(input_directory / "sign.obj", "../outside.png")
    assert build_in_process(input_directory, asset_root=str(tmp_path)).packed_count == 5
    summary = build_in_process(input_directory)
    assert (summary.failed_paths, summary.up_to_date_count) == ([str(source)], 4)
