"""Distinguish mesh JSON, valid or not, from the other JSON files in an input directory."""

import json
import os
import re
from pathlib import Path

from ..core.diagnostics import MeshpackError
from ..core.filesystem import read_file
from ..core.project_files import SCENE_FILE_SUFFIX

_MESH_ARRAY_KEY = re.compile(r"""(vertices|indices)["'”’]?\s*:\s*\[""", re.IGNORECASE)  # noqa: RUF001
_FIRST_VERTEX = re.compile(r'\s*\{\s*"[^"]*"\s*:\s*\{[^{}]*"vertices"\s*:\s*\[\s*\{[^{}]*"position"')
_PLACEHOLDER = re.compile(r"[\s\0]*\Z|version \S*git-lfs")
"""The content of a file that was never written, or never fetched from Git LFS."""
_EMPTY_OBJECT = re.compile(r"\s*\{\s*\}\s*")
_PREFIX_BYTES = 1 << 16


def is_unrelated_json(path: Path, was_mesh_json: bool) -> bool:
    """Return whether `path` is evidently not mesh JSON. An unreadable, empty or truncated file may be.

    `was_mesh_json` is whether an earlier build packed this file.
    """
    try:
        if path.is_file():
            with path.open("rb") as file:
                if _FIRST_VERTEX.match(_decode_text(file.read(_PREFIX_BYTES))):
                    return False
        text = _decode_text(read_file(path))
    except (OSError, MeshpackError):
        return False
    if _EMPTY_OBJECT.fullmatch(text):  # The mesh JSON of a hierarchy without meshes.
        return not os.path.lexists(path.with_suffix(SCENE_FILE_SUFFIX))
    is_incomplete = _PLACEHOLDER.match(text) or text.count("{") > text.count("}")
    if not (was_mesh_json or is_incomplete or _MESH_ARRAY_KEY.search(text)):
        return True
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return False
    is_scene_file = path.name.lower().endswith(SCENE_FILE_SUFFIX) and isinstance(document, dict)
    return (is_scene_file and isinstance(document.get("nodes"), list)) or not _contains_meshes(document)


def _decode_text(data: bytes) -> str:
    return data.decode(json.detect_encoding(data), "replace")


def _contains_meshes(document: object) -> bool:
    """Tolerate one mistake: a missing mesh name, or one misspelled key."""
    if isinstance(document, dict):
        children = list(document.values())
    else:
        children = document if isinstance(document, list) else []
    return _count_mesh_keys(document) == 3 or any(_count_mesh_keys(child) >= 2 for child in children)


def _count_mesh_keys(value: object) -> int:
    """Return how many of 'vertices', 'indices' and a vertex's 'position' are present in `value`."""
    if not isinstance(value, dict):
        return 0
    arrays = {key.lower(): member for key, member in value.items() if isinstance(member, list)}
    has_position = any(
        array and isinstance(array[0], dict) and "position" in array[0] for array in arrays.values()
    )
    return ("vertices" in arrays) + ("indices" in arrays) + has_position
