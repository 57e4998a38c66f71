"""The vertex stage. A triangle index counts the triangles of all draw items, in draw order."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.diagnostics import MeshpackError
from ...kernels.arrays import Doubles, Floats, Integers
from ..draw_list import DrawList
from ..projection import Viewpoint, compute_view_matrix
from .chunks import iter_run_chunks

MAX_TRIANGLE_COUNT = 1_000_000_000


@dataclass(frozen=True, eq=False)
class TriangleBatch:
    triangle_indices: Integers
    """(n,)"""
    item_indices: Integers
    """(n,): indices of draw items, in draw order."""
    vertex_indices: Integers
    """(3, n)"""


class ViewGeometry:
    """A draw list in one camera's view space. The arrays have one column per draw item, in draw order."""

    def __init__(self, draw_list: DrawList, camera: Viewpoint) -> None:
        draw_order = draw_list.sort_items(camera.eye)
        draws, draw_indices = draw_list.packed.draw_records, draw_list.draw_indices[draw_order]

        def expand_field(name: str) -> Integers:
            return draws[name].astype(np.intp).take(draw_indices)

        self._first_indices, self._base_vertices = expand_field("first_index"), expand_field("base_vertex")
        self._triangle_counts = expand_field("index_count") // 3
        self.material_indices = expand_field("material")
        self._first_triangles = self._triangle_counts.cumsum() - self._triangle_counts
        if (triangle_count := self._triangle_counts.sum()) > MAX_TRIANGLE_COUNT:
            raise MeshpackError(
                f"{triangle_count:,} triangles after instancing exceed the limit of {MAX_TRIANGLE_COUNT:,}",
                "Render a subset of the scene",
                code="too-many-instanced-triangles",
            )

        model_view_matrices = camera.rotation @ draw_list.matrices[draw_order]
        model_view_matrices[:, :, 3] += compute_view_matrix(camera)[:, 3]
        self._model_view_matrices = _make_component_major(model_view_matrices)
        self._centers = _make_component_major(draw_list.centers[draw_order])
        direction_matrices = camera.rotation @ draw_list.direction_matrices[draw_order]
        normal_matrices, tangent_matrices = _make_component_major(direction_matrices)
        self._direction_matrices = {"normal": normal_matrices, "tangent": tangent_matrices}
        self._attribute_cache: dict[str, Floats] = {}
        self._unblended_count = int(np.count_nonzero(~draw_list.is_blended))
        self.draw_list = draw_list
        mirror_sign = 1 if np.linalg.det(camera.rotation) > 0 else -1
        self.handedness_sign = draw_list.handedness_sign * mirror_sign
        """-1 if the transformation from file coordinates to view space is a reflection, else 1."""
        self.winding_sign = mirror_sign if draw_list.packed.space.winding == "ccw" else -mirror_sign
        """The sign of a front face's area, with +Y up."""

    def iter_batches(self, is_blended: bool) -> Iterator[TriangleBatch]:
        """Yield either the blended or the unblended triangles, in draw order."""
        items = slice(self._unblended_count, None) if is_blended else slice(0, self._unblended_count)
        for item_offsets, triangle_offsets in iter_run_chunks(self._triangle_counts[items]):
            yield self._assemble_triangles(item_offsets + items.start, triangle_offsets)

    def fetch_triangles(self, triangle_indices: Integers) -> TriangleBatch:
        """If all `triangle_indices` are equal, the batch holds one triangle, for broadcasting."""
        triangle_indices = _collapse_uniform(triangle_indices)
        item_indices = self._find_items(triangle_indices)
        triangle_offsets = triangle_indices - gather_columns(self._first_triangles, item_indices)
        return self._assemble_triangles(item_indices, triangle_offsets)

    def find_material_indices(self, triangle_indices: Integers) -> Integers:
        return self.material_indices.take(self._find_items(triangle_indices))

    def has_attribute(self, name: str) -> bool:
        return name in self.draw_list.attributes

    def fetch_attribute(self, name: str, batch: TriangleBatch) -> Floats:
        """Return the decoded attribute as (component, corner, triangle)."""
        if name not in self._attribute_cache:
            self._attribute_cache[name] = _make_component_major(self.draw_list.attributes[name])
        return self._attribute_cache[name].take(batch.vertex_indices, axis=1)

    def transform_positions(self, batch: TriangleBatch) -> Floats:
        """Return view-space positions as (xyz, corner, triangle)."""
        centers = gather_columns(self._centers, batch.item_indices)[:, None]
        positions = self.fetch_attribute("position", batch) - centers
        matrices = gather_columns(self._model_view_matrices, batch.item_indices)[:, :, None]
        return np.add(_transform_vectors(matrices, positions), matrices[:, 3])

    def transform_directions(self, name: str, batch: TriangleBatch) -> Floats:
        """Return the unnormalized view-space 'normal' or 'tangent' as (xyz, corner, triangle)."""
        matrices = gather_columns(self._direction_matrices[name], batch.item_indices)[:, :, None]
        return _transform_vectors(matrices, self.fetch_attribute(name, batch))

    def _find_items(self, triangle_indices: Integers) -> Integers:
        item_indices: Integers = self._first_triangles.searchsorted(triangle_indices, "right") - 1
        return item_indices

    def _assemble_triangles(self, item_indices: Integers, triangle_offsets: Integers) -> TriangleBatch:
        first_indices = gather_columns(self._first_indices, item_indices) + 3 * triangle_offsets
        indices = self.draw_list.packed.indices.take(first_indices + np.arange(3)[:, None])
        return TriangleBatch(
            triangle_indices=gather_columns(self._first_triangles, item_indices) + triangle_offsets,
            item_indices=item_indices,
            vertex_indices=indices + gather_columns(self._base_vertices, item_indices),
        )


def gather_columns(array: NDArray[Any], column_indices: Integers) -> NDArray[Any]:
    """Return `array[..., column_indices]`, or one column for broadcasting if all indices are equal."""
    columns: NDArray[Any] = array.take(_collapse_uniform(column_indices), axis=-1)
    return columns


def _collapse_uniform(indices: Integers) -> Integers:
    return indices[:1] if (indices == indices[0]).all() else indices


def _make_component_major(rows: Floats | Doubles) -> Floats:
    return np.ascontiguousarray(np.moveaxis(rows, 0, -1), np.float32)


def _transform_vectors(matrices: Floats, vectors: Floats) -> Floats:
    """The explicit sum fixes the rounding order, so a shared vertex is bit-identical in every triangle."""
    result: Floats = matrices[:, 0] * vectors[0] + matrices[:, 1] * vectors[1] + matrices[:, 2] * vectors[2]
    return result
