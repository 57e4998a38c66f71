"""Write dependencies in the Makefile syntax that compilers emit, for Make and Ninja."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath

from ..core.diagnostics import Diagnostics, UsageError
from ..core.report import Report
from ..pipeline.outputs import Output, commit_outputs

_UNESCAPABLE = re.compile(r"[\x00-\x1f;=|\\]|[ ):]$")
"""Make and Ninja have no common escape for these. Make would execute the text after a ';' as a command."""
_PHONY_PREREQUISITE = "meshpack-always-rebuild"


def write_depfile(
    path: Path, targets: Sequence[Path], dependencies: Sequence[Path], diagnostics: Diagnostics
) -> None:
    output = create_depfile(path, targets, dependencies, diagnostics)
    commit_outputs([output], Report(inputs=[*dependencies, *targets]))


def create_depfile(
    path: Path, targets: Sequence[Path], dependencies: Iterable[Path], diagnostics: Diagnostics
) -> Output:
    for target in targets:
        if match := _UNESCAPABLE.search(target.as_posix()):
            cause = f"{match[0]!r} in the output path cannot be escaped in a depfile"
            raise UsageError(cause, "Specify another output path", file=target, code="unescapable-path")
    is_for_cmake = "CMakeFiles" in path.parts
    prerequisites = list(
        dict.fromkeys(
            _format_prerequisite(file, is_for_cmake, diagnostics) for file in dict.fromkeys(dependencies)
        )
    )
    rule = " \\\n  ".join([" ".join(map(escape_path, targets)) + ":", *prerequisites])
    # An empty rule for every prerequisite keeps Make running after that file is deleted.
    text = "".join([f"{rule}\n", *(f"\n{name}:\n" for name in prerequisites)])
    return Output(path, [os.fsencode(text)])


def escape_path(path: PurePath) -> str:
    """Escape all but the colon after a drive letter, which Make and Ninja recognize on Windows."""
    drive, remainder = _split_drive_letter(path)
    return drive + re.sub(r"[ #:]", r"\\\g<0>", remainder).replace("$", "$$")


def _split_drive_letter(path: PurePath) -> tuple[str, str]:
    length = len(path.drive) if path.drive.endswith(":") else 0
    return path.as_posix()[:length], path.as_posix()[length:]


def _format_prerequisite(file: Path, is_for_cmake: bool, diagnostics: Diagnostics) -> str:
    if ".." in file.parts:  # Ninja collapses '..' lexically, which is wrong after a symbolic link.
        file = Path(os.path.realpath(file.parent), file.name)
    # A missing prerequisite is always out of date. Its directory changes when the file is created.
    file = next(filter(os.path.exists, (file, *file.parents)), file)
    _, text = _split_drive_letter(file)
    # CMake rewrites a depfile without escaping colons, which breaks its Makefiles.
    if match := _UNESCAPABLE.search(text) or (is_for_cmake and re.search(":", text)):
        cause = f"{match[0]!r} cannot be escaped in a depfile, so every build will pack the asset again"
        diagnostics.warn(cause, "Rename the file", file=file, code="unescapable-path")
        return _PHONY_PREREQUISITE
    return escape_path(file)
