"""Each mesh in a document declares its coordinate space, whereas a scene has only one."""

from dataclasses import replace

import numpy as np

from ...core.diagnostics import Diagnostic
from ...model.scene import Scene
from ...model.space import BLENDER, Space
from ...transforms.convert_space import convert_space
from ...transforms.select import concatenate_scenes, select_meshes
from ..json_document import JsonObject, create_diagnostic


def deserialize_spaces(meshes: dict[str, JsonObject], errors: list[Diagnostic]) -> list[Space]:
    """Return the space of each mesh. Appends diagnostics to `errors`."""
    spaces: list[Space] = []
    previous_fields: JsonObject = {}
    space = BLENDER
    for name, mesh in meshes.items():
        if (fields := mesh.get("space", {})) != previous_fields:
            previous_fields, space = fields, _deserialize_space(fields)
            if not space.has_three_axes:
                cause = f"up ({space.up}) and forward ({space.forward}) are parallel"
                remedy = "Set up and forward to different axes"
                errors.append(create_diagnostic((name, "space"), cause, remedy, code="parallel-axes"))
        spaces.append(space)
    if len(set(spaces)) > 1 and any("rig" in mesh for mesh in meshes.values()):
        cause = "meshes that share a rig have different values of 'space'"
        errors.append(Diagnostic(cause, "Export the meshes together", code="rig-space-mismatch"))
    return spaces


def unify_spaces(scene: Scene, mesh_spaces: list[Space]) -> Scene:
    """Convert every mesh from its element of `mesh_spaces` to the space of the first mesh."""
    if len(set(mesh_spaces)) == 1:
        return replace(scene, space=mesh_spaces[0])
    meshes_by_space: dict[Space, list[int]] = {}
    for mesh, space in enumerate(mesh_spaces):
        meshes_by_space.setdefault(space, []).append(mesh)
    scenes = [
        convert_space(
            replace(_remove_unused_nodes(select_meshes(scene, np.array(meshes))), space=space), mesh_spaces[0]
        )
        for space, meshes in meshes_by_space.items()
    ]
    return select_meshes(concatenate_scenes(scenes), np.concatenate(list(meshes_by_space.values())).argsort())


def _remove_unused_nodes(scene: Scene) -> Scene:
    nodes = scene.nodes
    used = np.flatnonzero(nodes.meshes >= 0)
    names = [nodes.names[node] for node in used.tolist()]
    return replace(scene, nodes=nodes.from_instances(names, nodes.world_matrices[used], nodes.meshes[used]))


def _deserialize_space(fields: JsonObject) -> Space:
    return Space(
        up=fields.get("up", BLENDER.up),
        forward=fields.get("forward", BLENDER.forward),
        handedness=fields.get("handedness", BLENDER.handedness),
        winding=fields.get("winding", BLENDER.winding),
        uv_origin=fields.get("uv_origin", BLENDER.uv_origin),
        scale=float(fields.get("scale", BLENDER.scale)),
    )
