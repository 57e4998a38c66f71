"""`SampleBuffer` returns the appended samples exactly, and stores nothing for static elements."""

import tracemalloc

import numpy as np
import pytest

from blender_addon.extract.animation.clip_specs import ClipSpec
from blender_addon.extract.animation.sample_buffer import SampleBuffer


def create_clip(frame_count):
    return ClipSpec("Clip", (), tuple(range(frame_count)), frozenset())


@pytest.mark.parametrize("seed", range(5))
def test_elements_match_dense_reference(seed):
    rng = np.random.default_rng(seed)
    rest_state, idle_state = rng.random((2, 6, 3), np.float32)
    buffer, reference = SampleBuffer(rest_state, idle_state), {}
    for frame_count in rng.integers(1, 400, 3):
        is_changed = rng.random((frame_count, 6, 3)) < np.array([0, 0, 0.001, 0.01, 0.5, 1])[:, None]
        clip = create_clip(frame_count)
        reference[clip] = idle_state + is_changed
        for state in reference[clip]:
            buffer.append_sample(clip, state)
    for element_index in range(6):
        series = buffer.read_element(element_index)
        assert (series.rest_value == rest_state[element_index]).all()
        for clip, states in reference.items():
            assert (series.get_clip_samples(clip) == states[:, element_index]).all()


def test_memory_does_not_grow_with_static_elements():
    idle_state, clip = np.zeros((100, 16), np.float32), create_clip(4000)
    buffer = SampleBuffer(idle_state, idle_state)
    tracemalloc.start()
    try:
        for frame in clip.frames:
            state = idle_state.copy()
            state[0] = frame
            buffer.append_sample(clip, state)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < idle_state.nbytes * len(clip.frames) / 5
    assert (len(buffer.read_element(0).values), len(buffer.read_element(1).values)) == (4002, 2)
