"""The choice between a factor, a shared texture and an atlas, and the options that constrain it."""

import numpy as np
import pytest

from blender_addon.export import export_scene, read_blender_scene
from blender_addon.extract.baking import cycles, variants
from meshpack.cli import main
from meshpack.core.options import Options
from meshpack.core.report import Report
from meshpack.kernels.color import decode_srgb
from meshpack.model.attributes import format_set_name
from meshpack.readers.blend import process
from tests.support.blender import add_object, add_primitive, extract_scene_with_report, snapshot_scene
from tests.support.command import expect_error
from tests.support.nodes import NodeBuilder, bpy, create_image_file, create_material, decode_image, get_output

RED, GREEN, BLUE = (1, 0, 0, 1), (0, 1, 0, 1), (0, 0, 1, 1)
BAKE_SIZE = 64


@pytest.fixture
def bake_calls(monkeypatch):
    """The arguments of every call of Blender's bake operator."""
    calls, run_operator = [], cycles._run_operator

    def record_call(*arguments):
        calls.append(arguments)
        run_operator(*arguments)

    monkeypatch.setattr(cycles, "_run_operator", record_call)
    return calls


def extract_meshes(**options):
    scene, report = extract_scene_with_report(**{"bake_size": BAKE_SIZE} | options)
    assert not report.warnings
    return {mesh.name: mesh for mesh in scene.meshes}


def create_colored_material(build_color):
    return create_material(lambda nodes: nodes.BsdfPrincipled(build_color(nodes)))


def create_generated_material():
    """The base color is the position in the bounding box."""
    return create_colored_material(lambda nodes: nodes.TexCoord())


def add_shape(name, material, primitive_type="plane", uv_offset=0, **properties):
    obj = add_primitive(primitive_type, name, **properties)
    obj.data.materials.append(material)
    for corner in obj.data.uv_layers[0].data:
        corner.uv.x += uv_offset
    return obj


def get_material(mesh):
    return mesh.submeshes[0].material


def sample_base_colors(mesh, submesh_index=0):
    """Return the positions and linear base colors at the centroids of a submesh's triangles."""
    submesh = mesh.submeshes[submesh_index]
    triangles = mesh.indices[submesh.first_index :][: submesh.index_count].reshape(-1, 3)
    material = submesh.material
    colors = np.tile(material.base_color[:3], (len(triangles), 1))
    if texture := material.get_texture("base_color"):
        pixels = decode_image(texture.image)[::-1, :, :3]
        uvs = mesh.attributes[format_set_name("uv", texture.uv_set)][triangles].mean(axis=1) % 1
        columns, rows = (uvs * pixels.shape[1::-1]).astype(int).T
        colors *= decode_srgb((pixels[rows, columns] / 255).astype(np.float32))
    if material.color_set >= 0 and (name := format_set_name("color", material.color_set)) in mesh.attributes:
        colors *= mesh.attributes[name][triangles].mean(axis=1)[:, :3]
    return mesh.attributes["position"][triangles].mean(axis=1), colors


def assert_generated_colors(mesh):
    positions, colors = sample_base_colors(mesh)
    minimum, extent = mesh.attributes["position"].min(axis=0), np.ptp(mesh.attributes["position"], axis=0)
    np.testing.assert_allclose(colors, (positions - minimum) / extent, atol=0.06)


def add_color_attribute(obj, name, color):
    obj.data.color_attributes.new(name, "FLOAT_COLOR", "POINT").data.foreach_set(
        "color", color * len(obj.data.vertices)
    )


def test_exact_material_is_not_baked(bake_calls, tmp_path):
    image = create_image_file(tmp_path / "color.png")
    material = create_colored_material(
        lambda nodes: nodes.MixRGB(1, nodes.add_texture(image), nodes.VertexColor(), blend_type="MULTIPLY")
    )
    add_shape("Plane", material)
    assert get_material(extract_meshes()["Plane"]).textures[0].image.path == tmp_path / "color.png"
    assert not bake_calls


def test_unused_vertex_color_is_exported_and_does_not_tint():
    add_color_attribute(add_shape("Plane", create_colored_material(lambda nodes: RED)), "Wind", BLUE)
    mesh = extract_meshes()["Plane"]
    assert (mesh.attributes["color"] == BLUE).all()
    assert (sample_base_colors(mesh)[1] == RED[:3]).all()


def test_vertex_color_selects_between_two_images(tmp_path):
    grass, dirt = (
        create_image_file(tmp_path / f"{index}.png", np.full((2, 2, 4), color, np.uint8) * 255)
        for index, color in enumerate((GREEN, RED))
    )
    material = create_colored_material(
        lambda nodes: nodes.MixRGB(nodes.VertexColor(), nodes.add_texture(grass), nodes.add_texture(dirt))
    )
    add_color_attribute(add_shape("Plane", material), "Mask", (0.25, 0.25, 0.25, 1))
    np.testing.assert_allclose(
        sample_base_colors(extract_meshes()["Plane"])[1][0], (0.25, 0.75, 0), atol=1e-3
    )


