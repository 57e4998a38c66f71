"""SCEN, NODE, INOD, ATCH, COLL, MEMB, MSHP and MATP: the node hierarchy."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar, get_args

import numpy as np

from ...kernels.arrays import Doubles, Integers
from ...kernels.matrices import expand_affine
from ...kernels.segments import compute_offsets
from ...model.components import Role
from ...model.hierarchy import Collection, Hierarchy, JointAttachment, compute_world_matrices
from ...model.mpk import HIERARCHY_RECORDS, RECORDS, Records
from ...model.names import NameAllocator
from ...model.nodes import NodeTable
from ...model.packed import Packed
from ...model.properties import Properties
from . import components
from .node_tracks import decode_node_tracks, encode_node_tracks
from .properties import PropertyTable, decode_properties
from .records import create_records, create_records_from_rows
from .strings import Strings, StringTable, decode_names
from .validation import (
    Sections,
    check_below,
    check_count,
    check_partition,
    check_references,
    check_values,
    get_range,
)

Value = TypeVar("Value")

_ROLES: tuple[Role, ...] = get_args(Role)
"""The code of a role is its index + 1."""
_NODE_REFERENCES = {
    "mesh": b"MESH",
    "instance": b"INST",
    "camera": b"CAMR",
    "light": b"LITE",
    "curve": b"CURV",
    "collider": b"CLDR",
    "attachment": b"ATCH",
}


def encode_hierarchy(packed: Packed, strings: StringTable) -> Sections:
    nodes, instance_nodes = packed.nodes, packed.instance_nodes
    if nodes is None or nodes.hierarchy is None or instance_nodes is None:
        return {}
    hierarchy, properties = nodes.hierarchy, PropertyTable()
    scene_properties = properties.intern(hierarchy.scene_properties)
    sections, component_columns = components.encode_components(hierarchy)
    memberships = [hierarchy.node_collections.get(node, ()) for node in range(len(nodes))]
    membership_offsets = compute_offsets([len(indices) for indices in memberships])
    records = sections[b"NODE"] = create_records(
        b"NODE",
        len(nodes),
        name=[strings.intern(name) for name in nodes.names],
        parent=nodes.parents,
        matrix=hierarchy.local_matrices[:, :3] + 0.0,
        mesh=nodes.resolve_meshes(packed.mesh_names),
        instance=-1,
        attachment=-1,
        properties=[properties.intern(hierarchy.node_properties.get(node)) for node in range(len(nodes))],
        first_membership=membership_offsets[:-1],
        membership_count=np.diff(membership_offsets),
        **component_columns,
    )
    records["instance"][instance_nodes[1:]] = np.arange(1, len(instance_nodes))
    records["role"][list(hierarchy.roles)] = [_ROLES.index(role) + 1 for role in hierarchy.roles.values()]
    attached = sorted(hierarchy.attachments)
    records["attachment"][attached] = np.arange(len(attached))
    attachments = [hierarchy.attachments[node] for node in attached]
    sections[b"ATCH"] = create_records_from_rows(
        b"ATCH", [{"joint": attachment.joint, "matrix": attachment.matrix[:3]} for attachment in attachments]
    )

    mesh_matrices = hierarchy.compute_instance_matrices(np.tile(np.eye(4), (len(nodes) + 1, 1, 1)))
    sections[b"INOD"] = create_records(
        b"INOD", len(instance_nodes), node=instance_nodes, mesh_matrix=mesh_matrices[instance_nodes, :3]
    )
    sections[b"MEMB"] = np.array([index for indices in memberships for index in indices], RECORDS[b"MEMB"])
    sections[b"COLL"] = create_records(
        b"COLL",
        len(hierarchy.collections),
        name=[strings.intern(collection.name) for collection in hierarchy.collections],
        parent=[collection.parent for collection in hierarchy.collections],
        properties=[properties.intern(collection.properties) for collection in hierarchy.collections],
    )
    for tag, groups, names in (
        (b"MSHP", hierarchy.mesh_properties, packed.mesh_names),
        (b"MATP", hierarchy.material_properties, [material.name for material in packed.materials]),
    ):
        roots = np.array([properties.intern(groups.get(name)) for name in names], RECORDS[tag])
        sections[tag] = roots if (roots >= 0).any() else roots[:0]
    sections[b"PROP"] = properties.encode(strings)
    sections[b"SCEN"] = create_records(
        b"SCEN",
        1,
        properties=scene_properties,
        active_camera=hierarchy.active_camera,
        root_property_count=len(properties.roots),
    )
    return sections | encode_node_tracks(packed.rig)


def decode_hierarchy(sections: Sections, strings: Strings, packed: Packed) -> Packed:
    """Return `packed`, which holds the other sections, with the hierarchy if the file has one."""
    if not any(len(sections[tag]) for tag in HIERARCHY_RECORDS):
        return packed
    _validate_counts(sections)
    roots = decode_properties(sections, strings)
    _validate_references(sections, len(roots))
    components.validate_components(sections)

    records, instance_nodes = sections[b"NODE"], sections[b"INOD"]["node"].astype(np.intp)
    hierarchy = _decode_columns(sections, strings, roots)
    parents = records["parent"].astype(np.intp)
    world_matrices = compute_world_matrices(parents, hierarchy.local_matrices)
    world_matrices[instance_nodes[1:]] = packed.instances.matrices[1:]
    meshes = np.where(records["instance"] >= 0, records["mesh"], -1).astype(np.intp)
    return replace(
        packed,
        nodes=NodeTable(decode_names(records, strings), parents, world_matrices, meshes, hierarchy),
        instance_nodes=instance_nodes,
        rig=decode_node_tracks(sections, packed.rig),
    )


def _decode_columns(sections: Sections, strings: Strings, roots: list[Properties]) -> Hierarchy:
    records, scene, instances = sections[b"NODE"], sections[b"SCEN"][0], sections[b"INOD"][1:]
    mesh_names, material_names = (decode_names(sections[tag], strings) for tag in (b"MESH", b"MATL"))
    mesh_matrices = _decode_matrices(instances["mesh_matrix"])
    has_matrix = (mesh_matrices != np.eye(4)).any(axis=(1, 2))
    attachments = map(
        JointAttachment, sections[b"ATCH"]["joint"].tolist(), _decode_matrices(sections[b"ATCH"]["matrix"])
    )
    groups, allocator = [*roots, {}], NameAllocator()  # The reference -1 selects the empty group.
    return Hierarchy(
        local_matrices=_decode_matrices(records["matrix"]),
        mesh_matrices=dict(
            zip(instances["node"][has_matrix].tolist(), mesh_matrices[has_matrix], strict=True)
        ),
        skinned_meshes=_resolve_references(
            np.where(records["instance"] < 0, records["mesh"], -1), mesh_names
        ),
        attachments=_resolve_references(records["attachment"], list(attachments)),
        cameras=_resolve_references(records["camera"], components.decode_cameras(sections)),
        lights=_resolve_references(records["light"], components.decode_lights(sections)),
        curves=_resolve_references(records["curve"], components.decode_curves(sections)),
        colliders=_resolve_references(records["collider"], components.decode_colliders(sections)),
        roles=_resolve_references(records["role"].astype(np.intp) - 1, _ROLES),
        collections=tuple(
            Collection(
                allocator.claim(strings[record["name"]]), int(record["parent"]), groups[record["properties"]]
            )
            for record in sections[b"COLL"]
        ),
        node_collections={
            node: tuple(sections[b"MEMB"][get_range(records[node], "membership")].tolist())
            for node in np.flatnonzero(records["membership_count"]).tolist()
        },
        node_properties=_resolve_references(records["properties"], roots),
        mesh_properties=_key_by_name(_resolve_references(sections[b"MSHP"], roots), mesh_names),
        material_properties=_key_by_name(_resolve_references(sections[b"MATP"], roots), material_names),
        scene_properties=groups[scene["properties"]],
        active_camera=int(scene["active_camera"]),
    )


def _decode_matrices(affine: Records) -> Doubles:
    return expand_affine(affine).astype(np.float64)


def _resolve_references(references: Integers, values: Sequence[Value]) -> dict[int, Value]:
    rows = np.flatnonzero(references >= 0)
    return {row: values[index] for row, index in zip(rows.tolist(), references[rows].tolist(), strict=True)}


def _key_by_name(groups: Mapping[int, Properties], names: Sequence[str]) -> dict[str, Properties]:
    return {names[row]: properties for row, properties in groups.items()}


def _validate_counts(sections: Sections) -> None:
    """Rule 9."""
    for tag, expected_counts in (
        (b"SCEN", {1}),
        (b"INOD", {len(sections[b"INST"])}),
        (b"MSHP", {0, len(sections[b"MESH"])}),
        (b"MATP", {0, len(sections[b"MATL"])}),
    ):
        check_count(sections, tag, expected_counts)


def _validate_references(sections: Sections, root_count: int) -> None:
    """Rule 10."""
    nodes, memberships = sections[b"NODE"], sections[b"MEMB"]
    for field, target in _NODE_REFERENCES.items():
        check_references(b"NODE", field, nodes[field], len(sections[target]))
    for tag in b"SCEN", b"NODE", b"COLL":
        check_references(tag, "properties", sections[tag]["properties"], root_count)
    for tag in b"MSHP", b"MATP":
        check_references(tag, "properties", sections[tag], root_count)
    for tag in b"NODE", b"COLL":
        parents = sections[tag]["parent"]
        is_valid = (parents >= -1) & (parents < np.arange(len(parents)))
        check_values(tag, "parent", parents, is_valid, "-1 or an earlier record")
    check_below(sections, b"NODE", "role", len(_ROLES) + 1)
    check_below(sections, b"ATCH", "joint", len(sections[b"JOIN"]))
    check_partition(sections, b"NODE", "first_membership", nodes["membership_count"], b"MEMB")
    check_values(b"MEMB", "value", memberships, memberships < len(sections[b"COLL"]), "a record of COLL")
    cameras = sections[b"SCEN"]["active_camera"]
    is_valid = np.isin(cameras, np.append(np.flatnonzero(nodes["camera"] >= 0), -1))
    check_values(b"SCEN", "active_camera", cameras, is_valid, "-1 or a node with a camera")

    instance_nodes, instances = sections[b"INOD"]["node"], nodes["instance"].astype(np.intp)
    check_references(b"INOD", "node", instance_nodes, len(nodes))
    is_valid = np.append(instances, -1)[instance_nodes] == np.arange(len(instance_nodes))
    is_valid[0] = instance_nodes[0] == -1
    check_values(
        b"INOD", "node", instance_nodes, is_valid, "-1 for instance 0, else a node with this instance"
    )
    is_valid = (instances < 0) | ((instance_nodes[instances] == np.arange(len(nodes))) & (nodes["mesh"] >= 0))
    check_values(b"NODE", "instance", instances, is_valid, "-1, or an instance of this node and its mesh")
