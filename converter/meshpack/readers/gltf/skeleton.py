"""The joint table: one range per glTF skin, and the other nodes that move a skin or a rigid mesh."""

from collections.abc import Container, Iterable
from dataclasses import dataclass

import numpy as np

from ...core.diagnostics import MeshpackError
from ...kernels.arrays import Doubles, Floats, Integers
from ...kernels.matrices import compose_matrices, expand_affine
from ...kernels.vectors import round_to_float32
from ...model.animation import WORLD_SKELETON, Property, Skeleton, Skin
from ...model.names import NameAllocator
from .accessors import AccessorReader, check_count
from .document import Document
from .nodes import REST_VALUES, NodeForest, check_finite_matrices

_MAX_JOINTS = 1 << 16
"""A vertex stores a joint index in at most 16 bits."""
_WORLD_JOINT = 0
_IDENTITY = np.eye(4)
_SHEAR_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class GltfSkin:
    joints: Integers
    """The skeleton's index for every element of the skin's `joints`."""
    bind_matrix: Doubles
    """(4, 4), from mesh space to the world-space bind pose, in which the mesh is stored."""


@dataclass(frozen=True, eq=False)
class _Joint:
    row: int
    parent: int
    inverse_bind: Doubles
    is_alias: bool
    """Whether it repeats its parent with another `inverse_bind`. It has no transform and no tracks."""


