"""The program in docs/loading.md draws the rocket, and textured meshes."""

import ctypes

import numpy as np
import pytest
from PIL import Image

import meshpack
from meshpack.model.material import Material, Texture
from meshpack.packing.unpack import unpack
from meshpack.readers.mpk import parse_mpk
from tests.support import requirements
from tests.support.manual import compile_library, get_code, run_page
from tests.support.meshes import get_world_triangles, make_grid, make_scene
from tests.support.rendering import DOUBLE_SIDED, QUADRANT_TEXELS, make_image

PAGE = requirements.ROOT / "docs" / "loading.md"
IMAGE_SIZE = 256


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    requirements.require_path("/usr/include/GL/glcorearb.h")
    requirements.require_path("/usr/include/stb")
    directory = tmp_path_factory.mktemp("loading")
    run_page(PAGE, directory)
    return directory


@pytest.fixture(scope="module")
def library(directory):
    library = ctypes.CDLL(compile_library(get_code(PAGE, "c")[0], directory, "-lOpenGL", "-lm"))
    library.load_model.restype = ctypes.c_char_p
    return library


@pytest.fixture
def program(directory):
    """A program in a new context: the sample assumes default state, which other tests do not restore."""
    vertex_shader, fragment_shader = get_code(PAGE, "glsl")[:2]
    with requirements.require_module("moderngl").create_standalone_context(
        backend="egl", require=330
    ) as context:
        yield context.program(
            f"#version 330\n{(directory / 'mesh.glsl').read_text()}{vertex_shader}", fragment_shader
        )


def load_model(library, program, data, directory):
    """Return the error message. The library keeps pointers into `data`."""
    program["view_projection"] = np.eye(4).ravel()  # Setting a uniform binds the program.
    return library.load_model(program.glo, data, ctypes.c_size_t(len(data)), bytes(directory))


def draw_model(library, program, view_projection):
    """Return the image, with its bottom row first."""
    program["view_projection"] = view_projection.T.ravel()
    target = program.ctx.simple_framebuffer((IMAGE_SIZE, IMAGE_SIZE))
    target.use()
    target.clear()
    library.draw_model(program.glo)
    assert program.ctx.error == "GL_NO_ERROR"
    return np.frombuffer(target.read(), np.uint8).reshape(IMAGE_SIZE, IMAGE_SIZE, 3)


def test_sample_program_renders_the_model_at_its_bounds(library, program, directory, tmp_path):
    data = (directory / "rocket.mpk").read_bytes()
    points = get_world_triangles(unpack(parse_mpk(data))).reshape(-1, 3)
    scale = 0.9 / np.abs(points).max()
    assert b"truncated" in load_model(library, program, data[:-1], directory)
    assert load_model(library, program, data, directory) is None
    pixels = draw_model(library, program, np.diag([scale, scale, -scale, 1]))
    Image.fromarray(pixels[::-1]).save(tmp_path / "rocket.png")
    covered_pixels = np.argwhere(pixels.any(axis=2))[:, ::-1]
    expected = (points[:, :2] * scale + 1) * IMAGE_SIZE / 2
    for reduce_axis in (np.min, np.max):
        np.testing.assert_allclose(reduce_axis(covered_pixels, axis=0), reduce_axis(expected, axis=0), atol=3)
    assert len(np.unique(pixels.reshape(-1, 3), axis=0)) > 200


@pytest.mark.parametrize("uv_origin", ["bottom", "top"])
@pytest.mark.parametrize(("wrap", "expected_columns"), [("repeat", [0, 1, 0, 1]), ("mirror", [0, 1, 1, 0])])
def test_sample_program_applies_textures(wrap, expected_columns, uv_origin, library, program, tmp_path):
    texels = np.array(QUADRANT_TEXELS) * 188 // 255  # 0.5 in linear space.
    texture = Texture(
        "base_color", make_image(texels), wrap=wrap, filter="nearest", transform=(2, 0, 0, 0, 1, 0)
    )
    quad = make_grid(
        2, 2, material=Material(base_color=(1, 1, 1, 1), render_state=DOUBLE_SIDED, textures=(texture,))
    )
    meshpack.save(make_scene(quad), tmp_path / "a.mpk", layout="compact", uv_origin=uv_origin)
    data = (tmp_path / "a.mpk").read_bytes()
    assert load_model(library, program, data, tmp_path / "missing") is not None
    assert load_model(library, program, data, tmp_path) is None

    unit_square_to_clip = np.array([[2, 0, 0, -1], [0, 2, 0, -1], [0, 0, 1, 0], [0, 0, 0, 1]])
    pixels = draw_model(library, program, unit_square_to_clip)[::-1]
    expected = np.array(QUADRANT_TEXELS)[:, expected_columns] * 0.5 * 0.6  # The framebuffer is linear.
    np.testing.assert_allclose(pixels[64::128, 32::64], expected, atol=1.5)
