"""The program in docs/level-tutorial.md prints what the page shows, and moves the handle as Blender does."""

import math
import shutil
import subprocess
import sys

import numpy as np
import pytest

from meshpack.model.space import TARGETS
from tests.support import requirements
from tests.support.blender import bpy
from tests.support.command import run_meshpack
from tests.support.compilers import SANITIZERS, WARNINGS, run_program
from tests.support.manual import get_code, run_page

PAGE = requirements.ROOT / "docs" / "level-tutorial.md"
EXAMPLES = requirements.ROOT / "examples"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    directory = tmp_path_factory.mktemp("level")
    run_page(PAGE, directory)
    (directory / "level.c").write_text(get_code(PAGE, "c")[0])
    run_program("gcc", *WARNINGS, *SANITIZERS, "-std=c99", "level.c", "-lm", "-o", "level", cwd=directory)
    return directory / "level"


def test_program_prints_the_documented_output(program):
    assert run_program(program, cwd=program.parent).stdout.decode() == get_code(PAGE, "text")[0]


def test_open_handle_position_matches_blender(program):
    position = np.array(run_program(program, cwd=program.parent).stdout.split()[-3:], float)
    bpy.ops.wm.open_mainfile(filepath=str(EXAMPLES / "level.blend"))
    door = bpy.data.objects["Door"]
    door.rotation_euler.z = math.radians(door["open_angle"])
    bpy.context.view_layer.update()
    expected = TARGETS["opengl"].axes @ np.array(bpy.data.objects["Handle"].matrix_world.translation)
    np.testing.assert_allclose(position, expected, atol=0.005)


def test_generator_script_gives_the_same_output(program, tmp_path):
    subprocess.run([sys.executable, shutil.copy(EXAMPLES / "make_level.py", tmp_path)], check=True)
    flags = "--transforms", "hierarchy", "--target", "opengl", "--strict"
    run_meshpack("pack", "level.blend", "-o", "level.mpk", *flags, cwd=tmp_path)
    assert run_program(program, cwd=tmp_path).stdout.decode() == get_code(PAGE, "text")[0]


def test_program_rejects_a_file_without_nodes(program, tmp_path):
    shutil.copy(requirements.ROOT / "tests/formats/v1/scene.mpk", tmp_path / "level.mpk")
    assert b"Spawn" in run_program(program, cwd=tmp_path, status=1).stderr
