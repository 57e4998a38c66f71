"""VIST, TOGL and HIDN: visibility tracks, and the meshes and nodes that are hidden at rest."""

from dataclasses import replace
from typing import get_args

import numpy as np

from ...kernels.segments import compute_offsets
from ...model.animation import Rig, TargetType, VisibilityTrack
from ...model.mpk import RECORDS
from .records import create_records
from .validation import (
    Sections,
    check_ascending_keys,
    check_ascending_ranges,
    check_below,
    check_partition,
    check_values,
    get_range,
)

_TARGET_TYPES: tuple[TargetType, ...] = get_args(TargetType)


def encode_visibility(rig: Rig) -> Sections:
    tracks = [
        track
        for clip in rig.clips
        for track in sorted(clip.visibility_tracks, key=lambda track: (track.target_type, track.target))
    ]
    toggle_offsets = compute_offsets([len(track.toggle_samples) for track in tracks])
    return {
        b"VIST": create_records(
            b"VIST",
            len(tracks),
            target=[track.target for track in tracks],
            target_type=[_TARGET_TYPES.index(track.target_type) for track in tracks],
            is_initially_visible=[track.is_initially_visible for track in tracks],
            first_toggle=toggle_offsets[:-1],
            toggle_count=np.diff(toggle_offsets),
        ),
        b"TOGL": np.concatenate([[], *(track.toggle_samples for track in tracks)]).astype(RECORDS[b"TOGL"]),
        b"HIDN": create_records(
            b"HIDN",
            len(rig.hidden_meshes) + len(rig.hidden_nodes),
            target=rig.hidden_meshes + rig.hidden_nodes,
            target_type=np.repeat([0, 1], [len(rig.hidden_meshes), len(rig.hidden_nodes)]),
        ),
    }


def decode_visibility(sections: Sections, rig: Rig) -> Rig:
    tracks = tuple(
        VisibilityTrack(
            target_type=_TARGET_TYPES[record["target_type"]],
            target=int(record["target"]),
            is_initially_visible=bool(record["is_initially_visible"]),
            toggle_samples=sections[b"TOGL"][get_range(record, "toggle")].astype(np.intp),
        )
        for record in sections[b"VIST"]
    )
    clips = list(rig.clips)
    for index, record in enumerate(sections[b"CLPX"]):
        clips[index] = replace(clips[index], visibility_tracks=tracks[get_range(record, "visibility_track")])
    targets, is_mesh = sections[b"HIDN"]["target"], sections[b"HIDN"]["target_type"] == 0
    return replace(
        rig,
        clips=tuple(clips),
        hidden_meshes=tuple(targets[is_mesh].tolist()),
        hidden_nodes=tuple(targets[~is_mesh].tolist()),
    )


def validate_visibility(sections: Sections) -> None:
    """The ranges of CLPX are already validated."""
    tracks, track_counts = sections[b"VIST"], sections[b"CLPX"]["visibility_track_count"]
    for tag, counts in (b"VIST", track_counts), (b"HIDN", np.array([len(sections[b"HIDN"])])):
        check_below(sections, tag, "target_type", len(_TARGET_TYPES))
        _check_targets(sections, tag)
        keys = sections[tag]["target_type"].astype(np.int64) << 32 | sections[tag]["target"]
        check_ascending_keys(tag, "target_type * 2^32 + target", keys, counts)
    check_below(sections, b"VIST", "is_initially_visible", 2)
    check_partition(sections, b"VIST", "first_toggle", tracks["toggle_count"], b"TOGL")
    sample_counts = sections[b"CLIP"]["sample_count"][: len(track_counts)].repeat(track_counts)
    check_ascending_ranges(b"TOGL", sections[b"TOGL"], tracks["toggle_count"], 1, sample_counts)


def _check_targets(sections: Sections, tag: bytes) -> None:
    targets, is_mesh = sections[tag]["target"], sections[tag]["target_type"] == 0
    if len(sections[b"SCEN"]):
        is_node, expected = targets < len(sections[b"NODE"]), "a record of MESH or NODE"
    else:
        is_node = (targets > 0) & (targets < len(sections[b"INST"]))
        expected = "a record of MESH, or of INST other than 0"
    is_valid = np.where(is_mesh, targets < len(sections[b"MESH"]), is_node)
    check_values(tag, "target", targets, is_valid, expected)
    is_rigged = np.full(len(targets), len(sections[b"JOIN"]) > 0)
    check_values(tag, "target", targets, is_rigged, "no record in a file without JOIN")
