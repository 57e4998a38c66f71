"""Images for the texture encoder tests, and their upload to OpenGL."""

import ctypes
import io
from itertools import groupby

import numpy as np

GL_TEXTURE_2D = 0x0DE1
HDR_COLORS = np.repeat(np.array([[12.0, 6.0, 3.0], [0.125, 0.25, 0.5]]), 8 * 16, axis=0).reshape(16, 16, 3)
"""Bright orange above dark blue."""


def make_gradient(width, height):
    x, y = np.meshgrid(np.arange(width), np.arange(height))
    return np.stack([40 + x, 200 - y, 90 + x // 2, 255 - y], axis=-1).astype(np.uint8)


def encode_openexr(colors):
    import OpenEXR

    file = io.BytesIO()
    OpenEXR.File({}, {"RGB": colors.astype(np.float32)}).write(file)
    return file.getvalue()


def encode_radiance(colors):
    """Red is stored as literals and the other channels as runs, so `colors` is at most 127 pixels wide."""
    height, width, _ = colors.shape
    exponents = np.frexp(colors.max(axis=2, keepdims=True))[1]
    codes = np.dstack([np.ldexp(colors, 8 - exponents), exponents + 128]).astype(np.uint8)
    data = bytearray(f"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y {height} +X {width}\n".encode())
    for row in codes:
        data += bytes([2, 2, 0, width, width, *row[:, 0]])
        for channel in row.T[1:]:
            for value, run in groupby(channel):
                data += bytes([128 + len(list(run)), value])
    return bytes(data)


def upload_compressed_texture(context, gl_format, size, blocks):
    """Return a bound moderngl texture whose level 0 is `blocks`. It reads back as float32 RGBA."""
    egl = ctypes.CDLL("libEGL.so.1")
    egl.eglGetProcAddress.restype = ctypes.c_void_p
    prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_int] * 7, ctypes.c_char_p)
    upload = prototype(egl.eglGetProcAddress(b"glCompressedTexImage2D"))
    texture = context.texture(size, 4, dtype="f4")
    texture.use()
    upload(GL_TEXTURE_2D, 0, gl_format, *size, 0, len(blocks), blocks)
    assert context.error == "GL_NO_ERROR"
    return texture
