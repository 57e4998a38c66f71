"""Reader for mesh JSON.

`outline` separates the vertex and index arrays from the rest, which the schema validates.
`arrays` parses them through `blocks` (fast path) or `elements` (error reporting).
`primitives` and `pools` fill the scene's tables.
"""

from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from ...core.diagnostics import Diagnostic, Diagnostics, MeshpackError
from ...core.limits import MAX_DIAGNOSTICS, MAX_TRIANGLES
from ...kernels.arrays import Doubles
from ...kernels.segments import find_segment
from ...model.material import Material
from ...model.mesh import IndexCallback
from ...model.nodes import NodeTable
from ...model.scene import EMPTY_SCENE, MorphTable, PrimitiveTable, Scene
from ...model.space import Space
from ...transforms.recenter import apply_origins
from ..json_document import JsonObject, JsonSyntaxError, format_json_path, read_json_text, validate_syntax
from ..schema import find_schema_errors
from .arrays import ArrayReader, IndexArrays
from .materials import MaterialTable
from .outline import Outline, parse_full_document, parse_outline
from .pools import build_pools, find_index_errors, find_morph_errors
from .primitives import build_primitive_table
from .rig_links import read_linked_rig
from .scene_links import read_linked_scene
from .spaces import deserialize_spaces, unify_spaces

_MIN_CALLBACK_INDEX_COUNT = 3000
"""Smaller meshes are not passed to `on_indices`, because the call would cost more than it can save."""


@dataclass(frozen=True, eq=False)
class _MeshDocument:
    meshes: dict[str, JsonObject]
    """The outline of every mesh."""
    scene: Scene
    """Without the linked files, and before `origins` and `spaces` are applied."""
    origins: Doubles
    spaces: list[Space]


def read_mesh_json(
    path: Path, diagnostics: Diagnostics, dependencies: list[Path], on_indices: IndexCallback | None = None
) -> Scene:
    """Read `path` and the rig and scene files that it references, which are appended to `dependencies`."""
    text = read_json_text(path)
    try:
        document = _build_scene(parse_outline(text), path.parent, on_indices)
    except MeshpackError as error:
        # A syntax error takes precedence: it can cause other errors, and its line number needs the full text.
        validate_syntax(text)
        if not isinstance(error, JsonSyntaxError):
            raise
        document = _build_scene(parse_full_document(text), path.parent, on_indices)
    meshes, scene, spaces = document.meshes, document.scene, document.spaces
    scene = replace(scene, rig=read_linked_rig(meshes, scene, path.parent, diagnostics, dependencies))
    scene = read_linked_scene(meshes, scene, spaces, path, diagnostics, dependencies)
    return unify_spaces(apply_origins(scene, document.origins), spaces) if meshes else scene


def _build_scene(outline: Outline, directory: Path, on_indices: IndexCallback | None) -> _MeshDocument:
    meshes, errors = _validate_outline(outline)
    if not meshes and not errors:
        return _MeshDocument(meshes, EMPTY_SCENE, np.empty((0, 3)), [])
    mesh_names, reader, materials = list(meshes), ArrayReader(outline, errors), MaterialTable(directory)
    spaces = deserialize_spaces(meshes, errors)
    index_arrays = reader.read_index_arrays([(name, "indices") for name in mesh_names])
    _validate_triangle_count(mesh_names, index_arrays)
    primitives = build_primitive_table(meshes, index_arrays, materials, errors)
    if on_indices and not errors:
        _notify_indices(on_indices, index_arrays, primitives, materials.materials, spaces)

    vertex_arrays = reader.read_vertex_arrays([(name, "vertices") for name in mesh_names], "vertex")
    morph_lists = [fields.get("morphs", ()) for fields in meshes.values()]
    delta_paths = [
        (name, "morphs", index, "vertices")
        for name, morphs in zip(mesh_names, morph_lists, strict=True)
        for index in range(len(morphs))
    ]
    delta_arrays = reader.read_vertex_arrays(delta_paths, "delta")
    errors += islice(find_index_errors(mesh_names, index_arrays, vertex_arrays), MAX_DIAGNOSTICS)
    errors += islice(find_morph_errors(meshes, vertex_arrays, delta_arrays), MAX_DIAGNOSTICS)
    if errors:
        raise MeshpackError.from_diagnostics(errors[:MAX_DIAGNOSTICS])

    morph_counts = np.array(list(map(len, morph_lists)), np.intp)
    geometries, mesh_geometries, origins = build_pools(
        index_arrays, vertex_arrays, delta_arrays, morph_counts
    )
    scene = Scene(
        geometries=geometries,
        mesh_names=tuple(mesh_names),
        mesh_geometries=mesh_geometries,
        primitives=primitives,
        materials=materials.materials,
        nodes=_deserialize_instances(meshes),
        morphs=MorphTable(
            names=tuple(morph["name"] for morphs in morph_lists for morph in morphs),
            weights=tuple(float(morph.get("weight", 0)) for morphs in morph_lists for morph in morphs),
        ),
    )
    return _MeshDocument(meshes, scene, origins, spaces)


