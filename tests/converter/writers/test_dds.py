import io
import math
import struct

import numpy as np
import pytest
from PIL import Image

from meshpack.model.texture_files import BC_FORMATS
from meshpack.transforms.mipmaps import generate_mipmaps
from meshpack.writers.dds import serialize_dds, verify_dds
from meshpack.writers.texture_blocks import compress_levels
from tests.support.textures import make_gradient


@pytest.mark.parametrize(("width", "height"), [(4, 4), (20, 132), (64, 4)])
@pytest.mark.parametrize(
    ("content_type", "dxgi_format", "channel_count"), [("color", 99, 4), ("data", 98, 4), ("normal", 83, 2)]
)
def test_pillow_decodes_every_level(width, height, content_type, dxgi_format, channel_count):
    levels = list(generate_mipmaps(make_gradient(width, height), "data"))
    data = serialize_dds(compress_levels(levels, BC_FORMATS[content_type], "top"), b"key")
    assert struct.unpack_from("<I", data, 28) == (max(width, height).bit_length(),)
    assert struct.unpack_from("<5I", data, 128) == (dxgi_format, 3, 0, 1, 0)
    remaining_data = data[148:]
    for level_index, level in enumerate(levels):
        columns, rows = max(width >> level_index, 1), max(height >> level_index, 1)
        header = data[:12] + struct.pack("<2I", rows, columns) + data[20:148]
        with Image.open(io.BytesIO(header + remaining_data)) as image:
            error = np.asarray(image)[..., :channel_count].astype(int) - level[..., :channel_count]
        assert abs(error).max() <= 8
        remaining_data = remaining_data[math.ceil(columns / 4) * math.ceil(rows / 4) * 16 :]
    assert remaining_data == b""


def test_verification_detects_a_different_key_origin_or_content():
    data = serialize_dds(compress_levels([make_gradient(4, 4)], BC_FORMATS["data"], "top"), b"key")
    assert verify_dds(data, b"key", "top")
    assert not verify_dds(data, b"other", "top")
    assert not verify_dds(data, b"key", "bottom")
    assert not any(verify_dds(truncated, b"key", "top") for truncated in (data[:-1], b""))
