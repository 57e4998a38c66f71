"""JOIN, CLIP, TRAK and VALS: the skeleton and its clips."""

from typing import Any

import numpy as np

from ...kernels.matrices import expand_affine
from ...kernels.segments import compute_offsets
from ...model.animation import PROPERTY_WIDTHS, Clip, JointTrack, MorphTrack, Rig, Skeleton
from ...model.mpk import TRACK_WIDTHS, Records
from .records import create_records, create_records_from_rows
from .strings import Strings, StringTable, decode_names
from .validation import Sections, check_below, check_partition, check_positive, check_values, get_range

_JOINT_PROPERTIES = list(PROPERTY_WIDTHS)
_WEIGHT_PROPERTY = list(TRACK_WIDTHS).index("weight")
_WIDTHS = np.array(list(TRACK_WIDTHS.values()), np.intp)


def encode_rig(rig: Rig | None, strings: StringTable) -> Sections:
    if rig is None:
        return {}
    clips: list[dict[str, Any]] = []
    tracks: list[JointTrack | MorphTrack] = []
    for clip in rig.clips:
        clips.append(
            {
                "name": strings.intern(clip.name),
                "sample_rate": clip.sample_rate,
                "sample_count": clip.sample_count,
                "first_track": len(tracks),
                "track_count": len(clip.joint_tracks) + len(clip.morph_tracks),
            }
        )
        tracks += [*clip.joint_tracks, *clip.morph_tracks]
    first_values = compute_offsets([track.values.size for track in tracks])[:-1]
    return {
        b"JOIN": _encode_skeleton(rig.skeleton, strings),
        b"CLIP": create_records_from_rows(b"CLIP", clips),
        b"TRAK": create_records_from_rows(b"TRAK", list(map(_encode_track, tracks, first_values))),
        b"VALS": np.concatenate([np.empty(0), *(track.values.ravel() for track in tracks)], dtype="<f4"),
    }


def decode_rig(sections: Sections, strings: Strings) -> Rig | None:
    _validate_rig(sections)
    joints = sections[b"JOIN"]
    if not len(joints):
        return None
    skeleton = Skeleton(
        names=decode_names(joints, strings),
        parents=joints["parent"],
        translation=joints["translation"],
        rotation=joints["rotation"],
        scale=joints["scale"],
        inverse_bind=expand_affine(joints["inverse_bind"]),
    )
    return Rig(skeleton, tuple(_decode_clip(record, sections, strings) for record in sections[b"CLIP"]))


def _encode_skeleton(skeleton: Skeleton, strings: StringTable) -> Records:
    return create_records(
        b"JOIN",
        len(skeleton.names),
        name=[strings.intern(name) for name in skeleton.names],
        parent=skeleton.parents,
        translation=skeleton.translation,
        rotation=skeleton.rotation,
        scale=skeleton.scale,
        inverse_bind=skeleton.inverse_bind[:, :3],
    )


def _encode_track(track: JointTrack | MorphTrack, first_value: int) -> dict[str, Any]:
    if isinstance(track, JointTrack):
        target, property_code = track.joint, _JOINT_PROPERTIES.index(track.property)
    else:
        target, property_code = track.morph, _WEIGHT_PROPERTY
    return {
        "target": target,
        "property": property_code,
        "first_value": first_value,
        "sample_count": len(track.values),
    }


def _decode_clip(record: np.void, sections: Sections, strings: Strings) -> Clip:
    joint_tracks, morph_tracks = [], []
    for track in sections[b"TRAK"][get_range(record, "track")]:
        target, property_code, sample_count = (
            int(track["target"]),
            int(track["property"]),
            int(track["sample_count"]),
        )
        values = sections[b"VALS"][track["first_value"] :][: sample_count * _WIDTHS[property_code]].reshape(
            sample_count, -1
        )
        if property_code == _WEIGHT_PROPERTY:
            morph_tracks.append(MorphTrack(target, values))
        else:
            joint_tracks.append(JointTrack(target, _JOINT_PROPERTIES[property_code], values))
    return Clip(
        name=strings[record["name"]],
        sample_rate=float(record["sample_rate"]),
        sample_count=int(record["sample_count"]),
        joint_tracks=tuple(joint_tracks),
        morph_tracks=tuple(morph_tracks),
    )


def _validate_rig(sections: Sections) -> None:
    """Rules 6 and 8."""
    parents, clips, tracks = sections[b"JOIN"]["parent"], sections[b"CLIP"], sections[b"TRAK"]
    check_values(
        b"JOIN",
        "parent",
        parents,
        (parents >= -1) & (parents < np.arange(len(parents))),
        "-1 or an earlier joint",
    )
    check_positive(sections, b"CLIP", "sample_rate")
    check_positive(sections, b"CLIP", "sample_count")
    check_partition(sections, b"CLIP", "first_track", clips["track_count"], b"TRAK")

    check_below(sections, b"TRAK", "property", len(TRACK_WIDTHS))
    target_counts = np.where(tracks["property"] == _WEIGHT_PROPERTY, len(sections[b"MRPH"]), len(parents))
    check_values(
        b"TRAK",
        "target",
        tracks["target"],
        tracks["target"] < target_counts,
        "a record of JOIN, or of MRPH for a weight",
    )
    counts = tracks["sample_count"]
    is_valid = (counts == 1) | (counts == clips["sample_count"].repeat(clips["track_count"]))
    check_values(b"TRAK", "sample_count", counts, is_valid, "1 or the sample_count of its clip")
    check_partition(sections, b"TRAK", "first_value", _WIDTHS[tracks["property"]] * counts, b"VALS")
