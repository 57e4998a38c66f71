"""Separation of a clip's evaluated frames into samples and left limits."""

from dataclasses import dataclass

import numpy as np

from meshpack.kernels.arrays import Doubles, Floats, Mask
from meshpack.kernels.vectors import round_to_float32
from meshpack.model.animation import Steps

from .clip_specs import ClipSpec

_MIN_SPEED_RATIO = 8
"""A change is a jump if it is this many times faster than the other motion between the two samples."""


@dataclass(frozen=True, eq=False)
class Channel:
    """One property in one clip. It has one row if it is constant, and otherwise one per sample."""

    values: Floats
    left_limits: Floats
    """Equal to `values`, except where `is_step`."""
    is_step: Mask


def create_channel(spec: ClipSpec, rows: Doubles, tolerance: float) -> Channel:
    """`rows` is (len(spec.frames), width), or one row. Differences up to `tolerance` are rounding errors."""
    samples = rows[spec.sample_rows] if len(rows) > 1 else rows
    if np.abs(samples - samples[0]).max() <= tolerance:
        samples = samples[:1]
    values, is_step = round_to_float32(samples), np.zeros(len(samples), np.bool_)
    if len(samples) == 1 or not spec.jump_rows:
        return Channel(values, values, is_step)

    # Between two samples, the motion outside the jumps determines the left limit.
    jump_rows, frames = np.array(spec.jump_rows), np.array(spec.frames)
    row_deltas, jump_durations = np.diff(rows, axis=0), np.zeros(len(rows) - 1)
    row_deltas[jump_rows - 1] = 0
    jump_durations[jump_rows - 1] = frames[jump_rows] - frames[jump_rows - 1]
    first_rows = spec.sample_rows[:-1]
    jump_fractions = np.add.reduceat(jump_durations, first_rows) / np.diff(frames[spec.sample_rows])
    motion = np.add.reduceat(row_deltas, first_rows) / (1 - jump_fractions).clip(0.5)[:, None]
    left_limits = np.concatenate([samples[:1], samples[:-1] + motion])
    thresholds = tolerance + _MIN_SPEED_RATIO * jump_fractions * np.abs(motion).max(axis=1)
    is_step[1:] = np.abs(samples - left_limits).max(axis=1)[1:] > thresholds
    return Channel(values, np.where(is_step[:, None], round_to_float32(left_limits), values), is_step)


def build_steps(*channels: Channel) -> Steps | None:
    """Return the steps of a track whose columns are those of `channels`, or None if it has no steps."""
    samples = np.unique(np.concatenate([np.flatnonzero(channel.is_step) for channel in channels]))
    if not len(samples):
        return None
    columns = [channel.left_limits.take(samples, axis=0, mode="clip") for channel in channels]
    return Steps(samples, np.hstack(columns))
