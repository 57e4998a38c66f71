"""Reads the scene file that a document's meshes reference."""

import os
from dataclasses import replace
from pathlib import Path

from ...core.diagnostics import Diagnostics, MeshpackError
from ...core.project_files import SCENE_FILE_SUFFIX
from ...model.scene import Scene
from ...model.space import Space
from ..json_document import JsonObject


def read_linked_scene(
    meshes: dict[str, JsonObject],
    scene: Scene,
    spaces: list[Space],
    path: Path,
    diagnostics: Diagnostics,
    dependencies: list[Path],
) -> Scene:
    """Return `scene` with its hierarchy. A document without meshes implies NAME.scene.json."""
    file_names = sorted({fields["scene"] for fields in meshes.values() if "scene" in fields})
    if meshes and not file_names:
        return scene
    if len(file_names) > 1:
        cause = f"the meshes reference more than one scene file: '{file_names[0]}' and '{file_names[1]}'"
        raise MeshpackError(cause, "Export the meshes together", code="multiple-scene-files")
    scene_path = path.parent / file_names[0] if meshes else path.with_suffix(SCENE_FILE_SUFFIX)
    dependencies.append(scene_path)
    if not os.path.lexists(scene_path):
        if not meshes:
            remedy = 'Add a mesh: {"Name": {"vertices": [...], "indices": [...]}}'
            raise MeshpackError("the file contains no meshes", remedy, code="no-meshes")
        cause = f"read the meshes without their nodes: the scene file '{file_names[0]}' does not exist"
        diagnostics.warn(
            cause, "Restore the file, or remove the 'scene' keys", file=path, code="missing-scene-file"
        )
        return scene
    if len(set(spaces)) > 1:
        cause = "meshes that share a scene file have different values of 'space'"
        raise MeshpackError(cause, "Export the meshes together", code="scene-space-mismatch")
    from ..scene_json import read_scene_json

    return read_scene_json(
        scene_path, replace(scene, space=spaces[0]) if spaces else scene, diagnostics, dependencies
    )
