"""Builders for shader node trees, and two evaluators of a material: Cycles and a reference renderer."""

import io

import numpy as np
import PIL.Image

from blender_addon.extract.materials.reader import MaterialReader
from blender_addon.extract.scene.reader import read_scene
from meshpack.core.diagnostics import Diagnostics
from meshpack.core.filesystem import read_image_bytes
from meshpack.core.options import Options

from . import requirements

bpy = requirements.require_module("bpy")

IMAGE_SIZE = 8


class NodeBuilder:
    """`nodes.Math(a, 0.5, operation="ADD")` adds a node and returns its first output.

    Positional arguments set the inputs in order, lower-case keywords set properties, and other keywords set
    inputs by name. A socket is linked; any other value becomes the input's default value.
    """

    def __init__(self, tree):
        self.tree = tree

    def __getattr__(self, node_type):
        def add_node(*values, **keywords):
            shader_type = f"ShaderNode{node_type}"
            node = self.tree.nodes.new(shader_type if hasattr(bpy.types, shader_type) else node_type)
            for name, value in keywords.items():
                if name.islower():
                    setattr(node, name, value)
            for socket, value in zip(
                [socket for socket in node.inputs if socket.enabled], values, strict=False
            ):
                self.set_input(socket, value)
            for name, value in keywords.items():
                if not name.islower():
                    self.set_input(node.inputs[name.replace("_", " ")], value)
            return next((socket for socket in node.outputs if socket.enabled), node)

        return add_node

    def set_input(self, socket, value):
        if isinstance(value, bpy.types.NodeSocket):
            self.tree.links.new(value, socket)
        elif value is not None:
            socket.default_value = value

    def add_texture(self, image, vector=None, **properties):
        return self.TexImage(vector, image=image, **properties)

    def add_ramp(self, factor, *stops, interpolation="LINEAR"):
        output = self.ValToRGB(factor)
        ramp = output.node.color_ramp
        ramp.interpolation = interpolation
        for element, (position, color) in zip(ramp.elements, stops, strict=True):
            element.position, element.color = position, color
        return output


def get_output(socket, name):
    """Return the output `name` of the node that has `socket`."""
    return socket.node.outputs[name]


def create_material(build_surface, name="Paint"):
    """`build_surface` takes a NodeBuilder and returns the socket to link to Surface."""
    material = bpy.data.materials.new(name)
    if bpy.app.version < (5, 0):
        material.use_nodes = True
    material.node_tree.nodes.clear()
    nodes = NodeBuilder(material.node_tree)
    nodes.OutputMaterial(build_surface(nodes))
    return material


def create_group(input_types, output_type, build_output):
    """Socket types are names such as 'Color'. `build_output` takes a NodeBuilder and the group's inputs."""
    group = bpy.data.node_groups.new("Group", "ShaderNodeTree")
    for input_type in input_types:
        group.interface.new_socket(input_type, socket_type=f"NodeSocket{input_type}")
    group.interface.new_socket("Result", in_out="OUTPUT", socket_type=f"NodeSocket{output_type}")
    nodes = NodeBuilder(group)
    nodes.NodeGroupOutput(build_output(nodes, *nodes.NodeGroupInput().node.outputs[: len(input_types)]))
    return group


def read_material(material, uv_names=("UVMap",)):
    """Return the model material and its warnings, without baking."""
    diagnostics = Diagnostics()
    return MaterialReader(diagnostics).read_material(material, uv_names), diagnostics.warnings


def bake_material(material):
    """Return the model material of a plane and its warnings, with baking at `IMAGE_SIZE`."""
    plane, diagnostics = add_plane(material), Diagnostics()
    scene = read_scene(bpy.context, Options(bake_size=IMAGE_SIZE, use_selection=True), diagnostics)
    bpy.data.objects.remove(plane)
    return scene.materials[0], diagnostics.warnings


def generate_noise(seed=0, size=IMAGE_SIZE):
    return np.random.default_rng(seed).integers(1, 256, (size, size, 4), np.uint8)


def create_image_file(path, pixels=None, is_data=False):
    """Write `pixels` (default: noise) to `path`, and return the Blender image that references it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(generate_noise() if pixels is None else pixels).save(path)
    image = bpy.data.images.load(str(path))
    image.alpha_mode = "CHANNEL_PACKED"
    image.colorspace_settings.name = "Non-Color" if is_data else "sRGB"
    return image


def decode_image(image):
    """Return uint8 pixels of shape (height, width, 4), top row first."""
    return np.asarray(PIL.Image.open(io.BytesIO(read_image_bytes(image))).convert("RGBA"))


def add_plane(material):
    bpy.ops.mesh.primitive_plane_add()
    bpy.context.object.data.materials.append(material)
    return bpy.context.object


def bake_with_cycles(material, bake_type):
    """Return the pass 'EMIT', 'DIFFUSE' or 'ROUGHNESS' as linear RGB, bottom row first."""
    scene, plane = bpy.context.scene, add_plane(material)
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 1, False
    target = bpy.data.images.new("Target", IMAGE_SIZE, IMAGE_SIZE, float_buffer=True, is_data=True)
    nodes = material.node_tree.nodes
    nodes.active = NodeBuilder(material.node_tree).add_texture(target).node
    bpy.ops.object.bake(
        type=bake_type, margin=0, **({"pass_filter": {"COLOR"}} if bake_type == "DIFFUSE" else {})
    )
    nodes.remove(nodes.active)
    bpy.data.objects.remove(plane)
    return np.reshape(target.pixels[:], (IMAGE_SIZE, IMAGE_SIZE, 4))[..., :3]


def render_slot(material, slot):
    """Evaluate `slot` of a model material as the manual specifies, in the layout of `bake_with_cycles`."""
    factors = {"base_color": material.base_color[:3], "alpha": material.base_color[3], "normal": 1}
    factor = np.ones((IMAGE_SIZE, IMAGE_SIZE, 3)) * (
        factors[slot] if slot in factors else getattr(material, slot)
    )
    texture = material.get_texture(slot)
    if texture is None:
        return factor
    pixels = decode_image(texture.image)[::-1] / 255
    v, u = (np.mgrid[:IMAGE_SIZE, :IMAGE_SIZE] + 0.5) / IMAGE_SIZE
    uv = np.dstack([u, v, np.ones_like(u)]) @ np.reshape(texture.transform, (2, 3)).T
    is_inside = ((uv >= 0) & (uv < 1)).all(axis=2, keepdims=True)
    uv = {"clamp": uv.clip(0, 0.9999), "mirror": 1 - abs(uv % 2 - 1)}.get(texture.wrap, uv % 1)
    texels = pixels[(uv[..., 1] * pixels.shape[0]).astype(int), (uv[..., 0] * pixels.shape[1]).astype(int)]
    texels = texels * (is_inside | (texture.wrap != "border"))
    if slot in ("base_color", "emission"):
        linear = np.where(texels <= 0.04045, texels / 12.92, ((texels + 0.055) / 1.055) ** 2.4)
        return factor * linear[..., :3]
    return factor * (texels[..., :3] if slot == "normal" else texels[..., ["rgba".index(texture.channel)]])
