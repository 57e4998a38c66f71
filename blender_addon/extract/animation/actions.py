"""Selection of the actions that become clips, and of the data-blocks that they animate."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import bpy

from meshpack.core.diagnostics import Diagnostics

from .animation_data import ActionSlot, DataBlock, list_action_slots, list_assigned_slots
from .dependency_graph import DependencyGraph
from .properties import can_resolve_path

_BONE_OR_SHAPE_KEY_PATH = re.compile(r'(pose\.bones|key_blocks)\["(?:[^"\\]|\\.)*"\]')
_OBJECT_PATH = re.compile(r"(delta_)?(location|scale|rotation_\w+)|hide_(render|viewport)")


@dataclass(frozen=True)
class ActionBinding:
    """An action slot and the data-block that it animates in a clip."""

    data_block: DataBlock
    slot: ActionSlot

    @property
    def is_armature(self) -> bool:
        return bool(self.data_block.id_type == "OBJECT" and self.data_block.type == "ARMATURE")


def find_clip_bindings(
    graph: DependencyGraph, diagnostics: Diagnostics
) -> Iterator[tuple[str, list[ActionBinding]]]:
    """Yield (clip name, bindings). An additional slot for the same data-block becomes a separate clip."""
    data_blocks = list(dict.fromkeys([*graph.data_blocks, *bpy.data.objects, *bpy.data.shape_keys]))
    actions = sorted(bpy.data.actions, key=lambda action: action.name_full)
    slots = [slot for action in actions for slot in list_action_slots(action) if slot.list_fcurves()]
    bindings_by_action: dict[Any, list[ActionBinding]] = {action: [] for action in actions}
    for binding in find_action_bindings(slots, data_blocks, diagnostics):
        if binding.data_block in graph:
            bindings_by_action[binding.slot.action].append(binding)

    for action, bindings in bindings_by_action.items():
        primary = {binding.data_block: binding for binding in reversed(bindings)}
        if bindings:
            yield action.name, [binding for binding in bindings if primary[binding.data_block] is binding]
        for binding in bindings:
            if primary[binding.data_block] is not binding:
                yield f"{action.name}/{binding.slot.slot.name_display}", [binding]


def find_action_bindings(
    slots: Iterable[ActionSlot], data_blocks: list[DataBlock], diagnostics: Diagnostics
) -> list[ActionBinding]:
    """Return the bindings of the `slots` that are assigned to `data_blocks`, then those of the others."""
    users_by_slot: dict[ActionSlot, list[DataBlock]] = {}
    for data_block in data_blocks:
        for slot in list_assigned_slots(data_block):
            users_by_slot.setdefault(slot, []).append(data_block)
    return [
        ActionBinding(data_block, slot)
        for slot in sorted(slots, key=lambda slot: slot not in users_by_slot)
        for data_block in users_by_slot.get(slot) or _infer_slot_targets(slot, data_blocks, diagnostics)
    ]


def _infer_slot_targets(
    slot: ActionSlot, data_blocks: list[DataBlock], diagnostics: Diagnostics
) -> list[DataBlock]:
    """Match an unassigned `slot` to the data-blocks with most of its bones or shape keys, or by name."""
    data_paths = {fcurve.data_path for fcurve in slot.list_fcurves()}
    if struct_paths := {match[0] for match in map(_BONE_OR_SHAPE_KEY_PATH.match, data_paths) if match}:
        match_counts = {
            data_block: sum(can_resolve_path(data_block, path) for path in struct_paths)
            for data_block in data_blocks
            if data_block.id_type == "KEY" or getattr(data_block, "pose", None)
        }
        required_count = max([len(struct_paths) / 2, *match_counts.values()])
        candidates = [data_block for data_block, count in match_counts.items() if count >= required_count]
        targets = _match_by_name(slot, candidates) or candidates
    elif any(map(_OBJECT_PATH.fullmatch, data_paths)):
        objects = [data_block for data_block in data_blocks if data_block.id_type == "OBJECT"]
        animated_objects = [obj for obj in objects if obj.animation_data]
        targets = _match_by_name(slot, objects) or (animated_objects if len(animated_objects) == 1 else [])
    else:  # The slot animates a type that clips do not store, such as a material or a light.
        return []
    if not targets:
        diagnostics.warn(
            "action skipped: it is unassigned and its target object cannot be inferred",
            "Assign the action to its object, then stash it",
            slot.action.name_full,
            code="action-target-unknown",
        )
    return targets


def _match_by_name(slot: ActionSlot, candidates: list[DataBlock]) -> list[DataBlock]:
    """Match the slot name exactly, or else the longest prefix of the action name ('Door' for 'Door_Open')."""
    if exact_matches := [
        candidate for candidate in candidates if slot.slot and candidate.name == slot.slot.name_display
    ]:
        return exact_matches
    prefix_matches = [candidate for candidate in candidates if slot.action.name.startswith(candidate.name)]
    return sorted(prefix_matches, key=lambda candidate: len(candidate.name))[-1:]
