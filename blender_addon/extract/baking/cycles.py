"""One Cycles bake, in a temporary scene that is removed afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import bpy
import numpy as np
from mathutils import Matrix

from meshpack.core.diagnostics import MeshpackError
from meshpack.kernels.arrays import Doubles, Floats

from ..arrays import get_attribute_data
from ..materials.inputs import format_slot
from ..mesh.temporary import create_temporary_mesh
from .node_trees import BAKE_UV_NAME, BakeMaterialBuilder, SlotProgram, format_attribute_name
from .patches import Patch, join_patches

_TEMPORARY_NAME = "meshpack bake"


@dataclass(frozen=True, eq=False)
class BakeJob:
    program: SlotProgram
    patch: Patch
    target_uvs: Floats
    """(corner_count, 2) coordinates in the target image."""


@dataclass(frozen=True, eq=False)
class BakeObject:
    """Jobs that are joined into one object. Cycles synchronizes the scene once per object."""

    jobs: Sequence[BakeJob]
    matrix: Doubles | None = None
    """(4, 4), from the space of the patches to world space. None for the identity."""


def bake_objects(objects: Sequence[BakeObject], width: int, height: int) -> Floats:
    """Return (height, width, 4) texels, bottom row first. Alpha is 0 where nothing was baked.

    All jobs must have the same slot.
    """
    temporary_blocks: list[Any] = []
    try:
        target: Any = bpy.data.images.new(
            _TEMPORARY_NAME, width, height, alpha=True, float_buffer=True, is_data=True
        )
        temporary_blocks.append(target)
        target.generated_color = (0, 0, 0, 0)
        scene = _create_scene(temporary_blocks)
        programs = dict.fromkeys(job.program for bake_object in objects for job in bake_object.jobs)
        materials = {
            program: BakeMaterialBuilder(program, temporary_blocks).build_material(target)
            for program in programs
        }
        for bake_object in objects:
            _bake_object(scene, bake_object, materials)
        texels = np.empty((height, width, 4), np.float32)
        target.pixels.foreach_get(texels.ravel())
        return texels
    finally:
        bpy.data.batch_remove(temporary_blocks)


def _create_scene(temporary_blocks: list[Any]) -> Any:
    scene: Any = bpy.data.scenes.new(_TEMPORARY_NAME)
    temporary_blocks.append(scene)
    if not hasattr(scene, "cycles"):
        raise MeshpackError(
            "materials cannot be baked, because the Cycles add-on is disabled",
            "Enable Cycles under Preferences > Add-ons, or use --no-bake-materials",
            code="cycles-disabled",
        )
    assert bpy.context.scene
    scene.frame_current = bpy.context.scene.frame_current
    scene.render.engine = "CYCLES"
    scene.cycles.device, scene.cycles.samples = "CPU", 1
    scene.cycles.use_denoising = scene.cycles.use_adaptive_sampling = False
    return scene


def _bake_object(
    scene: Any, bake_object: BakeObject, materials: dict[SlotProgram, bpy.types.Material]
) -> None:
    jobs = bake_object.jobs
    slot_indices = {
        program: index for index, program in enumerate(dict.fromkeys(job.program for job in jobs))
    }
    sources = {source for program in slot_indices for source in program.dependencies.sources}
    patch = join_patches([job.patch for job in jobs], sorted(sources))
    face_slots = np.repeat(
        [slot_indices[job.program] for job in jobs], [len(job.patch.face_sizes) for job in jobs]
    )
    corner_points, face_sizes = patch.corner_points.astype(np.uint32), patch.face_sizes.astype(np.int32)
    with create_temporary_mesh(patch.positions, corner_points, face_sizes) as mesh:
        # Blender 4.5 bakes a `custom_normal` attribute wrongly.
        mesh.normals_split_custom_set(cast(Any, patch.normals))
        _add_corner_attribute(mesh, BAKE_UV_NAME, np.concatenate([job.target_uvs for job in jobs]))
        for source, values in patch.attributes.items():
            _add_corner_attribute(mesh, format_attribute_name(source), values)
        mesh.uv_layers.active = mesh.uv_layers[BAKE_UV_NAME]
        mesh.uv_layers[BAKE_UV_NAME].active_render = True
        for program in slot_indices:
            mesh.materials.append(materials[program])
        mesh.polygons.foreach_set("material_index", face_slots.astype(np.int32))

        obj = bpy.data.objects.new(_TEMPORARY_NAME, mesh)  # Removing the mesh also removes the object.
        if bake_object.matrix is not None:
            obj.matrix_world = Matrix(bake_object.matrix.tolist())
        scene.collection.objects.link(obj)
        _run_operator(scene, obj, jobs[0].program)


def _add_corner_attribute(mesh: bpy.types.Mesh, name: str, values: Floats) -> None:
    is_uv_map = values.shape[1] == 2
    attribute = mesh.attributes.new(name, "FLOAT2" if is_uv_map else "FLOAT_COLOR", "CORNER")
    get_attribute_data(attribute).foreach_set("vector" if is_uv_map else "color", values.ravel())


def _run_operator(scene: Any, obj: bpy.types.Object, program: SlotProgram) -> None:
    context: Any = bpy.context
    view_layer = scene.view_layers[0]
    view_layer.update()
    selection = {"selected_objects": [obj], "selected_editable_objects": [obj]}
    try:
        with context.temp_override(
            scene=scene, view_layer=view_layer, active_object=obj, object=obj, **selection
        ):
            bpy.ops.object.bake(
                type="NORMAL" if program.outputs_normal else "EMIT",
                margin=0,
                use_clear=False,
                use_selected_to_active=False,
                target="IMAGE_TEXTURES",
                save_mode="INTERNAL",
            )
    except RuntimeError as error:
        raise MeshpackError(
            f"Cycles failed to bake {format_slot(program.slot)}: {str(error).strip()}",
            "Reduce --bake-size, or use --no-bake-materials",
            f"material '{program.surface.material.name}'",
            code="bake-failed",
        ) from error
