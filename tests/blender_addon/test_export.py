"""An export changes nothing in the open file, exports unkeyed edits, and reports omitted animation."""

import random
from contextlib import nullcontext

import numpy as np
import pytest

from blender_addon.export import export_scene, read_blender_scene
from meshpack.core.diagnostics import MeshpackError
from meshpack.core.options import Options
from meshpack.core.report import Report
from tests.support.blender import add_collection, add_object, bpy
from tests.support.characters import (
    add_action,
    add_character,
    add_column,
    add_driver,
    add_shape_key,
    set_property,
    stash_action,
)
from tests.support.data_blocks import diff_snapshots, snapshot_data_blocks

ROUGHNESS_PATH = 'nodes["Principled BSDF"].inputs[2].default_value'
SLIDE_KEYFRAMES = {"location": {1: (0, 0, 0), 9: (2, 0, 0)}}


def enable_nodes(data_block):
    if bpy.app.version < (5, 0):
        data_block.use_nodes = True
    return data_block


def add_material(obj):
    obj.data.materials.append(enable_nodes(bpy.data.materials.new("Material")))
    return obj.data.materials[-1]


def build_animatable_properties():
    """Fill the scene, and return {data-block: data paths} for many data-block and property types."""
    scene = bpy.context.scene
    armature, body = add_character()
    add_shape_key(body, "Wide", (1, 0, 0))
    add_shape_key(body, "Lean", (0, 1, 0))
    material, door = add_material(body), add_column("Door", 1)
    door.modifiers.new("Shell", "SOLIDIFY")
    door.modifiers.new("Smooth", "SUBSURF")
    light = add_object("Light", enable_nodes(bpy.data.lights.new("Light", "POINT")))
    camera = add_object("Camera", bpy.data.cameras.new("Camera"))
    scene.world = enable_nodes(bpy.data.worlds.new("World"))
    group = bpy.data.node_groups.new("Group", "ShaderNodeTree")
    group.nodes.new("ShaderNodeValue")
    material.node_tree.nodes.new("ShaderNodeGroup").node_tree = group
    texture = bpy.data.textures.new("Noise", "CLOUDS")
    door.modifiers.new("Displace", "DISPLACE").texture = texture
    curve = add_object("Sign", bpy.data.curves.new("Sign", "CURVE")).data
    curve.splines.new("POLY")
    scene["wind"], door["offsets"], door["count"], armature.pose.bones["B2"]["curl"] = 0.5, [0.5, 0.5], 1, 0.5
    add_driver(light, "location", "x", 0, x=(scene, '["wind"]'))
    add_driver(camera, "location", "frame", 2)
    return {
        armature: ['pose.bones["B0"].location', 'pose.bones["B2"]["curl"]', "scale"],
        armature.data: ['bones["B0"].envelope_distance'],
        body.data.shape_keys: ['key_blocks["Wide"].value', 'key_blocks["Lean"].value'],
        door: ["location", '["offsets"]', '["count"]', 'modifiers["Shell"].thickness', "show_name"],
        door.data: ["vertices[0].co"],
        material: ["diffuse_color", "pass_index"],
        material.node_tree: [ROUGHNESS_PATH],
        light.data: ["energy", "color"],
        light.data.node_tree: ['nodes["Emission"].inputs[1].default_value'],
        camera.data: ["shift_x", "dof.focus_distance"],
        scene.world: ["color"],
        scene.world.node_tree: ['nodes["Background"].inputs[1].default_value'],
        group: ['nodes["Value"].outputs[0].default_value'],
        texture: ["noise_scale"],
        curve: ["splines[0].points[0].radius"],
        scene: ['["wind"]', "gravity"],
    }


def generate_value(data_block, data_path, rng):
    current = data_block.path_resolve(data_path)
    if hasattr(current, "__len__"):
        return [rng.uniform(0.1, 0.9) for _ in current]
    if isinstance(current, bool):
        return not current
    return rng.randrange(1, 99) if isinstance(current, int) else rng.uniform(0.1, 0.9)


