"""Warnings for features that linear blend skinning cannot reproduce. `verification.py` measures the error."""

from collections.abc import Iterable, Sequence

import numpy as np

from meshpack.core.diagnostics import Diagnostics
from meshpack.core.formatting import format_count
from meshpack.model.corners import CornerMesh

from ..scene.summary import format_names
from .animation_data import DataBlock
from .local_transforms import LocalTransform
from .weights import SkinBinding, SkinWeights, find_used_joints


def warn_dropped_weights(
    object_name: str,
    weights: SkinWeights,
    max_influences: int,
    diagnostics: Diagnostics,
    has_correctives: bool,
) -> None:
    """Correctives compensate only in this file's clips, so a note remains with them."""
    if not (vertex_count := int(np.count_nonzero(weights.dropped_fractions))):
        return
    cause = (
        f"more than {max_influences} influences on {format_count(vertex_count, 'vertex', 'vertices')}: "
        f"up to {100 * weights.dropped_fractions.max():.2g}% of a vertex's weight was dropped"
    )
    remedy = f"{'Export with --influences 8, or use' if max_influences < 8 else 'Use'} Weights > Limit Total"
    if not has_correctives:
        diagnostics.warn(cause, remedy, object_name, code="influences-dropped")
    elif (note := f"'{object_name}' has {cause}. {remedy}") not in diagnostics.notes:
        diagnostics.notes.append(note)


def warn_unsupported_skin_settings(
    object_name: str, skins: Sequence[SkinBinding], weights: SkinWeights, diagnostics: Diagnostics
) -> None:
    used_joints = find_used_joints(weights.attributes)
    for skin in skins:
        if skin.deformer.use_preserve_volume:
            cause = "Preserve Volume is not exported: skinning is linear"
            remedy = "Disable it to preview the exported deformation"
            diagnostics.warn(cause, remedy, object_name, code="preserve-volume")
        if skin.deformer.use_bone_envelopes:
            remedy = "Convert them to vertex groups with Assign from Bone Envelopes"
            diagnostics.warn("bone envelopes are not exported", remedy, object_name, code="bone-envelopes")
        bones = [
            bone
            for bone in skin.deformer.armature.data.bones
            if skin.joints_by_bone.get(bone.name) in used_joints
        ]
        if names := [bone.name for bone in bones if bone.bbone_segments > 1]:
            cause = f"bendy bones are exported as rigid bones ({format_names(names)})"
            diagnostics.warn(cause, "Use a chain of single-segment bones", object_name, code="bendy-bones")
        if names := [bone.name for bone in bones if bone.use_envelope_multiply]:
            cause = f"Envelope Multiply is not applied to the weights ({format_names(names)})"
            diagnostics.warn(cause, "Disable Envelope Multiply", object_name, code="envelope-multiply")


def warn_unsupported_joint_transforms(
    joint_names: Sequence[str],
    transforms: Sequence[LocalTransform],
    meshes: Iterable[CornerMesh],
    diagnostics: Diagnostics,
    has_correctives: bool,
) -> None:
    used_joints = sorted(set().union(*(find_used_joints(mesh.on_points) for mesh in meshes)))
    names = [joint_names[joint] for joint in used_joints if transforms[joint].has_shear]
    if names and not has_correctives:
        cause = f"shear is not exported: joints store translation, rotation and scale ({format_names(names)})"
        diagnostics.warn(cause, "Scale the parent uniformly, or apply its scale", code="joint-shear")
    if names := [joint_names[joint] for joint in used_joints if transforms[joint].changes_handedness]:
        cause = f"a clip mirrors a joint, which reverses its triangles' winding ({format_names(names)})"
        diagnostics.warn(cause, "Draw the affected meshes without face culling", code="joint-mirrored")


def warn_absolute_shape_keys(keys: Iterable[DataBlock], diagnostics: Diagnostics) -> None:
    for key in keys:
        if not key.use_relative and len(key.key_blocks) > 1:
            cause = "absolute shape keys are not exported as morph targets, so the shape is static"
            diagnostics.warn(cause, "Enable Relative", key.user.name_full, code="absolute-shape-keys")
