"""The description of a clip to sample: what plays, at which frames, and which data-blocks it affects."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from meshpack.kernels.arrays import Integers
from meshpack.model.animation import ClipEvent

from .actions import ActionBinding
from .animation_data import DataBlock


@dataclass(frozen=True, eq=False)
class ClipSpec:
    name: str
    bindings: tuple[ActionBinding, ...]
    frames: tuple[float, ...]
    """The frames to evaluate, in ascending order: one per sample, and those of `subframe_rows`."""
    affected: frozenset[DataBlock]
    """The data-blocks that can change while the clip plays."""
    source: Literal["action", "track", "timeline", "idle"] = "action"
    """One action, the NLA tracks named `name`, the user's actions and NLA tracks together, or no action."""
    subframe_rows: tuple[int, ...] = ()
    """The indices into `frames` that are not samples. They only measure a possible discontinuity."""
    jump_rows: tuple[int, ...] = ()
    """The indices into `frames` at which a value can jump from the previous frame, which is very close."""
    simulation_start: int | None = None
    """The frame from which a simulation must run to give the state at a later frame."""
    events: tuple[ClipEvent, ...] = ()
    is_looping: bool = False

    @property
    def sample_count(self) -> int:
        return len(self.frames) - len(self.subframe_rows)

    @property
    def is_scene(self) -> bool:
        return self.source in ("timeline", "idle")

    @cached_property
    def sample_rows(self) -> Integers:
        """(sample_count,) indices into `frames`."""
        return np.delete(np.arange(len(self.frames)), np.array(self.subframe_rows, np.intp))

    def get_sample_position(self, row: int) -> float:
        """Return the time of `frames[row]` in samples. It is fractional for `subframe_rows`."""
        following = int(self.sample_rows.searchsorted(row))
        if self.sample_rows[following] == row:
            return following
        start, end = (self.frames[index] for index in self.sample_rows[following - 1 : following + 1])
        return float(following - (end - self.frames[row]) / (end - start))
