"""The result of one run of `meshpack pack`, for its exit status and for watch mode."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..core.diagnostics import Diagnostic
from ..core.filesystem import FILE_IN_USE


@dataclass(frozen=True)
class BuildResult:
    exit_status: int = 0
    dependencies: Sequence[str] = ()
    should_retry: bool = False
    """Whether it may succeed without any change to `dependencies`."""


def has_transient_error(errors: Iterable[Diagnostic]) -> bool:
    """Return whether a file was open in another program. Closing it causes no file system event."""
    return any(error.code == FILE_IN_USE for error in errors)
