"""Resolution of the `scene`, `view_layer` and `collection` options."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import bpy

from meshpack.core.diagnostics import UsageError, suggest_choice
from meshpack.core.options import Options


@contextmanager
def activate_scene(context: bpy.types.Context, options: Options) -> Iterator[None]:
    """Override the scene and the view layer of `context`. The window is not modified."""
    scene, view_layer = context.scene, context.view_layer
    assert scene and view_layer
    if options.scene:
        scene = _find_scene(options.scene)
    if options.view_layer:
        _require_name("view layer", options.view_layer, scene.view_layers.keys(), "unknown-view-layer")
        view_layer = scene.view_layers[options.view_layer]
    elif scene != context.scene:
        view_layer = get_default_view_layer(scene)
    if view_layer == context.view_layer:
        yield
    else:
        with context.temp_override(scene=scene, view_layer=view_layer):
            yield


def find_collection(context: bpy.types.Context, name: str) -> bpy.types.Collection | None:
    """Return None for an empty `name`."""
    if not name:
        return None
    assert context.scene
    collections = [
        collection
        for scene in (context.scene, *list_background_scenes(context.scene))
        for collection in (scene.collection, *scene.collection.children_recursive)
    ]
    _require_name("collection", name, [collection.name for collection in collections], "unknown-collection")
    # A collection exporter passes only the name, and a linked collection can have that of a local one.
    return min(
        (collection for collection in collections if collection.name == name),
        key=lambda collection: (collection != context.collection, collection.library is not None),
    )


def list_background_scenes(scene: bpy.types.Scene) -> list[bpy.types.Scene]:
    """A background scene can have a background scene. Blender prevents cycles."""
    scenes = []
    while scene.background_set:
        scene = scene.background_set
        scenes.append(scene)
    return scenes


def get_default_view_layer(scene: bpy.types.Scene) -> bpy.types.ViewLayer:
    """Return the first layer that is used for rendering, as Blender does for a background scene."""
    return next((view_layer for view_layer in scene.view_layers if view_layer.use), scene.view_layers[0])


def iterate_objects(collection: bpy.types.Collection) -> Iterator[bpy.types.Object]:
    """Yield `collection.all_objects`, with duplicates. Iterating that property takes quadratic time."""
    yield from collection.objects
    for child in collection.children:
        yield from iterate_objects(child)


def _find_scene(name: str) -> bpy.types.Scene:
    _require_name("scene", name, bpy.data.scenes.keys(), "unknown-scene")
    return bpy.data.scenes[name]


def _require_name(type_name: str, name: str, known_names: Sequence[str], code: str) -> None:
    if name not in known_names:
        raise UsageError(f"unknown {type_name} '{name}'", suggest_choice(name, known_names), code=code)