class SkeletonBuilder:
    """Appends joints on demand, parents first. Nodes are given as rows of the forest."""

    def __init__(
        self, document: Document, accessors: AccessorReader, forest: NodeForest, animated_rows: Container[int]
    ) -> None:
        self._document, self._accessors, self._forest = document, accessors, forest
        self._animated_rows, self._parents = animated_rows, forest.parents.tolist()
        self._joints = [_Joint(-1, -1, _IDENTITY, is_alias=True)]
        self._skins: list[Skin] = []
        self._skin_names = NameAllocator()
        self._equivalent_joints = {-1: _WORLD_JOINT}
        """By row: a joint that has the node's world matrix in every pose."""
        self._node_bindings: dict[int, tuple[int, Doubles]] = {}
        self.skin_rows: set[int] = set()
        """The nodes that are in the `joints` of an added skin."""

    @property
    def track_joints(self) -> dict[int, int]:
        """By row: the joint that receives the node's tracks."""
        return {joint.row: index for index, joint in enumerate(self._joints) if not joint.is_alias}

    def add_skin(self, index: int) -> GltfSkin:
        element = self._document.skins[index]
        rows = [self._forest.node_rows[node] for node in element.list_indices("joints", self._document.nodes)]
        if not rows:
            raise element.create_error("the skin has no joints", code="gltf-invalid-value")
        inverse_binds = self._read_inverse_binds(index, len(rows))
        root = rows.index(min(rows))
        bind_matrix = self._forest.world_matrices[rows[root]] @ inverse_binds[root]
        bind_matrix = bind_matrix if is_invertible(bind_matrix) else _IDENTITY
        inverse_binds = inverse_binds @ np.linalg.inv(bind_matrix)

        # A node between two joints of the skin must be inside the range, because parents come first.
        inner_rows, entries = set(rows), [(row, position) for position, row in enumerate(rows)]
        for row in sorted(self._find_missing_ancestors(rows) - inner_rows):
            if self._parents[row] in inner_rows:
                inner_rows.add(row)
                entries.append((row, -1))
            else:
                self._add_ancestor(row)
        first_joint, joints = len(self._joints), np.empty(len(rows), np.intp)
        for row, position in sorted(entries):
            if position < 0:
                self._add_ancestor(row)
            else:
                joints[position] = self._add_joint(row, inverse_binds[position])
        name = self._skin_names.claim(element.get_name() or f"Skin_{index}")
        self._skins.append(Skin(name, first_joint, len(self._joints) - first_joint))
        self.skin_rows.update(rows)
        return GltfSkin(joints, bind_matrix)

    def bind_node(self, row: int) -> tuple[int, Doubles]:
        """Return a joint that moves with the node, and the inverse of its inverse bind matrix."""
        if row not in self._node_bindings:
            for ancestor in sorted(self._find_missing_ancestors([row])):
                self._add_ancestor(ancestor)
            joint = self._equivalent_joints.get(row)
            if joint is None or not is_invertible(self._joints[joint].inverse_bind):
                joint = self._add_joint(row, self._invert_rest_matrix(row))
            self._node_bindings[row] = joint, np.linalg.inv(self._joints[joint].inverse_bind)
        return self._node_bindings[row]

    def build_skeleton(self) -> Skeleton:
        allocator = NameAllocator(WORLD_SKELETON.names)
        names = (
            *WORLD_SKELETON.names,
            *(allocator.claim(self._forest.names[joint.row]) for joint in self._joints[1:]),
        )
        inverse_binds = np.array([joint.inverse_bind for joint in self._joints])
        check_finite_matrices(inverse_binds, names)
        transforms = [
            REST_VALUES if joint.is_alias else self._read_rest_transform(joint.row) for joint in self._joints
        ]

        def gather_rest_values(name: Property) -> Floats:
            return round_to_float32(np.array([transform[name] for transform in transforms]))

        return Skeleton(
            names=names,
            parents=np.array([joint.parent for joint in self._joints], np.int32),
            translation=gather_rest_values("translation"),
            rotation=gather_rest_values("rotation"),
            scale=gather_rest_values("scale"),
            inverse_bind=expand_affine(inverse_binds[:, :3].astype(np.float32) + np.float32(0)),
            skins=tuple(self._skins),
        )

    def _read_inverse_binds(self, skin: int, joint_count: int) -> Doubles:
        element = self._document.skins[skin]
        if "inverseBindMatrices" not in element:
            return np.tile(_IDENTITY, (joint_count, 1, 1))
        accessor = self._accessors.get_accessor(element, "inverseBindMatrices", (16,))
        if accessor.count < joint_count:
            check_count(accessor, joint_count, f"one per joint of {element.location}")
        column_major = self._accessors.read_floats([accessor])[:joint_count].astype(np.float64)
        return expand_affine(column_major.reshape(-1, 4, 4).swapaxes(1, 2)[:, :3])

    def _read_rest_transform(self, row: int) -> dict[Property, Doubles]:
        transform, matrix = self._forest.get_rest_transform(row), self._forest.local_matrices[row]
        if "matrix" in self._forest.elements[row]:
            error = np.abs(compose_matrices(*transform.values()) - matrix).max()
            if error > _SHEAR_TOLERANCE * np.abs(matrix[:3, :3]).max():
                cause = (
                    "the shear of the node's matrix is dropped: a joint has translation, rotation and scale"
                )
                self._document.diagnostics.warn(cause, place=self._forest.names[row], code="joint-shear")
        return transform

    def _find_missing_ancestors(self, rows: Iterable[int]) -> set[int]:
        ancestors: set[int] = set()
        for row in rows:
            while (row := self._parents[row]) not in self._equivalent_joints and row not in ancestors:
                ancestors.add(row)
        return ancestors

    def _add_ancestor(self, row: int) -> None:
        if row in self._animated_rows or (self._forest.local_matrices[row] != _IDENTITY).any():
            self._add_joint(row, self._invert_rest_matrix(row))
        else:
            self._equivalent_joints[row] = self._equivalent_joints[self._parents[row]]

    def _add_joint(self, row: int, inverse_bind: Doubles) -> int:
        if len(self._joints) == _MAX_JOINTS:
            cause = f"the skeleton exceeds the limit of {_MAX_JOINTS:,} joints"
            remedy = "Use --transforms hierarchy, in which only skins have joints, or split the file"
            raise MeshpackError(cause, remedy, self._forest.names[row], code="too-many-joints")
        is_alias = row in self._equivalent_joints
        parent = self._equivalent_joints[row if is_alias else self._parents[row]]
        self._equivalent_joints.setdefault(row, len(self._joints))
        self._joints.append(_Joint(row, parent, inverse_bind, is_alias))
        return len(self._joints) - 1

    def _invert_rest_matrix(self, row: int) -> Doubles:
        """A node with zero scale at rest is bound at the origin instead."""
        matrix = self._forest.world_matrices[row]
        return np.linalg.inv(matrix) if is_invertible(matrix) else _IDENTITY


def is_invertible(matrix: Doubles) -> bool:
    """Return whether float32 vertices survive a transform by the affine `matrix` and by its inverse."""
    largest, _, smallest = np.linalg.svd(matrix[:3, :3], compute_uv=False)
    return bool(smallest > max(1e-6 * largest, 1e-12))
