"""Selecting, reordering and concatenating meshes, with every reference to them updated."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..kernels.arrays import Integers
from ..kernels.segments import compute_offsets, expand_ranges, group_rows
from ..model.animation import Rig
from ..model.geometry import concatenate_geometries, concatenate_offsets
from ..model.nodes import NodeTable
from ..model.scene import MorphTable, PrimitiveTable, Scene
from .select_nodes import concatenate_hierarchies, list_node_remaps, remap_node_tracks
from .select_visibility import merge_visibility, offset_visibility, remap_visibility


def select_meshes(scene: Scene, meshes: Integers, names: Sequence[str] | None = None) -> Scene:
    """Return a scene of the given `meshes`, in that order. If any repeat, `names` must rename them.

    Every copy of a mesh gets its tracks. Nodes refer to the first copy, or lose their mesh.
    """
    pools, mesh_geometries = np.unique(scene.mesh_geometries[meshes], return_inverse=True)
    order, offsets = group_rows(mesh_geometries, len(pools))
    segments = np.split(scene.mesh_segments[meshes[order]], offsets[1:])
    primitives, primitive_offsets = _select_rows(scene.primitives.mesh_offsets, meshes)
    morphs = _select_rows(scene.morph_offsets, meshes)[0].tolist()

    mesh_remap = np.full(scene.mesh_count + 1, -1, np.intp)  # The extra element maps -1 to -1.
    mesh_remap[meshes[::-1]] = np.arange(len(meshes))[::-1]
    return replace(
        scene,
        geometries=tuple(
            scene.geometries[pool].select_segments(segments[index]) for index, pool in enumerate(pools)
        ),
        mesh_names=tuple([scene.mesh_names[mesh] for mesh in meshes.tolist()] if names is None else names),
        mesh_geometries=mesh_geometries,
        primitives=PrimitiveTable(
            primitive_offsets,
            scene.primitives.index_counts[primitives],
            scene.primitives.materials[primitives],
        ),
        nodes=replace(scene.nodes, meshes=mesh_remap[scene.nodes.meshes]),
        morphs=MorphTable(
            tuple(scene.morphs.names[row] for row in morphs),
            tuple(scene.morphs.weights[row] for row in morphs),
        ),
        rig=scene.rig and remap_visibility(remap_morph_tracks(scene.rig, morphs), "mesh", meshes.tolist()),
    ).compact_materials()


def concatenate_scenes(scenes: Sequence[Scene]) -> Scene:
    """Concatenate scenes in one space, with one pool per signature. The caller keeps mesh names unique.

    Scenes with a rig must have the same skeleton, clips and joint tracks.
    """
    pool_indices: dict[Hashable, int] = {}
    pool_remaps = [
        np.array(
            [pool_indices.setdefault(pool.signature, len(pool_indices)) for pool in scene.geometries], np.intp
        )
        for scene in scenes
    ]
    mesh_geometries = np.concatenate(
        [remap[scene.mesh_geometries] for scene, remap in zip(scenes, pool_remaps, strict=True)]
    )
    mesh_offsets = compute_offsets([scene.mesh_count for scene in scenes])

    sources = [pool for scene in scenes for pool in scene.geometries]
    source_meshes = [
        meshes + mesh_offsets[index] for index, scene in enumerate(scenes) for meshes in scene.geometry_meshes
    ]
    order, offsets = group_rows(np.concatenate(pool_remaps), len(pool_indices))
    geometries = []
    for members in np.split(order, offsets[1:])[:-1]:
        scene_order = np.concatenate([source_meshes[member] for member in members]).argsort()
        geometries.append(
            concatenate_geometries([sources[member] for member in members]).select_segments(scene_order)
        )

    return Scene(
        geometries=tuple(geometries),
        mesh_names=tuple(name for scene in scenes for name in scene.mesh_names),
        mesh_geometries=mesh_geometries,
        primitives=PrimitiveTable(
            mesh_offsets=concatenate_offsets([scene.primitives.mesh_offsets for scene in scenes]),
            index_counts=np.concatenate([scene.primitives.index_counts for scene in scenes]),
            materials=_concatenate_references(
                [scene.primitives.materials for scene in scenes], [len(scene.materials) for scene in scenes]
            ),
        ),
        materials=tuple(material for scene in scenes for material in scene.materials),
        nodes=_concatenate_nodes(scenes),
        morphs=MorphTable(
            tuple(name for scene in scenes for name in scene.morphs.names),
            tuple(weight for scene in scenes for weight in scene.morphs.weights),
        ),
        space=scenes[0].space,
        rig=_concatenate_rigs(scenes),
    ).compact_materials()


def merge_pools(scene: Scene) -> Scene:
    """Concatenate the pools that have equal signatures."""
    signatures = {geometry.signature for geometry in scene.geometries}
    return scene if len(signatures) == len(scene.geometries) else concatenate_scenes([scene])


def _select_rows(offsets: Integers, meshes: Integers) -> tuple[Integers, Integers]:
    """Return the rows of `meshes` in a table with the given `offsets`, and their new offsets."""
    counts = offsets[meshes + 1] - offsets[meshes]
    return expand_ranges(offsets[meshes], counts), compute_offsets(counts)


def remap_morph_tracks(rig: Rig, source_rows: list[int]) -> Rig:
    """Return `rig` for a morph table whose row `i` is a copy of row `source_rows[i]`."""
    copies: dict[int, list[int]] = {}
    for row, source_row in enumerate(source_rows):
        copies.setdefault(source_row, []).append(row)
    clips = []
    for clip in rig.clips:
        tracks = (
            replace(track, morph=row) for track in clip.morph_tracks for row in copies.get(track.morph, ())
        )
        clips.append(replace(clip, morph_tracks=tuple(tracks)))
    return replace(rig, clips=tuple(clips))


def _concatenate_references(arrays: Sequence[Integers], row_counts: Sequence[int]) -> Integers:
    """Concatenate references into tables of `row_counts` rows that are also concatenated. -1 is kept."""
    references = np.concatenate(arrays)
    bases = compute_offsets(row_counts)[:-1].repeat([len(array) for array in arrays])
    return np.where(references < 0, -1, references + bases)


def _concatenate_nodes(scenes: Sequence[Scene]) -> NodeTable:
    tables = [scene.nodes for scene in scenes]
    return NodeTable(
        names=tuple(name for table in tables for name in table.names),
        parents=_concatenate_references(
            [table.parents for table in tables], [len(table) for table in tables]
        ),
        world_matrices=np.concatenate([table.world_matrices for table in tables]),
        meshes=_concatenate_references(
            [table.meshes for table in tables], [scene.mesh_count for scene in scenes]
        ),
        hierarchy=concatenate_hierarchies(tables),
    )


def _concatenate_rigs(scenes: Sequence[Scene]) -> Rig | None:
    offsets = compute_offsets([len(scene.morphs.names) for scene in scenes]).tolist()
    rigs = [(scene.rig, offsets[index]) for index, scene in enumerate(scenes) if scene.rig]
    if not rigs:
        return None
    first_rig, clips = merge_visibility(list(_offset_visibility_targets(scenes))), []
    has_hierarchy = any(scene.nodes.hierarchy for scene in scenes)
    node_remaps = list_node_remaps([scene.nodes for scene in scenes]) if has_hierarchy else []
    for index, clip in enumerate(first_rig.clips):
        if has_hierarchy:
            node_tracks = (
                track
                for scene, remap in zip(scenes, node_remaps, strict=True)
                if scene.rig and scene.nodes.hierarchy
                for track in remap_node_tracks(scene.rig.clips[index], remap)
            )
            clip = replace(clip, node_tracks=tuple(node_tracks))
        tracks = (
            replace(track, morph=track.morph + offset)
            for rig, offset in rigs
            for track in rig.clips[index].morph_tracks
        )
        clips.append(replace(clip, morph_tracks=tuple(tracks)))
    return replace(first_rig, clips=tuple(clips))


def _offset_visibility_targets(scenes: Sequence[Scene]) -> Iterator[Rig]:
    mesh_offset = node_offset = 0
    for scene in scenes:
        if scene.rig:
            yield offset_visibility(offset_visibility(scene.rig, "mesh", mesh_offset), "node", node_offset)
        mesh_offset, node_offset = mesh_offset + scene.mesh_count, node_offset + len(scene.nodes)
