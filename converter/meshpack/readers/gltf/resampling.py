"""Resampling of an animation's keys to the uniform samples of a clip."""

import math
from dataclasses import dataclass

import numpy as np

from ...core.limits import MAX_CLIP_SAMPLES
from ...kernels.arrays import Doubles
from ...kernels.matrices import align_quaternion_signs
from .channels import Animation, AnimationChannel
from .document import Document
from .elements import FLOAT32_MAX
from .nodes import normalize_quaternions

_FRAME_RATES = (24, 25, 30, 24000 / 1001, 30000 / 1001, 48, 50, 60, 60000 / 1001, 90, 100, 120)
_MAX_SAMPLE_RATE = 240
_KEY_TOLERANCES_SECONDS = (2e-5, 6e-4)
"""A key this close to a frame is on that frame. The second value admits times rounded to milliseconds."""
_MAX_RELATIVE_ERROR = 1e-3
"""Of a channel's range of values; for a rotation, of a unit quaternion, which is about 0.1 degrees."""
_PROBE_FRACTIONS = (0.25, 0.5)
"""Between two samples. Normalized linear and spherical interpolation are equal at 0.5, so 0.25 is needed."""


@dataclass(frozen=True)
class SampleGrid:
    rate: float
    count: int
    has_all_keys: bool
    """Whether every key is on a sample."""


@dataclass(frozen=True, eq=False)
class SampledChannel:
    channel: AnimationChannel
    values: Doubles
    """(sample_count, width), or one row if constant."""
    left_limits: Doubles
    """Like `values`, from which it differs where the channel jumps."""


def resample_animation(document: Document, animation: Animation) -> tuple[SampleGrid, list[SampledChannel]]:
    """Sample at the keys' frame rate, doubled until linear interpolation reproduces every curve."""
    grid = _select_grid(animation)
    while True:
        sampled = [_sample_channel(document, animation, channel, grid) for channel in animation.channels]
        finer_grid = SampleGrid(2 * grid.rate, 2 * grid.count - 1, grid.has_all_keys)
        can_refine = finer_grid.rate <= _MAX_SAMPLE_RATE and finer_grid.count <= MAX_CLIP_SAMPLES
        if not can_refine or all(_is_accurate(channel, grid) for channel in sampled):
            return grid, sampled
        grid = finer_grid


def _select_grid(animation: Animation) -> SampleGrid:
    times = np.maximum(np.concatenate([channel.times for channel in animation.channels]), 0)
    duration = float(times.max())
    rates = [rate for rate in _FRAME_RATES if duration * rate <= MAX_CLIP_SAMPLES - 1]
    if not rates:
        cause = f"the clip lasts {duration:g} s: the limit is {MAX_CLIP_SAMPLES:,} samples at 24 per second"
        raise animation.element.create_error(
            cause, "Split the animation, or omit --animation", code="clip-too-long"
        )
    for tolerance in _KEY_TOLERANCES_SECONDS:
        tolerance += float(np.spacing(np.float32(duration)))
        for rate in rates:
            if np.abs(times - np.rint(times * rate) / rate).max() <= tolerance:
                return SampleGrid(float(np.float32(rate)), round(duration * rate) + 1, has_all_keys=True)
    interval_count = math.ceil(duration * max(rates))
    return SampleGrid(float(np.float32(interval_count / duration)), interval_count + 1, has_all_keys=False)


def _get_key_positions(channel: AnimationChannel, grid: SampleGrid) -> Doubles:
    """Return the key times in samples. A jump must be on a sample, so it moves to the nearest one."""
    positions = channel.times * grid.rate
    if grid.has_all_keys or channel.interpolation == "STEP":
        return np.rint(positions)
    is_repeated = np.diff(positions, prepend=-np.inf) * np.diff(positions, append=np.inf) == 0
    return np.maximum.accumulate(np.where(is_repeated, np.rint(positions), positions))


def _sample_channel(
    document: Document, animation: Animation, channel: AnimationChannel, grid: SampleGrid
) -> SampledChannel:
    is_constant = (channel.values == channel.values[0]).all() and (
        channel.tangents is None or not channel.tangents.any()
    )
    positions = np.arange(1 if is_constant else grid.count, dtype=np.float64)
    document.reserve_bytes(16 * len(positions) * channel.values.shape[1], animation.element)
    key_positions = _get_key_positions(channel, grid)
    values = left_limits = channel.evaluate_at(key_positions, positions, "right")
    if channel.path == "rotation":
        values = left_limits = align_quaternion_signs(values)
    if channel.interpolation == "STEP" or not np.diff(key_positions).all():
        left_limits = channel.evaluate_at(key_positions, positions, "left")
        left_limits[0] = values[0]
        if channel.path == "rotation":
            left_limits[1:] = _align_signs(left_limits[1:], values[:-1])
    if max(np.abs(values).max(), np.abs(left_limits).max()) > FLOAT32_MAX:
        cause = f"a {channel.path} channel overflows float32 between its keys"
        raise animation.element.create_error(cause, code="gltf-non-finite")
    return SampledChannel(channel, values, left_limits)


def _is_accurate(sampled: SampledChannel, grid: SampleGrid) -> bool:
    channel, is_rotation = sampled.channel, sampled.channel.path == "rotation"
    is_exact = channel.interpolation == "LINEAR" and grid.has_all_keys and not is_rotation
    if is_exact or channel.interpolation == "STEP" or len(sampled.values) == 1:
        return True
    key_positions = _get_key_positions(channel, grid)
    value_range = 1 if is_rotation else np.ptp(sampled.values, axis=0).max()
    tolerance = _MAX_RELATIVE_ERROR * value_range + 1e-6 * np.abs(sampled.values).max()
    for fraction in _PROBE_FRACTIONS:
        expected = channel.evaluate_at(key_positions, np.arange(grid.count - 1) + fraction, "right")
        actual = sampled.values[:-1] * (1 - fraction) + sampled.left_limits[1:] * fraction
        if is_rotation:
            actual = _align_signs(normalize_quaternions(actual), expected)
        if np.abs(actual - expected).max() > tolerance:
            return False
    return True


def _align_signs(rotations: Doubles, references: Doubles) -> Doubles:
    return np.where(np.einsum("ij,ij->i", rotations, references)[:, None] < 0, -rotations, rotations)
