"""Sampling of keyed and driven visibility.

Blender does not evaluate a hidden object. Visibility is therefore sampled first, and every object that any
clip shows stays visible for the rest of the export.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import bpy
import numpy as np

from meshpack.core.diagnostics import Diagnostics
from meshpack.core.progress import ProgressCallback
from meshpack.kernels.arrays import Mask

from .actions import find_action_bindings
from .animation_data import VISIBILITY_PROPERTIES, DataBlock, list_action_slots
from .clip_specs import ClipSpec
from .playback import ClipPlayer
from .sampling import disable_deforming_modifiers
from .undo import UndoStack


@dataclass(frozen=True, eq=False)
class ObjectVisibility:
    """An object is visible if it is enabled both in viewports and in renders."""

    is_idle_visible: bool
    clip_masks: Mapping[ClipSpec, Mask]
    """(sample_count,) for the clips in which visibility differs from `is_idle_visible`."""


class VisibilityAnimation:
    """The objects in the file whose visibility has keys or a driver."""

    def __init__(self) -> None:
        self._fcurves = _find_visibility_fcurves()
        self._selection = [
            (obj, view_layer)
            for scene in bpy.data.scenes
            for view_layer in scene.view_layers
            for obj in self._fcurves
            if obj.select_get(view_layer=view_layer)
        ]

    @property
    def objects(self) -> Collection[DataBlock]:
        return self._fcurves.keys()

    def restore_selection(self) -> None:
        """Blender deselects an object when it is hidden."""
        for obj, view_layer in self._selection:
            obj.select_set(True, view_layer=view_layer)

    @contextmanager
    def show_objects(self, objects: Collection[DataBlock]) -> Iterator[None]:
        """Mute all visibility animation, and set the animated properties of `objects` to visible."""
        with UndoStack() as undo:
            for obj, fcurves in self._fcurves.items():
                for fcurve in fcurves:
                    undo.set_attribute(fcurve, "mute", True)
                    if obj in objects:
                        undo.set_attribute(obj, fcurve.data_path, False)
            self.restore_selection()
            yield

    def sample_objects(
        self, player: ClipPlayer, on_progress: ProgressCallback
    ) -> dict[DataBlock, ObjectVisibility]:
        """The scene must be in the idle state."""
        objects = {obj for obj in self._fcurves if obj in player.graph}
        if not objects:
            return {}
        idle_states = {obj: _is_visible(obj, player) for obj in objects}
        driven_objects = {obj for obj in objects if any(fcurve.driver for fcurve in self._fcurves[obj])}
        masks: dict[ClipSpec, dict[DataBlock, Mask]] = {}
        for spec in player.catalog.list_specs():
            keyed_objects = objects.intersection(binding.data_block for binding in spec.bindings)
            if sampled_objects := keyed_objects | (driven_objects & spec.affected):
                masks[spec] = {obj: np.zeros(len(spec.frames), np.bool_) for obj in sampled_objects}
        completed_count, total_count = 0, sum(spec.sample_count for spec in masks)
        with disable_deforming_modifiers(player.graph):
            for active_clips in player.play_samples({spec: spec.sample_rows.tolist() for spec in masks}):
                for spec, row in active_clips.items():
                    for obj, mask in masks[spec].items():
                        mask[row] = _is_visible(obj, player)
                completed_count += len(active_clips)
                on_progress(completed_count / total_count)
        clip_masks: dict[DataBlock, dict[ClipSpec, Mask]] = {obj: {} for obj in objects}
        for spec, masks_by_object in masks.items():
            for obj, mask in masks_by_object.items():
                if (mask[spec.sample_rows] != idle_states[obj]).any():
                    clip_masks[obj][spec] = mask[spec.sample_rows]
        return {obj: ObjectVisibility(idle_states[obj], clip_masks[obj]) for obj in objects}

    @contextmanager
    def show_sampled_objects(
        self, player: ClipPlayer, visibilities: Mapping[DataBlock, ObjectVisibility]
    ) -> Iterator[ClipPlayer]:
        """Show the objects that are ever visible, and yield a player that does not change visibility."""
        shown_objects = {
            obj
            for obj, visibility in visibilities.items()
            if visibility.is_idle_visible or visibility.clip_masks or obj.type == "ARMATURE"
        }
        idle_values = {
            path: value
            for path, value in player.idle_values.items()
            if path.struct_path or path.name not in VISIBILITY_PROPERTIES
        }
        timeline_values = {
            path: value for path, value in player.timeline_values.items() if path in idle_values
        }
        with self.show_objects(shown_objects):
            yield replace(player, idle_values=idle_values, timeline_values=timeline_values)


def _is_visible(obj: DataBlock, player: ClipPlayer) -> bool:
    evaluated = obj.evaluated_get(player.view_layer.depsgraph)
    return not (evaluated.hide_viewport or evaluated.hide_render)


def _find_visibility_fcurves() -> dict[DataBlock, list[Any]]:
    fcurves_by_slot = {
        slot: fcurves
        for action in bpy.data.actions
        for slot in list_action_slots(action)
        if (fcurves := _filter_visibility_fcurves(slot.list_fcurves()))
    }
    fcurves_by_object = {
        obj: drivers
        for obj in bpy.data.objects
        if obj.animation_data and (drivers := _filter_visibility_fcurves(obj.animation_data.drivers))
    }
    if fcurves_by_slot:  # `find_clip_bindings` reports the actions without a target.
        for binding in find_action_bindings(fcurves_by_slot, [*bpy.data.objects], Diagnostics()):
            fcurves_by_object.setdefault(binding.data_block, []).extend(fcurves_by_slot[binding.slot])
    return fcurves_by_object


def _filter_visibility_fcurves(fcurves: Any) -> list[Any]:
    return [fcurve for fcurve in fcurves if fcurve.data_path in VISIBILITY_PROPERTIES and not fcurve.mute]
