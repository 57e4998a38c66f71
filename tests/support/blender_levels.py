"""Construction of levels in Blender, and lookups in an extracted hierarchy."""

import numpy as np

from meshpack.model.hierarchy import compute_world_matrices

from .blender import add_object, bpy, extract_scene_with_report

SKEWED_TRANSFORM = {"location": (1, -2, 3), "rotation_euler": (0.3, 0.5, -0.9), "scale": (1, 2, 0.5)}


def extract_hierarchy(**options):
    """Return the node table and the report, after checking the table's invariants."""
    scene, report = extract_scene_with_report(transforms="HIERARCHY", **options)
    assert_consistent_nodes(scene.nodes)
    return scene.nodes, report


def assert_consistent_nodes(nodes):
    assert len(set(nodes.names)) == len(nodes)
    assert (nodes.parents < np.arange(len(nodes))).all()
    products = compute_world_matrices(nodes.parents, nodes.hierarchy.local_matrices)
    np.testing.assert_allclose(products, nodes.world_matrices, rtol=1e-5, atol=1e-5)


def get_parent_names(nodes):
    return {
        name: nodes.names[parent] if parent >= 0 else None
        for name, parent in zip(nodes.names, nodes.parents, strict=True)
    }


def index_by_name(nodes, column):
    """Return a column of the hierarchy with node names as keys."""
    return {nodes.names[node]: value for node, value in getattr(nodes.hierarchy, column).items()}


def list_drawn_nodes(nodes):
    return sorted(name for name, mesh in zip(nodes.names, nodes.meshes, strict=True) if mesh >= 0)


def add_collection_instance(name, instanced_collection, **properties):
    return add_object(
        name, instance_type="COLLECTION", instance_collection=instanced_collection, **properties
    )


def move_to_collection(obj, collection):
    obj.users_collection[0].objects.unlink(obj)
    collection.objects.link(obj)
    return obj


def read_blender_matrices():
    """Return world matrices in meters by name: 'Object', or 'Instancer/Object' for the last such instance."""
    matrices = {}
    for entry in bpy.context.evaluated_depsgraph_get().object_instances:
        name = entry.object.original.name_full
        matrix = np.array(entry.matrix_world, np.float64)
        matrix[:3, 3] *= bpy.context.scene.unit_settings.scale_length
        matrices[f"{entry.parent.original.name_full}/{name}" if entry.is_instance else name] = matrix
    return matrices


def assert_matrices_match_blender(names, world_matrices):
    expected = read_blender_matrices()
    np.testing.assert_allclose(world_matrices, [expected[name] for name in names], rtol=1e-5, atol=2e-5)
