"""Find the source files in input directories."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..core.diagnostics import Diagnostic
from ..readers.registry import SOURCE_EXTENSIONS

_UNSUPPORTED_MODEL_EXTENSIONS = (
    *(".3ds", ".3mf", ".b3d", ".c4d", ".dae", ".iqm", ".lwo", ".ma", ".max", ".mb", ".md2", ".md3"),
    *(".md5mesh", ".ms3d", ".off", ".pmx", ".skp", ".smd", ".vox", ".vrm", ".wrl", ".x", ".x3d"),
)


@dataclass(frozen=True)
class SourceFile:
    path: str
    """The path that messages show: the input argument, followed by `name` if that is a directory."""
    name: str
    """The path relative to the input directory, with forward slashes."""
    directory: str
    """The absolute path of the parent directory. Links below the input directory are not resolved."""
    is_explicit: bool = False
    """Whether it is an input argument itself. Neither `skip` nor its content excludes it then."""

    @property
    def asset_key(self) -> str:
        """The output's path relative to the output directory, without its extension."""
        return os.path.splitext(self.name)[0]

    @property
    def absolute_path(self) -> str:
        return os.path.join(self.directory, self.name.rpartition("/")[2])


@dataclass(frozen=True)
class DiscoveryResult:
    sources: list[SourceFile] = field(default_factory=list)
    directories: list[str] = field(default_factory=list)
    """Every directory that was listed."""
    unsupported_models: list[Diagnostic] = field(default_factory=list)
    empty_roots: dict[str, str] = field(default_factory=dict)
    """Input directories and link targets that are empty, as an unmounted volume is: absolute path by path."""
    errors: list[Diagnostic] = field(default_factory=list)
    """Paths that could not be searched."""


def find_sources(inputs: Sequence[Path]) -> DiscoveryResult:
    """Search `inputs` recursively. Hidden files and directories are ignored, and links are followed."""
    result = DiscoveryResult()
    for path in inputs:
        if os.path.isdir(path):
            _search_directory(str(path), os.path.realpath(path), "", frozenset(), result)
        else:
            result.sources.append(
                SourceFile(str(path), path.name, os.path.realpath(path.parent), is_explicit=True)
            )
    return result


def normalize_asset_key(asset_key: str) -> str:
    """Return a key that is equal for names that collide on a case-insensitive, normalizing file system."""
    return unicodedata.normalize("NFC", asset_key).casefold()


def group_by_output(sources: Sequence[SourceFile]) -> Iterator[list[SourceFile]]:
    """Yield the distinct files that map to each output."""
    groups: dict[str, list[SourceFile]] = {}
    for source in sources:
        groups.setdefault(normalize_asset_key(source.asset_key), []).append(source)
    for group in groups.values():
        yield (
            group
            if len(group) == 1
            else list({os.path.realpath(source.path): source for source in group}.values())
        )


def _search_directory(
    directory: str, absolute_path: str, name_prefix: str, ancestors: frozenset[str], result: DiscoveryResult
) -> None:
    real_path = os.path.realpath(directory)
    if real_path in ancestors:  # A link cycle.
        return
    try:
        entries = [entry for entry in os.scandir(directory) if not entry.name.startswith(".")]
    except OSError as error:
        cause = f"cannot read: {error.strerror}"
        result.errors.append(Diagnostic(cause, "Check its permissions", file=directory, code="read-failed"))
        return
    result.directories.append(directory)
    if not entries and (not name_prefix or os.path.islink(directory)):
        result.empty_roots[directory] = absolute_path
    for entry in sorted(entries, key=lambda entry: entry.name):
        name, is_link = name_prefix + entry.name, entry.is_symlink()
        if os.path.isdir(entry) if is_link else entry.is_dir():
            child_path = os.path.join(absolute_path, entry.name)
            _search_directory(entry.path, child_path, f"{name}/", ancestors | {real_path}, result)
        elif name.lower().endswith(SOURCE_EXTENSIONS):
            result.sources.append(SourceFile(entry.path, name, absolute_path))
        elif is_link and not os.path.exists(entry):
            cause = f"dangling link: its target '{os.readlink(entry)}' does not exist"
            remedy = "Restore the target, delete the link, or set skip = true for it in meshpack.toml"
            result.errors.append(Diagnostic(cause, remedy, file=entry.path, code="dangling-link"))
        elif name.lower().endswith(_UNSUPPORTED_MODEL_EXTENSIONS):
            cause = f"skipped: unsupported model format '{os.path.splitext(name)[1]}'"
            remedy = "Convert it to .blend, .glb or .obj, or set skip = true for it in meshpack.toml"
            result.unsupported_models.append(
                Diagnostic(cause, remedy, file=entry.path, code="unsupported-model-format")
            )
