"""Packing of a scene into a vertex buffer, an index buffer and a table of draws."""

from dataclasses import replace
from importlib.util import find_spec

import numpy as np

from ..core.diagnostics import Diagnostics, MeshpackError
from ..core.gc_control import pause_gc
from ..core.options import OFF, Options
from ..core.progress import report_stage
from ..kernels.arrays import Integers
from ..kernels.segments import compute_offsets
from ..model.layout import Layout, parse_layout
from ..model.mpk import Records
from ..model.packed import Bounds, Decode, Packed, get_attribute_view
from ..model.scene import Scene
from ..transforms.conform import (
    conform_attributes,
    get_required_attributes,
    warn_dropped_color_sets,
    warn_dropped_texture_attributes,
)
from ..transforms.convert_space import convert_space, resolve_space
from ..transforms.mirror import separate_mirrored
from ..transforms.optimize import VertexCacheOptimizer
from ..transforms.root_motion import extract_root_motion
from ..transforms.select import select_meshes
from ..transforms.select_nodes import ensure_hierarchy
from ..transforms.strip_order import order_strips
from .animation import build_morph_deltas, build_packed_rig, find_mesh_skins
from .draws import build_draws, build_instances, compute_world_bounds
from .encode import decode_attribute
from .position_range import normalize_instanced_meshes
from .precision import Precision
from .quantize import quantize_scene
from .sections.records import create_records
from .split import MAX_VERTICES_16, split_for_16_bits
from .vertex_buffer import build_vertex_buffer


@pause_gc()
@report_stage("Packing")
def pack(
    scene: Scene, options: Options, diagnostics: Diagnostics, optimizer: VertexCacheOptimizer | None = None
) -> Packed:
    """Run every pass from a scene to GPU buffers. `optimizer` may have prefetched some meshes."""
    if options.compress and find_spec("meshopt") is None:
        cause = "--compress requires the package meshopt"
        raise MeshpackError(cause, "Install the extension, or pass --no-compress", code="missing-dependency")
    scene = extract_root_motion(scene, options.root_motion, diagnostics)
    scene = _drop_empty_meshes(scene, diagnostics).compact_materials()
    if not scene.mesh_count:
        scene = convert_space(ensure_hierarchy(scene), resolve_space(options, scene.space))
        return _pack_without_meshes(scene, options)
    layout = parse_layout(options.layout, get_required_attributes(scene))
    scene = convert_space(scene, resolve_space(options, scene.space))
    layout_names = [attribute.name for attribute in layout.attributes]
    warn_dropped_color_sets(scene, layout_names, diagnostics)
    warn_dropped_texture_attributes(scene, layout_names, diagnostics)
    scene = conform_attributes(scene, {attribute.name: attribute.width for attribute in layout.attributes})
    if options.lods:
        from .lods.authored import merge_authored_levels

        scene = merge_authored_levels(scene, diagnostics)
    scene = separate_mirrored(scene)
    if options.clip_tolerance != OFF:
        from .clips.reduction import reduce_clips

        scene = reduce_clips(scene, options.clip_tolerance, diagnostics)
    precision = None
    if options.is_quantized:
        scene, precision = quantize_scene(scene, layout, options, diagnostics)
    if options.optimize and _check_meshopt_available(diagnostics):
        scene = order_strips(scene) if precision else (optimizer or VertexCacheOptimizer()).optimize(scene)
    if layout.position.is_fitted and not precision:
        scene = normalize_instanced_meshes(scene)

    fits_16_bits = scene.vertex_counts.max() <= MAX_VERTICES_16
    base_vertices = np.zeros(len(scene.primitives.index_counts), np.intp)
    if options.index == "16" and not fits_16_bits:
        scene, base_vertices = split_for_16_bits(scene)
    uses_16_bits = options.index == "16" or (options.index == "AUTO" and bool(fits_16_bits))
    packed = _build_buffers(
        scene, layout, precision, base_vertices, uses_16_bits, options.morphs == "SPARSE", diagnostics
    )
    return replace(_add_lods_and_meshlets(packed, options), is_compressed=options.compress)


