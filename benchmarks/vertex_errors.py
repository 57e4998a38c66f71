"""The errors of a lossy file against its source. An ID attribute pairs their vertices exactly."""

import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from meshpack import Scene
from meshpack.kernels.vectors import normalize_vectors
from meshpack.model.geometry import Geometry
from meshpack.transforms.pose import pose_scene
from meshpack.transforms.select import select_meshes

_ID = "_ID"
_POSES_PER_CLIP = 4
_POSE_RATE = 30


@dataclass(frozen=True)
class VertexErrors:
    """Maxima over all vertices of all instances."""

    position: float
    """In metres, at rest."""
    posed_position: float
    """In metres, of the meshes that deform: over the clips, and with all morph targets applied."""
    normal: float
    """In degrees."""
    uv: float


def add_scene_ids(scene: Scene) -> Scene:
    geometries, first_id = [], 0
    for geometry in scene.geometries:
        ids = np.arange(first_id, first_id + geometry.vertex_count, dtype=np.float32)[:, None]
        geometries.append(replace(geometry, attributes={**geometry.attributes, _ID: ids}))
        first_id += geometry.vertex_count
    return replace(scene, geometries=tuple(geometries))


def add_glb_ids(source: Path, output: Path) -> None:
    data = source.read_bytes()
    json_end = 20 + struct.unpack_from("<I", data, 12)[0]
    document, buffer, first_id = json.loads(data[20:json_end]), bytearray(data[json_end + 8 :]), 0
    accessors, views = document["accessors"], document["bufferViews"]
    for primitive in (primitive for mesh in document["meshes"] for primitive in mesh["primitives"]):
        count = accessors[primitive["attributes"]["POSITION"]]["count"]
        primitive["attributes"][_ID] = len(accessors)
        accessors.append({"bufferView": len(views), "componentType": 5126, "count": count, "type": "SCALAR"})
        views.append({"buffer": 0, "byteOffset": len(buffer), "byteLength": 4 * count})
        buffer += np.arange(first_id, first_id + count, dtype="<f4").tobytes()
        first_id += count
    document["buffers"][0]["byteLength"] = len(buffer)
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = (
        struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(buffer), b"BIN\0") + buffer
    )
    output.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)


def measure_errors(actual: Scene, expected: Scene, fits_uvs: bool) -> VertexErrors:
    """`fits_uvs` is for gltfpack, which stores the UV decode only in materials that have a texture."""
    position = normal = uv = 0.0
    for lossy, source in _pair_primitives(pose_scene(actual, None, 0), pose_scene(expected, None, 0)):
        position = max(position, _measure_distance(lossy["position"], source["position"]))
        normal = max(normal, _measure_distance(lossy["normal"], source["normal"]))
        if "uv" in lossy and "uv" in source:
            uvs = _fit_axes(lossy["uv"], source["uv"]) if fits_uvs else lossy["uv"]
            uv = max(uv, float(np.abs(uvs - source["uv"]).max()))
    posed_errors = [
        _measure_distance(lossy["position"], source["position"])
        for scenes in _iterate_poses(_select_deformed_meshes(actual), _select_deformed_meshes(expected))
        for lossy, source in _pair_primitives(*scenes)
    ]
    degrees = float(np.degrees(2 * np.arcsin(min(normal / 2, 1))))
    return VertexErrors(position, max(posed_errors, default=position), degrees, uv)


def _measure_distance(actual: np.ndarray, expected: np.ndarray) -> float:
    return float(np.linalg.norm(actual - expected, axis=1).max())


def _fit_axes(values: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return `values` with the least-squares scale and offset of each column."""
    designs = (np.column_stack([column, np.ones(len(column))]) for column in values.T)
    return np.column_stack(
        [
            design @ np.linalg.lstsq(design, target, rcond=None)[0]
            for design, target in zip(designs, targets.T, strict=True)
        ]
    )


def _select_deformed_meshes(scene: Scene) -> Scene:
    is_deformed = scene.map_segments(Geometry.find_skinned_segments) | (np.diff(scene.morph_offsets) > 0)
    return select_meshes(scene, np.flatnonzero(is_deformed)) if is_deformed.any() else scene


def _iterate_poses(actual: Scene, expected: Scene) -> Iterator[list[Scene]]:
    for clip in expected.rig.clips if expected.rig else ():
        for frame in np.linspace(0, clip.duration * _POSE_RATE, _POSES_PER_CLIP).astype(int).tolist():
            yield [pose_scene(scene, clip.name, frame / _POSE_RATE) for scene in (actual, expected)]
    if expected.morphs.names:
        yield [
            pose_scene(
                replace(scene, morphs=replace(scene.morphs, weights=(1.0,) * len(scene.morphs.names))),
                None,
                0,
            )
            for scene in (actual, expected)
        ]


def _iterate_instances(scene: Scene) -> Iterator[tuple[dict[str, np.ndarray], list[np.ndarray]]]:
    """Yield the world-space attributes of each mesh instance, and the vertices of each of its primitives."""
    for mesh in scene.meshes:
        primitives = [np.flatnonzero(np.bincount(mesh.indices[submesh.span])) for submesh in mesh.submeshes]
        for matrix in mesh.instances.matrices.astype(np.float64) if mesh.instances else [np.eye(4)]:
            positions = mesh.attributes["position"] @ matrix[:3, :3].T + matrix[:3, 3]
            normals = normalize_vectors(mesh.attributes["normal"] @ np.linalg.pinv(matrix[:3, :3]))
            yield {**mesh.attributes, "position": positions, "normal": normals}, primitives


def _pair_primitives(actual: Scene, expected: Scene) -> Iterator[tuple[dict, dict]]:
    """Yield the attributes of each primitive instance of `actual`, and those of the same source vertices."""
    sources = [
        (attributes, attributes[_ID][:, 0].argsort()) for attributes, _ in _iterate_instances(expected)
    ]
    sorted_ids = [attributes[_ID][order, 0] for attributes, order in sources]
    for attributes, primitives in _iterate_instances(actual):
        for vertices in primitives:
            lossy, candidates = {name: values[vertices] for name, values in attributes.items()}, []
            ids = lossy[_ID][:, 0]
            for (source, order), source_ids in zip(sources, sorted_ids, strict=True):
                if source_ids[0] <= ids[0] <= source_ids[-1]:
                    rows = order[source_ids.searchsorted(ids).clip(max=len(order) - 1)]
                    if np.array_equal(source[_ID][rows, 0], ids):
                        candidates.append({name: values[rows] for name, values in source.items()})
            # A mesh's instances share IDs, so the nearest one is the same instance.
            yield (
                lossy,
                min(candidates, key=lambda source: _measure_distance(lossy["position"], source["position"])),
            )
