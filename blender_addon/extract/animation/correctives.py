"""Corrective morph targets, for deformation that joints and shape keys do not reproduce."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from meshpack.core.diagnostics import Diagnostics
from meshpack.core.formatting import format_count
from meshpack.core.limits import MAX_CORRECTIVE_TARGETS
from meshpack.core.progress import ProgressCallback

from ..arrays import read_entry_matrices
from ..scene.context import ExportContext
from ..scene.summary import format_names
from .animation_data import DataBlock
from .clip_specs import ClipSpec
from .corrective_fit import CorrectiveFitter, FrameError
from .evaluated_frames import MeshCache
from .joints import SkeletonBuilder
from .local_transforms import LocalTransform
from .meshes import AnimatedMesh
from .playback import ClipPlayer
from .undo import UndoStack
from .verification import describe_frame, warn_topology_change
from .weights import find_used_joints


def add_correctives(
    export_context: ExportContext,
    player: ClipPlayer,
    skeleton: SkeletonBuilder,
    transforms: Sequence[LocalTransform],
    meshes: Mapping[str, AnimatedMesh],
    on_progress: ProgressCallback,
) -> tuple[dict[str, AnimatedMesh], set[str]]:
    """Return the meshes that are not static, and the keys of those that were compared at every frame.

    The scene must be in the rest state.
    """
    tolerance = export_context.options.deform_tolerance
    if isinstance(tolerance, str):
        return dict(meshes), set()
    sheared_joints = {joint for joint, transform in enumerate(transforms) if transform.has_shear}
    has_nodes = export_context.options.transforms == "HIERARCHY"
    fitters = {
        key: CorrectiveFitter(animated, tolerance, skeleton.joints, transforms, has_nodes)
        for key, animated in meshes.items()
        if _may_deviate(animated, sheared_joints)
    }
    if fitters:
        _append_all_frames(export_context, player, skeleton.animation.clips, fitters, on_progress)

    corrected, measured_keys = dict(meshes), set(fitters)
    target_counts: dict[str, int] = {}
    errors: dict[DataBlock, tuple[FrameError, int]] = {}
    for key in list(fitters):
        corrected[key], error = fitters.pop(key).build_mesh()
        if target_count := len(corrected[key].mesh.morphs) - len(meshes[key].mesh.morphs):
            target_counts[key] = target_count
        if error.distance > error.tolerance:
            errors.setdefault(meshes[key].instance.source, (error, target_count))
    if has_nodes:  # The motion of a node remains to be verified.
        measured_keys = {
            key
            for key in measured_keys
            if key in target_counts
            or meshes[key].instance.source in errors
            or "joints" in meshes[key].mesh.on_points
        }
    for obj, (error, target_count) in errors.items():
        _warn_remaining_error(obj, error, target_count, export_context.diagnostics)
    if target_counts:
        export_context.diagnostics.notes.append(
            "Corrective morph targets, for deformation that skinning cannot express (--deform-tolerance): "
            + format_names(f"{key} has {count}" for key, count in target_counts.items())
        )
    return {
        key: animated
        for key, animated in corrected.items()
        if key in target_counts or not animated.instance.is_static
    }, measured_keys


def _may_deviate(animated: AnimatedMesh, sheared_joints: set[int]) -> bool:
    return (
        animated.instance.may_deviate
        or animated.has_dropped_weights
        or animated.instance.socket_joint in sheared_joints
        or bool(sheared_joints and sheared_joints & find_used_joints(animated.mesh.on_points))
    )


def _append_all_frames(
    export_context: ExportContext,
    player: ClipPlayer,
    clips: Sequence[ClipSpec],
    fitters: Mapping[str, CorrectiveFitter],
    on_progress: ProgressCallback,
) -> None:
    keys_by_instancer: dict[DataBlock, list[str]] = {}
    for key, fitter in fitters.items():
        keys_by_instancer.setdefault(fitter.animated.instance.instancer, []).append(key)
    keys_by_clip = {
        clip: [key for obj in clip.affected for key in keys_by_instancer.get(obj, ())] for clip in clips
    }
    rows = {clip: range(len(clip.frames)) for clip, keys in keys_by_clip.items() if keys}
    completed_count, total_count = 0, sum(map(len, rows.values()))

    _append_frame(export_context, fitters, dict.fromkeys(fitters))
    with UndoStack() as undo:
        for armature in player.graph.armatures:
            undo.set_attribute(armature.data, "pose_position", "POSE")
        _append_frame(export_context, fitters, dict.fromkeys(fitters))
        for active_clips in player.play_samples(rows):
            clips_by_key = {key: clip for clip in active_clips for key in keys_by_clip[clip]}
            _append_frame(export_context, fitters, clips_by_key)
            completed_count += len(active_clips)
            on_progress(completed_count / total_count)


def _append_frame(
    export_context: ExportContext,
    fitters: Mapping[str, CorrectiveFitter],
    clips_by_key: Mapping[str, ClipSpec | None],
) -> None:
    """Objects are read directly, because iterating over instances visits every object of the scene."""
    depsgraph = export_context.context.evaluated_depsgraph_get()
    instance_clips = {}
    for key, clip in clips_by_key.items():
        if fitters[key].animated.instance.is_instance:
            instance_clips[key] = clip
        else:
            evaluated = fitters[key].animated.instance.source.evaluated_get(depsgraph)
            (matrix,) = export_context.convert_matrices([np.array(evaluated.matrix_world, np.float32)])
            fitters[key].append_frame(clip, evaluated, matrix, {})
    if not instance_clips:
        return
    matrices = export_context.convert_matrices(read_entry_matrices(depsgraph.object_instances))
    caches: defaultdict[Hashable, MeshCache] = defaultdict(dict)
    for instance in export_context.iterate_instances():
        if instance.key in instance_clips:
            clip, cache = instance_clips.pop(instance.key), caches[instance.data_pointer, instance.source]
            matrix = matrices[instance.entry_index].copy()  # A view would keep all `matrices` in memory.
            fitters[instance.key].append_frame(clip, instance.object, matrix, cache)
    for key, clip in instance_clips.items():
        fitters[key].append_frame(clip, None, np.eye(4), {})


def _warn_remaining_error(
    obj: DataBlock, error: FrameError, target_count: int, diagnostics: Diagnostics
) -> None:
    time = (
        f"at {describe_frame(error.clip, error.clip.frames[error.row])}" if error.clip else "without a clip"
    )
    if np.isinf(error.distance):
        warn_topology_change(obj, time, diagnostics)
        return
    cause = (
        f"position error of up to {error.distance:.2g} m relative to Blender {time}, with "
        f"{format_count(target_count, 'corrective morph target')}: expected at most {error.tolerance:.2g} m"
    )
    if target_count == MAX_CORRECTIVE_TARGETS:
        remedy = "That is the limit per mesh: split the mesh, shorten the clips, or raise --deform-tolerance"
    else:
        remedy = (
            "Skinning collapses the mesh there: avoid zero scale, and twists near 180 degrees at one joint"
        )
    diagnostics.warn(cause, remedy, obj.name_full, code="deformation-error")
