"""The server that `meshpack.readers.blend` runs in a child process: one scene for each request."""

import os
import pickle
from queue import SimpleQueue
from threading import Thread
from typing import IO, NoReturn

import bpy

from meshpack.core.diagnostics import Diagnostics, MeshpackError, UsageError
from meshpack.core.progress import ProgressCallback
from meshpack.core.report import Report
from meshpack.protocol import READY_MARKER, ReadProgress, ReadRequest, ReadResponse
from meshpack.protocol.pickling import send_message

from ..export import read_blender_scene
from ..extract.blend_file import open_blend
from ..extract.importers import has_importer, import_file

_STDIN, _STDOUT, _STDERR = 0, 1, 2


def serve_requests() -> NoReturn:
    request_pipe = os.fdopen(os.dup(_STDIN), "rb")
    response_pipe = os.fdopen(os.dup(_STDOUT), "wb")
    # Detach the standard streams from the protocol: Blender and a file's scripts may use them. On Windows,
    # a DLL that queries stdin as it loads could also block behind the read in `_receive_requests`.
    os.dup2(os.open(os.devnull, os.O_RDONLY), _STDIN)
    os.dup2(_STDERR, _STDOUT)
    response_pipe.write(READY_MARKER)
    response_pipe.flush()
    requests: SimpleQueue[ReadRequest] = SimpleQueue()
    Thread(target=_receive_requests, args=[request_pipe, requests], daemon=True).start()

    def send_progress(fraction: float) -> None:
        send_message(ReadProgress(fraction), response_pipe)

    while True:
        send_message(_handle_request(requests.get(), send_progress), response_pipe)


def _receive_requests(request_pipe: IO[bytes], requests: SimpleQueue[ReadRequest]) -> NoReturn:
    """Exit at end of file, even during a request: it means that the parent has exited or been killed."""
    try:
        while True:
            requests.put(pickle.load(request_pipe))
    finally:
        os._exit(0)


def _handle_request(request: ReadRequest, on_progress: ProgressCallback) -> ReadResponse:
    report = Report()
    scene, errors, is_usage_error = None, [], False
    try:
        if has_importer(request.path):
            import_file(request.path, report.inputs)
        else:
            open_blend(request.path, request.options.scripts, report)
        scene = read_blender_scene(bpy.context, request.options, report, on_progress)
    except MeshpackError as error:
        errors, is_usage_error = error.faults, isinstance(error, UsageError)
    diagnostics = Diagnostics(report.notes, report.warnings)
    return ReadResponse(scene, diagnostics, report.inputs, errors, is_usage_error)
