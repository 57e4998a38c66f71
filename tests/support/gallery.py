"""A scene of materials that need baking, and its material passes as rendered by Cycles and by `preview`.

`python -m tests.support.gallery OUT.png` writes the manual's comparison image.
"""

import math
import sys
import tempfile
from pathlib import Path

import numpy as np
import PIL.Image

from blender_addon.export import export_scene
from meshpack.core.options import Options
from meshpack.core.report import Report
from meshpack.kernels.color import encode_srgb

from .blender import add_object, add_primitive
from .command import run_in_process
from .gallery_materials import MATERIALS, create_images
from .nodes import bpy, create_material
from .rendering import read_png

COLUMN_COUNT = 9
ROW_COUNT = math.ceil(len(MATERIALS) / COLUMN_COUNT)
CELL_SIZE = 2.6
CAMERA_DISTANCE = 60.0
FOV = 2 * math.atan(ROW_COUNT * CELL_SIZE / 2 / CAMERA_DISTANCE)
PASS_OUTPUTS = {
    "base_color": ("DiffCol", "Diffuse Color"),
    "roughness": ("roughness",),
    "shading_normals": ("Normal",),
}
"""The output names of the Render Layers node, which depend on the version, by `--show` value."""


def build_gallery(image_directory):
    """Add one object per material, facing a camera on the -Y axis. Shapes and transforms vary."""
    images = create_images(image_directory)
    for index, (name, build_shader) in enumerate(MATERIALS.items()):
        row, column = divmod(index, COLUMN_COUNT)
        if index % 2:
            obj = add_primitive("uv_sphere", name, segments=24, ring_count=12)
            obj.data.shade_smooth()
            obj.scale = (-1.1, 1.1, 1.1) if index % 3 == 0 else (1.2, 1, 1.1)
        else:
            obj = add_primitive("cube", name, size=1)
            obj.scale = (-1.5, 1.5, 1.5) if index % 3 == 0 else (1.5, 1.3, 1.6)
        obj.rotation_euler, obj.color = (0.4, 0.1 * (index % 3), 0.5), (0.9, 0.3, 0.1, 1)
        obj.location = (
            (column - (COLUMN_COUNT - 1) / 2) * CELL_SIZE,
            0,
            ((ROW_COUNT - 1) / 2 - row) * CELL_SIZE,
        )
        _add_attributes(obj.data)
        material = create_material(lambda nodes: build_shader(nodes, images), name)  # noqa: B023
        obj.data.materials.append(material)


def _add_attributes(mesh):
    uvs = np.array([corner.uv for corner in mesh.uv_layers[0].data])
    mesh.uv_layers.new(name="Light").data.foreach_set("uv", (uvs[:, ::-1] * 0.5 + 0.2).ravel())
    mesh.uv_layers.new(name="Tiles").data.foreach_set("uv", (uvs * (2, 1)).ravel())
    positions = np.array([vertex.co for vertex in mesh.vertices])
    weights = positions / np.abs(positions).max() / 2 + 0.5
    colors = np.column_stack([weights, np.ones(len(weights))])
    mesh.attributes.new("Splat", "FLOAT_COLOR", "POINT").data.foreach_set("color", colors.ravel())
    mesh.attributes.new("wear", "FLOAT", "POINT").data.foreach_set("value", weights[:, 2].copy())


def render_previews(directory, cell_pixels, bake_size):
    """Export the scene. Return the 8-bit image of every key of `PASS_OUTPUTS`, and the export's report."""
    path, report = directory / "gallery.mpk", Report()
    export_scene(bpy.context, path, Options(bake_size=bake_size), report)
    camera = ("--eye", 0, -CAMERA_DISTANCE, 0, "--look-at", 0, 0, 0, "--fov", math.degrees(FOV))
    size = f"{COLUMN_COUNT * cell_pixels}x{ROW_COUNT * cell_pixels}"
    for view in PASS_OUTPUTS:
        run_in_process(
            "preview", path, "-o", directory / f"{view}.png", "--show", view, "--size", size, *camera
        )
    return {view: read_png(directory / f"{view}.png") for view in PASS_OUTPUTS}, report


