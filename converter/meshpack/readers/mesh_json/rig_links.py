"""Reads the rig file that a document's meshes reference, and validates their joint indices against it."""

from pathlib import Path

from ...core.diagnostics import Diagnostics, MeshpackError
from ...kernels.segments import find_segment
from ...model.animation import Rig
from ...model.scene import Scene
from ..json_document import JsonObject, format_json_path


def read_linked_rig(
    meshes: dict[str, JsonObject],
    scene: Scene,
    directory: Path,
    diagnostics: Diagnostics,
    dependencies: list[Path],
) -> Rig | None:
    """Return None if no mesh has a "rig" member. Its path is relative to `directory`."""
    file_names = sorted({fields["rig"] for fields in meshes.values() if "rig" in fields})
    if not file_names:
        return None
    if len(file_names) > 1:
        cause = f"the meshes reference more than one rig: '{file_names[0]}' and '{file_names[1]}'"
        raise MeshpackError(cause, "Export the meshes together", code="multiple-rigs")
    from ..rig_json import read_rig_json

    rig_path = directory / file_names[0]
    dependencies.append(rig_path)
    rig = read_rig_json(rig_path, scene, diagnostics)
    _validate_joint_indices(scene, len(rig.skeleton.names), rig_path)
    return rig


def _validate_joint_indices(scene: Scene, joint_count: int, rig_path: Path) -> None:
    for geometry, meshes in zip(scene.geometries, scene.geometry_meshes, strict=True):
        for name in ("joints", "joints1"):
            joints = geometry.attributes.get(name)
            if joints is None or joints.max() < joint_count:
                continue
            vertex = int(joints.argmax()) // joints.shape[1]
            segment = find_segment(geometry.vertex_offsets, vertex)
            vertex -= int(geometry.vertex_offsets[segment])
            raise MeshpackError(
                f"joint index {joints.max():.0f} is out of range: {rig_path.name} has {joint_count} joints",
                "Export the meshes and the rig together",
                format_json_path((scene.mesh_names[meshes[segment]], "vertices", vertex, name)),
                code="joint-out-of-range",
            )
