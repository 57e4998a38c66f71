"""Build rocket.blend in this script's directory. Use bpy 4.2, so that all supported versions can open it."""

import math
from pathlib import Path

import bpy
import numpy as np
from mathutils import Euler

CREAM, RED, NAVY = (0.96, 0.92, 0.82), (0.85, 0.16, 0.13), (0.10, 0.17, 0.30)  # sRGB

# Profiles are lists of (radius, height), from bottom to top.
HULL = [(0, 0), (0.40, 0), (0.45, 0.02), (0.50, 0.14), (0.72, 0.7), (0.86, 1.45), (0.84, 2.2)]
HULL += [(0.66, 2.95), (0.36, 3.55), (0.08, 3.9), (0, 3.92)]
NEEDLE = [(0.13, 3.76), (0.13, 3.8), (0.04, 3.96), (0.018, 4.25), (0.06, 4.28), (0.06, 4.37), (0, 4.39)]
NOZZLE = [(0, -0.2), (0.36, -0.3), (0.40, -0.38), (0.46, -0.37), (0.42, -0.24), (0.30, -0.08), (0.30, 0.04)]
FLAME = [(0, -1), (0.10, -0.88), (0.42, -0.66), (0.95, -0.40), (1.12, -0.18), (0.8, 0)]
POD = [(0, -0.42), (0.08, -0.40), (0.13, -0.22), (0.13, 0.05), (0.06, 0.36), (0, 0.46)]
RIM = [(0.42, -0.16), (0.43, 0.03), (0.41, 0.07), (0.32, 0.07), (0.30, 0.03), (0.30, -0.02)]
DOME = [(0.33, 0.03), (0.30, 0.14), (0.18, 0.24), (0, 0.26)]
HEMISPHERE = [(math.cos(angle), math.sin(angle)) for angle in np.linspace(0, math.pi / 2, 5)]


def decode_srgb(color):
    return [((value + 0.055) / 1.055) ** 2.4 if value > 0.04045 else value / 12.92 for value in color]


def make_material(name, color, roughness=0.35, metallic=0.0, alpha=1.0, emission=(0, 0, 0)):
    material = bpy.data.materials.new(name)
    material.use_nodes = material.use_backface_culling = True
    material.diffuse_color = (*decode_srgb(np.maximum(color, emission)), alpha)
    material.surface_render_method = "BLENDED" if alpha < 1 else "DITHERED"
    inputs = material.node_tree.nodes["Principled BSDF"].inputs
    inputs["Base Color"].default_value = (*decode_srgb(color), 1)
    inputs["Roughness"].default_value = roughness
    inputs["Metallic"].default_value = metallic
    inputs["Alpha"].default_value = alpha
    inputs["Emission Color"].default_value = (*decode_srgb(emission), 1)
    inputs["Emission Strength"].default_value = 1
    return material


def make_hull_texture(size=512):
    """U is the hull's azimuth and V its height. The pattern is supersampled 2x for anti-aliasing."""
    v, u = (np.mgrid[: 2 * size, : 2 * size] + 0.5) / (2 * size)
    pixels = np.full((*u.shape, 4), (*CREAM, 1.0))
    is_checker = (np.floor(u * 16) + np.floor((v - 0.25) / 0.065)) % 2 == 0
    pixels[(v > 0.25) & (v < 0.38) & is_checker, :3] = RED
    pixels[v > 0.76, :3] = RED
    pixels[v < 0.06, :3] = NAVY
    for seam in (0.245, 0.385, 0.76):
        pixels[abs(v - seam) < 0.005, :3] = NAVY
    for row, rivet_count in ((0.215, 32), (0.415, 32), (0.73, 28)):
        rivet_distance = np.hypot((u * rivet_count % 1 - 0.5) / rivet_count * 1.2, v - row)
        pixels[rivet_distance < 0.0055, :3] = (0.62, 0.58, 0.52)
    image = bpy.data.images.new("livery", size, size)
    image.pixels.foreach_set(pixels.reshape(size, 2, size, 2, 4).mean(axis=(1, 3)).astype(np.float32).ravel())
    image.pack()
    return image


