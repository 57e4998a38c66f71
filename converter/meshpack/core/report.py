"""The record of one job, for its caller. Only `pipeline/` and the layers above it use this."""

from dataclasses import dataclass, field
from pathlib import Path

from .diagnostics import Diagnostics


@dataclass
class Report(Diagnostics):
    inputs: list[Path] = field(default_factory=list)
    """Every dependency of the result, including files that were searched for and not found."""
    outputs: list[Path] = field(default_factory=list)
    """Every file that belongs to the result."""
