"""Selection of the bones that become joints, and of their parents.

The hierarchy of the deforming bones depends only on the armature, and not on its meshes or clips, so a clip
library has the same skeleton as the characters that play it.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ..arrays import read_floats
from ..hierarchy.tree import TreeNode
from .animation_data import DataBlock

BoneParents = dict[str, str | None]
"""The parent of every exported bone, by name; None for a child of the armature. Parents come first."""

_POSITION_TOLERANCE = 1e-3
"""Two heads, or a head and a tail, coincide within this fraction of the bone's length."""
_MIN_DIRECTION_COSINE = 0.999
_COPY_CONSTRAINT_TYPES = ("COPY_TRANSFORMS", "COPY_ROTATION")


def find_parent_bone(obj: DataBlock) -> int | None:
    """Return the index in `obj.parent.pose.bones` of the bone that `obj` is parented to."""
    if obj.parent_type != "BONE" or not obj.parent or obj.parent.type != "ARMATURE":
        return None
    index: int = obj.parent.pose.bones.find(obj.parent_bone)
    return index if index >= 0 else None


def is_bone_child(node: TreeNode) -> bool:
    """Return whether the parent of `node` is an armature, and its object is parented to a bone of that."""
    return bool(
        not node.is_generated
        and node.obj
        and node.parent
        and node.parent.obj == node.obj.parent
        and find_parent_bone(node.obj) is not None
    )


def find_socket_bones(objects: Iterable[DataBlock]) -> dict[DataBlock, set[str]]:
    """Return, by armature, the names of the bones that any of `objects` is parented to."""
    names = defaultdict(set)
    for obj in objects:
        if find_parent_bone(obj) is not None:
            names[obj.parent].add(obj.parent_bone)
    return names


def build_full_hierarchy(armature: DataBlock) -> BoneParents:
    return _sort_by_depth(
        {bone.name: bone.parent.name if bone.parent else None for bone in armature.pose.bones}
    )


def build_deform_hierarchy(
    armature: DataBlock, socket_names: Container[str], root_name: str = ""
) -> BoneParents:
    """Return the deforming bones, followed by the other bones in `socket_names`, which are leaves.

    If the joint name `root_name` refers to a non-deforming bone, that becomes the ancestor of all others.
    """
    search = _ParentSearch(armature)
    parents: BoneParents = {
        bone.name: bone.parent.name if bone.parent and bone.parent.use_deform else None
        for bone in search.deform_bones
    }
    for bone in search.deform_bones:
        if parents[bone.name] is None:
            candidates = search.iterate_candidates(bone)
            acyclic_names = (name for name in candidates if bone.name not in _iterate_chain(name, parents))
            parents[bone.name] = next(acyclic_names, None)
    socket_parents = {
        bone.name: search.find_counterpart(bone) or next(search.iterate_candidates(bone), None)
        for bone in armature.data.bones
        if bone.name in socket_names and not bone.use_deform
    }
    parents = _sort_by_depth(parents) | socket_parents
    root = armature.data.bones.get(root_name.removeprefix(f"{armature.name}/"))
    if not root or root.use_deform:
        return parents
    return {root.name: None} | {
        name: parent or root.name for name, parent in parents.items() if name != root.name
    }


class _ParentSearch:
    """Control rigs attach a deforming chain to a non-deforming bone. Its *counterpart* is the deforming bone
    with the same head and direction (DEF-spine for Rigify's ORG-spine), or else one that copies it."""

    def __init__(self, armature: DataBlock) -> None:
        bones = armature.data.bones
        self._armature = armature
        self.deform_bones = [bone for bone in bones if bone.use_deform]
        is_deforming = np.array([bone.use_deform for bone in bones], bool)
        self._heads = read_floats(bones, "head_local", 3)[is_deforming]
        self._tails = read_floats(bones, "tail_local", 3)[is_deforming]
        self._lengths = np.linalg.norm(self._tails - self._heads, axis=1)
        self._copier_names = {
            target.name: bone.name
            for bone in reversed(self.deform_bones)
            for target in self._list_copied_bones(bone)[:1]
        }

    def iterate_candidates(self, bone: Any) -> Iterator[str]:
        """Yield the names of the deforming bones that could be the parent of `bone`, best first."""
        copied_bones = self._list_copied_bones(bone)
        for start in (bone, *copied_bones):
            for ancestor in start.parent_recursive:
                if ancestor.use_deform:
                    yield ancestor.name
                elif name := self.find_counterpart(ancestor, bone.name):
                    yield name
        if copied_bones or bone.parent:  # A chain whose links each have a separate control.
            distances = np.linalg.norm(self._tails - np.array(bone.head_local), axis=1)
            for index in np.flatnonzero(distances <= _POSITION_TOLERANCE * bone.length).tolist():
                yield self.deform_bones[index].name

    def find_counterpart(self, bone: Any, preferred_name: str | None = None) -> str | None:
        """Among coincident bones, return `preferred_name`, or else the one with the nearest length."""
        head, tail = np.array(bone.head_local), np.array(bone.tail_local)
        is_coincident = np.linalg.norm(self._heads - head, axis=1) <= _POSITION_TOLERANCE * bone.length
        products = (self._tails - self._heads) @ (tail - head)
        is_coincident &= products >= _MIN_DIRECTION_COSINE * bone.length * self._lengths
        length_differences: dict[str, float] = {
            self.deform_bones[index].name: abs(self._lengths[index] - bone.length)
            for index in np.flatnonzero(is_coincident).tolist()
        }
        if preferred_name in length_differences:
            return preferred_name
        if length_differences:
            return min(length_differences, key=length_differences.__getitem__)
        return self._copier_names.get(bone.name)

    def _list_copied_bones(self, bone: Any) -> list[Any]:
        """Return the non-deforming bones whose full world-space rotation `bone` copies."""
        bones = self._armature.data.bones
        targets = (
            bones.get(constraint.subtarget)
            for constraint in self._armature.pose.bones[bone.name].constraints
            if constraint.type in _COPY_CONSTRAINT_TYPES
            and constraint.target == self._armature
            and constraint.target_space in ("WORLD", "POSE")
        )
        return [target for target in targets if target and not target.use_deform]


def _iterate_chain(name: str | None, parents: Mapping[str, str | None]) -> Iterator[str]:
    """Yield `name` and its ancestors."""
    while name is not None:
        yield name
        name = parents[name]


def _sort_by_depth(parents: BoneParents) -> BoneParents:
    names = sorted(parents, key=lambda name: len(list(_iterate_chain(name, parents))))
    return {name: parents[name] for name in names}
