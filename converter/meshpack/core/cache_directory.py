"""The location of machine-specific state, which must stay out of reproducible outputs."""

import hashlib
import os
from pathlib import Path

ORIGINS_EXTENSION = ".origins.json"
"""Of the cache file that maps a build's asset keys to the absolute paths of their sources."""


def get_cache_directory() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return Path(base or os.path.expanduser("~/.cache"), "meshpack")  # noqa: PTH111 (Path raises without a home)


def get_cache_path(output_directory: Path, extension: str) -> Path:
    """Return the path of a cache file that belongs to the builds of `output_directory`."""
    digest = hashlib.sha256(os.path.realpath(output_directory).encode(errors="backslashreplace")).hexdigest()
    return get_cache_directory() / f"{digest[:32]}{extension}"
