"""The JSON description of packed buffers, for `inspect --json` and for the layout file of `--raw`."""

import json
from typing import Any

from ..model.animation import Clip, Rig
from ..model.layout import Attribute
from ..model.packed import Bounds, Draw, Packed, PackedMesh
from ..writers.mesh_json import serialize_material
from ..writers.rig_json import serialize_event, serialize_skin
from ..writers.scene_json import serialize_hierarchy
from .file_sizes import FileSizes
from .lod_summary import describe_lods
from .vertex_cache import compute_cache_efficiency


def describe_packed(packed: Packed, sizes: FileSizes | None = None) -> dict[str, Any]:
    """Return everything in an .mpk file except its bulk data. Only `inspect` passes `sizes`."""
    efficiency, instances = compute_cache_efficiency(packed), packed.instances
    description: dict[str, Any] = {
        "layout": str(packed.layout),
        "layout_hash": packed.layout.hash,
        "space": packed.space.serialize(),
        "streams": [_describe_stream(stream, packed) for stream in range(len(packed.layout.strides))],
        "vertex_count": packed.vertex_count,
        "vertex_bytes": len(packed.vertex_buffer),
        "index_count": len(packed.indices),
        "index_format": packed.indices.dtype.name,
        "index_bytes": len(packed.index_buffer),
        "acmr": efficiency.acmr,
        "atvr": efficiency.atvr,
        "bounds": _describe_bounds(packed.bounds),
        "meshes": [_describe_mesh(mesh) for mesh in packed.meshes],
        "draws": [_describe_draw(draw, packed) for draw in packed.draws],
        "materials": [serialize_material(material) for material in packed.materials],
        "instances": [
            {"name": name, "matrix": matrix}
            for name, matrix in zip(instances.names, instances.matrices.tolist(), strict=True)
        ],
    }
    if packed.rig:
        description["joints"] = packed.rig.skeleton.names
        description["clips"] = [_describe_clip(clip, packed.rig) for clip in packed.rig.clips]
        if skins := packed.rig.skeleton.skins:
            description["skins"] = list(map(serialize_skin, skins))
    if packed.nodes is not None and packed.instance_nodes is not None:
        for instance, node in zip(description["instances"], packed.instance_nodes.tolist(), strict=True):
            instance["node"] = node
        description |= serialize_hierarchy(packed.nodes, packed.mesh_names, packed.materials)
    if sizes:
        description["lods"] = describe_lods(packed)
        description["meshlet_count"] = len(packed.meshlets.records) if packed.meshlets else 0
        description["textures"] = list(collect_texture_slots(packed))
        description |= {"file_bytes": sum(sizes.stored.values()), "sections": sizes.stored}
        description |= {"decoded_sections": sizes.decoded} if sizes.decoded else {}
    return description


def collect_texture_slots(packed: Packed) -> dict[str, list[str]]:
    """Return the distinct slots that use each image, by image name."""
    slots: dict[str, list[str]] = {}
    for texture in (texture for material in packed.materials for texture in material.textures):
        if texture.slot not in slots.setdefault(texture.image.name, []):
            slots[texture.image.name].append(texture.slot)
    return slots


def format_description(packed: Packed, sizes: FileSizes | None = None) -> str:
    """Return the description as JSON text, with one list item per line."""
    fields = (f'  "{name}": {_format_value(value)}' for name, value in describe_packed(packed, sizes).items())
    return "{\n" + ",\n".join(fields) + "\n}\n"


def _format_value(value: object) -> str:
    if isinstance(value, list) and value:
        return "[\n    " + ",\n    ".join(map(json.dumps, value)) + "\n  ]"
    return json.dumps(value)


def _describe_stream(stream: int, packed: Packed) -> dict[str, object]:
    return {
        "offset": packed.stream_offsets[stream],
        "stride": packed.layout.strides[stream],
        "attributes": [
            _describe_attribute(attribute, packed) for attribute in packed.layout.get_stream(stream)
        ],
    }


def _describe_attribute(attribute: Attribute, packed: Packed) -> dict[str, object]:
    fields: dict[str, object] = {
        "name": attribute.name,
        "format": attribute.format.name,
        "offset": attribute.offset,
    }
    if attribute.is_fitted or attribute.is_biased:
        decode = packed.decodes[attribute.name]
        fields["decode"] = {"scale": decode.scale, "offset": decode.offset}
    if attribute.is_octahedral:
        fields["encoding"] = "octahedral"
    return fields


def _describe_mesh(mesh: PackedMesh) -> dict[str, object]:
    return {
        "name": mesh.name,
        "first_vertex": mesh.first_vertex,
        "vertex_count": mesh.vertex_count,
        "morphs": [morph.name for morph in mesh.morphs],
    }


def _describe_clip(clip: Clip, rig: Rig) -> dict[str, object]:
    """Omit the members that have default values."""
    fields: dict[str, object] = {"name": clip.name, "duration": clip.duration}
    if (skin := rig.find_clip_skin(clip)) >= 0:
        fields["skin"] = skin
    if clip.is_looping:
        fields["is_looping"] = True
    if clip.events:
        fields["events"] = list(map(serialize_event, clip.events))
    if clip.root_motion is not None:
        fields["root_displacement"] = (clip.root_motion[-1].astype(float) - clip.root_motion[0]).tolist()
    return fields


def _describe_draw(draw: Draw, packed: Packed) -> dict[str, object]:
    return {
        "mesh": packed.mesh_names[draw.mesh],
        "material": draw.material,
        "first_index": draw.first_index,
        "index_count": draw.index_count,
        "base_vertex": draw.base_vertex,
        "first_instance": draw.first_instance,
        "instance_count": draw.instance_count,
        "bounds": _describe_bounds(draw.bounds),
        "render_state": packed.materials[draw.material].render_state.flags,
    }


def _describe_bounds(bounds: Bounds) -> dict[str, object]:
    return {"min": bounds.min, "max": bounds.max}
