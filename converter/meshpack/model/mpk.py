"""The record formats of an .mpk file, as specified in docs/mpk-format.md.

`SECTION_TYPES` is the only definition of the records: `codegen` generates those of the loaders from it.
"""

from typing import Any, get_args

from numpy.typing import NDArray

from .animation import PROPERTY_WIDTHS
from .material import Channel, Filter, Slot, Wrap
from .mpk_schema import (
    AFFINE,
    F32,
    I32,
    STR,
    TAG,
    U8,
    U16,
    U32,
    U64,
    VEC2,
    VEC3,
    VEC4,
    SectionType,
    add_comment,
    define_array,
    define_record,
)

Records = NDArray[Any]
"""A structured array in one of the dtypes of `RECORDS`."""

MAGIC = b"MPK\x1a"
VERSION = 1
ALIGNMENT = 16
CRC_START = 12
"""The CRC covers the bytes from this offset, just past the CRC field, to the end of the file."""
REQUIRED = 0x01
"""Section flag: a reader that does not know its tag must refuse the file."""

# An enumeration is stored as the index of its value here, or in `space.CHOICES`.
TEXTURE_CHOICES = {
    "slot": get_args(Slot),
    "wrap": get_args(Wrap),
    "filter": get_args(Filter),
    "channel": get_args(Channel),
}
TEXTURE_SECTION_SLOTS = {b"TEXR": get_args(Slot)[:6], b"TEXX": get_args(Slot)[6:]}
"""Readers of version 0.1 reject any further slot in TEXR."""
TRACK_WIDTHS: dict[str, int] = {**{str(name): width for name, width in PROPERTY_WIDTHS.items()}, "weight": 1}

# fmt: off
HEADER_RECORD = define_record(
    "header", magic=TAG, version=U32, crc=U32, section_count=U32, file_size=U64, reserved=U64)
SECTION_RECORD = define_record(
    "section", tag=TAG, flags=U32, record_size=U32, reserved=U32, offset=U64, count=U64)
CHUNK_RECORD = define_record(
    "chunk", offset=add_comment(U64, "In the decoded file."), count=U32, size=U32, parameter=U32,
    stride=U16, width=U8, operation=U8)

_PADDING = define_array(U8, 3)
_TEXTURE = define_record(
    "texture", path=STR, slot=U8, wrap=U8, filter=U8, channel=U8,
    uv_set=add_comment(U32, "0 for uv, 1 for uv1, and so on."),
    transform=add_comment(define_array(F32, 6), "Two rows, which multiply (u, v, 1)."))
_DRAW = define_record(
    "draw", mesh=U32, material=U32, first_index=U32, index_count=U32, base_vertex=U32,
    first_instance=U32, instance_count=U32, render_state=U8, reserved=_PADDING,
    bounds_min=VEC3, bounds_max=VEC3)
_POINT = define_record("point", position=VEC3)

_CORE_SECTIONS = {
    b"INFO": SectionType("info", None, define_record(
        "info", layout=STR, layout_hash=U32, vertex_count=U32,
        up=U8, forward=U8, handedness=U8, winding=U8, uv_origin=U8, reserved=_PADDING,
        scale=add_comment(F32, "Units per meter."), bounds_min=VEC3, bounds_max=VEC3)),
    b"STRS": SectionType("strings", "string_bytes", U8),
    b"STRM": SectionType("streams", "stream_count", define_record(
        "stream", offset=add_comment(U64, "In bytes, from the start of the vertex buffer."),
        stride=U32, reserved=U32)),
    b"ATTR": SectionType("attributes", "attribute_count", define_record(
        "attribute", name=STR, format=U32, stream=U32, offset=U32, decode_scale=VEC4, decode_offset=VEC4)),
    b"VERT": SectionType("vertices", "vertex_bytes", U8),
    b"INDX": SectionType("indices", "index_count", U32, "16 or 32 bits per index."),
    b"MESH": SectionType("meshes", "mesh_count", define_record(
        "mesh", name=STR, first_vertex=U32, vertex_count=U32, first_morph=U32, morph_count=U32)),
    b"DRAW": SectionType("draws", "draw_count", _DRAW),
    b"MATL": SectionType("materials", "material_count", define_record(
        "material", name=STR, base_color=VEC4, metallic=F32, roughness=F32, emission=VEC3, normal_scale=F32,
        alpha_cutoff=F32, render_state=U8, reserved=_PADDING, first_texture=U32, texture_count=U32)),
    b"TEXR": SectionType("textures", "texture_count", _TEXTURE),
    b"INST": SectionType("instances", "instance_count", define_record("instance", matrix=AFFINE, name=STR)),
    b"MRPH": SectionType("morphs", "morph_count", define_record(
        "morph", name=STR, weight=F32, first_delta=U32)),
    b"DLTA": SectionType("deltas", "delta_count", define_record("delta", position=VEC3, normal=VEC3)),
    b"JOIN": SectionType("joints", "joint_count", define_record(
        "joint", name=STR, parent=add_comment(I32, "Less than the joint's index; -1 for none."),
        translation=VEC3, rotation=VEC4, scale=VEC3, inverse_bind=AFFINE)),
    b"CLIP": SectionType("clips", "clip_count", define_record(
        "clip", name=STR, sample_rate=F32, sample_count=U32, first_track=U32, track_count=U32)),
    b"TRAK": SectionType("tracks", "track_count", define_record(
        "track", target=add_comment(U32, "A joint, or a morph if the property is a weight."),
        property=U32, first_value=U32, sample_count=U32)),
    b"VALS": SectionType("values", "value_count", F32),
    b"MATX": SectionType("material_extensions", "material_extension_count", define_record(
        "material_extension",
        color_set=add_comment(I32, "0 for color, 1 for color1, and so on; -1 for none."),
        transmission=F32, ior=F32, unlit=U8, reserved=_PADDING,
        first_texture=add_comment(U32, "An index into the extension textures."), texture_count=U32),
        "Empty, or one per material."),
    b"TEXX": SectionType("extension_textures", "extension_texture_count", _TEXTURE),
}

