"""The passes from the mesh library to a scene, with its nodes and its rig."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...core.formatting import format_count
from ...core.options import Options
from ...model.animation import Rig
from ...model.scene import Scene
from ...transforms.conform import warn_layout_without_skinning
from .accessors import AccessorReader
from .assembly import SceneAssembler
from .channels import WEIGHTS, Animation, read_animations
from .clips import NodeTarget, TrackTargets, build_clips
from .colliders import fit_colliders, read_collision_settings
from .document import Document
from .instances import MeshInstance
from .library import MeshLibrary
from .nodes import NodeForest
from .skeleton import SkeletonBuilder


def build_scene(
    document: Document, accessors: AccessorReader, forest: NodeForest, library: MeshLibrary, options: Options
) -> Scene:
    collision_settings, requests = read_collision_settings(forest, library), library.requests
    undrawn_rows = {row for row, settings in collision_settings.items() if not settings.is_drawn}
    instances = [instance for instance in library.instances if instance.source_row not in undrawn_rows]
    target_counts = {instance.source_row: len(instance.weights) for instance in instances if instance.weights}
    animations = read_animations(document, accessors, forest, target_counts) if options.animation else []
    channels = [channel for animation in animations for channel in animation.channels]
    moving_rows = {channel.row for channel in channels if channel.path != WEIGHTS}
    skeleton = SkeletonBuilder(document, accessors, forest, moving_rows)
    scene = SceneAssembler(
        document=document,
        forest=forest,
        library=library.scene,
        options=options,
        skeleton=skeleton,
        influences=library.influences,
        moving_rows=moving_rows,
        morphing_rows={channel.row for channel in channels if channel.path == WEIGHTS},
    ).assemble_scene(instances)

    instances_by_name = {forest.names[instance.row]: instance for instance in instances}
    mesh_instances = [instances_by_name[name] for name in scene.mesh_names]
    node_targets = {}
    if options.transforms == "HIERARCHY" and forest.scene_count:
        from .hierarchy import HierarchyReader, attach_to_joints, build_node_tree

        tree = build_node_tree(forest, skeleton.skin_rows)
        node_targets = tree.list_track_targets(moving_rows)
        scene = HierarchyReader(
            document=document,
            forest=forest,
            tree=tree,
            mesh_elements={
                forest.names[instance.row]: requests[instance.request].mesh.element
                for instance in mesh_instances
            },
            material_elements=library.material_elements,
            collision_settings=collision_settings,
            colliders=fit_colliders(forest, library, collision_settings),
        ).attach_hierarchy(scene, attach_to_joints(forest, tree, skeleton) if options.animation else {})
    _note_omissions(document, options, len(collision_settings), has_skins=bool(skeleton.skin_rows))
    if not options.animation:
        return scene
    warn_layout_without_skinning(scene, options.layout, document.diagnostics)
    targets = _list_track_targets(scene, mesh_instances, skeleton, node_targets)
    return replace(scene, rig=_build_rig(document, forest, animations, skeleton, targets))


def _list_track_targets(
    scene: Scene,
    mesh_instances: Sequence[MeshInstance],
    skeleton: SkeletonBuilder,
    nodes: Mapping[int, NodeTarget],
) -> TrackTargets:
    """`mesh_instances` has one instance per mesh of `scene`."""
    first_morphs: dict[int, list[int]] = {}
    for instance, first_morph in zip(mesh_instances, scene.morph_offsets.tolist(), strict=False):
        if instance.weights:
            first_morphs.setdefault(instance.source_row, []).append(first_morph)
    return TrackTargets(skeleton.track_joints, nodes, first_morphs, scene.morphs.weights)


def _build_rig(
    document: Document,
    forest: NodeForest,
    animations: Sequence[Animation],
    skeleton: SkeletonBuilder,
    targets: TrackTargets,
) -> Rig | None:
    rig = Rig(skeleton.build_skeleton(), build_clips(document, forest, animations, targets))
    counts = {
        "joint": len(rig.skeleton.names),
        "morph target": len(targets.morph_weights),
        "clip": len(rig.clips),
    }
    summary = ", ".join(format_count(count, noun) for noun, count in counts.items())
    document.diagnostics.notes.append(f"Animation: {summary}")
    return rig if rig.clips or len(rig.skeleton.names) > 1 else None


def _note_omissions(document: Document, options: Options, collider_count: int, has_skins: bool) -> None:
    notes = document.diagnostics.notes
    if not options.animation and (has_skins or len(document.animations)):
        notes.append(
            "The file has skins or animations, but only its default pose was read. "
            "Use --animation to include skins, clips and morph targets"
        )
    counts = {
        "camera": len(document.cameras),
        "light": len(document.lights),
        "collision shape": collider_count,
    }
    if options.transforms != "HIERARCHY" and any(counts.values()):
        omissions = ", ".join(format_count(count, noun) for noun, count in counts.items() if count)
        notes.append(f"Not read: {omissions}. Use --transforms hierarchy to include them")
    if not options.scene and len(document.scenes) > 1:
        notes.append(f"Read the default scene of {len(document.scenes)}. Use --scene to select another")
