"""Finds the source that a directory build recorded for one of its outputs."""

import json
from contextlib import suppress
from pathlib import Path

from ..core.project_files import BUILD_MANIFEST_PATH

# The manifest and the cache are the builder's, which reports their corruption.
_READ_ERRORS = (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError)


def find_recorded_source(output: Path) -> Path | None:
    """Return the source of `output`, a real path, if it is in a build's manifest.

    The result is absolute if this machine ran the build, else relative to the build's input directory.
    """
    for directory in output.parents:
        with suppress(*_READ_ERRORS):
            name = output.relative_to(directory).as_posix()
            for key, record in json.loads((directory / BUILD_MANIFEST_PATH).read_bytes())["records"].items():
                if name in record["outputs"]:
                    return _find_origin(directory, key) or Path(record["source"])
    return None


def _find_origin(build_directory: Path, asset_key: str) -> Path | None:
    from ..core.cache_directory import ORIGINS_EXTENSION, get_cache_path

    with suppress(*_READ_ERRORS):
        origin = Path(json.loads(get_cache_path(build_directory, ORIGINS_EXTENSION).read_bytes())[asset_key])
        return origin if origin.exists() else None
    return None
