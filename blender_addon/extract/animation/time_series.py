"""A value sampled in the rest state, in the idle state, and at every frame of the clips that affect it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meshpack.kernels.arrays import Doubles

from .clip_specs import ClipSpec

REST_ROW, IDLE_ROW, FIRST_SAMPLE_ROW = 0, 1, 2


@dataclass(frozen=True, eq=False)
class TimeSeries:
    clips: tuple[ClipSpec, ...]
    values: Doubles
    """(row_count, ...): `REST_ROW`, `IDLE_ROW`, then the samples of `clips` in order."""

    @classmethod
    def from_constant(cls, value: Doubles) -> "TimeSeries":
        return cls((), np.stack([value, value]))

    @property
    def rest_value(self) -> Doubles:
        value: Doubles = self.values[REST_ROW]
        return value

    def get_clip_samples(self, clip: ClipSpec) -> Doubles:
        """Return (sample_count, ...), or only the idle row if `clip` does not affect this value."""
        return self.values[self._clip_rows.get(clip, slice(IDLE_ROW, IDLE_ROW + 1))]

    def with_values(self, values: Doubles) -> "TimeSeries":
        return TimeSeries(self.clips, values)

    def align_with(self, other: "TimeSeries") -> tuple["TimeSeries", "TimeSeries"]:
        """Return both series expanded to the union of their clips, so that their rows correspond."""
        clips = tuple(dict.fromkeys(self.clips + other.clips))
        return self._expand_to_clips(clips), other._expand_to_clips(clips)

    def __matmul__(self, other: "TimeSeries") -> "TimeSeries":
        left, right = self.align_with(other)
        return left.with_values(left.values @ right.values)

    @cached_property
    def _clip_rows(self) -> dict[ClipSpec, slice]:
        offsets = np.cumsum([FIRST_SAMPLE_ROW, *(len(clip.frames) for clip in self.clips)]).tolist()
        return dict(zip(self.clips, map(slice, offsets, offsets[1:]), strict=True))

    def _expand_to_clips(self, clips: tuple[ClipSpec, ...]) -> "TimeSeries":
        if clips == self.clips:
            return self
        row_shape = self.values.shape[1:]
        samples = (
            np.broadcast_to(self.get_clip_samples(clip), (len(clip.frames), *row_shape)) for clip in clips
        )
        return TimeSeries(clips, np.concatenate([self.values[:FIRST_SAMPLE_ROW], *samples]))


IDENTITY_SERIES = TimeSeries.from_constant(np.eye(4))
