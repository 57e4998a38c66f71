"""Reading .blend files through a reusable Blender process."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ...core.diagnostics import Diagnostics, MeshpackError, UsageError
from ...core.options import Options
from ...protocol import ReadRequest, ReadResponse
from .process import ServerProcess, build_server_command, start_server

if TYPE_CHECKING:
    from ...model.scene import Scene


def read_blend(path: Path, options: Options, diagnostics: Diagnostics, dependencies: list[Path]) -> "Scene":
    """Return the scene in Blender's coordinate system, and append the files that it uses to `dependencies`.

    Uses the process of the enclosing `with Blender():` block, or else starts one for this call.
    """
    if blender := _active_blender.get():
        return blender.read_scene(path, options, diagnostics, dependencies)
    with _prestarted_blender.get() or Blender() as blender:
        return blender.read_scene(path, options, diagnostics, dependencies)


@contextmanager
def prestart_blender(options: Options) -> Iterator[None]:
    """Start the process that the block's `read_blend` will use. That call reports any error, and stops it."""
    blender = Blender()
    token = _prestarted_blender.set(blender)
    try:
        if not _active_blender.get():
            with suppress(MeshpackError):
                blender.start_process(options)
        yield
    finally:
        _prestarted_blender.reset(token)
        blender.close()


class Blender:
    """A context in which consecutive .blend reads share one child process.

    The process starts on the first read, restarts after a crash, and exits with the block or its parent.
    """

    def __init__(self) -> None:
        self._exit_stack = ExitStack()
        self._server: ServerProcess | None = None

    def __enter__(self) -> Self:
        self._context_token = _active_blender.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _active_blender.reset(self._context_token)
        self.close()

    def close(self) -> None:
        self._server = None
        self._exit_stack.close()

    def read_scene(
        self, path: Path, options: Options, diagnostics: Diagnostics, dependencies: list[Path]
    ) -> "Scene":
        if not path.is_file():
            remedy = "Check the path and its permissions"
            raise MeshpackError("cannot read: no such file", remedy, file=path, code="file-not-found")
        response = self._send_request(ReadRequest(path.absolute(), options))
        diagnostics.notes += response.diagnostics.notes
        diagnostics.warnings += [warning.with_default_file(path) for warning in response.diagnostics.warnings]
        dependencies += response.dependencies
        if response.scene is None:
            raise (UsageError if response.is_usage_error else MeshpackError).from_diagnostics(response.errors)
        return response.scene

    def start_process(self, options: Options) -> ServerProcess:
        """Reuse the running process if `options` select the same command."""
        command = build_server_command(options.blender, options.scripts)
        if not (self._server and self._server.is_running_command(command)):
            self.close()
            self._server = self._exit_stack.enter_context(start_server(command))
        return self._server

    def _send_request(self, request: ReadRequest) -> ReadResponse:
        try:
            return self.start_process(request.options).send_request(request)
        except BaseException:  # The pipe may hold a partial response, so the process cannot be reused.
            self.close()
            raise


_active_blender: ContextVar[Blender | None] = ContextVar("active_blender", default=None)
_prestarted_blender: ContextVar[Blender | None] = ContextVar("prestarted_blender", default=None)