def _validate_outline(outline: Outline) -> tuple[dict[str, JsonObject], list[Diagnostic]]:
    """Return the meshes that match the schema, by name, and the schema errors of the others."""
    document = outline.document
    if isinstance(document, dict) and isinstance(document.get("vertices"), list):
        remedy = 'Wrap it in an object: {"Name": {"vertices": ...}}'
        raise MeshpackError("the mesh has no name", remedy, "vertices", code="unnamed-mesh")
    if isinstance(document, dict) and isinstance(document.get("nodes"), list):
        cause = "the file has a node array, so it is not mesh JSON"
        remedy = "For NAME.scene.json, pass NAME.json, which references it"
        raise MeshpackError(cause, remedy, "nodes", code="scene-file-as-input")
    if isinstance(document, dict) and isinstance(document.get("joints"), list):
        cause = "the file has a joint array, so it is not mesh JSON"
        remedy = "For NAME.rig.json, pass NAME.json, which references it"
        raise MeshpackError(cause, remedy, "joints", code="rig-file-as-input")
    errors = find_schema_errors(document, "mesh")
    if not isinstance(document, dict) or len(errors) >= MAX_DIAGNOSTICS:
        raise MeshpackError.from_diagnostics(errors)
    meshes = {name: fields for name, fields in document.items() if isinstance(fields, dict)}
    if errors:
        meshes = {
            name: fields for name, fields in meshes.items() if not find_schema_errors({name: fields}, "mesh")
        }
    return meshes, errors


def _validate_triangle_count(mesh_names: list[str], index_arrays: IndexArrays) -> None:
    if (triangle_count := len(index_arrays.indices) // 3) > MAX_TRIANGLES:
        raise MeshpackError(
            f"the triangle count {triangle_count:,} exceeds the limit of {MAX_TRIANGLES:,}",
            "Split the scene into several files",
            format_json_path((mesh_names[find_segment(index_arrays.offsets, 3 * MAX_TRIANGLES)],)),
            code="too-many-triangles",
        )


def _notify_indices(
    on_indices: IndexCallback,
    index_arrays: IndexArrays,
    primitives: PrimitiveTable,
    materials: tuple[Material, ...],
    spaces: list[Space],
) -> None:
    offsets = index_arrays.offsets
    for mesh in np.flatnonzero(np.diff(offsets) >= _MIN_CALLBACK_INDEX_COUNT).tolist():
        submeshes = primitives.list_submeshes(mesh, materials)
        on_indices(index_arrays.indices[offsets[mesh] : offsets[mesh + 1]], submeshes, spaces[mesh])


def _deserialize_instances(meshes: dict[str, JsonObject]) -> NodeTable:
    instance_lists = [fields.get("instances", ()) for fields in meshes.values()]
    instances = [instance for instance_list in instance_lists for instance in instance_list]
    matrices = np.array([instance["matrix"] for instance in instances], np.float64).reshape(-1, 4, 4)
    return NodeTable.from_instances(
        names=[instance.get("name", "") for instance in instances],
        world_matrices=matrices.astype(np.float32).astype(np.float64),  # The format's numbers are float32.
        meshes=np.arange(len(meshes)).repeat(list(map(len, instance_lists))),
    )
