"""Serializes a scene as mesh JSON, the format of schemas/mesh.schema.json."""

import json
from collections.abc import Iterator, Mapping
from itertools import chain, pairwise
from json.encoder import encode_basestring as quote_string

import numpy as np

from ..core.filesystem import Chunks
from ..kernels.arrays import Floats, Integers
from ..model.geometry import Geometry
from ..model.material import DEFAULT_MATERIAL, IDENTITY_UV_TRANSFORM, Material, Texture
from ..model.scene import Scene
from ..model.space import BLENDER
from .json_text import TextChunks, format_inline, format_rows, format_segments

_ELEMENT_SEPARATOR = ",\n      "

_OPTIONAL_MATERIAL_KEYS = (
    "emission",
    "normal_scale",
    "alpha_cutoff",
    "color_set",
    "unlit",
    "transmission",
    "ior",
)


def serialize_mesh_json(scene: Scene, rig_file: str | None = None, scene_file: str | None = None) -> Chunks:
    """`rig_file` and `scene_file` are the paths of the sidecar files, relative to the output."""
    footer = f',\n    "space": {format_inline(scene.space.serialize())}' if scene.space != BLENDER else ""
    footer += f',\n    "rig": {quote_string(rig_file)}' if rig_file else ""
    footer += f',\n    "scene": {quote_string(scene_file)}' if scene_file else ""
    encoded_footer = f"{footer}\n  }}".encode()
    formatters = [_PoolFormatter(geometry) for geometry in scene.geometries]
    prefix = "{"
    for name, pool_index, submeshes, instances, first_morph in zip(
        scene.mesh_names,
        scene.mesh_geometries.tolist(),
        _format_submeshes(scene),
        _format_instances(scene),
        scene.morph_offsets[:-1].tolist(),
        strict=True,
    ):
        formatter = formatters[pool_index]
        yield f"{prefix}\n  {quote_string(name)}: {{\n".encode()
        yield from next(formatter.vertices)
        yield b',\n    "indices": [\n      '
        yield from next(formatter.indices) or ()
        yield f"\n    ]{submeshes}{instances}".encode()
        for row, deltas in enumerate(formatter.morph_deltas, first_morph):
            yield b',\n    "morphs": [\n' if row == first_morph else b",\n"
            morph_name, weight = (
                quote_string(scene.morphs.names[row]),
                format_inline(scene.morphs.weights[row]),
            )
            yield f'      {{\n        "name": {morph_name}, "weight": {weight},\n'.encode()
            yield from next(deltas)
            yield b"\n      }"
        if formatter.morph_deltas:
            yield b"\n    ]"
        yield encoded_footer
        prefix = ","
    yield b"\n}\n" if scene.mesh_count else b"{}\n"


def serialize_material(material: Material) -> dict[str, object]:
    """Omits `textures` if there are none, and the `_OPTIONAL_MATERIAL_KEYS` that have default values."""
    fields: dict[str, object] = {
        "name": material.name,
        "base_color": material.base_color,
        "metallic": material.metallic,
        "roughness": material.roughness,
    }
    for key in _OPTIONAL_MATERIAL_KEYS:
        if (value := getattr(material, key)) != getattr(DEFAULT_MATERIAL, key):
            fields[key] = value
    fields["render_state"] = {
        "alpha_blending": material.render_state.alpha_blending,
        "depth_test": material.render_state.depth_test,
        "depth_write": material.render_state.depth_write,
        "face_culling": material.render_state.face_culling,
    }
    if material.textures:
        fields["textures"] = {texture.slot: _serialize_texture(texture) for texture in material.textures}
    return fields


def _serialize_texture(texture: Texture) -> dict[str, object]:
    fields: dict[str, object] = {
        "path": texture.image.name,
        "uv_set": texture.uv_set,
        "wrap": texture.wrap,
        "filter": texture.filter,
    }
    if texture.channel != "r":
        fields["channel"] = texture.channel
    if texture.transform != IDENTITY_UV_TRANSFORM:
        fields["transform"] = texture.transform
    return fields


class _PoolFormatter:
    """Lazy iterators over the text of a pool's arrays. Each yields one item per segment."""

    def __init__(self, geometry: Geometry) -> None:
        offsets = geometry.vertex_offsets
        self.vertices = _format_vertex_arrays(geometry.attributes, offsets, " " * 4)
        self.indices = format_segments(
            [geometry.indices.reshape(-1, 3)], geometry.index_offsets // 3, [_ELEMENT_SEPARATOR]
        )
        self.morph_deltas = [
            _format_vertex_arrays({"position": deltas.position, "normal": deltas.normal}, offsets, " " * 8)
            for deltas in geometry.morph_deltas
        ]


def _format_vertex_arrays(
    attributes: Mapping[str, Floats], offsets: Integers, indent: str
) -> Iterator[TextChunks]:
    """Yield the "vertices" member of each segment."""
    first_key, *other_keys = (f"{json.dumps(name)}: [" for name in attributes)  # Escaped to ASCII.
    vertex_prefix = f"\n{indent}  {{{first_key}"
    separators = [*(f"], {key}" for key in other_keys), f"]}},{vertex_prefix}"]
    header, footer = f'{indent}"vertices": [{vertex_prefix}'.encode(), f"]}}\n{indent}]".encode()
    for rows in format_segments(list(attributes.values()), offsets, separators):
        yield [f'{indent}"vertices": []'.encode()] if rows is None else chain([header], rows, [footer])


def _format_submeshes(scene: Scene) -> Iterator[str]:
    """Yield each mesh's "submeshes" member, or "" if the mesh has only the default material."""
    material_members = [
        "" if material == DEFAULT_MATERIAL else f', "material": {format_inline(serialize_material(material))}'
        for material in scene.materials
    ]
    primitives = scene.primitives
    first_indices, index_counts = primitives.first_indices.tolist(), primitives.index_counts.tolist()
    materials = [material_members[index] for index in primitives.materials.tolist()]
    for start, end in pairwise(primitives.mesh_offsets.tolist()):
        if end - start <= 1 and not any(materials[start:end]):
            yield ""
            continue
        elements = [
            f'{{"first_index": {first_indices[row]}, "index_count": {index_counts[row]}{materials[row]}}}'
            for row in range(start, end)
        ]
        yield _format_array_member("submeshes", elements)


def _format_instances(scene: Scene) -> Iterator[str]:
    """Yield each mesh's "instances" member, or "" if no node refers to the mesh."""
    nodes, node_offsets = scene.mesh_nodes
    matrices = scene.nodes.world_matrices[nodes].astype(np.float32)
    text = b"".join(format_rows([matrices[:, row] for row in range(4)], ["], [", "], [", "], [", "\n"]))
    elements = [
        f'{{"name": {quote_string(scene.nodes.names[node])}, "matrix": [[{matrix}]]}}'
        for node, matrix in zip(nodes.tolist(), text.decode().splitlines(), strict=True)
    ]
    for start, end in pairwise(node_offsets.tolist()):
        yield _format_array_member("instances", elements[start:end]) if end > start else ""


def _format_array_member(key: str, elements: list[str]) -> str:
    return f',\n    "{key}": [\n      {_ELEMENT_SEPARATOR.join(elements)}\n    ]'
