"""v1/mpk.h is the C loader of version 0.1, which programs have compiled in. Never modify it."""

from pathlib import Path

import pytest

from tests.converter.codegen.mpk_files import serialize_scene
from tests.converter.codegen.programs import TEST_DIRECTORY, build_program
from tests.support.compilers import run_program
from tests.support.playback import SAMPLE_RATE, make_stage

RELEASE_DIRECTORY = Path(__file__).parent / "v1"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Return sample_clip.c, built with the released loader and with the current one."""
    released = tmp_path_factory.mktemp("released") / "sample_clip"
    run_program("clang", "-I", RELEASE_DIRECTORY, TEST_DIRECTORY / "sample_clip.c", "-o", released)
    return released, build_program("sample_clip", tmp_path_factory)


def test_released_file_poses_as_with_the_released_loader(programs):
    arguments = RELEASE_DIRECTORY / "scene.mpk", "Hoist", -1, 0, 0.3, 0.5, 0.99999, 7
    released, current = (run_program(program, *arguments).stdout for program in programs)
    assert released == current and len(set(current.splitlines())) > 3


@pytest.mark.parametrize("has_hierarchy", [False, True])
def test_released_loader_skips_the_playback_sections(has_hierarchy, programs, tmp_path):
    """It ignores steps, so the poses are equal on samples, here the first and the last."""
    (tmp_path / "a.mpk").write_bytes(serialize_scene(make_stage(0, has_hierarchy), root_motion="Hips"))
    arguments = tmp_path / "a.mpk", "Walk", 0, 5 / SAMPLE_RATE
    released, current = (run_program(program, *arguments).stdout for program in programs)
    assert released == current and len(set(current.splitlines())) == 2


def test_released_loader_skips_levels_of_detail_and_meshlets(programs):
    run_program(programs[0], RELEASE_DIRECTORY.parent / "lods" / "scene.mpk", "")


def test_released_loader_refuses_sparse_morph_targets(programs, tmp_path):
    (tmp_path / "a.mpk").write_bytes(serialize_scene(make_stage(), morphs="sparse"))
    for program, status in zip(programs, (1, 0), strict=True):
        run_program(program, tmp_path / "a.mpk", "Walk", 0, status=status)
