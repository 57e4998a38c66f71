"""The line that shows a long job's current stage on a terminal, and is erased before any other output."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, RLock, Thread

from ..core.formatting import escape_control_characters
from ..core.progress import Stage, track_stages

DELAY_SECONDS = 2.0
"""A shorter job shows no status."""
_REFRESH_SECONDS = 0.25

_lock = RLock()
_displayed_width = 0


@contextmanager
def show_status_line() -> Iterator[None]:
    """Display the stages of the block from another thread, so that a stage needs no callback."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    is_finished = Event()
    with track_stages() as stages:
        thread = Thread(target=_refresh_status, args=[stages, is_finished], daemon=True)
        thread.start()
        try:
            yield
        finally:
            is_finished.set()
            thread.join()
            _replace_text("")


@contextmanager
def hide_status_line() -> Iterator[None]:
    with _lock:
        _replace_text("")
        yield


def _refresh_status(stages: list[Stage], is_finished: Event) -> None:
    start_time = time.monotonic()
    while not is_finished.wait(_REFRESH_SECONDS):
        innermost = stages[-1:]
        if not innermost:  # `--watch` and `view` are idle between jobs.
            start_time = time.monotonic()
            _replace_text("")
        elif (seconds := time.monotonic() - start_time) >= DELAY_SECONDS:
            percentage = "" if innermost[0].fraction is None else f" {innermost[0].fraction:.0%}"
            _replace_text(escape_control_characters(f"[{seconds:.0f} s{percentage}] {innermost[0].label}"))


def _replace_text(text: str) -> None:
    """Overwrite with spaces, because a Windows console may not interpret escape sequences."""
    global _displayed_width
    with _lock, suppress(OSError):
        if text or _displayed_width:
            # A wrapped line cannot be overwritten, and a character is up to two columns wide.
            column_count = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            text = text[: (column_count - 1) // (1 if text.isascii() else 2)]
            print(f"\r{' ' * _displayed_width}\r{text}", end="", file=sys.stderr, flush=True)
            _displayed_width = len(text) * (1 if text.isascii() else 2)
