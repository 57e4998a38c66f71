"""The files behind images, fonts, volumes, Alembic and USD caches, and other data-blocks with a path."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import bpy

from meshpack.core.project_files import USD_EXTENSIONS

from ..paths import resolve_path
from .reference import FileReference, get_frame_path, list_sequence

_FIRST_UDIM_TILE = 1001


def list_image_paths(image: bpy.types.Image) -> list[Path]:
    """Return the path of every UDIM tile, or the single path that `image` names. Empty if it has no file."""
    if image.packed_files or not image.filepath or image.source in ("GENERATED", "VIEWER"):
        return []
    if image.source != "TILED":
        return [resolve_path(image.filepath, image.library)]
    return [resolve_path(_format_tile(image.filepath, tile.number), image.library) for tile in image.tiles]


def list_data_block_files(block: Any, frame: int) -> Iterator[FileReference]:
    """Yield the files of `block`. `frame` is the scene's current frame, whose file a sequence requires."""
    if block.id_type == "TEXTURE":
        yield from _list_texture_frame(block, frame)
    elif block.id_type == "IMAGE":
        for path in list_image_paths(block):
            yield from list_sequence(path) if block.source == "SEQUENCE" else [FileReference(path)]
    elif getattr(block, "filepath", "") not in ("", "<builtin>") and not getattr(block, "packed_file", None):
        path = resolve_path(block.filepath, block.library)
        if getattr(block, "is_sequence", False):
            yield from list_sequence(path)
            yield from _list_cache_frame(block, path, frame)
        else:
            yield FileReference(path)
        if block.id_type == "CACHEFILE":
            yield from _list_cache_layers(block, path)


def _format_tile(template: str, tile_number: int) -> str:
    row, column = divmod(tile_number - _FIRST_UDIM_TILE, 10)
    return template.replace("<UDIM>", str(tile_number)).replace("<UVTILE>", f"u{column + 1}_v{row + 1}")


def _list_texture_frame(texture: Any, scene_frame: int) -> Iterator[FileReference]:
    """Yield the file that a texture reads from its image sequence at `scene_frame`."""
    image = getattr(texture, "image", None)
    if not image or image.source != "SEQUENCE" or not (user := texture.image_user).frame_duration:
        return
    frame = scene_frame - user.frame_start + 1
    if user.use_cyclic:
        frame = (frame - 1) % user.frame_duration + 1
    frame = min(max(frame, 0), user.frame_duration) + user.frame_offset
    for path in list_image_paths(image):
        yield FileReference(get_frame_path(path, frame))


def _list_cache_frame(block: Any, path: Path, scene_frame: int) -> Iterator[FileReference]:
    """Yield the file that a cache or volume sequence reads at `scene_frame`, if that is within its range."""
    if block.id_type == "CACHEFILE":
        yield FileReference(get_frame_path(path, int(block.frame) if block.override_frame else scene_frame))
    elif 0 <= (frame_index := scene_frame - block.frame_start) < block.frame_duration:
        yield FileReference(get_frame_path(path, frame_index + 1 + block.frame_offset))


def _list_cache_layers(cache_file: Any, path: Path) -> Iterator[FileReference]:
    """Yield Alembic override layers, and the layers that a USD stage composes."""
    for layer in cache_file.layers:
        if not layer.hide_layer:
            yield FileReference(resolve_path(layer.filepath, cache_file.library))
    if path.suffix.lower() in USD_EXTENSIONS:
        yield from map(FileReference, list_usd_layers(path))


def list_usd_layers(path: Path) -> list[Path]:
    """Return no layers if the stage is unreadable or this Blender has no Python bindings for USD."""
    if hasattr(bpy.utils, "expose_bundled_modules"):
        bpy.utils.expose_bundled_modules()
    try:
        layers, _, unresolved_paths = import_module("pxr.UsdUtils").ComputeAllDependencies(str(path))
    except (ImportError, RuntimeError):
        return []
    names = [*(layer.realPath for layer in layers), *unresolved_paths]
    return [path.parent / name for name in names if name.lower().endswith(USD_EXTENSIONS)]
