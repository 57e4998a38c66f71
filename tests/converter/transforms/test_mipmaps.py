import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from meshpack.transforms import mipmaps
from meshpack.transforms.mipmaps import generate_mipmaps


def compute_last_level(content_type, *texels):
    return list(generate_mipmaps(np.array([texels], np.uint8), content_type))[-1][0, 0].tolist()


def test_color_is_averaged_in_linear_space_and_data_directly():
    texels = (0, 0, 0, 255), (255, 255, 255, 255)
    assert compute_last_level("color", *texels) == [188, 188, 188, 255]
    assert compute_last_level("data", *texels) == [128, 128, 128, 255]


def test_transparent_texels_cause_no_fringe_and_keep_their_color():
    red, green, _, alpha = compute_last_level("color", (255, 0, 0, 255), (0, 255, 0, 0))
    assert (red, alpha) == (255, 128) and green < 5
    assert compute_last_level("color", (10, 200, 30, 0), (10, 200, 30, 0)) == [10, 200, 30, 0]


def test_normals_are_renormalized():
    x, y, z, _ = compute_last_level("normal", (255, 128, 128, 255), (128, 128, 255, 255))
    assert (x, y, z) == (218, 128, 218)


def test_uniform_gray_is_preserved():
    for level in range(256):
        assert compute_last_level("color", *[(level, level, level, 255)] * 3) == [level, level, level, 255]


@given(arrays(np.uint8, st.tuples(st.integers(1, 13), st.integers(2, 13), st.just(4))))
def test_texel_is_the_mean_of_its_footprint(pixels):
    level = list(generate_mipmaps(pixels, "data"))[1]
    rows, columns = (max(size // 2, 1) for size in pixels.shape[:2])
    upsampled = pixels.repeat(rows, axis=0).repeat(columns, axis=1)
    expected = upsampled.reshape(rows, len(pixels), columns, -1, 4).mean(axis=(1, 3))
    assert abs(level - expected).max() <= 0.501


@pytest.mark.parametrize("content_type", ["color", "data", "normal"])
@pytest.mark.parametrize("size", [None, (24, 40), (7, 9)])
def test_result_is_independent_of_the_strip_size(monkeypatch, content_type, size):
    pixels = np.random.default_rng(0).integers(0, 256, (37, 22, 4), np.uint8)
    expected = [level.tolist() for level in generate_mipmaps(pixels, content_type, size)]
    monkeypatch.setattr(mipmaps, "_STRIP_TEXEL_COUNT", 50)
    assert [level.tolist() for level in generate_mipmaps(pixels, content_type, size)] == expected


@pytest.mark.parametrize("size", [(24, 40), (7, 9)])
def test_resampling_matches_pillow(size):
    pixels = np.random.default_rng(0).integers(0, 256, (37, 22, 4), np.uint8)
    expected = Image.fromarray(pixels[..., 0].astype(np.float32)).resize(size, Image.Resampling.BILINEAR)
    assert abs(next(generate_mipmaps(pixels, "data", size))[..., 0] - np.asarray(expected)).max() <= 0.501


def test_peak_memory_is_less_than_twice_the_image_size():
    pixels = np.zeros((2048, 2048, 4), np.uint8)
    tracemalloc.start()
    try:
        assert sum(1 for _ in generate_mipmaps(pixels, "color")) == 12
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 2 * pixels.nbytes
