"""The geometry that a bake evaluates: sets of faces with the attributes that their materials read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import bpy
import numpy as np

from meshpack.kernels.arrays import Doubles, Floats, Integers
from meshpack.kernels.segments import compute_offsets, expand_ranges
from meshpack.kernels.vectors import normalize_vectors

from ..arrays import read_column, read_face_sizes, read_floats, read_indices, read_positions
from ..materials.sources import Source
from ..mesh.attributes import Layer, MeshLayers, read_shader_layer


@dataclass(frozen=True, eq=False)
class Patch:
    positions: Floats
    corner_points: Integers
    face_sizes: Integers
    triangles: Integers
    """(triangle_count, 3) corner indices, in face order."""
    normals: Floats
    """One row per corner, as in `attributes`."""
    attributes: Mapping[Source, Floats]
    """UV maps have 2 components, and all other sources 4."""

    @property
    def corner_count(self) -> int:
        return len(self.corner_points)

    @property
    def triangle_faces(self) -> Integers:
        return np.arange(len(self.face_sizes)).repeat(self.face_sizes - 2)

    @property
    def triangle_positions(self) -> Floats:
        """Shape (triangle_count, 3, 3)."""
        return self.positions.take(self.corner_points.take(self.triangles), axis=0)

    def compute_area_vectors(self) -> Doubles:
        """Return the normal of every triangle, scaled to its area."""
        first, second, third = self.triangle_positions.astype(np.float64).swapaxes(0, 1)
        return np.cross(second - first, third - first) / 2


def read_patch(
    mesh: bpy.types.Mesh, obj: bpy.types.Object, layers: MeshLayers, sources: Iterable[Source]
) -> Patch:
    """Copy the evaluated `mesh` of the original object `obj`, with the mesh attributes among `sources`."""
    patch = Patch(
        positions=np.nan_to_num(read_positions(mesh)),
        corner_points=read_indices(mesh, ".corner_vert").astype(np.intp),
        face_sizes=read_face_sizes(mesh).astype(np.intp),
        triangles=read_column(mesh.loop_triangles, "loops", np.uint32, 3).astype(np.intp).reshape(-1, 3),
        normals=read_floats(mesh.corner_normals, "vector", 3),
        attributes={},
    )
    attributes = {
        source: np.nan_to_num(_read_source(mesh, obj, layers, patch, source))
        for source in sources
        if not source.is_per_instance
    }
    return replace(patch, attributes=attributes)


def convert_to_source_format(values: Floats, source: Source) -> Floats:
    """Return `values` with the component count of `source`, as an Attribute node would output them."""
    converted = np.zeros((len(values), 4), np.float32)
    converted[:, 3] = 1
    converted[:, : 3 if values.shape[1] == 1 else values.shape[1]] = values
    return converted[:, :2] if source.kind == "uv" else converted


def select_faces(patch: Patch, faces: Integers) -> tuple[Patch, Integers]:
    """Return the patch of the ascending indices `faces`, and the index in `patch` of its corners."""
    if len(faces) == len(patch.face_sizes):
        return patch, np.arange(patch.corner_count)
    face_sizes = patch.face_sizes[faces]
    corners = expand_ranges(compute_offsets(patch.face_sizes)[faces], face_sizes)
    triangle_rows = expand_ranges(compute_offsets(patch.face_sizes - 2)[faces], face_sizes - 2)
    points, corner_points = np.unique(patch.corner_points[corners], return_inverse=True)
    selected = Patch(
        positions=patch.positions[points],
        corner_points=corner_points,
        face_sizes=face_sizes,
        triangles=corners.searchsorted(patch.triangles[triangle_rows]),
        normals=patch.normals[corners],
        attributes={source: values[corners] for source, values in patch.attributes.items()},
    )
    return selected, corners


def transform_patch(patch: Patch, matrix: Doubles) -> Patch:
    """Apply the (4, 4) `matrix` to positions and normals. The winding order is unchanged."""
    linear = matrix[:3, :3]
    cofactors = np.cross(np.roll(linear.T, -1, axis=0), np.roll(linear.T, -2, axis=0))  # Exist at scale 0.
    normals = patch.normals @ cofactors * (-1 if np.linalg.det(linear) < 0 else 1)
    return replace(
        patch,
        positions=np.nan_to_num((patch.positions @ linear.T + matrix[:3, 3]).astype(np.float32)),
        normals=normalize_vectors(normals.astype(np.float32)),
    )


def reverse_faces(patch: Patch) -> tuple[Patch, Integers]:
    """Return `patch` with the opposite winding order, and the index in `patch` of its corners."""
    starts, sizes = (
        values.repeat(patch.face_sizes)
        for values in (compute_offsets(patch.face_sizes)[:-1], patch.face_sizes)
    )
    corners = starts + (starts - np.arange(patch.corner_count)) % sizes
    reversed_patch = replace(
        patch,
        corner_points=patch.corner_points[corners],
        triangles=corners.take(patch.triangles[:, ::-1]),
        normals=patch.normals[corners],
        attributes={source: values[corners] for source, values in patch.attributes.items()},
    )
    return reversed_patch, corners


def join_patches(patches: Sequence[Patch], sources: Iterable[Source] = ()) -> Patch:
    """Concatenate `patches` with the attributes `sources`, which are 0 in a patch that lacks them."""
    point_offsets = compute_offsets([len(patch.positions) for patch in patches]).tolist()
    corner_offsets = compute_offsets([patch.corner_count for patch in patches]).tolist()
    attributes = {}
    for source in sources:
        attributes[source] = values = convert_to_source_format(
            np.zeros((corner_offsets[-1], 1), np.float32), source
        )
        for patch, start in zip(patches, corner_offsets, strict=False):
            if source in patch.attributes:
                values[start : start + patch.corner_count] = patch.attributes[source]
    return Patch(
        positions=np.concatenate([patch.positions for patch in patches]),
        corner_points=np.concatenate(
            [patch.corner_points + point_offsets[index] for index, patch in enumerate(patches)]
        ),
        face_sizes=np.concatenate([patch.face_sizes for patch in patches]),
        triangles=np.concatenate(
            [patch.triangles + corner_offsets[index] for index, patch in enumerate(patches)]
        ),
        normals=np.concatenate([patch.normals for patch in patches]),
        attributes=attributes,
    )


def resolve_layer_name(source: Source, layers: MeshLayers) -> str:
    """Return the name of the attribute that `source` reads. A missing UV map selects the first."""
    if source.kind == "uv":
        return source.name if source.name in layers.uv_names else next(iter(layers.uv_names), "")
    return source.name or next(iter(layers.color_names), "")


def _read_source(
    mesh: bpy.types.Mesh, obj: bpy.types.Object, layers: MeshLayers, patch: Patch, source: Source
) -> Floats:
    if source.kind == "normal":
        values = patch.normals
    elif source.kind in ("position", "generated"):
        points = (
            patch.positions if source.kind == "position" else _compute_generated(mesh, obj, patch.positions)
        )
        values = points.take(patch.corner_points, axis=0)
    elif (attribute := mesh.attributes.get(resolve_layer_name(source, layers))) and (
        layer := Layer(attribute.name, attribute.data_type, attribute.domain)
    ).width:
        values = read_shader_layer(mesh, layer)
        if layer.is_per_point:
            values = values.take(patch.corner_points, axis=0)
    else:
        values = np.zeros((patch.corner_count, 1), np.float32)
    return convert_to_source_format(values, source)


def _compute_generated(mesh: bpy.types.Mesh, obj: bpy.types.Object, positions: Floats) -> Floats:
    """Return the undeformed positions in texture space, which spans [0, 1].

    Blender does not expose them, so the original mesh supplies them if it has the same topology.
    """
    original: Any = obj.data
    is_deformed = isinstance(obj.data, bpy.types.Mesh) and (
        original.shape_keys or any(modifier.type != "NODES" for modifier in obj.modifiers)
    )
    if is_deformed and (len(original.vertices), len(original.loops)) == (len(positions), len(mesh.loops)):
        positions = read_floats(original.vertices, "co", 3)
    location, size = np.array(mesh.texspace_location), np.array(mesh.texspace_size)
    generated: Floats = ((positions - location) / (2 * np.where(size == 0, 1, size)) + 0.5).astype(np.float32)
    return generated
