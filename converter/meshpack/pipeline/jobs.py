"""The single-file commands, from flags to committed outputs. `flags` maps option names to values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.diagnostics import UsageError, attach_error_path
from ..core.filesystem import read_file
from ..core.options import Group
from ..core.progress import report_stage
from ..core.report import Report
from ..model.layout import Layout, parse_layout
from ..model.packed import Packed
from ..readers.registry import is_packed_file
from .config import Configuration, check_settings, resolve_settings
from .load import load_and_pack, load_export_source, load_level, load_packed, load_scene
from .outputs import Output, check_output_path, enforce_strict, get_raw_paths

if TYPE_CHECKING:
    from ..analysis.file_sizes import FileSizes


def export_file(
    source: Path, output: Path, flags: Mapping[str, Any], report: Report, per_object: bool = False
) -> None:
    from .convert import check_export_path, save_export

    options = resolve_settings(source, flags, report).options
    check_export_path(output, per_object)
    scene = load_export_source(source, options, report)
    with attach_error_path(source):
        save_export(scene, output, options, report, per_object, can_encode_textures=True)


def pack_file(
    source: Path,
    output: Path,
    configuration: Configuration,
    report: Report,
    create_depfile: Callable[[Sequence[Path]], Output] | None = None,
) -> None:
    """`create_depfile` receives the output paths, without the textures, once `report.inputs` is complete."""
    settings = configuration.resolve_settings(source)
    report.inputs += configuration.files_read
    check_settings(settings)
    # An .mpk extension is an explicit argument, so it overrides `raw` in meshpack.toml.
    raw = settings.raw and (configuration.has_flag("raw") or not is_packed_file(output))
    targets = get_raw_paths(output) if raw else (output,)
    if not raw:
        check_output_path(output, ".mpk")
    packed = load_and_pack(source, settings.options, report)
    from .packed_output import save_with_textures

    with attach_error_path(source):
        save_with_textures(
            packed,
            output,
            report,
            raw=raw,
            textures=settings.textures,
            max_texture_size=settings.max_texture_size,
            strict=settings.options.strict,
            create_extra_outputs=lambda: [create_depfile(targets)] if create_depfile else [],
        )
    report.notes.append(f"{', '.join(map(str, targets))}: {packed.summary}")


def unpack_file(
    source: Path,
    output: Path,
    flags: Mapping[str, Any],
    report: Report,
    clip: str | None = None,
    time: float = 0,
    level: int = 0,
    clip_library: Path | None = None,
) -> None:
    """Write a level of detail as mesh JSON; with `clip`, its static pose at `time` seconds."""
    from .convert import check_export_path, save_scene

    if output.suffix.lower() != ".json":
        cause = f"unsupported output extension '{output.suffix}': expected .json"
        raise UsageError(cause, "Change the extension", file=output, code="unsupported-output-format")
    # An .mpk file is the result of a configuration, so only explicit flags convert it again.
    config_groups: tuple[Group, ...] | None = ("diagnostics", "assets") if is_packed_file(source) else None
    if clip is not None or clip_library is not None:  # A glTF or .blend file has a rig only with this option.
        flags = {**flags, "animation": True}
    options = resolve_settings(source, flags, report, config_groups).options
    check_export_path(output)
    scene = load_level(source, options, report, level) if level else load_scene(source, options, report)
    with attach_error_path(source):
        if clip_library is not None:
            from .clip_library import bind_clip_library

            scene = replace(scene, rig=bind_clip_library(scene, clip_library, options, report))
        if clip is not None:
            from ..transforms.pose import pose_scene
            from ..transforms.root_motion import extract_root_motion

            scene = pose_scene(extract_root_motion(scene, options.root_motion, report), clip, time)
            options = replace(options, root_motion="")
        report.notes.append(f"{output}: {save_scene(scene, output, options, report).summary}")


def inspect_file(source: Path, flags: Mapping[str, Any], report: Report) -> tuple[Packed, "FileSizes"]:
    """Return the contents and section sizes of an .mpk file, or of the file that `pack` would write."""
    from ..analysis.file_sizes import measure_file_sizes
    from ..readers.mpk import parse_mpk
    from ..writers.mpk import serialize_mpk

    options = resolve_settings(source, flags, report).options
    with attach_error_path(source):
        if is_packed_file(source):
            with report_stage(f"Reading {source.name}"):
                data = read_file(source)
                packed = parse_mpk(data, source.parent)
        else:
            packed = load_and_pack(source, options, report, uses_images=False)
            data = b"".join(serialize_mpk(packed))
    enforce_strict(report, options.strict)
    return packed, measure_file_sizes(data)


def resolve_layout(source: Path | None, flags: Mapping[str, Any], report: Report) -> Layout:
    """Return the vertex layout of `source`; without one, the layout that the flags or meshpack.toml set."""
    if source is None:
        layout = resolve_settings(None, flags, report).options.layout.strip()
        if not layout:
            cause, remedy = "no vertex layout is specified", "Pass an input file or --layout"
            raise UsageError(cause, remedy, code="missing-layout")
        return parse_layout(layout)
    if flags.get("layout", "").strip() and is_packed_file(source):
        cause = "--layout does not apply to a file that is already packed"
        raise UsageError(cause, "Pass either the file or --layout", file=source, code="already-packed")
    flags = {**flags, "optimize": False, "lods": 0, "meshlets": False}
    options = resolve_settings(source, flags, report).options
    packed = load_packed(source, options, report, uses_images=False)
    enforce_strict(report, options.strict)
    return packed.layout