_LOD_SECTIONS = {
    b"MLOD": SectionType("mesh_lods", "mesh_lod_count", define_record(
        "mesh_lods", center=VEC3, radius=add_comment(F32, "A bounding sphere of all levels, in mesh space."),
        first_lod=U32, lod_count=U32), "Empty, or one per mesh."),
    b"LODS": SectionType("lods", "lod_count", define_record(
        "lod", error=add_comment(F32, "The distance from level 0, in mesh space."),
        first_draw=U32, draw_count=U32), "Levels 1 and above."),
    b"LDRW": SectionType("lod_draws", "lod_draw_count", _DRAW, "Their index buffer is `lod_indices`."),
    b"LIDX": SectionType("lod_indices", "lod_index_count", U32, "The same index size as `indices`."),
    b"MLRG": SectionType("meshlet_ranges", "meshlet_range_count", define_record(
        "meshlet_range", first_meshlet=U32, meshlet_count=U32),
        "Empty, or one per draw and then one per LOD draw."),
    b"MLET": SectionType("meshlets", "meshlet_count", define_record(
        "meshlet", center=VEC3, radius=F32, cone_axis=VEC3, cone_cutoff=F32,
        first_vertex=U32, vertex_count=U32, first_triangle=U32, triangle_count=U32)),
    b"MLVX": SectionType("meshlet_vertices", "meshlet_vertex_count", U32, "No base vertex is added."),
    b"MLTR": SectionType("meshlet_triangles", "meshlet_triangle_count", U32, "Three 8-bit indices per word."),
}

_HIERARCHY_SECTIONS = {
    b"SCEN": SectionType("scene", None, define_record(
        "scene", properties=I32, active_camera=I32, root_property_count=U32, reserved=U32),
        "Null if the file has no hierarchy."),
    b"NODE": SectionType("nodes", "node_count", define_record(
        "node", name=STR, parent=add_comment(I32, "Less than the node's index; -1 for none."),
        matrix=add_comment(AFFINE, "Relative to the parent."),
        mesh=I32, instance=I32, camera=I32, light=I32, curve=I32, collider=I32, attachment=I32,
        properties=I32, role=U32, first_membership=U32, membership_count=U32)),
    b"INOD": SectionType("instance_nodes", "instance_node_count", define_record(
        "instance_node", node=I32, mesh_matrix=AFFINE), "One per instance if the file has a hierarchy."),
    b"ATCH": SectionType("attachments", "attachment_count", define_record(
        "attachment", joint=U32, matrix=AFFINE)),
    b"CAMR": SectionType("cameras", "camera_count", define_record(
        "camera", type=U32, direction=VEC3, up=VEC3, aspect_ratio=F32, vertical_fov=F32, height=F32,
        shift=VEC2, near=F32, far=F32)),
    b"LITE": SectionType("lights", "light_count", define_record(
        "light", type=U8, shape=U8, casts_shadows=U8, reserved=U8, direction=VEC3, up=VEC3, color=VEC3,
        intensity=F32, range=F32, radius=F32, inner_angle=F32, outer_angle=F32, size=VEC2)),
    b"CURV": SectionType("curves", "curve_count", define_record(
        "curve", first_spline=U32, spline_count=U32)),
    b"SPLN": SectionType("splines", "spline_count", define_record(
        "spline", type=U8, is_cyclic=U8, order=U8, reserved=U8,
        first_point=U32, point_count=U32, first_sample=U32, sample_count=U32)),
    b"CPNT": SectionType("control_points", "control_point_count", define_record(
        "control_point", position=VEC3, weight=F32)),
    b"CSMP": SectionType("curve_samples", "curve_sample_count", _POINT),
    b"CLDR": SectionType("colliders", "collider_count", define_record(
        "collider", shape=U32, center=VEC3, half_extents=VEC3, radius=F32, half_height=F32, axis=VEC3,
        first_vertex=U32, vertex_count=U32, first_index=U32, index_count=U32)),
    b"CVTX": SectionType("collider_vertices", "collider_vertex_count", _POINT),
    b"CIDX": SectionType("collider_indices", "collider_index_count", U32),
    b"COLL": SectionType("collections", "collection_count", define_record(
        "collection", name=STR, parent=I32, properties=I32)),
    b"MEMB": SectionType("memberships", "membership_count", U32),
    b"PROP": SectionType("properties", "property_count", define_record(
        "property", name=STR, type=add_comment(U32, "Selects the interpretation of `value`."), value=U64)),
    b"MSHP": SectionType("mesh_properties", "mesh_property_count", I32, "Empty, or one per mesh."),
    b"MATP": SectionType(
        "material_properties", "material_property_count", I32, "Empty, or one per material."),
    b"NTRK": SectionType("node_tracks", "node_track_count", define_record(
        "node_track", clip=U32, node=U32, base_matrix=AFFINE, first_value=U32,
        translation_count=U32, rotation_count=U32, scale_count=U32)),
    b"NVAL": SectionType("node_values", "node_value_count", F32),
}

