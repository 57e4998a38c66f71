"""Construction of the joint hierarchy, and binding of mesh instances to it."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace

import bpy
import numpy as np

from meshpack.core.options import Options
from meshpack.kernels.arrays import Doubles
from meshpack.model.animation import Skin
from meshpack.model.names import NameAllocator

from ..hierarchy.tree import list_instancers
from ..scene.instances import ObjectInstance
from .animation_data import DataBlock
from .bone_hierarchy import (
    BoneParents,
    build_deform_hierarchy,
    build_full_hierarchy,
    find_parent_bone,
    find_socket_bones,
)
from .generated_motion import GeneratedMotion
from .matrices import (
    are_matrices_close,
    convert_to_meters,
    invert_affine,
    select_bind_matrix,
    select_bind_row,
)
from .sampling import SampledAnimation
from .scopes import ScopedObject, ScopeResolver
from .shape_keys import list_morph_key_blocks
from .time_series import IDENTITY_SERIES, TimeSeries
from .weights import SkinBinding, list_armature_deformers

WORLD_JOINT = 0


@dataclass(frozen=True, eq=False)
class Joint:
    name_path: tuple[str, ...]
    """The names of the enclosing instancers and armature, followed by the joint's name."""
    parent: int
    world_matrices: TimeSeries
    bind_matrix: Doubles
    """(4, 4): the world matrix in the bind pose."""
    has_fixed_parent: bool = False
    """If false, an ancestor may replace `parent` to avoid shear."""


@dataclass(frozen=True, eq=False)
class MeshBinding:
    matrix: Doubles
    """(4, 4), from object space to world space in the bind pose."""
    parent_joint: int
    """The joint that unweighted vertices follow."""
    skins: tuple[SkinBinding, ...] = ()
    is_generated: bool = False
    """True for an instance from geometry nodes or particles, which can only follow `parent_joint` rigidly."""

    @property
    def has_joints(self) -> bool:
        return self.parent_joint != WORLD_JOINT or bool(self.skins)


