"""Packing of chart rectangles into a square page, at the largest common texel density that fits."""

from dataclasses import dataclass

import numpy as np

from meshpack.kernels.arrays import Doubles, Integers

_MIN_PADDING, _MAX_PADDING = 2, 8
_PADDING_FRACTION = 1 / 16
"""The padding relative to the side of an average chart. More padding keeps more mip levels free of seams."""
_MIN_CHART_SIZE = 2
_SEARCH_STEP_COUNT = 12


@dataclass(frozen=True, eq=False)
class PageLayout:
    page_size: int
    padding: int
    """The texels on every side of a chart that repeat its edge."""
    origins: Integers
    """(chart_count, 2) texel coordinates, without the padding."""
    sizes: Integers
    """(chart_count, 2) texel counts, without the padding."""


def pack_charts(chart_sizes: Doubles, page_size: int) -> PageLayout:
    """`page_size` is doubled while the charts, at their minimum size, would cover more than half the page."""
    while 2 * len(chart_sizes) * (_MIN_CHART_SIZE + 2 * _MIN_PADDING) ** 2 > page_size**2:
        page_size *= 2
    padding = int(
        np.clip(_PADDING_FRACTION * page_size / np.sqrt(len(chart_sizes)), _MIN_PADDING, _MAX_PADDING)
    )
    layout = _pack_shelves(chart_sizes, 0.0, page_size, padding)
    assert layout
    if not chart_sizes.any():
        return layout
    low, high = 0.0, page_size / max(chart_sizes.max(), np.sqrt(chart_sizes.prod(axis=1).sum()))
    for _ in range(_SEARCH_STEP_COUNT):
        density = (low + high) / 2
        if candidate := _pack_shelves(chart_sizes, density, page_size, padding):
            layout, low = candidate, density
        else:
            high = density
    return layout


def _pack_shelves(chart_sizes: Doubles, density: float, page_size: int, padding: int) -> PageLayout | None:
    """Fill rows with charts in order of decreasing height. Return None if they exceed the page."""
    sizes = np.maximum(np.rint(chart_sizes * density).astype(np.intp), _MIN_CHART_SIZE)
    order = np.argsort(-sizes[:, 1], kind="stable")
    widths, heights = (sizes[order] + 2 * padding).T
    ends, origins = widths.cumsum(), np.empty_like(sizes)
    starts = ends - widths
    first, bottom = 0, 0
    while first < len(order):
        last = int(ends.searchsorted(starts[first] + page_size, "right"))
        if last == first or bottom + heights[first] > page_size:
            return None
        shelf = order[first:last]
        origins[shelf, 0], origins[shelf, 1] = starts[first:last] - starts[first], bottom
        first, bottom = last, bottom + heights[first]
    return PageLayout(page_size, padding, origins + padding, sizes)
