"""`--root-motion`: moves the ground-plane motion of a joint from the joint tracks into `Clip.root_motion`.

The displacement is subtracted from the joint's whole character, so that translating the character by it
gives the original pose, also where some bones do not descend from that joint.
"""

from dataclasses import replace

import numpy as np

from ..core.diagnostics import Diagnostics, MeshpackError, suggest_choice
from ..kernels.arrays import Doubles, Floats, Integers, Mask
from ..kernels.matrices import compose_matrices
from ..model.animation import PROPERTY_WIDTHS, Clip, JointTrack, Property, Skeleton, Steps
from ..model.scene import Scene

_TOLERANCE = 1e-6
"""A displacement below this fraction of the joint's coordinates is rounding error."""


def extract_root_motion(scene: Scene, joint_name: str, diagnostics: Diagnostics) -> Scene:
    """`joint_name` may omit its skin's prefix, and then selects the joint in every skin. '' selects none."""
    if not joint_name:
        return scene
    if (rig := scene.rig) is None:
        cause = f"--root-motion '{joint_name}' has no effect: there is no skeleton"
        diagnostics.warn(
            cause, "Export with --animation, or omit the option", code="root-motion-without-skeleton"
        )
        return scene
    joints, is_used = _find_joints(rig.skeleton, joint_name), _find_used_joints(scene, rig.skeleton)
    clips = []
    for clip in rig.clips:
        table = _SampleTable(rig.skeleton, clip)
        motions = {joint: table.compute_ground_motion(joint, scene.space.axes[:, 2]) for joint in joints}
        moving = [(joint, motion) for joint, motion in motions.items() if motion is not None]
        if len(moving) == 1:
            joint, motion = moving[0]
            clip = table.subtract_motion(_find_compensated_joints(rig.skeleton, joint, is_used), motion)
        elif moving:
            names = ", ".join(f"'{rig.skeleton.names[joint]}'" for joint, _ in moving)
            cause = f"root motion not extracted: the clip moves several joints with that name: {names}"
            diagnostics.warn(cause, "Pass one of these names", clip.name, code="ambiguous-root-motion")
        clips.append(clip)
    return replace(scene, rig=replace(rig, clips=tuple(clips)))


class _SampleTable:
    """A clip's joint values with one row per sample, followed by one row per step for its left limit."""

    def __init__(self, skeleton: Skeleton, clip: Clip) -> None:
        self._skeleton, self._clip = skeleton, clip
        self._tracks = {(track.joint, track.property): track for track in clip.joint_tracks}
        track_steps = [clip.root_motion_steps, *(track.steps for track in clip.joint_tracks)]
        samples = [np.empty(0, np.intp), *(steps.samples for steps in track_steps if steps)]
        self._step_samples: Integers = np.unique(np.concatenate(samples))

    def compute_ground_motion(self, joint: int, up: Doubles) -> Doubles | None:
        """Return the (row_count, 3) displacement perpendicular to `up`, or None if there is none."""
        positions = self._compute_world_matrices(joint)[:, :3, 3]
        motion: Doubles = (positions - positions[0]) * (1 - np.abs(up))
        extracted = () if self._clip.root_motion is None else self._clip.root_motion
        magnitude = max(np.abs(positions).max(), np.abs(extracted).max(initial=0))
        self._check_finite(motion)
        return motion if np.abs(motion).max() > _TOLERANCE * magnitude else None

    def subtract_motion(self, joints: list[int], motion: Doubles) -> Clip:
        """Return the clip with the world-space `motion` moved from `joints` to its root motion."""
        tracks = dict(self._tracks)
        for joint in joints:
            parent_matrices = self._compute_world_matrices(int(self._skeleton.parents[joint]))
            local_motion = np.linalg.pinv(parent_matrices[:, :3, :3]) @ motion[:, :, None]
            translations = self._get_rows(joint, "translation") - local_motion[:, :, 0]
            tracks[joint, "translation"] = JointTrack(joint, "translation", *self._split_rows(translations))
        if self._clip.root_motion is not None:
            motion = motion + self._expand_rows(self._clip.root_motion, self._clip.root_motion_steps)
        values, steps = self._split_rows(motion)
        return replace(
            self._clip, joint_tracks=tuple(tracks.values()), root_motion=values, root_motion_steps=steps
        )

    def _compute_world_matrices(self, joint: int) -> Doubles:
        """Return (row_count, 4, 4) matrices, or one if they are constant."""
        matrices = np.eye(4)[None]
        with np.errstate(over="ignore", invalid="ignore"):
            for ancestor in _list_ancestors(self._skeleton, joint):
                channels = [self._get_rows(ancestor, name) for name in PROPERTY_WIDTHS]
                row_count = max(map(len, channels))
                rows = (np.broadcast_to(channel, (row_count, channel.shape[1])) for channel in channels)
                matrices = compose_matrices(*rows) @ matrices
        self._check_finite(matrices)
        return matrices

    def _get_rows(self, joint: int, name: Property) -> Doubles:
        if (track := self._tracks.get((joint, name))) is None:
            return self._expand_rows(getattr(self._skeleton, name)[joint : joint + 1], None)
        return self._expand_rows(track.values, track.steps)

    def _expand_rows(self, values: Floats, steps: Steps | None) -> Doubles:
        if len(values) == 1:
            return values.astype(np.float64)
        left_limits = values[self._step_samples]
        if steps:
            left_limits[self._step_samples.searchsorted(steps.samples)] = steps.left_limits
        return np.concatenate([values, left_limits], dtype=np.float64)

    def _split_rows(self, rows: Doubles) -> tuple[Floats, Steps | None]:
        self._check_finite(rows)
        values, left_limits = np.split(rows.astype(np.float32), [self._clip.sample_count])
        is_step = (left_limits != values[self._step_samples]).any(axis=1)
        return values, Steps(self._step_samples[is_step], left_limits[is_step]) if is_step.any() else None

    def _check_finite(self, values: Doubles) -> None:
        if not (np.abs(values) <= np.finfo(np.float32).max).all():
            cause, remedy = "the root motion overflows float32", "Check the scales of the joints"
            raise MeshpackError(cause, remedy, self._clip.name, code="position-overflow")


