"""Reader for scene files. Validates schemas/scene.schema.json, then what the schema cannot express."""

from dataclasses import replace
from pathlib import Path

from ...core.diagnostics import Diagnostics, MeshpackError, attach_error_path
from ...model.scene import Scene
from ...model.space import Space
from ..json_document import parse_json, read_json_text, require
from ..rig_json import read_rig_json
from ..schema import find_schema_errors
from .clips import add_node_tracks
from .instances import link_instances
from .nodes import deserialize_nodes


def read_scene_json(path: Path, scene: Scene, diagnostics: Diagnostics, dependencies: list[Path]) -> Scene:
    """Return `scene`, the contents of a mesh JSON file, with the hierarchy and the node tracks in `path`."""
    with attach_error_path(path):
        document = parse_json(read_json_text(path))
        if errors := find_schema_errors(document, "scene"):
            raise MeshpackError.from_diagnostics(errors)
        if "space" in document:
            scene = replace(scene, space=_check_space(Space(**document["space"]), scene))
        rig = scene.rig
        if rig is None and "rig" in document:
            dependencies.append(path.parent / document["rig"])
            rig = read_rig_json(dependencies[-1], scene, diagnostics)
        nodes = deserialize_nodes(document, replace(scene, rig=rig))
        return replace(
            scene,
            nodes=link_instances(nodes, scene, path, diagnostics),
            rig=add_node_tracks(rig, document, len(nodes)),
        )


def _check_space(space: Space, scene: Scene) -> Space:
    cause = f"up ({space.up}) and forward ({space.forward}) are parallel"
    require(
        space.has_three_axes, ("space",), cause, "Set up and forward to different axes", code="parallel-axes"
    )
    cause = f"the space differs from that of the meshes, {scene.space.serialize()}"
    is_valid = space == scene.space or not scene.mesh_count
    require(is_valid, ("space",), cause, "Export both files together", code="scene-space-mismatch")
    return replace(space, scale=float(space.scale))
