"""Levels of detail and meshlets, in the record formats of an .mpk file."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..kernels.arrays import Indices, Integers
from ..kernels.segments import expand_ranges
from .mpk import Records

MAX_MESHLET_VERTICES = 64
MAX_MESHLET_TRIANGLES = 124


@dataclass(frozen=True, eq=False)
class LodTable:
    """Levels 1 and above. Level 0 is `Packed.draw_records`."""

    mesh_records: Records
    """MLOD records, one per mesh."""
    level_records: Records
    """LODS records, by mesh and then by level."""
    draw_records: Records
    """LDRW records, by level record."""
    indices: NDArray[np.uint16] | NDArray[np.uint32]
    """The index buffer of `draw_records`, in the dtype of `Packed.indices`."""

    @cached_property
    def levels(self) -> Integers:
        """The level of each of `level_records`."""
        counts = self.mesh_records["lod_count"].astype(np.intp)
        return expand_ranges(np.ones(len(counts), np.intp), counts)

    @property
    def max_level(self) -> int:
        return int(self.mesh_records["lod_count"].max(initial=0))


@dataclass(frozen=True, eq=False)
class MeshletTable:
    ranges: Records
    """MLRG records: one per draw of level 0, then one per draw of `LodTable`."""
    records: Records
    """MLET records."""
    vertices: Indices
    """Indices into the vertex buffer, with no base vertex to add."""
    triangles: Indices
    """One word per triangle: its low three bytes are indices into the vertices of its meshlet."""
