"""KTX2, ASTC, HDR images, the size limit, and the coverage of cut-outs, through `meshpack pack`."""

import io
import struct
import sys
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import meshpack
from meshpack.cli import main
from meshpack.core.diagnostics import MeshpackError
from meshpack.model import material
from meshpack.pipeline.texture_encoding import TextureEncoding, encode_texture
from meshpack.readers import image as image_reader
from meshpack.readers.image import hdr, read_image_size, read_pixels
from meshpack.readers.image.hdr import read_hdr_pixels
from meshpack.readers.mpk import read_mpk
from tests.support.assets import encode_image, write_file, write_textured_obj
from tests.support.command import expect_error
from tests.support.textures import HDR_COLORS, encode_openexr, encode_radiance, make_gradient

MODES = ["dds", "ktx2", "astc"]


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def pack_image(directory, name, data, *flags, statements=""):
    """Return the texture paths by slot."""
    write_file(directory / name, data)
    source = write_textured_obj(directory / "a.obj", name, statements)
    assert main(["pack", str(source), "-o", str(directory / "out/a.mpk"), "--strict", *flags]) == 0
    textures = read_mpk(directory / "out/a.mpk").materials[0].textures
    return {texture.slot: texture.image.path for texture in textures}


@pytest.mark.parametrize("target", ["opengl", "vulkan"])
@pytest.mark.parametrize("mode", MODES)
def test_encoded_texture_decodes_to_its_source(tmp_path, mode, target):
    pixels = make_gradient(72, 40)[..., :3]
    path = pack_image(tmp_path, "a.png", encode_image(pixels), "--textures", mode, "--target", target)[
        "base_color"
    ]
    assert path.suffix == (".dds" if mode == "dds" else ".ktx2")
    assert abs(read_pixels(path.read_bytes())[..., :3].astype(int) - pixels).max() <= 4


@pytest.mark.parametrize("second_mode", ["copy", *MODES])
@pytest.mark.parametrize("first_mode", ["ktx2", "astc"])
def test_repacking_converts_the_container_and_the_row_order(tmp_path, first_mode, second_mode):
    pixels = make_gradient(16, 64)[..., :3]
    pack_image(tmp_path, "a.png", encode_image(pixels), "--textures", first_mode, "--target", "opengl")
    output = tmp_path / "second/a.mpk"
    flags = "--textures", second_mode, "--target", "vulkan", "--strict"
    assert main(["pack", str(tmp_path / "out/a.mpk"), "-o", str(output), *flags]) == 0
    data = read_mpk(output).materials[0].textures[0].image.path.read_bytes()
    assert (data[68:76] == b"meshpack") if second_mode == "dds" else (b"KTXorientation\0rd" in data)
    assert abs(read_pixels(data)[..., :3].astype(int) - pixels).max() <= 6


@pytest.mark.parametrize("encode", [encode_openexr, encode_radiance])
def test_hdr_image_is_read_with_its_range(encode):
    assert np.allclose(read_hdr_pixels(encode(HDR_COLORS))[..., :3], HDR_COLORS, rtol=0.01, atol=0.02)


def test_radiance_rows_without_run_lengths_are_read():
    data = b"#?RGBE\n\n+Y 2 +X 1\n" + bytes([128, 64, 0, 131, 0, 0, 0, 0])
    assert read_hdr_pixels(data).tolist() == [[[0, 0, 0, 1]], [[4, 2, 0, 1]]]


def test_only_color_slots_of_an_hdr_image_use_bc6h(tmp_path):
    statements = "map_Pr a.exr\nnorm a.exr\n"
    paths = pack_image(
        tmp_path, "a.exr", encode_openexr(HDR_COLORS), "--textures", "dds", statements=statements
    )
    formats = {slot: struct.unpack_from("<I", path.read_bytes(), 128)[0] for slot, path in paths.items()}
    assert formats == {"base_color": 95, "roughness": 98, "normal": 83}
    roughness = read_pixels(paths["roughness"].read_bytes())[..., :3] / 255
    assert abs(roughness - HDR_COLORS.clip(0, 1)).max() < 0.02


@pytest.mark.parametrize("mode", ["copy", *MODES])
def test_preview_decodes_an_hdr_color_as_linear(tmp_path, mode):
    path = pack_image(tmp_path, "a.hdr", encode_radiance(np.full((8, 8, 3), 0.25)), "--textures", mode)[
        "base_color"
    ]
    assert abs(read_pixels(path.read_bytes(), "color")[..., :3].astype(int) - 137).max() <= 2


@pytest.mark.parametrize(
    ("mode", "limit", "expected_size"),
    [
        ("copy", 30, (30, 10)),
        ("copy", 90, (90, 30)),
        ("dds", 30, (28, 12)),
        ("ktx2", 90, (88, 32)),
        ("astc", 1, (4, 4)),
    ],
)
def test_size_limit_keeps_the_aspect_ratio(tmp_path, mode, limit, expected_size):
    pixels = np.zeros((30, 90, 3), np.uint8)
    pixels[:, 45:] = 255
    source = encode_image(pixels, "BMP")
    path = pack_image(tmp_path, "a.bmp", source, "--textures", mode, "--max-texture-size", str(limit))[
        "base_color"
    ]
    result = read_pixels(path.read_bytes())[..., 0]
    assert result.shape[::-1] == expected_size
    assert result[:, 0].max() <= 2 and result[:, -1].min() >= 253
    assert (path.read_bytes() == source) == ((mode, limit) == ("copy", 90))


