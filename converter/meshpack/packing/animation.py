"""The morph deltas, skins and visibility targets of a packed scene."""

import numpy as np

from ..kernels.arrays import Indices, Integers
from ..kernels.segments import compute_segment_bounds
from ..model.animation import Rig
from ..model.geometry import Geometry
from ..model.mpk import Records
from ..model.scene import Scene
from ..transforms.select_visibility import remap_visibility
from .sections.records import create_records

_NORMAL_TOLERANCE = 1e-6
"""Transforming and renormalizing an unchanged normal leaves a delta below this."""


def build_morph_deltas(
    scene: Scene, is_sparse: bool
) -> tuple[tuple[Records, ...], tuple[Indices, ...] | None]:
    """Return `Packed.morph_deltas` and `Packed.morph_vertices`."""
    deltas, vertex_lists = [], []
    for mesh in np.flatnonzero(np.diff(scene.morph_offsets)).tolist():
        view = scene.meshes[mesh]
        # A smaller delta is the rounding error of its position.
        tolerances = np.abs(view.attributes["position"]) * np.finfo(np.float32).eps
        for morph in view.morphs:
            position, normal = morph.position, morph.normal
            if is_sparse:
                is_moved = (np.abs(position) > tolerances) | (np.abs(normal) > _NORMAL_TOLERANCE)
                vertices = np.flatnonzero(is_moved.any(axis=1)).astype(np.uint32)
                position, normal = position[vertices], normal[vertices]
                vertex_lists.append(vertices)
            deltas.append(create_records(b"DLTA", len(position), position=position, normal=normal))
    return tuple(deltas), tuple(vertex_lists) or None


def find_mesh_skins(scene: Scene) -> Integers | None:
    """Return the first skin that deforms each mesh, or -1; None if the scene has no skins."""
    if scene.rig is None or not (skin_count := len(scene.rig.skeleton.skins)):
        return None
    joint_skins = np.append(scene.rig.skeleton.joint_skins, -1)  # Clipped joint indices have no skin.
    joint_skins[joint_skins < 0] = skin_count

    def find_segment_skins(geometry: Geometry) -> Integers:
        skins = np.full((geometry.vertex_count, 1), skin_count, np.intp)
        for joints in geometry.iterate_weighted_joints():
            influence_skins = joint_skins[joints.clip(0, len(joint_skins) - 1).astype(np.intp)]
            skins = np.minimum(skins, influence_skins.min(axis=1, keepdims=True))
        first_skins: Integers = compute_segment_bounds(skins, geometry.vertex_offsets)[0, :, 0]
        return first_skins

    mesh_skins = scene.map_segments(find_segment_skins)
    return np.where(mesh_skins < skin_count, mesh_skins, -1)


def build_packed_rig(scene: Scene) -> Rig | None:
    """Without a hierarchy, a packed scene has no nodes, so visibility targets become instance indices."""
    if scene.rig is None or scene.nodes.hierarchy:
        return scene.rig
    return remap_visibility(scene.rig, "node", [-1, *scene.mesh_nodes[0].tolist()])
