"""The frames at which a clip's values can jump. Sampling evaluates both sides, and `steps.py` compares them.

A superset is sufficient, because a value that does not jump gets no step.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from meshpack.kernels.arrays import Doubles

from ..arrays import read_column, read_floats
from .animation_data import VISIBILITY_PROPERTIES, DataBlock, list_frame_drivers
from .clip_specs import ClipSpec
from .nla import ActionUse

_MIN_SUBFRAME_OFFSET = 2.0**-8
"""In frames. Blender evaluates a key up to 0.0001 frames early, and an NLA strip scales that distance."""
_SNAP_TOLERANCE = 2e-4
"""In frames: a jump this close to a sample is at that sample."""
_MAX_SUBFRAMES_PER_SAMPLE = 8
"""A value that jumps more often between two samples is interpolated."""
_CONSTANT_INTERPOLATION = 0
"""The value of 'CONSTANT' in `Keyframe.interpolation`."""
_DISCONTINUOUS_EXPRESSION = re.compile(r"\b(floor|ceil|trunc|round|int|fmod|if|and|or|not)\b|//|==|!=|[%<>]")


def add_subframes(spec: ClipSpec, uses: Sequence[ActionUse]) -> ClipSpec:
    """Return `spec`, which has only samples, with the frames on both sides of every possible jump."""
    samples = np.array(spec.frames, np.float64)
    if len(samples) < 2:
        return spec
    # Blender stores the time as float32.
    offset = max(_MIN_SUBFRAME_OFFSET, 4 * float(np.spacing(np.float32(np.abs(samples).max()))))
    jump_arrays = [jumps for use in uses for jumps in _iterate_scene_jumps(use, samples, offset)]
    if _has_discontinuous_driver(spec.affected):
        jump_arrays += [samples, samples + offset]
    if not jump_arrays:
        return spec
    jumps = np.concatenate(jump_arrays)
    subframes = _list_subframes(np.unique(jumps[np.isfinite(jumps)]), samples, offset)
    frames = np.union1d(samples, subframes)
    is_subframe = np.isin(frames, subframes)
    is_jump = (np.diff(frames) <= 2.01 * offset) & (is_subframe[1:] | is_subframe[:-1])
    return replace(
        spec,
        frames=tuple(frames.tolist()),
        subframe_rows=tuple(np.flatnonzero(is_subframe).tolist()),
        jump_rows=tuple((np.flatnonzero(is_jump) + 1).tolist()),
    )


def _list_subframes(jumps: Doubles, samples: Doubles, offset: float) -> Doubles:
    """Return the frames around `jumps` that are strictly between two of the evenly spaced `samples`."""
    interval = samples[1] - samples[0]
    nearest = samples[np.rint((jumps - samples[0]) / interval).clip(0, len(samples) - 1).astype(np.intp)]
    is_at_sample = np.abs(jumps - nearest) <= _SNAP_TOLERANCE
    is_after_sample = np.abs(jumps - nearest - offset) <= _SNAP_TOLERANCE
    between = jumps[~(is_at_sample | is_after_sample)]
    # Between samples, the pair of frames also brackets a jump that is given `offset` late.
    candidates = [nearest[is_at_sample] - offset, nearest[is_after_sample] + offset]
    subframes = np.setdiff1d(
        np.concatenate([*candidates, between - 1.5 * offset, between + offset / 2]), samples
    )
    subframes = subframes[(subframes > samples[0]) & (subframes < samples[-1])]
    intervals = samples.searchsorted(subframes)
    subframe_counts = np.bincount(intervals)[intervals]
    retained: Doubles = subframes[subframe_counts <= _MAX_SUBFRAMES_PER_SAMPLE]
    return retained


def _iterate_scene_jumps(use: ActionUse, samples: Doubles, offset: float) -> Iterator[Doubles]:
    """Yield the first frames with a new value. That is `offset` later if the old value includes the frame."""
    strip, first_frame, last_frame = use.strip, samples[0], samples[-1]
    start, end = (strip.action_frame_start, strip.action_frame_end) if strip else (first_frame, last_frame)
    action_jumps = [
        jumps
        for fcurve in use.binding.slot.list_fcurves()
        if fcurve.data_path not in VISIBILITY_PROPERTIES
        and len(jumps := _list_fcurve_jumps(fcurve, start, end))
    ]
    if action_jumps:
        jumps = use.map_to_scene_time(np.unique(np.concatenate(action_jumps)), last_frame).ravel()
        yield jumps + offset if strip and strip.use_reverse else jumps
    if not strip:
        if use.extrapolation != "HOLD":
            start, end = use.binding.slot.action.frame_range
            yield np.array([start, end + offset])
        return
    yield use.map_to_scene_time(np.array([end if strip.use_reverse else start]), last_frame).ravel()
    for member in use.strips:
        yield np.array([member.frame_start, member.frame_start + offset, member.frame_end + offset])
        yield from (_list_fcurve_jumps(fcurve, first_frame, last_frame) for fcurve in member.fcurves)
    if use.has_time_warp:
        yield samples[(samples >= use.strips[0].frame_start) & (samples <= use.strips[0].frame_end)]


def _list_fcurve_jumps(fcurve: Any, first_frame: float, last_frame: float) -> Doubles:
    """The result is complete from `first_frame` to `last_frame`, and can exceed that range."""
    keys, jumps = fcurve.keyframe_points, np.empty(0)
    if fcurve.mute:
        return jumps
    is_constant = read_column(keys, "interpolation", np.int32)[:-1] == _CONSTANT_INTERPOLATION
    if not is_constant.any() and not fcurve.modifiers:
        return jumps
    frames, values = read_floats(keys, "co", 2).astype(np.float64).T
    jumps = frames[1:][is_constant & (values[1:] != values[:-1])]
    for modifier in (modifier for modifier in fcurve.modifiers if not modifier.mute):
        if modifier.type == "STEPPED" and modifier.frame_step > 0:
            steps = np.array([modifier.frame_offset])
            jumps = np.append(jumps, _repeat_frames(steps, modifier.frame_step, first_frame, last_frame))
        elif modifier.type == "CYCLES" and len(frames) > 1 and frames[-1] > frames[0]:
            modes = {modifier.mode_before, modifier.mode_after}
            if "REPEAT" in modes and values[0] != values[-1]:
                # A cycle after the keys includes its last frame, and a cycle before them its first.
                jumps = np.append(jumps, [frames[-1], frames[-1] + _MIN_SUBFRAME_OFFSET])
            if "MIRROR" in modes:
                jumps = np.append(jumps, frames[0] + frames[-1] - jumps + _MIN_SUBFRAME_OFFSET)
            jumps = _repeat_frames(jumps, frames[-1] - frames[0], first_frame, last_frame)
        if modifier.use_restricted_range:
            jumps = np.append(jumps, [modifier.frame_start, modifier.frame_end + _MIN_SUBFRAME_OFFSET])
    return jumps


def _repeat_frames(frames: Doubles, period: float, first_frame: float, last_frame: float) -> Doubles:
    """Return `frames` plus the multiples of `period` that cover the range, unless they are too dense."""
    if len(frames) > _MAX_SUBFRAMES_PER_SAMPLE * period:
        return np.empty(0)
    cycles = np.arange(math.floor(first_frame / period), math.floor(last_frame / period) + 1)
    return (frames % period + period * cycles[:, None]).ravel()


def _has_discontinuous_driver(data_blocks: Iterable[DataBlock]) -> bool:
    """The frames of such a driver's jumps are unknown, so every sample is tested."""
    return any(
        _DISCONTINUOUS_EXPRESSION.search(fcurve.driver.expression)
        or any(key.interpolation == "CONSTANT" for key in fcurve.keyframe_points)
        or any(modifier.type == "STEPPED" for modifier in fcurve.modifiers)
        for data_block in data_blocks
        for fcurve in list_frame_drivers(data_block)
        if fcurve.data_path not in VISIBILITY_PROPERTIES
    )
