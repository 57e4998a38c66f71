"""The human-readable description of packed buffers that `inspect` prints."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..core.formatting import format_count
from ..model.animation import Clip, Skeleton
from ..model.layout import Attribute
from ..model.packed import Packed
from .describe import collect_texture_slots
from .file_sizes import FileSizes
from .lod_summary import list_level_rows
from .node_tree import list_node_rows
from .vertex_cache import CACHE_SIZE, compute_cache_efficiency

_MAX_DRAW_ROWS = 40
_MAX_LIST_ROWS = 100
_PASS_NAMES = ("opaque", "cut-out", "blended")

_Row = Sequence[object]


def format_overview(packed: Packed, sizes: FileSizes | None = None) -> str:
    tables = (_list_summary_rows(packed), _list_attribute_rows(packed), _list_draw_rows(packed))
    lines = ["\n\n".join(_format_table(list(rows)) for rows in tables)]
    if len(packed.draws) > _MAX_DRAW_ROWS:
        lines.append(f"and {len(packed.draws) - _MAX_DRAW_ROWS:,} more draws, which --json lists")
    if packed.nodes:
        lines.append("\n" + _format_table(list(list_node_rows(packed.nodes, packed.mesh_names))))
    if packed.lods or packed.meshlets:
        lines.append("\n" + _format_table(list(list_level_rows(packed))))
    lines += _format_list(("texture", "slots"), _list_texture_rows(packed))
    lines += _format_list(("morph", "mesh", "weight"), _list_morph_rows(packed))
    if packed.rig:
        lines += _format_list(("joint", "name", "parent"), _list_joint_rows(packed.rig.skeleton))
        lines.append("\n" + format_count(len(packed.rig.skeleton.names), "joint"))
        lines += (
            f"skin {_escape_text(skin.name)}: joints {skin.first_joint} to {skin.joints[-1]}"
            for skin in packed.rig.skeleton.skins
        )
        lines += map(_format_clip, packed.rig.clips)
    if sizes:
        lines.append("\n" + _format_table(list(_list_section_rows(sizes))))
    return "\n".join(lines) + "\n"


def _format_clip(clip: Clip) -> str:
    details = [f"{clip.duration:g} s"]
    details += ["looping"] if clip.is_looping else []
    details += [format_count(len(clip.events), "event")] if clip.events else []
    details += [] if clip.root_motion is None else ["root motion"]
    return f"clip {_escape_text(clip.name)}: {', '.join(details)}"


def _list_summary_rows(packed: Packed) -> Iterator[_Row]:
    efficiency = compute_cache_efficiency(packed)
    yield "contents", packed.summary
    yield "vertices", f"{len(packed.vertex_buffer):,} bytes, layout hash 0x{packed.layout.hash:08X}"
    yield "indices", f"{len(packed.index_buffer):,} bytes, {packed.indices.dtype.name}"
    yield "cache", f"ACMR {efficiency.acmr:.3f}, ATVR {efficiency.atvr:.3f} with {CACHE_SIZE} entries"
    yield "bounds", f"{_format_vector(packed.bounds.min)} to {_format_vector(packed.bounds.max)}"
    yield "space", ", ".join(f"{name} {value}" for name, value in packed.space.serialize().items())


def _list_attribute_rows(packed: Packed) -> Iterator[_Row]:
    yield "attribute", "format", "stream", "stride", "offset", "decode"
    for attribute in packed.layout.attributes:
        stride, decode = packed.layout.strides[attribute.stream], _format_decode(attribute, packed)
        yield attribute.name, attribute.format.name, attribute.stream, stride, attribute.offset, decode


def _list_draw_rows(packed: Packed) -> Iterator[_Row]:
    yield "mesh", "material", "state", "first index", "indices", "base vertex", "instances"
    for draw in packed.draws[:_MAX_DRAW_ROWS]:
        material = packed.materials[draw.material]
        state = f"0x{material.render_state.flags:02X} {_PASS_NAMES[material.draw_pass]}"
        state += ", unlit" if material.unlit else ""
        state += f", transmission {material.transmission:g}" if material.transmission else ""
        arguments = draw.first_index, draw.index_count, draw.base_vertex, draw.instance_count
        yield packed.mesh_names[draw.mesh], material.name or "(default)", state, *arguments


def _list_texture_rows(packed: Packed) -> list[_Row]:
    return [(name, ", ".join(slots)) for name, slots in collect_texture_slots(packed).items()]


def _list_morph_rows(packed: Packed) -> list[_Row]:
    meshes = np.arange(len(packed.mesh_names)).repeat(packed.mesh_records["morph_count"].astype(np.intp))
    return [
        (name, packed.mesh_names[mesh], f"{weight:g}")
        for name, mesh, weight in zip(
            packed.morphs.names, meshes.tolist(), packed.morphs.weights, strict=True
        )
    ]


def _list_joint_rows(skeleton: Skeleton) -> list[_Row]:
    return [
        (joint, skeleton.names[joint], parent if parent >= 0 else "")
        for joint, parent in enumerate(skeleton.parents.tolist())
    ]


def _list_section_rows(sizes: FileSizes) -> Iterator[_Row]:
    total = sum(sizes.stored.values())
    decoded = {**sizes.decoded, "total": sum(sizes.decoded.values())} if sizes.decoded else {}
    yield "section", "bytes", "share", "decoded bytes" if decoded else ""
    for name, size in (*sizes.stored.items(), ("total", total)):
        yield name, f"{size:,}", f"{size / total:.1%}", f"{decoded[name]:,}" if name in decoded else ""


def _format_list(header: _Row, rows: Sequence[_Row]) -> Iterator[str]:
    if rows:
        yield "\n" + _format_table([header, *rows[:_MAX_LIST_ROWS]])
    if len(rows) > _MAX_LIST_ROWS:
        yield f"and {len(rows) - _MAX_LIST_ROWS:,} more, which --json lists"


def _format_decode(attribute: Attribute, packed: Packed) -> str:
    if attribute.is_fitted or attribute.is_biased:
        decode = packed.decodes[attribute.name]
        scale, offset = decode.scale[: attribute.width], decode.offset[: attribute.width]
        return f"* {_format_vector(scale)} + {_format_vector(offset)}"
    return "octahedral" if attribute.is_octahedral else ""


def _format_vector(values: Sequence[float]) -> str:
    return f"({', '.join(f'{value + 0:g}' for value in values)})"


def _format_table(rows: Sequence[_Row]) -> str:
    cells = [[_escape_text(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _escape_text(text: str) -> str:
    return text if text.isprintable() else ascii(text)
