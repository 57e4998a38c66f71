"""Helpers that write and read small OBJ files, and a line-by-line reference reader."""

import math
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from meshpack.core.diagnostics import Diagnostics
from meshpack.model.scene import Scene
from meshpack.readers.obj import read_obj

TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\n"
SQUARE = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n"


@dataclass(frozen=True)
class ReadResult:
    scene: Scene
    warnings: list
    dependencies: list


def read_obj_file(path):
    diagnostics, dependencies = Diagnostics(), []
    return ReadResult(read_obj(path, diagnostics, dependencies), diagnostics.warnings, dependencies)


def read_obj_text(text, directory=None, files=()):
    """Write `text` to model.obj and read it. `files` maps additional file names to their contents."""
    if directory is None:
        with tempfile.TemporaryDirectory() as temporary_directory:
            return read_obj_text(text, Path(temporary_directory), files)
    for name, content in {"model.obj": text, **dict(files)}.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_obj_file(directory / "model.obj")


def read_single_mesh(text):
    """Return the only mesh of `text`, which must produce no warnings."""
    result = read_obj_text(text)
    assert result.warnings == []
    (mesh,) = result.scene.meshes
    return mesh


def get_corner_values(mesh, attribute_name):
    return mesh.attributes[attribute_name][mesh.indices]


def get_submesh_corners(scene):
    """Return {(mesh name, material name): (corner_count, 8) rows of position, UV and normal}."""
    submesh_corners = {}
    for mesh in scene.meshes:
        uvs = mesh.attributes.get("uv", np.zeros((mesh.vertex_count, 2)))
        rows = np.hstack([mesh.attributes["position"], uvs, mesh.attributes["normal"]])[mesh.indices]
        for submesh in mesh.submeshes:
            assert (mesh.name, submesh.material.name) not in submesh_corners
            submesh_corners[mesh.name, submesh.material.name] = rows[submesh.span]
    return submesh_corners


def read_submesh_corners_reference(text):
    """Reference for `get_submesh_corners`. Supports groups, triangles and quads."""
    tables, state, faces = {"v": [], "vt": [], "vn": []}, {"g": "model", "usemtl": "", "s": "off"}, []
    for line in text.replace("\r\n", "\n").replace("\\\n", " ").split("\n"):
        keyword, *tokens = line.split("#")[0].split() or [""]
        if keyword in tables:
            tables[keyword].append(np.array([float(token) for token in tokens], np.float32).astype(float))
        elif keyword in state:
            state[keyword] = tokens[0]
        elif keyword == "f":
            corners = [
                [
                    None if not index else int(index) - 1 if int(index) > 0 else len(table) + int(index)
                    for index, table in zip([*token.split("/"), "", ""], tables.values(), strict=False)
                ]
                for token in tokens
            ]
            faces.append((dict(state), corners, [tables["v"][corner[0]] for corner in corners]))

    normal_sums = defaultdict(lambda: np.zeros(3))
    for face_state, corners, polygon in faces:
        for index, (point_index, _, _) in enumerate(corners):
            to_previous = _normalize_vector(polygon[index - 1] - polygon[index])
            to_next = _normalize_vector(polygon[(index + 1) % len(polygon)] - polygon[index])
            angle = math.acos(np.clip(to_previous @ to_next, -1, 1))
            normal_sums[point_index, face_state["s"]] += _compute_normal(polygon) * angle

    submesh_corners = defaultdict(list)
    for face_state, corners, polygon in faces:
        for index in _triangulate_polygon(polygon):
            point_index, uv_index, normal_index = corners[index]
            normal = normal_sums[point_index, face_state["s"]]
            if normal_index is not None:
                normal = tables["vn"][normal_index]
            elif face_state["s"] in ("off", "0") or normal @ normal < 1e-10:
                normal = _compute_normal(polygon)
            uv = (0, 0) if uv_index is None else tables["vt"][uv_index][:2]
            row = [*polygon[index], *uv, *_normalize_vector(normal)]
            submesh_corners[face_state["g"], face_state["usemtl"]].append(row)
    return submesh_corners


def _normalize_vector(vector):
    return vector / np.linalg.norm(vector)


def _compute_normal(polygon):
    return _normalize_vector(
        sum(np.cross(polygon[index - 1], polygon[index]) for index in range(len(polygon)))
    )


def _triangulate_polygon(polygon):
    if len(polygon) == 3:
        return 0, 1, 2
    edge1, diagonal, edge3 = (corner - polygon[0] for corner in polygon[1:])
    is_consistently_wound = np.cross(edge1, diagonal) @ np.cross(diagonal, edge3) > 0
    return (0, 1, 2, 0, 2, 3) if is_consistently_wound else (0, 1, 3, 1, 2, 3)
