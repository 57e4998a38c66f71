"""The rules for interchange files, which are often exported copies of another source in the directory."""

import os
from collections.abc import Sequence

from ..core.diagnostics import Diagnostic
from ..readers.registry import GLB, SOURCE_EXTENSIONS
from .discovery import SourceFile

_INTERCHANGE_EXTENSIONS = SOURCE_EXTENSIONS[SOURCE_EXTENSIONS.index(GLB.extension) :]
"""In order of decreasing precedence. All of them yield to .blend, JSON and OBJ."""

_UNUSABLE_SOURCE_CODES = frozenset(
    (
        *("blender-not-found", "blender-too-old", "import-failed", "missing-dependency"),
        *("gltf-unsupported-extension", "gltf-unsupported-uri", "gltf-unsupported-version"),
        *("file-outside-asset-root", "image-outside-asset-root"),
        *("no-triangles", "nothing-to-export", "raw-drops-animation", "unknown-attribute-width"),
        *("unknown-collection", "unknown-scene", "unknown-view-layer"),
    )
)
"""The errors of a file that is not damaged, but that this installation or these settings cannot pack."""


def get_rank(path: str) -> int:
    """Return 0 for a .blend, JSON or OBJ file, and more for a format of lower precedence."""
    extension = os.path.splitext(path)[1].lower()
    return _INTERCHANGE_EXTENSIONS.index(extension) + 1 if extension in _INTERCHANGE_EXTENSIONS else 0


def is_optional(source: SourceFile) -> bool:
    """Return whether a build may skip `source`: an interchange file that it found in a directory."""
    return not source.is_explicit and get_rank(source.name) > 0


def split_superseded(sources: Sequence[SourceFile]) -> tuple[list[SourceFile], list[SourceFile]]:
    """Split the `sources` of one output into those that claim it, and the optional ones that yield it."""
    claiming = [source for source in sources if not is_optional(source)]
    claiming = claiming or [min(sources, key=lambda source: get_rank(source.name))]
    return claiming, [source for source in sources if source not in claiming]


def is_unusable_source(source: SourceFile, errors: Sequence[Diagnostic]) -> bool:
    """Return whether `errors` only show that an optional `source` cannot be packed in this build."""
    return is_optional(source) and all(error.code in _UNUSABLE_SOURCE_CODES for error in errors)
