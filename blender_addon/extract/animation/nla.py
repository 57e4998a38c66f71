"""The actions that Blender mixes for a data-block, and their mapping from action time to scene time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from meshpack.kernels.arrays import Doubles

from .actions import ActionBinding
from .animation_data import DataBlock, get_active_slot

_TOLERANCE = 1e-4
"""In frames, and as a factor."""


@dataclass(frozen=True, eq=False)
class ActionUse:
    """An NLA strip, or the active action of a data-block."""

    binding: ActionBinding
    track: Any = None
    strip: Any = None
    """None for the active action, as is `track`."""
    meta_strips: tuple[Any, ...] = ()
    """The meta strips that contain `strip`."""

    @property
    def strips(self) -> tuple[Any, ...]:
        return (*self.meta_strips, self.strip) if self.strip else ()

    @property
    def frame_offset(self) -> float:
        """Scene time minus action time, if `is_unmodified`."""
        return float(self.strip.frame_start - self.strip.action_frame_start) if self.strip else 0.0

    @property
    def extrapolation(self) -> str:
        if self.strip:
            return str(self.strips[0].extrapolation)
        return str(getattr(self.binding.data_block.animation_data, "action_extrapolation", "HOLD"))

    @property
    def has_time_warp(self) -> bool:
        """Whether `map_to_scene_time` is inaccurate."""
        return any(strip.use_animated_time or strip.modifiers for strip in self.strips) or any(
            strip.use_reverse for strip in self.meta_strips
        )

    @property
    def is_unmodified(self) -> bool:
        """Whether the whole action plays once, at its speed and with full influence."""
        if not (strip := self.strip):
            animation_data = self.binding.data_block.animation_data
            return bool(
                animation_data.action_blend_type == "REPLACE" and animation_data.action_influence == 1
            )
        start, end = self.binding.slot.action.frame_range
        return (
            not (self.has_time_warp or strip.use_reverse)
            and all(map(_has_full_influence, self.strips))
            and max(abs(strip.scale - 1), abs(strip.repeat - 1)) <= _TOLERANCE
            and max(strip.action_frame_start - start, end - strip.action_frame_end) <= _TOLERANCE
        )

    def map_to_scene_time(self, action_frames: Doubles, last_frame: float) -> Doubles:
        """Return (repeat_count, n) scene frames up to about `last_frame`; NaN where the strip is trimmed."""
        if not (strip := self.strip):
            return action_frames[None]
        start, end = strip.action_frame_start, strip.action_frame_end
        period = ((end - start) or 1) * strip.scale
        repeat_count = min(math.ceil(strip.repeat), math.floor((last_frame - strip.frame_start) / period) + 1)
        offsets = (end - action_frames if strip.use_reverse else action_frames - start) * strip.scale
        frames = strip.frame_start + period * np.arange(repeat_count)[:, None] + offsets
        is_played = (offsets >= -_TOLERANCE) & (offsets <= period + _TOLERANCE)
        played_frames: Doubles = np.where(
            is_played & (frames <= strip.frame_end + _TOLERANCE), frames, np.nan
        )
        return played_frames


def list_timeline_uses(data_block: DataBlock) -> list[ActionUse]:
    """Return what plays on the timeline, from the bottom of the NLA stack to the top."""
    if not (animation_data := getattr(data_block, "animation_data", None)):
        return []
    tracks = list(animation_data.nla_tracks) if animation_data.use_nla else []
    solo_tracks = [track for track in tracks if track.is_solo]
    uses = [
        use
        for track in solo_tracks or [track for track in tracks if not track.mute]
        for use in list_track_uses(data_block, track)
    ]
    if (slot := get_active_slot(animation_data)) and slot.list_fcurves() and not (solo_tracks and uses):
        uses.append(ActionUse(ActionBinding(data_block, slot)))
    return uses


def list_track_uses(data_block: DataBlock, track: Any) -> list[ActionUse]:
    """Return the strips that are not muted, whether or not `track` is."""
    return list(_iterate_strip_uses(data_block, track, ()))


def _iterate_strip_uses(
    data_block: DataBlock, track: Any, meta_strips: tuple[Any, ...]
) -> Iterator[ActionUse]:
    for strip in (meta_strips[-1] if meta_strips else track).strips:
        if strip.mute:
            continue
        if strip.type == "META":
            yield from _iterate_strip_uses(data_block, track, (*meta_strips, strip))
        elif (slot := get_active_slot(strip)) and slot.list_fcurves():
            yield ActionUse(ActionBinding(data_block, slot), track, strip, meta_strips)


def _has_full_influence(strip: Any) -> bool:
    return strip.blend_type == "REPLACE" and not (
        strip.blend_in or strip.blend_out or strip.use_animated_influence
    )
