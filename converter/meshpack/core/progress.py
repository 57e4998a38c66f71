"""The progress of a job: its current stage, and the completed fraction of stages that can measure it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

ProgressCallback = Callable[[float], None]
"""Receives the completed fraction, from 0 to 1."""


@dataclass
class Stage:
    label: str
    fraction: float | None = None


_stages: ContextVar[list[Stage] | None] = ContextVar("stages", default=None)


@contextmanager
def track_stages() -> Iterator[list[Stage]]:
    """Yield a list that holds, at any time within the block, the stages in progress, outermost first."""
    stages: list[Stage] = []
    token = _stages.set(stages)
    try:
        yield stages
    finally:
        _stages.reset(token)


@contextmanager
def report_stage(label: str) -> Iterator[None]:
    stages = _stages.get()
    stages = [] if stages is None else stages
    stages.append(Stage(label))
    try:
        yield
    finally:
        stages.pop()


def report_progress(fraction: float) -> None:
    """Set the completed `fraction` of the innermost stage, from 0 to 1."""
    if stages := _stages.get():
        stages[-1].fraction = fraction


def ignore_progress(fraction: float) -> None:
    """The callback of a caller that displays no progress."""


def scale_progress(callback: ProgressCallback, start: float = 0.0, end: float = 1.0) -> ProgressCallback:
    """Return the callback of a stage that covers the fractions from `start` to `end` of `callback`."""
    return lambda fraction: callback(start + fraction * (end - start))
