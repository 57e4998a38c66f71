"""`meshpack pack` against gltfpack and assimp: time, peak memory and vertex cache efficiency."""

import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import meshpack
from meshpack.analysis.vertex_cache import count_cache_misses

from .harness import (
    MESHPACK,
    Case,
    Measurement,
    Workspace,
    create_process_timer,
    measure_peak_megabytes,
    run_command,
)
from .scene_files import ensure_glb, ensure_json, ensure_obj

SCENES = ("smooth", "flat", "many", "tiny", "soup", "cad")
JSON_GLTFPACK_TARGETS = {"smooth": 1.3, "flat": 1, "many": 0.8, "tiny": 1}
OBJ_GLTFPACK_TARGETS = {"smooth": 0.8}
GLB_GLTFPACK_TARGETS = {"smooth": 1}
JSON_ASSIMP_TARGETS = {"smooth": 2.5}
OBJ_ASSIMP_TARGETS = {"smooth": 1.5}
MAX_RELATIVE_ACMR = 1.03

InputProvider = Callable[[Workspace, str], Path]
"""A function of scene_files.py: returns the path of a scene in one file format."""


def list_cases() -> Iterator[Case]:
    for scene in SCENES:
        for job, ensure_input, gltfpack_targets, assimp_targets in (
            ("`pack` JSON", ensure_json, JSON_GLTFPACK_TARGETS, JSON_ASSIMP_TARGETS),
            ("`pack` OBJ", ensure_obj, OBJ_GLTFPACK_TARGETS, OBJ_ASSIMP_TARGETS),
        ):
            yield Case(
                job,
                scene,
                "gltfpack",
                partial(_compare_with_gltfpack, ensure_input),
                gltfpack_targets.get(scene),
            )
            yield Case(
                job, scene, "assimp", partial(_compare_with_assimp, ensure_input), assimp_targets.get(scene)
            )
    for scene in ("smooth", "flat", "many", "tiny"):
        target = GLB_GLTFPACK_TARGETS.get(scene)
        yield Case("`pack` .glb", scene, "gltfpack", _compare_glb_with_gltfpack, target)
    for scene in ("smooth", "flat", "many"):
        yield Case("Peak memory of `pack` JSON", scene, "3 x input + 100 MB", _compare_peak_memory, 1, "MB")
        yield Case("Vertex cache misses", scene, "gltfpack", _compare_acmr, 1 / MAX_RELATIVE_ACMR, "ACMR")
    for scene in ("smooth", "many"):
        yield Case("`pack --preset release` .glb", scene, "gltfpack -cc", _compare_release_preset)
    yield Case("`pack --lods 3` JSON", "smooth", "gltfpack -si, three runs", _compare_lods, 1.5)
    yield Case("`pack` JSON", "cube", "`import numpy`", _compare_startup, 0.5)


def build_pack_command(workspace: Workspace, input_path: Path, *flags: str) -> tuple[object, ...]:
    return MESHPACK, "pack", input_path, "-o", workspace.get_output_path("meshpack.mpk"), *flags


def _build_gltfpack_command(workspace: Workspace, input_path: Path) -> tuple[object, ...]:
    return "gltfpack", "-noq", "-kn", "-i", input_path, "-o", workspace.get_output_path("packed.glb")


def _compare_with_gltfpack(ensure_input: InputProvider, workspace: Workspace, scene: str) -> Measurement:
    # gltfpack 0.18 merges the objects of an OBJ file, but keeps those of a .glb file, as meshpack does.
    peer_input_path = (ensure_glb if scene == "tiny" else ensure_obj)(workspace, scene)
    return workspace.compare_timers(
        create_process_timer(*build_pack_command(workspace, ensure_input(workspace, scene))),
        create_process_timer(*_build_gltfpack_command(workspace, peer_input_path)),
    )


def _compare_glb_with_gltfpack(workspace: Workspace, scene: str) -> Measurement:
    input_path = ensure_glb(workspace, scene)
    return workspace.compare_timers(
        create_process_timer(*build_pack_command(workspace, input_path)),
        create_process_timer(*_build_gltfpack_command(workspace, input_path)),
    )


