"""FBX, USD, Alembic, PLY and STL, which Blender's importers read in the child process."""

import struct

import numpy as np
import pytest

import meshpack
from meshpack import MeshpackError, Report
from meshpack.readers.blend import Blender
from meshpack.transforms.pose import pose_scene
from tests.support import requirements
from tests.support.assets import make_png, write_file
from tests.support.blender import add_mesh_object, bpy

USD_STAGE = """#usda 1.0
(
    upAxis = "Y"
    metersPerUnit = 0.01
    subLayers = [@{layer}@]
)
"""
USD_LAYER = """#usda 1.0
def Xform "Root" {
    def Mesh "Triangle" {
        int[] faceVertexCounts = [3]
        int[] faceVertexIndices = [0, 1, 2]
        point3f[] points = [(100, 0, 0), (0, 200, 0), (0, 0, 300)]
    }
}
"""
TRIANGLE = [(1, 0, 0), (0, 2, 0), (0, 0, 3)]


@pytest.fixture(scope="module", autouse=True)
def shared_blender():
    with Blender():
        yield


@pytest.fixture(autouse=True)
def empty_scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bpy.ops.wm.read_factory_settings(use_empty=True)


def get_triangles(scene):
    return np.concatenate([mesh.attributes["position"][mesh.indices] for mesh in scene.meshes]).reshape(
        -1, 3, 3
    )


def evaluate_triangles():
    triangles = []
    for instance in bpy.context.evaluated_depsgraph_get().object_instances:
        if instance.object.type == "MESH":
            mesh = instance.object.data
            points = np.array([instance.matrix_world @ vertex.co for vertex in mesh.vertices])
            triangles.append(points[[list(triangle.vertices) for triangle in mesh.loop_triangles]])
    return np.concatenate(triangles)


def assert_same_surface(actual, expected, tolerance=1e-4):
    def measure_area(triangles):
        return np.linalg.norm(np.cross(*(triangles[:, 1:] - triangles[:, :1]).swapaxes(0, 1)), axis=1).sum()

    assert len(actual) == len(expected)
    assert measure_area(actual) == pytest.approx(measure_area(expected), rel=10 * tolerance)
    size = np.ptp(expected)
    for reduce in (np.min, np.max, np.mean):
        assert abs(reduce(actual, axis=(0, 1)) - reduce(expected, axis=(0, 1))).max() <= tolerance * size


def export_textured_fbx(path, image_path, **arguments):
    obj = add_mesh_object(TRIANGLE, [(0, 1, 2)])
    obj.data.uv_layers.new()
    obj.data.materials.append(material := bpy.data.materials.new("Wood"))
    if bpy.app.version < (5, 0):
        material.use_nodes = True
    nodes = material.node_tree.nodes
    texture = nodes.new("ShaderNodeTexImage")
    texture.image = bpy.data.images.load(str(write_file(image_path, make_png("brown"))))
    material.node_tree.links.new(texture.outputs["Color"], nodes["Principled BSDF"].inputs["Base Color"])
    path.parent.mkdir(exist_ok=True)
    bpy.ops.export_scene.fbx(filepath=str(path), **arguments)


@pytest.mark.parametrize("name", requirements.list_corpus_files("*.fbx"))
def test_corpus_fbx_matches_blender_in_every_pose(name):
    path = requirements.require_shared(name)
    bpy.ops.wm.fbx_import(filepath=str(path))
    assert_same_surface(get_triangles(meshpack.load(path)), evaluate_triangles())
    scene = meshpack.load(path, animation=True)
    clips = scene.rig.clips if scene.rig else ()
    assert bool(clips) == bool(bpy.data.actions)
    for clip in clips:
        first_frame = int(bpy.data.actions[clip.name].frame_range[0])
        for sample in range(0, clip.sample_count, 6):
            bpy.context.scene.frame_set(first_frame + sample)
            posed = pose_scene(scene, clip.name, sample / clip.sample_rate)
            # Blender selects a quad's diagonal in every pose, so only the points are compared.
            distances = np.linalg.norm(
                get_triangles(posed).reshape(-1, 1, 3) - evaluate_triangles().reshape(-1, 3), axis=2
            )
            assert max(distances.min(axis=0).max(), distances.min(axis=1).max()) < 1e-4


