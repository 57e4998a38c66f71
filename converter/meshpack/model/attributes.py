"""Vertex attribute names, their widths and their canonical order."""

import re
from collections.abc import Iterable
from functools import cache

WIDTHS = {"position": 3, "normal": 3, "tangent": 4, "uv": 2, "color": 4, "joints": 4, "weights": 4}
SKIN_SETS = {"joints": "weights", "joints1": "weights1"}
"""The weight attribute of each joint attribute."""
CUSTOM = "_"
"""The prefix, and the semantic, of a custom attribute."""
MAX_CUSTOM_WIDTH = 4

_NAME = re.compile(
    r"(position|normal|tangent)|(uv|color)([1-9][0-9]?)?|(joints|weights)1?|(_)[^\0\ud800-\udfff]*"
)
_SEMANTIC_ORDER = (*WIDTHS, CUSTOM)


@cache
def get_semantic(name: str) -> str | None:
    """Return 'uv' for 'uv' and 'uv1', CUSTOM for '_heat', and None for an invalid name."""
    match = _NAME.fullmatch(name)
    return match and (match[1] or match[2] or match[4] or match[5])


def format_set_name(semantic: str, set_index: int) -> str:
    """Return 'uv', 'uv1', 'uv2' and so on."""
    return f"{semantic}{set_index or ''}"


def sort_attributes(names: Iterable[str]) -> list[str]:
    """Sort by semantic, then by set index; custom attributes come last, alphabetically."""

    def get_sort_key(name: str) -> tuple[int, int, str]:
        semantic = get_semantic(name)
        return _SEMANTIC_ORDER.index(semantic), 0 if semantic == CUSTOM else len(name), name

    return sorted(names, key=get_sort_key)


def get_default_value(name: str, width: int) -> tuple[float, ...]:
    """Return the value for a mesh without the attribute: white, full weight on joint 0, or zero."""
    if get_semantic(name) == "color":
        return (1.0,) * width
    return (1.0, 0.0, 0.0, 0.0) if name == "weights" else (0.0,) * width