def _compare_release_preset(workspace: Workspace, scene: str) -> Measurement:
    input_path, output_path = ensure_glb(workspace, scene), workspace.get_output_path("packed.glb")
    return workspace.compare_timers(
        create_process_timer(*build_pack_command(workspace, input_path, "--preset", "release")),
        create_process_timer("gltfpack", "-cc", "-kn", "-i", input_path, "-o", output_path),
    )


def _compare_lods(workspace: Workspace, scene: str) -> Measurement:
    """meshpack also measures the error of each level, which gltfpack does not."""
    command = _build_gltfpack_command(workspace, ensure_obj(workspace, scene))
    timers = [create_process_timer(*command, "-si", 0.5**level) for level in (1, 2, 3)]
    return workspace.compare_timers(
        create_process_timer(*build_pack_command(workspace, ensure_json(workspace, scene), "--lods", "3")),
        lambda: sum(timer() for timer in timers),
    )


def _compare_with_assimp(ensure_input: InputProvider, workspace: Workspace, scene: str) -> Measurement:
    if scene != "smooth":  # assimp takes minutes on scenes with many objects.
        workspace = workspace.limit_repeats(1)
    obj_path, output_path = ensure_obj(workspace, scene), workspace.get_output_path("peer.glb")
    return workspace.compare_timers(
        create_process_timer(*build_pack_command(workspace, ensure_input(workspace, scene))),
        create_process_timer("assimp", "export", obj_path, output_path, "-jiv", "-icl", "-tri"),
    )


def _compare_peak_memory(workspace: Workspace, scene: str) -> Measurement:
    input_path = ensure_json(workspace, scene)
    return Measurement(
        meshpack=measure_peak_megabytes(build_pack_command(workspace, input_path)),
        peer=3 * input_path.stat().st_size / 1e6 + 100,
    )


def _compare_startup(workspace: Workspace, scene: str) -> Measurement:
    """Six times the repeats, because short runs have a high variance."""
    return Workspace(workspace.directory, 6 * workspace.repeat_count).compare_timers(
        create_process_timer(*build_pack_command(workspace, ensure_json(workspace, scene))),
        create_process_timer(sys.executable, "-c", "import numpy"),
    )


def _compare_acmr(workspace: Workspace, scene: str) -> Measurement:
    """Without UVs: gltfpack removes UVs that no texture uses, which merges the vertices of UV seams."""
    run_command(*build_pack_command(workspace, ensure_json(workspace, scene), "--layout", "position,normal"))
    run_command(*_build_gltfpack_command(workspace, ensure_obj(workspace, scene)))
    meshes = meshpack.load(workspace.get_output_path("meshpack.mpk")).meshes
    return Measurement(
        meshpack=_compute_acmr([mesh.indices for mesh in meshes]),
        peer=_compute_acmr(_read_glb_index_lists(workspace.get_output_path("packed.glb"))),
    )


def _read_glb_index_lists(path: Path) -> list[np.ndarray]:
    data = path.read_bytes()
    json_end = 20 + int.from_bytes(data[12:16], "little")
    document = json.loads(data[20:json_end])
    index_lists = []
    for mesh in document["meshes"]:
        for primitive in mesh["primitives"]:
            accessor = document["accessors"][primitive["indices"]]
            buffer_view = document["bufferViews"][accessor["bufferView"]]
            offset = json_end + 8 + buffer_view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
            dtype = {5121: "u1", 5123: "u2", 5125: "u4"}[accessor["componentType"]]
            index_lists.append(np.frombuffer(data, dtype, accessor["count"], offset))
    return index_lists


def _compute_acmr(index_lists: list[np.ndarray]) -> float:
    """Return the average cache miss ratio: transformed vertices per triangle."""
    return 3 * sum(map(count_cache_misses, index_lists)) / sum(map(len, index_lists))
