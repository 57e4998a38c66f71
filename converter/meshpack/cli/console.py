"""All terminal output. Results go to stdout; warnings, errors and progress go to stderr.

Control characters are escaped here, so that a name in an input file cannot control the terminal.
"""

import errno
import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TextIO

from ..core.diagnostics import MeshpackError, UsageError
from ..core.formatting import escape_control_characters
from ..core.report import Report
from .status_line import hide_status_line, show_status_line

EXIT_FAILURE = 1
EXIT_USAGE = 2
EXIT_INTERRUPTED = 130

_STDOUT_DESCRIPTOR = 1
_CLOSED_PIPE_ERRORS = (errno.EPIPE, errno.EINVAL)
"""Windows reports a closed pipe as EINVAL."""


class StdoutError(Exception):
    """stdout is closed or full. Not an `OSError`, so that no file operation takes it for its failure."""


def run_job(job: Callable[[Report], int | None]) -> int:
    """Run `job`, print its report and any error, and return the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The encoding may lack characters of a mesh name.
    report = Report()
    try:
        with show_status_line():
            exit_status = job(report) or 0
        print_report(report)
    except MeshpackError as error:
        print_report(Report(warnings=report.warnings))
        print_error(error)
        return EXIT_USAGE if isinstance(error, UsageError) else EXIT_FAILURE
    except MemoryError:
        remedy = "Split the input, or close other programs"
        print_error(MeshpackError("out of memory", remedy, code="out-of-memory"))
        return EXIT_FAILURE
    except StdoutError:
        return EXIT_FAILURE
    except KeyboardInterrupt:
        print_status("interrupted")
        return EXIT_INTERRUPTED
    return exit_status


def print_report(report: Report) -> None:
    for warning in dict.fromkeys(report.warnings):
        print_status(f"warning: {warning}")
    if report.notes and _has_stdout_output(report):
        for note in report.notes:
            print_status(note)
    elif report.notes and sys.stdout:
        write_result("".join(f"{escape_control_characters(note)}\n" for note in report.notes))


def print_error(error: MeshpackError) -> None:
    for diagnostic in error.faults:
        print_status(f"error: {diagnostic}")


def print_status(line: str) -> None:
    """Print one line to stderr. A failure is ignored, because it cannot be reported."""
    if sys.stderr:
        try:
            with hide_status_line():
                print(escape_control_characters(line), file=sys.stderr, flush=True)
        except OSError:
            _discard_stream(sys.stderr)


def write_result(content: str | bytes) -> None:
    """Write newline-terminated text to stdout. Bytes are written unchanged, for a program to read."""
    try:
        if not sys.stdout:
            raise OSError(errno.EBADF, os.strerror(errno.EBADF))
        with hide_status_line():
            if isinstance(content, bytes):
                sys.stdout.buffer.write(content)
            else:
                sys.stdout.write("\n".join(map(escape_control_characters, content.split("\n"))))
            sys.stdout.flush()
    except OSError as error:
        _discard_stream(sys.stdout)
        if error.errno not in _CLOSED_PIPE_ERRORS:  # `meshpack inspect FILE | head` needs no message.
            print_status(f"error: cannot write to stdout: {error.strerror}. Check the redirection.")
        raise StdoutError from error


def _has_stdout_output(report: Report) -> bool:
    """With `-o /dev/stdout`, notes on stdout would corrupt the output."""
    if not report.outputs:
        return False
    from ..pipeline.outputs import find_descriptor

    return _STDOUT_DESCRIPTOR in map(find_descriptor, report.outputs)


def _discard_stream(stream: TextIO | None) -> None:
    """Redirect `stream` to the null device, so that the interpreter's final flush does not fail."""
    if stream:
        with suppress(OSError), open(os.devnull, "wb") as null_device:  # noqa: PTH123
            os.dup2(null_device.fileno(), stream.fileno())
