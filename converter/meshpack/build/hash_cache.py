"""Content digests of files. A file is hashed again only when its signature has changed."""

import hashlib
import json
import os
import time
from contextlib import suppress
from pathlib import Path

from ..core.cache_directory import get_cache_path
from ..core.diagnostics import MeshpackError
from ..core.filesystem import write_files
from .file_signature import FileSignature, get_file_signature

MISSING_DIGEST = ""
"""The digest of a path that is not a readable regular file or directory."""
_DIGEST_LENGTH = 32


def hash_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:_DIGEST_LENGTH]


def hash_file(path: str | Path) -> str:
    """For a directory, such as a simulation cache, hash the names of its entries."""
    try:
        if os.path.isdir(path):
            return hash_text("/".join(sorted(os.listdir(path))))
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGEST_LENGTH]
    except OSError:
        return MISSING_DIGEST


def write_cache_file(path: Path, document: object) -> None:
    with suppress(MeshpackError):  # A build succeeds without a writable cache directory.
        write_files({path: [json.dumps(document).encode()]})


class FileHashCache:
    """The digests of the inputs and outputs of one output directory, by absolute path."""

    def __init__(self, output_directory: Path) -> None:
        self.is_dirty = False
        self._cache_path = get_cache_path(output_directory, ".json")
        self._entries: dict[str, tuple[list[int], str]] = {}
        """(serialized signature, digest). An empty signature matches no file."""
        with suppress(OSError, ValueError, TypeError):  # Without the cache, every file is hashed again.
            rows = json.loads(self._cache_path.read_bytes())
            self._entries = {path: (signature, digest) for path, signature, digest in rows}

    def get_digest(self, path: str) -> str:
        signature = get_file_signature(path)
        if signature is None:
            return MISSING_DIGEST
        cached_signature, digest = self._entries.get(path, ([], MISSING_DIGEST))
        if _serialize_signature(signature) != cached_signature:
            # Within the timestamp resolution, a second write could leave the signature unchanged.
            is_stable = not signature.is_modified_since(time.time_ns())
            digest = hash_file(path)
            self._set_entry(path, signature if is_stable else None, digest)
        return digest

    def set_digest(self, path: str, digest: str) -> None:
        """Record the digest of a file that the caller has just written."""
        self._set_entry(path, get_file_signature(path), digest)

    def remove_entry(self, path: str) -> None:
        self.is_dirty |= self._entries.pop(path, None) is not None

    def group_paths_by_digest(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for path, (_, digest) in self._entries.items():
            groups.setdefault(digest, []).append(path)
        return groups

    def save_changes(self) -> None:
        if self.is_dirty:
            rows = [(path, signature, digest) for path, (signature, digest) in self._entries.items()]
            write_cache_file(self._cache_path, rows)
            self.is_dirty = False

    def _set_entry(self, path: str, signature: FileSignature | None, digest: str) -> None:
        # Without a change time, an edit that preserves size and modification time would go undetected.
        entry = (_serialize_signature(signature) if signature and signature.changed_ns else [], digest)
        self.is_dirty |= self._entries.get(path) != entry
        self._entries[path] = entry


def _serialize_signature(signature: FileSignature) -> list[int]:
    return [signature.modified_ns, signature.changed_ns, signature.size, signature.inode]
