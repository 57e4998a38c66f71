"""Decomposition of joint world matrices into parent-relative translation, rotation and scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from meshpack.kernels.arrays import Doubles
from meshpack.kernels.matrices import compose_matrices, compute_determinants, decompose_matrices
from meshpack.model.animation import Property

from .joints import WORLD_JOINT, Joint
from .matrices import are_matrices_close, compute_relative_matrices, has_sign_change
from .time_series import TimeSeries


@dataclass(frozen=True, eq=False)
class LocalTransform:
    parent: int
    channels: Mapping[Property, TimeSeries]
    sheared_matrices: TimeSeries | None
    """The world matrices that `channels` give, if shear makes them differ from the joint's."""
    changes_handedness: bool
    translation_range: float
    """The distance, in the parent's units, that the tolerance for constant translation is relative to."""

    @property
    def has_shear(self) -> bool:
        return self.sheared_matrices is not None


def compute_local_transforms(joints: Sequence[Joint]) -> list[LocalTransform]:
    """Reparent a joint without a fixed parent to an ancestor if that avoids shear."""
    identity = joints[WORLD_JOINT].world_matrices
    transforms, root_matrices = [_decompose_joint(joints[WORLD_JOINT], -1, identity, identity)[0]], [identity]
    parent_indices = {joint.parent for joint in joints}
    recomposed_matrices = {WORLD_JOINT: identity}  # Only for joints with children, to limit memory.
    for index, joint in enumerate(joints[1:], 1):
        root = joint.world_matrices if joint.parent == WORLD_JOINT else root_matrices[joint.parent]
        root_matrices.append(root)
        ancestor = joint.parent
        transform, matrices = _decompose_joint(joint, ancestor, recomposed_matrices[ancestor], root)
        while (
            transform.has_shear and not joint.has_fixed_parent and (ancestor := joints[ancestor].parent) >= 0
        ):
            candidate, candidate_matrices = _decompose_joint(
                joint, ancestor, recomposed_matrices[ancestor], root
            )
            if not candidate.has_shear:
                transform, matrices = candidate, candidate_matrices
        transforms.append(transform)
        if index in parent_indices:
            recomposed_matrices[index] = matrices
    return transforms


def _decompose_joint(
    joint: Joint, parent: int, parent_matrices: TimeSeries, root_matrices: TimeSeries
) -> tuple[LocalTransform, TimeSeries]:
    """Return the transform relative to `parent`, and the world matrices that it recomposes to."""
    world_matrices, parent_matrices = joint.world_matrices.align_with(parent_matrices)
    local_matrices = compute_relative_matrices(world_matrices.values, parent_matrices.values)
    translation, rotation, scale = decompose_matrices(local_matrices)
    recomposed = parent_matrices.values @ compose_matrices(translation, rotation, scale)
    has_shear = not are_matrices_close(recomposed, world_matrices.values)
    if has_shear and joint.has_fixed_parent:
        translation, rotation, scale = decompose_matrices(_remove_shear(local_matrices))
        recomposed = parent_matrices.values @ compose_matrices(translation, rotation, scale)

    joint_matrices, root_matrices = world_matrices.align_with(root_matrices)
    root_distance = np.abs(joint_matrices.values - root_matrices.values)[:, :3, 3].max()
    parent_scale = np.abs(parent_matrices.values[:, :3, :3]).max() or 1
    transform = LocalTransform(
        parent=parent,
        channels={
            "translation": world_matrices.with_values(translation),
            "rotation": world_matrices.with_values(rotation),
            "scale": world_matrices.with_values(scale),
        },
        sheared_matrices=world_matrices.with_values(recomposed) if has_shear else None,
        changes_handedness=has_sign_change(compute_determinants(recomposed)),
        translation_range=max(root_distance / parent_scale, np.abs(translation).max()),
    )
    return transform, world_matrices.with_values(recomposed)


def _remove_shear(matrices: Doubles) -> Doubles:
    """Orthogonalize the axes but keep Y, which runs along a bone, so that its head and tail remain exact."""
    result = matrices.copy()
    for axis, reference in (0, 1), (2, 1), (2, 0):
        vectors, references = result[:, :3, axis], result[:, :3, reference]
        squared_lengths = (references * references).sum(axis=1, keepdims=True)
        products = (vectors * references).sum(axis=1, keepdims=True)
        vectors -= references * products / np.where(squared_lengths > 0, squared_lengths, 1)
    return result
