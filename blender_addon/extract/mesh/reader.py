"""Reading of evaluated meshes into pools.

`MeshCollector.add_mesh` runs once per mesh and dominates the export of many small objects, so it only calls
Blender. Decisions are cached per combination of layers, and NumPy work is deferred to `process_pool`.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from meshpack.core.diagnostics import Diagnostics
from meshpack.core.options import Options
from meshpack.kernels.segments import compute_offsets
from meshpack.model.attributes import format_set_name
from meshpack.model.corners import CornerMesh
from meshpack.model.layout import get_named_attributes
from meshpack.model.material import Material
from meshpack.model.mesh import Submesh

from ..arrays import open_object_mesh, read_column, read_face_sizes, read_indices
from ..materials.reader import MaterialReader
from ..scene.instances import ObjectInstance, SlotMaterials
from .attributes import ATLAS_LAYER, Layer, MeshLayers, find_layers, insert_atlas_layer, read_layer
from .pool_builder import AttributeFormat, Column, PoolBuilder, PoolSignature
from .processing import process_pool
from .records import BakedMesh, MaterialAssignment, MeshRecord


@contextmanager
def open_mesh(instance: ObjectInstance, is_edit_mode: bool) -> Iterator[bpy.types.Mesh | None]:
    """In Edit Mode, `instance.data` lacks UVs and triangles. `to_mesh` is complete, but makes a copy."""
    if not is_edit_mode:
        yield instance.data
        return
    with open_object_mesh(instance.object) as mesh:
        yield mesh


def read_face_slots(mesh: bpy.types.Mesh, slot_count: int) -> NDArray[np.int32]:
    """Return the material slot of every face. Indices are clamped, as in Cycles."""
    if "material_index" not in mesh.attributes:
        return np.zeros(len(mesh.polygons), np.int32)
    return read_indices(mesh, "material_index").view(np.int32).clip(0, slot_count - 1)


class MeshReader:
    """The settings and the material table of one export."""

    def __init__(self, options: Options, diagnostics: Diagnostics) -> None:
        self.options = options
        self.requested_attributes = get_named_attributes(options.layout)
        """None if the layout takes all attributes."""
        self.materials: list[Material] = []
        self.non_numeric_attributes: set[str] = set()
        """Requested custom attributes that were skipped."""
        self.is_edit_mode = any(mesh.is_editmode for mesh in bpy.data.meshes)
        self.material_reader = MaterialReader(diagnostics)
        self.baked_meshes: Mapping[str, BakedMesh] = {}
        """Keyed by instance."""
        self._material_indices: dict[Material, int] = {}

    def read_mesh(self, instance: ObjectInstance) -> CornerMesh | None:
        """Return one processed mesh in object space, or None if it has no faces."""
        if not (record := MeshCollector(self).add_mesh(instance, instance.list_slot_materials())):
            return None
        pool, index_counts = process_pool([record], self.requested_attributes)
        materials = [self.materials[index] for index in record.materials.primitive_materials]
        submeshes = map(Submesh, compute_offsets(index_counts).tolist(), index_counts.tolist(), materials)
        return CornerMesh(
            instance.key,
            pool.point_attributes,
            pool.corner_attributes,
            pool.corner_points,
            pool.triangles,
            tuple(submeshes),
        )

    def read_material(
        self, slot_material: bpy.types.Material | None, layers: MeshLayers, baked: BakedMesh | None
    ) -> int:
        """Return an index into `materials`."""
        original: Any = slot_material.original if baked and slot_material else None
        material = baked.materials.get(original) if baked else None
        material = material or self.material_reader.read_material(
            slot_material, layers.uv_names, layers.color_names
        )
        index = self._material_indices.setdefault(material, len(self.materials))
        if index == len(self.materials):
            self.materials.append(material)
        return index

    def select_tangent_uv(self, material_indices: Sequence[int], uv_set_count: int) -> str | None:
        if not uv_set_count or not self.is_requested("tangent"):
            return None
        for index in material_indices:
            if (texture := self.materials[index].get_texture("normal")) and texture.uv_set < uv_set_count:
                return format_set_name("uv", texture.uv_set)
        return "uv" if self.requested_attributes else None

    def is_requested(self, attribute_name: str) -> bool:
        return self.requested_attributes is None or attribute_name in self.requested_attributes


@dataclass(frozen=True, eq=False)
class _ReadPlan:
    """The destination of every array of a mesh."""

    pool: PoolBuilder
    layer_columns: list[tuple[Layer, Column]]
    """`ATLAS_LAYER` can fill several columns."""
    normal_collection: str | None
    """The name of the `Mesh` property to read normals from."""


class MeshCollector:
    """Fills one pool per signature. It must not outlive an evaluation of the dependency graph."""

    def __init__(self, reader: MeshReader) -> None:
        self._reader = reader
        self._uses_vertex_normals = reader.options.normals == "VERTEX"
        self._pools: dict[PoolSignature, PoolBuilder] = {}
        self._plans: dict[Hashable, _ReadPlan] = {}
        self._single_materials: dict[Hashable, MaterialAssignment] = {}

    def add_mesh(self, instance: ObjectInstance, slot_materials: SlotMaterials) -> MeshRecord | None:
        """Return None if the mesh has no faces."""
        if not self._reader.is_edit_mode:
            return self._append_arrays(instance.data, instance, slot_materials)
        with open_mesh(instance, is_edit_mode=True) as mesh:
            return self._append_arrays(mesh, instance, slot_materials) if mesh else None

    def _append_arrays(
        self, mesh: bpy.types.Mesh, instance: ObjectInstance, slot_materials: SlotMaterials
    ) -> MeshRecord | None:
        triangles = mesh.loop_triangles
        if not len(triangles):
            return None
        attributes: Any = mesh.attributes
        layers, baked = find_layers(mesh, instance.source), self._reader.baked_meshes.get(instance.key)
        atlas_uvs = baked.atlas_uvs if baked else None
        if baked and atlas_uvs is not None:
            if len(atlas_uvs) == len(mesh.loops):
                layers = insert_atlas_layer(layers, baked.atlas_uv_set)
            else:  # The topology differs between the rest state and the bind pose.
                baked = None
        if len(slot_materials) > 1 and "material_index" in attributes:
            materials = self._assign_face_materials(mesh, slot_materials, layers, baked)
        else:
            materials = self._assign_single_material(
                slot_materials[0] if slot_materials else None, layers, baked
            )

        has_point_normals = self._uses_vertex_normals or mesh.normals_domain == "POINT"
        plan_key = layers, materials.tangent_uv_name, has_point_normals
        if not (plan := self._plans.get(plan_key)):
            plan = self._plans[plan_key] = self._create_plan(
                layers, materials.tangent_uv_name, has_point_normals
            )

        pool = plan.pool
        pool.triangles.append_property(triangles, "loops")
        pool.corner_points.append_property(attributes[".corner_vert"].data, "value")
        pool.attributes["position"].append_property(attributes["position"].data, "vector")
        if plan.normal_collection:
            pool.attributes["normal"].append_property(getattr(mesh, plan.normal_collection), "vector")
        for layer, column in plan.layer_columns:
            if atlas_uvs is not None and layer is ATLAS_LAYER:
                column.append_rows(atlas_uvs)
            elif layer.is_uv_map:
                column.append_property(attributes[layer.name].data, "vector")
            else:
                is_srgb = self._reader.options.colors == "SRGB"
                column.append_rows(read_layer(mesh, layer, instance.key, is_srgb)[:, : column.width])
        face_sizes = read_face_sizes(mesh) if materials.tangent_uv_name else None
        return MeshRecord(instance.key, pool, pool.finish_segment(), materials, face_sizes)

    def _create_plan(
        self, layers: MeshLayers, tangent_uv_name: str | None, has_point_normals: bool
    ) -> _ReadPlan:
        formats, selected_layers = [AttributeFormat("position", 3, is_per_point=True)], {}
        for name, layer in layers.by_attribute_name.items():
            if not self._reader.is_requested(name) and name != tangent_uv_name:
                continue
            if layer.width is None:
                self._reader.non_numeric_attributes.add(name)
                continue
            selected_layers[name] = layer
            formats.append(
                AttributeFormat(name, 2 if layer in layers.uv else layer.width, layer.is_per_point)
            )
        normal_collection = None
        if tangent_uv_name or self._reader.is_requested("normal"):
            normal_collection = "vertex_normals" if has_point_normals else "corner_normals"
            formats.append(AttributeFormat("normal", 3, has_point_normals))

        signature = PoolSignature(tuple(formats), tangent_uv_name)
        if signature not in self._pools:
            self._pools[signature] = PoolBuilder(signature)
        pool = self._pools[signature]
        return _ReadPlan(
            pool,
            [(layer, pool.attributes[name]) for name, layer in selected_layers.items()],
            normal_collection,
        )

    def _assign_single_material(
        self, slot_material: bpy.types.Material | None, layers: MeshLayers, baked: BakedMesh | None
    ) -> MaterialAssignment:
        if not (assignment := self._single_materials.get((slot_material, layers, baked))):
            indices = (self._reader.read_material(slot_material, layers, baked),)
            assignment = MaterialAssignment(
                indices, None, self._reader.select_tangent_uv(indices, len(layers.uv))
            )
            self._single_materials[slot_material, layers, baked] = assignment
        return assignment

    def _assign_face_materials(
        self, mesh: bpy.types.Mesh, slot_materials: SlotMaterials, layers: MeshLayers, baked: BakedMesh | None
    ) -> MaterialAssignment:
        """Materials of unused slots are not read."""
        face_slots = read_face_slots(mesh, len(slot_materials))
        primitives_by_material: dict[int, int] = {}
        slot_primitives = np.zeros(len(slot_materials), np.uint16)
        for slot in np.bincount(face_slots).nonzero()[0].tolist():
            (material_index,) = self._assign_single_material(
                slot_materials[slot], layers, baked
            ).primitive_materials
            slot_primitives[slot] = primitives_by_material.setdefault(
                material_index, len(primitives_by_material)
            )
        indices, triangle_primitives = tuple(primitives_by_material), None
        if len(indices) > 1:
            triangle_faces = read_column(mesh.loop_triangle_polygons, "value", np.uint32)
            triangle_primitives = slot_primitives.take(face_slots).take(triangle_faces)
        return MaterialAssignment(
            indices, triangle_primitives, self._reader.select_tangent_uv(indices, len(layers.uv))
        )
