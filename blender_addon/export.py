"""The entry points shared by the operator, Blender's command line and `meshpack export`."""

from pathlib import Path

import bpy
from bpy.types import Context

from meshpack.core.gc_control import pause_gc
from meshpack.core.options import Options
from meshpack.core.progress import ProgressCallback, ignore_progress
from meshpack.core.report import Report
from meshpack.model.scene import Scene
from meshpack.pipeline.convert import check_export_path, save_export

from .extract.animation.detection import note_omitted_animation
from .extract.animation.snapshot import preserve_keyed_values
from .extract.blend_file import check_blend_file
from .extract.external_files.collector import collect_external_files
from .extract.scene.reader import read_scene
from .extract.scene.source import activate_scene, find_collection


@pause_gc()
def export_scene(
    context: Context,
    path: Path,
    options: Options,
    report: Report,
    per_object: bool = False,
    on_progress: ProgressCallback | None = None,
) -> None:
    """Write the scene, view layer and collection that `options` selects to `path`."""
    check_export_path(path, per_object)
    report.inputs.append(Path(bpy.data.filepath))
    if options.lods or options.meshlets:
        from meshpack.kernels.meshoptimizer import register_blender_directory

        register_blender_directory(Path(bpy.utils.resource_path("LOCAL")).parent)
    scene = read_blender_scene(context, options, report, on_progress)
    save_export(scene, path, options, report, per_object)


@pause_gc()
def read_blender_scene(
    context: Context,
    options: Options,
    report: Report,
    on_progress: ProgressCallback | None = None,
) -> Scene:
    """Run the stage of an export that requires Blender. `meshpack export` saves in another process."""
    with activate_scene(context, options):
        return _read_active_scene(context, options, report, on_progress or ignore_progress)


def _read_active_scene(
    context: Context, options: Options, report: Report, on_progress: ProgressCallback
) -> Scene:
    collection = find_collection(context, options.collection)
    try:
        with preserve_keyed_values(context):
            if options.animation:
                from .extract.animation.reader import read_animated_scene

                return read_animated_scene(context, options, report, collection, on_progress)
            scene = read_scene(context, options, report, collection, on_progress)
            note_omitted_animation(options.use_selection, collection, report)
            return scene
    finally:
        # Blocked drivers are known only after evaluation, and a missing library can explain an error.
        collect_external_files(context, options, collection, report, report.inputs)
        check_blend_file(report)
