"""The .mpk writer."""

from ..core.filesystem import Chunks
from ..model.packed import Packed
from ..packing.sections.animation import encode_rig
from ..packing.sections.container import encode_container
from ..packing.sections.draws import encode_draws
from ..packing.sections.lods import encode_lods
from ..packing.sections.materials import encode_materials
from ..packing.sections.meshes import encode_meshes
from ..packing.sections.meshlets import encode_meshlets
from ..packing.sections.nodes import encode_hierarchy
from ..packing.sections.playback import encode_playback
from ..packing.sections.strings import StringTable
from ..packing.sections.vertices import encode_vertices


def serialize_mpk(packed: Packed) -> Chunks:
    strings = StringTable()
    sections = encode_vertices(packed, strings)
    sections |= encode_draws(packed, strings)
    sections |= encode_lods(packed) | encode_meshlets(packed.meshlets)
    sections |= encode_materials(packed, strings)
    sections |= encode_meshes(packed, strings)
    sections |= encode_rig(packed.rig, strings)
    sections |= encode_hierarchy(packed, strings)
    sections |= encode_playback(packed, strings)
    sections |= strings.encode()
    if packed.is_compressed:
        from ..packing.compression.encoder import compress_sections

        return compress_sections(sections, packed.layout)
    return encode_container(sections)
