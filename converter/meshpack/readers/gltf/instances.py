"""The nodes that draw a mesh, and the mesh data that they require."""

from dataclasses import dataclass

import numpy as np

from ...kernels.arrays import Vector
from .accessors import AccessorReader
from .document import Document
from .nodes import NodeForest
from .pools import MeshRequest
from .primitives import GltfMesh, MeshParser

_BYTES_PER_WEIGHT = 32
"""The approximate memory of a row of the morph table, of which every instance may get a copy."""


@dataclass(frozen=True, slots=True, eq=False)
class MeshInstance:
    row: int
    """In the forest."""
    source_row: int
    """The row of the glTF node: the parent for a GPU instance, and otherwise `row`."""
    request: int
    """The index of its `MeshRequest`, and so of its mesh in the library."""
    skin: int
    """An index into the document's `skins`, or -1."""
    weights: Vector
    """The default morph weights; empty if the request has no morph targets."""


def list_mesh_instances(
    document: Document, accessors: AccessorReader, forest: NodeForest, keeps_morphs: bool
) -> tuple[list[MeshInstance], list[MeshRequest]]:
    """Without `keeps_morphs`, morph targets are requested only if a default weight is not zero."""
    parser = MeshParser(document, accessors)
    meshes: dict[int, GltfMesh] = {}
    request_indices: dict[MeshRequest, int] = {}
    instances: list[MeshInstance] = []
    rows = np.flatnonzero(forest.is_visible & (forest.meshes >= 0))
    source_rows = np.where(forest.is_instance[rows], forest.parents[rows], rows)
    for row, source_row, index in zip(
        rows.tolist(), source_rows.tolist(), forest.meshes[rows].tolist(), strict=True
    ):
        if instances and (previous := instances[-1]).source_row == source_row:
            document.reserve_bytes(_BYTES_PER_WEIGHT * len(previous.weights), document.root)
            instances.append(MeshInstance(row, source_row, previous.request, previous.skin, previous.weights))
            continue
        if (mesh := meshes.get(index)) is None:
            mesh = meshes[index] = parser.parse_mesh(index)
        if not mesh.primitives:
            continue
        node = forest.elements[row]
        skin = node.get_optional_index("skin", document.skins) if mesh.has_skin_attributes else -1
        document.reserve_bytes(_BYTES_PER_WEIGHT * len(mesh.default_weights), node)
        weights = node.get_vector("weights", mesh.default_weights) if mesh.default_weights else ()
        weights = weights if keeps_morphs or any(weights) else ()
        request = MeshRequest(mesh, is_skinned=skin >= 0, has_morphs=bool(weights))
        request_index = request_indices.setdefault(request, len(request_indices))
        instances.append(MeshInstance(row, source_row, request_index, skin, weights))
    parser.report_omissions()
    return instances, list(request_indices)
