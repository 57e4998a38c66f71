"""Errors and warnings. A diagnostic names the file, the location in it, the cause and the remedy."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Self

from .formatting import escape_control_characters

FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class Diagnostic:
    """One error or warning."""

    cause: str
    remedy: str = ""
    place: str = ""
    """The location in `file`: a JSON path, a line, a section or an object name."""
    file: str = ""
    code: str = field(kw_only=True)
    """A stable identifier such as 'index-out-of-range'. The wording of the other fields may change."""

    def __str__(self) -> str:
        text = ": ".join(filter(None, (self.file, self.place, self.cause)))
        return escape_control_characters(f"{text}. {self.remedy}." if self.remedy else text)

    def with_default_file(self, file: FilePath) -> Self:
        return self if self.file else replace(self, file=os.fspath(file))


@dataclass
class Diagnostics:
    """The non-fatal messages of one job."""

    notes: list[str] = field(default_factory=list)
    """Informational results, such as counts and quantization errors."""
    warnings: list[Diagnostic] = field(default_factory=list)
    """Data that was omitted, or that is valid but probably unintended."""

    def warn(self, cause: str, remedy: str = "", place: str = "", file: FilePath = "", *, code: str) -> None:
        self.warnings.append(Diagnostic(cause, remedy, place, os.fspath(file), code=code))


class MeshpackError(Exception):
    """Invalid input, or an output that cannot be written. `faults` lists every error found."""

    def __init__(self, cause: str, remedy: str = "", place: str = "", file: FilePath = "", *, code: str):
        super().__init__(cause, remedy, place, file)
        self.faults = [Diagnostic(cause, remedy, place, os.fspath(file), code=code)]

    @classmethod
    def from_diagnostics(cls, diagnostics: Iterable[Diagnostic]) -> Self:
        error = cls("", code="")
        error.faults = list(diagnostics)
        return error

    def __reduce__(self) -> tuple[Callable[[list[Diagnostic]], Self], tuple[list[Diagnostic]]]:
        """The default would call `__init__` without the keyword `code`."""
        return self.from_diagnostics, (self.faults,)

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))


class UsageError(MeshpackError):
    """An option or argument that is invalid for any input."""


@contextmanager
def attach_error_path(file: FilePath) -> Iterator[None]:
    """Set `file` on data errors raised without one. Usage errors do not concern a file and are unchanged."""
    try:
        yield
    except UsageError:
        raise
    except MeshpackError as error:
        error.faults = [diagnostic.with_default_file(file) for diagnostic in error.faults]
        raise


def suggest_choice(value: str, choices: Iterable[str]) -> str:
    """Return a remedy for an unknown `value`: the closest of `choices`, or the full list."""
    from difflib import get_close_matches

    choices = list(choices)
    closest = get_close_matches(value.lower(), choices, n=1, cutoff=0.5)
    return f"Use '{closest[0]}' if that is what you meant" if closest else f"Use one of: {', '.join(choices)}"
