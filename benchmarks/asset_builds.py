"""Directory builds: many small OBJ files, a no-op rebuild, and .blend files."""

import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from .harness import MESHPACK, Case, Measurement, Timer, Workspace, create_process_timer, run_command

OBJ_FILE_COUNT = 500
BLEND_FILE_COUNT = 20
JOB_COUNT = 2
_RING_COUNT, _SIDE_COUNT = 25, 20
_SAVE_SPHERES_SCRIPT = """
import sys, bpy
for index in range(int(sys.argv[2])):
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.mesh.primitive_uv_sphere_add(radius=1 + index / 10)
    bpy.ops.wm.save_as_mainfile(filepath=f"{sys.argv[1]}/sphere{index}.blend")
"""


def list_cases() -> Iterator[Case]:
    for scene, peer, command, min_ratio in (
        ("props", "`assimp export`", "assimp export {} OUT/{}.glb -jiv -icl -tri", 2),
        ("props", "`gltfpack -noq`", "gltfpack -noq -i {} -o OUT/{}.glb", None),
        ("spheres", "`meshpack pack`", f"{shlex.quote(str(MESHPACK))} pack {{}} -o OUT/{{}}.mpk", None),
    ):
        measure = partial(_compare_clean_build, command)
        yield Case("`pack` a directory", scene, f"{peer} per file, {JOB_COUNT} processes", measure, min_ratio)
    yield Case("No-op rebuild", "props", "`meshpack --version`", _compare_no_op_rebuild, 0.5)


def _compare_clean_build(peer_command: str, workspace: Workspace, scene: str) -> Measurement:
    """In `peer_command`, `{}` is an input file name and `OUT/` the output directory."""
    input_directory = workspace.ensure_input(scene, _GENERATORS[scene])
    output_directory, peer_directory = workspace.get_output_path(scene), workspace.get_output_path("peer")
    peer_command = peer_command.replace("OUT/", f"{shlex.quote(str(peer_directory))}/")
    script = f"cd {shlex.quote(str(input_directory))} && ls | xargs -P {JOB_COUNT} -I {{}} {peer_command}"
    return workspace.compare_timers(
        _create_clean_build_timer(
            output_directory, MESHPACK, "pack", input_directory, "-o", output_directory, "--jobs", JOB_COUNT
        ),
        _create_clean_build_timer(peer_directory, "sh", "-c", script),
    )


def _compare_no_op_rebuild(workspace: Workspace, scene: str) -> Measurement:
    """The warm-up run brings the output directory up to date."""
    input_directory = workspace.ensure_input(scene, _GENERATORS[scene])
    return workspace.compare_timers(
        create_process_timer(MESHPACK, "pack", input_directory, "-o", workspace.get_output_path(scene)),
        create_process_timer(MESHPACK, "--version"),
    )


def _create_clean_build_timer(output_directory: Path, *command: object) -> Timer:
    time_command = create_process_timer(*command)

    def time_clean_build() -> float:
        shutil.rmtree(output_directory, ignore_errors=True)
        output_directory.mkdir()
        return time_command()

    return time_clean_build


def _write_torus_objs(directory: Path) -> None:
    """Write distinct tori of 1,000 triangles with UVs and normals, in Blender's OBJ number format."""
    directory.mkdir(exist_ok=True)
    v, u = np.mgrid[0 : 1 : (_RING_COUNT + 1) * 1j, 0 : 1 : (_SIDE_COUNT + 1) * 1j].reshape(2, -1)
    radial = np.stack([np.cos(v * 2 * np.pi), 0 * v, np.sin(v * 2 * np.pi)], axis=1)
    normals = radial * np.cos(u * 2 * np.pi)[:, None] + np.outer(np.sin(u * 2 * np.pi), [0, 1, 0])
    corners = np.arange(len(u)).reshape(_RING_COUNT + 1, _SIDE_COUNT + 1)[:-1, :-1].reshape(-1, 1) + 1
    faces = (corners + np.array([0, 1, _SIDE_COUNT + 2, 0, _SIDE_COUNT + 2, _SIDE_COUNT + 1])).reshape(-1, 3)
    rng = np.random.default_rng(0)
    for index in range(OBJ_FILE_COUNT):
        positions = radial * rng.uniform(1, 2) + normals * rng.uniform(0.1, 0.9)
        with (directory / f"prop{index}.obj").open("w") as file:
            file.write(f"o Prop{index}\n")
            np.savetxt(file, positions, "v %.6f %.6f %.6f")
            np.savetxt(file, normals, "vn %.4f %.4f %.4f")
            np.savetxt(file, np.stack([u, v], axis=1), "vt %.6f %.6f")
            np.savetxt(file, faces.repeat(3, axis=1), "f" + " %d/%d/%d" * 3)


def _write_sphere_blends(directory: Path) -> None:
    directory.mkdir(exist_ok=True)
    run_command(sys.executable, "-c", _SAVE_SPHERES_SCRIPT, directory, BLEND_FILE_COUNT)


_GENERATORS: dict[str, Callable[[Path], None]] = {"props": _write_torus_objs, "spheres": _write_sphere_blends}
