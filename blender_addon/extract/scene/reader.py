"""Conversion of a Blender scene to the scene model: welded, in Blender's axes, in meters."""

from collections import Counter
from collections.abc import Mapping, Sequence

import bpy

from meshpack.core.diagnostics import Diagnostics
from meshpack.core.options import Options
from meshpack.core.progress import ProgressCallback, ignore_progress, scale_progress
from meshpack.model.builder import build_scene
from meshpack.model.corners import CornerMesh
from meshpack.model.scene import Scene
from meshpack.transforms.select import concatenate_scenes
from meshpack.transforms.weld import weld_corner_meshes

from ..baking.baker import bake_materials
from .context import ExportContext, open_export_context
from .omitted_nodes import note_omitted_nodes
from .shared_meshes import collect_shared_meshes
from .summary import (
    create_empty_export_error,
    describe_skipped_objects,
    note_vertex_splits,
    warn_missing_libraries,
    warn_non_numeric_attributes,
    warn_render_differences,
)
from .transform_modes import build_baked_scene, build_instanced_scene, sort_meshes

_BAKE_PROGRESS_FRACTION = 0.8
_READ_PROGRESS_FRACTION = 0.7


def read_scene(
    context: bpy.types.Context,
    options: Options,
    diagnostics: Diagnostics,
    collection: bpy.types.Collection | None = None,
    on_progress: ProgressCallback = ignore_progress,
) -> Scene:
    """Read the active scene, or only `collection`. `on_progress` receives the completed fraction, 0 to 1."""
    with open_export_context(context, options, diagnostics, collection) as export_context:
        on_progress = prepare_materials(export_context, on_progress)
        if options.transforms == "HIERARCHY":
            return _read_with_hierarchy(export_context, on_progress)
        return read_meshes(export_context, on_progress)


def prepare_materials(export_context: ExportContext, on_progress: ProgressCallback) -> ProgressCallback:
    """Bake materials, which must precede reading any mesh. Return the callback for the remaining progress."""
    if not export_context.options.bake_materials:
        return on_progress
    baked_meshes = bake_materials(export_context, scale_progress(on_progress, end=_BAKE_PROGRESS_FRACTION))
    export_context.mesh_reader.baked_meshes = baked_meshes
    return scale_progress(on_progress, start=_BAKE_PROGRESS_FRACTION) if baked_meshes else on_progress


def _read_with_hierarchy(export_context: ExportContext, on_progress: ProgressCallback) -> Scene:
    from ..hierarchy.hidden_objects import evaluate_hidden_colliders
    from ..hierarchy.reader import attach_hierarchy
    from ..hierarchy.tree import build_node_tree

    with evaluate_hidden_colliders(export_context):
        tree = build_node_tree(export_context)
        scene = read_meshes(export_context, on_progress, node_objects=tree.list_exported_objects())
        return attach_hierarchy(export_context, tree, scene)


def read_meshes(
    export_context: ExportContext,
    on_progress: ProgressCallback = ignore_progress,
    replacements: Mapping[str, CornerMesh] | None = None,
    node_objects: Sequence[bpy.types.Object] = (),
) -> Scene:
    """Return a scene without a rig, with its meshes sorted by name.

    `replacements` maps instance keys to world-space meshes that are exported instead of those instances.
    `node_objects` are exported as nodes even without a mesh.
    """
    replacements = replacements or {}
    diagnostics = export_context.diagnostics
    warn_missing_libraries(diagnostics)
    shared = collect_shared_meshes(
        export_context, replacements, scale_progress(on_progress, end=_READ_PROGRESS_FRACTION)
    )
    skip_notes = describe_skipped_objects(
        export_context.object_filter, shared.exported_objects.union(node_objects)
    )
    if not shared.meshes and not replacements and not node_objects:
        raise create_empty_export_error(skip_notes, export_context.options.use_selection)
    warn_render_differences(
        export_context, shared.exported_objects.union([instance.source for instance in shared.instances])
    )
    warn_non_numeric_attributes(export_context.mesh_reader.non_numeric_attributes, diagnostics)

    split_counts = Counter[str]()
    scenes = [weld_corner_meshes(list(replacements.values()), split_counts)] if replacements else []
    if shared.meshes and export_context.options.transforms == "BAKE":
        scenes.append(build_baked_scene(export_context, shared, split_counts))
    elif shared.meshes:
        scenes.append(build_instanced_scene(export_context, shared, replacements, split_counts))
    elif not replacements:
        scenes.append(build_scene([]))
    scene = sort_meshes(concatenate_scenes(scenes)) if replacements else scenes[0]

    note_vertex_splits(split_counts, len(shared.instances) > len(shared.meshes), diagnostics)
    diagnostics.notes += skip_notes
    if export_context.options.transforms != "HIERARCHY":
        note_omitted_nodes(export_context, shared.exported_objects)
    on_progress(1.0)
    return scene
