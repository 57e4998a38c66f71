"""The input formats, by file extension. A reader, and NumPy with it, is imported when it is first called."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from ..core.diagnostics import Diagnostics, MeshpackError
from ..core.filesystem import prefetch_file
from ..core.options import Options, get_option_names
from ..core.project_files import USD_EXTENSIONS

if TYPE_CHECKING:
    from ..model.mesh import IndexCallback
    from ..model.packed import Packed
    from ..model.scene import Scene


@dataclass(frozen=True)
class ReaderArguments:
    path: Path
    options: Options
    diagnostics: Diagnostics
    dependencies: list[Path]
    """The reader appends every other file that it reads or searches for."""
    check_referenced_path: Callable[[Path], None]
    """Raises for a referenced file that the reader must not open, because it is outside the asset root."""
    on_indices: "IndexCallback | None" = None
    """A reader may call this with a mesh's indices before it has read the vertices."""


@dataclass(frozen=True)
class InputFormat:
    extension: str
    read: "Callable[[ReaderArguments], Scene | Packed]"
    is_packed: bool = False
    """Whether `read` returns a `Packed`. Such a file is a build's output, not its source."""
    uses_asset_root: bool = True
    """Whether the images that the file references must be under the asset root."""
    option_names: frozenset[str] = frozenset()
    """The options that `read` uses."""
    uses_blender: bool = False
    """Whether a Blender process reads the file."""


def _read_blend(arguments: ReaderArguments) -> "Scene":
    from .blend import read_blend

    return read_blend(arguments.path, arguments.options, arguments.diagnostics, arguments.dependencies)


def _read_with_importer(arguments: ReaderArguments) -> "Scene":
    """Every dependency is checked, because a bake copies images that no material references afterwards."""
    first_dependency = len(arguments.dependencies)
    scene = _read_blend(arguments)
    for path in filter(os.path.exists, arguments.dependencies[first_dependency:]):
        if path != arguments.path.absolute():
            arguments.check_referenced_path(path)
    return scene


def _read_mesh_json(arguments: ReaderArguments) -> "Scene":
    from .mesh_json import read_mesh_json

    return read_mesh_json(arguments.path, arguments.diagnostics, arguments.dependencies, arguments.on_indices)


def _read_obj(arguments: ReaderArguments) -> "Scene":
    from .obj import read_obj

    return read_obj(arguments.path, arguments.diagnostics, arguments.dependencies)


def _read_gltf(arguments: ReaderArguments) -> "Scene":
    from .gltf import read_gltf

    return read_gltf(
        arguments.path,
        arguments.options,
        arguments.diagnostics,
        arguments.dependencies,
        arguments.check_referenced_path,
        arguments.on_indices,
    )


def _read_mpk(arguments: ReaderArguments) -> "Packed":
    from .mpk import read_mpk

    return read_mpk(arguments.path)


_BLEND_OPTIONS = get_option_names("scene", "vertices", "blender")
_IMPORTER_OPTIONS = _BLEND_OPTIONS - {"scripts"} | {"asset_root"}
_GLTF_OPTIONS = frozenset(
    ("scene", "transforms", "normals", "colors", "animation", "influences", "layout", "asset_root")
)

BLEND = InputFormat(
    ".blend", _read_blend, uses_asset_root=False, option_names=_BLEND_OPTIONS, uses_blender=True
)
MESH_JSON = InputFormat(".json", _read_mesh_json)
OBJ = InputFormat(".obj", _read_obj)
GLB = InputFormat(".glb", _read_gltf, option_names=_GLTF_OPTIONS)
GLTF = InputFormat(".gltf", _read_gltf, option_names=_GLTF_OPTIONS)
MPK = InputFormat(".mpk", _read_mpk, is_packed=True)

_IMPORTED_FORMATS = [
    InputFormat(extension, _read_with_importer, option_names=_IMPORTER_OPTIONS, uses_blender=True)
    for extension in (".fbx", *USD_EXTENSIONS, ".abc", ".ply", ".stl")
]

INPUT_FORMATS = {
    input_format.extension: input_format
    for input_format in (BLEND, MESH_JSON, OBJ, GLB, GLTF, *_IMPORTED_FORMATS, MPK)
}
SOURCE_EXTENSIONS = tuple(key for key, input_format in INPUT_FORMATS.items() if not input_format.is_packed)
"""The extensions that a directory build searches for, in order of precedence."""


def get_input_format(path: PurePath) -> InputFormat:
    if path.suffix.lower() not in INPUT_FORMATS:
        cause = f"unsupported file extension '{path.suffix}': expected one of {', '.join(INPUT_FORMATS)}"
        remedy = "Convert the file to one of these formats"
        raise MeshpackError(cause, remedy, file=path, code="unsupported-input-format")
    return INPUT_FORMATS[path.suffix.lower()]


def prefetch_input(path: Path, options: Options) -> AbstractContextManager[None]:
    """Start to read `path`, or start Blender, so that this overlaps the import of NumPy and of the reader."""
    if not (input_format := INPUT_FORMATS.get(path.suffix.lower())):
        return nullcontext()
    if not input_format.uses_blender:
        return prefetch_file(path)
    from .blend import prestart_blender

    return prestart_blender(options)


def is_packed_file(path: PurePath) -> bool:
    input_format = INPUT_FORMATS.get(path.suffix.lower())
    return bool(input_format and input_format.is_packed)
