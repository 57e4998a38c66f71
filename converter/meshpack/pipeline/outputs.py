"""The guard and commit step for the outputs of every command, the operator and the Python API."""

import json
import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..core.diagnostics import Diagnostic, Diagnostics, MeshpackError, UsageError
from ..core.filesystem import WRITE_REMEDY, Chunks, check_replaceable, translate_os_errors, write_files
from ..core.formatting import format_count
from ..core.progress import report_stage
from ..core.project_files import CONFIG_FILE_NAME
from ..core.report import Report
from .ownership import find_recorded_source

OutputFormat = Literal["mesh JSON", "rig JSON", "scene JSON", "layout JSON", ".mpk", "image", "other"]

# fmt: off
_FORMATS_BY_EXTENSION: dict[str, tuple[OutputFormat, ...]] = {
    ".json": ("mesh JSON", "rig JSON", "scene JSON", "layout JSON"),
    ".mpk": (".mpk",),
    **dict.fromkeys(
        (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".gif", ".exr", ".hdr", ".dds", ".ktx2",
         ".psd", ".jp2", ".avif", ".tga"), ("image",)),
    **dict.fromkeys(
        (".blend", ".blend1", ".obj", ".mtl", ".gltf", ".glb", ".fbx", ".dae", ".ply", ".stl", ".abc",
         ".usd", ".usda", ".usdc", ".usdz"), ()),
}
"""The extensions of source assets, and the output formats that may be written under them."""
# fmt: on

_JSON_SIGNATURES: dict[OutputFormat, str] = {
    # First, because colliders and properties can contain the keys of the later formats.
    "scene JSON": r'\A[^\[]*"nodes"\s*:\s*\[\s*(\]|\{\s*"name"\s*:\s*"(\\.|[^"\\])*"\s*,\s*"parent"\s*:)',
    "layout JSON": r'\A[^\[]*"streams"\s*:\s*\[',
    "mesh JSON": r'"(vertices|indices)"\s*:\s*\[',
    "rig JSON": r'"(joints|clips)"\s*:\s*\[',
}
_MAX_SNIFF_BYTES = 1 << 20
_DESCRIPTOR_PATH = re.compile(r"/(?:dev|proc/(?:self|[0-9]+))/fd/([0-9]{1,9})")
_MAX_LINK_DEPTH = 16


@dataclass(frozen=True)
class Output:
    path: Path
    chunks: Chunks
    format: OutputFormat = "other"


@report_stage("Writing")
def commit_outputs(outputs: Sequence[Output], report: Report, strict: bool = False) -> None:
    """Check `outputs` against the job's inputs, then write all of them, in order, or none.

    With `strict`, a warning in `report` prevents the write. A stream cannot be rolled back,
    so streams are written after the files.
    """
    for output in outputs:
        check_output_path(output.path, output.format)
    paths = [output.path for output in outputs]
    check_inputs_are_preserved(paths, report.inputs)
    _check_paths_are_distinct(paths)
    for path in paths:
        _check_output_owner(path, report.inputs)
    enforce_strict(report, strict)
    stream_paths = set(filter(is_stream, paths))
    write_files({output.path: output.chunks for output in outputs if output.path not in stream_paths})
    for output in outputs:
        if output.path in stream_paths:
            _write_stream(output)
    report.outputs += paths


def check_output_path(path: Path, output_format: OutputFormat) -> None:
    """Apply the guards that do not depend on the inputs. Call this early to fail before reading."""
    real_path = Path(os.path.realpath(path))
    for candidate in path, real_path:
        name = candidate.name.lower().rstrip(". ")  # Windows ignores trailing dots and spaces.
        allowed_formats = _FORMATS_BY_EXTENSION.get(os.path.splitext(name)[1], (output_format,))
        if name == CONFIG_FILE_NAME or output_format not in allowed_formats:
            cause = f"invalid output path: '{name}' is the name of a source file or of another format"
            raise UsageError(
                cause, "Specify another output path", file=path, code="output-has-source-extension"
            )
    if is_stream(path) or not check_replaceable(real_path):
        return
    if output_format in _JSON_SIGNATURES and _is_other_json(real_path, output_format):
        cause = f"not overwritten: the existing file is a JSON document, but not {output_format}"
        remedy = "Specify another output path, or delete the file"
        raise UsageError(cause, remedy, file=path, code="output-is-foreign-file")


