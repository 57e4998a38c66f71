"""An irregular triangulated sphere in Blender, and its conversion to model meshes."""

import numpy as np

from . import requirements
from .meshes import make_mesh


def create_perturbed_sphere():
    """Return a smooth-shaded Blender mesh with random radii, and with half of its UV map mirrored."""
    bpy = requirements.require_module("bpy")
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.mesh.primitive_uv_sphere_add(segments=12, ring_count=8)
    bpy.context.object.modifiers.new("Triangles", "TRIANGULATE")
    bpy.ops.object.modifier_apply(modifier="Triangles")
    mesh, rng = bpy.context.object.data, np.random.default_rng(0)
    for vertex in mesh.vertices:
        vertex.co *= rng.uniform(0.8, 1.2)
    for corner in mesh.uv_layers[0].uv:
        corner.vector.x = abs(round(corner.vector.x, 5) - 0.5)
        corner.vector.y = round(corner.vector.y, 5)
    mesh.shade_smooth()
    return mesh


def create_point_mesh(mesh):
    """Return a model mesh with one vertex per Blender vertex, and only positions."""
    return make_mesh(
        [loop.vertex_index for loop in mesh.loops], position=[vertex.co for vertex in mesh.vertices]
    )


def create_corner_mesh(mesh):
    """Return a model mesh with one vertex per face corner."""
    return make_mesh(
        range(len(mesh.loops)),
        position=[mesh.vertices[loop.vertex_index].co for loop in mesh.loops],
        normal=[normal.vector for normal in mesh.corner_normals],
        uv=[uv.vector for uv in mesh.uv_layers[0].uv],
    )
