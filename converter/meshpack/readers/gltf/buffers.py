"""Buffers and buffer views, with meshopt decompression. A buffer is read when it is first used."""

from dataclasses import dataclass
from pathlib import Path

from .document import Document
from .elements import Element

_MAX_STRIDE = 256
_MESHOPT_MODES = ("ATTRIBUTES", "TRIANGLES", "INDICES")
_MESHOPT_FILTERS = ("NONE", "OCTAHEDRAL", "QUATERNION", "EXPONENTIAL", "COLOR")


@dataclass(frozen=True, slots=True)
class BufferView:
    data: memoryview
    stride: int
    """In bytes; 0 if the elements are tightly packed."""


class BufferReader:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._buffers: dict[int, memoryview] = {}
        self._views: dict[int, BufferView] = {}

    def read_view(self, owner: Element) -> BufferView:
        """Return the view that the member `bufferView` of `owner` refers to."""
        index = owner.get_index("bufferView", self._document.buffer_views)
        if index not in self._views:
            view = self._document.buffer_views[index]
            compression = view.get_extension("EXT_meshopt_compression") or view.get_extension(
                "KHR_meshopt_compression"
            )
            data = self._decompress_view(compression) if compression else self._read_range(view)
            self._views[index] = BufferView(data, view.get_integer("byteStride", 0, maximum=_MAX_STRIDE))
        return self._views[index]

    def _read_range(self, view: Element) -> memoryview:
        index = view.get_index("buffer", self._document.buffers)
        if index not in self._buffers:
            self._buffers[index] = self._read_buffer(index)
        offset, length = view.get_integer("byteOffset", 0), view.get_integer("byteLength")
        return slice_bytes(self._buffers[index], offset, length, view, "buffer")

    def _read_buffer(self, index: int) -> memoryview:
        buffer, data = self._document.buffers[index], self._document.binary_chunk
        length = buffer.get_integer("byteLength")
        if "uri" in buffer:
            source = self._document.resolve_uri(buffer)
            data = memoryview(
                self._document.read_buffer_file(source, buffer) if isinstance(source, Path) else source
            )
        elif index or data is None:
            cause = "the buffer has no uri, and is not the BIN chunk of a GLB file"
            raise buffer.create_error(cause, code="gltf-missing-buffer")
        return slice_bytes(data, 0, length, buffer, "data")

    def _decompress_view(self, compression: Element) -> memoryview:
        import meshopt

        count = compression.get_integer("count", minimum=1)
        stride = compression.get_integer("byteStride", minimum=1, maximum=_MAX_STRIDE)
        mode = compression.get_choice("mode", _MESHOPT_MODES)
        filter_name = compression.get_choice("filter", _MESHOPT_FILTERS, "NONE")
        encoded = self._read_range(compression)
        self._document.reserve_bytes(count * stride, compression)
        try:
            decoded = meshopt.decode_gltf_buffer(bytes(encoded), count, stride, mode, filter_name)
        except (ValueError, RuntimeError) as error:
            cause = f"cannot decode {count:,} elements of {stride} bytes in the mode {mode}: {error}"
            raise compression.create_error(cause, code="gltf-invalid-compression") from None
        return memoryview(decoded).cast("B")


def slice_bytes(data: memoryview, offset: int, length: int, element: Element, source_name: str) -> memoryview:
    if offset + length > len(data):
        cause = f"{length:,} bytes at offset {offset:,} exceed the {len(data):,} bytes of its {source_name}"
        raise element.create_error(cause, code="gltf-out-of-bounds")
    return data[offset : offset + length]
