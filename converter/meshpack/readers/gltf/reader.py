"""The entry point of the reader."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from ...core.diagnostics import Diagnostics
from ...core.options import Options
from ...model.mesh import IndexCallback
from ...model.scene import Scene
from ...model.space import BLENDER
from ...transforms.convert_space import convert_space
from .accessors import AccessorReader
from .document import Document
from .library import read_mesh_library
from .nodes import read_node_forest


def read_gltf(
    path: Path,
    options: Options,
    diagnostics: Diagnostics,
    dependencies: list[Path],
    check_referenced_path: Callable[[Path], None],
    on_indices: IndexCallback | None = None,
) -> Scene:
    """Return the scene that `options` selects, in Blender's space, as for a .blend file.

    An external buffer is passed to `check_referenced_path` before it is read, and is appended to
    `dependencies`.
    """
    warning_start = len(diagnostics.warnings)
    try:
        # Every result that can overflow is checked afterwards.
        with np.errstate(over="ignore", invalid="ignore"):
            document = Document(path, diagnostics, dependencies, check_referenced_path)
            return convert_space(_read_scene(document, options, on_indices), BLENDER)
    finally:
        warnings = dict.fromkeys(diagnostics.warnings[warning_start:])
        diagnostics.warnings[warning_start:] = [warning.with_default_file(path) for warning in warnings]


def _read_scene(document: Document, options: Options, on_indices: IndexCallback | None) -> Scene:
    accessors = AccessorReader(document)
    forest = read_node_forest(document, accessors, options.scene)
    library = read_mesh_library(document, accessors, forest, options, on_indices)
    from .scene import build_scene  # This import overlaps the work that `on_indices` has started.

    return build_scene(document, accessors, forest, library, options)
