"""Sample storage whose size depends on the bones that move, not on the total bone count."""

import numpy as np

from meshpack.kernels.arrays import Floats

from .clip_specs import ClipSpec
from .time_series import FIRST_SAMPLE_ROW, REST_ROW, TimeSeries

_CHUNK_SAMPLE_COUNT = 128


class SampleBuffer:
    """The states of one data-block. A state has shape (element_count, width): one row per matrix or weight.

    Samples are compacted in chunks, which omit the elements that stay at their idle value.
    """

    def __init__(self, rest_state: Floats, idle_state: Floats) -> None:
        self.element_count = len(rest_state)
        self._rest_state, self._idle_state = rest_state, idle_state
        self._clips: list[ClipSpec] = []
        self._pending_states: list[Floats] = []
        self._row_count = FIRST_SAMPLE_ROW
        self._chunks_by_element: dict[int, list[tuple[slice, Floats]]] = {}

    def append_sample(self, clip: ClipSpec, state: Floats) -> None:
        """All samples of one clip must be appended consecutively and in order."""
        if clip not in self._clips[-1:]:
            self._clips.append(clip)
        self._pending_states.append(state)
        if len(self._pending_states) == _CHUNK_SAMPLE_COUNT:
            self._compact_pending_states()

    def read_element(self, element: int) -> TimeSeries:
        """Return a series of (row_count, width) values. It has no clips if the element never changes."""
        self._compact_pending_states()
        chunks = self._chunks_by_element.get(element, [])
        row_count = self._row_count if chunks else FIRST_SAMPLE_ROW
        values = np.tile(self._idle_state[element].astype(np.float64), (row_count, 1))
        values[REST_ROW] = self._rest_state[element]
        for rows, samples in chunks:
            values[rows] = samples
        return TimeSeries(tuple(self._clips) if chunks else (), values)

    def _compact_pending_states(self) -> None:
        if not self._pending_states:
            return
        states, self._pending_states = np.array(self._pending_states), []
        rows = slice(self._row_count, self._row_count + len(states))
        self._row_count = rows.stop
        for element in np.flatnonzero((states != self._idle_state).any(axis=(0, 2))).tolist():
            self._chunks_by_element.setdefault(element, []).append((rows, states[:, element].copy()))
