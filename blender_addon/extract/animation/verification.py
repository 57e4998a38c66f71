"""Comparison of the exported animation with Blender's evaluation, at two frames of every clip."""

import math
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from meshpack.core.diagnostics import Diagnostics
from meshpack.core.options import Options
from meshpack.kernels.arrays import Doubles, Floats
from meshpack.kernels.matrices import apply_affine
from meshpack.model.animation import Clip, Skeleton
from meshpack.model.attributes import get_semantic
from meshpack.model.builder import build_scene
from meshpack.model.mesh import Mesh
from meshpack.transforms.pose import Pose, apply_pose, sample_clip

from ..arrays import open_object_mesh, read_indices, read_positions
from ..scene.context import ExportContext
from ..scene.instances import ObjectInstance
from .animation_data import DataBlock
from .clip_specs import ClipSpec
from .matrices import select_bind_matrix
from .meshes import AnimatedMesh
from .playback import ClipPlayer
from .time_series import TimeSeries

_RELATIVE_TOLERANCE = 5e-5
"""A fraction of the model's bounding-box diagonal, for an export without `deform_tolerance`."""
_MAX_CHECKED_INSTANCES = 64
"""Per instancer."""


@dataclass(frozen=True, eq=False)
class MeshProbe:
    """The exported points of one instance, in Blender's vertex order."""

    mesh: Mesh
    """Named by instance key. It has only positions, skin weights and morph targets."""
    has_split_corners: bool
    source: DataBlock
    instancer: DataBlock
    node_matrices: TimeSeries | None = None
    """The world matrices of the node that moves `mesh`. None if `mesh` is in world space."""

    def compute_world_positions(self) -> Floats:
        """Return the positions in the bind pose."""
        positions = self.mesh.attributes["position"]
        if self.node_matrices is None:
            return positions
        return _transform_points(positions, select_bind_matrix(self.node_matrices))


@dataclass(frozen=True, eq=False)
class PoseError:
    probe: MeshProbe
    clip: ClipSpec
    frame: float
    distance: float
    """The maximum over all vertices, in meters. Infinite if the vertex counts differ."""


def create_probes(
    export_context: ExportContext,
    animated_meshes: Mapping[str, AnimatedMesh],
    animated_objects: frozenset[DataBlock],
    measured_keys: Container[str],
    compute_node_matrices: Callable[[str], TimeSeries] | None = None,
) -> list[MeshProbe]:
    """The scene must be in the rest state. Instances exported as static are included, to verify that too.

    Those in `measured_keys` are omitted, because they were compared at every frame.
    If nodes move the meshes without a skin, `compute_node_matrices` maps an instance key to world matrices.
    """
    probes, instance_counts = [], Counter[DataBlock]()
    for instance in export_context.iterate_instances():
        instancer = instance.instancer
        instance_counts[instancer] += 1
        if instancer not in animated_objects or instance_counts[instancer] > _MAX_CHECKED_INSTANCES:
            continue
        if instance.key in measured_keys:
            continue
        if animated := animated_meshes.get(instance.key):
            attributes = {
                name: values
                for name, values in animated.mesh.on_points.items()
                if get_semantic(name) in ("position", "joints", "weights")
            }
        elif compute_node_matrices:
            attributes = {
                "position": _read_local_positions(instance, per_corner=False) * export_context.meters_per_unit
            }
        else:
            attributes = {"position": _read_world_positions(export_context, instance, per_corner=False)}
        morphs = animated.mesh.morphs if animated else ()
        mesh = Mesh(instance.key, attributes, np.empty(0, np.uint32), submeshes=(), morphs=morphs)
        if mesh.vertex_count:
            has_split_corners = bool(animated and animated.has_split_corners)
            is_rigid = "joints" not in attributes
            matrices = compute_node_matrices(instance.key) if compute_node_matrices and is_rigid else None
            probes.append(MeshProbe(mesh, has_split_corners, instance.source, instancer, matrices))
    return probes


