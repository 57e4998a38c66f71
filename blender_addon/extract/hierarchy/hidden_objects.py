"""Evaluation of hidden colliders, which Blender omits from the dependency graph."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy

from ..arrays import read_floats
from ..scene.context import ExportContext
from ..scene.object_filter import list_collection_objects
from ..scene.roles import read_collision_settings

_VARIABLES_PER_DRIVER = 64
"""Blender takes quadratic time to make the variable names of one driver unique."""


def list_scene_objects(export_context: ExportContext) -> list[bpy.types.Object]:
    """Return the requested objects that are in the view layer, and the hidden colliders of a selection."""
    object_filter = export_context.object_filter
    layer_objects = dict.fromkeys(obj for layer in object_filter.view_layers for obj in layer.objects)
    objects = [obj for obj in object_filter.requested_objects if obj in layer_objects]
    if export_context.options.use_selection:  # A hidden object cannot be selected.
        selection = set(objects)
        objects += [
            obj
            for obj in layer_objects
            if obj.parent in selection
            and obj not in selection
            and not object_filter.is_visible(obj)
            and read_collision_settings(obj)
        ]
    return objects


@contextmanager
def evaluate_hidden_colliders(export_context: ExportContext) -> Iterator[None]:
    """Add them as driver targets of a temporary object, so that the visibility of no object changes."""
    context = export_context.context
    depsgraph = context.evaluated_depsgraph_get()
    targets = [
        obj
        for obj in _add_instanced_objects(list_scene_objects(export_context))
        if read_collision_settings(obj)
        and (obj.hide_viewport or not obj.evaluated_get(depsgraph).is_evaluated)
    ]
    outdated_objects = {
        obj
        for target in targets
        for obj in _iterate_ancestry(target)
        if obj.animation_data and not obj.evaluated_get(depsgraph).is_evaluated
    }
    with ExitStack() as undo_stack:
        if targets:
            # Evaluation overwrites the outdated `matrix_world` of hidden objects. Unlike an assignment,
            # `foreach_set` restores it without changing location, rotation and scale.
            matrices = read_floats(bpy.data.objects, "matrix_world", 16).ravel()
            undo_stack.callback(bpy.data.objects.foreach_set, "matrix_world", matrices)
            dependent = bpy.data.objects.new("meshpack hidden colliders", None)
            undo_stack.callback(bpy.data.objects.remove, dependent)
            export_context.scene.collection.objects.link(dependent)
            _add_driver_dependencies(dependent, targets)
            for obj in outdated_objects:  # Their keyed values are those of the last frame that was evaluated.
                obj.update_tag(refresh={"TIME"})
        yield


def _iterate_ancestry(obj: bpy.types.Object | None) -> Iterator[bpy.types.Object]:
    """Yield `obj` and its ancestors."""
    while obj:
        yield obj
        obj = obj.parent


def _add_instanced_objects(objects: Sequence[bpy.types.Object]) -> list[bpy.types.Object]:
    """Return `objects` and the members of the collections that they instance, at any depth."""
    reachable, visited_collections = list(objects), set()
    for obj in reachable:
        collection = obj.instance_collection if obj.instance_type == "COLLECTION" else None
        if collection and collection not in visited_collections:
            visited_collections.add(collection)
            reachable.extend(list_collection_objects(collection))
    return list(dict.fromkeys(reachable))


def _add_driver_dependencies(dependent: Any, targets: Sequence[bpy.types.Object]) -> None:
    for start in range(0, len(targets), _VARIABLES_PER_DRIVER):
        dependent[str(start)] = 0.0
        driver = dependent.driver_add(f'["{start}"]').driver
        driver.type = "SUM"
        for obj in targets[start : start + _VARIABLES_PER_DRIVER]:
            variable = driver.variables.new()
            # `dimensions` depends on both the transform and the geometry, but is not evaluated for an empty.
            variable.type = "TRANSFORMS" if obj.type == "EMPTY" else "SINGLE_PROP"
            variable.targets[0].id, variable.targets[0].data_path = obj, "dimensions[0]"
