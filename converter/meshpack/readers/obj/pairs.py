"""Assigns IDs to (point, key) pairs, where the key is a mesh index or a smoothing group."""

import numpy as np

from ...kernels.arrays import Indices
from .lines import Int32Array


def assign_pair_ids(points: Indices, point_count: int, keys: Int32Array) -> tuple[Indices, int]:
    """Return an ID for each (point, key) pair and an exclusive upper bound. Equal pairs have equal IDs.

    Most points occur with one key. One pair per point therefore uses the point index as its ID,
    and only the remaining pairs are sorted.
    """
    primary_keys = np.empty(point_count, keys.dtype)
    primary_keys[points] = keys
    secondary_rows = (primary_keys.take(points) != keys).nonzero()[0]
    if not len(secondary_rows):
        return points, point_count
    packed_pairs = points[secondary_rows].astype(np.int64) << 32 | keys[secondary_rows]
    unique_pairs, inverse_indices = np.unique(packed_pairs, return_inverse=True)
    pair_ids = points.copy()
    pair_ids[secondary_rows] = point_count + inverse_indices
    return pair_ids, point_count + len(unique_pairs)
