"""The record of an output directory's assets. No other module replaces or deletes a build's outputs.

The manifest contains only relative paths and digests, so equal builds produce equal bytes. A file is
appended to a write-ahead journal before it is committed, so the build after a killed one still owns it.
"""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.diagnostics import Diagnostic, MeshpackError
from ..core.filesystem import replace_files
from ..core.project_files import BUILD_MANIFEST_PATH, BUILD_STATE_DIRECTORY
from .hash_cache import MISSING_DIGEST, FileHashCache


@dataclass(frozen=True)
class AssetRecord:
    """The state from which one asset was built."""

    source_name: str
    """The source's path relative to the input directory."""
    settings_hash: str
    """A digest of the settings and of meshpack's version."""
    input_digests: Mapping[str, str]
    """By path relative to the source's directory."""
    output_digests: Mapping[str, str]
    """By path relative to the output directory."""
    warning_count: int = 0


class BuildManifest:
    """Loading needs no lock. The caller of a method that writes must hold the output directory's lock."""

    def __init__(self, output_directory: Path, hash_cache: FileHashCache) -> None:
        self.records: dict[str, AssetRecord] = {}
        """By asset key: the output's relative path without its extension."""
        self.work_directory = output_directory / BUILD_STATE_DIRECTORY / "work"
        """Contains the journal and the staged files. It exists only during a build, or after a killed one."""
        self._output_directory, self._hash_cache = output_directory, hash_cache
        self._path_prefix = os.path.join(os.path.abspath(output_directory), "")
        self._manifest_path = output_directory / BUILD_MANIFEST_PATH
        self._journal_path = self.work_directory / "journal"
        self._owned_files: set[tuple[str, str]] = set()
        """(name, digest) of the files that builds wrote. An edited file no longer matches."""
        self._load_entries()

    @property
    def needs_finalizing(self) -> bool:
        has_orphans = not self._owned_files <= self._collect_referenced_files()
        return has_orphans or self.work_directory.exists() or not self._manifest_path.exists()

    def get_output_digest(self, name: str) -> str:
        return self._hash_cache.get_digest(self._get_path(name))

    def has_outputs(self, asset_key: str) -> bool:
        """Return whether a file of the asset exists, not counting textures, which assets share."""
        names = (name for name in self.records[asset_key].output_digests if name.startswith(f"{asset_key}."))
        return any(os.path.lexists(self._get_path(name)) for name in names)

    def commit_asset(self, asset_key: str, record: AssetRecord, staged_paths: Mapping[str, Path]) -> None:
        """Move `staged_paths`, by output name, into the output directory: all in order, or none."""
        new_files = [(name, record.output_digests[name]) for name in staged_paths]
        for name, digest in new_files:
            is_different = os.path.lexists(self._get_path(name)) and self.get_output_digest(name) != digest
            if is_different and not self._is_owned(name):
                cause = "not overwritten: no build wrote this file, or it was modified afterwards"
                path = self._output_directory / name
                raise MeshpackError(cause, "Move or delete it", file=path, code="unowned-output")
        self._append_entry({"records": {}, "made": new_files})
        replace_files({self._output_directory / name: path for name, path in staged_paths.items()})
        self._append_entry({"records": {asset_key: _serialize_record(record)}, "made": []})
        for name, digest in new_files:
            self._hash_cache.set_digest(self._get_path(name), digest)

    def remove_asset(self, asset_key: str) -> None:
        """Remove the record. `finalize_build` deletes the files."""
        self._append_entry({"records": {asset_key: None}, "made": []})

    def finalize_build(self) -> list[Diagnostic]:
        """Delete orphaned outputs and write the manifest. Return the deletions that failed."""
        if not self.needs_finalizing:
            return []
        import shutil

        failures = self._delete_orphans()
        records = {key: _serialize_record(record) for key, record in self.records.items()}
        staged_path = self.work_directory / "manifest"
        self.work_directory.mkdir(parents=True, exist_ok=True)
        text = json.dumps({"records": records, "made": sorted(self._owned_files)}, sort_keys=True)
        staged_path.write_text(text, encoding="ascii")
        replace_files({self._manifest_path: staged_path})
        shutil.rmtree(self.work_directory, ignore_errors=True)
        return failures

    def _get_path(self, name: str) -> str:
        return self._path_prefix + name

    def _collect_referenced_files(self) -> set[tuple[str, str]]:
        return {file for record in self.records.values() for file in record.output_digests.items()}

    def _is_owned(self, name: str) -> bool:
        digest = self.get_output_digest(name)
        return (name, digest) in self._owned_files or any(
            owned_digest == digest and self._is_case_alias(name, owned_name)
            for owned_name, owned_digest in self._owned_files
        )

    def _is_case_alias(self, name: str, other_name: str) -> bool:
        """Return whether both names are one file on a case-insensitive file system."""
        with suppress(OSError):
            is_equal = name.casefold() == other_name.casefold()
            return is_equal and os.path.samefile(self._get_path(name), self._get_path(other_name))
        return False

    def _append_entry(self, entry: Mapping[str, Any]) -> None:
        self.work_directory.mkdir(parents=True, exist_ok=True)
        with self._journal_path.open("a", encoding="ascii") as journal:
            journal.write(f"\n{json.dumps(entry)}")
        self._apply_entry(entry)

    def _apply_entry(self, entry: Mapping[str, Any]) -> None:
        self._owned_files.update((_validate_output_name(name), digest) for name, digest in entry["made"])
        for key, fields in entry["records"].items():
            if fields:
                self.records[key] = _parse_record(fields)
            else:
                self.records.pop(key, None)

    def _load_entries(self) -> None:
        try:
            with suppress(FileNotFoundError, NotADirectoryError):
                self._apply_entry(json.loads(self._manifest_path.read_bytes()))
            with suppress(FileNotFoundError, NotADirectoryError):
                for line in self._journal_path.read_bytes().splitlines():
                    with suppress(json.JSONDecodeError):  # A killed build can leave a truncated line.
                        self._apply_entry(json.loads(line))
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            cause = "the build manifest is corrupt"
            remedy = f"Delete the {BUILD_STATE_DIRECTORY} directory, then build again"
            raise MeshpackError(cause, remedy, file=self._manifest_path, code="corrupt-manifest") from error

    def _delete_orphans(self) -> list[Diagnostic]:
        """Delete the owned files that no record references. A later build retries a failed deletion."""
        referenced_files = self._collect_referenced_files()
        referenced_names = {name.casefold(): name for name, _ in referenced_files}
        failures = []
        for name, digest in sorted(self._owned_files - referenced_files):
            if self.get_output_digest(name) == digest != MISSING_DIGEST:
                if self._is_case_alias(name, referenced_names.get(name.casefold(), "")):
                    continue
                try:
                    self._delete_output(name)
                except MeshpackError as error:
                    failures += error.faults
                    continue
            self._owned_files.remove((name, digest))
        return failures

    def _delete_output(self, name: str) -> None:
        replace_files({self._output_directory / name: None})
        self._hash_cache.remove_entry(self._get_path(name))
        with suppress(OSError):  # Stop at the first parent directory that is not empty.
            for parent in Path(name).parents[:-1]:
                os.rmdir(self._get_path(str(parent)))


def _serialize_record(record: AssetRecord) -> dict[str, object]:
    fields: dict[str, object] = {
        "source": record.source_name,
        "recipe": record.settings_hash,
        "inputs": record.input_digests,
        "outputs": record.output_digests,
    }
    return fields | {"warning_count": record.warning_count} if record.warning_count else fields


def _parse_record(fields: Mapping[str, Any]) -> AssetRecord:
    return AssetRecord(
        source_name=str(fields["source"]),
        settings_hash=fields["recipe"],
        input_digests=dict(fields["inputs"]),
        output_digests=dict(fields["outputs"]),
        warning_count=fields.get("warning_count", 0),
    )


def _validate_output_name(name: str) -> str:
    """Reject a path that leaves the output directory: the manifest may come from an untrusted source."""
    if os.path.splitdrive(name)[0] or not {"", ".."}.isdisjoint(name.replace(os.sep, "/").split("/")):
        raise ValueError(f"invalid output name {name!r}")
    return name
