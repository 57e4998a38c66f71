"""Serializes a node hierarchy as a scene file, the format of schemas/scene.schema.json."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.filesystem import Chunks
from ..model.animation import PROPERTY_WIDTHS, Clip, NodeTrack
from ..model.components import (
    CAMERA_FIELDS,
    COLLIDER_FIELDS,
    LIGHT_FIELDS,
    Camera,
    Collider,
    Curve,
    Light,
    Spline,
)
from ..model.hierarchy import Hierarchy, map_components
from ..model.material import Material
from ..model.nodes import NodeTable
from ..model.properties import REFERENCE_KEY, NodeReference, PropertyValue
from ..model.scene import Scene
from .json_text import format_inline
from .rig_json import serialize_toggles

JsonObject = dict[str, Any]


def serialize_scene_json(scene: Scene, rig_file: str | None = None) -> Chunks:
    """`rig_file` is the path of the scene's rig file, relative to the output."""
    members = serialize_hierarchy(scene.nodes, scene.mesh_names, scene.materials)
    clips = map(_serialize_clip, scene.rig.clips if scene.rig else ())
    if node_clips := [clip for clip in clips if clip["node_tracks"] or "visibility_tracks" in clip]:
        members["clips"] = node_clips
    if scene.rig and scene.rig.hidden_nodes:
        members["hidden_nodes"] = list(scene.rig.hidden_nodes)
    if rig_file:
        members["rig"] = rig_file
    yield f'{{\n  "space": {format_inline(scene.space.serialize())}'.encode()
    for key, value in members.items():
        yield f',\n  "{key}": '.encode()
        yield from (text.encode() for text in _format_member(value))
    yield b"\n}\n"


def serialize_hierarchy(
    nodes: NodeTable, mesh_names: Sequence[str], materials: Sequence[Material]
) -> JsonObject:
    """Return `nodes`, and the other members that a scene file shares with `inspect --json` unless empty."""
    hierarchy = nodes.hierarchy
    assert hierarchy is not None
    members: JsonObject = {"nodes": _serialize_nodes(nodes, hierarchy, mesh_names)}
    if hierarchy.active_camera >= 0:
        members["active_camera"] = hierarchy.active_camera
    if hierarchy.collections:
        members["collections"] = [
            {"name": collection.name, "parent": collection.parent}
            | ({"properties": serialize_property(collection.properties)} if collection.properties else {})
            for collection in hierarchy.collections
        ]
    if hierarchy.scene_properties:
        members["properties"] = serialize_property(hierarchy.scene_properties)
    for key, groups, names in (
        ("mesh_properties", hierarchy.mesh_properties, mesh_names),
        ("material_properties", hierarchy.material_properties, [material.name for material in materials]),
    ):
        if used_names := sorted({name for name in names if groups.get(name)}):
            members[key] = {name: serialize_property(groups[name]) for name in used_names}
    return members


def serialize_property(value: PropertyValue) -> Any:
    """A key that starts with '$' gets another '$', which distinguishes its group from a node reference."""
    if isinstance(value, NodeReference):
        return {REFERENCE_KEY: value.node}
    if isinstance(value, tuple):
        return list(map(serialize_property, value))
    if isinstance(value, Mapping):
        return {
            f"${key}" if key.startswith("$") else key: serialize_property(member)
            for key, member in value.items()
        }
    return value


