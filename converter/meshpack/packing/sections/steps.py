"""TSTP, STEP and SVAL: the discontinuities of tracks.

TSTP has one record per TRAK record, then one per NTRK record, then one per clip for its root motion.
"""

from dataclasses import replace

import numpy as np

from ...kernels.arrays import Integers
from ...kernels.segments import compute_offsets
from ...model.animation import PROPERTY_WIDTHS, Rig, Steps
from ...model.mpk import RECORDS, TRACK_WIDTHS
from .records import create_records
from .validation import Sections, check_ascending_ranges, check_count, check_partition, get_range


def encode_steps(rig: Rig) -> Sections:
    track_steps = [
        *(track.steps for clip in rig.clips for track in clip.joint_and_morph_tracks),
        *(track.steps for clip in rig.clips for track in clip.node_tracks),
        *(clip.root_motion_steps for clip in rig.clips),
    ]
    step_offsets = compute_offsets([len(steps.samples) if steps else 0 for steps in track_steps])
    if not step_offsets[-1]:
        return {}
    value_offsets = compute_offsets([steps.left_limits.size if steps else 0 for steps in track_steps])
    return {
        b"TSTP": create_records(
            b"TSTP",
            len(track_steps),
            first_step=step_offsets[:-1],
            step_count=np.diff(step_offsets),
            first_value=value_offsets[:-1],
        ),
        b"STEP": np.concatenate([steps.samples for steps in track_steps if steps]).astype(RECORDS[b"STEP"]),
        b"SVAL": np.concatenate([steps.left_limits.ravel() for steps in track_steps if steps], dtype="<f4"),
    }


def decode_steps(sections: Sections, rig: Rig | None) -> Rig | None:
    """Return `rig`, whose tracks are decoded from `sections`, with their steps."""
    widths, records = _list_widths(sections), sections[b"TSTP"]
    _validate_steps(sections, widths)
    if rig is None or not len(records):
        return rig

    def decode_record(index: int) -> Steps | None:
        record, width = records[index], int(widths[index])
        if not len(samples := sections[b"STEP"][get_range(record, "step")]):
            return None
        values = sections[b"SVAL"][record["first_value"] :][: len(samples) * width]
        return Steps(samples.astype(np.intp), values.reshape(-1, width))

    # A clip's joint and morph tracks may be interleaved in TRAK. Only morph tracks have width 1.
    track_widths = widths[: len(sections[b"TRAK"])]
    joint_steps = map(decode_record, np.flatnonzero(track_widths > 1).tolist())
    morph_steps = map(decode_record, np.flatnonzero(track_widths == 1).tolist())
    node_steps = map(decode_record, range(len(track_widths), len(records)))
    clips = [
        replace(
            clip,
            joint_tracks=tuple([replace(track, steps=next(joint_steps)) for track in clip.joint_tracks]),
            morph_tracks=tuple([replace(track, steps=next(morph_steps)) for track in clip.morph_tracks]),
            node_tracks=tuple([replace(track, steps=next(node_steps)) for track in clip.node_tracks]),
            root_motion_steps=None if clip.root_motion is None else decode_record(index),
        )
        for index, clip in enumerate(rig.clips, len(records) - len(rig.clips))
    ]
    return replace(rig, clips=tuple(clips))


def _list_widths(sections: Sections) -> Integers:
    """Return the number of values in a left limit, for each TSTP record."""
    track_widths = np.array(list(TRACK_WIDTHS.values()))[sections[b"TRAK"]["property"]]
    other_widths = np.repeat(
        [sum(PROPERTY_WIDTHS.values()), PROPERTY_WIDTHS["translation"]],
        [len(sections[b"NTRK"]), len(sections[b"CLIP"])],
    )
    return np.concatenate([track_widths, other_widths], dtype=np.intp)


def _validate_steps(sections: Sections, widths: Integers) -> None:
    counts, clips = sections[b"TSTP"]["step_count"], sections[b"CLIP"]
    check_count(sections, b"TSTP", {0, len(widths)})
    check_partition(sections, b"TSTP", "first_step", counts, b"STEP")
    check_partition(sections, b"TSTP", "first_value", counts * widths[: len(counts)], b"SVAL")
    sample_counts, node_track_clips = clips["sample_count"], sections[b"NTRK"]["clip"]
    limits = np.concatenate(
        [sample_counts.repeat(clips["track_count"]), sample_counts[node_track_clips], sample_counts]
    )
    check_ascending_ranges(b"STEP", sections[b"STEP"], counts, 1, limits[: len(counts)])
