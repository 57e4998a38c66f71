"""Evaluation of a clip's tracks and visibility. The C and JavaScript loaders have the same rules."""

import math

import numpy as np

from ..core.diagnostics import UsageError
from ..kernels.arrays import Doubles, Floats
from ..model.animation import Clip, Rig, Steps, TargetType

_SNAP_SAMPLES = 1e-4
_SNAP_FACTOR = 1 + 2**-22
"""With `_SNAP_SAMPLES`, covers the rounding of a frame's time, which must not delay a step by a frame."""


def get_sample_position(clip: Clip, time: float) -> float:
    """Return the fractional sample index at `time` seconds, clamped to the clip."""
    if math.isnan(time):
        raise UsageError(
            "invalid time nan: expected a number of seconds", "", "time", code="invalid-option-value"
        )
    return min(max(time * clip.sample_rate, 0), clip.sample_count - 1)


def interpolate_track(values: Floats, steps: Steps | None, position: float) -> Doubles:
    """Return the value at a result of `get_sample_position`."""
    last = len(values) - 1
    sample = min(int(position), last)
    start, end = values[sample].astype(np.float64), values[min(sample + 1, last)]
    if steps and sample < last:
        step = int(steps.samples.searchsorted(sample + 1))
        if step < len(steps.samples) and steps.samples[step] == sample + 1:
            if _snap_position(position) > sample:
                return np.array(end, np.float64)
            end = steps.left_limits[step]
    interpolated: Doubles = start + (end - start) * (position % 1)
    return interpolated


def find_hidden_targets(rig: Rig, clip: Clip | None, time: float, target_type: TargetType) -> list[int]:
    """Return the sorted meshes or nodes that are hidden at `time` seconds, or at rest without a clip."""
    hidden = set(rig.get_hidden_targets(target_type))
    if clip:
        sample = _snap_position(get_sample_position(clip, time))
        for track in clip.visibility_tracks:
            if track.target_type == target_type:
                toggle_count = int(track.toggle_samples.searchsorted(sample, "right"))
                is_visible = toggle_count % 2 != track.is_initially_visible
                (hidden.discard if is_visible else hidden.add)(track.target)
    return sorted(hidden)


def _snap_position(position: float) -> int:
    return int(position * _SNAP_FACTOR + _SNAP_SAMPLES)