def make_textured_material(name, image):
    material = make_material(name, CREAM)
    tree = material.node_tree
    texture = tree.nodes.new("ShaderNodeTexImage")
    texture.image, texture.location = image, (-320, 300)
    tree.links.new(texture.outputs["Color"], tree.nodes["Principled BSDF"].inputs["Base Color"])
    return material


def make_lofted_mesh(name, rings, material):
    """Connect `rings`, of shape (ring_count, side_count, 3). A ring of zero radius caps the surface."""
    ring_count, side_count, _ = rings.shape
    points, vertex_indices = np.unique(rings.reshape(-1, 3).round(6) + 0.0, axis=0, return_inverse=True)
    vertex_indices = vertex_indices.reshape(ring_count, side_count)
    heights = (rings[:, 0, 2] - rings[:, 0, 2].min()) / np.ptp(rings[:, 0, 2])
    faces = []
    for ring in range(ring_count - 1):
        for side in range(side_count):
            corners = (ring, side), (ring, side + 1), (ring + 1, side + 1), (ring + 1, side)
            faces.append(
                {int(vertex_indices[r, s % side_count]): (s / side_count, heights[r]) for r, s in corners}
            )
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(points.tolist(), [], [list(face) for face in faces], shade_flat=False)
    mesh.uv_layers.new().uv.foreach_set("vector", np.ravel([uv for face in faces for uv in face.values()]))
    mesh.materials.append(material)
    return mesh


def make_revolved_mesh(name, profile, material, side_count=12):
    angles = np.linspace(0, math.tau, side_count, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(side_count)])
    return make_lofted_mesh(
        name, np.array([circle * radius + (0, 0, height) for radius, height in profile]), material
    )


def make_fin_mesh(material, section_count=14, side_count=16):
    """Return an airfoil swept from the hull along +X and -Z."""
    span_fraction = np.linspace(0, 1, section_count)[:, None, None]
    angle = np.linspace(0, math.tau, side_count, endpoint=False)[:, None]

    def evaluate_bezier(start, control, end):
        return (
            (1 - span_fraction) ** 2 * start
            + 2 * span_fraction * (1 - span_fraction) * control
            + span_fraction**2 * np.array(end)
        )

    leading = evaluate_bezier((0.70, 0, 1.30), (1.40, 0, 0.95), (1.46, 0, -0.12))
    trailing = evaluate_bezier((0.36, 0, 0.16), (0.95, 0, 0.26), (1.38, 0, -0.50))
    chord = leading + (trailing - leading) * (1 - np.cos(angle)) / 2
    return make_lofted_mesh(
        "Fin", chord + np.sin(angle) * (0.10 - 0.05 * span_fraction) * (0, -1, 0), material
    )


def add_object(name, mesh, parent, location=(0, 0, 0), euler_degrees=(0, 0, 0), subdivision_levels=0):
    new_object = bpy.data.objects.new(name, mesh)
    new_object.parent, new_object.location = parent, location
    new_object.rotation_euler = Euler(np.radians(euler_degrees))
    if subdivision_levels:
        modifier = new_object.modifiers.new("Subdivision", "SUBSURF")
        modifier.levels = modifier.render_levels = subdivision_levels
    bpy.context.collection.objects.link(new_object)
    return new_object


def add_porthole(rocket, brass):
    transform = {"location": (0, -0.80, 2.22), "euler_degrees": (83, 0, 0)}
    rim = add_object(
        "Porthole", make_revolved_mesh("Porthole", RIM, brass), rocket, **transform, subdivision_levels=2
    )
    cabin = make_material("Cabin", (0.05, 0.16, 0.30), 0.8, emission=(0.03, 0.16, 0.30))
    add_object("Cabin", make_revolved_mesh("Cabin", [(0.32, 0.025), (0, 0.03)], cabin, 24), rim)
    glass = make_material("Glass", (0.45, 0.85, 1.0), 0.1, alpha=0.25)
    add_object("Glass", make_revolved_mesh("Glass", DOME, glass), rim, subdivision_levels=2)
    bolt = make_revolved_mesh("Bolt", np.multiply(HEMISPHERE, 0.03), brass, 8)
    for ordinal, angle in enumerate(np.linspace(0, math.tau, 8, endpoint=False), 1):
        add_object(f"Bolt {ordinal}", bolt, rim, (0.35 * math.cos(angle), 0.35 * math.sin(angle), 0.058))
    add_pilot(rim)


