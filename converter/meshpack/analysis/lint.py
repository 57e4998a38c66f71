"""Checks for data that is valid but probably unintended."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..core.diagnostics import Diagnostic
from ..core.formatting import format_count
from ..kernels.arrays import Mask
from ..kernels.vectors import dot_rows
from ..model.attributes import format_set_name
from ..model.geometry import Geometry
from ..model.scene import Scene
from ..transforms.normals import compute_triangle_normals

_NORMAL_LENGTH_TOLERANCE = 0.01
"""Accepts normals that were quantized to 8 bits or written with two decimals."""


@dataclass(frozen=True)
class _Rule:
    code: str
    is_per_vertex: bool
    """False for a rule about triangles."""
    cause: str
    remedy: str


_DEGENERATE = _Rule(
    "degenerate-triangles", False, "with zero area", "Remove them with Mesh > Clean Up in Blender"
)
_INVERTED = _Rule(
    "inverted-winding", False, "wound against the normals", "Reverse the winding, or negate the normals"
)
_UNUSED = _Rule(
    "unused-vertices", True, "unused by any triangle", "Remove them, or let 'meshpack pack' do so"
)
_NOT_UNIT = _Rule(
    "non-unit-normals", True, "with a normal that is not of unit length", "Normalize the normals"
)


def lint_scene(scene: Scene) -> list[Diagnostic]:
    """Return warnings about geometry in mesh order, followed by warnings about textures."""
    warnings: dict[int, list[Diagnostic]] = {
        mesh: [Diagnostic("the mesh has no triangles", place=scene.mesh_names[mesh], code="empty-mesh")]
        for mesh in np.flatnonzero(scene.index_counts == 0).tolist()
    }
    for geometry, meshes in zip(scene.geometries, scene.geometry_meshes, strict=True):
        with np.errstate(over="ignore", invalid="ignore"):
            violations = list(_find_violations(geometry, scene.space.facing))
        for rule, is_violated in violations:
            offsets = geometry.vertex_offsets if rule.is_per_vertex else geometry.index_offsets // 3
            rows = np.flatnonzero(is_violated)
            row_offsets = rows.searchsorted(offsets)
            for segment in np.flatnonzero(np.diff(row_offsets)):
                first_row = rows[row_offsets[segment]] - offsets[segment]
                count = row_offsets[segment + 1] - row_offsets[segment]
                warning = _create_warning(rule, scene.mesh_names[meshes[segment]], first_row, count)
                warnings.setdefault(int(meshes[segment]), []).append(warning)
    return [
        *(warning for mesh in sorted(warnings) for warning in warnings[mesh]),
        *dict.fromkeys(_lint_textures(scene)),
    ]


def _create_warning(rule: _Rule, mesh_name: str, first_row: int, count: int) -> Diagnostic:
    if rule.is_per_vertex:
        subject, place = format_count(count, "vertex", "vertices"), f"{mesh_name}.vertices[{first_row}]"
    else:
        subject, place = format_count(count, "triangle"), f"{mesh_name}.indices[{3 * first_row}]"
    return Diagnostic(f"{subject} {rule.cause}", rule.remedy, place, code=rule.code)


def _find_violations(geometry: Geometry, facing: int) -> Iterator[tuple[_Rule, Mask]]:
    """Yield each rule with the mask of the vertices or triangles that violate it."""
    indices = geometry.compute_absolute_indices()
    face_normals = compute_triangle_normals(geometry.attributes["position"], indices)
    yield _DEGENERATE, ~face_normals.any(axis=1)
    yield _UNUSED, np.bincount(indices, minlength=geometry.vertex_count) == 0
    if (normals := geometry.attributes.get("normal")) is not None:
        yield _NOT_UNIT, np.abs(np.sqrt(dot_rows(normals, normals)) - 1) > _NORMAL_LENGTH_TOLERANCE
        # On a smooth-shaded crease one corner's normal may oppose the face, but not all three.
        is_opposed = [
            dot_rows(face_normals, normals.take(indices[corner::3], axis=0)) * facing < 0
            for corner in range(3)
        ]
        yield _INVERTED, np.logical_and.reduce(is_opposed)


def _lint_textures(scene: Scene) -> Iterator[Diagnostic]:
    primitives = scene.primitives
    for mesh, material in zip(primitives.meshes.tolist(), primitives.materials.tolist(), strict=True):
        for texture in scene.materials[material].textures:
            image, uv_name = texture.image, format_set_name("uv", texture.uv_set)
            if image.data is None and not os.path.isfile(image.file):  # noqa: PTH113 (Path.is_file can raise)
                yield Diagnostic(
                    f"texture '{image.file}' not found",
                    "Restore the file, or correct the path",
                    code="missing-texture",
                )
            if uv_name not in scene.geometries[scene.mesh_geometries[mesh]].attributes:
                cause = f"a texture uses the attribute '{uv_name}', which the mesh does not have"
                yield Diagnostic(cause, "Unwrap the mesh", scene.mesh_names[mesh], code="missing-uv-set")
