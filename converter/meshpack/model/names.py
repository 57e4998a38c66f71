"""Allocation and ordering of unique names."""

from collections.abc import Iterable, Sequence


class NameAllocator:
    """Makes names unique in Blender's style: Cube, Cube.001, Cube.002."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._last_suffix = dict.fromkeys(reserved, 0)

    def claim(self, requested: str) -> str:
        name = requested
        while name in self._last_suffix:
            self._last_suffix[requested] += 1
            name = f"{requested}.{self._last_suffix[requested]:03}"
        self._last_suffix[name] = 0
        return name


def argsort_keys(keys: Sequence[str]) -> list[int]:
    """Return the stable sort order of `keys`, by name and then by numeric suffix: Rock#2 precedes Rock#10."""
    sort_keys = [(key.partition("#")[0], len(key), key) for key in keys]
    return sorted(range(len(keys)), key=sort_keys.__getitem__)
