"""The progress indicator and the report pop-up of an export."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bpy.types import Context, Operator, WindowManager

from meshpack.core.diagnostics import Diagnostics
from meshpack.core.formatting import escape_control_characters, format_count
from meshpack.core.progress import ProgressCallback, scale_progress

_EXTRACTION_FRACTION = 0.8
"""The fraction of the progress range for reading the scene. The remainder is for writing."""
_MAX_POPUP_MESSAGE_COUNT = 6
_POPUP_LINE_LENGTH = 100


@contextmanager
def show_progress(window_manager: WindowManager) -> Iterator[ProgressCallback]:
    """Yield a callback that takes the extracted fraction (0 to 1) and displays it in the mouse cursor."""
    window_manager.progress_begin(0, 1)
    try:
        yield scale_progress(window_manager.progress_update, end=_EXTRACTION_FRACTION)
    finally:
        window_manager.progress_end()


def log_diagnostics(operator: Operator, diagnostics: Diagnostics) -> None:
    for warning in dict.fromkeys(diagnostics.warnings):
        operator.report({"WARNING"}, str(warning))
    for note in diagnostics.notes:
        operator.report({"INFO"}, escape_control_characters(note))


def show_diagnostics(operator: Operator, window_manager: WindowManager, diagnostics: Diagnostics) -> None:
    """Log `diagnostics` and open a pop-up, because the status bar displays only the last message."""
    *notes, summary = diagnostics.notes
    warnings = [str(warning) for warning in dict.fromkeys(diagnostics.warnings)]
    summary += f", with {format_count(len(warnings), 'warning')}" if warnings else ""
    # Warnings are logged as INFO: for a WARNING, Blender opens a second pop-up that covers this one.
    for message in (*(f"Warning: {warning}" for warning in warnings), *notes, summary):
        operator.report({"INFO"}, escape_control_characters(message))

    def draw_popup(menu: Any, _: Context) -> None:
        for icon, messages in (("CHECKMARK", [summary]), ("INFO", notes), ("ERROR", warnings)):
            for message in _truncate_messages(messages):
                for line_index, line in enumerate(textwrap.wrap(message, _POPUP_LINE_LENGTH)):
                    menu.layout.label(text=line, icon="BLANK1" if line_index else icon, translate=False)

    window_manager.popup_menu(draw_popup, title="meshpack")


def _truncate_messages(messages: list[str]) -> list[str]:
    omitted_count = len(messages) - _MAX_POPUP_MESSAGE_COUNT
    if omitted_count <= 1:
        return messages
    return [*messages[:_MAX_POPUP_MESSAGE_COUNT], f"{omitted_count:,} more in the Info editor"]
