"""The .mpk reader. Every record is validated here, so later code can trust the result."""

from pathlib import Path

from ..core.diagnostics import attach_error_path
from ..core.filesystem import read_file
from ..model.packed import Packed, get_record_bounds
from ..packing.sections.animation import decode_rig
from ..packing.sections.container import decode_container, is_compressed
from ..packing.sections.draws import decode_instances, validate_draws
from ..packing.sections.lods import decode_lods
from ..packing.sections.materials import decode_materials
from ..packing.sections.meshes import decode_morph_vertices, decode_morphs, validate_meshes
from ..packing.sections.meshlets import decode_meshlets
from ..packing.sections.nodes import decode_hierarchy
from ..packing.sections.playback import decode_playback
from ..packing.sections.strings import decode_names, decode_strings
from ..packing.sections.validation import check_finite
from ..packing.sections.vertices import decode_attribute_ranges, decode_layout, decode_space


def read_mpk(path: Path) -> Packed:
    with attach_error_path(path):
        return parse_mpk(read_file(path), path.parent)


def parse_mpk(data: bytes, directory: Path = Path()) -> Packed:
    """The buffers are views of `data`, or of its decoded form. Texture paths are relative to `directory`."""
    if was_compressed := is_compressed(data):
        from ..packing.compression.decoder import decompress_mpk

        data = decompress_mpk(data)
    sections = decode_container(data)
    strings = decode_strings(sections)
    check_finite(sections)
    validate_meshes(sections)
    validate_draws(sections)
    info = sections[b"INFO"][0]
    morphs, morph_deltas = decode_morphs(sections, strings)
    packed = Packed(
        layout=decode_layout(sections, strings),
        decodes=decode_attribute_ranges(sections, strings),
        space=decode_space(sections),
        vertex_count=int(info["vertex_count"]),
        vertex_buffer=sections[b"VERT"],
        indices=sections[b"INDX"],
        mesh_names=decode_names(sections[b"MESH"], strings),
        mesh_records=sections[b"MESH"],
        draw_records=sections[b"DRAW"],
        materials=decode_materials(sections, strings, directory),
        instances=decode_instances(sections, strings),
        bounds=get_record_bounds(info),
        lods=decode_lods(sections),
        meshlets=decode_meshlets(sections),
        morphs=morphs,
        morph_deltas=morph_deltas,
        morph_vertices=decode_morph_vertices(sections),
        rig=decode_rig(sections, strings),
        is_compressed=was_compressed,
    )
    return decode_playback(sections, strings, decode_hierarchy(sections, strings, packed))
