"""The vertex formats that Direct3D, Vulkan, OpenGL and WebGPU all accept."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..kernels.arrays import Floats

Kind = Literal["float", "unorm", "snorm", "uint", "sint"]

_PACKED_SHIFTS = np.array([0, 10, 20, 30], np.uint32)


@dataclass(frozen=True)
class VertexFormat:
    name: str
    """The WebGPU name, also used in layouts."""
    code: int
    """The enumeration value in an .mpk file."""
    kind: Kind
    bits: tuple[int, ...]
    """The bit depth of each component."""
    dtype: str
    """The dtype of one stored element: a component, or the whole word of a packed format."""
    gl_type: str

    @property
    def components(self) -> int:
        return len(self.bits)

    @property
    def size(self) -> int:
        return sum(self.bits) // 8

    @property
    def is_packed(self) -> bool:
        return len(set(self.bits)) > 1

    @property
    def is_normalized(self) -> bool:
        return self.kind in ("unorm", "snorm")

    @property
    def is_integer(self) -> bool:
        return self.kind in ("uint", "sint")

    @property
    def dxgi_name(self) -> str:
        return f"DXGI_FORMAT_{self._channels}_{self.kind.upper()}"

    @property
    def vulkan_name(self) -> str:
        if self.is_packed:  # Vulkan names a packed word from its highest bit down.
            return "VK_FORMAT_A2B10G10R10_UNORM_PACK32"
        return f"VK_FORMAT_{self._channels}_{'SFLOAT' if self.kind == 'float' else self.kind.upper()}"

    @property
    def range(self) -> tuple[float, float]:
        """The minimum and maximum representable values."""
        if self.is_normalized:
            return (0.0 if self.kind == "unorm" else -1.0), 1.0
        info = np.iinfo(self.dtype) if self.is_integer else np.finfo(self.dtype)
        return float(info.min), float(info.max)

    @property
    def max_codes(self) -> Floats:
        """For each component of a normalized format, the code that represents 1."""
        return np.array([2 ** (bits - (self.kind == "snorm")) - 1 for bits in self.bits], np.float32)

    def encode(self, values: Floats) -> NDArray[Any]:
        """Convert (n, components) `values` within `range` to (n, element_count) of `dtype`."""
        if not self.is_normalized:
            return values.astype(self.dtype, copy=False)
        codes: NDArray[Any] = np.rint(values.clip(*self.range) * self.max_codes).astype(self.dtype)
        if self.is_packed:
            codes = (codes @ (1 << _PACKED_SHIFTS)).astype(self.dtype)[:, None]
        return codes

    def decode(self, stored: NDArray[Any]) -> Floats:
        """Convert (n, element_count) of `dtype` to the (n, components) that a shader receives."""
        if self.is_packed:
            stored = stored >> _PACKED_SHIFTS & self.max_codes.astype(np.uint32)
        values = stored.astype(np.float32, copy=False)
        return np.maximum(values / self.max_codes, np.float32(-1)) if self.is_normalized else values

    @property
    def _channels(self) -> str:
        return "".join(f"{channel}{bits}" for channel, bits in zip("RGBA", self.bits, strict=False))


# (kind, bits, dtype, gl_type). A code is 4 * row + components, so only append rows.
_SCALARS: tuple[tuple[Kind, int, str, str], ...] = (
    ("float", 32, "<f4", "GL_FLOAT"),
    ("uint", 32, "<u4", "GL_UNSIGNED_INT"),
    ("sint", 32, "<i4", "GL_INT"),
    ("float", 16, "<f2", "GL_HALF_FLOAT"),
    ("unorm", 16, "<u2", "GL_UNSIGNED_SHORT"),
    ("snorm", 16, "<i2", "GL_SHORT"),
    ("uint", 16, "<u2", "GL_UNSIGNED_SHORT"),
    ("sint", 16, "<i2", "GL_SHORT"),
    ("unorm", 8, "u1", "GL_UNSIGNED_BYTE"),
    ("snorm", 8, "i1", "GL_BYTE"),
    ("uint", 8, "u1", "GL_UNSIGNED_BYTE"),
    ("sint", 8, "i1", "GL_BYTE"),
)
_COMPONENTS = {32: (1, 2, 3, 4), 16: (2, 4), 8: (4,)}

_TABLE = [
    VertexFormat(
        f"{kind}{bits}x{count}".removesuffix("x1"), 4 * row + count, kind, (bits,) * count, dtype, gl_type
    )
    for row, (kind, bits, dtype, gl_type) in enumerate(_SCALARS)
    for count in _COMPONENTS[bits]
] + [VertexFormat("unorm10-10-10-2", 252, "unorm", (10, 10, 10, 2), "<u4", "GL_UNSIGNED_INT_2_10_10_10_REV")]

FORMATS = {vertex_format.name: vertex_format for vertex_format in _TABLE}
