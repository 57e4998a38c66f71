"""The row order of DDS textures, for every combination of UV origins."""

import struct

import numpy as np
import pytest
from PIL import Image

from meshpack.cli import main
from meshpack.readers.image import read_pixels
from meshpack.readers.mpk import read_mpk
from tests.support import requirements
from tests.support.assets import encode_image, write_file, write_textured_obj
from tests.support.platforms import skip_on_windows
from tests.support.textures import upload_compressed_texture

GL_FORMATS_BY_DXGI_FORMAT = {83: 0x8DBD, 99: 0x8E8C}
"""RGTC2, and BPTC without sRGB decoding."""
COLORS = np.repeat(np.array([[255, 0, 0], [0, 0, 255]], np.uint8), 8 * 16, axis=0).reshape(16, 16, 3)
"""Red above blue."""
NORMALS = np.repeat(np.array([[128, 204, 230], [51, 128, 230]], np.uint8), 8 * 16, axis=0).reshape(16, 16, 3)


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write_file(tmp_path / "color.png", encode_image(COLORS))
    write_file(tmp_path / "normal.png", encode_image(NORMALS))
    return write_textured_obj(tmp_path / "a.obj", "color.png", "norm normal.png\n")


def pack_textures(source, output, *flags):
    """Return the texture paths by slot."""
    assert main(["pack", str(source), "-o", str(output), *flags]) == 0
    return {texture.slot: texture.image.path for texture in read_mpk(output).materials[0].textures}


def assert_row_order(path, expected, target):
    """Pillow ignores meshpack's signature, so it returns the rows as they are stored."""
    with Image.open(path) as image:
        stored = np.asarray(image)[..., :2].astype(int)
    assert abs(stored - expected[:: -1 if target == "opengl" else 1, :, :2]).max() <= 3
    assert abs(read_pixels(path.read_bytes())[..., :3].astype(int) - expected).max() <= 3


def sample_with_opengl(context, path):
    """Upload level 0 with glCompressedTexImage2D, and return the RGB values at V = 0.1 and V = 0.9."""
    data = path.read_bytes()
    height, width, size = struct.unpack_from("<3I", data, 12)
    gl_format = GL_FORMATS_BY_DXGI_FORMAT[struct.unpack_from("<I", data, 128)[0]]
    upload_compressed_texture(context, gl_format, (width, height), data[148 : 148 + size])
    shader = """#version 330
        uniform sampler2D image;
        out vec3 color;
        void main() { color = texture(image, vec2(0.5, 0.1 + 0.8 * gl_VertexID)).rgb; }"""
    result = context.buffer(reserve=24)
    context.simple_framebuffer((1, 1)).use()
    context.vertex_array(context.program(vertex_shader=shader, varyings=["color"]), []).transform(
        result, vertices=2
    )
    return np.frombuffer(result.read(), np.float32).reshape(2, 3) * 255


@skip_on_windows("there is no EGL")
@pytest.mark.parametrize("flags", [["--target", "opengl"], [], ["--target", "d3d", "--uv-origin", "bottom"]])
def test_opengl_samples_the_bottom_row_at_v_0(source, tmp_path, flags):
    paths = pack_textures(source, tmp_path / "out/a.mpk", "--textures", "dds", *flags)
    with requirements.require_module("moderngl").create_standalone_context(
        backend="egl", require=330
    ) as context:
        assert abs(sample_with_opengl(context, paths["base_color"]) - COLORS[[-1, 0], 0]).max() <= 3
        assert abs(sample_with_opengl(context, paths["normal"]) - NORMALS[[-1, 0], 0])[:, :2].max() <= 3


@pytest.mark.parametrize("textures", ["copy", "dds"])
@pytest.mark.parametrize("second_target", ["d3d", "opengl"])
@pytest.mark.parametrize("first_target", ["d3d", "opengl"])
def test_repacked_textures_follow_the_new_uv_origin(source, tmp_path, first_target, second_target, textures):
    first = pack_textures(source, tmp_path / "1/a.mpk", "--textures", "dds", "--target", first_target)
    second = pack_textures(
        tmp_path / "1/a.mpk", tmp_path / "2/a.mpk", "--textures", textures, "--target", second_target
    )
    for slot, expected in {"base_color": COLORS, "normal": NORMALS}.items():
        assert_row_order(first[slot], expected, first_target)
        assert_row_order(second[slot], expected, second_target)
        assert (first[slot].read_bytes() == second[slot].read_bytes()) == (first_target == second_target)


@pytest.mark.parametrize("command", ["unpack", "export"])
@pytest.mark.parametrize("target", ["d3d", "opengl"])
def test_textures_of_mesh_json_follow_the_new_uv_origin(source, tmp_path, target, command):
    pack_textures(source, tmp_path / "1/a.mpk", "--textures", "dds", "--target", "opengl")
    assert (
        main([command, str(tmp_path / "1/a.mpk"), "-o", str(tmp_path / "2/a.json"), "--target", target]) == 0
    )
    assert_row_order(next(tmp_path.glob("2/color-*.dds")), COLORS, target)


@pytest.mark.parametrize("target", ["d3d", "opengl"])
def test_third_party_dds_is_reencoded_only_for_a_bottom_origin(source, tmp_path, target):
    data = write_file(tmp_path / "color.dds", encode_image(COLORS, "DDS")).read_bytes()
    write_textured_obj(source, "color.dds")
    path = pack_textures(source, tmp_path / "out/a.mpk", "--textures", "dds", "--target", target)[
        "base_color"
    ]
    assert_row_order(path, COLORS, target)
    assert (path.read_bytes() == data) == (target == "d3d")


def test_preview_is_equal_for_both_row_orders(source, tmp_path):
    images = []
    for target in ("vulkan", "opengl"):
        pack_textures(source, tmp_path / f"{target}.mpk", "--textures", "dds", "--target", target)
        assert (
            main(
                [
                    "preview",
                    str(tmp_path / f"{target}.mpk"),
                    "-o",
                    str(tmp_path / f"{target}.png"),
                    "--size",
                    "64x64",
                ]
            )
            == 0
        )
        images.append(read_pixels((tmp_path / f"{target}.png").read_bytes()).astype(int))
    assert (images[0][..., 0] - images[0][..., 2]).max() > 50
    assert abs(images[0] - images[1]).max() <= 4
