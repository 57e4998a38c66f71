"""The files that modifiers read: vertex caches, external displacements, bakes and simulation caches."""

import glob
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import bpy

from ..paths import resolve_path
from .reference import FileReference, list_directory


def list_modifier_files(modifier: Any, frame: int) -> Iterator[FileReference]:
    """Yield the files of `modifier`. `frame` is the scene's current frame."""
    library = modifier.id_data.library
    for name in _get_file_properties(modifier.bl_rna):
        if path := getattr(modifier, name):
            yield FileReference(resolve_path(path, library))
    match modifier.type:
        case "NODES":
            yield from _list_node_bakes(modifier)
        case "OCEAN" if modifier.is_cached:
            yield from list_directory(resolve_path(modifier.filepath, library), is_required=True)
        case "FLUID" if modifier.fluid_type == "DOMAIN":
            domain = modifier.domain_settings
            is_baked = domain.cache_type != "REPLAY" and domain.has_cache_baked_any
            if is_baked or frame > domain.cache_frame_start:  # Evaluating the start frame writes the cache.
                yield from list_directory(resolve_path(domain.cache_directory, library), is_baked)
        case "CLOTH" | "SOFT_BODY":
            yield from _list_point_cache(modifier.point_cache, frame)
        case "PARTICLE_SYSTEM":
            yield from _list_point_cache(modifier.particle_system.point_cache, frame)
        case "DYNAMIC_PAINT" if modifier.canvas_settings:
            for surface in modifier.canvas_settings.canvas_surfaces:
                yield from _list_point_cache(surface.point_cache, frame)


@cache
def _get_file_properties(rna_type: Any) -> list[str]:
    """Return the properties that Blender declares as file paths."""
    properties = rna_type.properties
    return [prop.identifier for prop in properties if prop.type == "STRING" and prop.subtype == "FILE_PATH"]


def _list_node_bakes(modifier: Any) -> Iterator[FileReference]:
    for bake in modifier.bakes:
        target = getattr(bake, "bake_target", "DISK")  # Blender 4.2 cannot pack a bake.
        is_on_disk = (modifier.bake_target if target == "INHERIT" else target) == "DISK"
        if directory := bake.directory if bake.use_custom_path else modifier.bake_directory:
            yield from list_directory(resolve_path(directory, modifier.id_data.library), is_on_disk)


def _list_point_cache(point_cache: Any, frame: int) -> Iterator[FileReference]:
    owner = point_cache.id_data
    library = owner.library if point_cache.use_library_path else None
    is_baked = point_cache.is_baked or point_cache.use_external
    if point_cache.use_external:
        directory = resolve_path(point_cache.filepath, library)
    elif point_cache.use_disk_cache and (is_baked or frame > point_cache.frame_start):
        blend_path = resolve_path(library.filepath) if library else Path(bpy.data.filepath)
        directory = blend_path.parent / f"blendcache_{blend_path.stem}"
    else:
        return
    prefix = point_cache.name or ("" if point_cache.use_external else owner.name.encode().hex().upper())
    references = list(list_directory(directory, is_baked, f"{glob.escape(prefix)}_*.bphys"))
    yield from references
    if is_baked and len(references) == 1 and directory.is_dir():
        yield FileReference(directory / f"{prefix}_{point_cache.frame_start:06}_00.bphys")
