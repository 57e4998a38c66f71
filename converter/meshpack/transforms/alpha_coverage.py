"""Rescale a mip level's alpha, so that an alpha test keeps the same fraction of texels as in the source.

Averaging moves alpha toward its mean, so foliage and fences otherwise thin out or fill in with distance.
"""

import math

import numpy as np

from ..kernels.arrays import Doubles, Pixels
from ..model.material import AlphaTest

_CODES = np.arange(256)
_MARGIN_CODES = 32
"""Block compression perturbs values, so the threshold keeps this distance from them where it can."""


def measure_coverage(pixels: Pixels, alpha_test: AlphaTest) -> float:
    """Return the fraction of the 8-bit RGBA `pixels` that pass `alpha_test`."""
    return float(_measure_coverage_by_code(pixels, alpha_test)[_get_threshold_code(alpha_test)])


def match_coverage(pixels: Pixels, alpha_test: AlphaTest, coverage: float) -> Pixels:
    """Return `pixels` with the tested channel scaled by the factor that comes nearest to `coverage`."""
    threshold = _get_threshold_code(alpha_test)
    errors = abs(_measure_coverage_by_code(pixels, alpha_test) - coverage)[1:]
    candidates = _CODES[1:][errors == errors.min()]
    margin = min(_MARGIN_CODES, (len(candidates) - 1) // 2)
    candidates = candidates[margin : len(candidates) - margin]
    lowest_passing_code = candidates[abs(candidates - threshold).argmin()]
    if lowest_passing_code == threshold:
        return pixels
    scaled_codes = (_CODES * threshold // lowest_passing_code).clip(0, 255).astype(np.uint8)
    channel, scaled = "rgba".index(alpha_test.channel), pixels.copy()
    scaled[..., channel] = scaled_codes.take(pixels[..., channel].astype(np.uint8, copy=False))
    return scaled


def _get_threshold_code(alpha_test: AlphaTest) -> int:
    return min(max(math.ceil(alpha_test.threshold * 255), 1), 255)


def _measure_coverage_by_code(pixels: Pixels, alpha_test: AlphaTest) -> Doubles:
    """Return, for each 8-bit code, the fraction of texels whose tested channel is at least that code."""
    plane = pixels[..., "rgba".index(alpha_test.channel)]
    histogram = np.zeros(256)
    for row in plane:  # `bincount` widens its input to 64 bits.
        histogram += np.bincount(row, minlength=256)
    coverage: Doubles = histogram[::-1].cumsum()[::-1] / plane.size
    return coverage