def _add_lods_and_meshlets(packed: Packed, options: Options) -> Packed:
    if options.lods:
        from .lods.levels import add_lods

        packed = add_lods(packed, options.lods, options.optimize)
    if options.meshlets:
        from .meshlets import add_meshlets

        packed = add_meshlets(packed)
    return packed


def _build_buffers(
    scene: Scene,
    layout: Layout,
    precision: Precision | None,
    base_vertices: Integers,
    uses_16_bits: bool,
    has_sparse_morphs: bool,
    diagnostics: Diagnostics,
) -> Packed:
    """A scene with a `precision` is already quantized, and its errors are reported."""
    buffer, decodes = build_vertex_buffer(
        scene, layout, None if precision else diagnostics, precision or Precision()
    )
    positions = decode_attribute(
        layout.position, get_attribute_view(buffer, layout, layout.position), decodes["position"]
    )
    indices, draws = build_draws(scene, base_vertices, positions)
    instances = build_instances(scene)
    morph_deltas, morph_vertices = build_morph_deltas(scene, has_sparse_morphs)
    return Packed(
        layout=layout,
        decodes=decodes,
        space=scene.space,
        vertex_count=scene.vertex_count,
        vertex_buffer=buffer,
        indices=indices.astype(np.uint16) if uses_16_bits else indices,
        mesh_names=scene.mesh_names,
        mesh_records=_build_mesh_records(scene),
        draw_records=draws,
        materials=scene.materials,
        instances=instances,
        bounds=compute_world_bounds(draws, instances),
        morphs=scene.morphs,
        morph_deltas=morph_deltas,
        morph_vertices=morph_vertices,
        rig=build_packed_rig(scene),
        mesh_skins=find_mesh_skins(scene),
        nodes=scene.nodes if scene.nodes.hierarchy else None,
        instance_nodes=np.append(-1, scene.mesh_nodes[0]) if scene.nodes.hierarchy else None,
    )


def _pack_without_meshes(scene: Scene, options: Options) -> Packed:
    layout = parse_layout(options.layout, {"position": 3})
    return Packed(
        layout=layout,
        decodes={attribute.name: Decode() for attribute in layout.attributes},
        space=scene.space,
        vertex_count=0,
        vertex_buffer=np.empty(0, np.uint8),
        indices=np.empty(0, np.uint32) if options.index == "32" else np.empty(0, np.uint16),
        mesh_names=(),
        mesh_records=create_records(b"MESH", 0),
        draw_records=create_records(b"DRAW", 0),
        materials=(),
        instances=build_instances(scene),
        bounds=Bounds((0.0, 0.0, 0.0), (0.0, 0.0, 0.0)),
        morphs=scene.morphs,
        morph_deltas=(),
        rig=scene.rig,
        nodes=scene.nodes,
        instance_nodes=np.array([-1], np.intp),
        is_compressed=options.compress,
    )


def _build_mesh_records(scene: Scene) -> Records:
    return create_records(
        b"MESH",
        scene.mesh_count,
        first_vertex=compute_offsets(scene.vertex_counts)[:-1],
        vertex_count=scene.vertex_counts,
        first_morph=scene.morph_offsets[:-1],
        morph_count=np.diff(scene.morph_offsets),
    )


def _drop_empty_meshes(scene: Scene, diagnostics: Diagnostics) -> Scene:
    if not (scene.triangle_count or scene.nodes.hierarchy or scene.rig):
        raise MeshpackError("there are no triangles to pack", "Add a mesh with faces", code="no-triangles")
    if scene.index_counts.all():
        return scene
    for mesh in np.flatnonzero(scene.index_counts == 0):
        diagnostics.warn("mesh omitted: it has no triangles", place=scene.mesh_names[mesh], code="empty-mesh")
    return select_meshes(scene, np.flatnonzero(scene.index_counts))


def _check_meshopt_available(diagnostics: Diagnostics) -> bool:
    if find_spec("meshopt") is None:  # Blender itself bundles only NumPy.
        cause = "triangle order not optimized: the meshopt package is not installed"
        diagnostics.warn(
            cause, "Install the extension, or run 'meshpack pack' on the output", code="meshopt-missing"
        )
        return False
    return True