def _serialize_nodes(nodes: NodeTable, hierarchy: Hierarchy, mesh_names: Sequence[str]) -> list[JsonObject]:
    columns = nodes.names, nodes.parents.tolist(), _round_floats(hierarchy.local_matrices)
    objects: list[JsonObject] = [
        {"name": name, "parent": parent, "matrix": matrix}
        for name, parent, matrix in zip(*columns, strict=True)
    ]
    for node, mesh in enumerate(nodes.resolve_meshes(mesh_names).tolist()):
        if mesh >= 0:
            objects[node]["mesh"] = mesh_names[mesh]
            if nodes.meshes[node] < 0:
                objects[node]["skinned"] = True
            elif node in hierarchy.mesh_matrices:
                objects[node]["mesh_matrix"] = _round_floats(hierarchy.mesh_matrices[node])
    for node, attachment in hierarchy.attachments.items():
        objects[node]["attachment"] = {"joint": attachment.joint, "matrix": _round_floats(attachment.matrix)}
    for key, column in (
        ("camera", map_components(hierarchy.cameras, _serialize_camera)),
        ("light", map_components(hierarchy.lights, _serialize_light)),
        ("curve", map_components(hierarchy.curves, _serialize_curve)),
        ("role", hierarchy.roles),
        ("collider", map_components(hierarchy.colliders, _serialize_collider)),
    ):
        for node in column:
            objects[node][key] = column[node]
    for node, indices in hierarchy.node_collections.items():
        if indices:
            objects[node]["collections"] = [hierarchy.collections[index].name for index in indices]
    for node, properties in hierarchy.node_properties.items():
        if properties:
            objects[node]["properties"] = serialize_property(properties)
    return objects


def _serialize_fields(component: object, fields: Sequence[str]) -> JsonObject:
    values = {field: getattr(component, field) for field in fields}
    return {
        field: value if isinstance(value, str | bool) else _round_floats(value)
        for field, value in values.items()
    }


def _serialize_camera(camera: Camera) -> JsonObject:
    return {"type": camera.type} | _serialize_fields(camera, CAMERA_FIELDS[camera.type])


def _serialize_light(light: Light) -> JsonObject:
    return {"type": light.type} | _serialize_fields(light, LIGHT_FIELDS[light.type])


def _serialize_curve(curve: Curve) -> JsonObject:
    return {"splines": list(map(_serialize_spline, curve.splines))}


def _serialize_collider(collider: Collider) -> JsonObject:
    fields = {"shape": collider.shape} | _serialize_fields(collider, COLLIDER_FIELDS[collider.shape])
    return fields | {"indices": collider.indices.tolist()} if "positions" in fields else fields


def _serialize_spline(spline: Spline) -> JsonObject:
    fields: JsonObject = {
        "type": spline.type,
        "is_cyclic": spline.is_cyclic,
        "points": _round_floats(spline.points),
    }
    if spline.type == "nurbs":
        weights = np.ones(len(spline.points)) if spline.weights is None else spline.weights
        fields |= {"weights": _round_floats(weights), "order": spline.order}
    return fields | {"polyline": _round_floats(spline.polyline)}


def _serialize_clip(clip: Clip) -> JsonObject:
    visibility_tracks = [
        {"node": track.target} | serialize_toggles(track)
        for track in clip.visibility_tracks
        if track.target_type == "node"
    ]
    return {
        "name": clip.name,
        "sample_rate": _round_floats(clip.sample_rate),
        "sample_count": clip.sample_count,
        "node_tracks": list(map(_serialize_node_track, clip.node_tracks)),
    } | ({"visibility_tracks": visibility_tracks} if visibility_tracks else {})


def _serialize_node_track(track: NodeTrack) -> JsonObject:
    fields = {"node": track.node} | _serialize_fields(track, ("base_matrix", *PROPERTY_WIDTHS))
    if (steps := track.steps) and len(steps.samples):
        fields["steps"] = {"samples": steps.samples.tolist(), "left_limits": _round_floats(steps.left_limits)}
    return fields


def _round_floats(values: ArrayLike) -> Any:
    """Return nested lists of the shortest decimals that round-trip as float32."""
    distinct, inverse = np.unique(np.asarray(values, np.float32).ravel() + np.float32(0), return_inverse=True)
    return distinct.astype(str).astype(np.float64)[inverse].reshape(np.shape(values)).tolist()


def _format_member(value: object) -> Iterator[str]:
    """An array has one element per line."""
    if isinstance(value, list) and value:
        for index, element in enumerate(value):
            yield f"{',' if index else '['}\n    {json.dumps(element, ensure_ascii=False)}"
        yield "\n  ]"
    else:
        yield json.dumps(value, ensure_ascii=False)
