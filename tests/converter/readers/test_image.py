import io
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, PngImagePlugin

from meshpack.core.diagnostics import MeshpackError
from meshpack.readers.image import read_image_size, read_pixels
from tests.support.assets import encode_image

IMAGE_FORMATS = ["PNG", "JPEG", "TGA", "BMP", "TIFF", "WEBP", "GIF", "DDS"]
NOISE = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)


@pytest.mark.parametrize("image_format", ["PNG", "TIFF"])
def test_16_bit_grayscale_is_scaled(image_format):
    pixels = read_pixels(encode_image(np.array([[0, 0x8080, 0xFFFF]], np.uint16), image_format))
    assert pixels.tolist() == [[[0, 0, 0, 255], [128, 128, 128, 255], [255, 255, 255, 255]]]


def test_palette_colors_and_transparency_are_preserved():
    image = Image.frombytes("P", (2, 1), b"\0\1")
    image.putpalette([1, 2, 3, 4, 5, 6])
    assert read_pixels(encode_image(image, transparency=1)).tolist() == [[[1, 2, 3, 255], [4, 5, 6, 0]]]


def test_oversized_image_is_rejected():
    with pytest.raises(MeshpackError, check=lambda error: error.faults[0].code == "image-too-large"):
        read_pixels(encode_image(Image.new("1", (16385, 1))))


@given(st.sampled_from(IMAGE_FORMATS), st.integers(0, 150), st.integers(0, 255), st.integers(0, 400))
def test_corrupt_file_decodes_or_raises_meshpack_error(image_format, offset, value, length):
    data = bytearray(encode_image(NOISE, image_format))
    data[offset % len(data)] = value
    with suppress(MeshpackError):
        assert read_pixels(bytes(data[:length])).shape[2] == 4


@pytest.mark.parametrize("chunk_type", ["zTXt", "iTXt", "iCCP"])
def test_png_with_large_compressed_metadata_is_read(chunk_type):
    text, metadata = "x" * 3_000_000, PngImagePlugin.PngInfo()
    (metadata.add_itxt if chunk_type == "iTXt" else metadata.add_text)("XML:com.adobe.xmp", text, zip=True)
    options = {"icc_profile": text.encode()} if chunk_type == "iCCP" else {"pnginfo": metadata}
    data = encode_image(NOISE, **options)
    assert chunk_type.encode() in data
    assert np.array_equal(read_pixels(data)[..., :3], NOISE)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
def test_conversion_in_strips_equals_conversion_of_the_whole_image(mode):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (601, 500, 4), np.uint8)).convert(mode)
    data = encode_image(image, compress_level=0)
    assert np.array_equal(read_pixels(data), Image.open(io.BytesIO(data)).convert("RGBA"))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("image_format", "options"), [("PNG", {}), ("TIFF", {}), ("TIFF", {"compression": "tiff_lzw"})]
)
def test_orientation_tag_is_ignored(image_format, options, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    data = encode_image(NOISE[:3], image_format, exif=exif, **options)
    assert read_image_size(data) == (8, 3)
    assert np.array_equal(read_pixels(data)[..., :3], NOISE[:3])