def test_vertex_alpha_alone_does_not_tint():
    material = create_material(
        lambda nodes: nodes.BsdfPrincipled(RED, Alpha=get_output(nodes.VertexColor(), "Alpha"))
    )
    add_color_attribute(add_shape("Plane", material), "Fade", (0, 0, 0, 0.5))
    actual = get_material(extract_meshes()["Plane"])
    assert (actual.base_color, actual.color_set, actual.draw_pass) == ((1, 0, 0, 0.5), -1, 2)


def test_attribute_that_is_not_a_color_is_baked():
    plane = add_shape("Plane", create_colored_material(lambda nodes: nodes.Attribute(attribute_name="wear")))
    plane.data.attributes.new("wear", "FLOAT", "FACE").data[0].value = 0.25
    assert get_material(extract_meshes()["Plane"]).base_color == (0.25, 0.25, 0.25, 1)


def test_integer_attribute_beyond_float32_is_baked():
    """The random IDs of geometry nodes use all 32 bits."""
    material = create_colored_material(
        lambda nodes: nodes.Math(
            get_output(nodes.Attribute(attribute_name="seed"), "Fac"), 2.0**-32, operation="MULTIPLY"
        )
    )
    add_shape("Plane", material).data.attributes.new("seed", "INT", "FACE").data[0].value = 2**30 + 1
    assert get_material(extract_meshes()["Plane"]).base_color == (0.25, 0.25, 0.25, 1)


@pytest.mark.parametrize("transforms", ["BAKE", "INSTANCE", "HIERARCHY"])
def test_object_colors_become_factors(transforms, bake_calls):
    red = add_shape("Red", create_colored_material(lambda nodes: get_output(nodes.ObjectInfo(), "Color")))
    red.color = RED
    add_object("Blue", red.data, color=BLUE)
    materials = {name: get_material(mesh) for name, mesh in extract_meshes(transforms=transforms).items()}
    assert {name: material.base_color for name, material in materials.items()} == {"Red": RED, "Blue": BLUE}
    assert not bake_calls


def test_instances_with_equal_results_share_their_mesh():
    add_scattered_cubes(
        create_colored_material(
            lambda nodes: nodes.MixRGB(get_output(nodes.ObjectInfo(), "Random"), RED, RED)
        ),
        5,
    )
    assert len(extract_meshes(transforms="INSTANCE")) == 1


def test_custom_property_becomes_a_factor():
    material = create_colored_material(
        lambda nodes: nodes.Attribute(attribute_type="OBJECT", attribute_name="tint")
    )
    add_shape("Plane", material)["tint"] = (0.5, 0.25, 1.0)
    assert get_material(extract_meshes()["Plane"]).base_color == (0.5, 0.25, 1, 1)


def add_scattered_cubes(material, count):
    """Instance a cube at x = 0, 1, 2, ..., with that index as the instance attribute 'index'."""
    tree = bpy.data.node_groups.new("Scatter", "GeometryNodeTree")
    tree.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
    nodes = NodeBuilder(tree)
    cube = nodes.GeometryNodeSetMaterial(nodes.GeometryNodeMeshCube(), Material=material)
    line = nodes.GeometryNodeMeshLine(count, Offset=(1, 0, 0))
    instances = nodes.GeometryNodeInstanceOnPoints(line, Instance=cube)
    nodes.NodeGroupOutput(
        nodes.GeometryNodeStoreNamedAttribute(
            instances, None, "index", nodes.GeometryNodeInputIndex(), domain="INSTANCE"
        )
    )
    add_primitive("plane", "Scatter").modifiers.new("Scatter", "NODES").node_group = tree


@pytest.mark.skipif(bpy.app.version < (4, 5), reason="Instance attributes need Blender 4.5")
def test_instance_attribute_becomes_a_factor():
    add_scattered_cubes(
        create_colored_material(
            lambda nodes: nodes.Attribute(attribute_type="INSTANCER", attribute_name="index")
        ),
        3,
    )
    colors = {
        round(mesh.attributes["position"][:, 0].mean()): get_material(mesh).base_color[0]
        for mesh in extract_meshes().values()
    }
    assert colors == {0: 0, 1: 1, 2: 2}


def test_variants_of_an_instanced_mesh_are_limited(monkeypatch):
    monkeypatch.setattr(variants, "MAX_VARIANT_TRIANGLES", 0)
    add_scattered_cubes(create_colored_material(lambda nodes: get_output(nodes.ObjectInfo(), "Random")), 40)
    scene, report = extract_scene_with_report(transforms="INSTANCE")
    assert scene.mesh_count == len(scene.materials) == variants.MIN_VARIANT_LIMIT
    assert [warning.code for warning in report.warnings] == ["too-many-material-variants"]


