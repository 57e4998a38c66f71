"""The Direct3D 12 and Vulkan samples, built with their CMake projects. Direct3D 12 runs on vkd3d."""

import os
import sys
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from tests.support import requirements
from tests.support.compilers import run_program

APIS = ("d3d12", "vulkan")
EXAMPLES_DIRECTORY = requirements.ROOT / "examples"
IMAGE_SIZE = (1024, 576)
BUILD_ENVIRONMENT = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def require_tools(api):
    requirements.require_path("/usr/include/stb")
    requirements.require_tool("ninja")
    if api == "vulkan":
        requirements.require_path("/usr/include/vulkan")
        requirements.require_path("/usr/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json")
        requirements.require_tool("glslangValidator")
        return
    requirements.require_path("/usr/include/vkd3d")
    if b"hlsl" not in run_program("vkd3d-compiler", "--print-source-types").stdout:
        requirements.skip_or_fail("a vkd3d-compiler that compiles HLSL (.ci/install-d3d12 installs one)")


def build_sample(api, directory, *cmake_arguments):
    """Return the executable. The Vulkan sample exits with status 3 at any validation message."""
    require_tools(api)
    arguments = ["-S", EXAMPLES_DIRECTORY / api, "-B", directory, "-G", "Ninja", *cmake_arguments]
    arguments += ["-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror", *["-DVALIDATION=ON"] * (api == "vulkan")]
    run_program("cmake", *arguments, env=BUILD_ENVIRONMENT)
    run_program("cmake", "--build", directory)
    return directory / "draw"


@cache
def get_program(api, layout, work_directory):
    """Build the sample for `layout`. Layouts share a build directory, which also tests reconfiguration."""
    program = build_sample(api, work_directory / api, f"-DLAYOUT={layout}", "-DASSETS=")
    return program.rename(work_directory / f"draw-{api}-{get_program.cache_info().misses}")


def render_file(program, path, *clip_arguments):
    """Return the (height, width, 3) uint8 image that `program` renders for the .mpk file at `path`."""
    image_path = path.with_suffix(f".{program.name}.png")
    run_program(program, path, image_path, *clip_arguments)
    return np.asarray(Image.open(image_path).convert("RGB"))