def _find_joints(skeleton: Skeleton, name: str) -> list[int]:
    for names in skeleton.names, skeleton.unprefixed_names:
        if joints := [joint for joint, joint_name in enumerate(names) if joint_name == name]:
            return joints
    remedy = suggest_choice(name, dict.fromkeys(skeleton.unprefixed_names[1:]))
    if len(skeleton.names) == 1:
        remedy = "Omit the option: the clips move only nodes or morph targets"
    raise MeshpackError(
        f"invalid --root-motion '{name}': there is no such joint", remedy, code="unknown-joint"
    )


def _find_used_joints(scene: Scene, skeleton: Skeleton) -> Mask:
    """Return whether each joint has a vertex weight or an attached node."""
    attachments = scene.nodes.hierarchy.attachments.values() if scene.nodes.hierarchy else ()
    references = [np.array([attachment.joint for attachment in attachments])]
    for geometry in scene.geometries:
        references += (np.unique(joints) for joints in geometry.iterate_weighted_joints())
    return np.isin(np.arange(len(skeleton.names)), np.concatenate(references))


def _find_compensated_joints(skeleton: Skeleton, joint: int, is_used: Mask) -> list[int]:
    """Return the roots of the subtrees that cover the character, except for unused ancestors of `joint`.

    The character is the skin of `joint`, or else its topmost ancestor, with all descendants.
    """
    ancestors = [ancestor for ancestor in _list_ancestors(skeleton, joint) if ancestor > 0]
    is_member = np.zeros(len(skeleton.names) + 1, np.bool_)  # The extra element is that of the parent -1.
    skin = int(skeleton.joint_skins[joint])
    is_member[skeleton.skins[skin].joints if skin >= 0 else ancestors[-1:]] = True
    for child, parent in enumerate(skeleton.parents.tolist()):
        is_member[child] |= is_member[parent]
    for ancestor in reversed(ancestors[1:]):
        if is_member[ancestor] and is_used[ancestor]:
            break
        is_member[ancestor] = False
    roots: list[int] = np.flatnonzero(is_member[:-1] & ~is_member[skeleton.parents]).tolist()
    return roots


def _list_ancestors(skeleton: Skeleton, joint: int) -> list[int]:
    """Return `joint`, its parent, and so on up to a root."""
    ancestors = []
    while joint >= 0:
        ancestors.append(joint)
        joint = int(skeleton.parents[joint])
    return ancestors
