"""Binding of another file's clips to a model by name. Joints bind as in `mpk_bind_joints`, for every skin."""

from dataclasses import replace

from ..core.diagnostics import Diagnostics, MeshpackError
from ..core.formatting import format_count
from ..model.animation import Clip, Rig, Skeleton
from .track_targets import TrackBinder


def bind_clips(rig: Rig, source: Rig, binder: TrackBinder, diagnostics: Diagnostics) -> Rig:
    """Return `rig` with its clips replaced by those of `source`, which is in the same space."""
    skeleton, source_names = rig.skeleton, source.skeleton.unprefixed_names
    clips = tuple(binder.bind_tracks(_bind_clip(skeleton, source.skeleton, clip)) for clip in source.clips)
    if not any(clip.joint_and_morph_tracks or clip.node_tracks or clip.visibility_tracks for clip in clips):
        cause = "no clip animates a joint, morph target, node or mesh whose name occurs in the model"
        remedy = (
            "Use the same names in both files, and export both with --animation and the same --transforms"
        )
        raise MeshpackError(cause, remedy, code="no-common-joints")
    joint_names = set(skeleton.unprefixed_names[1:])
    animated = sorted({track.joint for clip in source.clips for track in clip.joint_tracks})
    animated_names = dict.fromkeys(source_names[joint] for joint in animated)
    unbound_names = [name for name in animated_names if name not in joint_names]
    if unbound_names:
        cause = f"skipped the tracks of {format_count(len(unbound_names), 'joint')} that the model lacks"
        remedy = "Use the same bone names in both files"
        diagnostics.warn(cause, remedy, unbound_names[0], code="unbound-joints")
    _warn_different_parents(skeleton, source.skeleton, animated, diagnostics)
    binder.report_warnings(diagnostics)
    return replace(rig, clips=clips)


def _bind_clip(skeleton: Skeleton, source: Skeleton, clip: Clip) -> Clip:
    """A joint follows the animated joint with its full name, or else the first with its unprefixed name."""
    animated = sorted({track.joint for track in clip.joint_tracks}, reverse=True)
    by_name = {source.names[joint]: joint for joint in animated}
    by_unprefixed_name = {source.unprefixed_names[joint]: joint for joint in animated}
    targets: dict[int | None, list[int]] = {}
    for joint in range(1, len(skeleton.names)):
        fallback = by_unprefixed_name.get(skeleton.unprefixed_names[joint])
        targets.setdefault(by_name.get(skeleton.names[joint], fallback), []).append(joint)
    tracks = (
        replace(track, joint=joint) for track in clip.joint_tracks for joint in targets.get(track.joint, ())
    )
    return replace(clip, joint_tracks=tuple(tracks))


def _warn_different_parents(
    skeleton: Skeleton, source: Skeleton, animated: list[int], diagnostics: Diagnostics
) -> None:
    """Tracks are relative to the parent joint, so they give another pose under another parent."""
    parent_names = {_get_bone_parent(source, joint) for joint in animated}
    animated_names = {name for name, _ in parent_names}
    for joint in range(1, len(skeleton.names)):
        name, parent_name = _get_bone_parent(skeleton, joint)
        if name in animated_names and (name, parent_name) not in parent_names:
            cause = "the joint has different parents in the model and in the clips, so its pose may be wrong"
            remedy = "Export both files from the same armature, with the same --joints"
            diagnostics.warn(cause, remedy, skeleton.names[joint], code="joint-parent-mismatch")
            return


def _get_bone_parent(skeleton: Skeleton, joint: int) -> tuple[str, str]:
    """Return the unprefixed names of `joint` and its parent; '' for the armature object."""
    parent = int(skeleton.parents[joint])
    skin = int(skeleton.joint_skins[joint])
    is_bone = parent > skeleton.skins[skin].first_joint if skin >= 0 else skeleton.parents[max(parent, 0)] > 0
    return skeleton.unprefixed_names[joint], skeleton.unprefixed_names[parent] if is_bone else ""