def render_cycles_passes(directory, cell_pixels):
    """Return images encoded like those of `render_previews`, and the mask of fully covered pixels."""
    scene = _configure_render(cell_pixels)
    layers, output = _create_compositor(scene)
    passes = {}
    for view, names in (PASS_OUTPUTS | {"coverage": ("Alpha",)}).items():
        source = next(socket for socket in layers.outputs if socket.name in names and socket.enabled)
        layers.id_data.links.new(source, output)
        scene.render.filepath = str(directory / f"{view}.exr")
        bpy.ops.render.render(write_still=True)
        image = bpy.data.images.load(scene.render.filepath)
        passes[view] = np.reshape(image.pixels[:], (*image.size[:][::-1], 4))[::-1, :, :3].astype(np.float32)
    encoded = {
        "base_color": encode_srgb(passes["base_color"]),
        "roughness": passes["roughness"],
        "shading_normals": passes["shading_normals"] / 2 + 0.5,
    }
    images = {view: np.rint(255 * values.clip(0, 1)).astype(int) for view, values in encoded.items()}
    return images, passes["coverage"][..., 0] > 0.999


def _configure_render(cell_pixels):
    scene, view_layer = bpy.context.scene, bpy.context.view_layer
    camera = bpy.data.cameras.new("Camera")
    camera.sensor_fit = "VERTICAL"
    camera.lens = camera.sensor_height / 2 / math.tan(FOV / 2)
    scene.camera = add_object(
        "Camera", camera, location=(0, -CAMERA_DISTANCE, 0), rotation_euler=(math.pi / 2, 0, 0)
    )
    render, cycles = scene.render, scene.cycles
    render.engine, render.film_transparent, render.use_persistent_data = "CYCLES", True, True
    render.resolution_x, render.resolution_y = COLUMN_COUNT * cell_pixels, ROW_COUNT * cell_pixels
    render.image_settings.file_format = "OPEN_EXR"
    cycles.samples, cycles.max_bounces, cycles.use_denoising = 8, 0, False
    cycles.pixel_filter_type, cycles.filter_width = "BOX", 1
    view_layer.use_pass_diffuse_color = view_layer.use_pass_normal = True
    aov = view_layer.aovs.add()
    aov.name, aov.type = "roughness", "VALUE"
    return scene


def _create_compositor(scene):
    """Return the Render Layers node and the input that receives the output image."""
    if bpy.app.version >= (5, 0):
        tree = scene.compositing_node_group = bpy.data.node_groups.new("Passes", "CompositorNodeTree")
        tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
        output = tree.nodes.new("NodeGroupOutput")
    else:
        scene.use_nodes = True
        tree, output = scene.node_tree, scene.node_tree.nodes["Composite"]
    return tree.nodes.new("CompositorNodeRLayers"), output.inputs[0]


def measure_errors(actual, expected, is_covered):
    """Return the mean absolute error of every material, in 8-bit levels, without the silhouettes.

    Differences are averaged over 3x3 pixels, because the two renderers filter textures differently.
    """
    shifts = [(row, column) for row in (-1, 0, 1) for column in (-1, 0, 1)]
    mask = np.all([np.roll(is_covered, shift, (0, 1)) for shift in shifts], axis=0)
    differences = np.mean([np.roll(actual - expected, shift, (0, 1)) for shift in shifts], axis=0)
    cells = (ROW_COUNT, len(mask) // ROW_COUNT, COLUMN_COUNT, -1)
    sums = (np.abs(differences).mean(axis=2) * mask).reshape(cells).sum(axis=(1, 3)).ravel()
    counts = mask.reshape(cells).sum(axis=(1, 3)).ravel()
    return {name: float(sums[index] / counts[index]) for index, name in enumerate(MATERIALS)}


def write_comparison(path, cell_pixels=64, bake_size=1024):
    """Write Cycles' passes on the left and the previews on the right, and print the errors."""
    bpy.ops.wm.read_homefile(use_empty=True)
    with tempfile.TemporaryDirectory() as name:
        build_gallery(Path(name))
        previews, _ = render_previews(Path(name), cell_pixels, bake_size)
        references, is_covered = render_cycles_passes(Path(name), cell_pixels)
    rows = []
    for view, preview in previews.items():
        errors = measure_errors(preview, references[view], is_covered)
        print(f"{view}: mean {np.mean([*errors.values()]):.2f}, max {max(errors.values()):.2f}")
        rows.append(
            np.hstack([np.where(is_covered[..., None], image, 40) for image in (references[view], preview)])
        )
    PIL.Image.fromarray(np.vstack(rows).astype(np.uint8)).save(path, optimize=True)


if __name__ == "__main__":
    write_comparison(sys.argv[1])
