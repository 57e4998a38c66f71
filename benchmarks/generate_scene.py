"""Generate a benchmark scene in Blender: python -m benchmarks.generate_scene NAME OUT.blend"""

import sys
from collections.abc import Sequence

import bpy
import numpy as np

from .animated_scenes import add_rigify_human, add_tumbling_rocks

RNG = np.random.default_rng(1)


def load_default_scene() -> None:
    bpy.ops.wm.read_homefile()


def add_flat_monkey() -> None:
    """Add Suzanne, subdivided to 1,007,616 triangles."""
    bpy.ops.mesh.primitive_monkey_add()
    bpy.context.object.modifiers.new("Subdivision", "SUBSURF").levels = 5
    bpy.ops.object.modifier_apply(modifier="Subdivision")


def add_smooth_monkey() -> None:
    add_flat_monkey()
    bpy.ops.object.shade_smooth()


def add_spheres() -> None:
    """Add 2,000 smooth spheres of 25 topologies, with 224 triangles on average."""
    for segment_count in range(12, 21, 2):
        for ring_count in range(6, 11):
            bpy.ops.mesh.primitive_uv_sphere_add(segments=segment_count, ring_count=ring_count)
            bpy.ops.object.shade_smooth()
    _replace_with_copies(list(bpy.data.objects), 2000)


def add_polyhedra() -> None:
    """Add 10,000 flat-shaded polyhedra of 8 topologies, with 12 triangles on average."""
    bpy.ops.mesh.primitive_cube_add()
    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=1)
    for side_count in (3, 5, 6):
        bpy.ops.mesh.primitive_cylinder_add(vertices=side_count)
    for side_count in (4, 5, 6):
        bpy.ops.mesh.primitive_cone_add(vertices=side_count)
    _replace_with_copies(list(bpy.data.objects), 10_000)


def add_bevelled_cylinders() -> None:
    """Add 500 bevelled cylinders with 128-sided caps and weighted normals."""
    bpy.ops.mesh.primitive_cylinder_add(vertices=128)
    bpy.ops.object.shade_smooth()
    for modifier_type in ("BEVEL", "WEIGHTED_NORMAL"):
        modifier = bpy.context.object.modifiers.new(modifier_type, modifier_type)
        bpy.ops.object.modifier_apply(modifier=modifier.name)
    _replace_with_copies([bpy.context.object], 500)


def add_triangle_soup() -> None:
    """Add 500,000 unindexed triangles with vertex colors, in random order, as from a 3D scanner."""
    grid_size = 501
    points = (
        np.column_stack([*np.mgrid[:grid_size, :grid_size].reshape(2, -1), RNG.random(grid_size**2)]) / 100
    )
    corners = np.arange(grid_size**2).reshape(grid_size, grid_size)[:-1, :-1].reshape(-1, 1)
    quad_offsets = np.array([0, grid_size, grid_size + 1, 0, grid_size + 1, 1])
    indices = RNG.permutation((corners + quad_offsets).reshape(-1, 3)).ravel()
    mesh = bpy.data.meshes.new("Scan")
    mesh.from_pydata(points[indices].tolist(), [], np.arange(len(indices)).reshape(-1, 3).tolist())
    colors = RNG.random((grid_size**2, 4))[indices]
    mesh.color_attributes.new("Color", "BYTE_COLOR", "POINT").data.foreach_set("color", colors.ravel())
    bpy.context.collection.objects.link(bpy.data.objects.new("Scan", mesh))


def add_multimaterial_monkey() -> None:
    """Add the `smooth` mesh with 200 materials."""
    add_smooth_monkey()
    mesh = bpy.context.object.data
    for index in range(200):
        mesh.materials.append(bpy.data.materials.new(f"Material {index}"))
    mesh.polygons.foreach_set("material_index", (np.arange(len(mesh.polygons)) // 64 % 200).tolist())


def add_scattered_instances() -> None:
    """Add 100,000 geometry-nodes instances of one icosphere."""
    tree = bpy.data.node_groups.new("Scatter", "GeometryNodeTree")
    tree.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
    grid = tree.nodes.new("GeometryNodeMeshGrid")
    sphere = tree.nodes.new("GeometryNodeMeshIcoSphere")
    instancer = tree.nodes.new("GeometryNodeInstanceOnPoints")
    output = tree.nodes.new("NodeGroupOutput")
    for socket, value in zip(grid.inputs, (1000, 1000, 400, 250), strict=True):
        socket.default_value = value
    tree.links.new(grid.outputs[0], instancer.inputs["Points"])
    tree.links.new(sphere.outputs[0], instancer.inputs["Instance"])
    tree.links.new(instancer.outputs[0], output.inputs[0])
    bpy.ops.mesh.primitive_plane_add()
    bpy.context.object.modifiers.new("Scatter", "NODES").node_group = tree


def add_monkey_array() -> None:
    """Add one mesh that consists of ten copies of the `smooth` mesh."""
    add_smooth_monkey()
    bpy.context.object.modifiers.new("Array", "ARRAY").count = 10
    bpy.ops.object.modifier_apply(modifier="Array")


def add_head() -> None:
    """Add a smooth sphere of 31,802 vertices with 50 shape keys, each of which moves about 4% of it."""
    bpy.ops.mesh.primitive_uv_sphere_add(segments=200, ring_count=160, radius=0.1)
    bpy.ops.object.shade_smooth()
    head = bpy.context.object
    positions = np.array([point.co for point in head.shape_key_add(name="Basis").data])
    for index, direction in enumerate(RNG.normal(size=(50, 3))):
        distances = np.linalg.norm(positions - 0.1 * direction / np.linalg.norm(direction), axis=1)
        falloff = (1 - (distances[:, None] / 0.04) ** 2).clip(0) ** 2
        key = head.shape_key_add(name=f"Key {index}", from_mix=False)
        key.data.foreach_set("co", (positions + falloff * RNG.normal(0, 0.005, 3)).ravel())
        key.value = 0


def _replace_with_copies(templates: Sequence[bpy.types.Object], copy_count: int) -> None:
    """Every copy has a random template, a distinct mesh, and a random location and rotation."""
    for index, template_index in enumerate(RNG.integers(len(templates), size=copy_count)):
        copy = bpy.data.objects.new(f"Object {index}", templates[template_index].data.copy())
        copy.data.transform(np.diag([*RNG.uniform(0.5, 1, 3), 1]).tolist())
        copy.location, copy.rotation_euler = RNG.uniform(-50, 50, 3), RNG.uniform(0, 6, 3)
        bpy.context.collection.objects.link(copy)
    for template in templates:
        bpy.data.objects.remove(template)


GENERATORS = {
    "cube": load_default_scene,
    "smooth": add_smooth_monkey,
    "flat": add_flat_monkey,
    "many": add_spheres,
    "tiny": add_polyhedra,
    "cad": add_bevelled_cylinders,
    "soup": add_triangle_soup,
    "materials": add_multimaterial_monkey,
    "scatter": add_scattered_instances,
    "head": add_head,
    "tenfold": add_monkey_array,
    "rigify": add_rigify_human,
    "rocks": add_tumbling_rocks,
}

if __name__ == "__main__":
    bpy.ops.wm.read_homefile(use_empty=True)
    GENERATORS[sys.argv[1]]()
    bpy.ops.wm.save_as_mainfile(filepath=sys.argv[2], compress=False)
