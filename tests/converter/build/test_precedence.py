import pytest

import meshpack
from meshpack.build.precedence import get_rank
from tests.support.assets import make_obj_text, write_file
from tests.support.command import run_meshpack
from tests.support.gltf_files import make_triangle_builder


def write_gltf(path, node_name=None, **members):
    builder = make_triangle_builder()
    builder.document["nodes"][0]["name"] = node_name or path.name
    builder.document |= members
    return builder.write_file(path)


def read_mesh_name(output_directory):
    (path,) = output_directory.glob("*.mpk")
    return meshpack.load(path).mesh_names[0]


def test_format_order():
    names = ["a.obj", "a.GLB", "a.gltf", "a.fbx", "a.usdz", "a.abc", "a.ply", "a.stl"]
    assert list(map(get_rank, names)) == sorted(set(map(get_rank, names)))


def test_skipped_file_is_named_also_with_strict(tmp_path):
    write_file(tmp_path / "in/crate.obj", make_obj_text())
    skipped = write_file(tmp_path / "in/Crate.glb", "never read")
    result = run_meshpack("pack", skipped.parent, "-o", tmp_path / "out", "--strict")
    assert f"skipped: {skipped}" in result.stdout + result.stderr


def test_output_follows_the_source_of_highest_precedence(tmp_path, output_directory, build_in_process):
    gltf, glb = write_gltf(tmp_path / "in/crate.gltf"), write_gltf(tmp_path / "in/crate.glb")
    assert build_in_process(glb.parent).superseded_paths == {str(gltf): str(glb)}
    assert read_mesh_name(output_directory) == "crate.glb"

    obj = write_file(tmp_path / "in/Crate.obj", make_obj_text())
    for expected_count in 1, 0:
        summary = build_in_process(glb.parent)
        assert (summary.errors, summary.packed_count) == ([], expected_count)
        assert summary.superseded_paths == {str(gltf): str(obj), str(glb): str(obj)}
    assert read_mesh_name(output_directory) == meshpack.load(obj).mesh_names[0]

    write_file(tmp_path / "in/meshpack.toml", '[overrides."*.obj"]\nskip = true')
    assert build_in_process(glb.parent).errors == []
    assert read_mesh_name(output_directory) == "crate.glb"


@pytest.mark.parametrize("order", [("props", "level"), ("level", "props")])
def test_precedence_between_separate_builds(tmp_path, output_directory, build_in_process, order):
    obj = write_file(tmp_path / "props/crate.obj", make_obj_text())
    glb = write_gltf(tmp_path / "level/crate.glb")
    for name in order:
        assert build_in_process(tmp_path / name).errors == []
    assert build_in_process(glb.parent).superseded_paths == {str(glb): str(obj.resolve())}
    assert read_mesh_name(output_directory) == meshpack.load(obj).mesh_names[0]


def test_first_directory_wins_among_equal_formats(tmp_path, output_directory, build_in_process):
    directories = [write_gltf(tmp_path / name / "crate.glb", name).parent for name in ("first", "second")]
    assert build_in_process(*directories).errors == []
    assert read_mesh_name(output_directory) == "first"


def test_explicit_input_is_never_skipped(tmp_path, build_in_process):
    paths = write_file(tmp_path / "crate.obj", make_obj_text()), write_gltf(tmp_path / "crate.glb")
    assert [error.code for error in build_in_process(*paths).errors] == ["output-collision"]


@pytest.mark.parametrize(
    ("members", "options", "code"),
    [
        ({"extensionsRequired": ["ACME_hair"]}, {}, "gltf-unsupported-extension"),
        ({"nodes": [{}]}, {}, "no-triangles"),
        ({"buffers": [{"uri": "../outside.bin", "byteLength": 36}]}, {}, "file-outside-asset-root"),
        ({}, {"scene": "Game"}, "unknown-scene"),
    ],
)
def test_unusable_file_is_skipped_until_it_has_an_output(tmp_path, build_in_process, members, options, code):
    path = write_gltf(tmp_path / "in/reference.glb", **members)
    options = {**options, "asset_root": str(path.parent)}
    summary = build_in_process(path.parent, **options)
    assert (summary.errors, summary.failed_paths, summary.packed_count) == ([], [], 0)
    assert [(warning.code, warning.file) for warning in summary.warnings] == [(code, str(path))]
    assert build_in_process(path.parent, strict=True, **options).failed_paths == [str(path)]
    assert build_in_process(path, **options).failed_paths == [str(path)]

    assert build_in_process(write_gltf(path).parent).packed_count == 1
    assert build_in_process(write_gltf(path, **members).parent, **options).failed_paths == [str(path)]


def test_damaged_file_fails(tmp_path, build_in_process):
    path = write_file(tmp_path / "in/crate.glb", "glTF")
    assert [error.code for error in build_in_process(path.parent).errors] == ["gltf-invalid-container"]


def test_external_buffer_triggers_a_rebuild(tmp_path, build_in_process):
    builder = make_triangle_builder()
    path = builder.write_file(tmp_path / "in/crate.gltf", "crate.bin")
    assert [error.code for error in build_in_process(path.parent).errors] == ["read-failed"]
    for data, expected_count in (builder.binary, 1), (builder.binary, 0), (builder.binary[::-1], 1):
        write_file(path.with_suffix(".bin"), data)
        assert build_in_process(path.parent).packed_count == expected_count
