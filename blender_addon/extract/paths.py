"""Conversion of the paths that Blender stores to absolute paths of this system."""

import os
from pathlib import Path
from types import ModuleType

import bpy

RELATIVE_PREFIX = "//"


def resolve_path(path: str, library: bpy.types.Library | None = None) -> Path:
    """Resolve `path`, which is stored in `library` or, by default, in the open .blend file."""
    blend_path = make_absolute(library.filepath, bpy.data.filepath) if library else bpy.data.filepath
    return Path(make_absolute(path, blend_path))


def make_absolute(path: str, blend_path: str, path_module: ModuleType = os.path) -> str:
    r"""Apply Blender's rules: '//' is the directory of `blend_path`, both separators work, '..' is lexical.

    The prefix is tested before separators are converted, because a UNC path (\\server\share) is absolute.
    """
    converted = path.replace("\\", "/")
    if path.startswith(RELATIVE_PREFIX):
        converted = path_module.join(path_module.dirname(blend_path), converted.lstrip("/"))
    return str(path_module.abspath(converted))
