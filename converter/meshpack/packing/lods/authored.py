"""Authored levels: objects named NAME_LOD1, NAME_LOD2 beside an object named NAME or NAME_LOD0.

They are merged into the mesh of level 0 as further primitives, so that every pass treats all levels equally,
and are separated again once the buffers are built.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from ...core.diagnostics import Diagnostics
from ...kernels.arrays import Doubles
from ...kernels.matrices import transform_bounds
from ...kernels.segments import compute_offsets
from ...model.geometry import Geometry, MorphDeltas, concatenate_geometries
from ...model.material import Material
from ...model.nodes import NO_NODES
from ...model.packed import Packed
from ...model.scene import PrimitiveTable, Scene
from ...transforms.bake import transform_meshes
from ...transforms.select import merge_pools, select_meshes
from .draw_lists import IndexedDraws

_LEVEL_NAME = re.compile(r"(.+)_LOD([0-9]{1,3})(\.[0-9]+)?", re.IGNORECASE | re.DOTALL)
_MIN_RELATIVE_SEPARATION = 0.01
"""A level is beside its mesh if their boxes are this fraction of the mesh's diagonal apart."""


@dataclass(frozen=True)
class _LevelMaterial(Material):
    """Marks the primitives of an authored level while they are in the mesh of level 0."""

    level: int = 0


@dataclass(frozen=True, eq=False)
class _SceneObject:
    name: str
    mesh: int
    node: int
    """-1 for a mesh in world space."""
    matrix: Doubles


@dataclass(frozen=True, eq=False)
class _AuthoredLevel:
    source: _SceneObject
    base: _SceneObject


def merge_authored_levels(scene: Scene, diagnostics: Diagnostics) -> Scene:
    """Append authored levels to their meshes, and remove their objects. All meshes have equal attributes."""
    chains, merged_objects = _find_authored_levels(scene, diagnostics)
    if not chains:
        return scene
    levels = [level for chain in chains.values() for level in chain]
    sources = np.array([level.source.mesh for level in levels])
    copies = select_meshes(
        replace(scene, nodes=NO_NODES, rig=None), sources, [str(index) for index in range(len(levels))]
    )
    bounds = scene.compute_mesh_bounds()
    copies = transform_meshes(
        copies, np.array([_align_level(level, bounds, diagnostics) for level in levels])
    )

    geometries, mesh_geometries = list(scene.geometries), scene.mesh_geometries.copy()
    materials, primitives = list(scene.materials), scene.primitives
    added_meshes, added_counts, copy_index = list[int](), list[int](), 0
    for mesh, chain in chains.items():
        morph_names = [morph.name for morph in scene.meshes[mesh].morphs]
        segments = [_extract_geometry(scene, mesh, morph_names)]
        for level_index in range(1, len(chain) + 1):
            segments.append(_extract_geometry(copies, copy_index, morph_names))
            for submesh in copies.meshes[copy_index].submeshes:
                added_meshes.append(mesh)
                added_counts.append(submesh.index_count)
                materials.append(_LevelMaterial(**_get_fields(submesh.material), level=level_index))
            copy_index += 1
        mesh_geometries[mesh] = len(geometries)
        geometries.append(_join_segments(concatenate_geometries(segments)))
    for pool, meshes in enumerate(scene.geometry_meshes):
        geometries[pool] = geometries[pool].select_segments(np.flatnonzero(mesh_geometries[meshes] == pool))

    owners = np.append(primitives.meshes, added_meshes)
    order = owners.argsort(kind="stable")
    primitives = PrimitiveTable(
        compute_offsets(np.bincount(owners)),
        np.append(primitives.index_counts, added_counts)[order],
        np.append(primitives.materials, np.arange(len(scene.materials), len(materials)))[order],
    )
    node_meshes = scene.nodes.meshes.copy()
    node_meshes[[merged.node for merged in merged_objects if merged.node >= 0]] = -1
    is_kept = np.ones(scene.mesh_count, np.bool_)
    is_kept[[merged.mesh for merged in merged_objects]] = False
    is_kept[node_meshes[node_meshes >= 0]] = True
    scene = replace(
        scene,
        geometries=tuple(geometries),
        mesh_geometries=mesh_geometries,
        primitives=primitives,
        materials=tuple(materials),
        nodes=replace(scene.nodes, meshes=node_meshes),
    )
    return merge_pools(select_meshes(scene, np.flatnonzero(is_kept)))


def separate_authored_draws(packed: Packed) -> tuple[Packed, list[IndexedDraws]]:
    """Return level 0, and the draws of each authored level in mesh order."""
    levels = np.array([getattr(material, "level", 0) for material in packed.materials], np.intp)
    if not levels.any():
        return packed, []
    unique: dict[Material, int] = {}
    remap = [
        unique.setdefault(Material(**_get_fields(material)), len(unique)) for material in packed.materials
    ]
    records = packed.draw_records.copy()
    draw_materials, material_remap = records["material"], np.array(remap)
    draw_levels = levels[draw_materials]
    records["material"] = material_remap[draw_materials]
    draws = IndexedDraws.from_buffer(records, packed.indices)
    # Level 0 keeps its indices in mesh order, and its records in render pass order.
    rows = np.flatnonzero(draw_levels == 0)
    order = records["first_index"][rows].argsort()
    base_records, indices = draws.select_draws(rows[order]).build_buffer(packed.indices.dtype)
    order_by_mesh = records["first_index"].argsort()
    return replace(
        packed, draw_records=base_records[order.argsort()], indices=indices, materials=tuple(unique)
    ), [
        draws.select_draws(order_by_mesh[draw_levels[order_by_mesh] == level])
        for level in range(1, draw_levels.max() + 1)
    ]


