"""Extraction of animated meshes: in world space, in the bind pose, with skin weights and morph targets."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from meshpack.core.diagnostics import MeshpackError
from meshpack.core.limits import MAX_TRIANGLES
from meshpack.core.options import OFF
from meshpack.kernels.arrays import Doubles, Floats
from meshpack.kernels.remap import any_per_row
from meshpack.model.corners import CornerMesh
from meshpack.model.layout import get_named_attributes
from meshpack.model.mesh import Morph
from meshpack.transforms.affine import VertexTransform, reverse_winding

from ..mesh.processing import check_finite_mesh, get_corner_values
from ..scene.context import ExportContext
from .animation_data import DataBlock
from .deformers import DeformerAnalysis
from .dependency_graph import DependencyGraph
from .instance_bindings import InstanceBinding, bind_instances
from .joints import WORLD_JOINT, MeshBinding, SkeletonBuilder
from .limitations import warn_dropped_weights, warn_unsupported_skin_settings
from .shape_keys import ShapeKeyTarget, read_shape_key_targets, zero_shape_keys
from .time_series import TimeSeries
from .undo import UndoStack
from .weights import (
    SkinWeights,
    VertexGroups,
    compute_skin_weights,
    create_rigid_weights,
    fill_unused_slots,
    read_vertex_groups,
)


@dataclass(frozen=True, eq=False)
class AnimatedMesh:
    mesh: CornerMesh
    morph_weights: Mapping[str, TimeSeries]
    """(row_count, 1) weights by morph target name."""
    has_split_corners: bool
    """Whether every face corner became a separate point, because a morph target has per-corner deltas."""
    instance: InstanceBinding
    base_joint: int
    """The first joint of its skin, or `WORLD_JOINT`."""
    has_dropped_weights: bool


@dataclass(frozen=True, eq=False)
class _EvaluatedMesh:
    """An object-space mesh, which several instances can share."""

    mesh: CornerMesh
    source: DataBlock
    vertex_groups: VertexGroups | None
    """None unless the mesh is skinned."""


def read_animated_meshes(
    export_context: ExportContext,
    graph: DependencyGraph,
    skeleton: SkeletonBuilder,
    animated_objects: frozenset[DataBlock],
    deformers: DeformerAnalysis | None,
) -> dict[str, AnimatedMesh]:
    """Return the instances of `animated_objects` that move, by key. The scene must be in the rest state.

    With `deformers`, also return the static instances that may need corrective morph targets.
    """
    instances = bind_instances(export_context, skeleton, animated_objects, deformers)
    bindings = {key: instance.mesh_binding for key, instance in instances.items()}
    deformable_objects = list(
        dict.fromkeys(instance.source for instance in instances.values() if instance.has_deformers)
    )
    with _disable_armature_modifiers(deformable_objects), zero_shape_keys(deformable_objects):
        evaluated_meshes = _read_evaluated_meshes(export_context, bindings)
        targets_by_object = read_shape_key_targets(export_context, graph, deformable_objects)

    animated_meshes = {}
    for key, evaluated in evaluated_meshes.items():
        instance, binding, mesh = instances[key], bindings[key], replace(evaluated.mesh, name=key)
        has_dropped_weights, base_joint = False, WORLD_JOINT
        if binding.has_joints:
            weights = _compute_weights(export_context, evaluated, binding)
            base_joint = skeleton.get_base_joint(int(weights.attributes["joints"].max()))
            fill_unused_slots(weights.attributes, base_joint)
            mesh = replace(mesh, on_points={**mesh.on_points, **weights.attributes})
            has_dropped_weights = bool(weights.dropped_fractions.any())
        targets = targets_by_object[evaluated.source] if instance.has_deformers else []
        morph_weights = {
            target.name: skeleton.animation.read_shape_key_weights(
                evaluated.source.data.shape_keys, target.name
            )
            for target in targets
        }
        has_split_corners = any(target.is_per_corner for target in targets)
        animated_meshes[key] = AnimatedMesh(
            mesh=_transform_to_bind_pose(mesh, binding.matrix, targets, morph_weights, has_split_corners),
            morph_weights=morph_weights,
            has_split_corners=has_split_corners,
            instance=instance,
            base_joint=base_joint,
            has_dropped_weights=has_dropped_weights,
        )
    return animated_meshes


@contextmanager
def _disable_armature_modifiers(objects: Sequence[DataBlock]) -> Iterator[None]:
    """Even in Rest Position the modifier rounds positions, and collapses them at armature scale 0."""
    with UndoStack() as undo:
        for obj in objects:
            for modifier in obj.modifiers:
                if modifier.type == "ARMATURE":
                    undo.set_attribute(modifier, "show_viewport", False)
        yield


def _read_evaluated_meshes(
    export_context: ExportContext, bindings: Mapping[str, MeshBinding]
) -> dict[str, _EvaluatedMesh]:
    cache: dict[Hashable, _EvaluatedMesh | None] = {}
    meshes_by_key, triangle_count = {}, 0
    for instance in export_context.iterate_instances() if bindings else ():
        if not (binding := bindings.get(instance.key)):
            continue
        cache_key = (
            instance.source,
            instance.data_pointer,
            export_context.mesh_reader.baked_meshes.get(instance.key),
        )
        if cache_key not in cache:
            mesh = export_context.mesh_reader.read_mesh(instance)
            vertex_groups = read_vertex_groups(instance.object) if mesh and binding.skins else None
            cache[cache_key] = _EvaluatedMesh(mesh, instance.source, vertex_groups) if mesh else None
        if evaluated := cache[cache_key]:
            meshes_by_key[instance.key] = evaluated
            triangle_count += len(evaluated.mesh.triangles) // 3
    if triangle_count > MAX_TRIANGLES:
        raise MeshpackError(
            f"animated meshes have {triangle_count:,} triangles: expected at most {MAX_TRIANGLES:,}",
            "Each animated instance is a copy: export heavily instanced meshes without --animation",
            code="too-many-triangles",
        )
    return meshes_by_key


def _get_max_influences(export_context: ExportContext) -> int:
    """An explicit layout overrides `influences`, because dropping a set later would denormalize weights."""
    attribute_names = get_named_attributes(export_context.options.layout)
    if attribute_names is None:
        return int(export_context.options.influences)
    return 8 if "weights1" in attribute_names else 4


def _compute_weights(
    export_context: ExportContext, evaluated: _EvaluatedMesh, binding: MeshBinding
) -> SkinWeights:
    max_influences, point_count = _get_max_influences(export_context), evaluated.mesh.point_count
    if not binding.skins or evaluated.vertex_groups is None:
        return create_rigid_weights(binding.parent_joint, point_count, max_influences)
    weights = compute_skin_weights(
        evaluated.vertex_groups, binding.skins, binding.parent_joint, point_count, max_influences
    )
    name, diagnostics = evaluated.source.name_full, export_context.diagnostics
    has_correctives = export_context.options.deform_tolerance != OFF
    warn_dropped_weights(name, weights, max_influences, diagnostics, has_correctives)
    if not has_correctives:
        warn_unsupported_skin_settings(name, binding.skins, weights, diagnostics)
    return weights


def _transform_to_bind_pose(
    mesh: CornerMesh,
    matrix: Doubles,
    targets: Sequence[ShapeKeyTarget],
    morph_weights: Mapping[str, TimeSeries],
    has_split_corners: bool,
) -> CornerMesh:
    corner_points = mesh.corner_points
    if has_split_corners:
        on_points = {name: values.take(corner_points, axis=0) for name, values in mesh.on_points.items()}
        mesh = replace(
            mesh, on_points=on_points, corner_points=np.arange(len(corner_points), dtype=np.uint32)
        )
    with np.errstate(over="ignore", invalid="ignore"):
        transform = VertexTransform.from_matrices(matrix)
        mesh = replace(
            mesh,
            on_points=transform.transform_attributes(mesh.on_points),
            on_corners=transform.transform_attributes(mesh.on_corners),
            triangles=reverse_winding(mesh.triangles) if transform.is_reflection[0] else mesh.triangles,
        )
    check_finite_mesh(mesh)
    has_normals = "normal" in mesh.on_points or "normal" in mesh.on_corners
    base_normals = get_corner_values(mesh, "normal") if targets and has_normals else None

    morphs = []
    for target in targets:
        position_deltas = target.position_deltas
        if has_split_corners and not target.is_per_corner:
            position_deltas = position_deltas.take(corner_points, axis=0)
        with np.errstate(over="ignore", invalid="ignore"):
            position_deltas = transform.transform_vectors(position_deltas)
        if not np.isfinite(position_deltas).all():
            cause = f"shape key '{target.name}' contains NaN or infinity"
            raise MeshpackError(cause, "Fix or delete the shape key", mesh.name, code="non-finite-shape-key")
        normal_deltas = _compute_normal_deltas(base_normals, target.normals, transform)
        default_weight = morph_weights[target.name].rest_value.item()
        morphs.append(Morph(target.name, position_deltas, normal_deltas, default_weight))
    return replace(mesh, morphs=tuple(morphs))


def _compute_normal_deltas(
    base_normals: Floats | None, target_normals: Floats, transform: VertexTransform
) -> Floats:
    """Return (corner_count, 3) deltas. `base_normals` are transformed already, `target_normals` are not."""
    if base_normals is None:
        return np.zeros_like(target_normals)
    deltas: Floats = transform.transform_attributes({"normal": target_normals})["normal"] - base_normals
    deltas[~(any_per_row(target_normals != 0) & any_per_row(np.abs(deltas) > 1e-6))] = 0
    return deltas
