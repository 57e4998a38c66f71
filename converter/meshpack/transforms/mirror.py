"""Removal of reflections from instance matrices, so that one cull mode draws every instance."""

from dataclasses import replace

import numpy as np

from ..kernels.matrices import compute_determinants
from ..model.animation import Rig, Skeleton, Skin
from ..model.attributes import get_semantic
from ..model.geometry import Geometry
from ..model.names import NameAllocator
from ..model.nodes import NO_NODES
from ..model.scene import Scene
from ..model.space import BLENDER
from .affine import VertexTransform, reverse_winding
from .convert_space import SpaceConverter
from .select import concatenate_scenes, select_meshes
from .select_visibility import remap_visibility

_FLIP_X = np.diag([-1.0, 1.0, 1.0, 1.0])


def separate_mirrored(scene: Scene) -> Scene:
    """Give nodes with a negative determinant a mirrored copy of their mesh, which follows the original.

    The copy is named 'NAME.mirrored', or replaces the original if no other node uses that. A skinned copy
    is bound to a mirrored copy of the skeleton, because skinning precedes the instance matrix.
    """
    nodes = scene.nodes
    is_mirrored = (compute_determinants(nodes.world_matrices) < 0) & (nodes.meshes >= 0)
    if not is_mirrored.any():
        return scene
    mirrored_meshes = np.unique(nodes.meshes[is_mirrored])
    is_kept = np.ones(scene.mesh_count, np.bool_)
    is_kept[mirrored_meshes] = np.isin(mirrored_meshes, nodes.meshes[~is_mirrored])

    allocator = NameAllocator(scene.mesh_names)
    names = [
        allocator.claim(f"{scene.mesh_names[mesh]}.mirrored") if is_kept[mesh] else scene.mesh_names[mesh]
        for mesh in mirrored_meshes
    ]
    originals = replace(scene, nodes=NO_NODES)
    copies = select_meshes(originals, mirrored_meshes, names).map_geometries(_flip_x)
    copies = replace(copies, rig=copies.rig and remap_visibility(copies.rig, "node", ()))

    if scene.rig and any(geometry.find_skinned_segments().any() for geometry in copies.geometries):
        joint_offset = len(scene.rig.skeleton.names) - 1
        originals = replace(originals, rig=_append_mirrored_joints(scene.rig))
        copies = copies.map_geometries(lambda geometry: _offset_joints(geometry, joint_offset))

    node_meshes = nodes.meshes.copy()
    node_meshes[is_mirrored] = scene.mesh_count + mirrored_meshes.searchsorted(nodes.meshes[is_mirrored])
    matrices = nodes.world_matrices.copy()
    matrices[is_mirrored] = matrices[is_mirrored] @ _FLIP_X
    nodes = nodes.apply_mesh_matrices(np.flatnonzero(is_mirrored), _FLIP_X)
    if hierarchy := nodes.hierarchy:
        properties = {
            name: hierarchy.mesh_properties.get(scene.mesh_names[mesh], {})
            for name, mesh in zip(names, mirrored_meshes, strict=True)
        }
        nodes = replace(
            nodes, hierarchy=replace(hierarchy, mesh_properties={**hierarchy.mesh_properties, **properties})
        )
    combined = replace(
        concatenate_scenes([originals, copies]),
        nodes=replace(nodes, meshes=node_meshes, world_matrices=matrices),
    )
    sources = np.concatenate([np.flatnonzero(is_kept), mirrored_meshes])
    meshes = np.concatenate([np.flatnonzero(is_kept), scene.mesh_count + np.arange(len(mirrored_meshes))])
    return select_meshes(combined, meshes[sources.argsort(kind="stable")])


def _flip_x(geometry: Geometry) -> Geometry:
    flipped = VertexTransform.from_matrices(_FLIP_X).transform_geometry(geometry)
    return replace(flipped, indices=reverse_winding(geometry.indices))


def _offset_joints(geometry: Geometry, joint_offset: int) -> Geometry:
    """Add `joint_offset` to every joint index except 0, the world."""
    joints = {
        name: np.where(values > 0, values + np.float32(joint_offset), values)
        for name, values in geometry.attributes.items()
        if get_semantic(name) == "joints"
    }
    return replace(geometry, attributes={**geometry.attributes, **joints})


def _append_mirrored_joints(rig: Rig) -> Rig:
    """Append the reflection in X of every joint except the world, with its tracks."""
    mirrored = SpaceConverter(BLENDER, replace(BLENDER, handedness="left")).convert_rig(rig)
    original, copy = rig.skeleton, mirrored.skeleton
    joint_offset, allocator = len(original.names) - 1, NameAllocator(original.names)
    parents = copy.parents[1:]
    skin_names = NameAllocator(skin.name for skin in original.skins)
    mirrored_skins = (
        Skin(skin_names.claim(f"{skin.name}.mirrored"), skin.first_joint + joint_offset, skin.joint_count)
        for skin in original.skins
    )
    skeleton = Skeleton(
        names=(*original.names, *(allocator.claim(f"{name}.mirrored") for name in copy.names[1:])),
        parents=np.concatenate([original.parents, np.where(parents > 0, parents + joint_offset, parents)]),
        translation=np.concatenate([original.translation, copy.translation[1:]]),
        rotation=np.concatenate([original.rotation, copy.rotation[1:]]),
        scale=np.concatenate([original.scale, copy.scale[1:]]),
        inverse_bind=np.concatenate([original.inverse_bind, copy.inverse_bind[1:]]),
        skins=(*original.skins, *mirrored_skins),
    )
    clips = []
    for clip, mirrored_clip in zip(rig.clips, mirrored.clips, strict=True):
        tracks = (replace(track, joint=track.joint + joint_offset) for track in mirrored_clip.joint_tracks)
        clips.append(replace(clip, joint_tracks=(*clip.joint_tracks, *tracks)))
    return replace(rig, skeleton=skeleton, clips=tuple(clips))