def _list_objects(scene: Scene) -> dict[str, _SceneObject]:
    nodes = scene.nodes
    objects = {
        scene.mesh_names[mesh]: _SceneObject(scene.mesh_names[mesh], mesh, -1, np.eye(4))
        for mesh in np.flatnonzero(np.diff(scene.mesh_nodes[1]) == 0).tolist()
    }
    for node in scene.mesh_nodes[0].tolist():
        name = nodes.names[node]
        objects[name] = _SceneObject(name, int(nodes.meshes[node]), node, nodes.world_matrices[node])
    return objects


def _parse_level_name(name: str) -> tuple[str, int]:
    """Return ('Tree.001', 2) for 'Tree_LOD2.001', and ('Tree', 0) for 'Tree'."""
    match = _LEVEL_NAME.fullmatch(name)
    return (match[1] + (match[3] or ""), int(match[2])) if match else (name, 0)


def _find_authored_levels(
    scene: Scene, diagnostics: Diagnostics
) -> tuple[dict[int, list[_AuthoredLevel]], list[_SceneObject]]:
    """Return the levels of each mesh in ascending order, and every object that is a level."""
    objects, merged_objects = _list_objects(scene), []
    parsed_names = {name: _parse_level_name(name) for name in objects}
    bases = {name: objects[name] for name, (stem, _) in parsed_names.items() if stem == name}
    bases |= {
        stem: objects[name] for name, (stem, level) in parsed_names.items() if stem != name and not level
    }
    levels: dict[int, dict[int, _AuthoredLevel]] = defaultdict(dict)
    for name, (stem, level_index) in parsed_names.items():
        if not level_index:
            continue
        source, base = objects[name], bases.get(stem)
        if base is None:
            cause = f"not used as a level: no mesh is named '{stem}', with or without _LOD0"
            diagnostics.warn(cause, "Rename the object, or export its level 0", name, code="lod-without-base")
            continue
        merged_objects.append(source)
        level = levels[base.mesh].setdefault(level_index, _AuthoredLevel(source, base))
        if level.source.mesh != source.mesh:
            cause = f"omitted: the mesh of '{base.name}' already has the level '{level.source.name}'"
            diagnostics.warn(cause, "Make the levels share a mesh too", name, code="lod-conflict")
    chains = {mesh: [chain[level] for level in sorted(chain)] for mesh, chain in levels.items()}
    return chains, merged_objects


def _align_level(level: _AuthoredLevel, bounds: Doubles, diagnostics: Diagnostics) -> Doubles:
    """Return the matrix from the level's mesh space to that of level 0."""
    matrix: Doubles = np.eye(4)
    if (level.base.matrix != level.source.matrix).any() and np.linalg.det(level.base.matrix):
        matrix = np.linalg.solve(level.base.matrix, level.source.matrix)
        matrix[3] = 0, 0, 0, 1
    base_box = bounds[:, level.base.mesh]
    box = transform_bounds(bounds[:, [level.source.mesh]], matrix[None])[:, 0]
    separation = np.maximum(box[0] - base_box[1], base_box[0] - box[1]).max()
    if separation > _MIN_RELATIVE_SEPARATION * np.linalg.norm(base_box[1] - base_box[0]):
        matrix[:3, 3] += base_box.mean(axis=0) - box.mean(axis=0)
        diagnostics.notes.append(
            f"{level.source.name}: centered on '{level.base.name}', which it does not overlap"
        )
    return matrix


def _extract_geometry(scene: Scene, mesh: int, morph_names: list[str]) -> Geometry:
    """Return a pool of one mesh with the morph targets `morph_names`. A missing one has zero deltas."""
    geometry = scene.geometries[int(scene.mesh_geometries[mesh])].select_segments(scene.mesh_segments[[mesh]])
    names = scene.morphs.names[scene.morph_offsets[mesh] : scene.morph_offsets[mesh + 1]]
    if list(names) == morph_names:
        return geometry
    deltas = dict(zip(names, geometry.morph_deltas, strict=True))
    zeros = np.zeros((geometry.vertex_count, 3), np.float32)
    return replace(
        geometry, morph_deltas=tuple(deltas.get(name, MorphDeltas(zeros, zeros)) for name in morph_names)
    )


def _join_segments(geometry: Geometry) -> Geometry:
    return replace(
        geometry,
        indices=geometry.compute_absolute_indices(),
        vertex_offsets=geometry.vertex_offsets[[0, -1]],
        index_offsets=geometry.index_offsets[[0, -1]],
        is_welded=False,
    )


def _get_fields(material: Material) -> dict[str, Any]:
    return {field.name: getattr(material, field.name) for field in fields(Material)}