def test_periodic_uv_graph_gives_one_texture():
    material = create_colored_material(lambda nodes: nodes.TexChecker(nodes.UVMap(), RED, BLUE, 2))
    for offset in range(3):
        add_shape(f"Plane{offset}", material, uv_offset=offset)
    meshes = extract_meshes().values()
    assert len({get_material(mesh).get_texture("base_color").image for mesh in meshes}) == 1
    assert all("uv1" not in mesh.attributes for mesh in meshes)


def test_aperiodic_uv_graph_is_baked_per_mesh_outside_the_unit_square():
    material = create_colored_material(lambda nodes: nodes.UVMap())
    add_shape("Inside", material)
    add_shape("Outside", material, uv_offset=1)
    meshes = extract_meshes()
    for name, uv_set in (("Inside", 0), ("Outside", 1)):
        positions, colors = sample_base_colors(meshes[name])
        np.testing.assert_allclose(colors, (positions + 1) * (0.5, 0.5, 0) + (uv_set, 0, 0), atol=0.03)
        assert get_material(meshes[name]).get_texture("base_color").uv_set == uv_set


def test_many_meshes_share_one_bake_with_texels_proportional_to_area(bake_calls):
    material = create_generated_material()
    for index in range(6):
        add_shape(f"Cube{index}", material, "cube", size=0.2 * (1 + index % 2), location=(index, 0, 0))
    meshes = extract_meshes(bake_size=256)
    assert len(bake_calls) == 1
    uv_areas = []
    for mesh in meshes.values():
        assert_generated_colors(mesh)
        uvs = mesh.attributes["uv1"][mesh.indices].reshape(-1, 3, 2)
        uv_areas.append(np.abs(np.linalg.det(uvs[:, 1:] - uvs[:, :1])).sum())
    assert np.divide(uv_areas, uv_areas[0]) == pytest.approx([1, 4] * 3, rel=0.1)


def test_mesh_without_uvs_gets_the_atlas_as_its_first_set():
    cube = add_shape("Cube", create_generated_material(), "cube")
    cube.data.uv_layers.remove(cube.data.uv_layers[0])
    mesh = extract_meshes()["Cube"]
    assert sorted(mesh.attributes) == ["normal", "position", "uv"]
    assert_generated_colors(mesh)


def test_layout_without_uvs_gives_the_mean():
    add_shape("Cube", create_generated_material(), "cube")
    actual = get_material(extract_meshes(layout="position,normal")["Cube"])
    assert (actual.base_color, actual.textures) == (pytest.approx((0.5, 0.5, 0.5, 1), abs=0.01), ())


def test_layout_with_one_uv_set_moves_all_textures_to_the_atlas(tmp_path):
    image = create_image_file(tmp_path / "halves.png", np.array([[RED, GREEN]], np.uint8) * 255)
    grid = add_shape("Grid", create_generated_material(), "grid", x_subdivisions=2, y_subdivisions=2)
    grid.data.materials.append(
        create_colored_material(lambda nodes: nodes.add_texture(image, interpolation="Closest"))
    )
    grid.data.polygons.foreach_set("material_index", [0, 0, 1, 1])
    mesh = extract_meshes(layout="position,uv")["Grid"]
    assert sorted(mesh.attributes) == ["position", "uv"]
    positions, colors = sample_base_colors(mesh, 0)
    np.testing.assert_allclose(colors[:, :2], positions[:, :2] / 2 + 0.5, atol=0.03)
    positions, colors = sample_base_colors(mesh, 1)
    np.testing.assert_allclose(colors, np.where(positions[:, :1] > 0, GREEN[:3], RED[:3]), atol=0.01)


def test_atlas_after_an_unused_uv_set_also_gives_the_tangents():
    cube = add_shape("Cube", create_generated_material(), "cube")
    cube.data.uv_layers.remove(cube.data.uv_layers[0])
    expected = extract_meshes(layout="position,uv,tangent")["Cube"].attributes
    actual = extract_meshes(layout="position,uv1,tangent")["Cube"].attributes
    assert sorted(actual) == ["position", "tangent", "uv1"]
    np.testing.assert_array_equal(actual["uv1"], expected["uv"])
    np.testing.assert_array_equal(actual["tangent"], expected["tangent"])


@pytest.mark.parametrize(("threshold", "draw_pass"), [(-1, 0), (0.5, 1), (None, 2)])
def test_draw_pass_follows_the_baked_alpha(threshold, draw_pass):
    def build_shader(nodes):
        alpha = nodes.TexGradient()
        return nodes.BsdfPrincipled(
            Alpha=nodes.Math(alpha, threshold, operation="GREATER_THAN") if threshold else alpha
        )

    add_shape("Plane", create_material(build_shader))
    assert get_material(extract_meshes()["Plane"]).draw_pass == draw_pass


