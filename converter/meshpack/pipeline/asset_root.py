"""The asset root: the directory that must contain the images and other files that an input file references.

Without it, a downloaded OBJ file could copy any of the user's images into a published build.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from ..core.diagnostics import Diagnostic, MeshpackError, UsageError
from ..core.limits import MAX_DIAGNOSTICS
from ..core.project_files import BUILD_MANIFEST_PATH, BUILD_TEXTURE_DIRECTORY, CONFIG_FILE_NAME


def resolve_path(path: str | Path) -> Path:
    """`Path.resolve`, but a symbolic link loop does not raise."""
    return Path(os.path.realpath(path))


def find_default_asset_root(source_directory: Path, input_directories: Iterable[Path] = ()) -> Path:
    """Return the first of these that contains `source_directory`, with symbolic links resolved.

    1. The directory of the outermost meshpack.toml.
    2. The working directory, unless it is the home or root directory.
    3. The input directory of a directory build.
    4. `source_directory`.
    """
    absolute = Path(os.path.abspath(source_directory))
    ancestors = (*reversed(absolute.parents), absolute)
    config_directories = [path for path in ancestors if os.path.lexists(path / CONFIG_FILE_NAME)]
    candidates = [*config_directories, get_project_working_directory(), *input_directories]
    resolved = resolve_path(source_directory)
    return next(filter(resolved.is_relative_to, map(resolve_path, filter(None, candidates))), resolved)


def get_project_working_directory() -> Path | None:
    """Return the working directory, unless it is the root directory or contains the home directory."""
    try:
        directory = resolve_path(os.getcwd())
    except OSError:
        return None
    home_directory = resolve_path(os.path.expanduser("~"))
    return None if directory == directory.parent or home_directory.is_relative_to(directory) else directory


def check_asset_root(asset_root: str) -> None:
    if asset_root and not os.path.isdir(asset_root):
        cause = f"invalid --asset-root '{asset_root}': not a directory"
        raise UsageError(cause, "Check the path", "asset_root", code="invalid-asset-root")


def check_image_paths(image_paths: Iterable[Path], source: Path, asset_root: str) -> None:
    """Raise if an existing image of `source` is outside `asset_root`. An empty root selects the default."""
    check_asset_root(asset_root)
    resolved_paths = {resolve_path(path) for path in image_paths if os.path.exists(path)}
    if not resolved_paths:
        return
    root = _resolve_root(source, asset_root)
    errors = [
        Diagnostic(
            f"image '{path}' is outside the asset root '{root}'",
            "If you trust this file, pass --asset-root with a directory that contains the image",
            file=str(source),
            code="image-outside-asset-root",
        )
        for path in sorted(resolved_paths)
        if not path.is_relative_to(root) and not _is_texture_of_same_build(path, source)
    ]
    if errors:
        raise MeshpackError.from_diagnostics(errors[:MAX_DIAGNOSTICS])


def check_referenced_path(path: Path, source: Path, asset_root: str) -> None:
    """Raise if `path`, such as a glTF buffer, is outside `asset_root`, whether or not it exists."""
    check_asset_root(asset_root)
    root, resolved_path = _resolve_root(source, asset_root), resolve_path(path)
    if not resolved_path.is_relative_to(root):
        cause = f"referenced file '{resolved_path}' is outside the asset root '{root}'"
        remedy = (
            "If you trust this file, pass --asset-root with a directory that contains the referenced file"
        )
        raise MeshpackError(cause, remedy, file=source, code="file-outside-asset-root")


def _resolve_root(source: Path, asset_root: str) -> Path:
    return resolve_path(asset_root) if asset_root else find_default_asset_root(source.parent)


def _is_texture_of_same_build(image_path: Path, source: Path) -> bool:
    """A directory build's `ships/a.mpk` references `../textures/`, whatever the working directory is."""
    build_directory = image_path.parent.parent
    return (
        image_path.parent.name == BUILD_TEXTURE_DIRECTORY
        and resolve_path(source.parent).is_relative_to(build_directory)
        and os.path.isfile(build_directory / BUILD_MANIFEST_PATH)
    )
