"""Notes and warnings about a scene, with one message per cause regardless of the object count."""

from collections import Counter
from collections.abc import Collection, Container, Iterable, Sequence

import bpy

from meshpack.core.diagnostics import Diagnostics, MeshpackError
from meshpack.core.formatting import format_count

from .context import ExportContext
from .object_filter import ObjectFilter
from .render_settings import find_viewport_dependent_trees, list_render_overrides

_MAX_LISTED_NAMES = 10
_NO_FACES = "no faces"
_GEOMETRY_TYPES = frozenset(
    ("MESH", "CURVE", "SURFACE", "FONT", "META", "CURVES", "POINTCLOUD", "VOLUME", "GPENCIL", "GREASEPENCIL")
)


def format_names(names: Iterable[str]) -> str:
    """Return `names` sorted and comma-separated, truncated to ten."""
    sorted_names = sorted(names)
    omitted_count = len(sorted_names) - _MAX_LISTED_NAMES
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(sorted_names[:_MAX_LISTED_NAMES]) + suffix


def describe_skipped_objects(
    object_filter: ObjectFilter, exported_objects: Container[bpy.types.Object]
) -> list[str]:
    """Return one note per reason. Objects without geometry, such as lights and cameras, are not listed."""
    names_by_reason: dict[str, list[str]] = {}
    invisible_sources = object_filter.invisible_sources
    for obj, reason in invisible_sources.items():
        names_by_reason.setdefault(reason, []).append(obj.name_full)
    for obj in object_filter.requested_objects:
        if invisible_sources and obj in invisible_sources:
            continue
        if obj in exported_objects or (obj.type not in _GEOMETRY_TYPES and obj.instance_type == "NONE"):
            continue
        reason = (
            object_filter.exclusion_reasons.get(obj, _NO_FACES) if object_filter.is_visible(obj) else "hidden"
        )
        if obj.type != "META" or reason != _NO_FACES:  # The base metaball has the faces of its whole group.
            names_by_reason.setdefault(reason, []).append(obj.name_full)
    return [
        f"Skipped {format_count(len(names), 'object')} ({reason}): {format_names(names)}"
        for reason, names in sorted(names_by_reason.items())
    ]


def create_empty_export_error(skip_notes: Sequence[str], use_selection: bool) -> MeshpackError:
    if skip_notes:
        cause = ". ".join(["nothing to export", *skip_notes])
        remedy = "Unhide an object that has faces, and make it visible to the camera in renders"
    elif use_selection:
        cause = "nothing to export: no mesh is selected"
        remedy = "Select a mesh, or disable Selected Only (--use-selection)"
    else:
        cause = "nothing to export: the scene has no mesh"
        remedy = (
            "Add an object that has faces. Only --transforms hierarchy exports empties, cameras and lights"
        )
    return MeshpackError(cause, remedy, code="nothing-to-export")


def note_vertex_splits(split_counts: Counter[str], has_shared_meshes: bool, diagnostics: Diagnostics) -> None:
    """See `weld_corners` for `split_counts`."""
    if splits := [
        f"{name} adds {count:,}" for name, count in split_counts.most_common() if count and name != "position"
    ]:
        totals = (
            f"{format_count(split_counts['position'], 'vertex', 'vertices')} became {split_counts.total():,}"
        )
        qualifier = " (a shared mesh counts once)" if has_shared_meshes else ""
        diagnostics.notes.append(f"{totals}{qualifier}, split where faces differ: {', '.join(splits)}")


def warn_render_differences(export_context: ExportContext, objects: Iterable[bpy.types.Object]) -> None:
    """Warn about the original `objects` whose exported geometry differs from a render's."""
    scene, viewport_trees = export_context.scene, find_viewport_dependent_trees()
    overridable_names, fixed_names = [], []
    for obj in objects:
        if obj.type == "MESH" and not obj.modifiers:
            continue
        overrides = list_render_overrides(obj, scene)
        if not export_context.options.render_modifiers and any(
            override.is_reversible for override in overrides
        ):
            overridable_names.append(obj.name_full)
        elif overrides or any(
            getattr(modifier, "node_group", None) in viewport_trees for modifier in obj.modifiers
        ):
            fixed_names.append(obj.name_full)
    cause = "viewport and render modifiers differ, and the viewport settings were used"
    if overridable_names:
        remedy = "Enable Render Modifiers (--render-modifiers) to use the render settings"
        export_context.diagnostics.warn(
            cause, remedy, format_names(overridable_names), code="render-modifiers-differ"
        )
    if fixed_names:
        remedy = (
            "Change the viewport settings: Render Modifiers cannot override an Is Viewport node, a driver, "
            "or simulated or edited particles"
        )
        export_context.diagnostics.warn(
            cause, remedy, format_names(fixed_names), code="render-modifiers-unavailable"
        )


def warn_non_numeric_attributes(attribute_names: Collection[str], diagnostics: Diagnostics) -> None:
    if attribute_names:
        diagnostics.warn(
            "skipped: a vertex attribute must have 1 to 4 numeric components",
            "Convert it to a float, integer, vector or color attribute",
            format_names(attribute_names),
            code="non-numeric-attribute",
        )


def warn_missing_libraries(diagnostics: Diagnostics) -> None:
    """Blender creates an empty placeholder for every data-block that it cannot link."""
    data = bpy.data
    if not data.libraries:
        return
    tree_users = (
        *(modifier for obj in data.objects for modifier in obj.modifiers),
        *(node for tree in data.node_groups if tree.type == "GEOMETRY" for node in tree.nodes),
    )
    trees = {getattr(user, "node_group", None) or getattr(user, "node_tree", None) for user in tree_users}
    names_by_library: dict[str, list[str]] = {}
    for block in (*data.objects, *data.collections, *data.meshes, *data.curves, *trees):
        if block and block.is_missing and block.library:
            names_by_library.setdefault(block.library.filepath, []).append(block.name)
    for library_path, names in sorted(names_by_library.items()):
        diagnostics.warn(
            f"could not be linked from {library_path}, so the export may lack geometry",
            "Restore that file, or relocate the library in the Outliner",
            format_names(names),
            code="missing-library",
        )
