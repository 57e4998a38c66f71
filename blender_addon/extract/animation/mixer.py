"""Switching of data-blocks between no action, one action, one NLA track and the user's timeline."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .animation_data import HAS_ACTION_SLOTS, DataBlock, assign_action
from .clip_specs import ClipSpec
from .undo import UndoStack, assign_if_different

_ISOLATED_ACTION_SETTINGS = {
    "use_nla": False,
    "action_blend_type": "REPLACE",
    "action_influence": 1,
    "action_extrapolation": "HOLD",
}


@dataclass(frozen=True)
class _TimelineState:
    """The user's settings of one `AnimData`."""

    action: Any
    slot: Any
    settings: dict[str, Any]
    track_mutes: list[bool]
    solo_track: Any


class ActionMixer:
    def __init__(self, data_blocks: Iterable[DataBlock], undo: UndoStack) -> None:
        """Detach all animation from `data_blocks` until `undo` exits, even if a clip is attached then."""
        self._states: dict[DataBlock, _TimelineState] = {}
        for data_block in dict.fromkeys(data_blocks):
            if not data_block.animation_data:
                data_block.animation_data_create()
                undo.callback(data_block.animation_data_clear)
            animation_data = data_block.animation_data
            if HAS_ACTION_SLOTS:
                undo.save_attribute(animation_data, "last_slot_identifier")
            self._states[data_block] = state = _read_timeline_state(animation_data)
            undo.callback(_write_timeline_state, animation_data, state)
            _detach_animation(animation_data)

    def attach_clip(self, spec: ClipSpec) -> None:
        if spec.source == "action":
            for binding in spec.bindings:
                assign_action(binding.data_block.animation_data, binding.slot.action, binding.slot.slot)
            return
        for data_block in dict.fromkeys(binding.data_block for binding in spec.bindings):
            if spec.source == "timeline":
                _write_timeline_state(data_block.animation_data, self._states[data_block])
            else:
                _attach_tracks(data_block.animation_data, spec.name)

    def detach_clip(self, spec: ClipSpec) -> None:
        for binding in spec.bindings:
            _detach_animation(binding.data_block.animation_data)


def _read_timeline_state(animation_data: Any) -> _TimelineState:
    return _TimelineState(
        action=animation_data.action,
        slot=animation_data.action_slot if HAS_ACTION_SLOTS else None,
        settings={name: getattr(animation_data, name) for name in _ISOLATED_ACTION_SETTINGS},
        track_mutes=[track.mute for track in animation_data.nla_tracks],
        solo_track=next((track for track in animation_data.nla_tracks if track.is_solo), None),
    )


def _write_timeline_state(animation_data: Any, state: _TimelineState) -> None:
    assign_action(animation_data, state.action, state.slot)
    for name, value in state.settings.items():
        assign_if_different(animation_data, name, value)
    for track, is_muted in zip(animation_data.nla_tracks, state.track_mutes, strict=True):
        assign_if_different(track, "mute", is_muted)
    if state.solo_track:
        assign_if_different(state.solo_track, "is_solo", True)


def _attach_tracks(animation_data: Any, track_name: str) -> None:
    animation_data.action = None  # Unlike unmuting a track, this rebuilds the depsgraph's relations.
    animation_data.use_nla = True
    for track in animation_data.nla_tracks:
        assign_if_different(track, "is_solo", False)
        assign_if_different(track, "mute", track.name != track_name)


def _detach_animation(animation_data: Any) -> None:
    """Unassign the action and disable NLA blending, so that an assigned action plays in isolation."""
    for name, value in _ISOLATED_ACTION_SETTINGS.items():
        assign_if_different(animation_data, name, value)
    assign_if_different(animation_data, "action", None)
