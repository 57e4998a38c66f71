"""The steps, toggles, events and root motion of clips in rig and scene files, after schema validation."""

from dataclasses import replace

import numpy as np

from ..core.diagnostics import Diagnostic, MeshpackError
from ..kernels.arrays import Floats, Integers
from ..model.animation import Clip, ClipEvent, Steps, TargetType, VisibilityTrack
from .json_document import JsonObject, JsonPath, create_diagnostic, require

_DURATION_TOLERANCE = 1e-6
"""A fraction of the duration, which covers the rounding of an event's time to float32."""


def deserialize_steps(track: JsonObject, json_path: JsonPath, sample_count: int, width: int) -> Steps | None:
    """Return the member `steps` of `track`, whose values have `width` components."""
    if "steps" not in track:
        return None
    samples = _deserialize_samples(track["steps"]["samples"], (*json_path, "steps", "samples"), sample_count)
    rows, rows_path = track["steps"]["left_limits"], (*json_path, "steps", "left_limits")
    cause = f"the steps have {len(rows)} left limits for {len(samples)} samples"
    require(len(rows) == len(samples), rows_path, cause, "Use one per sample", code="step-count-mismatch")
    for index, row in enumerate(rows):
        if (length := len(row) if isinstance(row, list) else 1) != width:
            cause, remedy = f"invalid left limit length {length}", f"Use a length of {width}"
            require(False, (*rows_path, index), cause, remedy, code="invalid-array-length")
    return Steps(samples, np.array(rows, np.float32).reshape(-1, width))


def create_zero_quaternion_error(json_path: JsonPath) -> Diagnostic:
    remedy = "Use [0, 0, 0, 1] for the identity rotation"
    return create_diagnostic(json_path, "the quaternion has length 0", remedy, code="zero-quaternion")


def check_quaternions(quaternions: Floats, json_path: JsonPath) -> None:
    """`json_path` is that of the array of the (n, 4) `quaternions`."""
    for row in np.flatnonzero(~quaternions.any(axis=1))[:1].tolist():
        raise MeshpackError.from_diagnostics([create_zero_quaternion_error((*json_path, row))])


def align_step_rotations(
    steps: Steps | None, columns: slice, rotations: Floats, json_path: JsonPath
) -> Steps | None:
    """Negate the quaternions in `columns` as needed, so that the previous sample takes the shorter arc."""
    if steps is None:
        return None
    left_limits = steps.left_limits.copy()
    quaternions = left_limits[:, columns]
    check_quaternions(quaternions, (*json_path, "steps", "left_limits"))
    previous = rotations.take(steps.samples - 1, axis=0, mode="clip").astype(np.float64)
    quaternions[(previous * quaternions).sum(axis=1) < 0] *= -1
    return replace(steps, left_limits=left_limits)


def add_visibility_track(
    tracks: dict[tuple[TargetType, int], VisibilityTrack],
    key: tuple[TargetType, int],
    fields: JsonObject,
    json_path: JsonPath,
    sample_count: int,
) -> None:
    """Add the track `fields` to `tracks`. `key` is its target type and target."""
    cause = "duplicate visibility track for one target"
    require(key not in tracks, json_path, cause, "Remove one of them", code="duplicate-track")
    samples = _deserialize_samples(fields["toggle_samples"], (*json_path, "toggle_samples"), sample_count)
    tracks[key] = VisibilityTrack(*key, fields["is_initially_visible"], samples)


def add_playback_fields(clip: Clip, fields: JsonObject, json_path: JsonPath) -> Clip:
    """Return `clip` with the members `is_looping`, `events` and `root_motion` of `fields`."""
    events = []
    for index, event in enumerate(fields.get("events", ())):
        cause = f"the event is at {event['time']:g} s, but the clip's duration is {clip.duration:g} s"
        is_valid = event["time"] <= clip.duration * (1 + _DURATION_TOLERANCE)
        event_path = (*json_path, "events", index, "time")
        require(is_valid, event_path, cause, "Use a time within the clip", code="value-out-of-range")
        events.append(ClipEvent(event["name"], min(float(np.float32(event["time"])), clip.duration)))
    events.sort(key=lambda event: event.time)
    clip = replace(clip, events=tuple(events), is_looping=fields.get("is_looping", False))
    if "root_motion" not in fields:
        return clip
    track, track_path = fields["root_motion"], (*json_path, "root_motion")
    cause = f"the track has {len(track['values'])} values, but sample_count is {clip.sample_count}"
    is_valid = len(track["values"]) == clip.sample_count
    require(
        is_valid, (*track_path, "values"), cause, "Use one value per sample", code="sample-count-mismatch"
    )
    return replace(
        clip,
        root_motion=np.array(track["values"], np.float32),
        root_motion_steps=deserialize_steps(track, track_path, clip.sample_count, 3),
    )


def _deserialize_samples(samples: list[int], json_path: JsonPath, sample_count: int) -> Integers:
    indices = np.array(samples, np.intp)
    is_valid = (np.diff(indices, prepend=0) > 0) & (indices < sample_count)
    for index in np.flatnonzero(~is_valid)[:1].tolist():
        cause = f"sample index {indices[index]} is out of order or out of range"
        remedy = f"Use strictly ascending indices of at least 1, below the sample_count of {sample_count}"
        require(False, (*json_path, index), cause, remedy, code="invalid-sample-index")
    return indices
