"""The C sample and the shader in docs/playback.md reproduce Blender's pose and check their limits."""

import ctypes
import re

import numpy as np
import pytest

from meshpack.core.options import Options
from meshpack.core.report import Report
from meshpack.pipeline.convert import save_scene
from meshpack.readers.mpk import parse_mpk
from tests.converter.codegen import graphics_apis
from tests.support import requirements
from tests.support.characters import (
    add_armature,
    add_bend_action,
    add_column,
    add_shape_key,
    add_skin,
    bpy,
    compute_hausdorff_distance,
    evaluate_blender_points,
    export_animation,
)
from tests.support.compilers import SANITIZERS, WARNINGS, run_program
from tests.support.manual import compile_library, get_code, run_page

PAGE = requirements.ROOT / "docs" / "playback.md"
C_SAMPLE = get_code(PAGE, "c")[0]
MAX_JOINTS, MAX_MORPHS = (
    int(re.search(rf"MAX_{name} = (\d+)", C_SAMPLE)[1]) for name in ("JOINTS", "MORPHS")
)

LIBRARY_HARNESS = """
int sample_flex_clip(const void *bytes, size_t size, float seconds, mpk_affine *skin, mpk_delta *deltas) {
    mpk_file file;
    return !mpk_open(&file, bytes, size) && animate(&file, "Flex", seconds, skin, deltas);
}"""
PROGRAM_HARNESS = """
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    static _Alignas(256) unsigned char bytes[1 << 22];
    mpk_file file;
    if (mpk_open(&file, bytes, fread(bytes, 1, sizeof bytes, stdin))) return 1;
    mpk_affine *skin = malloc(file.joint_count * sizeof *skin);
    mpk_delta *deltas = malloc(file.info->vertex_count * sizeof *deltas);
    int result = animate(&file, "Bend", 0.1f, skin, deltas);
    printf("%d %d %d", (int)file.joint_count, (int)file.morph_count, result);
    free(skin);
    free(deltas);
}"""


@pytest.fixture(scope="module")
def page_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("animation")
    run_page(PAGE, directory)
    return directory


@pytest.fixture(scope="module")
def sanitized_program(page_directory):
    arguments = *WARNINGS, *SANITIZERS, "-std=c11", "-I.", "-xc", "-", "-lm", "-o", "animate"
    run_program("gcc", *arguments, input=(C_SAMPLE + PROGRAM_HARNESS).encode(), cwd=page_directory)
    return page_directory / "animate"


@pytest.mark.parametrize(
    ("joint_count", "morph_count", "expected_result"),
    [(67, 0, 1), (MAX_JOINTS, MAX_MORPHS, 1), (MAX_JOINTS + 1, 0, 0), (5, MAX_MORPHS + 1, 0)],
)
def test_c_sample_checks_its_limits(joint_count, morph_count, expected_result, sanitized_program, tmp_path):
    bpy.ops.wm.read_homefile(use_empty=True)
    armature = add_armature(bone_count=joint_count - 2)  # The world and the armature object are joints too.
    body = add_column(parent=armature)
    add_skin(body, armature)
    add_bend_action(armature)
    for index in range(morph_count):
        add_shape_key(body, f"Key{index}", (1, 0, 0))
    save_scene(export_animation()[0], tmp_path / "rig.mpk", Options(), Report())
    output = run_program(sanitized_program, input=(tmp_path / "rig.mpk").read_bytes()).stdout
    assert list(map(int, output.split())) == [joint_count, morph_count, expected_result]


@pytest.mark.parametrize("frame", [6, 13])
def test_shader_output_matches_blender(frame, page_directory):
    data = (page_directory / "arm.mpk").read_bytes()
    packed = parse_mpk(data)
    skin, deltas = np.zeros((MAX_JOINTS, 3, 4), np.float32), np.empty((packed.vertex_count, 6), np.float32)
    library = ctypes.CDLL(compile_library(C_SAMPLE + LIBRARY_HARNESS, page_directory, "-lm"))
    seconds = ctypes.c_float((frame - 1) / 24 + 1)  # In the second loop of the one-second clip.
    assert library.sample_flex_clip(data, ctypes.c_size_t(len(data)), seconds, skin.ctypes, deltas.ctypes)

    context = graphics_apis.activate_opengl_context()
    shader = f"#version 330\n{(page_directory / 'mesh.glsl').read_text()}{get_code(PAGE, 'glsl')[0]}"
    program = context.program(shader, varyings=["position", "normal"])
    program["skin"].write(skin)
    vertex_array = graphics_apis.create_opengl_vertex_array(program, packed, page_directory)
    delta_buffer = context.buffer(deltas)
    for index, name in enumerate(("delta_position", "delta_normal")):
        vertex_array.bind(program[name].location, "f", delta_buffer, "3f", offset=12 * index, stride=24)
    output = context.buffer(reserve=deltas.nbytes)
    context.simple_framebuffer((1, 1)).use()
    vertex_array.transform(output, context.POINTS, packed.vertex_count)
    positions, normals = np.hsplit(np.frombuffer(output.read(), np.float32).reshape(-1, 6), 2)

    bpy.ops.wm.open_mainfile(filepath=str(page_directory / "arm.blend"))
    assert compute_hausdorff_distance(positions @ packed.space.axes, evaluate_blender_points(frame)) < 2e-4
    assert compute_hausdorff_distance(evaluate_blender_points(1), evaluate_blender_points(frame)) > 0.3
    assert np.abs(deltas[:, :3]).max() > 0.05
    triangles = packed.indices.reshape(-1, 3)
    edges = (positions[triangles[:, corner]] - positions[triangles[:, 0]] for corner in (1, 2))
    face_normals = np.cross(*edges)
    cosines = (face_normals * normals[triangles[:, 0]]).sum(axis=1) / np.linalg.norm(face_normals, axis=1)
    assert np.median(cosines) > 0.98