def test_usd_units_and_axes_are_converted_and_layers_are_dependencies(tmp_path):
    layer, report = write_file(tmp_path / "layer.usda", USD_LAYER), Report()
    scene = meshpack.load(
        write_file(tmp_path / "a.usda", USD_STAGE.format(layer="layer.usda")), report=report
    )
    assert np.allclose(get_triangles(scene), [[(1, 0, 0), (0, 0, 2), (0, -3, 0)]], atol=1e-5)
    assert layer in report.inputs


def test_usd_layer_outside_the_asset_root_is_refused(tmp_path):
    write_file(tmp_path / "private.usda", USD_LAYER)
    stage = write_file(tmp_path / "download/a.usda", USD_STAGE.format(layer="../private.usda"))
    with pytest.raises(MeshpackError) as raised:
        meshpack.load(stage, asset_root=str(stage.parent))
    assert raised.value.faults[0].code == "file-outside-asset-root"


def test_alembic_animation_plays_as_exported(tmp_path):
    obj = add_mesh_object(TRIANGLE, [(0, 1, 2)])
    for frame, height in (1, 0), (5, 4):
        obj.location.z = height
        obj.keyframe_insert("location", frame=frame)
    bpy.ops.wm.alembic_export(filepath=str(tmp_path / "a.abc"), start=1, end=5, as_background_job=False)
    scene = meshpack.load(tmp_path / "a.abc", animation=True)
    (clip,) = scene.rig.clips
    assert_same_surface(
        get_triangles(pose_scene(scene, clip.name, clip.duration)), np.add([TRIANGLE], (0, 0, 4))
    )


def test_ply_keeps_its_coordinates_and_vertex_colors(tmp_path):
    properties = "".join(f"property float {axis}\n" for axis in "xyz")
    properties += "".join(f"property uchar {channel}\n" for channel in ("red", "green", "blue"))
    header = f"element vertex 3\n{properties}element face 1\nproperty list uchar int vertex_indices\n"
    vertices = "".join(f"{x} {y} {z} 255 128 0\n" for x, y, z in TRIANGLE)
    text = f"ply\nformat ascii 1.0\n{header}end_header\n{vertices}3 0 1 2\n"
    scene = meshpack.load(write_file(tmp_path / "a.PLY", text))
    assert get_triangles(scene).tolist() == np.array([TRIANGLE]).tolist()
    assert np.allclose(scene.meshes[0].attributes["color"][:, :3], (1, 0.2159, 0), atol=1e-3)
    assert scene.materials[0].color_attribute == "color"


def test_stl_keeps_its_coordinates(tmp_path):
    data = bytes(80) + struct.pack("<I12x9f2x", 1, *np.ravel(TRIANGLE))
    assert (
        get_triangles(meshpack.load(write_file(tmp_path / "a.stl", data))).tolist()
        == np.array([TRIANGLE]).tolist()
    )


@pytest.mark.parametrize("location", ["wood.png", "Textures/WOOD.PNG", "../textures/wood.png"])
def test_fbx_image_is_found_near_the_file_and_is_a_dependency(tmp_path, location):
    source, original_image = tmp_path / "source/a.fbx", tmp_path / "author/deep/wood.png"
    export_textured_fbx(source, original_image, path_mode="ABSOLUTE")
    original_image.unlink()
    image, report = write_file(source.parent / location, make_png("brown")), Report()
    (texture,) = meshpack.load(source, report=report).materials[0].textures
    assert texture.image.path.samefile(image) and texture.image.path in report.inputs
    assert not report.warnings


def test_embedded_fbx_image_is_read(tmp_path):
    export_textured_fbx(tmp_path / "a.fbx", tmp_path / "wood.png", path_mode="COPY", embed_textures=True)
    (tmp_path / "wood.png").unlink()
    assert meshpack.load(tmp_path / "a.fbx").materials[0].textures[0].image.data == make_png("brown")


def test_fbx_image_outside_the_asset_root_is_refused(tmp_path):
    source = tmp_path / "download/a.fbx"
    export_textured_fbx(source, tmp_path / "private/photo.png", path_mode="ABSOLUTE")
    with pytest.raises(MeshpackError) as raised:
        meshpack.load(source, asset_root=str(source.parent))
    assert raised.value.faults[0].code == "file-outside-asset-root"


@pytest.mark.parametrize("extension", ["fbx", "usd", "usdz", "abc", "ply"])
def test_damaged_file_is_an_error_that_names_it(tmp_path, extension):
    path = write_file(tmp_path / f"a.{extension}", "not a model\n" * 20)
    with pytest.raises(MeshpackError) as raised:
        meshpack.load(path)
    assert [(error.code, error.file) for error in raised.value.faults] == [("import-failed", str(path))]
