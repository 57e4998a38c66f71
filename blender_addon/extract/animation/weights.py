"""Conversion of vertex groups to joint indices and weights, matching Blender's Armature modifier."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from meshpack.kernels.arrays import Doubles, Floats, Integers
from meshpack.model.attributes import format_set_name

from ..arrays import open_object_mesh
from .animation_data import DataBlock

_MIN_TOTAL_WEIGHT = 1e-4
"""Blender does not deform a vertex whose total weight is smaller."""


@dataclass(frozen=True)
class ArmatureDeformer:
    """The settings of an Armature modifier. The defaults are those of the 'Armature' parent type."""

    armature: DataBlock
    use_vertex_groups: bool = True
    use_bone_envelopes: bool = False
    use_preserve_volume: bool = False
    mask_group: str = ""
    invert_mask: bool = False


@dataclass(frozen=True)
class SkinBinding:
    deformer: ArmatureDeformer
    joints_by_bone: Mapping[str, int]


@dataclass(frozen=True, eq=False)
class VertexGroups:
    """The arrays have one row per (point, vertex group) membership."""

    names: list[str]
    points: Integers
    group_indices: Integers
    weights: Doubles


@dataclass(frozen=True, eq=False)
class SkinWeights:
    attributes: dict[str, Floats]
    """(point_count, 4) joint and weight sets by attribute name, in descending order of weight."""
    dropped_fractions: Doubles
    """(point_count,): the fraction of each point's weight that exceeded the influence limit."""


@dataclass(frozen=True, eq=False)
class _Influences:
    """One row per (point, joint) pair."""

    points: Integers
    joints: Integers
    weights: Doubles


def list_armature_deformers(obj: DataBlock) -> list[ArmatureDeformer]:
    deformers = [
        ArmatureDeformer(
            armature=modifier.object,
            use_vertex_groups=modifier.use_vertex_groups,
            use_bone_envelopes=modifier.use_bone_envelopes,
            use_preserve_volume=modifier.use_deform_preserve_volume,
            mask_group=modifier.vertex_group,
            invert_mask=modifier.invert_vertex_group,
        )
        for modifier in obj.modifiers
        if modifier.type == "ARMATURE" and modifier.show_viewport and modifier.object
    ]
    if obj.parent_type == "ARMATURE" and obj.parent:  # Blender evaluates this as a virtual first modifier.
        deformers.insert(0, ArmatureDeformer(obj.parent))
    return [deformer for deformer in deformers if deformer.armature.type == "ARMATURE"]


def read_vertex_groups(evaluated_object: Any) -> VertexGroups:
    """Blender has no `foreach_get` access to weights, so this loops over the vertices in Python."""
    with open_object_mesh(evaluated_object) as mesh:
        memberships = [vertex.groups for vertex in mesh.vertices]
        rows = np.array([(entry.group, entry.weight) for entries in memberships for entry in entries])
        points = np.arange(len(memberships)).repeat(list(map(len, memberships)))
    group_indices, weights = rows.reshape(-1, 2).T
    return VertexGroups(evaluated_object.vertex_groups.keys(), points, group_indices.astype(np.intp), weights)


def compute_skin_weights(
    groups: VertexGroups,
    skins: Sequence[SkinBinding],
    parent_joint: int,
    point_count: int,
    max_influences: int,
) -> SkinWeights:
    """Keep the `max_influences` largest weights per point. Weight that no bone has goes to `parent_joint`."""
    influences = [_compute_skin_influences(groups, skin, point_count) for skin in skins]
    totals = sum(
        (np.bincount(rows.points, rows.weights, point_count) for rows in influences), np.zeros(point_count)
    )
    remainders: Doubles = 1.0 - totals
    incomplete = np.flatnonzero(remainders > 1e-6)
    influences.append(_Influences(incomplete, np.full(len(incomplete), parent_joint), remainders[incomplete]))
    merged = _merge_influences(influences)
    points, joints, weights = merged.points, merged.joints, merged.weights

    ranks = np.arange(len(points)) - points.searchsorted(points)
    is_kept = ranks < max_influences
    joint_table, weight_table = np.zeros((2, point_count, max_influences))
    joint_table[points[is_kept], ranks[is_kept]] = joints[is_kept]
    weight_table[points[is_kept], ranks[is_kept]] = weights[is_kept]
    weight_table /= weight_table.sum(axis=1, keepdims=True)
    dropped = np.bincount(points[~is_kept], weights[~is_kept], point_count) / np.bincount(points, weights)
    return SkinWeights(_split_attribute_sets(joint_table, weight_table), dropped)


