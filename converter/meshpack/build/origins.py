"""The absolute path of the source that produced each asset of an output directory.

The manifest stores paths relative to an input directory, so it cannot distinguish `props/crate.obj` from
`level/crate.obj` when `props` and `level` are built separately. Absolute paths are machine-specific, so they
are stored in the cache directory.
"""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..core.cache_directory import ORIGINS_EXTENSION, get_cache_path
from .hash_cache import FileHashCache, write_cache_file
from .manifest import AssetRecord


class SourceOrigins:
    def __init__(self, output_directory: Path) -> None:
        self.is_dirty = False
        self._cache_path = get_cache_path(output_directory, ORIGINS_EXTENSION)
        self._paths: dict[str, str] = {}
        with suppress(OSError, ValueError, AttributeError):
            self._paths = {key: str(path) for key, path in json.loads(self._cache_path.read_bytes()).items()}

    def get_path(self, asset_key: str) -> str | None:
        return self._paths.get(asset_key)

    def set_path(self, asset_key: str, source_path: str) -> None:
        self.is_dirty |= self._paths.get(asset_key) != source_path
        self._paths[asset_key] = source_path

    def remove_path(self, asset_key: str) -> None:
        self.is_dirty |= self._paths.pop(asset_key, None) is not None

    def infer_missing_paths(self, records: Mapping[str, AssetRecord], hash_cache: FileHashCache) -> None:
        """For a record without an origin, use a hashed file that has its source's name and digest."""
        missing_keys = records.keys() - self._paths.keys()
        paths_by_digest = hash_cache.group_paths_by_digest() if missing_keys else {}
        for key in missing_keys:
            record = records[key]
            digest = record.input_digests.get(os.path.basename(record.source_name), "")
            suffix = os.sep + os.path.normpath(record.source_name)
            if path := next(
                (path for path in paths_by_digest.get(digest, ()) if path.endswith(suffix)), None
            ):
                self.set_path(key, path)

    def save_changes(self) -> None:
        if self.is_dirty:
            write_cache_file(self._cache_path, self._paths)
            self.is_dirty = False


def is_deleted(path: str) -> bool:
    """Return whether `path` is known not to exist. Behind a dangling link, it is only unavailable."""
    ancestor = path
    while not os.path.lexists(ancestor) and os.path.dirname(ancestor) != ancestor:
        ancestor = os.path.dirname(ancestor)
    return ancestor != path and os.path.exists(ancestor)
