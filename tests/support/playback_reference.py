"""Reference implementations of the playback functions that only the loaders have."""

import numpy as np

from meshpack.transforms.sample_tracks import get_sample_position, interpolate_track


def find_events(clip, start, end, is_looping):
    """Return the events from `start` to before `end`, in seconds since playback began, in playback order."""
    duration, cycles = clip.duration, range(1)
    if is_looping and duration > 0:
        cycles = range(max(int(start / duration) - 1, 0), int(end / duration) + 2)
    return [
        event for cycle in cycles for event in clip.events if start <= cycle * duration + event.time < end
    ]


def sample_root_motion(clip, time, is_looping):
    """Return the (3,) displacement at `time` seconds since playback began. Completed loops accumulate."""
    if (values := clip.root_motion) is None:
        return np.zeros(3)
    cycle = int(max(time, 0) / clip.duration) if is_looping and clip.duration > 0 else 0
    position = get_sample_position(clip, time - cycle * clip.duration)
    loop_displacement = values[-1].astype(np.float64) - values[0]
    return interpolate_track(values, clip.root_motion_steps, position) + cycle * loop_displacement
