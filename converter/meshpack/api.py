"""The Python API. A function refuses an option that it would ignore; meshpack.toml files set none."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from .core.diagnostics import Diagnostic, FilePath, MeshpackError
from .core.keyword_options import LoadOptions, PackOptions, SaveOptions
from .core.options import Options
from .core.report import Report
from .model.packed import Packed
from .model.scene import Scene
from .packing.pack import pack as pack_scene
from .packing.unpack import unpack
from .pipeline.call_options import resolve_pack_settings, resolve_read_settings, resolve_save_settings
from .pipeline.config import check_settings
from .pipeline.convert import get_output_format, save_scene
from .pipeline.load import load_scene, validate_file
from .pipeline.outputs import check_output_path, enforce_strict
from .pipeline.packed_output import save_with_textures

__all__ = [
    "LoadOptions", "MeshpackError", "Options", "PackOptions", "Packed", "Report", "SaveOptions", "Scene",
    "load", "pack", "save", "validate",
]  # fmt: skip


def load(path: FilePath, *, report: Report | None = None, **options: Unpack[LoadOptions]) -> Scene:
    """Read and validate a file of any input format, which its extension selects."""
    resolved_options = resolve_read_settings("load", Path(path), options).options
    with _open_report(report) as call_report:
        scene = load_scene(Path(path), resolved_options, call_report)
        enforce_strict(call_report, resolved_options.strict)
        return scene


def validate(path: FilePath, **options: Unpack[LoadOptions]) -> list[Diagnostic]:
    """Return the file's warnings. An invalid file raises `MeshpackError`, with every error in `faults`."""
    report = Report()
    validate_file(Path(path), resolve_read_settings("validate", Path(path), options).options, report)
    return report.warnings


def pack(scene: Scene, *, report: Report | None = None, **options: Unpack[PackOptions]) -> Packed:
    """Build the vertex buffer, the index buffer and the draws."""
    resolved_options = resolve_pack_settings(options).options
    with _open_report(report) as call_report:
        packed = pack_scene(scene, resolved_options, call_report)
        enforce_strict(call_report, resolved_options.strict)
        return packed


def save(
    model: Scene | Packed,
    path: FilePath,
    *,
    raw: bool = False,
    report: Report | None = None,
    **options: Unpack[SaveOptions],
) -> None:
    """Write .mpk or mesh JSON, by extension; or, with `raw`, PATH.vb, PATH.ib and PATH.layout.json.

    No file in `report.inputs` is overwritten.
    """
    path = Path(path)
    is_binary = raw or get_output_format(path) == ".mpk"
    settings = resolve_save_settings(options, isinstance(model, Packed), is_binary)
    with _open_report(report) as call_report:
        if not is_binary:
            scene = unpack(model) if isinstance(model, Packed) else model
            save_scene(scene, path, settings.options, call_report)
            return
        check_settings(settings)
        if not raw:
            check_output_path(path, ".mpk")  # Before a texture is written.
        save_with_textures(
            model if isinstance(model, Packed) else pack_scene(model, settings.options, call_report),
            path,
            call_report,
            raw=raw,
            textures=settings.textures,
            max_texture_size=settings.max_texture_size,
            strict=settings.options.strict,
        )


@contextmanager
def _open_report(caller_report: Report | None) -> Iterator[Report]:
    """Yield a report with this call's warnings only, so that `strict` ignores those of earlier calls.

    Afterwards they are appended to `caller_report`, or issued as Python warnings if it is None.
    """
    call_report = replace(caller_report or Report(), warnings=[])
    try:
        yield call_report
    finally:
        if caller_report:
            caller_report.warnings += call_report.warnings
    if caller_report is None:
        for warning in call_report.warnings:
            warnings.warn(str(warning), stacklevel=4)
