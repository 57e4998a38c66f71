"""Collection of the scene's instances, reading every distinct mesh once."""

import hashlib
from collections.abc import Container, Hashable
from dataclasses import dataclass, field

import bpy
import numpy as np

from meshpack.core.progress import ProgressCallback

from ..mesh.reader import MeshCollector
from ..mesh.records import BakedMesh, MeshRecord
from .context import ExportContext
from .instances import ObjectInstance, SlotMaterials

_PROGRESS_STEP_COUNT = 50
_ATTRIBUTE_TOLERANCE = 1e-6
"""The Bevel modifier gives different last bits in UVs and normals on every evaluation."""


@dataclass(frozen=True, eq=False)
class SharedMeshes:
    """Distinct meshes and their instances, both in dependency graph order."""

    meshes: list[MeshRecord] = field(default_factory=list)
    instances: list[ObjectInstance] = field(default_factory=list)
    instance_meshes: list[int] = field(default_factory=list)
    """One index into `meshes` per instance."""
    exported_objects: set[bpy.types.Object] = field(default_factory=set)
    """The `instancer` of every instance that has faces or is in `skipped_keys`."""


def collect_shared_meshes(
    export_context: ExportContext, skipped_keys: Container[str], on_progress: ProgressCallback
) -> SharedMeshes:
    """Geometry is not copied per instance, so memory use is proportional to that of Blender's meshes."""
    shared = SharedMeshes()
    mesh_cache = _MeshCache(export_context, shared.meshes)
    object_count = len(export_context.object_filter.requested_objects)
    progress_interval = object_count // _PROGRESS_STEP_COUNT + 1
    for instance in export_context.iterate_instances():
        if instance.key not in skipped_keys:
            if (mesh_index := mesh_cache.get_mesh_index(instance)) is None:
                continue
            shared.instances.append(instance)
            shared.instance_meshes.append(mesh_index)
        if instance.instancer not in shared.exported_objects:
            shared.exported_objects.add(instance.instancer)
            if len(shared.exported_objects) % progress_interval == 0:
                on_progress(len(shared.exported_objects) / object_count)
    return shared


class _MeshCache:
    """Appends every distinct mesh to `meshes`."""

    def __init__(self, export_context: ExportContext, meshes: list[MeshRecord]) -> None:
        self._meshes = meshes
        self._collector = MeshCollector(export_context.mesh_reader)
        self._baked_meshes = export_context.mesh_reader.baked_meshes
        self._compares_content = export_context.options.transforms != "BAKE"
        self._indices_by_source: dict[Hashable, int | None] = {}
        self._indices_by_materials: dict[Hashable, int | None] = {}
        self._indices_by_digest: dict[Hashable, int] = {}

    def get_mesh_index(self, instance: ObjectInstance) -> int | None:
        """Return an index into `meshes`, or None if the mesh has no faces."""
        baked = self._baked_meshes.get(instance.key)
        if not instance.is_instance:
            return self._get_index_by_materials(instance, baked)
        source_key = instance.data_pointer, instance.source, baked  # One source has one set of materials.
        if source_key not in self._indices_by_source:
            self._indices_by_source[source_key] = self._get_index_by_materials(instance, baked)
        return self._indices_by_source[source_key]

    def _get_index_by_materials(self, instance: ObjectInstance, baked: BakedMesh | None) -> int | None:
        slot_materials = instance.list_slot_materials()
        key = instance.data_pointer, slot_materials, baked
        if key in self._indices_by_materials:
            return self._indices_by_materials[key]
        index = self._indices_by_materials[key] = self._add_mesh(instance, slot_materials)
        return index

    def _add_mesh(self, instance: ObjectInstance, slot_materials: SlotMaterials) -> int | None:
        if not (mesh := self._collector.add_mesh(instance, slot_materials)):
            return None
        # Blender evaluates linked duplicates with modifiers separately, even if the results are equal.
        if self._compares_content and (original := instance.source.data) and original.users > 1:
            index = self._indices_by_digest.setdefault((original, _compute_digest(mesh)), len(self._meshes))
            if index < len(self._meshes) and _are_attributes_close(self._meshes[index], mesh):
                mesh.pool.remove_last_segment()
                return index
        self._meshes.append(mesh)
        return len(self._meshes) - 1


def _compute_digest(mesh: MeshRecord) -> Hashable:
    """Return a key of the pool, materials, topology and positions."""
    geometry, digest = mesh.pool.view_segment(mesh.segment), hashlib.sha256()
    for values in (geometry.point_attributes["position"], geometry.corner_points, geometry.triangles):
        digest.update(values.data)
    if mesh.materials.triangle_primitives is not None:
        digest.update(mesh.materials.triangle_primitives.data)
    return mesh.pool, mesh.materials.primitive_materials, digest.digest()


def _are_attributes_close(first: MeshRecord, second: MeshRecord) -> bool:
    """Both meshes must have the same digest."""
    first_attributes, second_attributes = (
        {**geometry.point_attributes, **geometry.corner_attributes}
        for geometry in (first.pool.view_segment(first.segment), second.pool.view_segment(second.segment))
    )
    return all(
        np.abs(values - second_attributes[name]).max() <= _ATTRIBUTE_TOLERANCE
        for name, values in first_attributes.items()
    )
