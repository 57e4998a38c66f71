"""Reader for rig files. Validates schemas/rig.schema.json, then the constraints that it cannot express."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from ..core.diagnostics import Diagnostic, Diagnostics, MeshpackError, attach_error_path
from ..core.limits import MAX_DIAGNOSTICS
from ..kernels.arrays import Floats
from ..kernels.matrices import align_quaternion_signs, compose_matrices
from ..model.animation import (
    PROPERTY_WIDTHS,
    Clip,
    JointTrack,
    MorphTrack,
    Rig,
    Skeleton,
    Skin,
    TargetType,
    VisibilityTrack,
)
from ..model.scene import Scene
from .clip_json import (
    add_playback_fields,
    add_visibility_track,
    align_step_rotations,
    create_zero_quaternion_error,
    deserialize_steps,
)
from .json_document import JsonObject, JsonPath, create_diagnostic, parse_json, read_json_text, require
from .schema import find_schema_errors

_JOINT_DEFAULTS = {
    "translation": [0, 0, 0],
    "rotation": [0, 0, 0, 1],
    "scale": [1, 1, 1],
    "inverse_bind": np.eye(4),
}
_TRACK_TARGET_KEYS = {"joint_tracks": ("joint", "property"), "morph_tracks": ("mesh", "morph")}
_WORLD_JOINT_REMEDY = "Insert a joint without a transform at index 0, and add 1 to all joint indices"


def read_rig_json(path: Path, scene: Scene, diagnostics: Diagnostics) -> Rig:
    """Tracks of meshes and morph targets that are not in `scene` are skipped with a warning."""
    with attach_error_path(path):
        document = parse_json(read_json_text(path))
        if errors := find_schema_errors(document, "rig") or list(
            islice(_find_rig_errors(document), MAX_DIAGNOSTICS)
        ):
            raise MeshpackError.from_diagnostics(errors)
    clips = document.get("clips", ())
    morph_rows = {key: row for row, key in enumerate(scene.list_morph_keys())}
    animated_keys = {
        (track["mesh"], track["morph"]) for clip in clips for track in clip.get("morph_tracks", ())
    }
    for mesh_name, morph_name in sorted(animated_keys - morph_rows.keys()):
        cause = f"skipped the tracks of morph target '{morph_name}': mesh '{mesh_name}' has no such target"
        diagnostics.warn(
            cause, "Export the meshes and the rig together", file=path, code="unknown-morph-target"
        )
    with attach_error_path(path):
        rig = Rig(
            replace(_deserialize_skeleton(document["joints"]), skins=_deserialize_skins(document)),
            tuple(_deserialize_clip(clip, ("clips", index), morph_rows) for index, clip in enumerate(clips)),
        )
        return _add_visibility(rig, document, scene, path, diagnostics)


def _find_rig_errors(document: JsonObject) -> Iterator[Diagnostic]:
    joints = document["joints"]
    for index, joint in enumerate(joints):
        yield from _find_joint_errors(_JOINT_DEFAULTS | joint, index)
    clip_names = set()
    for index, clip in enumerate(document.get("clips", ())):
        if clip["name"] in clip_names:
            cause = f"duplicate clip name '{clip['name']}'"
            yield create_diagnostic(
                ("clips", index, "name"), cause, "Rename one of them", code="duplicate-name"
            )
        clip_names.add(clip["name"])
        yield from _find_clip_errors(clip, len(joints), ("clips", index))


def _find_joint_errors(joint: JsonObject, index: int) -> Iterator[Diagnostic]:
    joint_path = ("joints", index)
    if joint["parent"] >= index:
        cause, remedy = (
            f"parent {joint['parent']} does not precede joint {index}",
            "List parents before their children",
        )
        yield create_diagnostic((*joint_path, "parent"), cause, remedy, code="invalid-joint-parent")
    if not _convert_to_float32(joint["rotation"]).any():
        yield create_zero_quaternion_error((*joint_path, "rotation"))
    if (last_row := list(joint["inverse_bind"][3])) != [0, 0, 0, 1]:
        cause = f"the last row is {last_row}: expected [0, 0, 0, 1]"
        remedy = "Write the matrix row by row, with the translation in the last column"
        yield create_diagnostic((*joint_path, "inverse_bind"), cause, remedy, code="non-affine-matrix")
    if index == 0:
        rest_matrix = compose_matrices(
            *(np.array(joint[name], np.float64) for name in ("translation", "rotation", "scale"))
        )
        if not np.allclose(rest_matrix @ joint["inverse_bind"], np.eye(4), atol=1e-6):
            cause = "joint 0 is the world joint and must not transform vertices"
            yield create_diagnostic(joint_path, cause, _WORLD_JOINT_REMEDY, code="invalid-world-joint")


def _find_clip_errors(clip: JsonObject, joint_count: int, clip_path: JsonPath) -> Iterator[Diagnostic]:
    if not _convert_to_float32(clip["sample_rate"]):
        cause, remedy = f"{clip['sample_rate']} Hz underflows float32", "Use samples per second, such as 30"
        yield create_diagnostic((*clip_path, "sample_rate"), cause, remedy, code="value-out-of-range")
    for tracks_key, target_keys in _TRACK_TARGET_KEYS.items():
        targets = set()
        for index, track in enumerate(clip.get(tracks_key, ())):
            track_path, target = (*clip_path, tracks_key, index), tuple(track[key] for key in target_keys)
            if target in targets:
                cause = f"duplicate track for {target}"
                yield create_diagnostic(track_path, cause, "Remove one of them", code="duplicate-track")
            targets.add(target)
            if len(track["values"]) not in (1, clip["sample_count"]):
                cause = (
                    f"the track has {len(track['values'])} values, but sample_count is {clip['sample_count']}"
                )
                remedy = "Use one value per sample, or a single value for a constant"
                yield create_diagnostic((*track_path, "values"), cause, remedy, code="sample-count-mismatch")
            if tracks_key == "joint_tracks":
                yield from _find_joint_track_errors(track, joint_count, track_path)


def _find_joint_track_errors(
    track: JsonObject, joint_count: int, track_path: JsonPath
) -> Iterator[Diagnostic]:
    if track["joint"] == 0:
        cause = "joint 0 is the world joint and cannot be animated"
        yield create_diagnostic(
            (*track_path, "joint"), cause, _WORLD_JOINT_REMEDY, code="invalid-world-joint"
        )
    elif track["joint"] >= joint_count:
        cause, remedy = f"joint index {track['joint']} is out of range", f"Use an index below {joint_count}"
        yield create_diagnostic((*track_path, "joint"), cause, remedy, code="joint-out-of-range")
    expected_width, widths = PROPERTY_WIDTHS[track["property"]], list(map(len, track["values"]))
    if invalid_widths := set(widths) - {expected_width}:
        sample = widths.index(invalid_widths.pop())
        cause, remedy = (
            f"invalid {track['property']} length {widths[sample]}",
            f"Use a length of {expected_width}",
        )
        yield create_diagnostic((*track_path, "values", sample), cause, remedy, code="invalid-array-length")
    elif (
        track["property"] == "rotation"
        and not (is_nonzero := _convert_to_float32(track["values"]).any(axis=1)).all()
    ):
        yield create_zero_quaternion_error((*track_path, "values", int(is_nonzero.argmin())))


def _deserialize_skeleton(joints: list[JsonObject]) -> Skeleton:
    def read_column(key: str) -> Floats:
        return _convert_to_float32([joint.get(key, _JOINT_DEFAULTS[key]) for joint in joints])

    return Skeleton(
        names=tuple(joint["name"] for joint in joints),
        parents=np.array([joint["parent"] for joint in joints], np.int32),
        translation=read_column("translation"),
        rotation=read_column("rotation"),
        scale=read_column("scale"),
        inverse_bind=read_column("inverse_bind"),
    )


def _deserialize_skins(document: JsonObject) -> tuple[Skin, ...]:
    skins, free_joints = [], range(1, len(document["joints"]))
    for index, fields in enumerate(document.get("skins", ())):
        skin = Skin(fields["name"], int(fields["first_joint"]), int(fields["joint_count"]))
        cause = (
            f"joints {skin.first_joint} to {skin.joints[-1]} are out of range or overlap the previous skin"
        )
        remedy = f"Use joint indices of at least {free_joints.start} and below {free_joints.stop}"
        is_valid = skin.first_joint in free_joints and skin.joints[-1] in free_joints
        require(is_valid, ("skins", index), cause, remedy, code="invalid-skin-range")
        skins.append(skin)
        free_joints = range(skin.joints.stop, free_joints.stop)
    return tuple(skins)


def _deserialize_clip(
    fields: JsonObject, json_path: JsonPath, morph_rows: Mapping[tuple[str, str], int]
) -> Clip:
    sample_count = int(fields["sample_count"])
    clip = Clip(
        name=fields["name"],
        sample_rate=float(_convert_to_float32(fields["sample_rate"])),
        sample_count=sample_count,
        joint_tracks=tuple(
            _deserialize_joint_track(track, (*json_path, "joint_tracks", index), sample_count)
            for index, track in enumerate(fields.get("joint_tracks", ()))
        ),
        morph_tracks=tuple(
            MorphTrack(
                morph=row,
                values=_convert_to_float32(track["values"])[:, None],
                steps=deserialize_steps(track, (*json_path, "morph_tracks", index), sample_count, 1),
            )
            for index, track in enumerate(fields.get("morph_tracks", ()))
            if (row := morph_rows.get((track["mesh"], track["morph"]))) is not None
        ),
    )
    return add_playback_fields(clip, fields, json_path)


def _deserialize_joint_track(track: JsonObject, json_path: JsonPath, sample_count: int) -> JointTrack:
    values = _convert_to_float32(track["values"])
    steps = deserialize_steps(track, json_path, sample_count, values.shape[1])
    if track["property"] == "rotation":  # Makes interpolation take the shorter arc.
        values = _convert_to_float32(align_quaternion_signs(values.astype(np.float64)))
        steps = align_step_rotations(steps, slice(None), values, json_path)
    return JointTrack(int(track["joint"]), track["property"], values, steps)


def _add_visibility(
    rig: Rig, document: JsonObject, scene: Scene, path: Path, diagnostics: Diagnostics
) -> Rig:
    mesh_indices = {name: mesh for mesh, name in enumerate(scene.mesh_names)}

    def resolve_targets(
        elements: list[JsonObject], json_path: JsonPath
    ) -> Iterator[tuple[int, tuple[TargetType, int]]]:
        """Yield the index, and the target type and target, of every element whose mesh exists."""
        for index, fields in enumerate(elements):
            if (mesh := mesh_indices.get(fields["mesh"])) is None:
                cause = f"skipped the visibility of mesh '{fields['mesh']}': there is no such mesh"
                diagnostics.warn(
                    cause, "Export the meshes and the rig together", file=path, code="unknown-mesh"
                )
            elif "instance" not in fields:
                yield index, ("mesh", mesh)
            else:
                nodes, offsets = scene.mesh_nodes
                instance, count = int(fields["instance"]), offsets[mesh + 1] - offsets[mesh]
                cause = f"instance index {instance} is out of range: the instance count is {count}"
                remedy = "Use an index into the mesh's 'instances'"
                require(
                    instance < count,
                    (*json_path, index, "instance"),
                    cause,
                    remedy,
                    code="instance-out-of-range",
                )
                yield index, ("node", int(nodes[offsets[mesh] + instance]))

    clips = []
    for clip_index, clip in enumerate(rig.clips):
        elements = document["clips"][clip_index].get("visibility_tracks", [])
        json_path = ("clips", clip_index, "visibility_tracks")
        tracks: dict[tuple[TargetType, int], VisibilityTrack] = {}
        for index, key in resolve_targets(elements, json_path):
            add_visibility_track(tracks, key, elements[index], (*json_path, index), clip.sample_count)
        clips.append(replace(clip, visibility_tracks=tuple(tracks[key] for key in sorted(tracks))))
    hidden = sorted({key for _, key in resolve_targets(document.get("hidden", []), ("hidden",))})
    return replace(
        rig,
        clips=tuple(clips),
        hidden_meshes=tuple(target for target_type, target in hidden if target_type == "mesh"),
        hidden_nodes=tuple(target for target_type, target in hidden if target_type == "node"),
    )


def _convert_to_float32(numbers: object) -> Floats:
    return np.array(numbers, np.float32)
