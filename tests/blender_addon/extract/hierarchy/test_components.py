"""Cameras, lights and curves, compared with Blender's projection, renderer and tessellation."""

import math

import numpy as np
import pytest

from tests.support.blender import add_object, add_primitive, bpy
from tests.support.blender_levels import extract_hierarchy, index_by_name


@pytest.mark.parametrize("resolution", [(160, 90), (60, 200)])
def test_cameras_match_the_projection_matrices_of_blender(resolution):
    scene, render = bpy.context.scene, bpy.context.scene.render
    (render.resolution_x, render.resolution_y), render.pixel_aspect_x = resolution, 1.5
    for camera_type in ("PERSP", "ORTHO"):
        for sensor_fit in ("AUTO", "HORIZONTAL", "VERTICAL"):
            data = bpy.data.cameras.new("Camera")
            data.type, data.sensor_fit, data.shift_x, data.shift_y = camera_type, sensor_fit, 0.1, -0.2
            scene.camera = add_object(f"{camera_type} {sensor_fit}", data)
    nodes, _ = extract_hierarchy()
    assert nodes.names[nodes.hierarchy.active_camera] == "ORTHO VERTICAL"
    assert len(nodes.hierarchy.cameras) == 6
    for name, camera in index_by_name(nodes, "cameras").items():
        matrix = bpy.data.objects[name].calc_matrix_camera(
            bpy.context.evaluated_depsgraph_get(), x=resolution[0], y=resolution[1], scale_x=1.5
        )
        is_perspective = camera.type == "perspective"
        height = 2 * math.tan(camera.vertical_fov / 2) if is_perspective else camera.height
        offsets = [matrix[row][2] if is_perspective else -matrix[row][3] for row in range(2)]
        assert [2 / height / camera.aspect_ratio, 2 / height] == pytest.approx([matrix[0][0], matrix[1][1]])
        assert [2 * shift for shift in camera.shift] == pytest.approx(offsets, rel=1e-5)
        assert (camera.near, camera.far) == pytest.approx((0.1, 1000))


@pytest.mark.parametrize("light_type", ["POINT", "SPOT", "SUN", "AREA"])
def test_light_intensity_predicts_a_cycles_render(light_type, tmp_path):
    scene = bpy.context.scene
    scene.unit_settings.scale_length = 0.5
    data = bpy.data.lights.new("Lamp", light_type)
    data.energy = 30
    if hasattr(data, "exposure"):
        data.exposure, data.normalize = 1, light_type != "AREA"
    add_object("Lamp", data, location=(0, 0, 4))
    material = bpy.data.materials.new("Diffuse")
    if bpy.app.version < (5, 0):
        material.use_nodes = True
    tree = material.node_tree
    shader = tree.nodes.new("ShaderNodeBsdfDiffuse")
    tree.links.new(shader.outputs[0], tree.get_output_node("ALL").inputs[0])
    add_primitive("plane").data.materials.append(material)
    scene.camera = add_object("Camera", bpy.data.cameras.new("Camera"), location=(0, 0, 0.2))
    (light,) = extract_hierarchy()[0].hierarchy.lights.values()

    render = scene.render
    render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 4, False
    render.resolution_x = render.resolution_y = 4
    render.image_settings.file_format, render.filepath = "OPEN_EXR", str(tmp_path / "render.exr")
    bpy.ops.render.render(write_still=True)
    radiance = np.mean(bpy.data.images.load(render.filepath).pixels[:][::4])
    illuminance = light.intensity / (1 if light_type == "SUN" else 2**2)  # The light is 2 m above the plane.
    assert light.type == light_type.lower()
    assert illuminance == pytest.approx(683 * math.pi * radiance / 0.8, rel=0.02)


def test_light_shapes_are_in_meters_and_radians():
    bpy.context.scene.unit_settings.scale_length = 0.5
    spot, area = bpy.data.lights.new("Spot", "SPOT"), bpy.data.lights.new("Area", "AREA")
    spot.spot_size, spot.spot_blend, spot.shadow_soft_size, spot.color = math.pi, 0.5, 1, (1, 0.5, 0)
    area.shape, area.size, area.size_y, area.use_custom_distance = "ELLIPSE", 2, 4, True
    add_object("Spot", spot)
    add_object("Area", area)
    area, spot = extract_hierarchy()[0].hierarchy.lights.values()
    assert (spot.inner_angle, spot.outer_angle) == pytest.approx((math.pi / 3, math.pi / 2))
    assert (spot.radius, spot.color, spot.range) == (0.5, (1, 0.5, 0), 0)
    assert (area.shape, area.size, area.range) == ("ellipse", (1, 2), 20)


@pytest.mark.parametrize(
    ("primitive", "point_count", "is_cyclic"),
    [
        ("bezier_curve", 6, False),
        ("bezier_circle", 12, True),
        ("nurbs_path", 5, False),
        ("nurbs_circle", 8, True),
    ],
)
def test_curve_polyline_matches_the_tessellation_of_blender(primitive, point_count, is_cyclic):
    bpy.context.scene.unit_settings.scale_length = 2
    getattr(bpy.ops.curve, f"primitive_{primitive}_add")()
    obj = bpy.context.object
    expected = np.array([vertex.co[:] for vertex in obj.to_mesh().vertices]) * 2
    obj.to_mesh_clear()
    obj.data.bevel_depth = 0.1
    nodes, _ = extract_hierarchy()
    (spline,) = nodes.hierarchy.curves[0].splines
    assert (spline.type, len(spline.points)) == (primitive.partition("_")[0], point_count)
    assert (spline.is_cyclic, nodes.meshes.tolist()) == (is_cyclic, [0])
    np.testing.assert_allclose(spline.polyline, expected, atol=1e-5)
