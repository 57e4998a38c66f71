"""The GLB container, the JSON text, and the checks of the version and the required extensions."""

import json
import struct
from dataclasses import dataclass

from ...core.diagnostics import Diagnostics, MeshpackError
from ..json_document import convert_json_to_utf8, validate_syntax
from .elements import EXPORT_REMEDY, Element, create_value_error, quote_value

SUPPORTED_EXTENSIONS = frozenset(
    (
        *("EXT_mesh_gpu_instancing", "EXT_meshopt_compression", "EXT_texture_avif", "EXT_texture_webp"),
        *("KHR_draco_mesh_compression", "KHR_lights_punctual", "KHR_materials_emissive_strength"),
        *("KHR_materials_ior", "KHR_materials_pbrSpecularGlossiness", "KHR_materials_transmission"),
        *("KHR_materials_unlit", "KHR_mesh_quantization", "KHR_meshopt_compression", "KHR_node_visibility"),
        *("KHR_texture_basisu", "KHR_texture_transform", "MSFT_texture_dds"),
    )
)

_GLB_MAGIC = b"glTF"
_GLB_HEADER = struct.Struct("<4sII")
_CHUNK_HEADER = struct.Struct("<I4s")
_GIT_LFS_PREFIX = b"version https://git-lfs"
_VERSION_REMEDY = "Convert the file to glTF 2.0"


@dataclass(frozen=True)
class Container:
    root: Element
    binary_chunk: memoryview | None


def parse_container(data: bytes, is_glb_expected: bool, diagnostics: Diagnostics) -> Container:
    """The content selects the format. `is_glb_expected` only selects the error for unrecognized content."""
    if data.startswith(_GIT_LFS_PREFIX):
        raise MeshpackError("the file is a Git LFS pointer", "Run 'git lfs pull'", code="gltf-lfs-pointer")
    binary_chunk = None
    if data.startswith(_GLB_MAGIC):
        data, binary_chunk = _split_chunks(memoryview(data))
    elif is_glb_expected and not data.lstrip().startswith(b"{"):
        raise _create_glb_error(0, f"the file starts with {data[:4]!r}: expected {_GLB_MAGIC!r}")
    root = Element(_parse_text(convert_json_to_utf8(data)), ())
    _check_version(root)
    _check_extensions(root, diagnostics)
    return Container(root, binary_chunk)


def _split_chunks(data: memoryview) -> tuple[bytes, memoryview | None]:
    """Return the JSON chunk and the BIN chunk. Chunks of other types are ignored."""
    if len(data) < _GLB_HEADER.size:
        raise _create_glb_error(0, f"the file has {len(data)} bytes: expected a header of {_GLB_HEADER.size}")
    _, version, length = _GLB_HEADER.unpack_from(data)
    if version != 2:
        cause = f"unsupported GLB version {version}: expected 2"
        raise MeshpackError(cause, _VERSION_REMEDY, "byte 4", code="gltf-unsupported-version")
    if length > len(data):
        raise _create_glb_error(8, f"the file is truncated: it has {len(data):,} of {length:,} bytes")
    chunks: dict[bytes, memoryview] = {}
    offset = _GLB_HEADER.size
    while offset + _CHUNK_HEADER.size <= length and b"BIN\0" not in chunks:
        chunk_length, chunk_type = _CHUNK_HEADER.unpack_from(data, offset)
        start = offset + _CHUNK_HEADER.size
        if chunk_length > length - start:
            cause = f"the chunk length {chunk_length:,} exceeds the remaining {length - start:,} bytes"
            raise _create_glb_error(offset, cause)
        if chunk_type in (b"JSON", b"BIN\0"):
            chunks.setdefault(chunk_type, data[start : start + chunk_length])
        offset = start + chunk_length
    if b"JSON" not in chunks:
        raise _create_glb_error(_GLB_HEADER.size, "the first chunk is not of the type JSON")
    # Some exporters pad the text with zeros instead of spaces.
    return bytes(chunks[b"JSON"]).rstrip(b"\0"), chunks.get(b"BIN\0")


def _create_glb_error(offset: int, cause: str) -> MeshpackError:
    return MeshpackError(cause, EXPORT_REMEDY, f"byte {offset}", code="gltf-invalid-container")


def _parse_text(text: bytes) -> object:
    """`parse_json` is slower, and rejects the duplicate keys that glTF allows."""
    try:
        return json.loads(text.decode())
    except (ValueError, RecursionError) as error:
        validate_syntax(text)
        raise MeshpackError(f"invalid JSON: {error}", EXPORT_REMEDY, code="json-syntax") from None


def _check_version(root: Element) -> None:
    asset = root.get_child("asset")
    version, min_version = asset.get_string("version"), asset.get_string("minVersion", "2.0")
    if version.partition(".")[0] != "2" or min_version != "2.0":
        unsupported_version = version if min_version == "2.0" else min_version
        cause = f"unsupported glTF version {quote_value(unsupported_version)}: expected 2.0"
        raise asset.create_error(cause, _VERSION_REMEDY, code="gltf-unsupported-version")


def _check_extensions(root: Element, diagnostics: Diagnostics) -> None:
    if required_names := _list_unsupported_extensions(root, "extensionsRequired"):
        cause = f"unsupported required extension: {', '.join(required_names)}"
        remedy = "Export the file without it"
        raise MeshpackError(cause, remedy, "extensionsRequired", code="gltf-unsupported-extension")
    if optional_names := _list_unsupported_extensions(root, "extensionsUsed"):
        diagnostics.notes.append(f"Ignored optional glTF extensions: {', '.join(optional_names)}")


def _list_unsupported_extensions(root: Element, key: str) -> list[str]:
    names = root.get_array(key)
    if not all(isinstance(name, str) for name in names):
        raise create_value_error((key,), names, "an array of strings")
    return sorted(set(names) - SUPPORTED_EXTENSIONS)
