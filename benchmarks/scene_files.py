"""The benchmark scenes in every input format, generated on first use."""

import sys
from collections.abc import Mapping
from pathlib import Path

from .harness import CORPUS_DIRECTORY, MESHPACK, PROJECT_ROOT, Workspace, create_operator_timer, run_command

CORPUS_SCENES = ("platformer", "race_track")
_GODOT_SCENES = ("zdm2", "godot_ball")
OBJ_PROPERTIES = {"export_triangulated_mesh": True, "export_materials": False}
GLTF_PROPERTIES = {
    "export_format": "GLB",
    "export_image_format": "NONE",
    "export_animations": False,
    "export_apply": True,
    "export_skins": False,
    "export_morph": False,
}
"""Modifiers applied, no skins or morph targets: the same triangles as meshpack's default export."""


def ensure_blend(workspace: Workspace, scene: str) -> Path:
    """`scene` is 'rocket', or in `CORPUS_SCENES`, `_GODOT_SCENES` or `generate_scene.GENERATORS`."""
    if scene == "rocket":
        return PROJECT_ROOT / "examples" / "rocket.blend"
    if scene in CORPUS_SCENES:
        return CORPUS_DIRECTORY / "blend" / "armory-templates" / f"{scene}.blend"
    if scene in _GODOT_SCENES:
        return CORPUS_DIRECTORY / "blend" / "godot-demo-projects" / f"{scene}.blend"
    return workspace.ensure_input(
        f"{scene}.blend",
        lambda path: run_command(sys.executable, "-m", "benchmarks.generate_scene", scene, path),
    )


def ensure_json(workspace: Workspace, scene: str) -> Path:
    return workspace.ensure_input(
        f"{scene}.json",
        lambda path: run_command(MESHPACK, "export", ensure_blend(workspace, scene), "-o", path),
    )


def ensure_mpk(workspace: Workspace, scene: str) -> Path:
    return workspace.ensure_input(
        f"{scene}.mpk", lambda path: run_command(MESHPACK, "pack", ensure_json(workspace, scene), "-o", path)
    )


def ensure_obj(workspace: Workspace, scene: str) -> Path:
    return _ensure_blender_export(workspace, scene, ".obj", "wm.obj_export", OBJ_PROPERTIES)


def ensure_glb(workspace: Workspace, scene: str) -> Path:
    return _ensure_blender_export(workspace, scene, ".glb", "export_scene.gltf", GLTF_PROPERTIES)


def _ensure_blender_export(
    workspace: Workspace, scene: str, extension: str, operator_name: str, properties: Mapping[str, object]
) -> Path:
    def export_scene(path: Path) -> None:
        create_operator_timer(ensure_blend(workspace, scene), operator_name, filepath=path, **properties)()

    return workspace.ensure_input(scene + extension, export_scene)
