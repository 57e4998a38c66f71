"""Decoding of meshes into geometry pools, with one pass per attribute for all meshes of a pool."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from ...core.options import Options
from ...kernels.arrays import Floats
from ...kernels.color import encode_srgb
from ...kernels.segments import (
    concatenate_arrays,
)
from ...model.attributes import WIDTHS, get_default_value, get_semantic, sort_attributes
from ...model.geometry import Geometry, MorphDeltas
from .accessors import Accessor, AccessorReader
from .document import Document
from .influences import InfluenceSelector, is_skin_attribute
from .primitives import GltfMesh, VertexSource
from .topology import PoolTopology


@dataclass(frozen=True, slots=True)
class MeshRequest:
    """A mesh, and which of its optional data a node needs."""

    mesh: GltfMesh
    is_skinned: bool
    has_morphs: bool


@dataclass(frozen=True)
class PoolFormat:
    widths: tuple[tuple[str, int], ...]
    """(attribute name, component count), for the union of the attributes of a mesh's primitives."""
    target_count: int


class PoolReader:
    def __init__(
        self, document: Document, accessors: AccessorReader, options: Options, influences: InfluenceSelector
    ) -> None:
        self._document, self._accessors, self._options = document, accessors, options
        self._influences = influences
        self._formats: dict[Hashable, PoolFormat] = {}

    def get_format(self, request: MeshRequest) -> PoolFormat:
        signatures = frozenset(
            tuple([(name, accessor.width) for name, accessor in primitive.vertices.attributes.items()])
            for primitive in request.mesh.primitives
        )
        target_count = len(request.mesh.target_names) if request.has_morphs else 0
        key = signatures, request.is_skinned, target_count
        if key not in self._formats:
            self._formats[key] = PoolFormat(
                self._merge_signatures(signatures, request.is_skinned), target_count
            )
        return self._formats[key]

    def read_pool(self, topology: PoolTopology, pool_format: PoolFormat) -> Geometry:
        """Return the used vertices, unwelded. An absent normal is zero."""
        sources, mesh = topology.sources, topology.first_mesh
        attributes = self._read_attributes(sources, dict(pool_format.widths), mesh)
        pool = Geometry(
            attributes={name: attributes[name] for name in sort_attributes(attributes)},
            indices=topology.indices,
            vertex_offsets=topology.vertex_offsets,
            index_offsets=topology.index_offsets,
            morph_deltas=tuple(
                self._read_deltas(sources, target, mesh) for target in range(pool_format.target_count)
            ),
        )
        if topology.vertices is None:
            return pool
        vertex_size = 4 * sum(width for _, width in pool_format.widths) + 24 * pool_format.target_count
        copy_count = max(len(topology.vertices) - pool.vertex_count, 0)
        self._document.reserve_bytes(copy_count * vertex_size, mesh.element)
        return pool.select_vertices(topology.vertices, topology.indices, topology.vertex_offsets)

    def _merge_signatures(
        self, signatures: frozenset[tuple[tuple[str, int], ...]], is_skinned: bool
    ) -> tuple[tuple[str, int], ...]:
        widths = {"normal": 3}
        for signature in signatures:
            for name, width in signature:
                if is_skinned or not is_skin_attribute(name):
                    widths[name] = max(widths.get(name, 0), WIDTHS.get(get_semantic(name) or "", width))
        # Tangents are valid only with their normals. Packing generates those that a normal map needs.
        has_tangents = all({"normal", "tangent"} <= dict(signature).keys() for signature in signatures)
        if not has_tangents or self._options.normals == "VERTEX":
            widths.pop("tangent", None)
        return tuple(sorted(widths.items()))

    def _read_attributes(
        self, sources: Sequence[VertexSource], widths: dict[str, int], mesh: GltfMesh
    ) -> dict[str, Floats]:
        attributes = {}
        for name, width in widths.items():
            accessors = [source.attributes.get(name) for source in sources]
            values = self._read_column(accessors, sources, get_default_value(name, width), mesh)
            if get_semantic(name) == "uv":
                values[:, 1] = 1 - values[:, 1]
            elif get_semantic(name) == "color" and self._options.colors == "SRGB":
                values[:, :3] = encode_srgb(np.maximum(values[:, :3], 0))
            attributes[name] = values
        return self._influences.select_influences(attributes) if "joints" in attributes else attributes

    def _read_deltas(self, sources: Sequence[VertexSource], target: int, mesh: GltfMesh) -> MorphDeltas:
        def read_attribute_deltas(name: str) -> Floats:
            accessors = [source.targets[target].get(name) if source.targets else None for source in sources]
            return self._read_column(accessors, sources, (0.0, 0.0, 0.0), mesh)

        return MorphDeltas(read_attribute_deltas("position"), read_attribute_deltas("normal"))

    def _read_column(
        self,
        accessors: Sequence[Accessor | None],
        sources: Sequence[VertexSource],
        default: tuple[float, ...],
        mesh: GltfMesh,
    ) -> Floats:
        """Concatenate `accessors`, one per source. `default` supplies absent accessors and components."""
        blocks = []
        rows = zip(accessors, sources, strict=True)
        for width, group in groupby(rows, lambda row: row[0].width if row[0] else 0):
            run = list(group)
            present = [accessor for accessor, _ in run if accessor]
            if width == len(default):
                blocks.append(self._accessors.read_floats(present))
                continue
            vertex_count = sum(source.count for _, source in run)
            self._document.reserve_bytes(4 * vertex_count * (len(default) - width), mesh.element)
            blocks.append(np.full((vertex_count, len(default)), default, np.float32))
            if present:
                blocks[-1][:, :width] = self._accessors.read_floats(present)
        return concatenate_arrays(blocks)
