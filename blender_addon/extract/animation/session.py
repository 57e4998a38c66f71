"""Preparation of the user's scene for an animation export, and selection of the objects that it covers."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import bpy

from meshpack.core.progress import ProgressCallback, scale_progress

from ..hierarchy.hidden_objects import evaluate_hidden_colliders
from ..hierarchy.tree import build_node_tree
from ..scene.context import ExportContext
from ..scene.object_filter import ObjectFilter
from .animation_data import DataBlock, list_assigned_slots
from .dependency_graph import DependencyGraph
from .playback import ClipPlayer, open_clip_player
from .snapshot import preserve_keyed_values
from .visibility import ObjectVisibility, VisibilityAnimation

_VISIBILITY_PROGRESS_FRACTION = 0.25


@dataclass(frozen=True, eq=False)
class AnimationSession:
    export_context: ExportContext
    """It includes the objects that only a clip shows."""
    player: ClipPlayer
    visibilities: Mapping[DataBlock, ObjectVisibility]
    library_armatures: list[DataBlock]
    """The armatures that are exported for their clips, although no exported mesh depends on them."""
    on_progress: ProgressCallback
    """For the rest of the export."""


@dataclass(frozen=True, eq=False)
class _ExportedObjects:
    graph: DependencyGraph
    library_armatures: list[DataBlock]


@contextmanager
def open_animation_session(
    export_context: ExportContext, collection: bpy.types.Collection | None, on_progress: ProgressCallback
) -> Iterator[AnimationSession]:
    """Put the scene in the idle state, with every object visible that a clip shows. Restore it on exit."""
    context, visibility = export_context.context, VisibilityAnimation()
    with ExitStack() as stack:
        stack.callback(visibility.restore_selection)
        if export_context.options.transforms == "HIERARCHY":
            stack.enter_context(evaluate_hidden_colliders(export_context))
        if visibility.objects:
            with preserve_keyed_values(context), visibility.show_objects(visibility.objects):
                exported = _find_exported_objects(_update_object_filter(export_context, collection))
        else:
            exported = _find_exported_objects(export_context)
        player = stack.enter_context(open_clip_player(context, exported.graph, export_context.diagnostics))
        visibility_progress = scale_progress(on_progress, end=_VISIBILITY_PROGRESS_FRACTION)
        if visibilities := visibility.sample_objects(player, visibility_progress):
            on_progress = scale_progress(on_progress, start=_VISIBILITY_PROGRESS_FRACTION)
            player = stack.enter_context(visibility.show_sampled_objects(player, visibilities))
            export_context = _update_object_filter(export_context, collection)
        yield AnimationSession(export_context, player, visibilities, exported.library_armatures, on_progress)


def _update_object_filter(
    export_context: ExportContext, collection: bpy.types.Collection | None
) -> ExportContext:
    object_filter = ObjectFilter(export_context.context, export_context.options.use_selection, collection)
    return replace(export_context, object_filter=object_filter)


def _find_exported_objects(export_context: ExportContext) -> _ExportedObjects:
    mesh_objects = {
        obj
        for instance in export_context.iterate_instances()
        for obj in (instance.source, instance.instancer)
    }
    graph, object_filter = DependencyGraph(mesh_objects), export_context.object_filter
    armatures = [
        obj
        for obj in object_filter.requested_objects
        if obj.type == "ARMATURE" and obj not in graph and object_filter.is_visible(obj)
    ]
    # An armature without actions, such as Rigify's metarig, is exported only if nothing else would be.
    library_armatures = list(filter(list_assigned_slots, armatures)) or ([] if mesh_objects else armatures)
    objects = mesh_objects.union(library_armatures)
    if export_context.options.transforms == "HIERARCHY":
        objects.update(node.obj for node in build_node_tree(export_context).nodes if node.obj)
    return _ExportedObjects(
        graph if objects == mesh_objects else DependencyGraph(objects),
        sorted(library_armatures, key=lambda armature: armature.name_full),
    )
