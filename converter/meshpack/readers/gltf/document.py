"""The state of one read: the document's tables, the files that it references, and the memory budget."""

import binascii
import os
import re
from collections.abc import Callable
from pathlib import Path

from ...core.diagnostics import Diagnostics, MeshpackError
from ...core.filesystem import read_file
from ...core.limits import GLTF_BASE_DECODED_BYTES, GLTF_MAX_EXPANSION
from .container import parse_container
from .elements import INVALID_CHARACTERS, Element, Table, quote_value

_ABSOLUTE_URI = re.compile(r"/|[A-Za-z][A-Za-z0-9+.-]*:")
"""A scheme, a drive letter, a UNC path or a root directory."""


class Document:
    def __init__(
        self,
        path: Path,
        diagnostics: Diagnostics,
        dependencies: list[Path],
        check_referenced_path: Callable[[Path], None],
    ) -> None:
        """`check_referenced_path` raises for an external buffer that must not be read."""
        data = read_file(path)
        container = parse_container(data, path.suffix.lower() == ".glb", diagnostics)
        self.path, self.diagnostics = path, diagnostics
        self.root, self.binary_chunk = container.root, container.binary_chunk
        self._dependencies, self._check_referenced_path = dependencies, check_referenced_path
        self._input_bytes, self._decoded_bytes = len(data), 0
        self._buffer_files: dict[str, bytes] = {}

        self.accessors, self.animations = Table(self.root, "accessors"), Table(self.root, "animations")
        self.buffers, self.buffer_views = Table(self.root, "buffers"), Table(self.root, "bufferViews")
        self.cameras, self.images = Table(self.root, "cameras"), Table(self.root, "images")
        self.materials, self.meshes = Table(self.root, "materials"), Table(self.root, "meshes")
        self.nodes, self.samplers = Table(self.root, "nodes"), Table(self.root, "samplers")
        self.scenes, self.skins = Table(self.root, "scenes"), Table(self.root, "skins")
        self.textures = Table(self.root, "textures")
        self.lights = Table(self.root.get_child("extensions").get_child("KHR_lights_punctual"), "lights")

    def reserve_bytes(self, byte_count: int, element: Element) -> None:
        """Call this before an allocation whose size the document specifies, but need not contain."""
        self._decoded_bytes += byte_count
        limit = GLTF_BASE_DECODED_BYTES + GLTF_MAX_EXPANSION * self._input_bytes
        if self._decoded_bytes > limit:
            cause = (
                f"the decoded data would have {self._decoded_bytes:,} bytes: "
                f"the limit for {self._input_bytes:,} bytes of input is {limit:,}"
            )
            raise element.create_error(cause, "Check its counts, or split the file", code="gltf-too-large")

    def resolve_uri(self, element: Element) -> bytes | Path:
        """Return the content of a data URI, or the path of a relative one. The file is not accessed."""
        from urllib.parse import unquote

        uri = element.get_string("uri")
        if uri[:5].lower() == "data:":
            return _decode_data_uri(uri, element)
        name = unquote(uri).replace("\\", "/")
        if not name or _ABSOLUTE_URI.match(name) or INVALID_CHARACTERS.search(name):
            cause = f"unsupported URI {quote_value(uri)}: expected a relative path or a data URI"
            remedy = "Copy the file next to the glTF file, and reference it by its name"
            raise element.create_error(cause, remedy, code="gltf-unsupported-uri")
        return self.path.parent / name

    def read_buffer_file(self, path: Path, buffer: Element) -> bytes:
        """Different paths of one file multiply neither the memory use nor the budget."""
        self._check_referenced_path(path)
        self._dependencies.append(path)
        if (real_path := os.path.realpath(path)) not in self._buffer_files:
            try:
                self._buffer_files[real_path] = read_file(path)
            except MeshpackError as error:
                reason = error.faults[0]
                raise buffer.create_error(
                    f"'{path}': {reason.cause}", reason.remedy, code=reason.code
                ) from None
            self._input_bytes += len(self._buffer_files[real_path])
        return self._buffer_files[real_path]


def _decode_data_uri(uri: str, element: Element) -> bytes:
    from urllib.parse import unquote_to_bytes

    header, separator, payload = uri.partition(",")
    try:
        if not separator:
            raise ValueError("no comma follows the media type")
        data = unquote_to_bytes(payload)
        # The appended padding is ignored unless the exporter omitted it.
        return binascii.a2b_base64(data + b"==") if header.lower().endswith(";base64") else data
    except ValueError as error:
        raise element.create_error(f"invalid data URI: {error}", code="gltf-invalid-data-uri") from None
