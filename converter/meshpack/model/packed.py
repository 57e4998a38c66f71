"""A vertex buffer, an index buffer and a table of draws, in the record formats of an .mpk file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.formatting import format_count, format_geometry_summary
from ..kernels.arrays import Bytes, Indices, Integers, Vector
from .animation import Rig
from .layout import Attribute, Layout
from .lods import LodTable, MeshletTable
from .material import Material
from .mesh import Instances, Morph, ViewSequence
from .mpk import Records
from .nodes import NodeTable
from .scene import MorphTable
from .space import Space


@dataclass(frozen=True)
class Bounds:
    min: Vector
    max: Vector


@dataclass(frozen=True)
class Decode:
    """An attribute's value is `shader_input * scale + offset`."""

    scale: Vector = (1.0, 1.0, 1.0, 1.0)
    offset: Vector = (0.0, 0.0, 0.0, 0.0)


@dataclass(frozen=True, eq=False)
class PackedMesh:
    name: str
    first_vertex: int
    vertex_count: int
    morphs: Sequence[Morph] = ()
    """Views with a delta for every vertex, created on access."""

    @property
    def span(self) -> slice:
        return slice(self.first_vertex, self.first_vertex + self.vertex_count)


@dataclass(frozen=True)
class Draw:
    """The arguments of one indexed, instanced draw call."""

    mesh: int
    material: int
    first_index: int
    index_count: int
    base_vertex: int
    first_instance: int
    instance_count: int
    bounds: Bounds
    """In mesh space, before the instance matrix and any pose."""

    @property
    def span(self) -> slice:
        return slice(self.first_index, self.first_index + self.index_count)


