"""KHR_draco_mesh_compression, decoded by the optional package DracoPy."""

from dataclasses import dataclass

import numpy as np

from ...core.extras import make_missing_extra_error
from .accessors import COMPONENT_TYPES, Accessor
from .buffers import BufferReader
from .document import Document
from .elements import Element


@dataclass(frozen=True)
class DracoPrimitive:
    attributes: dict[str, Accessor]
    """By glTF semantic. The counts are those of the compressed data, which encoders may change."""
    indices: Accessor
    """A triangle list, whatever the primitive's mode is."""


def decode_primitive(
    document: Document, buffers: BufferReader, primitive: Element, compression: Element
) -> DracoPrimitive:
    try:
        import DracoPy
    except ImportError:
        raise make_missing_extra_error("Draco compression", "DracoPy", "draco") from None

    encoded = bytes(buffers.read_view(compression).data)
    try:
        mesh = DracoPy.decode(encoded)
    except Exception as error:  # noqa: BLE001 (DracoPy's exceptions have no common base class)
        cause = f"cannot decode {len(encoded):,} bytes of Draco data: {error}"
        raise compression.create_error(cause, code="gltf-invalid-compression") from None
    faces = np.asarray(getattr(mesh, "faces", ()), np.uint32)
    if not faces.size:
        raise compression.create_error("the Draco data has no triangles", code="gltf-invalid-compression")

    arrays = {attribute["unique_id"]: attribute["data"] for attribute in mesh.attributes}
    references, unique_ids = primitive.get_child("attributes"), compression.get_child("attributes")
    attributes = {}
    for semantic in unique_ids.members:
        values = arrays.get(unique_id := unique_ids.get_integer(semantic))
        if values is None or not values.size:
            cause = f"the Draco data has no attribute {unique_id} for '{semantic}'"
            raise unique_ids.create_error(cause, code="gltf-invalid-compression")
        element = document.accessors[references.get_index(semantic, document.accessors)]
        document.reserve_bytes(values.nbytes, element)
        is_integer = values.dtype.kind != "f"
        dtype = COMPONENT_TYPES[element.get_choice("componentType", COMPONENT_TYPES)]
        if is_integer:  # DracoPy widens some integer types, but normalization depends on the declared one.
            values = values.astype(dtype)
        is_normalized = is_integer and dtype.kind != "f" and element.get_boolean("normalized")
        attributes[semantic] = Accessor.from_array(element, values.reshape(len(values), -1), is_normalized)
    document.reserve_bytes(faces.nbytes, compression)
    return DracoPrimitive(attributes, Accessor.from_array(compression, faces.reshape(-1, 1)))
