"""SKIN, MSKN, CLPX, EVNT and ROOT: skins, and the loop flag, events and root motion of clips."""

from dataclasses import replace

import numpy as np

from ...model.animation import Clip, ClipEvent, Rig, Skin
from ...model.mpk import PLAYBACK_TAGS, RECORDS
from ...model.packed import Packed
from .records import create_records, set_ranges
from .steps import decode_steps, encode_steps
from .strings import Strings, StringTable
from .validation import (
    Sections,
    check_below,
    check_count,
    check_partition,
    check_positive,
    check_range,
    check_references,
    check_values,
    get_range,
    get_range_ends,
)
from .visibility import decode_visibility, encode_visibility, validate_visibility


def encode_playback(packed: Packed, strings: StringTable) -> Sections:
    """Return the sections of `mpk.PLAYBACK_TAGS`."""
    if (rig := packed.rig) is None:
        return {}
    skins = rig.skeleton.skins
    skin_records = create_records(
        b"SKIN",
        len(skins),
        name=[strings.intern(skin.name) for skin in skins],
        first_joint=[skin.first_joint for skin in skins],
        joint_count=[skin.joint_count for skin in skins],
    )
    mesh_skins = np.array(() if packed.mesh_skins is None else packed.mesh_skins, RECORDS[b"MSKN"])
    sections = {b"SKIN": skin_records, b"MSKN": mesh_skins} | _encode_clip_extensions(rig, strings)
    return sections | encode_visibility(rig) | encode_steps(rig)


def decode_playback(sections: Sections, strings: Strings, packed: Packed) -> Packed:
    """Return `packed`, which holds the rig and the hierarchy, with the data of `mpk.PLAYBACK_TAGS`."""
    if not any(len(sections[tag]) for tag in PLAYBACK_TAGS):
        return packed
    _validate_skins(sections)
    _validate_clip_extensions(sections)
    validate_visibility(sections)
    if (rig := decode_steps(sections, _decode_clip_extensions(sections, strings, packed.rig))) is None:
        return packed
    skins = tuple(
        Skin(strings[record["name"]], int(record["first_joint"]), int(record["joint_count"]))
        for record in sections[b"SKIN"]
    )
    return replace(
        packed,
        rig=decode_visibility(sections, replace(rig, skeleton=replace(rig.skeleton, skins=skins))),
        mesh_skins=sections[b"MSKN"].astype(np.intp) if len(sections[b"MSKN"]) else None,
    )


def _encode_clip_extensions(rig: Rig, strings: StringTable) -> Sections:
    clips = rig.clips
    root_motions = [np.empty((0, 3)) if clip.root_motion is None else clip.root_motion for clip in clips]
    records = create_records(
        b"CLPX",
        len(clips),
        skin=[rig.find_clip_skin(clip) for clip in clips],
        is_looping=[clip.is_looping for clip in clips],
    )
    has_data = (records["skin"] >= 0) | (records["is_looping"] > 0)
    for noun, counts in (
        ("event", [len(clip.events) for clip in clips]),
        ("visibility_track", [len(clip.visibility_tracks) for clip in clips]),
        ("root_sample", [len(samples) for samples in root_motions]),
    ):
        set_ranges(records, noun, counts)
        has_data |= records[f"{noun}_count"] > 0
    events = [event for clip in clips for event in clip.events]
    root_samples = np.concatenate([np.empty((0, 3)), *root_motions])
    return {
        b"CLPX": records if has_data.any() else records[:0],
        b"EVNT": create_records(
            b"EVNT",
            len(events),
            name=[strings.intern(event.name) for event in events],
            time=[event.time for event in events],
        ),
        b"ROOT": create_records(b"ROOT", len(root_samples), position=root_samples),
    }


def _decode_clip_extensions(sections: Sections, strings: Strings, rig: Rig | None) -> Rig | None:
    def extend_clip(clip: Clip, record: np.void) -> Clip:
        events = (
            ClipEvent(strings[event["name"]], min(float(event["time"]), clip.duration))
            for event in sections[b"EVNT"][get_range(record, "event")]
        )
        root_motion = sections[b"ROOT"]["position"][get_range(record, "root_sample")]
        return replace(
            clip,
            events=tuple(events),
            is_looping=bool(record["is_looping"]),
            root_motion=root_motion if len(root_motion) else None,
        )

    if rig is None or not len(sections[b"CLPX"]):
        return rig
    return replace(rig, clips=tuple(map(extend_clip, rig.clips, sections[b"CLPX"])))


def _validate_skins(sections: Sections) -> None:
    skins = sections[b"SKIN"]
    check_positive(sections, b"SKIN", "joint_count")
    check_range(sections, b"SKIN", "joint", len(sections[b"JOIN"]))
    starts, previous_ends = skins["first_joint"], np.append(1, get_range_ends(skins, "joint"))[:-1]
    expected = "a joint after joint 0 and after the previous skin"
    check_values(b"SKIN", "first_joint", starts, starts >= previous_ends, expected)
    check_count(sections, b"MSKN", {0, len(sections[b"MESH"])})
    check_references(b"MSKN", "skin", sections[b"MSKN"], len(skins))


def _validate_clip_extensions(sections: Sections) -> None:
    records, times = sections[b"CLPX"], sections[b"EVNT"]["time"]
    check_count(sections, b"CLPX", {0, len(sections[b"CLIP"])})
    check_references(b"CLPX", "skin", records["skin"], len(sections[b"SKIN"]))
    check_below(sections, b"CLPX", "is_looping", 2)
    counts, sample_counts = records["root_sample_count"], sections[b"CLIP"]["sample_count"][: len(records)]
    is_valid = (counts == 0) | (counts == sample_counts)
    check_values(b"CLPX", "root_sample_count", counts, is_valid, "0 or the sample_count of its clip")
    for noun, target in ("event", b"EVNT"), ("visibility_track", b"VIST"), ("root_sample", b"ROOT"):
        check_partition(sections, b"CLPX", f"first_{noun}", records[f"{noun}_count"], target)
    previous_times = np.append(np.float32(0), times)
    previous_times[records["first_event"]] = 0
    expected = "at least 0 s, and at least the time of the clip's previous event"
    check_values(b"EVNT", "time", times, times >= previous_times[:-1], expected)
