"""Validates face indices, removes degenerate faces, and sorts the faces by mesh and material."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...core.diagnostics import Diagnostics, MeshpackError
from ...core.formatting import format_count
from ...kernels.arrays import Doubles, Indices, Integers, Mask
from ...kernels.segments import BATCH_ROWS
from .lines import Int32Array
from .parser import ParsedObj
from .statements import FaceGrouping
from .vertices import VertexTables

_FLOAT32_MAX = float(np.finfo(np.float32).max)


@dataclass(frozen=True, eq=False)
class FaceTable:
    """`corner_*` arrays are (corner_count,) rows of `VertexTables`. The other arrays are (face_count,)."""

    corner_points: Indices
    corner_uvs: Indices
    corner_normals: Indices
    sizes: Int32Array
    """Corner counts."""
    mesh_indices: Int32Array
    material_indices: Int32Array
    smoothing_groups: Int32Array
    line_numbers: Int32Array

    def compute_corner_starts(self) -> Integers:
        """Return (face_count,) indices of the first corner of each face."""
        return self.sizes.cumsum(dtype=np.intp) - self.sizes

    def select_faces(self, face_indices: Integers) -> "FaceTable":
        """Return the faces at `face_indices`, in that order."""
        sizes = self.sizes[face_indices]
        new_corner_starts = sizes.cumsum(dtype=np.intp) - sizes
        corner_indices = (self.compute_corner_starts()[face_indices] - new_corner_starts).repeat(sizes)
        corner_indices += np.arange(len(corner_indices))
        return replace(
            self.select_corners(corner_indices, sizes),
            mesh_indices=self.mesh_indices[face_indices],
            material_indices=self.material_indices[face_indices],
            smoothing_groups=self.smoothing_groups[face_indices],
            line_numbers=self.line_numbers[face_indices],
        )

    def select_corners(self, selection: Integers | Mask, new_sizes: Int32Array) -> "FaceTable":
        return replace(
            self,
            corner_points=self.corner_points[selection],
            corner_uvs=self.corner_uvs[selection],
            corner_normals=self.corner_normals[selection],
            sizes=new_sizes,
        )

    def batch_by_size(self) -> Iterator[tuple[Integers, Integers]]:
        """Yield faces of equal size: (batch_size,) face indices and (size, batch_size) corner indices."""
        corner_starts = self.compute_corner_starts()
        order = self.sizes.argsort(kind="stable")
        for group in np.split(order, np.diff(self.sizes[order]).nonzero()[0] + 1):
            size = int(self.sizes[group[0]])
            batch_size = BATCH_ROWS // size + 1
            for start in range(0, len(group), batch_size):
                face_indices = group[start : start + batch_size]
                yield face_indices, corner_starts[face_indices] + np.arange(size)[:, None]


def build_faces(
    parsed: ParsedObj, grouping: FaceGrouping, vertices: VertexTables, diagnostics: Diagnostics
) -> FaceTable:
    if not len(parsed.face_sizes):
        if len(parsed.positions):
            cause = "the file has only points or lines, and no faces ('f')"
            raise MeshpackError(cause, "Export a mesh that has faces", code="obj-no-faces")
        cause = "the file has no vertices ('v') and no faces ('f')"
        raise MeshpackError(cause, "Export a mesh as Wavefront OBJ", code="obj-no-vertices")
    if len(line_numbers := parsed.point_or_line_numbers):
        cause = (
            f"skipped {format_count(len(line_numbers), 'point or line element')}: only faces are supported"
        )
        diagnostics.warn(cause, place=f"line {line_numbers[0]}", code="obj-points-or-lines")

    faces = FaceTable(
        corner_points=_validate_indices(parsed, parsed.corner_points, "vertex", len(parsed.positions), 1),
        corner_uvs=_validate_indices(parsed, parsed.corner_uvs, "UV", len(parsed.uvs), 0),
        corner_normals=_validate_indices(parsed, parsed.corner_normals, "normal", len(parsed.normals), 0),
        sizes=parsed.face_sizes,
        mesh_indices=grouping.mesh_indices,
        material_indices=grouping.material_indices,
        smoothing_groups=grouping.smoothing_groups,
        line_numbers=parsed.face_line_numbers,
    )
    faces = _remove_repeated_corners(faces)
    faces = _remove_faces(
        faces, faces.sizes < 3, "fewer than 3 distinct corners", diagnostics, code="obj-degenerate-face"
    )
    faces = _remove_non_finite_faces(faces, vertices.positions, diagnostics)

    sort_keys = faces.mesh_indices.astype(np.int64) << 32 | faces.material_indices
    is_sorted = (sort_keys[1:] >= sort_keys[:-1]).all()
    return faces if is_sorted else faces.select_faces(sort_keys.argsort(kind="stable"))


def _validate_indices(
    parsed: ParsedObj, indices: Int32Array, element_name: str, element_count: int, min_index: int
) -> Indices:
    """Return `indices` as uint32. `min_index` is 0 for an optional element and 1 for a required one."""
    if not element_count and not min_index:  # Some exporters write 1/1/1 in files without 'vt' or 'vn'.
        return np.zeros(len(indices), np.uint32)
    if indices.min(initial=min_index) >= min_index and indices.max(initial=0) <= element_count:
        return indices.view(np.uint32)
    corner_index = ((indices < min_index) | (indices > element_count)).argmax()
    index = indices[corner_index]
    if index > 0:
        reason, remedy = f"the maximum is {element_count:,}", "Export the file again: it may be truncated"
    elif index < 0:
        reason = f"fewer than {-int(index):,} elements precede this line"
        remedy = "Use -1 for the most recent element"
    else:
        reason, remedy = "OBJ indices start at 1", "Add 1 to every index"
    line_number = parsed.face_line_numbers[parsed.face_sizes.cumsum().searchsorted(corner_index, "right")]
    cause = f"{element_name} index {index} is out of range: {reason}"
    raise MeshpackError(cause, remedy, f"line {line_number}", code="index-out-of-range")


def _remove_repeated_corners(faces: FaceTable) -> FaceTable:
    """Remove corners with the same point as their predecessor, and a last corner that repeats the first."""
    points, sizes = faces.corner_points, faces.sizes if faces.sizes.all() else faces.sizes[faces.sizes > 0]
    last_corners = sizes.cumsum(dtype=np.intp) - 1
    first_corners = last_corners - (sizes - 1)
    is_repeated = np.zeros(len(points), bool)
    is_repeated[1:] = points[1:] == points[:-1]
    is_repeated[first_corners] = False
    if is_repeated.any():
        return _remove_repeated_corners(_remove_corners(faces, is_repeated))
    is_repeated[last_corners[points.take(last_corners) == points.take(first_corners)]] = True
    return _remove_corners(faces, is_repeated) if is_repeated.any() else faces


def _remove_corners(faces: FaceTable, is_removed: Mask) -> FaceTable:
    face_indices = faces.sizes.cumsum(dtype=np.intp).searchsorted(is_removed.nonzero()[0], "right")
    removed_counts = np.bincount(face_indices, minlength=len(faces.sizes)).astype(np.int32)
    return faces.select_corners(~is_removed, faces.sizes - removed_counts)


def _remove_non_finite_faces(faces: FaceTable, positions: Doubles, diagnostics: Diagnostics) -> FaceTable:
    if positions.min() >= -_FLOAT32_MAX and positions.max() <= _FLOAT32_MAX:
        return faces
    is_invalid_point = ~(np.abs(positions) <= _FLOAT32_MAX).all(axis=1)
    is_invalid = np.logical_or.reduceat(is_invalid_point[faces.corner_points], faces.compute_corner_starts())
    reason = "a position that is NaN or outside the float32 range"
    return _remove_faces(faces, is_invalid, reason, diagnostics, code="obj-non-finite-position")


def _remove_faces(
    faces: FaceTable, is_invalid: Mask, reason: str, diagnostics: Diagnostics, *, code: str
) -> FaceTable:
    """Remove the `is_invalid` faces with a warning. Raises if no face remains."""
    if not is_invalid.any():
        return faces
    location, remedy = (
        f"line {faces.line_numbers[is_invalid.argmax()]}",
        "Repair the mesh and export it again",
    )
    if is_invalid.all():
        raise MeshpackError(f"no valid faces: every face has {reason}", remedy, location, code=code)
    cause = f"skipped {format_count(int(is_invalid.sum()), 'face')} with {reason}"
    diagnostics.warn(cause, remedy, location, code=code)
    return faces.select_faces((~is_invalid).nonzero()[0])