def test_downscaled_copy_of_an_hdr_image_keeps_its_range(tmp_path):
    path = pack_image(
        tmp_path, "a.hdr", encode_radiance(np.full((8, 16, 3), 6.0)), "--max-texture-size", "4"
    )["base_color"]
    assert read_hdr_pixels(path.read_bytes()).tolist() == [[[6, 6, 6, 1]] * 4] * 2


def measure_level_coverage(data, cutoff):
    """Decode the levels of a square DDS file with Pillow, down to 16 x 16."""
    size, blocks, coverage = struct.unpack_from("<I", data, 12)[0], data[148:], []
    while size >= 16:
        with Image.open(
            io.BytesIO(data[:12] + struct.pack("<2I", size, size) + data[20:148] + blocks)
        ) as image:
            coverage.append((np.asarray(image)[..., 3] / 255 >= cutoff).mean())
        blocks, size = blocks[size * size :], size // 2
    return np.array(coverage)


@pytest.mark.parametrize(("density", "cutoff"), [(0.25, 0.5), (0.7, 0.3)])
def test_cut_out_keeps_its_coverage_and_shares_the_base_color_file(density, cutoff):
    pixels = np.full((256, 256, 4), 90, np.uint8)
    pixels[..., 3] = 255 * (np.random.default_rng(0).random((256, 256)) < density)
    image = material.Image("leaf.png", data=encode_image(pixels))
    textures = material.Texture("base_color", image), material.Texture("alpha", image, channel="a")

    def encode(texture, alpha_cutoff):
        use = material.Material(alpha_cutoff=alpha_cutoff, textures=textures).get_image_use(texture)
        return encode_texture(use, image.data, TextureEncoding("DDS", "top"))

    assert encode(textures[0], cutoff) == encode(textures[1], cutoff)
    # The 64 x 64 level has only 17 distinct alpha values, so its coverage changes in steps of up to 0.2.
    assert abs(measure_level_coverage(encode(textures[1], cutoff), cutoff) - density).max() < 0.1
    assert abs(measure_level_coverage(encode(textures[1], 0), cutoff)[-1] - density) > 0.2


@pytest.mark.parametrize("mode", ["KTX2", "ASTC", "radiance"])
@given(position=st.integers(0, 400), value=st.integers(0, 255), is_truncated=st.booleans())
def test_damaged_file_is_decoded_or_reported(mode, position, value, is_truncated):
    data = encode_radiance(HDR_COLORS)
    if mode != "radiance":
        use = material.ImageUse(material.Image("a"), "color", False, None)
        data = encode_texture(use, encode_image(make_gradient(4, 4)), TextureEncoding(mode, "top"))
    position %= len(data)
    try:
        pixels = read_pixels(
            data[:position] + (b"" if is_truncated else bytes([value]) + data[position + 1 :])
        )
    except MeshpackError as error:
        assert error.faults[0].code in ("invalid-image", "image-too-large", "unsupported-image-format")
    else:
        assert pixels.dtype == np.uint8 and pixels.shape[2] == 4


def test_missing_extra_gives_the_install_command(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "astc_encoder", None)
    source = write_textured_obj(tmp_path / "a.obj", "a.png")
    assert main(["pack", str(source), "-o", str(tmp_path / "a.mpk"), "--textures", "astc"]) == 1
    assert 'pip install ".[textures]"' in capsys.readouterr().err


@pytest.mark.parametrize("name", ["a.exr", "a.hdr", "a.ktx2"])
def test_size_limit_decodes_an_image_once(tmp_path, monkeypatch, name):
    pixels = make_gradient(24, 16)[..., :3]
    if name == "a.ktx2":
        paths = pack_image(tmp_path / "first", "a.png", encode_image(pixels), "--textures", "ktx2")
        data, module, decoder_name = paths["base_color"].read_bytes(), image_reader, "decode_ktx2"
    elif name == "a.exr":
        data, module, decoder_name = encode_openexr(pixels / 64), hdr, "_read_openexr"
    else:
        data, module, decoder_name = encode_radiance(pixels / 64), hdr, "_read_radiance"
    decoder = Mock(wraps=getattr(module, decoder_name))
    monkeypatch.setattr(module, decoder_name, decoder)
    assert (read_image_size(data), decoder.call_count) == ((24, 16), 0)
    path = pack_image(tmp_path, name, data, "--max-texture-size", "12")["base_color"]
    assert (read_image_size(path.read_bytes()), decoder.call_count) == ((12, 8), 1)


def test_truncated_dds_that_needs_conversion_is_an_error(tmp_path):
    paths = pack_image(tmp_path, "a.png", encode_image(make_gradient(16, 16)), "--textures", "dds")
    write_file(paths["base_color"], paths["base_color"].read_bytes()[:160])
    with expect_error("invalid-image"):
        meshpack.save(meshpack.load(tmp_path / "out/a.mpk"), tmp_path / "b.mpk", textures="ktx2")
