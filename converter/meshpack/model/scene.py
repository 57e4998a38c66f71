"""A scene: geometry pools, and tables of meshes, primitives, morph targets and nodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.formatting import format_count, format_geometry_summary
from ..kernels.arrays import Doubles, Floats, Indices, Integers
from ..kernels.segments import (
    compute_offsets,
    compute_segment_bounds,
    compute_segment_ids,
    concatenate_arrays,
    gather_ranges,
    group_rows,
)
from .animation import Rig
from .geometry import Geometry
from .material import Material
from .mesh import Instances, Mesh, Morph, Submesh, ViewSequence
from .nodes import NO_NODES, NodeTable
from .space import BLENDER, Space


@dataclass(frozen=True, eq=False)
class PrimitiveTable:
    """Non-empty index ranges with one material each. A mesh's primitives cover its indices in order."""

    mesh_offsets: Integers
    """(mesh_count + 1,): mesh `i` owns rows `mesh_offsets[i]:mesh_offsets[i + 1]`."""
    index_counts: Integers
    materials: Integers
    """Indices into `Scene.materials`."""

    @cached_property
    def meshes(self) -> Integers:
        return compute_segment_ids(self.mesh_offsets)

    @cached_property
    def first_indices(self) -> Integers:
        """The start of each range, relative to the first index of its mesh."""
        offsets = compute_offsets(self.index_counts)
        return offsets[:-1] - offsets[self.mesh_offsets[self.meshes]]

    def list_submeshes(self, mesh: int, materials: Sequence[Material]) -> tuple[Submesh, ...]:
        """`materials` is the table that the primitives refer to."""
        rows = _get_span(self.mesh_offsets, mesh)
        row_materials = [materials[index] for index in self.materials[rows].tolist()]
        return tuple(
            map(Submesh, self.first_indices[rows].tolist(), self.index_counts[rows].tolist(), row_materials)
        )


@dataclass(frozen=True, eq=False)
class MorphTable:
    """Morph targets, ordered by mesh. Their deltas are in `Geometry.morph_deltas`."""

    names: tuple[str, ...] = ()
    weights: tuple[float, ...] = ()
    """The default weights, used when no track sets them."""


NO_MORPHS = MorphTable()


