"""Loads an FBX, USD, Alembic, PLY or STL file into an empty scene, with Blender's importer for it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import bpy

from meshpack.core.diagnostics import MeshpackError
from meshpack.core.project_files import USD_EXTENSIONS

from .blend_file import format_operator_error
from .external_files.data_blocks import list_image_paths, list_usd_layers


@dataclass(frozen=True)
class _Importer:
    format_name: str
    operator: str
    """The name of an operator in `bpy.ops.wm`."""
    arguments: Mapping[str, object] = field(default_factory=dict)
    min_version: tuple[int, int] = (4, 2)


# Earlier versions reject most FBX files, and ignore a USD stage's `metersPerUnit`.
_IMPORTERS = {
    ".fbx": _Importer("FBX", "fbx_import", min_version=(4, 5)),
    **dict.fromkeys(USD_EXTENSIONS, _Importer("USD", "usd_import", {"validate_meshes": True}, (4, 5))),
    ".abc": _Importer("Alembic", "alembic_import", {"validate_meshes": True, "as_background_job": False}),
    ".ply": _Importer("PLY", "ply_import"),
    ".stl": _Importer("STL", "stl_import"),
}


def has_importer(path: Path) -> bool:
    return path.suffix.lower() in _IMPORTERS


def import_file(path: Path, dependencies: list[Path]) -> None:
    """Replace the open file with the contents of `path`, and append its other layers to `dependencies`."""
    importer = _IMPORTERS[path.suffix.lower()]
    _check_version(importer)
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    if importer.format_name == "USD":
        dependencies += list_usd_layers(path)
    _run_importer(importer, path)
    _relocate_missing_images(path.parent, dependencies)
    if importer.format_name == "FBX":
        _fit_frame_range()


def _check_version(importer: _Importer) -> None:
    if bpy.app.version[:2] < importer.min_version:
        required = ".".join(map(str, importer.min_version))
        cause = f"Blender {bpy.app.version_string} cannot import {importer.format_name} correctly"
        raise MeshpackError(
            cause, f"Use Blender {required} or later (--blender PATH)", code="blender-too-old"
        )


def _run_importer(importer: _Importer, path: Path) -> None:
    remedy = f"Check that it is a complete {importer.format_name} file, or export it again"
    if importer.operator not in dir(bpy.ops.wm):
        cause = f"this build of Blender has no {importer.format_name} importer"
        raise MeshpackError(cause, "Use a build from blender.org (--blender PATH)", code="missing-dependency")
    try:
        getattr(bpy.ops.wm, importer.operator)(filepath=str(path), **importer.arguments)
        reason = "" if bpy.data.objects else "it has no objects"
    except RuntimeError as error:
        reason = format_operator_error(error)
    if reason:
        raise MeshpackError(f"Blender cannot import the file: {reason}", remedy, code="import-failed")


def _relocate_missing_images(directory: Path, dependencies: list[Path]) -> None:
    """A downloaded file has the paths of its author's machine, and its images in a neighboring directory."""
    missing_images = [
        (image, paths[0])
        for image in bpy.data.images
        if (paths := list_image_paths(image)) and not paths[0].is_file()
    ]
    if not missing_images:
        return
    candidates = [*sorted(directory.glob("*")), *sorted(directory.glob("*/*"))]
    candidates += sorted(directory.glob("../[Tt]extures/*"))
    paths_by_name = {path.name.casefold(): path for path in reversed(candidates)}
    for image, missing_path in missing_images:
        if (found_path := paths_by_name.get(missing_path.name.casefold())) and found_path.is_file():
            image.filepath = str(found_path)
        else:  # The build is repeated if the image is added beside the file.
            dependencies.append(directory / missing_path.name)


def _fit_frame_range() -> None:
    """The FBX importer leaves the default range of frames 1 to 250, which would truncate the clip 'Scene'."""
    assert bpy.context.scene
    if ranges := [(action.frame_range.x, action.frame_range.y) for action in bpy.data.actions]:
        bpy.context.scene.frame_start = math.floor(min(start for start, _ in ranges))
        bpy.context.scene.frame_end = math.ceil(max(end for _, end in ranges))