def enforce_strict(diagnostics: Diagnostics, strict: bool) -> None:
    """If `strict` is set and there are warnings, remove them from `diagnostics` and raise them as errors."""
    if strict and diagnostics.warnings:
        errors = list(dict.fromkeys(diagnostics.warnings))
        diagnostics.warnings.clear()
        cause = f"--strict treats {format_count(len(errors), 'warning')} as fatal"
        summary = Diagnostic(cause, "Fix the cause, or pass --no-strict", code="strict-warnings")
        raise MeshpackError.from_diagnostics([*errors, summary])


def get_raw_paths(path: Path) -> tuple[Path, ...]:
    """Return the paths of the vertex buffer, the index buffer and the layout."""
    return tuple(Path(f"{path}{suffix}") for suffix in (".vb", ".ib", ".layout.json"))


def is_stream(path: Path) -> bool:
    """Whether `path` is the null device or an open descriptor, such as /dev/stdout."""
    return os.path.normcase(path) == os.devnull or find_descriptor(path) is not None


def find_descriptor(path: Path) -> int | None:
    """Follow symbolic links up to /dev/fd/N, and return N. One step further is the redirected file."""
    if sys.platform == "win32":
        return None
    link = os.path.abspath(path)
    with suppress(OSError):
        for _ in range(_MAX_LINK_DEPTH):
            if match := _DESCRIPTOR_PATH.fullmatch(link):
                return int(match[1])
            link = os.path.normpath(os.path.join(os.path.dirname(link), os.readlink(link)))
    return None


def _write_stream(output: Output) -> None:
    """Write through the inherited descriptor: reopening the path would truncate a `>>` redirection."""
    descriptor = find_descriptor(output.path)
    target = output.path if descriptor is None else descriptor
    with (
        translate_os_errors(output.path, "write", WRITE_REMEDY),
        open(target, "wb", closefd=descriptor is None) as stream,
    ):
        stream.writelines(output.chunks)


def check_inputs_are_preserved(paths: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Compare file identities, which covers hard links, symbolic links and case-insensitive file systems."""
    outputs_by_identity = {_get_file_identity(path): path for path in paths}
    for input_path in set(inputs):
        if path := outputs_by_identity.get(_get_file_identity(input_path)):
            cause = f"the output would overwrite the input '{input_path}'"
            raise UsageError(cause, "Specify another output path", file=path, code="output-is-input")


def _get_file_identity(path: Path) -> tuple[int, int] | str:
    """Return the device and inode. A missing file, or a file system without inodes, gives the real path."""
    real_path = str(path)
    with suppress(OSError, ValueError):  # An image path in an input file may contain NUL.
        real_path = os.path.realpath(path)  # As `write_files` does: 'missing/../a' is 'a'.
        if (status := os.stat(real_path)).st_ino:
            return status.st_dev, status.st_ino
    return os.path.normcase(real_path)


def _check_output_owner(path: Path, inputs: Sequence[Path]) -> None:
    """Raise if a directory build wrote `path` from a source that is not among `inputs`."""
    source = find_recorded_source(Path(os.path.realpath(path))) if os.path.exists(path) else None
    if source is None:
        return
    if source.is_absolute():
        is_same_source = _get_file_identity(source) in map(_get_file_identity, inputs)
    else:
        is_same_source = any(input_path.name == source.name for input_path in inputs)
    if not is_same_source:
        cause = f"not overwritten: a directory build wrote this file from '{source}'"
        remedy = "Specify another output path, or delete the file"
        raise UsageError(cause, remedy, file=path, code="output-of-other-source")


def _check_paths_are_distinct(paths: Iterable[Path]) -> None:
    paths_by_key: dict[str, Path] = {}
    for path in paths:
        key = unicodedata.normalize("NFC", os.path.realpath(path)).casefold()
        if key in paths_by_key:
            cause = f"two outputs are the same file: the other is '{paths_by_key[key]}'"
            raise UsageError(cause, "Specify distinct output paths", file=path, code="duplicate-output")
        paths_by_key[key] = path


def _is_other_json(path: Path, output_format: OutputFormat) -> bool:
    """Whether `path` holds a JSON document of another type. An empty or corrupt file may be replaced."""
    with translate_os_errors(path, "read", "Check its permissions"), path.open("rb") as file:
        head = file.read(_MAX_SNIFF_BYTES)
    text = head.decode(json.detect_encoding(head), "replace")
    for existing_format, signature in _JSON_SIGNATURES.items():
        if re.search(signature, text):
            return existing_format != output_format
    if len(head) == _MAX_SNIFF_BYTES:
        return text.lstrip().startswith(("{", "["))
    try:
        return bool(json.loads(text))
    except (ValueError, RecursionError):
        return False