@dataclass(frozen=True, eq=False)
class Scene:
    """A mesh that no node refers to is in world space, and is drawn once."""

    geometries: tuple[Geometry, ...]
    mesh_names: tuple[str, ...]
    """Unique."""
    mesh_geometries: Integers
    """(mesh_count,) indices into `geometries`. The segments of a pool are its meshes, in scene order."""
    primitives: PrimitiveTable
    materials: tuple[Material, ...]
    nodes: NodeTable = NO_NODES
    morphs: MorphTable = NO_MORPHS
    space: Space = BLENDER
    rig: Rig | None = None

    @property
    def meshes(self) -> Sequence[Mesh]:
        """A view of each mesh, created on access."""
        return ViewSequence(self.mesh_count, self._create_mesh_view)

    @property
    def mesh_count(self) -> int:
        return len(self.mesh_names)

    @property
    def vertex_count(self) -> int:
        return sum(geometry.vertex_count for geometry in self.geometries)

    @property
    def triangle_count(self) -> int:
        return sum(len(geometry.indices) for geometry in self.geometries) // 3

    @property
    def summary(self) -> str:
        geometry = format_geometry_summary(self.mesh_count, self.triangle_count, self.vertex_count)
        return f"{geometry}, {format_count(len(self.nodes), 'node')}" if self.nodes.hierarchy else geometry

    @cached_property
    def geometry_meshes(self) -> list[Integers]:
        """For each pool, the mesh index of each segment."""
        meshes, offsets = group_rows(self.mesh_geometries, len(self.geometries))
        return np.split(meshes, offsets[1:])[:-1]

    @cached_property
    def mesh_segments(self) -> Integers:
        """The segment index of each mesh within its pool."""
        return self.map_segments(lambda geometry: np.arange(geometry.segment_count))

    @cached_property
    def vertex_counts(self) -> Integers:
        return self.map_segments(lambda geometry: np.diff(geometry.vertex_offsets))

    @cached_property
    def index_counts(self) -> Integers:
        return self.map_segments(lambda geometry: np.diff(geometry.index_offsets))

    @cached_property
    def morph_offsets(self) -> Integers:
        """(mesh_count + 1,) offsets into `morphs`."""
        counts = np.array([len(geometry.morph_deltas) for geometry in self.geometries], np.intp)
        return compute_offsets(counts[self.mesh_geometries])

    @cached_property
    def mesh_nodes(self) -> tuple[Integers, Integers]:
        """The result of `NodeTable.group_by_mesh`."""
        return self.nodes.group_by_mesh(self.mesh_count)

    def list_morph_keys(self) -> list[tuple[str, str]]:
        """Return the mesh name and the target name of each row of `morphs`."""
        meshes = compute_segment_ids(self.morph_offsets).tolist()
        return [(self.mesh_names[mesh], name) for mesh, name in zip(meshes, self.morphs.names, strict=True)]

    def map_segments(self, function: Callable[[Geometry], NDArray[Any]]) -> NDArray[Any]:
        """Return one row per mesh, where `function` returns one row per segment of a pool."""
        if not self.geometries:
            return np.empty(0, np.intp)
        rows = np.concatenate([function(geometry) for geometry in self.geometries])
        by_mesh = np.empty_like(rows)
        by_mesh[np.concatenate(self.geometry_meshes)] = rows
        return by_mesh

    def compute_mesh_bounds(self) -> Doubles:
        """Return the (2, mesh_count, 3) minimum and maximum position of each mesh, in mesh space."""
        bounds = self.map_segments(
            lambda pool: compute_segment_bounds(pool.attributes["position"], pool.vertex_offsets).swapaxes(
                0, 1
            )
        )
        return bounds.reshape(-1, 2, 3).swapaxes(0, 1).astype(np.float64)

    def concatenate_attribute(self, name: str) -> Floats:
        """Return an attribute of all meshes, in scene order. Every pool must have it."""
        arrays = [geometry.attributes[name] for geometry in self.geometries]
        return self._interleave_pools(arrays, self.vertex_counts)

    def concatenate_indices(self) -> Indices:
        """Return the mesh-relative indices of all meshes, in scene order."""
        return self._interleave_pools([geometry.indices for geometry in self.geometries], self.index_counts)

    def map_geometries(self, function: Callable[[Geometry], Geometry]) -> "Scene":
        return replace(self, geometries=tuple(map(function, self.geometries)))

    def with_materials(self, function: Callable[[Material], Material]) -> "Scene":
        """Apply `function` to each material in use."""
        scene = self.compact_materials()
        return replace(scene, materials=tuple(map(function, scene.materials)))

    def compact_materials(self) -> "Scene":
        """Drop unused materials, merge equal ones, and order the rest by first use."""
        references = self.primitives.materials.tolist()
        unique: dict[Material, int] = {}
        remap = {
            old: unique.setdefault(self.materials[old], len(unique)) for old in dict.fromkeys(references)
        }
        indices = np.fromiter(map(remap.__getitem__, references), np.intp, len(references))
        return replace(self, materials=tuple(unique), primitives=replace(self.primitives, materials=indices))

    def _interleave_pools(self, arrays: list[NDArray[Any]], row_counts: Integers) -> NDArray[Any]:
        pool_order = np.concatenate(self.geometry_meshes)
        starts = np.empty(self.mesh_count, np.intp)
        starts[pool_order] = compute_offsets(row_counts[pool_order])[:-1]
        return gather_ranges(concatenate_arrays(arrays), starts, row_counts)

    def _create_mesh_view(self, mesh: int) -> Mesh:
        geometry, segment = self.geometries[self.mesh_geometries[mesh]], self.mesh_segments[mesh]
        vertices = _get_span(geometry.vertex_offsets, segment)

        sorted_nodes, node_offsets = self.mesh_nodes
        nodes = sorted_nodes[_get_span(node_offsets, mesh)]
        names = tuple([self.nodes.names[node] for node in nodes.tolist()])
        instances = Instances(names, self.nodes.world_matrices[nodes].astype(np.float32)) if names else None

        morphs = (
            Morph(
                self.morphs.names[row],
                deltas.position[vertices],
                deltas.normal[vertices],
                self.morphs.weights[row],
            )
            for row, deltas in enumerate(geometry.morph_deltas, int(self.morph_offsets[mesh]))
        )
        return Mesh(
            name=self.mesh_names[mesh],
            attributes={name: values[vertices] for name, values in geometry.attributes.items()},
            indices=geometry.indices[_get_span(geometry.index_offsets, segment)],
            submeshes=self.primitives.list_submeshes(mesh, self.materials),
            instances=instances,
            morphs=tuple(morphs),
        )


EMPTY_SCENE = Scene(
    geometries=(),
    mesh_names=(),
    mesh_geometries=np.empty(0, np.intp),
    primitives=PrimitiveTable(np.zeros(1, np.intp), np.empty(0, np.intp), np.empty(0, np.intp)),
    materials=(),
)


def _get_span(offsets: Integers, segment: int) -> slice:
    return slice(offsets[segment], offsets[segment + 1])
