import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import meshpack
from meshpack.model.components import Camera, Light
from meshpack.model.properties import NodeReference
from meshpack.model.space import BLENDER
from tests.support.command import expect_error
from tests.support.gltf_files import (
    QUARTER_TURN_Z,
    TRIANGLE,
    GltfBuilder,
    get_world_corners,
    make_triangle_builder,
)
from tests.support.levels import make_translation

TRANSFORM_MODES = ("bake", "instance", "hierarchy")


def test_default_space_is_blenders(tmp_path):
    builder = make_triangle_builder(POSITION=[[1, 2, 3], *TRIANGLE[1:]], TEXCOORD_0=[[0.5, 0.25]] * 3)
    scene = meshpack.load(builder.write_file(tmp_path / "a.gltf"))
    assert scene.space == BLENDER
    assert scene.meshes[0].attributes["position"][0].tolist() == [1, -3, 2]
    assert scene.meshes[0].attributes["uv"][0].tolist() == [0.5, 0.75]


@pytest.mark.parametrize("transforms", TRANSFORM_MODES)
def test_world_positions_and_shared_meshes(tmp_path, transforms):
    builder = GltfBuilder()
    mesh = builder.add_mesh()
    child = builder.add_node("Child", mesh=mesh, matrix=make_translation(1, 0, 0).T.ravel().tolist())
    builder.add_node(
        "Base", mesh=mesh, children=[child], translation=[0, 0, 5], rotation=QUARTER_TURN_Z, scale=[2, 1, 1]
    )
    scene = builder.load_scene(tmp_path, transforms=transforms)
    corners = get_world_corners(scene)
    assert_allclose(corners["Base"], [[0, 0, 5], [0, 2, 5], [-1, 0, 5]], atol=1e-6)
    assert_allclose(corners["Child"], [[0, 2, 5], [0, 4, 5], [-1, 2, 5]], atol=1e-6)
    assert scene.mesh_names == (("Base", "Child") if transforms == "bake" else ("Base",))
    assert (scene.nodes.hierarchy is not None) == (transforms == "hierarchy")


def test_names_are_unique_and_nodes_are_depth_first(tmp_path):
    builder = GltfBuilder()
    for name, children in ("B", [1, 2]), ("A", []), ("", []), ("A", []), ("A.001", []), ("C\0", []):
        builder.add_node(name, children=children)
    nodes = builder.load_scene(tmp_path, transforms="hierarchy").nodes
    assert nodes.names == ("A", "A.001", "B", "A.002", "Node_2", "C\ufffd")
    assert nodes.parents.tolist() == [-1, -1, -1, 2, 2, -1]


def test_scene_selection(tmp_path):
    builder = GltfBuilder()
    for name in "Menu", "Game":
        builder.add_element("scenes", name=name, nodes=[builder.add_node(name, mesh=builder.add_mesh())])
    assert builder.load_scene(tmp_path).mesh_names == ("Menu",)
    builder.document["scene"] = 1
    for name, expected in ("", "Game"), ("Menu", "Menu"), ("0", "Menu"):
        assert builder.load_scene(tmp_path, scene=name).mesh_names == (expected,)
    with expect_error("unknown-scene"):
        builder.load_scene(tmp_path, scene="Credits")


def test_file_without_nodes_gives_its_meshes(tmp_path):
    builder = GltfBuilder()
    builder.add_mesh()
    assert builder.load_scene(tmp_path).mesh_names == ("Mesh_0",)


def test_hidden_nodes_hide_their_descendants(tmp_path):
    builder = make_triangle_builder()
    builder.add_node("Hidden", children=[0], extensions={"KHR_node_visibility": {"visible": False}})
    builder.add_node("Visible", mesh=0)
    assert builder.load_scene(tmp_path).mesh_names == ("Visible",)


def make_forest_builder(count):
    builder = make_triangle_builder()
    builder.document["meshes"][0]["name"] = "Tree"
    attributes = {
        "TRANSLATION": builder.add_accessor(np.outer(range(count), [0, 0, 1])),
        "ROTATION": builder.add_accessor([[0, 0, 127, 0]] * count, "i1", normalized=True),
    }
    extensions = {"EXT_mesh_gpu_instancing": {"attributes": attributes}}
    builder.add_node("Forest", mesh=0, scale=[2, 2, 2], extensions=extensions, children=[0])
    return builder


@pytest.mark.parametrize("transforms", TRANSFORM_MODES)
def test_gpu_instances_precede_the_node_transform(tmp_path, transforms):
    corners = get_world_corners(make_forest_builder(2).load_scene(tmp_path, transforms=transforms))
    assert sorted(corners) == ["Forest/Tree", "Forest/Tree#1", "Triangle"]
    assert_allclose(corners["Forest/Tree#1"], [[0, 0, 2], [-2, 0, 2], [0, -2, 2]])
    assert_array_equal(corners["Triangle"], np.multiply(TRIANGLE, 2))


