"""`--clips FILE`: replaces a model's clips with those of another file."""

from dataclasses import replace
from pathlib import Path

from ..core.diagnostics import Diagnostics, MeshpackError, attach_error_path
from ..core.options import Options
from ..core.report import Report
from ..model.animation import WORLD_SKELETON, Rig
from ..model.packed import Packed
from ..model.scene import Scene
from ..transforms.bind_clips import bind_clips
from ..transforms.convert_space import SpaceConverter
from ..transforms.root_motion import extract_root_motion
from ..transforms.track_targets import TrackBinder, list_track_targets
from .load import load_scene


def bind_clip_library(model: Scene | Packed, path: Path, options: Options, report: Report) -> Rig:
    """Return the rig of `model`, with the clips of the file at `path`."""
    targets = list_track_targets(model)
    has_hierarchy = targets.node_parents is not None
    if model.rig is None and not (targets.morph_keys or has_hierarchy):
        cause = f"cannot bind the clips of '{path}': the model has no skeleton, morph target or hierarchy"
        raise MeshpackError(cause, "Export the model with --animation", code="no-skeleton")
    # The options that select the model's objects do not apply to another file.
    options = replace(options, animation=True, scene="", view_layer="", collection="", use_selection=False)
    if has_hierarchy:  # In the other modes, a moving object has a joint track instead of a node track.
        options = replace(options, transforms="HIERARCHY")
    library, diagnostics = load_scene(path, options, report, uses_images=False), Diagnostics()
    with attach_error_path(path):
        library = extract_root_motion(library, options.root_motion, diagnostics)
        if library.rig is None or not library.rig.clips:
            raise MeshpackError("the file has no clips", "Export it with --animation", code="no-clips")
        source = SpaceConverter(library.space, model.space).convert_rig(library.rig)
        binder = TrackBinder(targets, list_track_targets(library))
        rig = bind_clips(model.rig or Rig(WORLD_SKELETON), source, binder, diagnostics)
    report.warnings += (warning.with_default_file(path) for warning in diagnostics.warnings)
    return rig
