"""Conversion of a Blender scene to the scene model, with its skeleton, clips and morph targets."""

from dataclasses import replace

import bpy

from meshpack.core.diagnostics import Diagnostics
from meshpack.core.formatting import format_count
from meshpack.core.options import Options
from meshpack.core.progress import ProgressCallback, ignore_progress, scale_progress
from meshpack.model.animation import NodeTrack
from meshpack.model.scene import Scene
from meshpack.transforms.conform import warn_layout_without_skinning

from ..hierarchy.reader import attach_hierarchy
from ..hierarchy.tree import build_node_tree
from ..scene.context import open_export_context
from ..scene.reader import prepare_materials, read_meshes
from .clip_catalog import get_sample_rate
from .clip_specs import ClipSpec
from .correctives import add_correctives
from .deformers import analyze_deformers
from .generated_motion import GeneratedMotionSampler
from .joints import SkeletonBuilder
from .limitations import warn_absolute_shape_keys, warn_unsupported_joint_transforms
from .local_transforms import compute_local_transforms
from .meshes import read_animated_meshes
from .node_tracks import NodeAnimator
from .playback import use_rest_position
from .rig import build_clips, build_rig, build_skeleton
from .sampling import sample_animation
from .session import AnimationSession, open_animation_session
from .verification import create_probes, measure_pose_errors, warn_pose_errors
from .visibility_tracks import build_scene_visibility

_SAMPLING_PROGRESS_FRACTION = 0.7


def read_animated_scene(
    context: bpy.types.Context,
    options: Options,
    diagnostics: Diagnostics,
    collection: bpy.types.Collection | None = None,
    on_progress: ProgressCallback = ignore_progress,
) -> Scene:
    """Read the active scene, or only `collection`. `on_progress` receives the completed fraction, 0 to 1."""
    with (
        open_export_context(context, options, diagnostics, collection) as export_context,
        open_animation_session(export_context, collection, on_progress) as session,
    ):
        scene = _run_passes(session)
    # Instances of one character repeat its warnings.
    diagnostics.warnings[:] = dict.fromkeys(diagnostics.warnings)
    return scene


def _run_passes(session: AnimationSession) -> Scene:
    export_context, player, on_progress = session.export_context, session.player, session.on_progress
    diagnostics, graph = export_context.diagnostics, player.graph
    has_nodes = export_context.options.transforms == "HIERARCHY"
    sampler = GeneratedMotionSampler(export_context, player)
    deformers = analyze_deformers(player, export_context.options)
    has_deformation = bool(deformers and deformers.has_time_dependent_modifier)
    animation = sample_animation(
        export_context,
        player,
        scale_progress(on_progress, end=_SAMPLING_PROGRESS_FRACTION),
        has_scene_motion=has_deformation or sampler.has_scene_motion,
    )
    generated_motions = sampler.sample_motions(animation.clips)
    animated_objects = frozenset().union(*(clip.affected for clip in animation.clips))
    builder = SkeletonBuilder(animation, export_context.options, generated_motions)
    with use_rest_position(graph):
        mesh_progress = prepare_materials(
            export_context, scale_progress(on_progress, start=_SAMPLING_PROGRESS_FRACTION)
        )
        animated_meshes = read_animated_meshes(export_context, graph, builder, animated_objects, deformers)
        transforms = compute_local_transforms(builder.joints)
        animated_meshes, measured_keys = add_correctives(
            export_context,
            player,
            builder,
            transforms,
            animated_meshes,
            scale_progress(mesh_progress, end=0.9),
        )
        meshes_by_key = {key: animated.mesh for key, animated in animated_meshes.items()}
        for armature in session.library_armatures:
            builder.add_armature(armature)
        tree = build_node_tree(export_context) if has_nodes else None
        scene = read_meshes(
            export_context,
            scale_progress(mesh_progress, start=0.9),
            meshes_by_key,
            tree.list_exported_objects() if tree else session.library_armatures,
        )
        node_tracks: dict[ClipSpec, list[NodeTrack]] = {}
        compute_node_matrices = None
        if tree:
            skinned_keys = {key for key, mesh in meshes_by_key.items() if "joints" in mesh.on_points}
            scene = attach_hierarchy(export_context, tree, scene, skinned_keys)
            animator = NodeAnimator(tree, scene.nodes, builder, generated_motions)
            scene = replace(scene, nodes=animator.attach_to_joints())
            node_tracks = animator.build_tracks(animated_objects, diagnostics)
            compute_node_matrices = animator.compute_instance_matrices
        visibility = build_scene_visibility(export_context, scene, tree, session.visibilities)
        probes = create_probes(
            export_context, animated_meshes, animated_objects, measured_keys, compute_node_matrices
        )

    if len(transforms) < len(builder.joints):
        transforms = compute_local_transforms(builder.joints)
    skeleton = replace(build_skeleton(builder.joints, transforms), skins=tuple(builder.skins))
    morph_rows = {key: row for row, key in enumerate(scene.list_morph_keys())}
    morph_weights = {
        morph_rows[key, name]: weights
        for key, animated in animated_meshes.items()
        for name, weights in animated.morph_weights.items()
    }
    morph_joints = {
        morph_rows[key, name]: animated.base_joint
        for key, animated in animated_meshes.items()
        for name in animated.morph_weights
    }
    clips = build_clips(
        animation.clips,
        transforms,
        morph_weights,
        get_sample_rate(player.scene),
        skeleton.skins,
        morph_joints,
    )

    if not deformers:
        warn_absolute_shape_keys(graph.shape_keys, diagnostics)
    warn_layout_without_skinning(scene, export_context.options.layout, diagnostics)
    warn_unsupported_joint_transforms(
        skeleton.names, transforms, meshes_by_key.values(), diagnostics, bool(deformers)
    )
    errors = measure_pose_errors(export_context, player, probes, skeleton, clips, morph_rows)
    warn_pose_errors(errors, probes, export_context.options, diagnostics)

    rig = build_rig(skeleton, clips, node_tracks, visibility)
    counts = {"joint": len(skeleton.names), "morph target": len(morph_rows), "clip": len(rig.clips)}
    diagnostics.notes.append(
        "Animation: " + ", ".join(format_count(count, noun) for noun, count in counts.items())
    )
    return replace(scene, rig=rig if rig.clips or len(skeleton.names) > 1 else None)
