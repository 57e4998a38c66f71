"""Playing clips in isolation in the user's scene, and restoring the scene afterwards.

The *idle state* is the scene with no clip playing (see `idle_state.py`). The *rest state* is the idle state
with every armature in Rest Position.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import bpy

from meshpack.core.diagnostics import Diagnostics

from .actions import ActionBinding
from .animation_data import DataBlock, iterate_nla_strips
from .clip_catalog import ClipCatalog, build_clip_catalog
from .clip_specs import ClipSpec
from .dependency_graph import DependencyGraph, batch_disjoint, is_active_rigid_body
from .idle_state import compute_idle_values
from .mixer import ActionMixer
from .properties import PropertyPath, group_fcurves_by_property
from .snapshot import PropertyValues, read_driven_values, read_keyed_values, restore_values, write_values
from .undo import UndoStack


@dataclass(frozen=True)
class ClipPlayer:
    scene: bpy.types.Scene
    view_layer: bpy.types.ViewLayer
    graph: DependencyGraph
    catalog: ClipCatalog
    mixer: ActionMixer
    idle_values: PropertyValues
    timeline_values: PropertyValues
    """The user's values of the properties that have a different idle value."""
    keyed_properties: Mapping[ActionBinding, Sequence[PropertyPath]]

    def play_samples(self, sample_indices: Mapping[ClipSpec, Sequence[int]]) -> Iterator[dict[ClipSpec, int]]:
        """Evaluate the scene at the given indices into `ClipSpec.frames`, then return to the idle state.

        After each frame change, yield the current index of every clip that is sampled at that frame.
        """
        initial_frame = _get_frame(self.scene)
        # Simulations interact through collisions, which are not references between data-blocks.
        exclusive = [spec for spec in sample_indices if spec.is_scene or spec.simulation_start is not None]
        batches = batch_disjoint({spec: spec.affected for spec in sample_indices if spec not in exclusive})
        for batch in (*batches, *([spec] for spec in exclusive)):
            samples_by_frame: dict[float, dict[ClipSpec, int]] = {}
            for spec in batch:
                for index in sample_indices[spec]:
                    samples_by_frame.setdefault(spec.frames[index], {})[spec] = index
                self.mixer.attach_clip(spec)
            changed_values = self.timeline_values if batch[0].source == "timeline" else {}
            write_values(changed_values)
            frames = sorted(samples_by_frame)
            _run_simulations(self.scene, batch[0].simulation_start, frames)
            for frame in frames:
                _set_frame(self.scene, frame)
                yield samples_by_frame[frame]
            keyed_paths = list(changed_values)
            for spec in batch:
                self.mixer.detach_clip(spec)
                keyed_paths += [path for binding in spec.bindings for path in self.keyed_properties[binding]]
            write_values({path: self.idle_values[path] for path in keyed_paths if path in self.idle_values})
        _set_frame(self.scene, initial_frame)
        restore_values(self.idle_values, self.view_layer)


@contextmanager
def open_clip_player(
    context: bpy.types.Context, graph: DependencyGraph, diagnostics: Diagnostics
) -> Iterator[ClipPlayer]:
    """Put the scene in the idle state, and restore all of its values on exit."""
    scene, view_layer = context.scene, context.view_layer
    assert scene and view_layer
    saved_values = read_driven_values()
    with UndoStack() as undo:
        undo.callback(restore_values, saved_values, view_layer)
        undo.callback(_set_frame, scene, _get_frame(scene))
        for data_block in graph.data_blocks:
            _exit_tweak_mode(data_block, undo)
        user_values = read_keyed_values(scene)
        saved_values |= user_values

        catalog = build_clip_catalog(scene, graph, diagnostics)
        fcurves_by_binding = {
            binding: group_fcurves_by_property(binding.data_block, binding.slot.list_fcurves())
            for binding in catalog.list_bindings()
        }
        keyed_properties = {binding: list(fcurves) for binding, fcurves in fcurves_by_binding.items()}
        user_values |= {path: path.read_value() for paths in keyed_properties.values() for path in paths}
        saved_values |= user_values

        _set_frame(scene, _get_frame(scene))  # Discards unkeyed edits.
        evaluated_values = {path: path.read_value() for path in user_values}
        idle_values = compute_idle_values(fcurves_by_binding, user_values, evaluated_values)

        timeline_values = {path: value for path, value in user_values.items() if value != idle_values[path]}
        mixer = ActionMixer((binding.data_block for binding in fcurves_by_binding), undo)
        _enable_full_evaluation(scene, graph, undo)
        write_values(idle_values)
        if scene.rigidbody_world and any(map(is_active_rigid_body, graph.objects)):
            # Only the first frame of the simulation is independent of the point cache.
            scene.frame_set(scene.rigidbody_world.point_cache.frame_start)
        restore_values(idle_values, view_layer)
        yield ClipPlayer(
            scene, view_layer, graph, catalog, mixer, idle_values, timeline_values, keyed_properties
        )


@contextmanager
def use_rest_position(graph: DependencyGraph) -> Iterator[None]:
    with UndoStack() as undo:
        for armature in graph.armatures:
            undo.set_attribute(armature.data, "pose_position", "REST")
        yield


def _get_frame(scene: bpy.types.Scene) -> float:
    return scene.frame_current + scene.frame_subframe  # `frame_float` rounds this sum to float32.


def _set_frame(scene: bpy.types.Scene, frame: float) -> None:
    # `frame_set` clamps `subframe` to [0, 1], although Blender stores a negative one before frame 0.
    scene.frame_set(math.floor(frame), subframe=frame % 1)


def _run_simulations(scene: bpy.types.Scene, start_frame: int | None, frames: Sequence[float]) -> None:
    """Fill the simulation caches, unless evaluating `frames` in order does that."""
    if start_frame is None or not frames:
        return
    whole_frames = range(start_frame, math.ceil(frames[-1]) + 1)
    if frames != list(whole_frames):
        for frame in whole_frames:
            scene.frame_set(frame)


def _exit_tweak_mode(data_block: DataBlock, undo: UndoStack) -> None:
    animation_data = getattr(data_block, "animation_data", None)
    if animation_data and animation_data.use_tweak_mode:
        for strip in iterate_nla_strips(animation_data):  # Exiting would resize strips to their actions.
            undo.set_attribute(strip, "use_sync_length", False)
        undo.set_attribute(animation_data, "use_tweak_mode", False)


def _enable_full_evaluation(scene: bpy.types.Scene, graph: DependencyGraph, undo: UndoStack) -> None:
    """Override time remapping, pinned shape keys, Rest Position and hidden armatures."""
    undo.set_attribute(scene.render, "frame_map_new", scene.render.frame_map_old)
    for obj in graph.objects:
        undo.set_attribute(obj, "show_only_shape_key", False)
    for armature in graph.armatures:
        undo.set_attribute(armature.data, "pose_position", "POSE")
        undo.set_attribute(armature, "hide_viewport", False)  # A hidden armature is only partially evaluated.
        if not armature.visible_get() and scene.collection not in armature.users_collection:
            scene.collection.objects.link(armature)
            undo.callback(scene.collection.objects.unlink, armature)
