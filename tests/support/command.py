"""Runs the CLI, as a child process or in this process, and checks errors."""

import contextlib
import io
import os
import subprocess
import sys

import pytest

from meshpack.cli import main
from meshpack.core.diagnostics import MeshpackError


def run_meshpack(*arguments, status=0, **run_options):
    """Return the completed process, after asserting its exit `status` and that it printed no traceback."""
    command = [sys.executable, "-m", "meshpack", *map(str, arguments)]
    # `os.environ` lacks the OCIO variable that bpy sets natively, which an older Blender cannot load.
    run_options.setdefault("env", os.environ)
    result = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600, **run_options)
    assert "Traceback" not in result.stderr, result.stderr
    assert result.returncode == status, result.stdout + result.stderr
    return result


def run_in_process(*arguments, status=0, cwd=os.curdir):
    """Like `run_meshpack`, without the interpreter's start-up time."""
    stdout, stderr = io.StringIO(), io.StringIO()
    with contextlib.chdir(cwd), contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        try:
            exit_status = main(list(map(str, arguments)))
        except SystemExit as exit_request:
            exit_status = exit_request.code
    assert exit_status == status, stdout.getvalue() + stderr.getvalue()
    return subprocess.CompletedProcess(arguments, exit_status, stdout.getvalue(), stderr.getvalue())


@contextlib.contextmanager
def expect_error(code):
    """Assert that the block raises a `MeshpackError` whose last diagnostic has `code`."""
    with pytest.raises(MeshpackError) as raised:
        yield raised
    assert raised.value.faults[-1].code == code, str(raised.value)
