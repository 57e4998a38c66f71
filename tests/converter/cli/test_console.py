"""Terminal output: escaping, unwritable streams, and streams as outputs."""

import errno
import io
import json
import os
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import meshpack
from meshpack.cli import main
from meshpack.core.formatting import escape_control_characters
from tests.support.assets import make_json_text, write_file
from tests.support.command import run_in_process
from tests.support.meshes import make_scene, make_triangle
from tests.support.platforms import skip_on_windows

CONTROL_NAME = "\x1b[31m\x9b\u202e\r\nerror: forged"
requires_device_files = skip_on_windows("there is no /dev")


@pytest.fixture
def source_path(tmp_path):
    return write_file(tmp_path / "a.json", make_json_text())


def run_with_stdout(arguments, stdout, **run_options):
    command = [sys.executable, "-m", "meshpack", *map(str, arguments)]
    return subprocess.run(
        command, stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=120, **run_options
    )


@given(st.text(st.characters() | st.characters(categories=["Cc", "Cs", "Zl"])))
def test_escaped_text_is_one_line_without_control_characters(text):
    escaped = escape_control_characters(text)
    assert not {unicodedata.category(character) for character in escaped} & {"Cc", "Cs", "Zl", "Zp"}
    assert escape_control_characters(escaped) == escaped
    assert escaped == text or not text.isprintable()


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["validate", "a.json"], 0),
        (["validate", "--json", "a.json"], 0),
        (["inspect", "a.json"], 0),
        (["inspect", "--json", "a.json"], 0),
        (["inspect", f"{CONTROL_NAME}.json"], 1),
        (["inspect", "a.json", CONTROL_NAME], 2),
        pytest.param(
            ["pack", "a.json", "-o", f"{CONTROL_NAME}.mpk"], 0, marks=skip_on_windows("an invalid file name")
        ),
    ],
)
def test_control_characters_are_escaped(arguments, status, tmp_path):
    meshpack.save(make_scene(make_triangle(name=CONTROL_NAME, normal=[[0, 0, 2]] * 3)), tmp_path / "a.json")
    result = run_in_process(*arguments, status=status, cwd=tmp_path)
    output = result.stdout + result.stderr
    assert "forged" in output and "\nerror: forged" not in output
    assert output.replace("\n", "").isprintable()
    if arguments[:2] == ["inspect", "--json"]:
        assert json.loads(result.stdout)["draws"][0]["mesh"] == CONTROL_NAME


@pytest.mark.parametrize(
    "arguments", ["inspect a.json --json", "validate a.json", "--help", "pack --cmake-module"]
)
def test_closed_pipe_exits_quietly(arguments, source_path):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "wb") as pipe:
        result = run_with_stdout(arguments.split(), pipe, cwd=source_path.parent)
    assert (result.returncode, result.stderr) == (1, "")


def test_windows_closed_pipe_error_exits_quietly(source_path, monkeypatch, capsys):
    class ClosedPipe(io.StringIO):
        def write(self, text):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(sys, "stdout", ClosedPipe())
    assert main(["inspect", str(source_path), "--json"]) == 1
    assert capsys.readouterr().err == ""


@requires_device_files
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
@pytest.mark.parametrize("is_closed", [False, True])
def test_full_or_closed_stdout_is_reported_in_one_line(is_closed, source_path):
    with Path("/dev/full").open("wb") as full_device:
        result = run_with_stdout(
            ["inspect", source_path], full_device, preexec_fn=lambda: is_closed and os.close(1)
        )
    assert result.returncode == 1
    assert result.stderr.startswith("error: cannot write to stdout") and result.stderr.count("\n") == 1


@requires_device_files
@pytest.mark.parametrize("path", ["/dev/stdout", "/dev/fd/1"])
def test_stdout_as_output_appends_only_the_file(path, source_path, tmp_path):
    run_in_process("pack", source_path, "-o", tmp_path / "a.mpk")
    with write_file(tmp_path / "archive", b"prefix").open("ab") as archive:
        result = run_with_stdout(["pack", source_path, "-o", path], archive)
    assert (tmp_path / "archive").read_bytes() == b"prefix" + (tmp_path / "a.mpk").read_bytes()
    assert result.returncode == 0 and "1 triangle" in result.stderr
