"""The node tracks and node visibility of a scene file."""

from dataclasses import replace

import numpy as np

from ...kernels.matrices import align_quaternion_signs
from ...model.animation import NODE_TRACK_COLUMNS, PROPERTY_WIDTHS, WORLD_SKELETON, Clip, NodeTrack, Rig
from ..clip_json import add_visibility_track, align_step_rotations, check_quaternions, deserialize_steps
from ..json_document import JsonObject, JsonPath, require
from .values import check_index, deserialize_matrix


def add_node_tracks(rig: Rig | None, document: JsonObject, node_count: int) -> Rig | None:
    """Add the tracks in `document` to the clips of `rig` with the same names, or else to new clips."""
    cause = (
        "the rig file sets the visibility of an instance, but the scene file's nodes replace the instances"
    )
    has_instance_targets = rig and rig.list_visibility_targets("node")
    remedy = "Set the visibility of its node in the scene file"
    require(not has_instance_targets, ("nodes",), cause, remedy, code="instance-visibility-with-nodes")
    clips = document.get("clips", [])
    hidden_nodes = {
        check_index(node, node_count, "node", ("hidden_nodes", index))
        for index, node in enumerate(document.get("hidden_nodes", ()))
    }
    if not (clips or hidden_nodes):
        return rig
    rig = rig or Rig(WORLD_SKELETON)
    merged, names = {clip.name: clip for clip in rig.clips}, set()
    for index, fields in enumerate(clips):
        name, json_path = fields["name"], ("clips", index)
        cause = f"duplicate clip name '{name}'"
        require(name not in names, (*json_path, "name"), cause, "Rename one of them", code="duplicate-name")
        names.add(name)
        sample_rate, sample_count = float(np.float32(fields["sample_rate"])), int(fields["sample_count"])
        clip = merged.get(name) or Clip(name, sample_rate, sample_count)
        cause = f"the rig's clip '{name}' has {clip.sample_count} samples at {clip.sample_rate:g} Hz"
        is_valid = (clip.sample_rate, clip.sample_count) == (sample_rate, sample_count)
        require(is_valid, json_path, cause, "Use the same values in both files", code="sample-count-mismatch")

        tracks: dict[int, NodeTrack] = {}
        for track_index, track_fields in enumerate(fields["node_tracks"]):
            track_path = (*json_path, "node_tracks", track_index)
            track = _deserialize_track(track_fields, track_path, sample_count, node_count)
            cause = f"duplicate track for node {track.node}"
            require(track.node not in tracks, track_path, cause, "Remove one of them", code="duplicate-track")
            tracks[track.node] = track
        clip = replace(clip, node_tracks=tuple(tracks[node] for node in sorted(tracks)))
        merged[name] = _add_visibility_tracks(clip, fields, json_path, node_count)
    return replace(rig, clips=tuple(merged.values()), hidden_nodes=tuple(sorted(hidden_nodes)))


def _add_visibility_tracks(clip: Clip, fields: JsonObject, json_path: JsonPath, node_count: int) -> Clip:
    tracks = {(track.target_type, track.target): track for track in clip.visibility_tracks}
    for index, track_fields in enumerate(fields.get("visibility_tracks", ())):
        track_path = (*json_path, "visibility_tracks", index)
        node = check_index(track_fields["node"], node_count, "node", (*track_path, "node"))
        add_visibility_track(tracks, ("node", node), track_fields, track_path, clip.sample_count)
    return replace(clip, visibility_tracks=tuple(tracks[key] for key in sorted(tracks)))


def _deserialize_track(
    fields: JsonObject, json_path: JsonPath, sample_count: int, node_count: int
) -> NodeTrack:
    for name in PROPERTY_WIDTHS:
        cause = f"the track has {len(fields[name])} values, but sample_count is {sample_count}"
        remedy = "Use one value per sample, or a single value for a constant"
        is_valid = len(fields[name]) in (1, sample_count)
        require(is_valid, (*json_path, name), cause, remedy, code="sample-count-mismatch")
    rotation = align_quaternion_signs(np.array(fields["rotation"], np.float64)).astype(np.float32)
    check_quaternions(rotation, (*json_path, "rotation"))
    steps = deserialize_steps(fields, json_path, sample_count, sum(PROPERTY_WIDTHS.values()))
    return NodeTrack(
        node=check_index(fields["node"], node_count, "node", (*json_path, "node")),
        translation=np.array(fields["translation"], np.float32),
        rotation=rotation,
        scale=np.array(fields["scale"], np.float32),
        base_matrix=deserialize_matrix(fields, "base_matrix", json_path),
        steps=align_step_rotations(steps, NODE_TRACK_COLUMNS["rotation"], rotation, json_path),
    )