def test_animated_mesh_is_baked():
    cube = add_shape("Cube", create_generated_material(), "cube")
    for frame in (2, 1):
        cube.location.x = frame - 1
        cube.keyframe_insert("location", frame=frame)
    mesh = extract_meshes(animation=True)["Cube"]
    assert "joints" in mesh.attributes
    assert_generated_colors(mesh)


def test_mesh_in_edit_mode_is_baked():
    add_shape("Cube", create_generated_material(), "cube")
    bpy.ops.object.mode_set(mode="EDIT")
    assert_generated_colors(extract_meshes()["Cube"])


def test_baking_can_be_disabled(bake_calls):
    add_shape("Plane", create_generated_material())
    scene, report = extract_scene_with_report(bake_materials=False)
    assert (scene.materials[0].textures, bake_calls) == ((), [])
    assert [warning.code for warning in report.warnings] == ["node-unsupported"]


def test_output_is_deterministic_and_progress_increases(tmp_path):
    material = create_material(
        lambda nodes: nodes.BsdfPrincipled(
            nodes.TexNoise(), Normal=nodes.Bump(Distance=0.1, Height=nodes.TexVoronoi())
        )
    )
    add_shape("Monkey", material, "monkey")
    outputs, fractions = [], []
    for directory in (tmp_path / "first", tmp_path / "second"):
        directory.mkdir()
        fractions.clear()
        export_scene(
            bpy.context,
            directory / "a.mpk",
            Options(bake_size=BAKE_SIZE),
            Report(),
            on_progress=fractions.append,
        )
        outputs.append({path.name: path.read_bytes() for path in directory.iterdir()})
    assert outputs[0] == outputs[1]
    assert len(outputs[0]) == 3
    assert fractions == sorted(fractions)
    assert 0 < fractions[0] < fractions[1] < fractions[-1] == 1


def test_command_receives_the_progress_of_baking(tmp_path, monkeypatch):
    add_shape("Plane", create_generated_material())
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    fractions = []
    monkeypatch.setattr(process, "report_progress", fractions.append)
    assert (
        main(["export", str(tmp_path / "a.blend"), "-o", str(tmp_path / "a.mpk"), "--bake-size", "16"]) == 0
    )
    assert pytest.approx(0.8) in fractions
    assert len(list(tmp_path.glob("atlas0_base_color-*.png"))) == 1


def test_flattened_object_is_baked():
    material = create_colored_material(lambda nodes: nodes.MixRGB(nodes.TexNoise(), RED, (1, 1, 0, 1)))
    add_shape("Cube", material, "cube").scale.y = 0
    mesh = extract_scene_with_report(bake_size=BAKE_SIZE)[0].meshes[0]
    is_flat = np.ptp(mesh.attributes["position"][mesh.indices.reshape(-1, 3)][..., [0, 2]], axis=1).all(
        axis=1
    )
    assert sample_base_colors(mesh)[1][is_flat, 0].tolist() == pytest.approx([1] * 4, abs=0.01)


@pytest.mark.parametrize("uv_offset", [0, 3])
def test_displacement_of_a_repeating_height_gives_a_normal_map_with_its_slope(uv_offset):
    material = create_material(lambda nodes: nodes.BsdfPrincipled())
    nodes = NodeBuilder(material.node_tree)
    height = nodes.Math(nodes.SeparateXYZ(nodes.UVMap()), 0.5, operation="PINGPONG")
    nodes.set_input(
        material.node_tree.get_output_node("ALL").inputs["Displacement"], nodes.Displacement(height, 0, 1)
    )
    add_shape("Plane", material, uv_offset=uv_offset)
    texture = get_material(extract_meshes()["Plane"]).get_texture("normal")
    normal = decode_image(texture.image)[BAKE_SIZE // 2, BAKE_SIZE // 4, :3] / 127.5 - 1
    assert normal == pytest.approx(np.array([-0.5, 0, 1]) / np.hypot(0.5, 1), abs=0.02)
    assert texture.uv_set == 0


def test_scene_is_unchanged_after_an_error(monkeypatch):
    def raise_error(*arguments):
        raise MemoryError

    monkeypatch.setattr(cycles, "_run_operator", raise_error)
    add_shape("Plane", create_generated_material())
    snapshot = snapshot_scene()
    with pytest.raises(MemoryError):
        read_blender_scene(bpy.context, Options(bake_size=BAKE_SIZE), Report())
    assert snapshot_scene() == snapshot


@pytest.mark.parametrize("size", [0, 8193, 64.0, True, "64"])
def test_invalid_bake_size_is_rejected(size):
    with expect_error("invalid-option-value"):
        Options(bake_size=size)