def test_many_gpu_instances_are_baked_into_one_mesh(tmp_path):
    scene = make_forest_builder(1001).load_scene(tmp_path)
    assert dict(zip(scene.mesh_names, scene.index_counts // 3, strict=True)) == {
        "Forest/Tree": 1001,
        "Triangle": 1,
    }


def test_distant_mesh_keeps_its_precision(tmp_path):
    builder = make_triangle_builder(POSITION=np.multiply(TRIANGLE, 0.01))
    builder.document["nodes"][0]["translation"] = [1e7, 0, 0]
    (mesh,) = builder.load_scene(tmp_path).meshes
    assert_allclose(np.ptp(mesh.attributes["position"], axis=0), [0.01, 0.01, 0], atol=1e-6)
    assert mesh.instances.matrices[0, 0, 3] == 1e7


def test_cameras_and_lights(tmp_path):
    builder = GltfBuilder()
    builder.add_element(
        "cameras", type="perspective", perspective={"yfov": 0.5, "znear": 0.25, "aspectRatio": 2}
    )
    builder.add_element(
        "cameras", type="orthographic", orthographic={"xmag": 3, "ymag": 2, "znear": 0, "zfar": 9}
    )
    lights = [
        {"type": "spot", "color": [1, 0, 0], "intensity": 40, "range": 8, "spot": {"innerConeAngle": 0.5}},
        {"type": "directional"},
    ]
    builder.document["extensions"] = {"KHR_lights_punctual": {"lights": lights}}
    for index in range(2):
        builder.add_node(str(index), camera=index, extensions={"KHR_lights_punctual": {"light": index}})
    hierarchy = builder.load_scene(tmp_path, transforms="hierarchy").nodes.hierarchy
    assert hierarchy.cameras == {
        0: Camera(vertical_fov=0.5, aspect_ratio=2, near=0.25, far=1e6),
        1: Camera(type="orthographic", height=4, aspect_ratio=1.5, near=0, far=9),
    }
    assert hierarchy.lights == {
        0: Light(
            type="spot", color=(1, 0, 0), intensity=40, range=8, inner_angle=0.5, outer_angle=math.pi / 4
        ),
        1: Light(type="sun", intensity=1),
    }
    assert hierarchy.active_camera == 0


def test_extras(tmp_path):
    builder = make_triangle_builder(material=0)
    builder.add_element("materials", name="Stone", extras="rough")
    builder.add_element("scenes", nodes=[0], extras={"gravity": 9.5})
    builder.document["meshes"][0]["extras"] = {"lod": 1, "targetNames": []}
    invalid = {"nan": math.nan, "huge": 1 << 70, "text": "\0", "link": {"$node": 0}}
    builder.document["nodes"][0]["extras"] = {"door": {"keys": [True, "red", None]}, **invalid}
    scene = builder.load_scene(tmp_path, ["unsupported-property"] * len(invalid), transforms="hierarchy")
    hierarchy = scene.nodes.hierarchy
    assert hierarchy.node_properties == {0: {"door": {"keys": (True, "red", NodeReference(-1))}}}
    assert hierarchy.mesh_properties == {"Triangle": {"lod": 1}}
    assert hierarchy.material_properties == {"Stone": {"extras": "rough"}}
    assert hierarchy.scene_properties == {"gravity": 9.5}


def test_deep_chain_needs_no_recursion(tmp_path):
    builder = make_triangle_builder()
    for index in range(3000):
        builder.add_node("Link", children=[index], translation=[0, 0, 1])
    assert get_world_corners(builder.load_scene(tmp_path))["Triangle"][0].tolist() == [0, 0, 3000]


@pytest.mark.parametrize("transforms", TRANSFORM_MODES)
def test_colliders_are_marked_as_in_a_blend_file(tmp_path, transforms):
    builder = GltfBuilder()
    mesh = builder.add_mesh(POSITION=[[0, 0, 0], [2, 0, 0], [0, 4, 0], [0, 0, 6], [0.1, 0.1, 0.1], [0, 0, 0]])
    for name in "UBX_Crate", "UCX_Rock", "Wall-col", "Zone", "Fence-colonly":
        builder.add_node(name, mesh=mesh)
    builder.document["nodes"][3]["extras"] = {"meshpack_role": "trigger", "meshpack_shape": "sphere"}
    builder.document["nodes"][4]["extras"] = {"meshpack_role": "none"}
    scene = builder.load_scene(tmp_path, transforms=transforms)
    assert sorted(get_world_corners(scene)) == ["Fence-colonly", "Wall-col"]
    if transforms == "hierarchy":
        hierarchy = scene.nodes.hierarchy
        assert hierarchy.roles == {1: "collider", 2: "collider", 3: "collider", 4: "trigger"}
        box, hull, wall, sphere = hierarchy.colliders.values()
        assert (box.shape, box.center, box.half_extents) == ("box", (1, 2, 3), (1, 2, 3))
        assert (hull.shape, len(hull.positions), len(hull.indices)) == ("hull", 4, 12)
        assert (wall.shape, len(wall.positions), len(wall.indices)) == ("mesh", 5, 6)
        assert (sphere.shape, sphere.radius) == ("sphere", 3)
        assert hierarchy.node_properties == {}
