"""Collection of the meshes to bake. Instances of a mesh that look different are separate variants of it."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace

import bpy
import numpy as np

from meshpack.core.diagnostics import Diagnostics
from meshpack.kernels.arrays import Doubles, Integers, Vector
from meshpack.model.material import Slot

from ..materials.sources import InstanceValues, Source
from ..materials.surface import Surface, classify_slots
from ..materials.textures import ResolvedInput
from ..mesh.attributes import MeshLayers, find_layers
from ..mesh.reader import open_mesh, read_face_slots
from ..scene.instances import ObjectInstance
from .instance_values import InstanceValueReader
from .patches import Patch, read_patch
from .programs import ProgramTable, collect_sources
from .texels import FACTOR_DECIMALS

MIN_VARIANT_LIMIT = 16
MAX_VARIANT_TRIANGLES = 1 << 18
"""A mesh has at most `MIN_VARIANT_LIMIT` variants, or more while their triangles total less than this."""
MAX_VARIANT_LIMIT = 4096
_SCALE_STEPS_PER_OCTAVE = 2
"""Instances whose scales round to the same step share a baked bump."""


@dataclass(eq=False)
class SourceMesh:
    """An evaluated mesh with one assignment of materials."""

    layers: MeshLayers
    attribute_names: set[str]
    corner_count: int
    material_faces: Mapping[Surface, Integers]
    instance_sources: list[Source]
    uses_world_space: bool
    uses_scale: bool
    variant_limit: int
    patch: Patch | None
    """None if no material needs more than an image bake."""
    variants: dict[Vector, "Variant"] = field(default_factory=dict)
    nearest_variants: "_NearestVariantSearch | None" = None


@dataclass(eq=False)
class VariantMaterial:
    surface: Surface
    """Classified with the variant's instance values."""
    faces: Integers
    pending_slots: set[Slot]
    """The slots that remain to be baked in the UV space of the mesh."""
    baked_inputs: dict[Slot, ResolvedInput] = field(default_factory=dict)


@dataclass(eq=False)
class Variant:
    mesh: SourceMesh
    matrix: Doubles
    """The world matrix of the first instance, in Blender units."""
    instance_values: InstanceValues
    materials: list[VariantMaterial]
    instance_keys: list[str] = field(default_factory=list)

    @property
    def scale_matrix(self) -> Doubles:
        return np.diag([*np.linalg.norm(self.matrix[:3, :3], axis=0), 1])


class _NearestVariantSearch:
    def __init__(self, variants: Mapping[Vector, Variant]) -> None:
        self._keys, self._variants = np.array(list(variants)), list(variants.values())

    def find_variant(self, key: Vector) -> Variant:
        return self._variants[int(np.square(self._keys - key).sum(axis=1).argmin())]


