"""The distinct meshes of a document as a scene in object space, without nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core.diagnostics import MeshpackError
from ...core.limits import MAX_TRIANGLES
from ...core.options import Options
from ...kernels.segments import compute_offsets, find_run_offsets
from ...model.geometry import Geometry
from ...model.mesh import IndexCallback
from ...model.scene import MorphTable, PrimitiveTable, Scene
from ...model.space import BLENDER, TARGETS
from ...transforms.optimize import MIN_PARALLEL_INDEX_COUNT
from .accessors import AccessorReader
from .document import Document
from .elements import Element
from .influences import InfluenceSelector
from .instances import MeshInstance, list_mesh_instances
from .materials import MaterialReader
from .nodes import NodeForest
from .normals import add_flat_normals, has_missing_normals, normalize_directions, smooth_normals
from .pools import MeshRequest, PoolFormat, PoolReader
from .topology import PoolTopology, read_topology
from .wrap_modes import resolve_wrap_modes

SOURCE_SPACE = TARGETS["opengl"]
"""glTF's axes. Its V axis points down, which the reader reverses before welding."""


@dataclass(frozen=True, eq=False, kw_only=True)
class MeshLibrary:
    scene: Scene
    """One welded mesh per request. Joint indices still refer to the `joints` of a glTF skin."""
    requests: Sequence[MeshRequest]
    instances: Sequence[MeshInstance]
    influences: InfluenceSelector
    material_elements: Mapping[str, Element]


def read_mesh_library(
    document: Document,
    accessors: AccessorReader,
    forest: NodeForest,
    options: Options,
    on_indices: IndexCallback | None,
) -> MeshLibrary:
    instances, requests = list_mesh_instances(document, accessors, forest, keeps_morphs=options.animation)
    index_count = sum(
        primitive.indices.count for request in requests for primitive in request.mesh.primitives
    )
    check_triangle_count(index_count // 3, "Split the file")
    materials, influences = MaterialReader(document, accessors.buffers), InfluenceSelector(options)
    scene = _build_tables(requests, materials)
    # Baking a matrix sorts vertices by first use, which would outdate the indices that `on_indices` receives.
    needs_fetch_order = any(request.is_skinned for request in requests) or (
        options.transforms == "BAKE" and bool((forest.world_matrices[forest.meshes >= 0] != np.eye(4)).any())
    )

    reader = PoolReader(document, accessors, options, influences)
    members: dict[PoolFormat, list[int]] = {}
    for index, request in enumerate(requests):
        members.setdefault(reader.get_format(request), []).append(index)
    geometries: list[Geometry] = []
    for pool_format, meshes in members.items():
        scene.mesh_geometries[meshes] = len(geometries)
        topology = read_topology(
            document, accessors, [requests[mesh].mesh for mesh in meshes], needs_fetch_order
        )
        keeps_normals = options.normals != "VERTEX" and "normal" in topology.sources[0].attributes
        if on_indices and keeps_normals:
            _report_indices(scene, meshes, topology, on_indices)
        geometries.append(_finish_pool(document, reader.read_pool(topology, pool_format), options))
    scene = replace(scene, geometries=tuple(geometries))
    influences.warn_dropped_weights(document.diagnostics)
    return MeshLibrary(
        scene=resolve_wrap_modes(scene, materials.v_wrap_modes, document.diagnostics),
        requests=requests,
        instances=instances,
        influences=influences,
        material_elements=materials.elements,
    )


def check_triangle_count(triangle_count: int, remedy: str) -> None:
    if triangle_count > MAX_TRIANGLES:
        cause = f"the output would have {triangle_count:,} triangles: the limit is {MAX_TRIANGLES:,}"
        raise MeshpackError(cause, remedy, code="too-many-triangles")


def _build_tables(requests: Sequence[MeshRequest], materials: MaterialReader) -> Scene:
    """The caller supplies `geometries` and fills `mesh_geometries`."""
    primitives = (primitive for request in requests for primitive in request.mesh.primitives)
    material_indices = list(dict.fromkeys(primitive.material for primitive in primitives))
    morphed_meshes = [request.mesh for request in requests if request.has_morphs]
    return Scene(
        geometries=(),
        mesh_names=tuple(request.mesh.element.location for request in requests),
        mesh_geometries=np.empty(len(requests), np.intp),
        primitives=_build_primitive_table(requests, material_indices),
        materials=tuple(map(materials.read_material, material_indices)),
        morphs=MorphTable(
            tuple(name for mesh in morphed_meshes for name in mesh.target_names),
            tuple(weight for mesh in morphed_meshes for weight in mesh.default_weights),
        ),
        space=SOURCE_SPACE,
    )


def _report_indices(
    scene: Scene, meshes: Sequence[int], topology: PoolTopology, on_indices: IndexCallback
) -> None:
    """Omit meshes that share few vertices, as flat-shaded ones do: welding often changes their indices."""
    index_counts = np.diff(topology.index_offsets)
    is_reported = (index_counts >= MIN_PARALLEL_INDEX_COUNT) & (
        index_counts > 2 * np.diff(topology.vertex_offsets)
    )
    for segment in np.flatnonzero(is_reported).tolist():
        submeshes = scene.primitives.list_submeshes(meshes[segment], scene.materials)
        on_indices(
            topology.indices[topology.index_offsets[segment] :][: index_counts[segment]], submeshes, BLENDER
        )


def _finish_pool(document: Document, pool: Geometry, options: Options) -> Geometry:
    if options.normals == "VERTEX":
        pool = smooth_normals(pool)
    elif has_missing_normals(pool):
        document.reserve_bytes(12 * len(pool.indices) * (1 + 2 * len(pool.morph_deltas)), document.root)
        pool = add_flat_normals(pool)
    return normalize_directions(pool)


def _build_primitive_table(requests: Sequence[MeshRequest], material_indices: list[int]) -> PrimitiveTable:
    """Consecutive primitives of a mesh that have the same material are merged."""
    material_rows = {material: row for row, material in enumerate(material_indices)}
    rows = [
        (mesh, material_rows[primitive.material], primitive.indices.count)
        for mesh, request in enumerate(requests)
        for primitive in request.mesh.primitives
    ]
    meshes, materials, index_counts = np.array(rows, np.intp).reshape(-1, 3).T
    run_offsets = find_run_offsets(meshes, materials)
    starts = run_offsets[:-1]
    return PrimitiveTable(
        mesh_offsets=compute_offsets(np.bincount(meshes[starts], minlength=len(requests))),
        index_counts=np.diff(compute_offsets(index_counts)[run_offsets]),
        materials=materials[starts],
    )
