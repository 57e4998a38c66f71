"""Updates of a rig's visibility targets, for transforms that select, copy or concatenate meshes and nodes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..model.animation import Rig, TargetType, VisibilityTrack


def remap_visibility(rig: Rig, target_type: TargetType, sources: Sequence[int]) -> Rig:
    """Return `rig` for a table whose row `i` is a copy of row `sources[i]`, or new if that is -1."""
    if not (targets := rig.list_visibility_targets(target_type)):
        return rig
    copies: dict[int, list[int]] = {target: [] for target in targets}
    for row, source in enumerate(sources):
        if source in targets:
            copies[source].append(row)
    return _copy_targets(rig, target_type, copies)


def offset_visibility(rig: Rig, target_type: TargetType, offset: int) -> Rig:
    copies = {target: [target + offset] for target in rig.list_visibility_targets(target_type)}
    return _copy_targets(rig, target_type, copies)


def merge_visibility(rigs: Sequence[Rig]) -> Rig:
    """Return the first rig with the visibility of all `rigs`, which have the same clips.

    A target that occurs in several rigs is visible when it is visible in all of them.
    """
    hidden_meshes = {mesh for rig in rigs for mesh in rig.hidden_meshes}
    hidden_nodes = {node for rig in rigs for node in rig.hidden_nodes}
    hidden_sets = [{"mesh": set(rig.hidden_meshes), "node": set(rig.hidden_nodes)} for rig in rigs]
    clips = []
    for index, clip in enumerate(rigs[0].clips):
        tables = [
            {(track.target_type, track.target): track for track in rig.clips[index].visibility_tracks}
            for rig in rigs
        ]
        tracks = []
        for key in sorted({key for table in tables for key in table}):
            target_type, target = key
            hidden_track = VisibilityTrack(target_type, target, False, np.empty(0, np.intp))
            operands = [
                table.get(key, hidden_track)
                for table, hidden in zip(tables, hidden_sets, strict=True)
                if key in table or target in hidden[target_type]
            ]
            tracks.append(_intersect_tracks(operands))
        clips.append(replace(clip, visibility_tracks=tuple(tracks)))
    return replace(
        rigs[0],
        clips=tuple(clips),
        hidden_meshes=tuple(sorted(hidden_meshes)),
        hidden_nodes=tuple(sorted(hidden_nodes)),
    )


def transfer_node_visibility(rig: Rig, nodes: Sequence[int]) -> Rig:
    """Return `rig` for a scene without nodes, whose mesh `i` was drawn by node `nodes[i]`."""
    node_rig = remap_visibility(remap_visibility(rig, "mesh", ()), "node", nodes)
    clips = (
        replace(
            clip,
            visibility_tracks=tuple(replace(track, target_type="mesh") for track in clip.visibility_tracks),
        )
        for clip in node_rig.clips
    )
    node_rig = replace(node_rig, clips=tuple(clips), hidden_meshes=node_rig.hidden_nodes, hidden_nodes=())
    return merge_visibility([remap_visibility(rig, "node", ()), node_rig])


def _copy_targets(rig: Rig, target_type: TargetType, copies: Mapping[int, Iterable[int]]) -> Rig:
    clips = []
    for clip in rig.clips:
        tracks = (
            replace(track, target=target)
            for track in clip.visibility_tracks
            for target in (copies[track.target] if track.target_type == target_type else [track.target])
        )
        sorted_tracks = sorted(tracks, key=lambda track: (track.target_type, track.target))
        clips.append(replace(clip, visibility_tracks=tuple(sorted_tracks)))
    hidden = tuple(sorted(row for target in rig.get_hidden_targets(target_type) for row in copies[target]))
    rig = replace(rig, clips=tuple(clips))
    return replace(rig, hidden_meshes=hidden) if target_type == "mesh" else replace(rig, hidden_nodes=hidden)


def _intersect_tracks(tracks: Sequence[VisibilityTrack]) -> VisibilityTrack:
    if len(tracks) == 1:
        return tracks[0]
    samples = np.unique(np.concatenate([[0], *(track.toggle_samples for track in tracks)])).astype(np.intp)
    is_visible = np.logical_and.reduce(
        [
            track.toggle_samples.searchsorted(samples, "right") % 2 != track.is_initially_visible
            for track in tracks
        ]
    )
    toggle_samples = samples[1:][is_visible[1:] != is_visible[:-1]]
    return replace(tracks[0], is_initially_visible=bool(is_visible[0]), toggle_samples=toggle_samples)
