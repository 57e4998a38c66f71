"""Temporary changes to the user's scene."""

from contextlib import ExitStack
from typing import Any


class UndoStack(ExitStack):
    """Reverts attribute assignments in reverse order on exit, including exit by an exception."""

    def save_attribute(self, struct: Any, name: str) -> None:
        self.callback(assign_if_different, struct, name, getattr(struct, name))

    def set_attribute(self, struct: Any, name: str, value: object) -> None:
        self.save_attribute(struct, name)
        assign_if_different(struct, name, value)


def assign_if_different(struct: Any, name: str, value: object) -> None:
    # A redundant assignment would still tag the data-block for re-evaluation.
    if getattr(struct, name) != value:
        setattr(struct, name, value)
