"""Discovery of the Blender executable.

`shutil.which` is unsuitable on Windows: it searches the working directory, where a downloaded `blender.bat`
would be run, and before Python 3.12 it does not append an extension to a path that has a directory.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...core.diagnostics import MeshpackError
from ...core.extras import format_install_instruction

INSTALL_BLENDER_REMEDY = (
    "Pass the path of Blender 4.2 or later as --blender, "
    f"or, on Python 3.13, {format_install_instruction('blender')}"
)

_EXECUTABLE_SUFFIXES = (".exe", ".com", ".bat", ".cmd") if sys.platform == "win32" else ("",)
_APPLICATION_DIRECTORIES = ("/Applications", "~/Applications")


def find_blender_executable(option_value: str) -> Path:
    """Resolve the `blender` option: an executable, its directory, an application bundle or a name on PATH.

    If `option_value` is empty, search PATH and then the default installation directories.
    """
    candidates = _list_explicit_candidates(option_value) if option_value else _list_default_candidates()
    for path in candidates:
        if os.access(path, os.X_OK) and path.is_file():
            return path.absolute()
    if option_value:
        cause = f"invalid --blender '{option_value}': no Blender executable at that path or on PATH"
    else:
        cause = "reading a .blend file requires Blender, which is not on PATH or in a default location"
    raise MeshpackError(cause, INSTALL_BLENDER_REMEDY, code="blender-not-found")


def _list_explicit_candidates(option_value: str) -> Iterator[Path]:
    path = Path(os.path.expanduser(option_value))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if path.name == option_value:
        yield from _search_path_variable(option_value)
        if path.suffix.lower() == ".exe":
            yield path
    else:
        yield from _append_executable_suffixes(path)
    yield from _list_installation_candidates(path)


def _list_default_candidates() -> Iterator[Path]:
    yield from _search_path_variable("blender")
    for directory in sorted(_list_installation_directories(), key=_parse_version, reverse=True):
        yield from _list_installation_candidates(directory)


def _search_path_variable(name: str) -> Iterator[Path]:
    for entry in os.get_exec_path():
        directory = Path(entry.strip('"'))
        if directory.is_absolute():  # An empty or relative entry would depend on the working directory.
            yield from _append_executable_suffixes(directory / name)


def _append_executable_suffixes(path: Path) -> Iterable[Path]:
    if path.suffix.lower() in _EXECUTABLE_SUFFIXES:
        return [path]
    return (Path(f"{path}{suffix}") for suffix in _EXECUTABLE_SUFFIXES)


def _list_installation_candidates(directory: Path) -> Iterator[Path]:
    yield from _append_executable_suffixes(directory / "blender")
    yield directory / "Contents/MacOS/Blender"


def _list_installation_directories() -> Iterator[Path]:
    if program_files := os.environ.get("PROGRAMFILES"):
        yield from sorted(Path(program_files, "Blender Foundation").glob("Blender*"))
    if sys.platform == "darwin":
        for directory in _APPLICATION_DIRECTORIES:
            yield from sorted(Path(directory).expanduser().glob("Blender*.app"))


def _parse_version(directory: Path) -> tuple[float, ...]:
    """Return the version in a name such as 'Blender 4.5'.

    'Blender.app' has none and sorts as the newest: an upgrade on macOS replaces the bundle of that name.
    """
    version = tuple(int(digits) for digits in re.findall(r"\d+", directory.name))
    return version or ((float("inf"),) if directory.suffix == ".app" else ())
