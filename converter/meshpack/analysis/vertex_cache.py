"""Simulation of the GPU's post-transform vertex cache."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from ..model.packed import Packed

CACHE_SIZE = 16


@dataclass(frozen=True)
class CacheEfficiency:
    acmr: float
    """Average cache miss ratio: transformed vertices per triangle, from about 0.5 to 3."""
    atvr: float
    """Average transformed vertex ratio: transformed vertices per vertex, 1 at best."""


def compute_cache_efficiency(packed: Packed) -> CacheEfficiency:
    if not packed.triangle_count:
        return CacheEfficiency(0.0, 0.0)
    miss_count = sum(count_cache_misses(packed.indices[draw.span]) for draw in packed.draws)
    return CacheEfficiency(miss_count / packed.triangle_count, miss_count / packed.vertex_count)


def count_cache_misses(indices: NDArray[Any]) -> int:
    """Simulate an initially empty FIFO cache. Each step depends on the previous one, so it is a loop."""
    vertex_count = int(indices.max()) + 1
    is_dense = vertex_count < 8 * len(indices)
    eviction_times: Any = [0] * vertex_count if is_dense else dict.fromkeys(indices.data, 0)
    miss_count = 0
    for index in indices.data:
        if eviction_times[index] <= miss_count:
            miss_count += 1
            eviction_times[index] = miss_count + CACHE_SIZE
    return miss_count
