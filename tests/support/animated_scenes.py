"""Animated scenes for renderers. Each has the clip 'Move', with 4 samples at 10 Hz."""

from dataclasses import replace

import numpy as np

from meshpack.kernels.matrices import compose_matrices
from meshpack.model.animation import Clip, JointTrack, MorphTrack, NodeTrack, Rig, Skeleton, VisibilityTrack
from meshpack.model.hierarchy import Hierarchy, JointAttachment, compute_world_matrices
from meshpack.model.material import Material, Texture
from meshpack.model.mesh import Morph
from meshpack.model.nodes import NodeTable
from meshpack.transforms.conform import conform_attributes
from tests.support.meshes import make_scene
from tests.support.rendering import make_image, make_prism

SAMPLE_COUNT = 4
JOINT_COUNT = 9


def make_material(name, **fields):
    """Return a normal-mapped material, so that an image depends on normals and tangents."""
    normal_map = make_image([[(200, 170, 220)]])
    return Material(name, textures=(Texture("normal", normal_map),), **fields)


def make_colored_prism(name, material, x=0.0, **shape):
    """Return a prism with smooth normals, tangents, and a color that depends on the position."""
    prism = make_prism(name, material, 0, **shape)
    scene = conform_attributes(make_scene(prism), {"position": 3, "normal": 3, "tangent": 4, "uv": 2})
    attributes = dict(scene.meshes[0].attributes)
    positions = attributes["position"]
    attributes["color"] = np.c_[np.sin(positions * 2) * 0.4 + 0.6, np.ones(len(positions))].astype(np.float32)
    attributes["position"] = positions + np.array([x, 0, 0], np.float32)
    return replace(prism, attributes=attributes, indices=scene.meshes[0].indices)


def make_rotations(rng, count, spread):
    rotations = np.c_[rng.normal(0, spread, (count, 3)), np.ones(count)]
    return (rotations / np.linalg.norm(rotations, axis=1, keepdims=True)).astype(np.float32)


def make_rig(rng, morph_rows=(), node_tracks=()):
    """Return a tree of joints whose rest pose is the bind pose, with nonuniformly scaled tracks."""
    translation = rng.normal(0, 0.2, (JOINT_COUNT, 3)).astype(np.float32)
    translation[0] = 0
    rotation, scale = make_rotations(rng, JOINT_COUNT, 0), np.ones((JOINT_COUNT, 3), np.float32)
    parents = (np.arange(JOINT_COUNT, dtype=np.int32) - 1) // 2
    world = compute_world_matrices(parents, compose_matrices(translation, rotation, scale))
    names = tuple(map(str, range(JOINT_COUNT)))
    skeleton = Skeleton(names, parents, translation, rotation, scale, np.linalg.inv(world).astype(np.float32))
    joint_tracks = [
        JointTrack(joint, name, values.astype(np.float32))
        for joint in range(1, JOINT_COUNT)
        for name, values in (
            ("translation", rng.normal(0, 0.3, (SAMPLE_COUNT, 3))),
            ("rotation", make_rotations(rng, SAMPLE_COUNT, 0.15)),
            ("scale", rng.uniform(0.6, 1.4, (SAMPLE_COUNT, 3))),
        )
    ]
    morph_tracks = [MorphTrack(row, rng.random((SAMPLE_COUNT, 1), np.float32)) for row in morph_rows]
    clip = Clip("Move", 10.0, SAMPLE_COUNT, tuple(joint_tracks), tuple(morph_tracks), tuple(node_tracks))
    return Rig(skeleton, (clip,))


def add_skin(mesh, rng, influence_count):
    """Add weights that are a smooth function of the position, over all joints in shuffled order."""
    positions = mesh.attributes["position"]
    weights = np.exp(np.sin(positions @ rng.normal(size=(3, influence_count))))
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    joints = np.tile(rng.permutation(JOINT_COUNT - 1) + 1, (len(positions), 1)).astype(np.float32)
    skin = {"joints": joints[:, :4], "weights": weights[:, :4]}
    if influence_count == 8:
        skin |= {"joints1": joints[:, 4:], "weights1": weights[:, 4:]}
    return replace(mesh, attributes={**mesh.attributes, **skin})


