import numpy as np
import pytest

from meshpack.model.animation import WORLD_SKELETON, Clip, ClipEvent, Rig, Steps, VisibilityTrack
from meshpack.transforms.sample_tracks import find_hidden_targets, get_sample_position, interpolate_track
from tests.support.playback_reference import find_events, sample_root_motion


@pytest.mark.parametrize(
    ("position", "expected"), [(0.5, 1), (1, 2), (1.5, 2.5), (1.99, 2.99), (2, 10), (2.5, 15)]
)
def test_track_approaches_its_left_limit_and_then_jumps(position, expected):
    steps = Steps(np.array([2]), np.float32([[3]]))
    assert interpolate_track(np.float32([[0], [2], [10], [20]]), steps, position) == pytest.approx([expected])


@pytest.mark.parametrize("sample_rate", [24, 30, 24000 / 1001])
def test_rounded_frame_time_does_not_delay_a_step_or_a_toggle(sample_rate):
    values, samples = np.arange(100_000, dtype=np.float32)[:, None], np.arange(1, 100_000)
    track = VisibilityTrack("mesh", 7, True, samples)
    clip = Clip("A", float(np.float32(sample_rate)), len(values), visibility_tracks=(track,))
    for frame in [*range(100), *range(99_900, 100_000)]:
        time = float(np.float32(frame / sample_rate))
        assert (
            interpolate_track(values, Steps(samples, values[:-1]), get_sample_position(clip, time)) == frame
        )
        assert find_hidden_targets(Rig(WORLD_SKELETON), clip, time, "mesh") == [7] * (frame % 2)


@pytest.mark.parametrize(
    ("start", "end", "is_looping", "expected"),
    [
        (0, 0.5, False, "a"),
        (0.5, 9, False, "bc"),
        (0.75, 1.75, True, "cab"),
        (1, 3, True, "cabcab"),
        (1, 1, True, ""),
    ],
)
def test_events_are_found_in_a_half_open_interval(start, end, is_looping, expected):
    clip = Clip("A", 2.0, 3, events=tuple(map(ClipEvent, "abc", (0, 0.5, 1))))
    assert "".join(event.name for event in find_events(clip, start, end, is_looping)) == expected


def test_root_motion_accumulates_over_loops():
    clip = Clip("A", 2.0, 3, root_motion=np.float32([[0, 0, 0], [1, 0, 0], [3, 1, 0]]))
    assert sample_root_motion(clip, 2.25, True).tolist() == [6.5, 2, 0]
    assert sample_root_motion(clip, 2.25, False).tolist() == [3, 1, 0]
