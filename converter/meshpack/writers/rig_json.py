"""Serializes a skeleton and its clips as a rig file, the format of schemas/rig.schema.json."""

from collections.abc import Iterable, Iterator, Sequence

from ..core.filesystem import Chunks
from ..kernels.arrays import Floats
from ..model.animation import Clip, ClipEvent, Rig, Skeleton, Skin, Steps, TargetType, VisibilityTrack
from ..model.scene import Scene
from .json_text import format_inline, format_rows

JsonObject = dict[str, object]


def serialize_rig_json(scene: Scene) -> Chunks:
    """`scene` has a rig. The file identifies its meshes and morph targets by name."""
    rig = scene.rig
    assert rig is not None
    morph_keys, targets = scene.list_morph_keys(), _serialize_visibility_targets(scene, rig)
    members = {
        "joints": [_serialize_joint(rig.skeleton, index) for index in range(len(rig.skeleton.names))],
        "skins": list(map(serialize_skin, rig.skeleton.skins)),
        "hidden": [
            *(targets["mesh", mesh] for mesh in rig.hidden_meshes),
            *(targets["node", node] for node in rig.hidden_nodes if ("node", node) in targets),
        ],
    }
    yield b"{"
    for key, elements in members.items():
        if elements:
            yield f'\n  "{key}": {_format_array(map(format_inline, elements), " " * 2)},'.encode()
    yield b'\n  "clips": ['
    for index, clip in enumerate(rig.clips):
        text = ",\n      ".join(_format_clip_members(clip, morph_keys, targets))
        yield f"{',' if index else ''}\n    {{\n      {text}\n    }}".encode()
    yield b"\n  ]\n}\n" if rig.clips else b"]\n}\n"


def serialize_skin(skin: Skin) -> JsonObject:
    return {"name": skin.name, "first_joint": skin.first_joint, "joint_count": skin.joint_count}


def serialize_event(event: ClipEvent) -> JsonObject:
    return {"name": event.name, "time": float(event.time)}


def serialize_toggles(track: VisibilityTrack) -> JsonObject:
    """Return the members that the visibility tracks of rig files and scene files share."""
    return {
        "is_initially_visible": bool(track.is_initially_visible),
        "toggle_samples": track.toggle_samples.tolist(),
    }


def _serialize_visibility_targets(scene: Scene, rig: Rig) -> dict[tuple[TargetType, int], JsonObject]:
    """Omit the nodes of a hierarchy, whose visibility is in the scene file."""
    targets: dict[tuple[TargetType, int], JsonObject] = {
        ("mesh", mesh): {"mesh": scene.mesh_names[mesh]} for mesh in rig.list_visibility_targets("mesh")
    }
    if not scene.nodes.hierarchy and rig.list_visibility_targets("node"):
        nodes, offsets = scene.mesh_nodes
        for row, node in enumerate(nodes.tolist()):
            mesh = scene.nodes.meshes[node]
            targets["node", node] = {"mesh": scene.mesh_names[mesh], "instance": row - int(offsets[mesh])}
    return targets


def _serialize_joint(skeleton: Skeleton, index: int) -> JsonObject:
    return {
        "name": skeleton.names[index],
        "parent": int(skeleton.parents[index]),
        "translation": skeleton.translation[index],
        "rotation": skeleton.rotation[index],
        "scale": skeleton.scale[index],
        "inverse_bind": skeleton.inverse_bind[index],
    }


def _format_clip_members(
    clip: Clip, morph_keys: Sequence[tuple[str, str]], targets: dict[tuple[TargetType, int], JsonObject]
) -> Iterator[str]:
    header = {"name": clip.name, "sample_rate": float(clip.sample_rate), "sample_count": clip.sample_count}
    yield format_inline(header | ({"is_looping": True} if clip.is_looping else {}))[1:-1]
    joint_tracks = (
        f'{{"joint": {track.joint}, "property": "{track.property}", '
        f"{_format_samples(track.values, track.steps)}}}"
        for track in clip.joint_tracks
    )
    yield f'"joint_tracks": {_format_array(joint_tracks, " " * 6)}'
    morph_tracks = []
    for track in clip.morph_tracks:
        mesh_name, morph_name = map(format_inline, morph_keys[track.morph])
        samples = _format_samples(track.values, track.steps)
        morph_tracks.append(f'{{"mesh": {mesh_name}, "morph": {morph_name}, {samples}}}')
    yield f'"morph_tracks": {_format_array(morph_tracks, " " * 6)}'
    optional_arrays = {
        "visibility_tracks": [
            targets[track.target_type, track.target] | serialize_toggles(track)
            for track in clip.visibility_tracks
            if (track.target_type, track.target) in targets
        ],
        "events": list(map(serialize_event, clip.events)),
    }
    for key, elements in optional_arrays.items():
        if elements:
            yield f'"{key}": {_format_array(map(format_inline, elements), " " * 6)}'
    if clip.root_motion is not None:
        yield f'"root_motion": {{{_format_samples(clip.root_motion, clip.root_motion_steps)}}}'


def _format_samples(values: Floats, steps: Steps | None) -> str:
    """Return the members `values` and, if there are any, `steps`."""
    text = f'"values": {_format_values(values)}'
    if steps is None or not len(steps.samples):
        return text
    left_limits = _format_values(steps.left_limits)
    return f'{text}, "steps": {{"samples": {steps.samples.tolist()}, "left_limits": {left_limits}}}'


def _format_values(values: Floats) -> str:
    """Return an array of rows, or of numbers if there is one column."""
    is_scalar = values.shape[1] == 1
    text = b"".join(format_rows([values], ["," if is_scalar else "], ["])).decode()
    return f"[{text}]" if is_scalar else f"[[{text}]]"


def _format_array(elements: Iterable[str], indent: str) -> str:
    """Return a JSON array with one element per line."""
    body = ",".join(f"\n{indent}  {element}" for element in elements)
    return f"[{body}\n{indent}]" if body else "[]"
