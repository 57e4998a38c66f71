"""KTX2 files, read by the npm package ktx-parse and decoded by the OpenGL driver."""

import numpy as np
import pytest

from meshpack.model.texture_files import ASTC_FORMATS, BC_FORMATS
from meshpack.transforms.mipmaps import generate_mipmaps
from meshpack.writers.ktx2 import serialize_ktx2, verify_ktx2
from meshpack.writers.texture_blocks import compress_levels
from tests.support import requirements
from tests.support.javascript import create_package, run_script
from tests.support.textures import HDR_COLORS, make_gradient, upload_compressed_texture

SCRIPT = """
const ktx = await import("ktx-parse"), file = ktx.read(new Uint8Array(buffers[0]));
printResult({
  format: Object.keys(ktx).find((name) => name.startsWith("VK_FORMAT_") && ktx[name] === file.vkFormat),
  bitCounts: file.dataFormatDescriptor[0].samples.map((sample) => sample.bitLength + 1),
  isSrgb: file.dataFormatDescriptor[0].transferFunction === ktx.KHR_DF_TRANSFER_SRGB,
  size: [file.pixelWidth, file.pixelHeight],
  orientation: file.keyValue.KTXorientation,
  levels: file.levels.map((level) => level.levelData),
});"""
# The OpenGL formats have no sRGB decoding. Mesa has no ASTC HDR decoder.
CASES = [
    (BC_FORMATS["color"], "BC7_SRGB_BLOCK", 0x8E8C),
    (BC_FORMATS["data"], "BC7_UNORM_BLOCK", 0x8E8C),
    (BC_FORMATS["normal"], "BC5_UNORM_BLOCK", 0x8DBD),
    (BC_FORMATS["hdr"], "BC6H_UFLOAT_BLOCK", 0x8E8F),
    (ASTC_FORMATS["color"], "ASTC_4x4_SRGB_BLOCK", 0x93B0),
    (ASTC_FORMATS["data"], "ASTC_4x4_UNORM_BLOCK", 0x93B0),
    (ASTC_FORMATS["hdr"], "ASTC_4x4_SFLOAT_BLOCK", None),
]


def make_levels(content_type):
    if content_type == "hdr":
        return list(generate_mipmaps(np.dstack([HDR_COLORS, np.ones((16, 16))]).astype(np.float16), "hdr"))
    return list(generate_mipmaps(make_gradient(20, 132), "data"))


@pytest.mark.parametrize(("block_format", "format_name", "gl_format"), CASES, ids=[case[1] for case in CASES])
def test_independent_reader_and_driver_decode_every_level(tmp_path, block_format, format_name, gl_format):
    levels = make_levels(block_format.content_type)
    data = serialize_ktx2(compress_levels(levels, block_format, "bottom"), b"key")
    (file,) = run_script(create_package(tmp_path), SCRIPT, data)
    assert file["format"].startswith(f"VK_FORMAT_{format_name}")
    assert file["bitCounts"] == ([64, 64] if "BC5" in format_name else [128])
    assert (file["isSrgb"], file["orientation"]) == ("SRGB" in format_name, "ru")
    assert file["size"] == [levels[0].shape[1], len(levels[0])] and len(file["levels"]) == len(levels)
    if not gl_format:
        return
    channel_count = {"BC5": 2, "BC6H": 3}.get(block_format.codec, 4)
    with requirements.require_module("moderngl").create_standalone_context(backend="egl") as context:
        for level, blocks in zip(levels, file["levels"], strict=True):
            texture = upload_compressed_texture(context, gl_format, level.shape[1::-1], bytes(blocks))
            actual = np.frombuffer(texture.read(), np.float32).reshape(level.shape)[::-1, :, :channel_count]
            if block_format.content_type == "hdr":
                assert np.allclose(actual, level[..., :channel_count], rtol=0.1)
            else:
                assert abs(actual * 255 - level[..., :channel_count]).max() <= 8


def test_verification_detects_a_different_key_or_content():
    data = serialize_ktx2(compress_levels(make_levels("data"), BC_FORMATS["data"], "top"), b"key")
    assert verify_ktx2(data, b"key")
    assert not verify_ktx2(data, b"other")
    assert not any(
        verify_ktx2(damaged, b"key") for damaged in (data[:-1], data[:-4] + b"edit", data[:90], b"")
    )