def add_pilot(porthole):
    skin_material = make_material("Pilot", (0.55, 0.88, 0.25), 0.6)
    eye_material = make_material("Eye", (0.02, 0.03, 0.06), 0.2)
    head = make_revolved_mesh("Pilot", np.multiply(HEMISPHERE, (0.22, 0.11)), skin_material, 24)
    pilot = add_object("Pilot", head, porthole, (0, -0.08, 0.03))
    eye = make_revolved_mesh("Eye", np.multiply(HEMISPHERE, 0.045), eye_material)
    for name, side in (("Left Eye", 1), ("Right Eye", -1)):
        add_object(name, eye, pilot, (0.085 * side, 0.05, 0.085))


def add_flame(rocket):
    layers = ("Flame Core", 0.25, 1.35, 1.0, (1, 1, 0.75)), ("Flame", 0.46, 2.15, 0.65, (1, 0.52, 0.0))
    for name, width, length, alpha, emission in layers:
        flame_material = make_material(name, (0, 0, 0), 1.0, alpha=alpha, emission=emission)
        add_object(
            name,
            make_revolved_mesh(name, np.multiply(FLAME, (width, length)), flame_material, 8),
            rocket,
            (0, 0, -0.26),
            subdivision_levels=2,
        )


def build_rocket():
    bpy.ops.wm.read_factory_settings(use_empty=True)
    red = make_material("Red Paint", RED)
    steel = make_material("Steel", (0.72, 0.74, 0.78), 0.35, 0.7)
    brass = make_material("Brass", (0.95, 0.74, 0.33), 0.3, 0.7)
    rocket = add_object("Rocket", None, None, (0, 0, 2), (-4, 54, 25))
    add_object(
        "Hull",
        make_revolved_mesh("Hull", HULL, make_textured_material("Hull", make_hull_texture()), 16),
        rocket,
        subdivision_levels=2,
    )
    add_object("Needle", make_revolved_mesh("Needle", NEEDLE, brass, 8), rocket, subdivision_levels=1)
    add_object("Nozzle", make_revolved_mesh("Nozzle", NOZZLE, steel), rocket, subdivision_levels=2)
    fin_mesh, pod = make_fin_mesh(red), make_revolved_mesh("Pod", POD, steel, 8)
    for ordinal in range(1, 5):
        fin = add_object(f"Fin {ordinal}", fin_mesh, rocket, euler_degrees=(0, 0, 90 * ordinal + 45))
        add_object(f"Pod {ordinal}", pod, fin, (1.42, 0, -0.34), subdivision_levels=1)
    add_porthole(rocket, brass)
    add_flame(rocket)


def configure_editors():
    """Frame the textured model in the viewport, and remove local paths from the file."""
    for space in (space for screen in bpy.data.screens for area in screen.areas for space in area.spaces):
        if space.type == "VIEW_3D":
            space.shading.color_type = "TEXTURE"
            space.region_3d.view_location, space.region_3d.view_distance = (0.8, 0, 2.6), 12
            space.region_3d.view_rotation = Euler(np.radians((70, 0, 30))).to_quaternion()
        elif space.type == "FILE_BROWSER" and space.params:
            # Overwrite the entire fixed-size buffer: Blender also saves the bytes after the terminator.
            space.params.directory = b"/" * 1000
            space.params.directory = b"//"
    bpy.context.scene.render.filepath = "//"


if __name__ == "__main__":
    build_rocket()
    configure_editors()
    bpy.context.preferences.filepaths.save_version = 0
    bpy.ops.wm.save_as_mainfile(
        filepath=str(Path(__file__).resolve().with_name("rocket.blend")), compress=True
    )
