import pytest

from meshpack.codegen import generate_code, read_loader_source
from meshpack.core.options import Options
from meshpack.core.report import Report
from meshpack.model.layout import parse_layout
from meshpack.pipeline.convert import save_scene
from tests.support.command import run_in_process
from tests.support.meshes import make_grid, make_scene


def save_grid(path, **options):
    save_scene(make_scene(make_grid(2, 2, name="*/ #error")), path, Options(**options), Report())
    return path


def test_position_and_color_give_the_expected_d3d12_input_layout():
    code = run_in_process("codegen", "--layout", "position,color", "--lang", "D3D12").stdout
    assert '{"POSITION", 0, DXGI_FORMAT_R32G32B32_FLOAT, 0, 0,' in code
    assert '{"COLOR", 0, DXGI_FORMAT_R32G32B32A32_FLOAT, 0, 12,' in code
    assert "mesh_d3d12_strides[MESH_STREAM_COUNT] = {28};" in code


def test_packed_file_source_and_layout_flag_give_identical_stdout(tmp_path):
    expected = generate_code(parse_layout("compact"), "c")
    packed, source = save_grid(tmp_path / "a.mpk", layout="compact"), save_grid(tmp_path / "a.json")
    for arguments in ([packed], [source, "--layout", "compact"], ["--layout", "compact"]):
        assert run_in_process("codegen", *arguments, "--lang", "cpp").stdout == expected


def test_source_uses_the_layout_in_meshpack_toml(tmp_path):
    (tmp_path / "meshpack.toml").write_text('layout = "position|uv"')
    code = run_in_process("codegen", save_grid(tmp_path / "a.json"), "--lang", "wgsl").stdout
    assert code == generate_code(parse_layout("position|uv"), "wgsl")


def test_name_prefixes_identifiers(tmp_path):
    output = tmp_path / "new" / "sky.h"
    assert not run_in_process(
        "codegen", "--layout", "position", "--lang", "c", "--name", "SkyBox", "-o", output
    ).stdout
    assert "struct SkyBoxVertex" in output.read_text() and "#define SKY_BOX_LAYOUT_HASH" in output.read_text()


def test_loader_requires_no_layout():
    assert run_in_process("codegen", "--lang", "loader").stdout == read_loader_source()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "--layout"),
        (["a.mpk", "--layout", "position"], 2, "already packed"),
        (["--layout", "position,normal:snorm8x3"], 2, "snorm8x4"),
        (["a.mpk", "-o", "./a.mpk"], 2, "invalid output path"),
        (["absent.mpk"], 1, "cannot read"),
    ],
)
def test_invalid_arguments_are_reported_and_write_nothing(arguments, status, message, tmp_path):
    original_bytes = save_grid(tmp_path / "a.mpk").read_bytes()
    result = run_in_process("codegen", *arguments, "--lang", "c", status=status, cwd=tmp_path)
    assert message in result.stderr and not result.stdout
    assert (tmp_path / "a.mpk").read_bytes() == original_bytes