@dataclass(frozen=True, eq=False)
class Packed:
    layout: Layout
    decodes: Mapping[str, Decode]
    """By attribute name."""
    space: Space
    vertex_count: int
    vertex_buffer: Bytes
    """The streams, concatenated."""
    indices: NDArray[np.uint16] | NDArray[np.uint32]
    """Relative to each draw's base vertex."""
    mesh_names: tuple[str, ...]
    mesh_records: Records
    """MESH records. Their `name` offsets are assigned on writing; use `mesh_names`."""
    draw_records: Records
    """DRAW records: opaque, then cut-out, then blended."""
    materials: tuple[Material, ...]
    instances: Instances
    """Instance 0 is the identity, for meshes in world space. No matrix is a reflection."""
    bounds: Bounds
    """Of all instances of all draws, in world space."""
    morphs: MorphTable
    morph_deltas: tuple[Records, ...]
    """The DLTA records of each row of `morphs`: one per vertex of its mesh, or of `morph_vertices`."""
    morph_vertices: tuple[Indices, ...] | None = None
    """With `--morphs sparse`: the ascending mesh-relative vertices that each row of `morphs` moves."""
    rig: Rig | None = None
    """Without `nodes`, its visibility targets of type 'node' are indices into `instances`."""
    mesh_skins: Integers | None = None
    """If the skeleton has skins: the skin of each mesh, or -1."""
    nodes: NodeTable | None = None
    """None without a hierarchy. Its `meshes` are rows of `mesh_records`."""
    instance_nodes: Integers | None = None
    """With `nodes`: the node of every instance; -1 for instance 0."""
    lods: LodTable | None = None
    meshlets: MeshletTable | None = None
    is_compressed: bool = False
    """Whether its .mpk file is compressed. The buffers here never are."""

    @property
    def meshes(self) -> Sequence[PackedMesh]:
        """A view of each mesh, created on access."""
        return ViewSequence(len(self.mesh_records), self._create_mesh_view)

    @property
    def draws(self) -> Sequence[Draw]:
        """A view of each draw, created on access."""
        return ViewSequence(len(self.draw_records), self._create_draw_view)

    @property
    def triangle_count(self) -> int:
        return len(self.indices) // 3

    @property
    def summary(self) -> str:
        geometry = format_geometry_summary(len(self.meshes), self.triangle_count, self.vertex_count)
        return f"{geometry}, {format_count(len(self.draws), 'draw')}" + (
            f", {format_count(len(self.nodes), 'node')}" if self.nodes else ""
        )

    @property
    def stream_offsets(self) -> tuple[int, ...]:
        return compute_stream_offsets(self.layout, self.vertex_count)

    @property
    def index_buffer(self) -> memoryview:
        """The bytes of `indices`, padded to a multiple of 4."""
        padded = (
            np.append(self.indices, self.indices.dtype.type(0)) if self.indices.nbytes % 4 else self.indices
        )
        return padded.view(np.uint8).data

    def get_attribute_view(self, attribute: Attribute) -> NDArray[Any]:
        return get_attribute_view(self.vertex_buffer, self.layout, attribute)

    def expand_morph_deltas(self, row: int, vertex_count: int) -> Records:
        """Return the DLTA records of a row of `morphs`, for all `vertex_count` vertices of its mesh."""
        if self.morph_vertices is None:
            return self.morph_deltas[row]
        deltas = np.zeros(vertex_count, self.morph_deltas[row].dtype)
        deltas[self.morph_vertices[row]] = self.morph_deltas[row]
        return deltas

    def find_draw_vertices(self, draw_index: int) -> Integers:
        """Return the ascending indices, in the vertex buffer, of the vertices that a draw references."""
        draw = self.draws[draw_index]
        indices = self.indices[draw.span]
        is_referenced = np.zeros(int(indices.max()) + 1, np.bool_)
        is_referenced[indices] = True
        return np.flatnonzero(is_referenced) + draw.base_vertex

    def with_materials(self, function: Callable[[Material], Material]) -> "Packed":
        return replace(self, materials=tuple(map(function, self.materials)))

    def _create_mesh_view(self, mesh: int) -> PackedMesh:
        record, table = self.mesh_records[mesh], self.morphs

        def create_morph_view(index: int) -> Morph:
            row = int(record["first_morph"]) + index
            deltas = self.expand_morph_deltas(row, int(record["vertex_count"]))
            return Morph(table.names[row], deltas["position"], deltas["normal"], table.weights[row])

        morphs = ViewSequence(int(record["morph_count"]), create_morph_view)
        return PackedMesh(
            self.mesh_names[mesh], int(record["first_vertex"]), int(record["vertex_count"]), morphs
        )

    def _create_draw_view(self, draw: int) -> Draw:
        record = self.draw_records[draw]
        return Draw(
            mesh=int(record["mesh"]),
            material=int(record["material"]),
            first_index=int(record["first_index"]),
            index_count=int(record["index_count"]),
            base_vertex=int(record["base_vertex"]),
            first_instance=int(record["first_instance"]),
            instance_count=int(record["instance_count"]),
            bounds=get_record_bounds(record),
        )


def get_record_bounds(record: np.void) -> Bounds:
    return Bounds(tuple(record["bounds_min"].tolist()), tuple(record["bounds_max"].tolist()))


def compute_stream_offsets(layout: Layout, vertex_count: int) -> tuple[int, ...]:
    return tuple(vertex_count * sum(layout.strides[:stream]) for stream in range(len(layout.strides)))


def get_attribute_view(buffer: Bytes, layout: Layout, attribute: Attribute) -> NDArray[Any]:
    """Return a (vertex_count, element_count) view of one attribute in `buffer`, in its format's dtype."""
    vertex_count, stride = len(buffer) // sum(layout.strides), layout.strides[attribute.stream]
    start = compute_stream_offsets(layout, vertex_count)[attribute.stream]
    rows = buffer[start : start + vertex_count * stride].reshape(vertex_count, stride)
    return rows[:, attribute.offset : attribute.offset + attribute.format.size].view(attribute.format.dtype)
