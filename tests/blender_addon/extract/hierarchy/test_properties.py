"""Custom properties and the registered properties of add-ons."""

from pathlib import Path

import pytest

from meshpack.model.properties import NodeReference
from tests.support.blender import add_collection, add_object, add_primitive, bpy
from tests.support.blender_levels import (
    add_collection_instance,
    extract_hierarchy,
    index_by_name,
    move_to_collection,
)
from tests.support.characters import add_column
from tests.support.data_blocks import diff_snapshots, snapshot_data_blocks


def test_values_keep_their_types():
    marker = add_object("Marker")
    expected = {
        "flag": True, "count": 3, "speed": 3.0, "label": "扉", "flags": (True, False), "vector": (0.5, 2.0),
        "tags": ("a", "b"), "group": {"inner": {"count": 1}}, "items": ({"id": 1}, {"id": 2}),
    }  # fmt: skip
    for name, value in expected.items():
        marker[name] = value
    marker["target"], marker["image"], marker["_private"] = (
        add_object("Target"),
        bpy.data.images.new("Map", 1, 1),
        1,
    )
    expected |= {"target": NodeReference(1), "image": "Map"}
    assert repr(extract_hierarchy()[0].hierarchy.node_properties) == repr({0: dict(sorted(expected.items()))})


def test_every_kind_of_data_block_has_properties():
    collection, material, light = (
        add_collection("Room"),
        bpy.data.materials.new("Ice"),
        bpy.data.lights.new("Lamp", "SUN"),
    )
    floor = move_to_collection(add_primitive("cube", "Floor"), collection)
    floor.data.materials.append(material)
    add_object("Lamp", light)
    for index, data_block in enumerate([floor, light, floor.data, material, collection, bpy.context.scene]):
        data_block["id"] = index
    hierarchy = extract_hierarchy()[0].hierarchy
    assert hierarchy.node_properties == {0: {"id": 0}, 1: {"id": 1}}
    assert (hierarchy.mesh_properties, hierarchy.material_properties) == (
        {"Floor": {"id": 2}},
        {"Ice": {"id": 3}},
    )
    assert (hierarchy.collections[0].properties, hierarchy.scene_properties) == ({"id": 4}, {"id": 5})


def test_references_resolve_within_each_collection_instance():
    prefab = bpy.data.collections.new("Prefab")
    switch = add_object("Switch", None, prefab)
    switch["door"], switch["exit"] = add_object("Door", None, prefab), add_object("Exit")
    switch["missing"] = bpy.data.objects.new("Unlinked", None)
    add_collection_instance("A", prefab)
    add_collection_instance("B", prefab)
    nodes, report = extract_hierarchy()
    for instancer in "AB":
        assert index_by_name(nodes, "node_properties")[f"{instancer}/Switch"] == {
            "door": NodeReference(nodes.names.index(f"{instancer}/Door")),
            "exit": NodeReference(nodes.names.index("Exit")),
            "missing": NodeReference(-1),
        }
    assert any(note.endswith("Unlinked") for note in report.notes)


def test_non_finite_value_is_skipped_with_a_warning():
    marker = add_object("Marker")
    marker["range"], marker["speed"] = [1.0, float("inf")], 2
    nodes, report = extract_hierarchy()
    assert nodes.hierarchy.node_properties == {0: {"speed": 2}}
    assert [(warning.code, warning.place) for warning in report.warnings] == [
        ("unsupported-property", 'Marker["range"]')
    ]


@pytest.fixture
def game_add_on():
    class LootItem(bpy.types.PropertyGroup):
        count: bpy.props.IntProperty(default=1)

    class GameSettings(bpy.types.PropertyGroup):
        health: bpy.props.IntProperty(default=100)
        team: bpy.props.EnumProperty(items=[("RED", "Red", ""), ("BLUE", "Blue", "")])
        tint: bpy.props.FloatVectorProperty(subtype="COLOR")
        target: bpy.props.PointerProperty(type=bpy.types.Object)
        loot: bpy.props.CollectionProperty(type=LootItem)
        reward: bpy.props.PointerProperty(type=LootItem)

    bpy.utils.register_class(LootItem)
    bpy.utils.register_class(GameSettings)
    bpy.types.Object.game = bpy.props.PointerProperty(type=GameSettings)
    bpy.types.Object.is_solid = bpy.props.BoolProperty()
    yield
    del bpy.types.Object.game, bpy.types.Object.is_solid
    bpy.utils.unregister_class(GameSettings)
    bpy.utils.unregister_class(LootItem)


@pytest.mark.usefixtures("game_add_on")
def test_registered_properties_are_exported_where_assigned():
    enemy, unassigned = add_object("Enemy"), add_object("Unassigned")
    enemy.game.team, enemy.game.target, enemy.is_solid = "BLUE", unassigned, True
    enemy.game.loot.add().name = "Key"
    assert unassigned.game.health == 100
    properties = index_by_name(extract_hierarchy()[0], "node_properties")
    assert "reward" not in enemy.game
    game = {
        "health": 100, "loot": ({"count": 1, "name": "Key"},), "reward": {"count": 1},
        "target": NodeReference(1), "team": "BLUE", "tint": (0.0, 0.0, 0.0),
    }  # fmt: skip
    assert repr(properties) == repr({"Enemy": {"game": game, "is_solid": True}})


def test_properties_of_blender_and_bundled_add_ons_are_omitted():
    import addon_utils

    directory = Path(bpy.utils.system_resource("SCRIPTS"))
    bundled = [
        module.__name__ for module in addon_utils.modules() if directory in Path(module.__file__).parents
    ]
    add_ons = [name for name in bundled if not addon_utils.check(name)[1] and name != "ui_translate"]
    for name in add_ons:
        addon_utils.enable(name, default_set=True)
    try:
        cube = add_primitive("cube")
        cube.data.materials.append(bpy.data.materials.new("Paint"))
        names = set()
        for data_block in (cube, cube.data, cube.data.materials[0], bpy.context.scene):
            names |= {
                definition.identifier for definition in data_block.bl_rna.properties if definition.is_runtime
            }
        cube.cycles.use_motion_blur, bpy.context.scene.cycles.samples = False, 3
    finally:
        for name in add_ons:
            addon_utils.disable(name, default_set=True)
    collection = move_to_collection(cube, add_collection("Room")).users_collection[0]
    assert {"cycles", "rigify_owner_rig"} <= names
    for name in names:
        collection[name] = 1
    hierarchy = extract_hierarchy()[0].hierarchy
    assert not any(
        [hierarchy.node_properties, hierarchy.scene_properties, hierarchy.collections[0].properties]
    )


def test_export_changes_no_data_block():
    bpy.ops.curve.primitive_nurbs_path_add()
    add_column("UCX_Wall", hide_viewport=True)["target"] = add_object("Target")
    bpy.context.view_layer.update()
    snapshot = snapshot_data_blocks()
    extract_hierarchy()
    assert not diff_snapshots(snapshot, snapshot_data_blocks())