def create_rigid_weights(joint: int, point_count: int, max_influences: int) -> SkinWeights:
    """Return weights that bind every point to `joint` with weight 1."""
    joint_table, weight_table = np.zeros((2, point_count, max_influences))
    joint_table[:, 0], weight_table[:, 0] = joint, 1
    return SkinWeights(_split_attribute_sets(joint_table, weight_table), np.zeros(point_count))


def fill_unused_slots(attributes: Mapping[str, Floats], joint: int) -> None:
    """Set every joint index whose weight is 0 to `joint`."""
    for joints, weights in _iterate_attribute_sets(attributes):
        joints[weights == 0] = joint


def find_used_joints(attributes: Mapping[str, Floats]) -> set[int]:
    joint_sets = (joints[weights > 0] for joints, weights in _iterate_attribute_sets(attributes))
    return {
        joint
        for joint_set in joint_sets
        for joint in np.flatnonzero(np.bincount(joint_set.astype(np.intp))).tolist()
    }


def _iterate_attribute_sets(attributes: Mapping[str, Floats]) -> Iterator[tuple[Floats, Floats]]:
    """Yield the (point_count, 4) joints and weights of each set that `attributes` has."""
    for set_index in range(2):
        if (joints_name := format_set_name("joints", set_index)) in attributes:
            yield attributes[joints_name], attributes[format_set_name("weights", set_index)]


def _merge_influences(influences: Sequence[_Influences]) -> _Influences:
    """Sum duplicate (point, joint) pairs, and sort by point and then by descending weight."""
    keys = np.concatenate([rows.points.astype(np.int64) << 32 | rows.joints for rows in influences])
    keys, remap = np.unique(keys, return_inverse=True)
    weights = np.bincount(remap, np.concatenate([rows.weights for rows in influences])).astype(np.float64)
    order = np.lexsort((-weights, keys >> 32))
    return _Influences(keys[order] >> 32, keys[order] & 0xFFFFFFFF, weights[order])


def _split_attribute_sets(joint_table: Doubles, weight_table: Doubles) -> dict[str, Floats]:
    """Split (point_count, 4 or 8) tables into four-component attributes."""
    return {
        format_set_name(semantic, column // 4): table[:, column : column + 4].astype(np.float32)
        for semantic, table in (("joints", joint_table), ("weights", weight_table))
        for column in range(0, table.shape[1], 4)
    }


def _compute_skin_influences(groups: VertexGroups, skin: SkinBinding, point_count: int) -> _Influences:
    """Normalize each point's weights, then scale them by the modifier's mask group."""
    deformer = skin.deformer
    deform_joints = {
        bone.name: skin.joints_by_bone[bone.name]
        for bone in deformer.armature.data.bones
        if bone.use_deform and deformer.use_vertex_groups
    }
    # The last element is for out-of-range group indices.
    joints_by_group = np.array([*(deform_joints.get(name, -1) for name in groups.names), -1])
    joints = joints_by_group.take(groups.group_indices, mode="clip")
    is_used = (joints >= 0) & (groups.weights > 0)
    points, joints, weights = groups.points[is_used], joints[is_used], groups.weights[is_used]

    if deformer.mask_group in groups.names:
        is_masked = groups.group_indices == groups.names.index(deformer.mask_group)
        mask = np.bincount(groups.points[is_masked], groups.weights[is_masked], point_count)
        factors = (1 - mask if deformer.invert_mask else mask)[points]
    else:
        factors = np.ones(len(points))
    totals = np.bincount(points, weights, point_count)[points]
    is_deformed = totals * factors > _MIN_TOTAL_WEIGHT
    return _Influences(points[is_deformed], joints[is_deformed], (weights / totals * factors)[is_deformed])
