"""Scanline rasterization with the 4x multisampling rules of Direct3D and Vulkan.

Vertices snap to 1/256 pixel, and samples on an edge follow the top-left rule. Each sample row is solved for
its first and last column, so a thin triangle costs time proportional to its length, not to its bounding box.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...kernels.arrays import Doubles, Floats, Integers
from .chunks import iter_run_chunks
from .vector_math import NEXT

SAMPLE_COUNT = 4
_SAMPLE_X = np.array([[3], [7], [1], [5]]) / 8
_SAMPLE_Y = np.array([[1], [3], [5], [7]]) / 8
_SUBPIXEL_COUNT = 256
_ROW_CHUNK_SIZE = 4096
_INACTIVE_EDGE_BIAS = 1e300
_ColumnArray = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Fragments:
    """One fragment for each pair of a triangle and a pixel that it overlaps."""

    triangle_indices: Integers
    """(n,)"""
    pixel_indices: Integers
    """(n,): `row * width + column`."""
    depths: Floats
    """(SAMPLE_COUNT, n): reversed depth, so greater is nearer. 0 marks an uncovered sample."""

    def __len__(self) -> int:
        return len(self.pixel_indices)

    def select_subset(self, indices: Integers) -> "Fragments":
        return Fragments(
            self.triangle_indices.take(indices),
            self.pixel_indices.take(indices),
            self.depths.take(indices, axis=1),
        )


def rasterize_triangles(
    screen_positions: Doubles, cull_signs: Doubles, width: int, height: int
) -> Iterator[Fragments]:
    """Yield chunks of fragments in triangle order.

    `screen_positions` is (3, corner, triangle): x and y in pixels from the top left, and depth.
    `cull_signs` is (triangle,): 1 keeps only clockwise triangles, -1 only counterclockwise ones, 0 both.
    """
    x, y = np.rint(screen_positions[:2] * _SUBPIXEL_COUNT) / _SUBPIXEL_COUNT
    areas = (x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0])
    # `top` and `bottom` count sample rows, which are evenly spaced at SAMPLE_COUNT per pixel.
    top, bottom = (
        np.ceil(y_bound * SAMPLE_COUNT - 0.5).clip(0, height * SAMPLE_COUNT)
        for y_bound in (y.min(axis=0), y.max(axis=0))
    )
    is_in_viewport = (top < bottom) & (x.max(axis=0) > 0) & (x.min(axis=0) < width)
    visible = np.flatnonzero(is_in_viewport & np.isfinite(areas) & (areas != 0) & (areas * cull_signs >= 0))
    x, y, depths, areas, top, bottom = (
        array.take(visible, axis=-1) for array in (x, y, screen_positions[2], areas, top, bottom)
    )

    edges, planes = _compute_edge_equations(x, y, areas), _compute_depth_planes(x, y, depths, areas)
    first_rows = top.astype(np.intp) // SAMPLE_COUNT
    row_counts = (bottom.astype(np.intp) - 1) // SAMPLE_COUNT - first_rows + 1
    for triangles, row_offsets in iter_run_chunks(row_counts, _ROW_CHUNK_SIZE):
        rows = first_rows.take(triangles) + row_offsets
        left, right = _compute_spans(edges.take(triangles, axis=-1), rows, width)
        sample_rows = rows * SAMPLE_COUNT + np.arange(SAMPLE_COUNT, dtype=np.float64)[:, None]
        is_covered = (
            (left < right) & (sample_rows >= top.take(triangles)) & (sample_rows < bottom.take(triangles))
        )
        spans = left.astype(np.int32), right.astype(np.int32) * is_covered
        yield from _fill_spans(visible.take(triangles), rows, *spans, planes.take(triangles, axis=-1), width)


def _compute_edge_equations(x: Doubles, y: Doubles, areas: Doubles) -> Doubles:
    """Return (5, edge, triangle): constant, dx, dy, left bias and right bias.

    An edge crosses `row` at `column = (constant + dx * row) / dy`. Triangles that share an edge get the same
    coefficients up to sign, and therefore bit-identical columns. An edge bounds only one side of a span; the
    bias excludes it from the minimum or maximum that computes the other side.
    """
    next_x, next_y = x[NEXT], y[NEXT]
    dy = next_y - y
    oriented_dy = dy * areas
    constant = x * next_y - next_x * y
    left_bias, right_bias = (
        (oriented_dy >= 0) * -_INACTIVE_EDGE_BIAS,
        (oriented_dy <= 0) * _INACTIVE_EDGE_BIAS,
    )
    return np.stack([constant, next_x - x, dy + (dy == 0), left_bias, right_bias])


def _compute_depth_planes(x: Doubles, y: Doubles, depths: Doubles, areas: Doubles) -> Doubles:
    """Return (3, triangle): the depth at the viewport's origin, and its derivatives in x and y."""
    (x1, x2), (y1, y2), (z1, z2) = (values[1:] - values[0] for values in (x, y, depths))
    dz_dx, dz_dy = (z1 * y2 - z2 * y1) / areas, (z2 * x1 - z1 * x2) / areas
    return np.stack([depths[0] - dz_dx * x[0] - dz_dy * y[0], dz_dx, dz_dy])


def _compute_spans(edges: Doubles, rows: Integers, width: int) -> tuple[Doubles, Doubles]:
    """Return the half-open column range [left, right) of each sample row, as two (SAMPLE_COUNT, n) arrays."""
    constant, dx, dy, left_bias, right_bias = edges[:, :, None]
    columns = (constant + dx * (rows + _SAMPLE_Y)) / dy
    left, right = (columns + left_bias).max(axis=0), (columns + right_bias).min(axis=0)
    return np.ceil(left - _SAMPLE_X).clip(0, width), np.ceil(right - _SAMPLE_X).clip(0, width)


def _fill_spans(
    triangle_indices: Integers,
    rows: Integers,
    left: _ColumnArray,
    right: _ColumnArray,
    depth_planes: Doubles,
    width: int,
) -> Iterator[Fragments]:
    first_columns = (left + (right == 0) * np.int32(width)).min(axis=0)
    span_lengths = np.maximum(right.max(axis=0) - first_columns, 0).astype(np.intp)
    origin_depths, dz_dx, dz_dy = depth_planes
    first_depths = origin_depths + dz_dx * (first_columns + _SAMPLE_X) + dz_dy * (rows + _SAMPLE_Y)
    first_pixels = rows * width + first_columns
    left, right = left - first_columns, right - first_columns
    for spans, offsets in iter_run_chunks(span_lengths):
        depths = (first_depths.take(spans, axis=1) + dz_dx.take(spans) * offsets).astype(np.float32)
        offsets_int32 = offsets.astype(np.int32)
        depths *= (left.take(spans, axis=1) <= offsets_int32) & (offsets_int32 < right.take(spans, axis=1))
        yield Fragments(triangle_indices.take(spans), first_pixels.take(spans) + offsets, depths)
