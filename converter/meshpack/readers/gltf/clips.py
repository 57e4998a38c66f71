"""Clips: sampled channels as joint, morph and node tracks. A track that equals the rest value is omitted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...kernels.arrays import Doubles
from ...kernels.vectors import round_to_float32
from ...model.animation import PROPERTY_WIDTHS, Clip, JointTrack, MorphTrack, NodeTrack, Property, Steps
from ...model.names import NameAllocator
from .channels import WEIGHTS, Animation
from .document import Document
from .nodes import NodeForest
from .resampling import SampledChannel, resample_animation

_CONSTANT_TOLERANCE = 2e-6
"""Values that differ by less than this fraction of their magnitude are equal."""


@dataclass(frozen=True, eq=False)
class NodeTarget:
    node: int
    """A row of the scene's `NodeTable`."""
    base_matrix: Doubles


@dataclass(frozen=True, eq=False)
class TrackTargets:
    """What the channels of a node drive. The keys are rows of the forest."""

    joints: Mapping[int, int]
    nodes: Mapping[int, NodeTarget]
    first_morphs: Mapping[int, Sequence[int]]
    """The first row in the morph table of every copy of the node's mesh."""
    morph_weights: Sequence[float]
    """The default weights of the morph table."""


@dataclass(frozen=True, eq=False)
class _Samples:
    values: Doubles
    """(sample_count, width), or one row if constant; likewise `left_limits`."""
    left_limits: Doubles


def build_clips(
    document: Document, forest: NodeForest, animations: Sequence[Animation], targets: TrackTargets
) -> tuple[Clip, ...]:
    """Return a clip for every animation that affects the scene."""
    clips, names = [], NameAllocator()
    rest_transforms: dict[int, dict[Property, Doubles]] = {}
    for animation in animations:
        rows = {channel.row for channel in animation.channels}
        rows = {
            row
            for row in rows
            if row in targets.joints or row in targets.nodes or row in targets.first_morphs
        }
        if not rows:
            continue
        grid, channels = resample_animation(document, animation)
        sampled = {(channel.channel.row, channel.channel.path): channel for channel in channels}
        joint_tracks, node_tracks = [], []
        morph_tracks: list[MorphTrack] = []
        for row in sorted(rows):
            if row not in rest_transforms:
                rest_transforms[row] = forest.get_rest_transform(row)
            transform = {
                name: samples
                for name, rest_value in rest_transforms[row].items()
                if (row, name) in sampled and (samples := _reduce_channel(sampled[row, name], rest_value))
            }
            if row in targets.joints:
                joint_tracks += [
                    JointTrack(
                        targets.joints[row], name, round_to_float32(samples.values), _find_steps([samples])
                    )
                    for name, samples in transform.items()
                ]
            if row in targets.nodes and transform:
                node_tracks.append(_create_node_track(targets.nodes[row], transform, rest_transforms[row]))
            if (row, WEIGHTS) in sampled:
                morph_tracks += _create_morph_tracks(sampled[row, WEIGHTS], targets)
        clips.append(
            Clip(
                names.claim(animation.name),
                grid.rate,
                grid.count,
                joint_tracks=tuple(sorted(joint_tracks, key=lambda track: track.joint)),
                morph_tracks=tuple(sorted(morph_tracks, key=lambda track: track.morph)),
                node_tracks=tuple(node_tracks),
            )
        )
    return tuple(clips)


def _reduce_channel(sampled: SampledChannel, rest_value: Doubles) -> _Samples | None:
    """A rotation starts in the hemisphere of the rest value, so that clips can be blended."""
    sign = -1 if sampled.channel.path == "rotation" and sampled.values[0] @ rest_value < 0 else 1
    return _reduce_samples(_Samples(sign * sampled.values, sign * sampled.left_limits), rest_value)


def _reduce_samples(samples: _Samples, rest_value: Doubles | float) -> _Samples | None:
    """Return None if all samples equal `rest_value`, and one row if they are constant."""
    first_row, all_rows = samples.values[:1], np.concatenate([samples.values, samples.left_limits])
    tolerance = _CONSTANT_TOLERANCE * np.abs(all_rows).max()
    if np.abs(all_rows - first_row).max() > tolerance:
        return samples
    return None if np.abs(first_row - rest_value).max() <= tolerance else _Samples(first_row, first_row)


def _create_node_track(
    target: NodeTarget, transform: Mapping[Property, _Samples], rest_transform: Mapping[Property, Doubles]
) -> NodeTrack:
    columns = [
        transform.get(name) or _Samples(rest_transform[name][None], rest_transform[name][None])
        for name in PROPERTY_WIDTHS
    ]
    translation, rotation, scale = (round_to_float32(samples.values) for samples in columns)
    return NodeTrack(target.node, translation, rotation, scale, target.base_matrix, _find_steps(columns))


def _create_morph_tracks(sampled: SampledChannel, targets: TrackTargets) -> Iterator[MorphTrack]:
    first_morphs = targets.first_morphs[sampled.channel.row]
    for index in range(sampled.values.shape[1]):
        column = _Samples(sampled.values[:, index, None], sampled.left_limits[:, index, None])
        if samples := _reduce_samples(column, targets.morph_weights[first_morphs[0] + index]):
            track = MorphTrack(index, round_to_float32(samples.values), _find_steps([samples]))
            yield from (replace(track, morph=first_morph + index) for first_morph in first_morphs)


def _find_steps(columns: Sequence[_Samples]) -> Steps | None:
    """Return the samples at which any of `columns` jumps, with the left limits of all of them."""
    sample_count = max(len(samples.values) for samples in columns)
    is_step = np.zeros(sample_count, np.bool_)
    for samples in columns:
        tolerance = _CONSTANT_TOLERANCE * np.abs(samples.values).max()
        is_step |= (np.abs(samples.left_limits - samples.values) > tolerance).any(axis=1)
    if not len(steps := np.flatnonzero(is_step)):
        return None
    left_limits = [samples.left_limits.take(steps, axis=0, mode="clip") for samples in columns]
    return Steps(steps, round_to_float32(np.hstack(left_limits)))
