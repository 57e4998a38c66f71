"""One mesh as a self-contained object: the view that `Scene.meshes` returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar, overload

from ..kernels.arrays import Floats, Indices
from .geometry import MorphDeltas
from .material import Material
from .space import Space

View = TypeVar("View")


@dataclass(frozen=True)
class Submesh:
    """A range of a mesh's indices with one material."""

    first_index: int
    index_count: int
    material: Material

    @property
    def span(self) -> slice:
        return slice(self.first_index, self.first_index + self.index_count)


IndexCallback = Callable[[Indices, tuple[Submesh, ...], Space], None]
"""Receives a mesh's indices before its vertices are parsed, and so before their range is validated."""


@dataclass(frozen=True, eq=False)
class Instances:
    names: tuple[str, ...]
    matrices: Floats
    """(n, 4, 4) world matrices for column vectors: the translation is the last column."""


@dataclass(frozen=True, eq=False)
class Morph:
    """A morph target: the (n, 3) offsets that it adds at weight 1, before skinning."""

    name: str
    position: Floats
    normal: Floats
    weight: float = 0.0
    """The default weight, used when no track sets it."""

    @property
    def deltas(self) -> MorphDeltas:
        return MorphDeltas(self.position, self.normal)


@dataclass(frozen=True, eq=False)
class Mesh:
    name: str
    attributes: Mapping[str, Floats]
    """(vertex_count, width) float32 by name, `joints` included. 'position' is always present."""
    indices: Indices
    """Three per triangle."""
    submeshes: tuple[Submesh, ...]
    """Non-empty ranges that cover `indices` in order."""
    instances: Instances | None = None
    """None if the vertices are in world space and the mesh is drawn once."""
    morphs: tuple[Morph, ...] = ()

    @property
    def vertex_count(self) -> int:
        return len(self.attributes["position"])

    @property
    def triangle_count(self) -> int:
        return len(self.indices) // 3


class ViewSequence(Sequence[View]):
    """A read-only sequence that creates the view of a table row on access."""

    def __init__(self, row_count: int, create_view: Callable[[int], View]) -> None:
        self._rows, self._create_view = range(row_count), create_view

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> View: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[View, ...]: ...
    def __getitem__(self, index: int | slice) -> View | tuple[View, ...]:
        if isinstance(index, slice):
            return tuple(map(self._create_view, self._rows[index]))
        return self._create_view(self._rows[index])
