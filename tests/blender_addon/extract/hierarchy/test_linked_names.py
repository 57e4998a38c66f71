"""Linked data-blocks that have the names of local ones."""

import pytest

from tests.support.blender import add_collection, add_primitive, bpy, extract_scene_with_report
from tests.support.blender_levels import move_to_collection


def add_room(origin, color):
    """Return a collection with an object, a mesh and a material, each with the property `origin`."""
    collection, material = add_collection("Room"), bpy.data.materials.new("Stone")
    floor = move_to_collection(add_primitive("cube", "Floor"), collection)
    floor.data.materials.append(material)
    material.diffuse_color = color
    for data_block in collection, floor, floor.data, material:
        data_block["origin"] = origin
    floor["material"], floor["collection"] = material, collection
    return collection


@pytest.fixture
def linked_room(tmp_path):
    path = str(tmp_path / "kit.blend")
    bpy.data.libraries.write(path, {add_room("linked", (1, 0, 0, 1))})
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(path, link=True) as (_, linked):
        linked.collections = ["Room"]
    bpy.context.scene.collection.children.link(linked.collections[0])
    return linked.collections[0]


def test_each_data_block_keeps_its_properties(linked_room):
    add_room("local", (0, 1, 0, 1))
    scene, _ = extract_scene_with_report(transforms="HIERARCHY")
    hierarchy = scene.nodes.hierarchy
    for node, (origin, suffix) in enumerate([("local", ""), ("linked", " [kit.blend]")]):
        mesh = scene.meshes[scene.nodes.meshes[node]]
        material = mesh.submeshes[0].material
        (collection,) = (hierarchy.collections[index] for index in hierarchy.node_collections[node])
        assert (material.name, collection.name) == (f"Stone{suffix}", f"Room{suffix}")
        assert hierarchy.node_properties[node] == {
            "origin": origin,
            "material": material.name,
            "collection": collection.name,
        }
        assert hierarchy.material_properties[material.name] == {"origin": origin}
        assert hierarchy.mesh_properties[mesh.name] == collection.properties == {"origin": origin}


def test_linked_material_keeps_its_name_beside_an_unused_local_one(linked_room):
    bpy.data.materials.new("Stone")["origin"] = "local"
    scene, _ = extract_scene_with_report(transforms="HIERARCHY")
    assert scene.nodes.hierarchy.material_properties == {"Stone": {"origin": "linked"}}


def test_animated_object_outside_the_collection_gives_no_note(linked_room):
    from blender_addon.extract.animation.detection import note_omitted_animation
    from meshpack.core.diagnostics import Diagnostics

    add_primitive("cube", "Floor").keyframe_insert("location")
    for collection, note_count in (linked_room, 0), (bpy.context.scene.collection, 1):
        diagnostics = Diagnostics()
        note_omitted_animation(False, collection, diagnostics)
        assert len(diagnostics.notes) == note_count