def add_morphs(mesh, rng, morph_count, default_weight=0.0):
    """Add targets that each move the vertices on one side of a random plane."""
    positions = mesh.attributes["position"] - mesh.attributes["position"].mean(axis=0)
    morphs = []
    for index in range(morph_count):
        distances = np.maximum(positions @ rng.normal(0, 0.3, 3), 0)[:, None] / morph_count**0.5
        position, normal = (distances * rng.normal(size=(2, 1, 3))).astype(np.float32)
        morphs.append(Morph(str(index), position, normal, default_weight))
    return replace(mesh, morphs=tuple(morphs))


def make_deforming_scene(influence_count=8, morph_count=3, default_weight=0.0, **material_fields):
    """From left to right: a static mesh, a skinned and morphed one, and a morphed one."""
    rng, material = np.random.default_rng(7), make_material("Surface", **material_fields)
    static, skinned, morphed = (
        make_colored_prism(name, material, x, radius=0.8)
        for name, x in (("Static", -3), ("Skinned", 0), ("Morphed", 3))
    )
    skinned = add_morphs(add_skin(skinned, rng, influence_count), rng, morph_count, default_weight)
    rig = make_rig(rng, morph_rows=range(1, morph_count + 2))
    return make_scene(static, skinned, add_morphs(morphed, rng, 2, default_weight), rig=rig)


def make_node_scene(**material_fields):
    """Five nodes draw one mesh. The clip moves 'Parent', mirrors 'Mirrored' and moves a joint's socket."""
    rng = np.random.default_rng(8)
    names, parents = ("Static", "Parent", "Child", "Mirrored", "Socket"), np.array([-1, -1, 1, -1, -1])
    local = np.tile(np.eye(4), (len(names), 1, 1))
    local[:, :3, 3] = (-4, 0, 0), (-1.5, 0, 0), (0, 0, 1.5), (1.5, 0, 0), (4, 0, 0)
    tracks = [
        NodeTrack(
            node,
            rng.normal(0, 0.3, (SAMPLE_COUNT, 3)).astype(np.float32),
            make_rotations(rng, SAMPLE_COUNT, 0.2),
            np.array([scale], np.float32),
            base_matrix=local[node],
        )
        for node, scale in ((1, (1, 0.6, 1.2)), (3, (-1.2, 1, 1)))
    ]
    hierarchy = Hierarchy(local_matrices=local, attachments={4: JointAttachment(1, np.eye(4))})
    meshes = np.zeros(len(names), np.intp)
    nodes = NodeTable(names, parents, compute_world_matrices(parents, local), meshes, hierarchy)
    material = make_material("Surface", **material_fields)
    cone = make_colored_prism("Cone", material, 0.3, radius=0.7, top_scale=0.4, height=1.2)
    return replace(make_scene(cone, rig=make_rig(rng, node_tracks=tracks)), nodes=nodes)


def replace_clip(scene, **fields):
    return replace(scene, rig=replace(scene.rig, clips=(replace(scene.rig.clips[0], **fields),)))


def make_blinking_scene(has_hierarchy, **material_fields):
    """Node 1 is hidden at rest. The clip only toggles the visibility of nodes 1 and 3 and of mesh 1."""
    scene = make_node_scene(**material_fields)
    pillar = make_colored_prism("Pillar", scene.materials[0], 2.7, radius=0.4, height=3)
    nodes = scene.nodes if has_hierarchy else replace(scene.nodes, parents=np.full(5, -1), hierarchy=None)
    rig = replace(scene.rig, hidden_nodes=(1,))
    cone = replace(scene.meshes[0], instances=None)
    tracks = (
        VisibilityTrack("mesh", 1, True, np.array([2])),
        VisibilityTrack("node", 1, False, np.array([1, 3])),
        VisibilityTrack("node", 3, False, np.array([2])),
    )
    scene = replace(make_scene(cone, pillar, rig=rig), nodes=nodes)
    return replace_clip(scene, joint_tracks=(), node_tracks=(), visibility_tracks=tracks)
