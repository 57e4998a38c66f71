"""A Blender child process that serves read requests. It can be started before NumPy is imported."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from ...core.diagnostics import MeshpackError
from ...core.progress import report_progress
from ...core.resources import get_resource_directory
from ...protocol import READY_MARKER, SERVE_FLAG, ReadProgress, ReadRequest, ReadResponse
from .executable import INSTALL_BLENDER_REMEDY, find_blender_executable

_EXIT_TIMEOUT_SECONDS = 5


def build_server_command(blender_option: str, allow_scripts: bool) -> list[str]:
    script = str(get_resource_directory("blender_addon") / "background.py")
    # The server ignores --scripts. It makes the commands differ, so that a process in which a file's scripts
    # have run is not reused for a request that disallows scripts.
    arguments = ["--", SERVE_FLAG, *(["--scripts"] if allow_scripts else [])]
    if not blender_option and _is_bpy_installed():
        return [sys.executable, "-P", script, *arguments]
    executable = str(find_blender_executable(blender_option))
    return [executable, "--background", "--factory-startup", "--python", script, *arguments]


def _is_bpy_installed() -> bool:
    spec = find_spec("bpy")
    return bool(spec and spec.origin)  # A package of type stubs has no origin.


class ServerProcess:
    """The client end of the pipes to `blender_addon.headless.server`."""

    def __init__(self, process: "subprocess.Popen[bytes]", log_path: Path) -> None:
        assert process.stdin and process.stdout
        self._process, self._log_path = process, log_path
        self._request_pipe, self._response_pipe = process.stdin, process.stdout
        self._is_ready = False

    def is_running_command(self, command: list[str]) -> bool:
        return self._process.args == command and self._process.poll() is None

    def _wait_until_ready(self) -> None:
        if not any(line.endswith(READY_MARKER) for line in self._response_pipe):
            cause = f"Blender failed to start ({self._describe_exit()})"
            raise MeshpackError(cause, INSTALL_BLENDER_REMEDY, code="blender-start-failed")
        self._is_ready = True

    def send_request(self, request: ReadRequest) -> ReadResponse:
        from ...protocol.pickling import send_message

        if not self._is_ready:
            self._wait_until_ready()
        os.truncate(self._log_path, 0)
        try:
            send_message(request, self._request_pipe)
            while isinstance(message := pickle.load(self._response_pipe), ReadProgress):
                report_progress(message.fraction)
        except (OSError, EOFError, pickle.UnpicklingError):
            cause = f"Blender crashed while reading the file ({self._describe_exit()})"
            remedy = "Check that the file opens in Blender and that enough memory is available"
            raise MeshpackError(cause, remedy, code="blender-crashed") from None
        response: ReadResponse = message
        return response

    def kill(self) -> None:
        """Skip Blender's shutdown, which has nothing to save and is slow for a large scene."""
        self._process.kill()
        with suppress(OSError):  # Flushing a partial request fails: EPIPE, or EINVAL on Windows.
            self._request_pipe.close()
        self._response_pipe.close()
        self._process.wait()

    def _describe_exit(self) -> str:
        """Return the exit status and the last informative line of the log."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_TIMEOUT_SECONDS)
        # On Windows the child keeps its file offset after truncation, which pads the log with NUL bytes.
        log = self._log_path.read_text("utf-8", "replace").replace("\0", "")
        lines = [
            line
            for line in log.splitlines()
            if line.strip() and not line.endswith(("Blender quit", ".crash.txt"))
        ]
        return ": ".join([f"exit status {self._process.returncode}", *lines[-1:]])


@contextmanager
def start_server(command: list[str]) -> Iterator[ServerProcess]:
    # A killed or crashed Blender leaves its temporary files, so the parent creates and removes the directory.
    with TemporaryDirectory(prefix="meshpack-", ignore_cleanup_errors=True) as temporary_directory:
        log_path = Path(temporary_directory, "log")
        environment = os.environ | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), temporary_directory)
        try:
            with log_path.open("ab") as log_file:
                process = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log_file, env=environment
                )
        except OSError as error:
            cause = f"cannot execute '{command[0]}': {error.strerror}"
            raise MeshpackError(cause, INSTALL_BLENDER_REMEDY, code="blender-start-failed") from error
        server = ServerProcess(process, log_path)
        try:
            yield server
        finally:
            server.kill()
