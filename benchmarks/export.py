"""The export operator against Blender's OBJ and glTF exporters."""

from collections.abc import Iterator, Mapping
from functools import partial

from .harness import Case, Measurement, Timer, Workspace, create_operator_timer, create_process_timer
from .scene_files import GLTF_PROPERTIES, OBJ_PROPERTIES, ensure_blend

SCENES = ("smooth", "flat", "many", "tiny", "platformer", "race_track", "soup", "cad", "materials")
JSON_TARGETS = {"smooth": 4, "flat": 1.5, "many": 2, "tiny": 1.2}
MPK_TARGETS = {"smooth": 4, "flat": 3, "many": 12, "platformer": 2.5, "race_track": 2.5}
UNOPTIMIZED_MPK_TARGETS = {"smooth": 3, "flat": 2, "many": 6, "platformer": 2, "race_track": 2}

_GLTF = "glTF exporter"
_UNCORRECTED_ANIMATION = {"animation": True, "deform_tolerance": 0}
"""No peer computes corrective morph targets, and a tolerance of 0 disables them."""
_GLTF_ANIMATION = {"export_animations": True, "export_skins": True, "export_morph": True}


def list_cases() -> Iterator[Case]:
    unoptimized = partial(_compare_with_gltf, ".mpk", {"optimize": False}, {})
    for scene in SCENES:
        yield Case("Operator to JSON", scene, "OBJ exporter", _compare_with_obj, JSON_TARGETS.get(scene))
        yield Case(
            "Operator to .mpk", scene, f"{_GLTF}, gltfpack", _compare_with_gltfpack, MPK_TARGETS.get(scene)
        )
        yield Case(
            "Operator to .mpk, `optimize` off", scene, _GLTF, unoptimized, UNOPTIMIZED_MPK_TARGETS.get(scene)
        )

    options = {"optimize": False, "layout": "position,normal,tangent,uv"}
    measure = partial(_compare_with_gltf, ".mpk", options, {"export_tangents": True})
    yield Case("Operator to .mpk, `optimize` off, tangents", "smooth", _GLTF, measure)

    for format_name, extension in (("JSON", ".json"), (".mpk", ".mpk")):
        job = f"Operator to {format_name}, `animation`"
        measure = partial(_compare_with_gltf, extension, _UNCORRECTED_ANIMATION, _GLTF_ANIMATION)
        yield Case(f"{job}, no correctives", "platformer", _GLTF, measure, 2)
        measure = partial(_compare_with_gltf, extension, {"animation": True}, _GLTF_ANIMATION)
        yield Case(job, "platformer", _GLTF, measure)
        measure = partial(_compare_instanced_with_gltf, extension)
        yield Case(f"Operator to {format_name}, `INSTANCE`", "scatter", _GLTF, measure, 2)

    measure = partial(_compare_clips_with_gltf, _UNCORRECTED_ANIMATION, {"export_def_bones": True})
    yield Case(
        "Operator to .mpk, `animation`, no correctives", "rigify", f"{_GLTF}, deform bones", measure, 2
    )
    yield Case("Operator to .mpk, `animation`", "rigify", "meshpack, no correctives", _compare_correctives)
    options = {"animation": True, "transforms": "HIERARCHY"}
    scene_mode = {"export_animation_mode": "SCENE", "export_anim_scene_split_object": False}
    measure = partial(_compare_clips_with_gltf, options, scene_mode)
    yield Case("Operator to .mpk, `animation`, `HIERARCHY`", "rocks", f"{_GLTF}, scene mode", measure)


def create_export_timer(workspace: Workspace, scene: str, extension: str, **options: object) -> Timer:
    """Baking is off, because no peer bakes materials."""
    output_path = workspace.get_output_path(f"meshpack{extension}")
    return create_operator_timer(
        ensure_blend(workspace, scene),
        "export_scene.meshpack",
        filepath=output_path,
        bake_materials=False,
        **options,
    )


def _create_gltf_timer(workspace: Workspace, scene: str, **properties: object) -> Timer:
    return create_operator_timer(
        ensure_blend(workspace, scene),
        "export_scene.gltf",
        filepath=workspace.get_output_path("peer.glb"),
        **{**GLTF_PROPERTIES, **properties},
    )


def _compare_with_obj(workspace: Workspace, scene: str) -> Measurement:
    output_path = workspace.get_output_path("peer.obj")
    return workspace.compare_timers(
        create_export_timer(workspace, scene, ".json"),
        create_operator_timer(
            ensure_blend(workspace, scene), "wm.obj_export", filepath=output_path, **OBJ_PROPERTIES
        ),
    )


def _compare_with_gltf(
    extension: str,
    options: Mapping[str, object],
    gltf_properties: Mapping[str, object],
    workspace: Workspace,
    scene: str,
) -> Measurement:
    return workspace.compare_timers(
        create_export_timer(workspace, scene, extension, **options),
        _create_gltf_timer(workspace, scene, **gltf_properties),
    )


def _compare_clips_with_gltf(
    options: Mapping[str, object], gltf_properties: Mapping[str, object], workspace: Workspace, scene: str
) -> Measurement:
    """One timed run, because the glTF exporter takes up to a minute."""
    return _compare_with_gltf(
        ".mpk", options, {**_GLTF_ANIMATION, **gltf_properties}, workspace.limit_repeats(1), scene
    )


def _compare_correctives(workspace: Workspace, scene: str) -> Measurement:
    workspace = workspace.limit_repeats(1)
    return workspace.compare_timers(
        create_export_timer(workspace, scene, ".mpk", animation=True),
        create_export_timer(workspace, scene, ".mpk", animation=True, deform_tolerance=0),
    )


def _compare_instanced_with_gltf(extension: str, workspace: Workspace, scene: str) -> Measurement:
    """One timed run, because the glTF exporter takes minutes on 100,000 instances."""
    return _compare_with_gltf(
        extension, {"transforms": "INSTANCE"}, {"export_gn_mesh": True}, workspace.limit_repeats(1), scene
    )


def _compare_with_gltfpack(workspace: Workspace, scene: str) -> Measurement:
    time_gltf = _create_gltf_timer(workspace, scene)
    glb_path, packed_path = workspace.get_output_path("peer.glb"), workspace.get_output_path("packed.glb")
    time_gltfpack = create_process_timer("gltfpack", "-noq", "-kn", "-i", glb_path, "-o", packed_path)
    return workspace.compare_timers(
        create_export_timer(workspace, scene, ".mpk"), lambda: time_gltf() + time_gltfpack()
    )
