"""A reader generated from the tables in docs/mpk-format.md parses the writer's output."""

import re
import struct
import zlib

import meshpack
from meshpack.model.vertex_formats import FORMATS
from meshpack.readers.mpk import read_mpk
from meshpack.writers.mpk import serialize_mpk
from tests.support.meshes import make_scene, make_triangle
from tests.support.requirements import ROOT

PAGE = (ROOT / "docs" / "mpk-format.md").read_text(encoding="utf-8")
CODES = {"u8": "B", "u32": "I", "str": "I", "i32": "i", "u64": "Q", "f32": "f"}


def read_record(heading, data, start, table=0):
    """Read the fields of the table under `heading` from `data`."""
    text = re.findall(r"(?:^\| \d+ \| `.*\n)+", re.split(rf"(?m)^#+ {heading}.*\n", PAGE)[1], re.MULTILINE)[
        table
    ]
    fields = {}
    for offset, types, names in re.findall(r"(?m)^\| (\d+) \| (.*?) \| (.*?) \|", text):
        position = start + int(offset)
        for kind, name in zip(
            re.findall("`(.*?)`", types), re.sub(r" \(.*?\)|:.*", "", names).split(", "), strict=True
        ):
            scalar, *sizes = re.findall(r"\w+", kind.replace("affine", "f32[3][4]"))
            layout = f"<{int(sizes[0]) * int([*sizes, 1][1]) if sizes else 1}{CODES[scalar]}"
            values = struct.unpack_from(layout, data, position)
            fields[name], position = values if sizes else values[0], position + struct.calcsize(layout)
    return fields


def read_directory(data):
    entries = [
        read_record("Directory", data, 32 + 32 * n)
        for n in range(read_record("Header", data, 0)["section_count"])
    ]
    return {bytes(entry["tag"]).decode(): entry for entry in entries}


def test_page_describes_the_file():
    packed = read_mpk(ROOT / "tests" / "formats" / "v1" / "scene.mpk")
    data = b"".join(serialize_mpk(packed))
    directory = read_directory(data)

    def read_last_record(tag, heading=None, table=0):
        entry = directory[tag]
        return read_record(
            heading or tag, data, entry["offset"] + (entry["count"] - 1) * entry["record_size"], table
        )

    def read_string(offset):
        return data[directory["STRS"]["offset"] + offset :].split(b"\0")[0].decode()

    header = read_record("Header", data, 0)
    assert (header["crc"], header["file_size"]) == (zlib.crc32(data[12:]), len(data))
    assert all(entry["offset"] % 16 == 0 for entry in directory.values())
    assert data[directory["VERT"]["offset"] :].startswith(packed.vertex_buffer.tobytes())
    assert data[directory["INDX"]["offset"] :].startswith(packed.index_buffer)
    assert (
        zlib.crc32(read_string(read_last_record("INFO")["layout"]).encode())
        == read_last_record("INFO")["layout_hash"]
        == packed.layout.hash
    )
    assert read_last_record("INFO")["bounds_max"] == packed.bounds.max
    assert read_last_record("STRM")["stride"] == packed.layout.strides[-1]
    assert read_last_record("ATTR")["offset"] == packed.layout.attributes[-1].offset
    assert read_string(read_last_record("MESH")["name"]) == packed.meshes[-1].name
    draw = packed.draws[-1]
    assert all(
        read_last_record("DRAW")[name] == value for name, value in vars(draw).items() if name != "bounds"
    )
    assert (read_last_record("DRAW")["bounds_min"], read_last_record("DRAW")["render_state"]) == (
        draw.bounds.min,
        0x0B,
    )
    assert read_last_record("MATL")["base_color"] == packed.materials[-1].base_color
    assert read_string(read_last_record("TEXR")["path"]) in [
        texture.image.name for material in packed.materials for texture in material.textures
    ]
    assert read_last_record("INST")["matrix"] == tuple(packed.instances.matrices[-1, :3].ravel())
    assert read_last_record("JOIN")["inverse_bind"] == tuple(packed.rig.skeleton.inverse_bind[-1, :3].ravel())
    assert (
        read_last_record("CLIP")["sample_count"]
        == read_last_record("TRAK", "CLIP", 1)["sample_count"]
        == packed.rig.clips[-1].sample_count
    )


def test_page_lists_each_format_code():
    header, _, *rows = re.search(r"(?m)^\| Components.*\n(?:\|.*\n)+", PAGE)[0].splitlines()
    kinds, codes = header.strip("| ").split(" | ")[1:], {"unorm10-10-10-2": 252}
    for count, *cells in ([cell.strip() for cell in row.split("|")[1:-1]] for row in rows):
        codes |= {
            f"{k}x{count}".removesuffix("x1"): int(cell) for k, cell in zip(kinds, cells, strict=True) if cell
        }
    assert codes == {name: vertex_format.code for name, vertex_format in FORMATS.items()}


def test_one_triangle_is_padded_with_zeros():
    data = b"".join(serialize_mpk(meshpack.pack(make_scene(make_triangle()))))
    entry = read_directory(data)["INDX"]
    assert (entry["count"], data[entry["offset"] :][:16]) == (3, struct.pack("<3H10x", 0, 1, 2))
