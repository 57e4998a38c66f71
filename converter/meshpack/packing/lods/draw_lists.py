"""Draws with absolute indices: the form in which levels and meshlets are built."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...kernels.arrays import Indices, Integers
from ...kernels.segments import compute_offsets, gather_ranges, offset_indices
from ...model.mpk import Records


@dataclass(frozen=True, eq=False)
class IndexedDraws:
    records: Records
    """DRAW records. `first_index` is not used."""
    indices: Indices
    """The indices of every record, concatenated, with `base_vertex` added."""

    @classmethod
    def from_buffer(cls, records: Records, index_buffer: NDArray[Any]) -> "IndexedDraws":
        counts = records["index_count"].astype(np.intp)
        indices = gather_ranges(index_buffer, records["first_index"].astype(np.intp), counts)
        bases = records["base_vertex"].astype(np.intp)
        return cls(records, offset_indices(np.asarray(indices, np.uint32), compute_offsets(counts), bases))

    @cached_property
    def offsets(self) -> Integers:
        return compute_offsets(self.records["index_count"])

    def select_draws(self, rows: Integers) -> "IndexedDraws":
        starts = self.offsets[rows]
        counts = self.offsets[rows + 1] - starts
        return IndexedDraws(self.records[rows], gather_ranges(self.indices, starts, counts))

    def build_buffer(self, dtype: np.dtype[Any]) -> tuple[Records, NDArray[Any]]:
        """Return the records with `first_index` assigned, and their index buffer."""
        records = self.records.copy()
        records["first_index"] = self.offsets[:-1]
        indices = offset_indices(self.indices, self.offsets, -records["base_vertex"].astype(np.intp))
        return records, indices.astype(dtype, copy=False)


def concatenate_draws(draw_lists: list[IndexedDraws]) -> IndexedDraws:
    return IndexedDraws(
        np.concatenate([draws.records for draws in draw_lists]),
        np.concatenate([draws.indices for draws in draw_lists]),
    )
