"""The messages between the converter and its Blender child process, pickled over stdin and stdout."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.diagnostics import Diagnostic, Diagnostics
from ..core.options import Options

if TYPE_CHECKING:
    from ..model.scene import Scene

SERVE_FLAG = "--serve"
"""The argument of `background.py` that starts the server."""
READY_MARKER = b"meshpack is ready\n"
"""Separates Blender's startup output from the responses."""


@dataclass(frozen=True)
class ReadRequest:
    path: Path
    options: Options


@dataclass(frozen=True)
class ReadProgress:
    """Any number of these precede a `ReadResponse`."""

    fraction: float


@dataclass(frozen=True)
class ReadResponse:
    scene: "Scene | None"
    """None if and only if `errors` is not empty."""
    diagnostics: Diagnostics
    dependencies: list[Path]
    errors: list[Diagnostic] = field(default_factory=list)
    is_usage_error: bool = False
