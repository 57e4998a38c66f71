"""Records the external files of an export as dependencies, and reports the missing ones."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import bpy

from meshpack.core.diagnostics import Diagnostics
from meshpack.core.options import Options

from ..paths import resolve_path
from ..scene.object_filter import MESH_OBJECT_TYPES, RENDER_DISABLED, ObjectFilter
from ..scene.roles import read_collision_settings
from .data_blocks import list_data_block_files
from .import_nodes import list_imported_files
from .modifiers import list_modifier_files
from .reference import FileReference
from .usage import DataBlockUsage

_ALWAYS_USED_TYPES = frozenset(("OBJECT", "COLLECTION", "SCENE", "ACTION"))
"""An edit to the library of such a data-block can unhide an object or add a clip."""


def collect_external_files(
    context: bpy.types.Context,
    options: Options,
    collection: bpy.types.Collection | None,
    diagnostics: Diagnostics,
    dependencies: list[Path],
) -> None:
    """Append to `dependencies` the files that the objects selected by `options` and `collection` use."""
    assert context.scene
    frame = context.scene.frame_current
    block_files = _group_files(_list_file_blocks(), lambda block: list_data_block_files(block, frame))
    modifiers = (modifier for obj in bpy.data.objects for modifier in obj.modifiers)
    modifier_files = _group_files(modifiers, lambda modifier: list_modifier_files(modifier, frame))
    has_geometry_nodes = any(tree.type == "GEOMETRY" for tree in bpy.data.node_groups)
    if not (block_files or modifier_files or has_geometry_nodes or bpy.data.libraries):
        return
    object_filter = ObjectFilter(context, options.use_selection, collection)
    usage = DataBlockUsage(
        _make_export_predicate(object_filter, options.transforms == "HIERARCHY"), options.render_modifiers
    )
    references = list(list_imported_files(usage, diagnostics))
    references += (
        (library, FileReference(resolve_path(library.filepath))) for library in _find_libraries(usage)
    )
    for block, files in block_files.items():
        if usage.is_used(block):
            references += ((block, file) for file in files)
    for modifier, files in modifier_files.items():
        if modifier in usage.list_enabled_modifiers(obj := modifier.id_data) and usage.is_used(obj):
            references += ((obj, file) for file in files)
    dependencies += sorted({file.path for _, file in references})
    _warn_missing_files(references, usage, diagnostics)


def _list_file_blocks() -> tuple[Any, ...]:
    """Return the data-blocks that can name a file, except libraries."""
    data = bpy.data
    return (
        *data.images,
        *data.textures,
        *data.fonts,
        *data.volumes,
        *data.cache_files,
        *data.movieclips,
        *data.sounds,
    )


def _group_files(
    owners: Iterable[Any], list_files: Callable[[Any], Iterable[FileReference]]
) -> dict[Any, list[FileReference]]:
    return {owner: files for owner in owners if (files := list(list_files(owner)))}


def _make_export_predicate(object_filter: ObjectFilter, has_nodes: bool) -> Callable[[Any], bool]:
    """Accept the objects that can produce meshes or nodes. One whose file is missing may have no faces."""
    requested_objects = set(object_filter.requested_objects)

    def is_exported(obj: Any) -> bool:
        if (
            has_nodes
            and obj in requested_objects
            and (object_filter.is_visible(obj) or read_collision_settings(obj))
        ):
            return True
        if obj not in requested_objects or obj.hide_render or not object_filter.is_visible(obj):
            return False
        if obj.instance_type != "NONE" or obj.particle_systems:
            return True
        has_geometry = obj.type in MESH_OBJECT_TYPES or bool(obj.modifiers)
        return has_geometry and object_filter.exclusion_reasons.get(obj) != RENDER_DISABLED

    return is_exported


def _find_libraries(usage: DataBlockUsage) -> set[bpy.types.Library]:
    libraries = set[bpy.types.Library]()
    for block in usage.users if bpy.data.libraries else ():
        library = block.library
        if (
            library
            and library not in libraries
            and (block.id_type in _ALWAYS_USED_TYPES or usage.is_used(block))
        ):
            libraries.add(library)
    return {
        library for library in libraries if not (library.packed_file or getattr(library, "is_archive", False))
    }


def _warn_missing_files(
    references: list[tuple[Any, FileReference]], usage: DataBlockUsage, diagnostics: Diagnostics
) -> None:
    owners = defaultdict[Path, list[str]](list)
    for block, file in references:
        # A missing image of a material is reported where it is copied, and only if the material samples it.
        if file.is_required and (block.id_type != "IMAGE" or usage.is_geometry_image(block)):
            owners[file.path].append(f"{block.bl_rna.name} '{block.name}'")
    for path in sorted(owners):
        if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on EACCES before Python 3.14)
            diagnostics.warn(
                f"external file '{path}' is missing, so the export may be incorrect",
                "Restore the file, or update its path in Blender",
                min(owners[path]),
                code="dependency-missing",
            )