def measure_pose_errors(
    export_context: ExportContext,
    player: ClipPlayer,
    probes: Sequence[MeshProbe],
    skeleton: Skeleton,
    clips: Mapping[ClipSpec, Clip],
    morph_rows: Mapping[tuple[str, str], int],
) -> Iterator[PoseError]:
    """`morph_rows` maps (mesh name, target name) to the row that the morph tracks of `clips` refer to."""
    probes_by_instancer: dict[DataBlock, list[MeshProbe]] = {}
    for probe in probes:
        probes_by_instancer.setdefault(probe.instancer, []).append(probe)
    sample_indices = {
        spec: sorted({int(spec.sample_rows[spec.sample_count * 2 // 5]), len(spec.frames) - 1})
        for spec in clips
    }

    for active_clips in player.play_samples(sample_indices):
        probes_by_clip = {
            spec: [probe for instancer in spec.affected for probe in probes_by_instancer.get(instancer, ())]
            for spec in active_clips
        }
        probes_by_key = {probe.mesh.name: probe for group in probes_by_clip.values() for probe in group}
        blender_positions = {
            instance.key: _read_world_positions(
                export_context, instance, probes_by_key[instance.key].has_split_corners
            )
            for instance in (export_context.iterate_instances() if probes_by_key else ())
            if instance.key in probes_by_key
        }
        exported_positions: dict[str, Floats] = {}
        clips_by_key: dict[str, ClipSpec] = {}
        for spec, clip_probes in probes_by_clip.items():
            if clip_probes:
                time = spec.get_sample_position(active_clips[spec]) / clips[spec].sample_rate
                pose = sample_clip(skeleton, clips[spec], time)
                posed = _pose_probes(clip_probes, pose, morph_rows)
                exported_positions |= posed
                clips_by_key |= dict.fromkeys(posed, spec)
        for key, spec in sorted(clips_by_key.items()):
            positions = exported_positions[key]
            if series := probes_by_key[key].node_matrices:
                matrices = series.get_clip_samples(spec)
                positions = _transform_points(positions, matrices[min(active_clips[spec], len(matrices) - 1)])
            distance = _compute_max_distance(positions, blender_positions.get(key))
            yield PoseError(probes_by_key[key], spec, spec.frames[active_clips[spec]], distance)


def warn_pose_errors(
    errors: Iterator[PoseError], probes: Sequence[MeshProbe], options: Options, diagnostics: Diagnostics
) -> None:
    """Warn once per object, with its largest error that exceeds the tolerance."""
    model_sizes = _compute_model_sizes(probes)
    tolerance = _RELATIVE_TOLERANCE if isinstance(options.deform_tolerance, str) else options.deform_tolerance
    largest_errors: dict[DataBlock, PoseError] = {}
    for error in errors:
        probe = error.probe
        rounding_error = 1e-6 * np.abs(probe.compute_world_positions()).max()
        if probe.node_matrices:
            rounding_error += 1e-6 * np.abs(probe.node_matrices.get_clip_samples(error.clip)).max()
        previous_distance = largest_errors[probe.source].distance if probe.source in largest_errors else 0
        if error.distance > max(tolerance * model_sizes[probe] + rounding_error, previous_distance):
            largest_errors[probe.source] = error

    for obj, error in largest_errors.items():
        time = f"at {describe_frame(error.clip, error.frame)}"
        if math.isinf(error.distance):
            warn_topology_change(obj, time, diagnostics)
            continue
        percentage = 100 * error.distance / (model_sizes[error.probe] or 1)
        cause = (
            f"max position error {error.distance:.2g} m ({percentage:.2g}% of the model's diagonal) "
            f"relative to Blender, {time}"
        )
        diagnostics.warn(
            cause, _suggest_modifier_remedy(error.probe), obj.name_full, code="deformation-error"
        )


def warn_topology_change(obj: DataBlock, time: str, diagnostics: Diagnostics) -> None:
    """`time` completes the sentence, as in 'at frame 3 of the scene'."""
    names = ", ".join(
        modifier.name for modifier in obj.modifiers if modifier.show_viewport and modifier.type != "ARMATURE"
    )
    diagnostics.warn(
        f"the topology or the instance count changes {time}, which clips cannot store",
        f"Disable the modifier that causes it, or move it before the Armature: {names}" if names else "",
        obj.name_full,
        code="topology-changes",
    )


def describe_frame(clip: ClipSpec, frame: float) -> str:
    return f"frame {frame:g} of " + (f"clip '{clip.name}'" if clip.bindings else "the scene")


def _pose_probes(
    probes: Sequence[MeshProbe], pose: Pose, morph_rows: Mapping[tuple[str, str], int]
) -> dict[str, Floats]:
    """Return the posed positions by instance key."""
    scene = build_scene([probe.mesh for probe in probes])
    morph_weights = {
        row: pose.morph_weights[morph_rows[key]]
        for row, key in enumerate(scene.list_morph_keys())
        if morph_rows[key] in pose.morph_weights
    }
    positions = apply_pose(scene, Pose(pose.matrices, morph_weights)).concatenate_attribute("position")
    return dict(zip(scene.mesh_names, np.split(positions, scene.vertex_counts.cumsum()[:-1]), strict=True))


def _compute_max_distance(actual: Floats, expected: Floats | None) -> float:
    if expected is None or len(actual) != len(expected):
        return math.inf
    return float(np.linalg.norm(actual - expected, axis=1).max())


def _read_world_positions(
    export_context: ExportContext, instance: ObjectInstance, per_corner: bool
) -> Floats:
    (matrix,) = export_context.convert_matrices([instance.matrix])
    return _transform_points(_read_local_positions(instance, per_corner), matrix)


def _transform_points(positions: Floats, matrix: Doubles) -> Floats:
    return apply_affine(matrix, positions).astype(np.float32)


def _read_local_positions(instance: ObjectInstance, per_corner: bool) -> Floats:
    with open_object_mesh(instance.object) as mesh:
        if not mesh or not len(mesh.polygons):
            return np.empty((0, 3), np.float32)
        positions = read_positions(mesh)
        return positions.take(read_indices(mesh, ".corner_vert"), axis=0) if per_corner else positions


def _compute_model_sizes(probes: Sequence[MeshProbe]) -> dict[MeshProbe, float]:
    """Return, for each probe, the bounding-box diagonal of all probes with the same root object."""
    roots: dict[DataBlock, DataBlock] = {}
    probes_by_root: dict[DataBlock, list[MeshProbe]] = {}
    for probe in probes:
        chain = [probe.instancer]
        while chain[-1] not in roots and chain[-1].parent:
            chain.append(chain[-1].parent)
        root = roots.get(chain[-1], chain[-1])
        roots |= dict.fromkeys(chain, root)
        probes_by_root.setdefault(root, []).append(probe)
    sizes: dict[MeshProbe, float] = {}
    for group in probes_by_root.values():
        positions = np.concatenate([probe.compute_world_positions() for probe in group])
        sizes |= dict.fromkeys(group, float(np.linalg.norm(np.ptp(positions, axis=0))))
    return sizes


def _suggest_modifier_remedy(probe: MeshProbe) -> str:
    """Name the likely causes: the modifiers after an Armature modifier, or else all modifiers."""
    objects = dict.fromkeys([probe.instancer, probe.source])
    modifiers = [modifier for obj in objects for modifier in obj.modifiers if modifier.show_viewport]
    types = [modifier.type for modifier in modifiers]
    after_armature = modifiers[types.index("ARMATURE") :] if "ARMATURE" in types else []
    if names := ", ".join(modifier.name for modifier in after_armature if modifier.type != "ARMATURE"):
        return f"To preview the exported deformation, move these modifiers before the Armature: {names}"
    if names := ", ".join(modifier.name for modifier in modifiers if modifier.type != "ARMATURE"):
        return f"Clips store only joints and shape keys. Check whether these modifiers are animated: {names}"
    return ""
