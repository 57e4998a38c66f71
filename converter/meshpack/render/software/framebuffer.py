"""Vectorized depth testing and blending. Results equal those of processing fragments sequentially."""

import numpy as np

from ...kernels.arrays import Floats, Integers, Mask
from .rasterizer import SAMPLE_COUNT, Fragments

NO_TRIANGLE = -1
_CLEAR_DEPTH = np.finfo(np.float32).tiny


class Framebuffer:
    def __init__(self, pixel_count: int) -> None:
        self.depths = np.full((SAMPLE_COUNT, pixel_count), _CLEAR_DEPTH, np.float32)
        self.triangle_indices = np.full((SAMPLE_COUNT, pixel_count), NO_TRIANGLE, np.int32)
        """The visibility buffer: the unblended triangle that is visible at each sample."""
        self.colors = np.empty((3, SAMPLE_COUNT, pixel_count), np.float32)

    def compare_depths(self, fragments: Fragments) -> Mask:
        """Return (SAMPLE_COUNT, n): whether each sample is covered and passes the depth comparison."""
        return fragments.depths >= self.depths.take(fragments.pixel_indices, axis=1)

    def write_nearest_fragments(self, fragments: Fragments) -> None:
        """Fast path for unblended fragments with depth test and depth write. They need not be sorted."""
        for stored_depths, depths in zip(self.depths, fragments.depths, strict=True):
            np.maximum.at(stored_depths, fragments.pixel_indices, depths)
        self.write_visibility(fragments, self.compare_depths(fragments))

    def write_visibility(self, fragments: Fragments, sample_mask: Mask) -> None:
        """Store triangle indices where `sample_mask` is set. The last write to a sample takes effect."""
        for stored_indices, mask in zip(self.triangle_indices, sample_mask, strict=True):
            stored_indices[fragments.pixel_indices[mask]] = fragments.triangle_indices[mask]

    def apply_depth_test(self, fragments: Fragments, depth_test: Mask, depth_write: Mask) -> Mask:
        """Update the depth buffer and return the (SAMPLE_COUNT, n) mask of samples that pass.

        `fragments` must be sorted by pixel; `depth_test` and `depth_write` are per fragment. The stored depth
        is a segmented prefix maximum, where a segment starts at each new pixel and each untested write. With
        the segment index in the high 32 bits of the key, one `maximum.accumulate` computes all segments.
        """
        pixel_indices, depths = fragments.pixel_indices, fragments.depths
        is_covered, is_first = depths > 0, _find_run_starts(pixel_indices)
        if not depth_write.any():
            return self.compare_depths(fragments) | (is_covered & ~depth_test)
        is_untested_write = is_covered & depth_write & ~depth_test
        initial_depths = self.depths.take(pixel_indices, axis=1) * (is_first & ~is_untested_write)
        written_depths = np.maximum(depths * depth_write, initial_depths)
        segment_indices = (is_untested_write | is_first).cumsum(axis=1, dtype=np.int64)
        keys = segment_indices << 32 | np.abs(written_depths).view(np.int32)
        stored_depths = np.maximum.accumulate(keys, axis=1).astype(np.int32).view(np.float32)
        is_last = np.roll(is_first, -1)
        self.depths[:, pixel_indices[is_last]] = stored_depths[:, is_last]
        return is_covered & ((depths >= stored_depths) | ~depth_test)

    def blend_colors(self, pixel_indices: Integers, sample_mask: Mask, colors: Floats) -> None:
        """Composite (4, n) RGBA `colors` over the samples in `sample_mask`. `pixel_indices` must be sorted.

        The over operator is associative, so each pixel's layers are reduced pairwise until one remains.
        """
        alpha = colors[3] * sample_mask
        premultiplied, transmittance = colors[:3, None] * alpha, 1 - alpha
        while not (is_first := _find_run_starts(pixel_indices)).all():
            indices = np.arange(len(pixel_indices))
            is_upper = (indices - np.maximum.accumulate(indices * is_first)) % 2 == 1
            upper, remaining = np.flatnonzero(is_upper), np.flatnonzero(~is_upper)
            lower, upper_transmittance = upper - 1, transmittance.take(upper, axis=-1)
            attenuated = premultiplied.take(lower, axis=-1) * upper_transmittance
            _scatter_columns(premultiplied, lower, attenuated + premultiplied.take(upper, axis=-1))
            _scatter_columns(transmittance, lower, transmittance.take(lower, axis=-1) * upper_transmittance)
            pixel_indices, premultiplied, transmittance = (
                array.take(remaining, axis=-1) for array in (pixel_indices, premultiplied, transmittance)
            )
        blended = self.colors.take(pixel_indices, axis=-1) * transmittance + premultiplied
        _scatter_columns(self.colors, pixel_indices, blended)


def _find_run_starts(pixel_indices: Integers) -> Mask:
    return np.not_equal(np.diff(pixel_indices, prepend=-1), 0)


def _scatter_columns(destination: Floats, column_indices: Integers, values: Floats) -> None:
    """Equivalent to `destination[..., column_indices] = values`, but several times faster row by row."""
    for row_index in np.ndindex(destination.shape[:-1]):
        destination[row_index][column_indices] = values[row_index]
