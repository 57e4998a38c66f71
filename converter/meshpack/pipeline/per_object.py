"""`--per-object`: one self-contained scene and one file name per mesh."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..kernels.arrays import Integers
from ..kernels.segments import group_rows
from ..model.scene import Scene
from ..transforms.select import select_meshes
from ..transforms.select_nodes import select_nodes

_MAX_NAME_BYTES = 100


def get_per_object_paths(path: Path, mesh_names: Sequence[str]) -> list[Path]:
    """Return 'level_Door.json' for 'level.json' and 'Door'. Names are portable, and unique ignoring case."""
    name_counts: dict[str, int] = {}
    paths = []
    for mesh_name in mesh_names:
        encoded = unicodedata.normalize("NFC", mesh_name).encode(errors="replace")
        truncated = encoded[:_MAX_NAME_BYTES].decode(errors="ignore")
        # A name that ends in '.rig' or '.scene' would collide with another mesh's sidecar file.
        name = re.sub(r"(?i)[^\w.-]+|\.(?=(?:rig|scene)$)", "_", truncated)
        count = name_counts[name.casefold()] = name_counts.get(name.casefold(), 0) + 1
        counter_suffix = f"~{count}" if count > 1 else ""  # No sanitized name contains '~'.
        paths.append(path.with_name(f"{path.stem}_{name}{counter_suffix}{path.suffix}"))
    return paths


def split_scene(scene: Scene) -> Iterator[Scene]:
    """Yield one scene per mesh. An animated mesh gets the whole skeleton and every clip.

    With a hierarchy, a scene has the nodes that `_group_nodes` assigns to its mesh, and those they need.
    """
    node_groups = _group_nodes(scene) if scene.nodes.hierarchy else None
    static_scene = replace(scene, rig=None)
    keyed_meshes = _find_meshes_with_visibility(scene)
    for mesh, pool in enumerate(scene.mesh_geometries):
        geometry = scene.geometries[pool]
        is_animated = "joints" in geometry.attributes or bool(geometry.morph_deltas) or mesh in keyed_meshes
        if node_groups is None:
            yield select_meshes(scene if is_animated else static_scene, np.array([mesh]))
        else:
            yield _select_group(select_meshes(scene, np.array([mesh])), node_groups[mesh + 1], is_animated)


def select_remaining_nodes(scene: Scene) -> Scene | None:
    """Return a scene without meshes, of the nodes that belong to no mesh; None if there are none."""
    if not scene.nodes.hierarchy or not len(nodes := _group_nodes(scene)[0]):
        return None
    return _select_group(select_meshes(scene, np.empty(0, np.intp)), nodes, is_animated=False)


def _find_meshes_with_visibility(scene: Scene) -> set[int]:
    if scene.rig is None:
        return set()
    nodes = list(scene.rig.list_visibility_targets("node"))
    return scene.rig.list_visibility_targets("mesh").union(scene.nodes.meshes[nodes].tolist())


def _group_nodes(scene: Scene) -> list[Integers]:
    """Group the nodes by their mesh, or else that of the nearest ancestor. Group 0 has those with neither."""
    owners = scene.nodes.resolve_meshes(scene.mesh_names).tolist()
    for node, parent in enumerate(scene.nodes.parents.tolist()):
        if owners[node] < 0 <= parent:
            owners[node] = owners[parent]
    nodes, offsets = group_rows(np.array(owners, np.intp) + 1, scene.mesh_count + 1)
    return np.split(nodes, offsets[1:-1])


def _select_group(scene: Scene, nodes: Integers, is_animated: bool) -> Scene:
    """The rig is kept if the mesh `is_animated`, or if it moves or hides one of the selected nodes."""
    scene = select_nodes(scene, nodes.tolist())
    has_tracks = scene.rig and (
        any(clip.node_tracks for clip in scene.rig.clips) or scene.rig.list_visibility_targets("node")
    )
    has_attachments = scene.nodes.hierarchy and scene.nodes.hierarchy.attachments
    return scene if is_animated or has_tracks or has_attachments else replace(scene, rig=None)
