"""Sampling of object matrices, bone matrices and shape key weights at every frame of every clip."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from meshpack.core.diagnostics import MeshpackError
from meshpack.core.limits import MAX_CLIP_SAMPLES
from meshpack.core.progress import ProgressCallback, ignore_progress
from meshpack.kernels.arrays import Floats

from ..arrays import read_floats
from ..scene.context import ExportContext
from .animation_data import DataBlock
from .clip_specs import ClipSpec
from .dependency_graph import DependencyGraph
from .matrices import convert_to_meters
from .playback import ClipPlayer, use_rest_position
from .sample_buffer import SampleBuffer
from .shape_keys import list_morph_key_blocks
from .time_series import TimeSeries
from .undo import UndoStack
from .weights import list_armature_deformers


@dataclass(frozen=True, eq=False)
class SampledAnimation:
    """Matrices are (4, 4), for column vectors, with translations in meters."""

    clips: list[ClipSpec]
    buffers: Mapping[DataBlock, SampleBuffer]
    """By object or `Key`, with the elements that `_read_state` returns."""
    meters_per_unit: float

    def read_world_matrices(self, obj: DataBlock) -> TimeSeries:
        return self._read_matrices(obj, 0)

    def read_bone_matrices(self, armature: DataBlock, bone_index: int) -> TimeSeries:
        """Return the armature-space matrices of `armature.pose.bones[bone_index]`."""
        return self._read_matrices(armature, 1 + bone_index)

    def read_shape_key_weights(self, key: DataBlock, key_block_name: str) -> TimeSeries:
        """Return (row_count, 1) weights."""
        return self.buffers[key].read_element(key.key_blocks.find(key_block_name))

    def _read_matrices(self, obj: DataBlock, element_index: int) -> TimeSeries:
        series = self.buffers[obj].read_element(element_index)
        matrices = series.values.reshape(-1, 4, 4).swapaxes(1, 2)
        return series.with_values(convert_to_meters(matrices, self.meters_per_unit))


def sample_animation(
    export_context: ExportContext,
    player: ClipPlayer,
    on_progress: ProgressCallback,
    has_scene_motion: bool,
) -> SampledAnimation:
    """Sample every action clip, then the scene clip.

    That is the timeline if the catalog requires it, if `has_scene_motion` is true, or if the probe frames
    show any motion. Otherwise it is the probe.
    """
    catalog, scene_clip = player.catalog, player.catalog.probe_spec
    with disable_deforming_modifiers(player.graph):
        if (
            catalog.requires_timeline
            or has_scene_motion
            or _has_motion(_sample_clips(export_context, player, [scene_clip], ignore_progress))
        ):
            scene_clip = _require_timeline_spec(player)
        return _sample_clips(export_context, player, [*catalog.action_specs, scene_clip], on_progress)


def _require_timeline_spec(player: ClipPlayer) -> ClipSpec:
    if player.catalog.timeline_spec:
        return player.catalog.timeline_spec
    frame_count = player.scene.frame_end - player.scene.frame_start + 1
    raise MeshpackError(
        f"the scene has {frame_count:,} frames: expected at most {MAX_CLIP_SAMPLES:,}",
        "Set a shorter frame range",
        player.catalog.probe_spec.name,
        code="clip-too-long",
    )


def _sample_clips(
    export_context: ExportContext,
    player: ClipPlayer,
    clips: list[ClipSpec],
    on_progress: ProgressCallback,
) -> SampledAnimation:
    data_blocks = [*player.graph.objects, *player.graph.shape_keys]
    get_depsgraph = export_context.context.evaluated_depsgraph_get
    with use_rest_position(player.graph):
        depsgraph = get_depsgraph()
        rest_states = [_read_state(data_block.evaluated_get(depsgraph)) for data_block in data_blocks]
    depsgraph = get_depsgraph()
    buffers = {
        data_block: SampleBuffer(rest_state, _read_state(data_block.evaluated_get(depsgraph)))
        for data_block, rest_state in zip(data_blocks, rest_states, strict=True)
    }

    data_blocks_by_clip = {
        clip: [data_block for data_block in clip.affected if data_block in buffers] for clip in clips
    }
    completed_count, total_count = 0, sum(len(clip.frames) for clip in clips)
    for active_clips in player.play_samples({clip: range(len(clip.frames)) for clip in clips}):
        depsgraph = get_depsgraph()
        for clip in active_clips:
            for data_block in data_blocks_by_clip[clip]:
                buffers[data_block].append_sample(clip, _read_state(data_block.evaluated_get(depsgraph)))
        completed_count += len(active_clips)
        on_progress(completed_count / total_count)

    animation = SampledAnimation(clips, buffers, export_context.meters_per_unit)
    for data_block, series in _iterate_series(animation):
        _check_finite(data_block, series)
    return animation


def _read_state(evaluated: DataBlock) -> Floats:
    """Return a `Key`'s (n, 1) weights, or (n, 16) column-major matrices: the object's, then its bones'."""
    if evaluated.id_type == "KEY":
        return read_floats(evaluated.key_blocks, "value", 1)
    world_matrix = np.array(evaluated.matrix_world, np.float32).T.reshape(1, 16)
    if evaluated.type != "ARMATURE":
        return world_matrix
    return np.concatenate([world_matrix, read_floats(evaluated.pose.bones, "matrix", 16)])


def _iterate_series(animation: SampledAnimation) -> Iterator[tuple[DataBlock, TimeSeries]]:
    for data_block, buffer in animation.buffers.items():
        for element_index in range(buffer.element_count):
            yield data_block, buffer.read_element(element_index)


def _has_motion(animation: SampledAnimation) -> bool:
    """Return whether any value changes within a clip."""
    clip_samples = (
        series.get_clip_samples(clip) for _, series in _iterate_series(animation) for clip in series.clips
    )
    return any(
        np.ptp(samples, axis=0).max() > 1e-6 * np.abs(samples).max(initial=1) for samples in clip_samples
    )


def _check_finite(data_block: DataBlock, series: TimeSeries) -> None:
    if np.isfinite(series.values).all():
        return
    clips = [clip for clip in series.clips if not np.isfinite(series.get_clip_samples(clip)).all()]
    quantity = "shape key value" if data_block.id_type == "KEY" else "transform"
    raise MeshpackError(
        f"{quantity} contains NaN or infinity" + (f" in clip '{clips[0].name}'" if clips else ""),
        "Fix the keyframe, driver or constraint that computes it",
        data_block.name_full,
        code="non-finite-animation",
    )


@contextmanager
def disable_deforming_modifiers(graph: DependencyGraph) -> Iterator[None]:
    """Sampling reads no vertices, and deforming a character takes much longer than posing it."""
    with UndoStack() as undo:
        for obj in graph.objects:
            if (list_armature_deformers(obj) or list_morph_key_blocks(obj)) and not graph.has_dependents(obj):
                for modifier in obj.modifiers:
                    undo.set_attribute(modifier, "show_viewport", False)
        yield