def add_random_animation(data_block, data_paths, rng):
    """Add one or two actions, as the active action, an NLA strip, a tweaked strip or an unassigned action."""
    for _ in range(rng.randint(1, 2)):
        keys = {
            data_path: {frame: generate_value(data_block, data_path, rng) for frame in (1, 5)}
            for data_path in rng.sample(data_paths, rng.randint(1, len(data_paths)))
        }
        add_action(data_block, "Random", keys)
        animation_data = data_block.animation_data
        if rng.random() < 0.5:
            strip = stash_action(data_block)
            track = animation_data.nla_tracks.active = animation_data.nla_tracks[-1]
            track.mute = rng.random() < 0.2
            if rng.random() < 0.3:
                strip.use_animated_influence = True
                strip.keyframe_insert("influence", frame=1)
    if animation_data.nla_tracks and rng.random() < 0.3:
        strip = animation_data.nla_tracks.active.strips[0]
        strip.select, strip.use_sync_length, strip.action_frame_end = True, True, 4
        animation_data.use_tweak_mode = True


def build_random_scene(rng):
    scene, data_paths_by_block = bpy.context.scene, build_animatable_properties()
    scene.frame_end = 8
    for data_block, data_paths in data_paths_by_block.items():
        if rng.random() < 0.8:
            add_random_animation(data_block, data_paths, rng)
    for frame in (1, 4):
        camera = add_object("Marker camera", bpy.data.cameras.new("Marker camera"))
        scene.timeline_markers.new("Cut", frame=frame).camera = camera
    scene.render.frame_map_new = rng.choice([100, 50])
    bpy.context.view_layer.objects.active = bpy.data.objects[rng.choice(["Rig", "Body", "Door"])]
    scene.frame_set(rng.randint(-2, 7), subframe=rng.choice([0, 0.25]))
    bpy.context.view_layer.update()

    scene.camera = bpy.data.objects["Camera"]
    for data_block, data_paths in data_paths_by_block.items():
        for data_path in data_paths:
            if rng.random() < 0.7:
                set_property(data_block, data_path, generate_value(data_block, data_path, rng))
        for track in data_block.animation_data.nla_tracks if data_block.animation_data else ():
            track.strips[0].influence = rng.random() if track.strips[0].use_animated_influence else 1
    if rng.random() < 0.5:
        bpy.data.shape_keys[0].key_blocks["Lean"].slider_max = 0.05
    bpy.context.view_layer.update()


def inject_failure(failure, monkeypatch):
    """Make the export fail at the given stage. Return the progress callback to pass to it."""

    def raise_error(*_arguments, **_keywords):
        raise MeshpackError("injected failure", code="injected-failure")

    def interrupt_at_threshold(fraction):
        if fraction >= failure - 1e-6:
            raise KeyboardInterrupt

    if isinstance(failure, str):
        monkeypatch.setattr(f"blender_addon.{failure}", raise_error)
    return interrupt_at_threshold if isinstance(failure, float) else None


STATIC_FAILURES = [None, 0.0, 1.0, "export.save_export"]
ANIMATION_FAILURES = [
    *STATIC_FAILURES,
    0.4,
    "extract.animation.playback.build_clip_catalog",
    "extract.animation.playback.compute_idle_values",
    "extract.animation.playback._enable_full_evaluation",
    "extract.animation.shape_keys._read_shape",
    "extract.animation.verification.sample_clip",
]
SCENARIOS = [
    *((False, failure) for failure in STATIC_FAILURES),
    *((True, failure) for failure in [*ANIMATION_FAILURES, *[None] * 6]),
]