class SkeletonBuilder:
    """Appends to `joints` on demand, parents before children. An armature's bones follow its own joint."""

    def __init__(
        self, animation: SampledAnimation, options: Options, generated_motions: Sequence[GeneratedMotion]
    ) -> None:
        self._generated_motions = {motion.node.mesh_key: motion for motion in generated_motions}
        self.animation = animation
        self._unit_scale: Doubles = np.array([*[animation.meters_per_unit] * 3, 1], np.float64)
        self.joints = [Joint(("World",), -1, IDENTITY_SERIES, np.eye(4))]
        self.skins: list[Skin] = []
        self._skin_names = NameAllocator()
        self._has_all_bones = options.joints == "ALL"
        self._root_motion_joint = options.root_motion
        self._socket_bones = find_socket_bones(bpy.data.objects)
        self.has_sockets = bool(self._socket_bones)
        self._scopes = ScopeResolver(animation)
        self._bindings: dict[ScopedObject, MeshBinding] = {}
        self._object_joints: dict[ScopedObject, int] = {}
        self._parent_joints: dict[ScopedObject, int] = {}
        self._private_roots: dict[ScopedObject, int] = {}
        self._bone_joints: dict[ScopedObject, dict[str, int]] = {}
        self._bone_parents: dict[DataBlock, BoneParents] = {}

    def add_armature(self, armature: DataBlock) -> None:
        """Add a skin for an armature of the scene, unless it has one. No mesh needs to use it."""
        if armature not in self._bone_parents:
            self._ensure_object_joint(ScopedObject(armature, self._scopes.scene_scope))

    def get_base_joint(self, joint: int) -> int:
        """Return the first joint of the skin that contains `joint`, or `WORLD_JOINT` if none does."""
        index = bisect_right(self.skins, joint, key=lambda skin: skin.first_joint) - 1
        if index >= 0 and joint < self.skins[index].first_joint + self.skins[index].joint_count:
            return self.skins[index].first_joint
        return WORLD_JOINT

    def bind_instance(self, instance: ObjectInstance) -> MeshBinding | None:
        """Return None if `instance` is static. The scene must be in the rest state."""
        if motion := self._generated_motions.get(instance.key):
            joint = self._add_generated_joint(instance.key, motion)
            return MeshBinding(self.joints[joint].bind_matrix * self._unit_scale, joint, is_generated=True)
        instance_matrix = convert_to_meters(instance.matrix, self.animation.meters_per_unit)
        node = self._scopes.find_scoped_object(instance, instance_matrix)
        if node not in self._bindings:
            self._bindings[node] = self._bind_object(node)
        binding = self._bindings[node]
        if not binding.has_joints and not list_morph_key_blocks(node.obj):
            return None

        if self._is_generated(instance, instance_matrix, node):
            if binding.parent_joint == WORLD_JOINT:
                return None
            rest_matrix = self._scopes.compute_world_matrices(node).rest_value
            matrix = binding.matrix @ invert_affine(rest_matrix) @ instance_matrix
            binding = MeshBinding(matrix, binding.parent_joint, is_generated=True)
        return replace(binding, matrix=binding.matrix * self._unit_scale)

    def bind_deformed_instance(self, instance: ObjectInstance) -> MeshBinding | None:
        """`bind_instance` for a scene with node tracks. A mesh without a skin stays in object space."""
        is_skinned = bool(list_armature_deformers(instance.source))
        if not is_skinned and not list_morph_key_blocks(instance.source):
            return None
        instance_matrix = convert_to_meters(instance.matrix, self.animation.meters_per_unit)
        if self._is_generated(
            instance, instance_matrix, self._scopes.find_scoped_object(instance, instance_matrix)
        ):
            return None
        if is_skinned:
            return self.bind_instance(instance)
        return MeshBinding(np.diag(self._unit_scale), WORLD_JOINT)

    def bind_to_parent_bone(self, obj: DataBlock, instancers: Sequence[DataBlock]) -> tuple[int, Doubles]:
        """Return the joint of the bone that `obj` is parented to, and the bind matrix of its armature.

        `instancers` are the collection instances that contain `obj`, outermost first.
        """
        armature = ScopedObject(obj.parent, self._scopes.find_scope(obj, instancers))
        joint = self._ensure_bone_joints(armature)[obj.parent_bone]
        return joint, self.joints[self._ensure_object_joint(armature)].bind_matrix

    def _add_generated_joint(self, instance_key: str, motion: GeneratedMotion) -> int:
        """Its parent is the generator's joint, which holds any non-uniform scale."""
        generator = motion.node.parent
        assert generator
        scope = self._scopes.find_scope(generator.obj, list_instancers(generator))
        parent = self._ensure_object_joint(ScopedObject(generator.obj, scope))
        world_matrices = self.joints[parent].world_matrices @ motion.local_matrices
        self.joints.append(Joint((instance_key,), parent, world_matrices, select_bind_matrix(world_matrices)))
        return len(self.joints) - 1

    def _is_generated(self, instance: ObjectInstance, instance_matrix: Doubles, node: ScopedObject) -> bool:
        # `is_instance` is also set for the mesh of a curve object and for the members of a collection.
        return (
            (instance.is_instance and node.scope is self._scopes.scene_scope and node.obj.type == "MESH")
            or node.obj != instance.source
            or not are_matrices_close(self._scopes.compute_world_matrices(node).rest_value, instance_matrix)
        )

    def _bind_object(self, node: ScopedObject) -> MeshBinding:
        world_matrices = self._scopes.compute_world_matrices(node)
        deformers = list_armature_deformers(node.obj)
        armatures = [ScopedObject(deformer.armature, node.scope) for deformer in deformers]
        rigid_joints = (
            self._ensure_object_joint(armature)
            for armature in armatures
            if _is_rigidly_attached(world_matrices, self._scopes.compute_world_matrices(armature))
        )
        parent_joint = next(rigid_joints, WORLD_JOINT) or self._ensure_parent_joint(node)
        parent = self.joints[parent_joint]
        matrix = parent.bind_matrix @ _compute_offset(world_matrices, parent.world_matrices)
        skins = tuple(
            SkinBinding(deformer, self._ensure_skin_joints(armature, node, parent_joint, matrix))
            for deformer, armature in zip(deformers, armatures, strict=True)
        )
        if parent_joint not in map(self._object_joints.get, armatures):
            parent_joint = self._private_roots.get(node, parent_joint)
        return MeshBinding(matrix, parent_joint, skins)

    def _ensure_parent_joint(self, start: ScopedObject) -> int:
        """Return a joint that `start` follows rigidly. Add one only if it moves relative to its parent."""
        unresolved: list[ScopedObject] = []
        node: ScopedObject | None = start
        while node and node not in self._parent_joints:
            if _is_rigidly_attached(self._scopes.compute_world_matrices(node), IDENTITY_SERIES):
                self._parent_joints[node] = WORLD_JOINT
                break
            unresolved.append(node)
            node = node.get_parent() if self._find_parent_bone_joint(node) is None else None
        joint = self._parent_joints[node] if node else WORLD_JOINT
        for node in reversed(unresolved):
            joint = self._find_parent_bone_joint(node) or joint
            if joint == WORLD_JOINT or not _is_rigidly_attached(
                self._scopes.compute_world_matrices(node), self.joints[joint].world_matrices
            ):
                joint = self._ensure_object_joint(node)
            self._parent_joints[node] = joint
        return joint

    def _ensure_object_joint(self, start: ScopedObject) -> int:
        """Return the joint of `start`, after adding it and its ancestors if they are missing."""
        missing: list[ScopedObject] = []
        node: ScopedObject | None = start
        while node and node not in self._object_joints:
            missing.append(node)
            node = node.get_parent() if self._find_parent_bone_joint(node) is None else None
        joint = self._object_joints[node] if node else WORLD_JOINT
        for node in reversed(missing):
            parent = self._find_parent_bone_joint(node) or joint
            joint = self._object_joints[node] = len(self.joints)
            self.joints.append(self._create_object_joint(node, parent))
            if node.obj.type == "ARMATURE":
                self._bone_joints[node] = self._add_skin(node.obj, self.joints[joint], IDENTITY_SERIES)
        return joint

    def _create_object_joint(self, node: ScopedObject, parent: int) -> Joint:
        world_matrices = self._scopes.compute_world_matrices(node)
        bind_matrix = select_bind_matrix(world_matrices)
        return Joint((*node.scope.name_path, node.obj.name), parent, world_matrices, bind_matrix)

    def _find_parent_bone_joint(self, node: ScopedObject) -> int | None:
        obj = node.obj
        if find_parent_bone(obj) is not None:
            return self._ensure_bone_joints(ScopedObject(obj.parent, node.scope)).get(obj.parent_bone)
        return None

    def _ensure_bone_joints(self, armature: ScopedObject) -> dict[str, int]:
        self._ensure_object_joint(armature)
        return self._bone_joints[armature]

    def _ensure_skin_joints(
        self, armature: ScopedObject, mesh: ScopedObject, parent_joint: int, bind_matrix: Doubles
    ) -> dict[str, int]:
        """Return the armature's bone joints, or a private copy if `mesh` moves relative to the armature.

        At every frame Blender transforms a vertex into armature space, deforms it, and transforms it back.
        """
        if self._object_joints.get(armature) == parent_joint:
            return self._bone_joints[armature]
        root = self._create_object_joint(armature, parent_joint)
        world_to_armature = root.world_matrices.with_values(invert_affine(root.world_matrices.values))
        armature_to_mesh = TimeSeries.from_constant(invert_affine(bind_matrix) @ root.bind_matrix)
        relative_motion = world_to_armature @ self._scopes.compute_world_matrices(mesh) @ armature_to_mesh
        if are_matrices_close(relative_motion.values, np.eye(4)):
            return self._ensure_bone_joints(armature)
        name_path = (*mesh.scope.name_path, mesh.obj.name)
        # The skin's first joint duplicates `parent_joint`, so that unweighted vertices stay within the skin.
        parent = replace(self.joints[parent_joint], name_path=(*name_path, "Root"), parent=parent_joint)
        self._private_roots.setdefault(mesh, len(self.joints))
        self.joints.append(parent)
        return self._add_skin(armature.obj, replace(root, name_path=name_path), relative_motion)

    def _add_skin(self, armature: DataBlock, root: Joint, relative_motion: TimeSeries) -> dict[str, int]:
        """Make the last joint the root of a skin, and add the bones. Return their indices by bone name."""
        if armature not in self._bone_parents:
            self._bone_parents[armature] = (
                build_full_hierarchy(armature)
                if self._has_all_bones
                else build_deform_hierarchy(
                    armature, self._socket_bones.get(armature, ()), self._root_motion_joint
                )
            )
        first_joint = len(self.joints) - 1
        bone_indices = {bone.name: index for index, bone in enumerate(armature.pose.bones)}
        joints_by_bone: dict[str, int] = {}
        for name, parent_name in self._bone_parents[armature].items():
            pose = self.animation.read_bone_matrices(armature, bone_indices[name])
            rest = pose.rest_value
            if relative_motion is not IDENTITY_SERIES:
                pose = pose @ relative_motion.with_values(invert_affine(rest) @ relative_motion.values @ rest)
            joints_by_bone[name] = len(self.joints)
            self.joints.append(
                Joint(
                    name_path=(*root.name_path, name),
                    parent=first_joint if parent_name is None else joints_by_bone[parent_name],
                    world_matrices=root.world_matrices @ pose,
                    bind_matrix=root.bind_matrix @ rest,
                    has_fixed_parent=not self._has_all_bones and relative_motion is IDENTITY_SERIES,
                )
            )
        self.skins.append(
            Skin(self._skin_names.claim("/".join(root.name_path)), first_joint, 1 + len(joints_by_bone))
        )
        return joints_by_bone


def _compute_offset(world_matrices: TimeSeries, parent_matrices: TimeSeries) -> Doubles:
    """Return the (4, 4) bind-pose matrix of `world_matrices` relative to `parent_matrices`."""
    child, parent = world_matrices.align_with(parent_matrices)
    row = select_bind_row(parent.values)
    offset: Doubles = invert_affine(parent.values[row]) @ child.values[row]
    return offset


def _is_rigidly_attached(world_matrices: TimeSeries, parent_matrices: TimeSeries) -> bool:
    child, parent = world_matrices.align_with(parent_matrices)
    return are_matrices_close(parent.values @ _compute_offset(child, parent), child.values)
