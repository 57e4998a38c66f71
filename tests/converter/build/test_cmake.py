import os
import re
import subprocess
import sysconfig

import pytest

from meshpack.readers.mpk import read_mpk
from tests.support import requirements
from tests.support.assets import (
    list_rewritten_files,
    make_obj_text,
    make_png,
    write_assets,
    write_file,
    write_textured_obj,
)
from tests.support.command import run_meshpack
from tests.support.platforms import skip_on_windows

pytestmark = skip_on_windows("the Wine environment has no CMake, compiler or Make")

MAIN_SOURCE = """
#include "vertex.h"
#include "meshpack.h"
int main(void) { return 0; }
"""


def run_tool(*command, status=0):
    environment = os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def write_project(directory, commands):
    module_path = run_meshpack("pack", "--cmake-module").stdout.strip()
    header = f'cmake_minimum_required(VERSION 3.20)\nproject(game NONE)\ninclude("{module_path}")\n'
    write_file(directory / "CMakeLists.txt", header + commands)


@pytest.mark.parametrize(("generator", "tool"), [("Ninja", "ninja"), ("Unix Makefiles", "make")])
def test_documented_project_rebuilds_only_affected_assets(tmp_path, generator, tool):
    cmake, _ = requirements.require_tool("cmake"), requirements.require_tool(tool)
    project, binary_directory = tmp_path / "José game", tmp_path / "build (debug)"
    input_directory, output_directory = write_assets(project / "assets"), binary_directory / "assets"
    manual = (requirements.ROOT / "docs/asset-builds.md").read_text("utf-8")
    write_file(project / "CMakeLists.txt", re.search(r"```cmake\n(.*?)```", manual, re.DOTALL)[1])
    write_file(project / "main.c", MAIN_SOURCE)
    run_tool(cmake, "-G", generator, "-S", project, "-B", binary_directory)

    def run_cmake_build():
        return list_rewritten_files(
            output_directory, lambda: run_tool(cmake, "--build", binary_directory, "--parallel", "2")
        )

    assert run_cmake_build() == ["crate.mpk", "plain.mpk", "props/lamp.mpk", "props/old barrel.mpk"]
    layout = read_mpk(output_directory / "crate.mpk").layout
    assert len(layout.strides) == 2
    assert f"{layout.hash:08x}" in (binary_directory / "assets_include/vertex.h").read_text().lower()
    assert run_cmake_build() == []
    (input_directory / "art/dark wood.png").touch()
    assert run_cmake_build() == ["crate.mpk", "props/old barrel.mpk"]
    write_file(input_directory / "art/brass.png", make_png("gold"))
    assert run_cmake_build() == ["props/lamp.mpk"]
    write_file(input_directory / "props/meshpack.toml", "scale = 2")
    assert run_cmake_build() == ["props/lamp.mpk", "props/old barrel.mpk"]
    assert run_cmake_build() == []


@pytest.mark.parametrize("layout", ["", "LAYOUT compact"])
def test_generated_code_uses_the_first_asset_without_an_explicit_layout(tmp_path, layout):
    cmake, _ = requirements.require_tool("cmake"), requirements.require_tool("ninja")
    write_file(tmp_path / "painted.obj", "v 0 0 0 1 0 0\nv 1 0 0 0 1 0\nv 0 1 0 0 0 1\nf 1 2 3\n")
    write_project(tmp_path, f"meshpack_add_assets(art SOURCES painted.obj {layout} GENERATE c vertex.h)")
    run_tool(cmake, "-G", "Ninja", "-S", tmp_path, "-B", tmp_path / "out")
    run_tool(cmake, "--build", tmp_path / "out")
    actual_layout = read_mpk(tmp_path / "out/art/painted.mpk").layout
    assert "color" in str(actual_layout)
    assert f"{actual_layout.hash:08x}" in (tmp_path / "out/art_include/vertex.h").read_text().lower()


@pytest.mark.parametrize("name", ["a:b", "a|b", "100%", "$(x)", "a[b"])
def test_source_name_that_breaks_a_makefile_is_a_configuration_error(tmp_path, name):
    cmake, _ = requirements.require_tool("cmake"), requirements.require_tool("make")
    write_file(tmp_path / f"{name}.obj", make_obj_text())
    write_project(tmp_path, f"meshpack_add_assets(art SOURCES [=[{name}.obj]=])")
    output = run_tool(cmake, "-G", "Unix Makefiles", "-S", tmp_path, "-B", tmp_path / "out", status=1)
    assert "cannot escape" in " ".join(output.split()) and f"{name}.obj" in output


@pytest.mark.parametrize(("generator", "name"), [("Ninja", "a:b"), ("Unix Makefiles", "a[1]")])
def test_unusual_names_and_textures_anywhere_in_the_source_directory_are_supported(tmp_path, generator, name):
    cmake, project = requirements.require_tool("cmake"), tmp_path / "project"
    write_textured_obj(project / f"models/{name}.obj", "../art/c:d.png")
    write_project(project, f'meshpack_add_assets(art SOURCES "models/{name}.obj")')
    run_tool(cmake, "-G", generator, "-S", project, "-B", tmp_path / "out")
    for color in ("red", "blue"):
        write_file(project / "art/c:d.png", make_png(color))
        run_tool(cmake, "--build", tmp_path / "out")
        image = read_mpk(tmp_path / f"out/art/models/{name}.mpk").materials[0].textures[0].image
        assert image.path.read_bytes() == make_png(color)


def test_visual_studio_generator_requires_cmake_3_21(tmp_path):
    variables = 'set(CMAKE_GENERATOR "Visual Studio 16 2019")\nset(CMAKE_VERSION 3.20.5)\n'
    write_project(tmp_path, f"{variables}meshpack_add_assets(art SOURCES a.obj)")
    assert "3.21" in run_tool(
        requirements.require_tool("cmake"), "-S", tmp_path, "-B", tmp_path / "out", status=1
    )
