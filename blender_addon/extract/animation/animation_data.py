"""Access to Blender's `AnimData`, with one interface for legacy and slotted (Blender 4.4+) actions."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import bpy

DataBlock = Any
"""A `bpy.types.ID`. The type stubs declare `animation_data` only on its subclasses."""

HAS_ACTION_SLOTS = bpy.app.version >= (4, 4)
VISIBILITY_PROPERTIES = ("hide_viewport", "hide_render")

_FRAME_REFERENCE = re.compile(r"\bframe(_current|_current_final|_float)?\b")


@dataclass(frozen=True)
class ActionSlot:
    """The subset of an action's F-curves that animates one data-block."""

    action: Any
    slot: Any
    """None before Blender 4.4."""

    def list_fcurves(self) -> list[Any]:
        if not HAS_ACTION_SLOTS:
            return list(self.action.fcurves)
        strips = (strip for layer in self.action.layers for strip in layer.strips)
        channelbags = (strip.channelbag(self.slot) for strip in strips) if self.slot else ()
        return [fcurve for channelbag in channelbags if channelbag for fcurve in channelbag.fcurves]


def list_action_slots(action: Any) -> list[ActionSlot]:
    return [ActionSlot(action, slot) for slot in (action.slots if HAS_ACTION_SLOTS else [None])]


def get_active_slot(action_user: Any) -> ActionSlot | None:
    """Return the slot assigned to `action_user`, which is an `AnimData`, an NLA strip or None."""
    if not action_user or not action_user.action or (HAS_ACTION_SLOTS and not action_user.action_slot):
        return None
    return ActionSlot(action_user.action, action_user.action_slot if HAS_ACTION_SLOTS else None)


def list_assigned_slots(data_block: DataBlock) -> list[ActionSlot]:
    """Return the distinct slots of the active action and of all NLA strips, including muted strips."""
    animation_data = getattr(data_block, "animation_data", None)
    if not animation_data:
        return []
    slots = map(get_active_slot, [animation_data, *iterate_nla_strips(animation_data)])
    return list(dict.fromkeys(filter(None, slots)))


def list_frame_drivers(data_block: DataBlock) -> list[Any]:
    """Return the F-curves of the drivers that read the current frame."""
    animation_data = getattr(data_block, "animation_data", None)
    return [
        fcurve
        for fcurve in (animation_data.drivers if animation_data else ())
        if not fcurve.mute and any(map(_FRAME_REFERENCE.search, _iterate_driver_inputs(fcurve.driver)))
    ]


def assign_action(animation_data: Any, action: Any, slot: Any) -> None:
    animation_data.action = action
    if HAS_ACTION_SLOTS and action:
        animation_data.action_slot = slot


def iterate_nla_strips(animation_data: Any) -> Iterator[Any]:
    """Yield the strips of every NLA track, descending into meta strips."""
    for track in animation_data.nla_tracks:
        yield from _flatten_strips(track.strips)


def iterate_animated_data_blocks() -> Iterator[DataBlock]:
    """Yield every data-block that has animation data, including embedded node trees."""
    for definition in bpy.data.bl_rna.properties:
        if not isinstance(definition, bpy.types.CollectionProperty) or not definition.fixed_type:
            continue
        item_properties = definition.fixed_type.properties
        if "animation_data" not in item_properties:
            continue
        data_blocks = collection = getattr(bpy.data, definition.identifier)
        if "node_tree" in item_properties:  # Embedded node trees are not listed in `bpy.data.node_groups`.
            data_blocks = chain(collection, filter(None, (owner.node_tree for owner in collection)))
        yield from (data_block for data_block in data_blocks if data_block.animation_data)


def _iterate_driver_inputs(driver: Any) -> Iterator[str]:
    if driver.type == "SCRIPTED":
        yield driver.expression
    yield from (target.data_path for variable in driver.variables for target in variable.targets)


def _flatten_strips(strips: Iterable[Any]) -> Iterator[Any]:
    for strip in strips:
        yield strip
        if strip.type == "META":
            yield from _flatten_strips(strip.strips)