@pytest.mark.parametrize(
    ("seed", "animation", "failure"), [(seed, *rest) for seed, rest in enumerate(SCENARIOS)]
)
def test_export_preserves_every_property(seed, animation, failure, tmp_path, monkeypatch):
    rng = random.Random(seed)
    build_random_scene(rng)
    options = Options(animation=animation, render_modifiers=rng.random() < 0.5)
    progress = inject_failure(failure, monkeypatch)
    before = snapshot_data_blocks()

    injected = {str: pytest.raises(MeshpackError, match="injected"), float: pytest.raises(KeyboardInterrupt)}
    with injected.get(type(failure), nullcontext()):
        export_scene(bpy.context, tmp_path / "scene.json", options, Report(), on_progress=progress)

    assert diff_snapshots(before, snapshot_data_blocks()) == {}
    bpy.context.view_layer.update()  # The export must not leave an update pending that discards the edits.
    assert diff_snapshots(before, snapshot_data_blocks()) == {}
    assert (tmp_path / "scene.json").exists() == (failure is None)


@pytest.mark.parametrize("animation", [False, True])
@pytest.mark.parametrize("use_nla", [False, True])
def test_unkeyed_edits_are_exported(animation, use_nla):
    body = add_column()
    material, shape_key = add_material(body), add_shape_key(body, "Tall", (0, 0, 1))
    body.modifiers.new("Copies", "ARRAY").use_relative_offset = False
    body.modifiers[0].use_constant_offset = True
    edits = [
        (material.node_tree, ROUGHNESS_PATH, 0.25, 0.875),
        (body.data.shape_keys, shape_key.path_from_id("value"), 0.25, 0.5),
        (body, 'modifiers["Copies"].constant_offset_displace', (1, 0, 0), (7, 0, 0)),
    ]
    for data_block, data_path, keyed_value, _ in edits:
        add_action(data_block, "Keyed", {data_path: {1: keyed_value, 9: keyed_value}})
        if use_nla:
            stash_action(data_block)
            data_block.animation_data.nla_tracks[0].mute = False
    bpy.context.view_layer.update()
    for data_block, data_path, _, edited_value in edits:
        set_property(data_block, data_path, edited_value)

    (mesh,) = read_blender_scene(bpy.context, Options(animation=animation), Report()).meshes

    positions = mesh.attributes["position"] + sum(morph.weight * morph.position for morph in mesh.morphs)
    assert np.allclose(positions.max(axis=0), (7.5, 0.3, 3.75))
    assert mesh.submeshes[0].material.roughness == 0.875


def list_animation_notes(collection=None, **options):
    report = Report()
    read_blender_scene(
        bpy.context, Options(collection=collection.name if collection else "", **options), report
    )
    return [note for note in report.notes if "--animation" in note]


@pytest.mark.parametrize("source", ["skin", "object", "parent", "nla", "shape_key", "collection_instance"])
def test_omitted_animation_is_noted(source):
    if source == "skin":
        add_character()[0].animation_data_clear()
    elif source == "shape_key":
        shape_keys = add_shape_key(add_column(), "Wide", (1, 0, 0)).id_data
        add_action(shape_keys, "Widen", {'key_blocks["Wide"].value': {1: 0, 9: 1}})
    elif source == "collection_instance":
        collection = bpy.data.collections.new("Doors")
        add_action(add_column("Door", collection=collection), "Slide", SLIDE_KEYFRAMES)
        add_object("Body", instance_type="COLLECTION", instance_collection=collection)
    else:
        body = add_column(parent=add_object("Parent", parent=add_object("Root")))
        add_action(bpy.data.objects["Root"] if source == "parent" else body, "Slide", SLIDE_KEYFRAMES)
        if source == "nla":
            stash_action(body)
    (note,) = list_animation_notes()
    assert "'Body'" in note
    assert list_animation_notes(animation=True) == []


def test_animation_that_affects_no_exported_object_is_not_noted():
    props = add_collection("Props")
    add_column("Crate", collection=props).select_set(True)
    add_action(add_object("Camera", bpy.data.cameras.new("Camera")), "Slide", SLIDE_KEYFRAMES)
    assert list_animation_notes() == []
    _, body = add_character()
    assert list_animation_notes(props) == list_animation_notes(use_selection=True) == []
    body.hide_render = True
    assert list_animation_notes() == []
