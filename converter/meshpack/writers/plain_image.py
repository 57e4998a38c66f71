"""Serialize pixels as an ordinary image file: PNG for 8-bit codes, and OpenEXR for linear values."""

import io

import numpy as np
from PIL import Image

from ..core.extras import require_extra
from ..kernels.arrays import Pixels


def serialize_image(pixels: Pixels) -> bytes:
    """`pixels` is (height, width, 4) RGBA with straight alpha."""
    file = io.BytesIO()
    if pixels.dtype == np.uint8:
        Image.fromarray(pixels[..., :3] if pixels[..., 3].min() == 255 else pixels).save(file, "PNG")
    else:
        require_extra("downscaling an HDR image", "OpenEXR", "textures")
        import OpenEXR

        OpenEXR.File({}, {"RGB": np.ascontiguousarray(pixels[..., :3])}).write(file)
    return file.getvalue()
