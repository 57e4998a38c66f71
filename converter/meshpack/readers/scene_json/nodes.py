"""The nodes and collections of a scene file."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ...core.diagnostics import suggest_choice
from ...model.hierarchy import Collection, Hierarchy, JointAttachment, compute_world_matrices
from ...model.nodes import NodeTable
from ...model.properties import Properties
from ...model.scene import Scene
from ..json_document import JsonObject, JsonPath, require
from .components import deserialize_camera, deserialize_collider, deserialize_curve, deserialize_light
from .values import (
    IDENTITY,
    check_index,
    deserialize_matrices,
    deserialize_matrix,
    deserialize_properties,
)

Value = TypeVar("Value")


def deserialize_nodes(document: JsonObject, scene: Scene) -> NodeTable:
    """`scene` supplies the space, and the meshes, materials and joints that `document` refers to."""
    nodes = document["nodes"]
    read_properties = partial(deserialize_properties, node_count=len(nodes))
    collections = _deserialize_collections(document.get("collections", []), len(nodes))
    collection_indices = {collection.name: index for index, collection in enumerate(collections)}
    mesh_indices = {name: index for index, name in enumerate(scene.mesh_names)}
    material_indices = {material.name: index for index, material in enumerate(scene.materials)}

    def read_column(key: str, deserialize: Callable[[Any, JsonPath], Value]) -> dict[int, Value]:
        return {
            index: deserialize(node[key], ("nodes", index, key))
            for index, node in enumerate(nodes)
            if key in node
        }

    def read_components(key: str, deserialize: Callable[[Any, JsonPath], Value]) -> dict[int, Value]:
        """Equal components become one object, which later passes process once."""
        distinct: dict[str, Value] = {}

        def read_component(fields: JsonObject, json_path: JsonPath) -> Value:
            if (text := repr(fields)) not in distinct:
                distinct[text] = deserialize(fields, json_path)
            return distinct[text]

        return read_column(key, read_component)

    def read_memberships(names: list[str], json_path: JsonPath) -> tuple[int, ...]:
        return tuple(_find_name(name, json_path, collection_indices, "collection") for name in names)

    def read_attachment(fields: JsonObject, json_path: JsonPath) -> JointAttachment:
        joint_count = len(scene.rig.skeleton.names) if scene.rig else 0
        joint = check_index(fields["joint"], joint_count, "joint", (*json_path, "joint"))
        return JointAttachment(joint, deserialize_matrix(fields, "matrix", json_path))

    def read_named_groups(noun: str, indices: Mapping[str, int]) -> dict[str, Properties]:
        key, groups = f"{noun}_properties", {}
        for name, group in document.get(key, {}).items():
            _find_name(name, (key, name), indices, noun)
            groups[name] = read_properties(group, (key, name))
        return groups

    node_meshes = read_column("mesh", partial(_find_name, indices=mesh_indices, noun="mesh"))
    instanced = [node for node in node_meshes if not nodes[node].get("skinned")]
    meshes = np.full(len(nodes), -1, np.intp)
    meshes[instanced] = [node_meshes[node] for node in instanced]
    hierarchy = Hierarchy(
        local_matrices=deserialize_matrices(
            [node.get("matrix", IDENTITY) for node in nodes], lambda index: ("nodes", index, "matrix")
        ),
        mesh_matrices={
            node: deserialize_matrix(nodes[node], "mesh_matrix", ("nodes", node))
            for node in instanced
            if "mesh_matrix" in nodes[node]
        },
        skinned_meshes={node: nodes[node]["mesh"] for node in node_meshes if meshes[node] < 0},
        attachments=read_column("attachment", read_attachment),
        cameras=read_components("camera", partial(deserialize_camera, space=scene.space)),
        lights=read_components("light", partial(deserialize_light, space=scene.space)),
        curves=read_components("curve", deserialize_curve),
        colliders=read_components("collider", partial(deserialize_collider, space=scene.space)),
        roles=read_column("role", lambda role, _: role),
        collections=collections,
        node_collections=read_column("collections", read_memberships),
        node_properties=read_column("properties", read_properties),
        mesh_properties=read_named_groups("mesh", mesh_indices),
        material_properties=read_named_groups("material", material_indices),
        scene_properties=read_properties(document.get("properties", {}), ("properties",)),
        active_camera=int(document.get("active_camera", -1)),
    )
    is_valid = hierarchy.active_camera in (-1, *hierarchy.cameras)
    cause, remedy = f"node {hierarchy.active_camera} has no camera", "Use the index of a node with a camera"
    require(is_valid, ("active_camera",), cause, remedy, code="unknown-camera")

    parents = np.array(_deserialize_parents(nodes, "node"), np.intp)
    matrices = hierarchy.compute_instance_matrices(compute_world_matrices(parents, hierarchy.local_matrices))
    for node in np.flatnonzero(~(np.abs(matrices) <= np.finfo(np.float32).max).all(axis=(1, 2)))[:1].tolist():
        cause, remedy = (
            "the world matrix overflows float32",
            "Reduce the scales of the node and its ancestors",
        )
        require(False, ("nodes", node, "matrix"), cause, remedy, code="float32-overflow")
    return NodeTable(tuple(node["name"] for node in nodes), parents, matrices, meshes, hierarchy)


def _deserialize_collections(collections: list[JsonObject], node_count: int) -> tuple[Collection, ...]:
    by_name: dict[str, Collection] = {}
    for index, parent in enumerate(_deserialize_parents(collections, "collection")):
        name, json_path = collections[index]["name"], ("collections", index)
        cause = f"duplicate collection name '{name}'"
        require(name not in by_name, (*json_path, "name"), cause, "Rename one of them", code="duplicate-name")
        group = collections[index].get("properties", {})
        by_name[name] = Collection(
            name, parent, deserialize_properties(group, (*json_path, "properties"), node_count)
        )
    return tuple(by_name.values())


def _deserialize_parents(objects: list[JsonObject], noun: str) -> list[int]:
    parents = [int(fields.get("parent", -1)) for fields in objects]
    for index, parent in enumerate(parents):
        if parent >= index:
            cause, remedy = (
                f"parent {parent} does not precede {noun} {index}",
                "List parents before their children",
            )
            require(False, (f"{noun}s", index, "parent"), cause, remedy, code=f"invalid-{noun}-parent")
    return parents


def _find_name(name: str, json_path: JsonPath, indices: Mapping[str, int], noun: str) -> int:
    if name not in indices:
        remedy = suggest_choice(name, indices) if indices else "Remove the reference"
        require(False, json_path, f"unknown {noun} '{name}'", remedy, code=f"unknown-{noun}")
    return indices[name]
