"""Seeded mesh JSON and scene files, and reference implementations of what their nodes mean."""

import json

import numpy as np

_TETRAHEDRON = np.array([[0, 0, 0], [1, 0, 0], [0, 2, 0], [0, 0, 3]], float)
_INDICES = [0, 2, 1, 0, 1, 3, 0, 3, 2, 1, 2, 3]
_VIEW_AXES = {"direction": [0.0, 0.0, -1.0], "up": [0.0, 1.0, 0.0]}
_VIEW = _VIEW_AXES | {"aspect_ratio": 1.5, "shift": [0.25, 0.0], "near": 0.125, "far": 64.0}
_EMISSION = _VIEW_AXES | {"color": [1.0, 0.5, 0.25], "intensity": 80.0, "range": 8.0, "casts_shadows": False}
_POINTS = _TETRAHEDRON.tolist()
COMPONENTS = (
    {"camera": {"type": "perspective", "vertical_fov": 0.75} | _VIEW},
    {"camera": {"type": "orthographic", "height": 4.0} | _VIEW},
    {"light": {"type": "point", "radius": 0.5} | _EMISSION},
    {"light": {"type": "spot", "radius": 0.5, "inner_angle": 0.25, "outer_angle": 0.5} | _EMISSION},
    {"light": {"type": "sun", "outer_angle": 0.125} | _EMISSION},
    {"light": {"type": "area", "shape": "ellipse", "size": [1.0, 2.0]} | _EMISSION},
    {"role": "trigger", "collider": {"shape": "box", "center": [1, 2, 3], "half_extents": [4, 5, 6]}},
    {"role": "collider", "collider": {"shape": "sphere", "center": [1, 2, 3], "radius": 2}},
    {"collider": {"shape": "capsule", "center": [0, 0, 1], "radius": 1, "half_height": 2, "axis": [0, 1, 0]}},
    {"role": "collider", "collider": {"shape": "hull", "positions": _POINTS, "indices": _INDICES}},
    {"role": "collider", "collider": {"shape": "mesh", "positions": _POINTS, "indices": _INDICES[:6]}},
    {
        "curve": {
            "splines": [
                {"type": "bezier", "is_cyclic": False, "points": _POINTS[:3], "polyline": _POINTS[1:2]},
                {"type": "nurbs", "is_cyclic": True, "points": _POINTS, "polyline": _POINTS[::-1]}
                | {"weights": [1, 0.5, 2, 1], "order": 3},
            ]
        }
    },
)
_SCALARS = (True, False, 1, 1.0, -(2**63), 2**63 - 1, 0.1, 1e300, "", 'Tür "1"\n', {"$node": -1})


def make_level(seed, node_count=18, mesh_names=("Rock", "Door")):
    """Return a mesh document and its scene document, which has every kind of component."""
    rng = np.random.default_rng(seed)
    nodes = []
    for index in range(node_count):
        node = {"name": f"Node {index}", "parent": int(rng.integers(-1, index)), "matrix": _make_matrix(rng)}
        if mesh_names and (index < len(mesh_names) or rng.random() < 0.5):
            node["mesh"] = mesh_names[index % len(mesh_names)]
        if index < len(COMPONENTS):
            node |= json.loads(json.dumps(COMPONENTS[index]))
        if rng.random() < 0.5:
            node["collections"] = ["Props", "Level"][: rng.integers(1, 3)]
        if rng.random() < 0.5:
            node["properties"] = _make_group(rng, node_count)
        nodes.append(node)
    track = {
        "node": 1,
        "base_matrix": _make_matrix(rng),
        "translation": [[0, 0, 0], [2, 4, 6]],
        "rotation": [[0, 0, 0, 1], [0.5, 0.5, 0.5, 0.5]],
        "scale": [[1, 2, 3]],
    }
    scene = {
        "nodes": nodes,
        "active_camera": 1,
        "collections": [
            {"name": "Level", "parent": -1},
            {"name": "Props", "parent": 0, "properties": _make_group(rng, node_count)},
        ],
        "properties": _make_group(rng, node_count),
        "clips": [{"name": "Open", "sample_rate": 2, "sample_count": 2, "node_tracks": [track]}],
    }
    if mesh_names:
        scene["mesh_properties"] = {mesh_names[0]: _make_group(rng, node_count)}
        scene["material_properties"] = {"Stone": _make_group(rng, node_count)}
    meshes = {
        name: {
            "vertices": [{"position": position} for position in (_TETRAHEDRON + 5 * index).tolist()],
            "indices": _INDICES,
            "submeshes": [{"first_index": 0, "index_count": 12, "material": {"name": "Stone"}}],
            "scene": "level.scene.json",
        }
        for index, name in enumerate(mesh_names)
    }
    return meshes, scene


def write_level(directory, meshes, scene):
    """Write level.json and level.scene.json, and return the path of the former."""
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "level.scene.json").write_text(json.dumps(scene))
    (directory / "level.json").write_text(json.dumps(meshes))
    return directory / "level.json"


def read_level(path):
    return json.loads(path.read_bytes()), json.loads(path.with_suffix(".scene.json").read_bytes())


def compute_world_reference(nodes):
    matrices = []
    for node in nodes:
        parent_matrix = matrices[node["parent"]] if node["parent"] >= 0 else np.eye(4)
        matrices.append(parent_matrix @ node["matrix"])
    return np.array(matrices)


def compute_node_vertices(meshes, nodes):
    """Return the world positions of the vertices of every node with a mesh, by node name."""
    return {
        node["name"]: transform_points(
            matrix @ node.get("mesh_matrix", np.eye(4)),
            [vertex["position"] for vertex in meshes[node["mesh"]]["vertices"]],
        )
        for node, matrix in zip(nodes, compute_world_reference(nodes), strict=True)
        if "mesh" in node
    }


def transform_points(matrix, points):
    return np.array(points) @ np.array(matrix)[:3, :3].T + np.array(matrix)[:3, 3]


def _make_matrix(rng):
    """Return a well-conditioned, sheared matrix of exact decimals. One in three is a reflection."""
    linear = np.eye(3)[rng.permutation(3)] + rng.integers(-2, 3, (3, 3)) / 16
    linear *= np.sign(np.linalg.det(linear)) * rng.choice([1, 1, -1])
    return [*(np.column_stack([linear, rng.integers(-16, 17, 3) / 4]) + 0.0).tolist(), [0.0, 0.0, 0.0, 1.0]]


def _make_group(rng, node_count, depth=0):
    keys = rng.choice(
        ["speed", "vertices", "indices", "$$node", "größe", ""], rng.integers(1, 5), replace=False
    )
    return {str(key): _make_value(rng, node_count, depth + 1) for key in keys}


def _make_value(rng, node_count, depth):
    match rng.integers(6 if depth < 3 else 4):
        case 3:
            return {"$node": int(rng.integers(node_count))}
        case 4:
            return [_make_value(rng, node_count, depth + 1) for _ in range(rng.integers(4))]
        case 5:
            return _make_group(rng, node_count, depth)
    return _SCALARS[rng.integers(len(_SCALARS))]
