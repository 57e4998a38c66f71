"""NTRK and NVAL: the node tracks of clips."""

from dataclasses import replace

import numpy as np

from ...kernels.matrices import expand_affine
from ...kernels.segments import compute_offsets
from ...model.animation import PROPERTY_WIDTHS, NodeTrack, Rig
from .records import create_records
from .validation import Sections, check_below, check_partition, check_values


def encode_node_tracks(rig: Rig | None) -> Sections:
    clips = rig.clips if rig else ()
    tracks = [track for clip in clips for track in clip.node_tracks]
    arrays = [getattr(track, name).ravel() for track in tracks for name in PROPERTY_WIDTHS]
    records = create_records(
        b"NTRK",
        len(tracks),
        clip=[index for index, clip in enumerate(clips) for _ in clip.node_tracks],
        node=[track.node for track in tracks],
        base_matrix=[track.base_matrix[:3] for track in tracks],
        first_value=compute_offsets([len(array) for array in arrays])[: -1 : len(PROPERTY_WIDTHS)],
        **{f"{name}_count": [len(getattr(track, name)) for track in tracks] for name in PROPERTY_WIDTHS},
    )
    return {b"NTRK": records, b"NVAL": np.concatenate([np.empty(0), *arrays], dtype="<f4")}


def decode_node_tracks(sections: Sections, rig: Rig | None) -> Rig | None:
    """Return `rig` with the node tracks of its clips."""
    _validate_node_tracks(sections)
    records = sections[b"NTRK"]
    if rig is None or not len(records):
        return rig
    clip_tracks: list[list[NodeTrack]] = [[] for _ in rig.clips]
    base_matrices = expand_affine(records["base_matrix"]).astype(np.float64)
    for record, base_matrix in zip(records, base_matrices, strict=True):
        start, channels = int(record["first_value"]), {}
        for name, width in PROPERTY_WIDTHS.items():
            end = start + width * int(record[f"{name}_count"])
            channels[str(name)], start = sections[b"NVAL"][start:end].reshape(-1, width), end
        clip_tracks[record["clip"]].append(
            NodeTrack(int(record["node"]), base_matrix=base_matrix, steps=None, **channels)
        )
    clips = (replace(clip, node_tracks=tuple(clip_tracks[index])) for index, clip in enumerate(rig.clips))
    return replace(rig, clips=tuple(clips))


def _validate_node_tracks(sections: Sections) -> None:
    """Rule 11."""
    records, node_count = sections[b"NTRK"], len(sections[b"NODE"])
    check_below(sections, b"NTRK", "clip", len(sections[b"CLIP"]))
    check_below(sections, b"NTRK", "node", node_count)
    clips, nodes = records["clip"].astype(np.int64), records["node"]
    sort_keys = clips * node_count + nodes
    is_ascending = np.diff(sort_keys, prepend=-1) > 0
    check_values(b"NTRK", "node", nodes, is_ascending, "ascending order of (clip, node)")
    sample_counts, value_counts = sections[b"CLIP"]["sample_count"][clips], np.zeros(len(records), np.intp)
    for name, width in PROPERTY_WIDTHS.items():
        counts = records[f"{name}_count"].astype(np.intp)
        is_valid = (counts == 1) | (counts == sample_counts)
        check_values(b"NTRK", f"{name}_count", counts, is_valid, "1 or the sample_count of its clip")
        value_counts += width * counts
    check_partition(sections, b"NTRK", "first_value", value_counts, b"NVAL")
