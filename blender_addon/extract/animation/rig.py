"""Assembly of the skeleton and clips. Tracks that equal the rest pose are omitted."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from meshpack.kernels.arrays import Doubles, Floats
from meshpack.kernels.matrices import align_quaternion_signs
from meshpack.kernels.vectors import round_to_float32
from meshpack.model.animation import Clip, JointTrack, MorphTrack, NodeTrack, Property, Rig, Skeleton, Skin
from meshpack.model.names import NameAllocator

from .clip_specs import ClipSpec
from .joints import Joint
from .local_transforms import LocalTransform
from .matrices import invert_affine
from .steps import Channel, build_steps, create_channel
from .time_series import IDLE_ROW, REST_ROW, TimeSeries
from .visibility_tracks import SceneVisibility

CONSTANT_TOLERANCE = 2e-6
"""A track whose values vary by less than this fraction of their magnitude is constant."""


def build_skeleton(joints: Sequence[Joint], transforms: Sequence[LocalTransform]) -> Skeleton:
    def gather_rest_values(name: Property) -> Floats:
        return round_to_float32(np.array([transform.channels[name].rest_value for transform in transforms]))

    return Skeleton(
        names=_assign_unique_names(joints),
        parents=np.array([transform.parent for transform in transforms], np.int32),
        translation=gather_rest_values("translation"),
        rotation=gather_rest_values("rotation"),
        scale=gather_rest_values("scale"),
        inverse_bind=round_to_float32(np.array([invert_affine(joint.bind_matrix) for joint in joints])),
    )


def build_clips(
    specs: Sequence[ClipSpec],
    transforms: Sequence[LocalTransform],
    morph_weights: Mapping[int, TimeSeries],
    sample_rate: float,
    skins: Sequence[Skin],
    morph_joints: Mapping[int, int],
) -> dict[ClipSpec, Clip]:
    """`morph_weights` has (row_count, 1) weights by row of the scene's morph table.

    `morph_joints` has a joint of each target's skin, whose pose the weights can depend on.
    """
    joint_tracks: dict[ClipSpec, list[JointTrack]] = {spec: [] for spec in specs}
    specs_by_joint = _assign_clips_to_skins(specs, transforms, skins)
    for joint, transform in enumerate(transforms):
        joint_specs = specs_by_joint.get(joint, specs)
        for name, series in transform.channels.items():
            magnitude = transform.translation_range if name == "translation" else np.abs(series.values).max()
            for spec, channel in _iterate_tracks(
                series, joint_specs, magnitude, is_rotation=name == "rotation"
            ):
                joint_tracks[spec].append(JointTrack(joint, name, channel.values, build_steps(channel)))
    morph_tracks: dict[ClipSpec, list[MorphTrack]] = {spec: [] for spec in specs}
    for morph, series in morph_weights.items():
        skin_specs = specs_by_joint.get(morph_joints[morph], specs)
        morph_specs = list(dict.fromkeys([*skin_specs, *series.clips]))
        for spec, channel in _iterate_tracks(series, morph_specs, 1, is_rotation=False):
            morph_tracks[spec].append(MorphTrack(morph, channel.values, build_steps(channel)))
    return {
        spec: Clip(
            spec.name,
            sample_rate,
            spec.sample_count,
            tuple(joint_tracks[spec]),
            tuple(morph_tracks[spec]),
            events=spec.events,
            is_looping=spec.is_looping,
        )
        for spec in specs
    }


def build_rig(
    skeleton: Skeleton,
    clips: Mapping[ClipSpec, Clip],
    node_tracks: Mapping[ClipSpec, Sequence[NodeTrack]],
    visibility: SceneVisibility,
) -> Rig:
    """The last of `clips` is the scene clip."""
    *action_clips, scene_clip = (
        replace(
            clip,
            node_tracks=tuple(node_tracks.get(spec, ())),
            visibility_tracks=tuple(visibility.tracks.get(spec, ())),
        )
        for spec, clip in clips.items()
    )
    return Rig(
        skeleton, _select_clips(action_clips, scene_clip), visibility.hidden_meshes, visibility.hidden_nodes
    )


def _select_clips(action_clips: Sequence[Clip], scene_clip: Clip) -> tuple[Clip, ...]:
    """Keep `scene_clip` if it has motion, or if no other clip would store the user's unkeyed pose."""
    track_lengths = [len(track.values) for track in scene_clip.joint_tracks]
    track_lengths += [len(track.values) for track in scene_clip.morph_tracks]
    track_lengths += [1 + len(track.toggle_samples) for track in scene_clip.visibility_tracks]
    for node_track in scene_clip.node_tracks:
        track_lengths += map(len, (node_track.translation, node_track.rotation, node_track.scale))
    if max(track_lengths, default=0) > 1:
        return *action_clips, scene_clip
    if track_lengths and not action_clips:
        return (replace(scene_clip, sample_count=1, events=()),)
    return tuple(action_clips)


def _assign_clips_to_skins(
    specs: Sequence[ClipSpec], transforms: Sequence[LocalTransform], skins: Sequence[Skin]
) -> dict[int, Sequence[ClipSpec]]:
    """Return the clips that may have tracks for a joint, if its skin has any action.

    The other clips omit that skin's idle pose, so that a clip does not overwrite another character's pose.
    """
    specs_by_joint: dict[int, Sequence[ClipSpec]] = {}
    for skin in skins:
        joints = range(skin.first_joint, skin.first_joint + skin.joint_count)
        skin_specs = {spec for joint in joints for spec in transforms[joint].channels["rotation"].clips}
        if any(map(_animates_armature, skin_specs)):
            included_specs = tuple(spec for spec in specs if spec in skin_specs or spec.is_scene)
            specs_by_joint |= dict.fromkeys(joints, included_specs)
    return specs_by_joint


def _animates_armature(spec: ClipSpec) -> bool:
    return not spec.is_scene and any(binding.is_armature for binding in spec.bindings)


def _iterate_tracks(
    series: TimeSeries, specs: Sequence[ClipSpec], magnitude: float, *, is_rotation: bool
) -> Iterator[tuple[ClipSpec, Channel]]:
    """Yield the track values for every clip in which `series` differs from its rest value."""
    tolerance = CONSTANT_TOLERANCE * magnitude

    def reduce_samples(spec: ClipSpec, samples: Doubles) -> Channel | None:
        values = np.concatenate([series.values[: REST_ROW + 1], samples])
        values = align_quaternion_signs(values) if is_rotation else values
        rest_value, samples = values[0], values[1:]
        if np.abs(samples - rest_value).max() <= tolerance:
            return None
        return create_channel(spec, samples, tolerance)

    idle_track = reduce_samples(specs[0], series.values[IDLE_ROW : IDLE_ROW + 1])
    sampled_specs = set(series.clips)
    for spec in series.clips if idle_track is None else specs:
        track = reduce_samples(spec, series.get_clip_samples(spec)) if spec in sampled_specs else idle_track
        if track is not None:
            yield spec, track


def _assign_unique_names(joints: Sequence[Joint]) -> tuple[str, ...]:
    """Use the short name ('Head'), or the full path ('Hero/Head') if several joints share it."""
    name_counts, names = Counter(joint.name_path[-1] for joint in joints), NameAllocator()
    return tuple(
        names.claim(
            joint.name_path[-1] if name_counts[joint.name_path[-1]] == 1 else "/".join(joint.name_path)
        )
        for joint in joints
    )