class VariantCollector:
    """Valid for one iteration over the instances."""

    def __init__(
        self, programs: ProgramTable, materials: set[bpy.types.Material], diagnostics: Diagnostics
    ) -> None:
        """`materials` are the originals that may need a bake."""
        self._programs = programs
        self._materials = materials
        self._diagnostics = diagnostics
        self._is_edit_mode = any(mesh.is_editmode for mesh in bpy.data.meshes)
        self._value_reader = InstanceValueReader()
        self._meshes: dict[Hashable, SourceMesh | None] = {}
        self._instance_surfaces: dict[Hashable, Surface] = {}

    def collect_variants(self, instances: Iterable[ObjectInstance]) -> list[Variant]:
        for instance in instances:
            slot_materials = tuple(
                material and material.original for material in instance.list_slot_materials()
            )
            if self._materials.isdisjoint(slot_materials):
                continue
            if (key := (instance.data_pointer, slot_materials)) not in self._meshes:
                with open_mesh(instance, self._is_edit_mode) as mesh:
                    self._meshes[key] = (
                        self._read_mesh(mesh, instance, slot_materials)
                        if mesh and len(mesh.polygons)
                        else None
                    )
            if source_mesh := self._meshes[key]:
                self._get_variant(source_mesh, instance).instance_keys.append(instance.key)
        return [variant for mesh in self._meshes.values() if mesh for variant in mesh.variants.values()]

    def _read_mesh(
        self,
        mesh: bpy.types.Mesh,
        instance: ObjectInstance,
        slot_materials: tuple[bpy.types.Material | None, ...],
    ) -> SourceMesh:
        layers, attribute_names = find_layers(mesh, instance.source), set(mesh.attributes.keys())
        first_slots = np.array([slot_materials.index(material) for material in slot_materials])
        face_slots = first_slots[read_face_slots(mesh, len(slot_materials))]
        material_faces = {
            self._programs.material_reader.get_surface(material): np.flatnonzero(face_slots == slot)
            for slot in np.unique(face_slots).tolist()
            if (material := slot_materials[slot])
        }
        baked_programs = [
            self._programs.get_program(surface, slot)
            for surface in material_faces
            for slot in self._programs.select_mesh_slots(surface, layers, attribute_names)
        ]
        # Exact slots are baked as well if the atlas replaces their UV set or their tangents.
        sources = collect_sources(
            program for surface in material_faces for program in self._programs.list_varying_programs(surface)
        )
        variant_limit = MAX_VARIANT_TRIANGLES // len(mesh.loop_triangles)
        return SourceMesh(
            layers=layers,
            attribute_names=attribute_names,
            corner_count=len(mesh.loops),
            material_faces=material_faces,
            instance_sources=[source for source in sources if source.is_per_instance],
            uses_world_space=any(program.dependencies.uses_world_space for program in baked_programs),
            uses_scale=any(program.dependencies.uses_scale for program in baked_programs),
            variant_limit=min(max(variant_limit, MIN_VARIANT_LIMIT), MAX_VARIANT_LIMIT),
            patch=read_patch(mesh, instance.source, layers, sources) if baked_programs else None,
        )

    def _get_variant(self, mesh: SourceMesh, instance: ObjectInstance) -> Variant:
        values = self._value_reader.read_values(instance, mesh.instance_sources)
        key = tuple(component for value in values for component in value)
        if mesh.uses_world_space:
            key += tuple(np.nan_to_num(instance.matrix).ravel().tolist())
        elif mesh.uses_scale:
            scales = np.linalg.norm(np.nan_to_num(instance.matrix[:3, :3]), axis=0).clip(1e-9)
            key += tuple(np.rint(_SCALE_STEPS_PER_OCTAVE * np.log2(scales)).tolist())
        if key in mesh.variants:
            return mesh.variants[key]
        if len(mesh.variants) < mesh.variant_limit or not instance.is_instance:
            instance_values = dict(zip(mesh.instance_sources, values, strict=True))
            materials = [
                self._make_material(mesh, surface, instance_values) for surface in mesh.material_faces
            ]
            matrix = np.nan_to_num(instance.matrix, posinf=0, neginf=0).astype(np.float64)
            return mesh.variants.setdefault(key, Variant(mesh, matrix, instance_values, materials))
        if not mesh.nearest_variants:
            mesh.nearest_variants = _NearestVariantSearch(mesh.variants)
            self._diagnostics.warn(
                f"its instances have more than {mesh.variant_limit} different appearances, "
                "so the others use the most similar one",
                "Realize the instances, or store the variation in a color attribute",
                instance.key.partition("#")[0],
                code="too-many-material-variants",
            )
        return mesh.nearest_variants.find_variant(key)

    def _make_material(self, mesh: SourceMesh, surface: Surface, values: InstanceValues) -> VariantMaterial:
        faces = mesh.material_faces[surface]
        if values:
            surface = self._classify_instance(surface, values)
        return VariantMaterial(
            surface, faces, self._programs.select_mesh_slots(surface, mesh.layers, mesh.attribute_names)
        )

    def _classify_instance(self, surface: Surface, values: InstanceValues) -> Surface:
        """With the instance's values as constants, a slot can reduce to a factor times an image."""
        if (key := (surface, *values.items())) not in self._instance_surfaces:
            programs = self._programs.list_varying_programs(surface)
            slots = [
                program.slot for program in programs if not program.dependencies.sources.isdisjoint(values)
            ]
            classified = classify_slots(surface, slots, values)
            # An image bake is shared by all instances, so a slot that needs one is baked per variant instead.
            exact_slots = [
                slot
                for slot in slots
                if not (item := classified.inputs.get(slot)) or not item.needs_image_bake
            ]
            if exact_slots != slots:
                classified = classify_slots(surface, exact_slots, values)
            inputs = {
                slot: replace(item, factor=item.factor.round(FACTOR_DECIMALS)) if slot in slots else item
                for slot, item in classified.inputs.items()
            }
            self._instance_surfaces[key] = replace(classified, inputs=inputs)
        return self._instance_surfaces[key]
