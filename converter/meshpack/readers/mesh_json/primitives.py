"""Validates each mesh's submeshes against its index count, and builds the primitive table."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...core.diagnostics import Diagnostic
from ...kernels.segments import compute_offsets
from ...model.scene import PrimitiveTable
from ..json_document import JsonObject, create_diagnostic
from .arrays import IndexArrays
from .materials import MaterialTable

_COVERAGE_REMEDY = "Cover each triangle with exactly one submesh"


def build_primitive_table(
    meshes: dict[str, JsonObject],
    index_arrays: IndexArrays,
    materials: MaterialTable,
    errors: list[Diagnostic],
) -> PrimitiveTable:
    """An invalid mesh gets no primitives, and its diagnostic is appended to `errors`."""
    primitive_counts, index_counts, material_indices = [], [], []
    for (name, fields), index_count, is_valid in zip(
        meshes.items(), np.diff(index_arrays.offsets).tolist(), index_arrays.is_valid, strict=True
    ):
        submeshes = fields.get("submeshes") or [{"first_index": 0, "index_count": index_count}]
        order = (
            sorted(range(len(submeshes)), key=_create_sort_keys(submeshes).__getitem__)
            if len(submeshes) > 1
            else [0]
        )
        if is_valid and (error := next(_find_range_errors(name, submeshes, order, index_count), None)):
            errors.append(error)
            is_valid = False
        submeshes = [submeshes[index] for index in order if is_valid and submeshes[index]["index_count"]]
        primitive_counts.append(len(submeshes))
        for submesh in submeshes:
            index_counts.append(submesh["index_count"])
            material_indices.append(materials.add_material(submesh.get("material", {})))
    return PrimitiveTable(
        mesh_offsets=compute_offsets(primitive_counts),
        index_counts=np.array(index_counts, np.intp),
        materials=np.array(material_indices, np.intp),
    )


def _create_sort_keys(submeshes: list[JsonObject]) -> list[Any]:
    return [(submesh["first_index"], submesh["index_count"]) for submesh in submeshes]


def _find_range_errors(
    mesh_name: str, submeshes: list[JsonObject], order: list[int], mesh_index_count: int
) -> Iterator[Diagnostic]:
    """`order` sorts `submeshes` by range. Only the first diagnostic is meaningful."""
    if mesh_index_count % 3:
        cause = f"the index count {mesh_index_count:,} is not a multiple of 3"
        yield create_diagnostic(
            (mesh_name, "indices"), cause, "Use 3 indices per triangle", code="incomplete-triangle"
        )
    covered_count = 0
    for index in order:
        first_index, index_count = int(submeshes[index]["first_index"]), int(submeshes[index]["index_count"])
        if first_index % 3 or index_count % 3:
            cause = f"first_index {first_index} and index_count {index_count} must both be multiples of 3"
        elif first_index + index_count > mesh_index_count:
            cause = (
                f"the range ends at {first_index + index_count}, but the mesh has {mesh_index_count} indices"
            )
        elif index_count and first_index != covered_count:
            cause = f"first_index is {first_index}, but the preceding submeshes end at {covered_count}"
        else:
            covered_count += index_count
            continue
        yield create_diagnostic(
            (mesh_name, "submeshes", index), cause, _COVERAGE_REMEDY, code="invalid-submesh-range"
        )
    if covered_count != mesh_index_count:
        cause = f"the submeshes cover {covered_count} of {mesh_index_count} indices"
        yield create_diagnostic(
            (mesh_name, "submeshes"), cause, _COVERAGE_REMEDY, code="invalid-submesh-range"
        )