_TARGET_TYPE = add_comment(U8, "0 for a mesh; 1 for a node, or an instance if there is no hierarchy.")
_PLAYBACK_SECTIONS = {
    b"SKIN": SectionType("skins", "skin_count", define_record(
        "skin", name=STR, first_joint=U32, joint_count=U32)),
    b"MSKN": SectionType("mesh_skins", "mesh_skin_count", I32, "Empty, or one per mesh."),
    b"CLPX": SectionType("clip_extensions", "clip_extension_count", define_record(
        "clip_extension", skin=add_comment(I32, "The only skin that the clip animates, or -1."),
        is_looping=U8, reserved=_PADDING, first_event=U32, event_count=U32,
        first_visibility_track=U32, visibility_track_count=U32, first_root_sample=U32, root_sample_count=U32),
        "Empty, or one per clip."),
    b"EVNT": SectionType("events", "event_count", define_record(
        "event", name=STR, time=add_comment(F32, "In seconds from the start of the clip."))),
    b"ROOT": SectionType("root_samples", "root_sample_count", _POINT),
    b"VIST": SectionType("visibility_tracks", "visibility_track_count", define_record(
        "visibility_track", target=U32, target_type=_TARGET_TYPE, is_initially_visible=U8,
        reserved=define_array(U8, 2), first_toggle=U32, toggle_count=U32)),
    b"TOGL": SectionType("toggles", "toggle_count", U32),
    b"HIDN": SectionType("hidden_targets", "hidden_target_count", define_record(
        "hidden_target", target=U32, target_type=_TARGET_TYPE, reserved=_PADDING)),
    b"TSTP": SectionType("step_ranges", "step_range_count", define_record(
        "step_range", first_step=U32, step_count=U32, first_value=U32),
        "Empty, or one per track, node track and clip."),
    b"STEP": SectionType("steps", "step_count", U32),
    b"SVAL": SectionType("step_values", "step_value_count", F32),
}

_SPARSE_MORPH_SECTIONS = {
    b"DCNT": SectionType("sparse_counts", "sparse_morph_count", U32, "If sparse: each morph's delta count."),
    b"DVTX": SectionType("delta_vertices", "delta_vertex_count", U32, "If sparse: each delta's vertex."),
}
# fmt: on

SECTION_TYPES: dict[bytes, SectionType] = {
    **_CORE_SECTIONS,
    **_LOD_SECTIONS,
    **_HIERARCHY_SECTIONS,
    **_PLAYBACK_SECTIONS,
    **_SPARSE_MORPH_SECTIONS,
}
"""Every section, in file order."""

HEADER, SECTION = HEADER_RECORD.dtype, SECTION_RECORD.dtype
RECORDS = {tag: section.element.dtype for tag, section in SECTION_TYPES.items()}
COMPRESSION_RECORDS = {b"CHNK": CHUNK_RECORD.dtype, b"CDAT": U8.dtype}
"""The only sections of a compressed file."""
HIERARCHY_RECORDS = {tag: RECORDS[tag] for tag in _HIERARCHY_SECTIONS}
"""The sections of `--transforms hierarchy`."""
INDEX_TAGS = (b"INDX", b"LIDX")
"""Sections whose record size may be 2 instead of 4."""
PLAYBACK_TAGS = tuple(_PLAYBACK_SECTIONS)
"""The sections for skins, events, root motion, visibility and steps."""
SPARSE_MORPH_TAGS = tuple(_SPARSE_MORPH_SECTIONS)
"""The sections of `--morphs sparse`. They change the meaning of DLTA, so they have the flag `REQUIRED`."""
GEOMETRY_TAGS = (b"VERT", b"INDX", b"MESH", b"DRAW", b"MATL")
"""Sections that are present but empty in a file with a hierarchy and no mesh."""
OPTIONAL = tuple(
    tag for tag in RECORDS if tag not in (b"INFO", b"STRS", b"STRM", b"ATTR", b"INST", *GEOMETRY_TAGS)
)
"""Sections that are omitted when empty."""

PROPERTY_TYPES = ("bool", "int", "float", "string", "node", "array", "group")
