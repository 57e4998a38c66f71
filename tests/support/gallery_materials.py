"""The materials of the gallery. A builder takes a `NodeBuilder` and the images, and returns the shader."""

import numpy as np
import PIL.Image

from .nodes import bpy, create_group, create_image_file, get_output

RED, GREEN, BLUE = (0.7, 0.08, 0.04, 1), (0.1, 0.5, 0.08, 1), (0.05, 0.15, 0.7, 1)
SAND, BROWN, GREY = (0.8, 0.65, 0.35, 1), (0.2, 0.08, 0.03, 1), (0.3, 0.3, 0.32, 1)


def create_images(directory):
    """Return smooth, periodic images by name."""
    u, v = np.meshgrid(*[(np.arange(64) + 0.5) / 64 * 2 * np.pi] * 2)

    def quantize_channels(*channels):
        return (np.dstack(channels) * 100 + 128).astype(np.uint8)

    color = quantize_channels(np.sin(2 * u), np.cos(3 * v), np.sin(u + v))
    height = quantize_channels(*[np.sin(4 * u) * np.sin(4 * v)] * 3)
    normal = quantize_channels(np.sin(4 * u) / 2, np.cos(3 * v) / 2, np.full_like(u, 1.1))
    for tile, pixels in ((1001, color), (1002, color[..., ::-1] // 2)):
        PIL.Image.fromarray(pixels).save(directory / f"skin.{tile}.png")
    bpy.ops.image.open(filepath=str(directory / "skin.1001.png"), use_udim_detecting=True)
    return {
        "udim": bpy.data.images[0],
        "color": create_image_file(directory / "color.png", color),
        "linear": create_image_file(directory / "linear.png", color, is_data=True),
        "height": create_image_file(directory / "height.png", height, is_data=True),
        "normal": create_image_file(directory / "normal.png", normal, is_data=True),
    }


def add_surface(nodes, color=GREY, roughness=0.5, normal=None):
    """An IOR of 1 removes the specular layer, so the diffuse color pass is the base color."""
    nodes.OutputAOV(None, roughness, aov_name="roughness")
    return nodes.BsdfPrincipled(color, Roughness=roughness, IOR=1, Normal=normal)


def add_coordinates(nodes, name):
    return get_output(nodes.TexCoord(), name)


def add_geometry(nodes, name):
    return get_output(nodes.NewGeometry(), name)


def add_noise(nodes, vector=None, scale=3):
    return nodes.TexNoise(vector, Scale=scale, Detail=1)


def add_ramp(nodes, factor, first=BROWN, second=SAND):
    return nodes.add_ramp(factor, (0.3, first), (0.7, second))


def add_bump(nodes, height, distance=0.1, normal=None):
    return nodes.Bump(Distance=distance, Height=height, Normal=normal)


def add_rough_ramp(nodes, factor, first=BROWN, second=SAND):
    return add_surface(nodes, add_ramp(nodes, factor, first, second), factor)


def build_brick(nodes, images):
    brick = nodes.TexBrick(nodes.UVMap(), RED, BROWN, SAND, 3, 0.06, 1)
    return add_surface(nodes, brick, nodes.MapRange(brick.node.outputs[1], 0, 1, 0.4, 0.9))


def build_stone(nodes, images):
    noise = add_noise(nodes, add_coordinates(nodes, "Object"), 2)
    return add_surface(nodes, add_ramp(nodes, noise, GREY), noise, add_bump(nodes, noise, 0.3))


def build_splat_map(nodes, images):
    red = nodes.SeparateColor(nodes.VertexColor(layer_name="Splat"))
    ground = nodes.MixRGB(red, nodes.add_texture(images["color"]), GREEN)
    return add_surface(nodes, nodes.MixRGB(get_output(red, "Blue"), ground, SAND), red)


def build_light_map(nodes, images):
    light = nodes.add_texture(images["height"], nodes.UVMap(uv_map="Light"))
    return add_surface(
        nodes, nodes.MixRGB(1, nodes.add_texture(images["color"]), light, blend_type="MULTIPLY")
    )


def build_triplanar(nodes, images):
    color = nodes.add_texture(
        images["color"], nodes.Mapping(add_coordinates(nodes, "Object"), Scale=(0.5,) * 3)
    )
    color.node.projection, color.node.projection_blend = "BOX", 0.3
    return add_surface(nodes, color)


def build_snowy_triplanar(nodes, images):
    color = nodes.add_texture(images["color"], add_coordinates(nodes, "Generated"), projection="BOX")
    color.node.projection_blend = 0.3
    return add_surface(
        nodes, nodes.MixRGB(get_output(nodes.SeparateXYZ(add_geometry(nodes, "Normal")), "Z"), color)
    )


def build_long_chain(nodes, images):
    color = nodes.add_texture(images["color"])
    for _ in range(200):
        color = nodes.MixRGB(0.003, color, BLUE)
    return add_surface(nodes, color)


def build_mixed_shaders(nodes, images):
    mask = add_ramp(nodes, add_noise(nodes), (0, 0, 0, 1), (1, 1, 1, 1))
    nodes.OutputAOV(None, nodes.MapRange(mask, 0, 1, 0.2, 0.9), aov_name="roughness")
    paint, rust = (
        nodes.BsdfPrincipled(color, 0, roughness, 1) for color, roughness in ((BLUE, 0.2), (BROWN, 0.9))
    )
    return nodes.MixShader(mask, paint, rust)


def build_nested_groups(nodes, images):
    def build_inner(inner_nodes, color):
        return inner_nodes.BsdfDiffuse(inner_nodes.MixRGB(add_noise(inner_nodes), color, SAND))

    def build_outer(outer_nodes, color):
        first, second = (outer_nodes.Group(value, node_tree=inner) for value in (color, BLUE))
        return outer_nodes.MixShader(outer_nodes.TexGradient(), first, second)

    inner = create_group(["Color"], "Shader", build_inner)
    nodes.OutputAOV(None, 1, aov_name="roughness")
    return nodes.Group(RED, node_tree=create_group(["Color"], "Shader", build_outer))


def build_detail_bump(nodes, images):
    normal = nodes.NormalMap(1, nodes.add_texture(images["normal"]))
    return add_surface(nodes, normal=add_bump(nodes, add_noise(nodes, scale=2), 0.3, normal))


def build_gloss_map(nodes, images):
    color = nodes.HueSaturation(0.7, 1.2, Color=nodes.add_texture(images["color"]))
    return add_surface(nodes, color, nodes.Invert(1, nodes.add_texture(images["height"])))


def build_projector(nodes, images):
    projector = bpy.data.objects.new("Projector", None)
    bpy.context.scene.collection.objects.link(projector)
    projector.rotation_euler, projector.scale = (1.2, 0.3, 0), (3, 3, 3)
    return add_surface(
        nodes, nodes.add_texture(images["color"], get_output(nodes.TexCoord(object=projector), "Object"))
    )


MATERIALS = {
    "brick": build_brick,
    "noise": lambda nodes, images: add_rough_ramp(nodes, add_noise(nodes)),
    "stone": build_stone,
    "boulder": build_stone,
    "voronoi cells": lambda nodes, images: add_surface(nodes, get_output(nodes.TexVoronoi(Scale=2), "Color")),
    "voronoi distance": lambda nodes, images: add_rough_ramp(nodes, nodes.TexVoronoi(Scale=3), BLUE),
    "checker": lambda nodes, images: add_surface(
        nodes, nodes.TexChecker(nodes.UVMap(uv_map="Tiles"), RED, SAND, 4)
    ),
    "wood": lambda nodes, images: add_rough_ramp(nodes, nodes.TexWave(None, 0.8, 3, 0, wave_type="RINGS")),
    "marble": lambda nodes, images: add_rough_ramp(nodes, nodes.TexWave(None, 0.5, 8, 1), GREY),
    "magic": lambda nodes, images: add_surface(nodes, nodes.TexMagic(Scale=2)),
    "gradient": lambda nodes, images: add_rough_ramp(nodes, nodes.TexGradient(), RED, BLUE),
    "uv noise": lambda nodes, images: add_rough_ramp(nodes, add_noise(nodes, nodes.UVMap(), 8), GREEN),
    "splat map": build_splat_map,
    "light map": build_light_map,
    "triplanar cube": build_triplanar,
    "triplanar sphere": build_triplanar,
    "long chain": build_long_chain,
    "udim": lambda nodes, images: add_surface(
        nodes, nodes.add_texture(images["udim"], nodes.UVMap(uv_map="Tiles"))
    ),
    "world noise": lambda nodes, images: add_rough_ramp(
        nodes, add_noise(nodes, add_geometry(nodes, "Position"), 1.5)
    ),
    "mixed shaders": build_mixed_shaders,
    "nested groups": build_nested_groups,
    "snowy triplanar": build_snowy_triplanar,
    "height map": lambda nodes, images: add_surface(
        nodes, normal=add_bump(nodes, nodes.add_texture(images["height"]))
    ),
    "detail bump": build_detail_bump,
    "world bump": lambda nodes, images: add_surface(
        nodes, normal=add_bump(nodes, add_noise(nodes, add_geometry(nodes, "Position"), 1.5), 0.4)
    ),
    "gloss map": build_gloss_map,
    "object color": lambda nodes, images: add_surface(
        nodes, nodes.MixRGB(add_noise(nodes), get_output(nodes.ObjectInfo(), "Color"), BLUE)
    ),
    "object random": lambda nodes, images: add_rough_ramp(
        nodes, get_output(nodes.ObjectInfo(), "Random"), RED, GREEN
    ),
    "float attribute": lambda nodes, images: add_rough_ramp(
        nodes, nodes.Attribute(attribute_name="wear").node.outputs[2], GREY, RED
    ),
    "object normal": lambda nodes, images: add_rough_ramp(
        nodes, nodes.MapRange(nodes.SeparateXYZ(add_coordinates(nodes, "Normal")), -1), GREEN
    ),
    "blackbody": lambda nodes, images: add_surface(
        nodes, nodes.MixRGB(0.7, nodes.Blackbody(2500), (0, 0, 0, 1))
    ),
    "color spaces": lambda nodes, images: add_surface(
        nodes, nodes.add_texture(images["linear"]), nodes.add_texture(images["color"])
    ),
    "projector": build_projector,
    "spherical projection": lambda nodes, images: add_surface(
        nodes, nodes.add_texture(images["color"], add_coordinates(nodes, "Generated"), projection="SPHERE")
    ),
    "vertex color": lambda nodes, images: add_surface(nodes, nodes.VertexColor(layer_name="Splat")),
    "normal map": lambda nodes, images: add_surface(
        nodes,
        nodes.add_texture(images["color"]),
        normal=nodes.NormalMap(1, nodes.add_texture(images["normal"])),
    ),
}
