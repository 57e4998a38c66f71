"""The JavaScript loader's types, views and lookup. test_loader.py compares its errors with the C loader's."""

import re

import numpy as np
import pytest

from meshpack.codegen import read_loader_source
from meshpack.model import mpk
from meshpack.model.vertex_formats import FORMATS
from meshpack.packing.compression.decoder import decompress_mpk
from meshpack.packing.sections.container import decode_container
from tests.converter.codegen import mpk_files
from tests.support import requirements
from tests.support.compilers import check_syntax, run_program
from tests.support.javascript import NODE_MODULES, create_package, run_script
from tests.support.levels import make_level, make_node_scene

VALID_FILES = [
    *mpk_files.make_valid_files(),
    *mpk_files.make_playback_files(),
    (requirements.ROOT / "tests/formats/lods/scene.mpk").read_bytes(),
]
CHARACTER = mpk_files.serialize_scene(mpk_files.make_character())
TYPESCRIPT_CLIENT = """
import { MeshoptDecoder } from "meshoptimizer/decoder";
import { MpkError, findClip, openMpk, readProperties, sampleClip } from "./mpk.js";

const file = openMpk(new ArrayBuffer(0), MeshoptDecoder);
export const name: string = file.materials.get(file.draws.get(0).material).name;
export const weights: Float32Array = sampleClip(file, findClip(file, "Walk"), 0).morphWeights;
export const speed = readProperties(file, file.scene?.properties).speed ?? 1;
// @ts-expect-error: the field is `indexCount`.
file.draws.get(0).index_count;
// @ts-expect-error: a record is read-only.
file.meshes.get(0).vertexCount = 1;
// @ts-expect-error: the result can be null.
findClip(file, "Walk").sampleRate;
// @ts-expect-error: not an error code.
new MpkError("CRC", "").code === "CHECKSUM";
"""


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return create_package(tmp_path_factory.mktemp("js_loader"))


def convert_to_camel_case(name):
    return re.sub(r"_(.)", lambda match: match[1].upper(), name)


def test_module_and_typescript_client_pass_type_checking(package):
    (package / "client.ts").write_text(TYPESCRIPT_CLIENT)
    flags = "--allowJs", "--strict", "--noUnusedLocals", "--target", "es2022", "--module", "nodenext"
    output_flags = "--declaration", "--emitDeclarationOnly", "--outDir", "types"
    run_program(NODE_MODULES / ".bin/tsc", *flags, *output_flags, "client.ts", cwd=package)
    assert "export declare function openMpk(" in (package / "types/mpk.d.ts").read_text()
    assert not re.search(r"(?m)^import\b|\bimport\(|\brequire\(", (package / "mpk.js").read_text())


def test_every_field_matches_the_python_reader(package):
    script = """
        function copyRecord(record) {
          const names = Object.getOwnPropertyNames(Object.getPrototypeOf(record)).slice(1);
          return Object.fromEntries(names.map((name) => [name, record[name]]));
        }
        for (const buffer of buffers) {
          printResult(Object.fromEntries(Object.entries(mpk.openMpk(buffer)).map(([name, section]) => {
            if (ArrayBuffer.isView(section)) return [name, section];
            const records = section instanceof mpk.MpkRecord ? [section] : section ?? [];
            return [name, Array.from(records, copyRecord)];
          })));
        }"""
    for data, members in zip(VALID_FILES, run_script(package, script, *VALID_FILES), strict=True):
        sections = decode_container(data)
        strings = sections[b"STRS"].tobytes()
        for tag, section in mpk.SECTION_TYPES.items():
            records, actual = sections[tag], members[convert_to_camel_case(section.array_name)]
            if not records.dtype.names:
                assert actual == records.tolist(), tag
                continue
            assert len(actual) == len(records)
            for field in records.dtype.names:
                if field.startswith("reserved") or (tag, field) == (b"PROP", "value"):
                    continue
                expected = [
                    value.ravel().tolist() if value.ndim else value.item() for value in records[field]
                ]
                if field in section.string_fields:
                    expected = [strings[offset:].split(b"\0")[0].decode() for offset in expected]
                assert [record[convert_to_camel_case(field)] for record in actual] == expected, (tag, field)


def test_constants_match_the_c_loader(package):
    (exports,) = run_script(package, "printResult({ ...mpk });")
    formats = exports.pop("MPK_VERTEX_FORMATS")
    assert {int(code): (entry["name"], entry["size"]) for code, entry in formats.items()} == {
        vertex_format.code: (name, vertex_format.size) for name, vertex_format in FORMATS.items()
    }
    assert (exports.pop("MPK_MATRIX_LENGTH"), exports.pop("MPK_TRANSFORM_LENGTH")) == (12, 10)
    assert exports["MPK_FACE_CULLING"] == 8
    assertions = "".join(f"static_assert({name} == {value});\n" for name, value in exports.items())
    check_syntax("g++", read_loader_source() + assertions, "-std=c++17")


def test_sections_are_views_of_the_source_at_any_aligned_offset(package):
    script = """
        const size = buffers[0].byteLength;
        for (const BufferClass of [ArrayBuffer, SharedArrayBuffer]) {
          const buffer = new BufferClass(size + 64);
          const copyFile = (offset) => {
            new Uint8Array(buffer).set(new Uint8Array(buffers[0]), offset);
            return new DataView(buffer, offset, size);
          };
          assert.throws(() => mpk.openMpk(copyFile(4)), { code: "ALIGNMENT" });
          const file = mpk.openMpk(copyFile(24));
          const views = [file.vertices, file.indices, file.draws.bytes, file.instances.get(1).matrix];
          const isZeroCopy = views.every((view) => view.buffer === buffer);
          printResult([isZeroCopy, file.indices, file.joints.get(1).name]);
        }"""
    indices = decode_container(CHARACTER)[b"INDX"].tolist()
    assert run_script(package, script, CHARACTER) == [[True, indices, "骨1"]] * 2


def test_errors_name_the_record_and_the_value(package):
    script = """
        const file = mpk.openMpk(buffers[0]);
        for (const index of [-1, 0.5, NaN, file.draws.length]) {
          assert.throws(() => file.draws.get(index), RangeError);
        }
        for (const source of [undefined, "a.mpk", 16, Promise.resolve()]) {
          assert.throws(() => mpk.openMpk(source), TypeError);
        }
        try { mpk.openMpk(buffers[1]); } catch (error) { printResult([error.code, error.message]); }"""
    corrupted = mpk_files.set_field(CHARACTER, b"DRAW", "material", 77, 1)
    ((code, message),) = run_script(package, script, CHARACTER, corrupted)
    assert code == "RANGE" and message.startswith("DRAW[1]: material is 77")


def test_lookup_finds_records_or_null(package):
    script = """
        const [file, level] = buffers.map((buffer) => mpk.openMpk(buffer));
        const glass = file.materials.find(({ name }) => name === "Glass"), door = mpk.findNode(level, "Door");
        printResult([mpk.MPK_SLOT_BASE_COLOR, mpk.MPK_SLOT_ALPHA, mpk.MPK_SLOT_OCCLUSION].map(
          (slot) => mpk.findTexture(file, glass, slot)?.path));
        const defaults = mpk.getMaterialExtension(level, level.materials.get(0));
        printResult([mpk.getMaterialExtension(file, glass).colorSet, defaults.ior]);
        printResult([mpk.findAttribute(file, "normal").offset, mpk.findAttribute(file, "_heat")]);
        const duration = mpk.getClipDuration(mpk.findClip(file, "Walk"));
        printResult([mpk.findClip(file, "Still 🙂").recordIndex, duration]);
        printResult([[door, "Handle"], [door, "Lamp"], [null, "Door"]].map(
          ([parent, name]) => mpk.findChild(level, parent, name)?.recordIndex));
        printResult([mpk.findNode(file, "Door"), file.scene]);"""
    assert run_script(package, script, CHARACTER, mpk_files.serialize_scene(make_level())) == [
        ["é.png", None, "n.png"],
        [99, 1.5],
        [12, None],
        [1, 2 / 24],
        [1, None, None],
        [None, None],
    ]


def test_properties_become_plain_values(package):
    script = """
        const [level, other] = buffers.map((buffer) => mpk.openMpk(buffer));
        const door = mpk.readProperties(level, mpk.findNode(level, "Door").properties);
        printResult({ ...door, key: door.key.name });
        printResult([level.scene.properties, level.meshProperties[0], -1, undefined].map(
          (group) => mpk.readProperties(level, group)));
        printResult(mpk.readProperties(other, other.scene.properties));"""
    special_names = {"__proto__": {"a": 1}, "constructor": 2, "\ufeffmarked": 2**53 - 1}
    scenes = make_level(), make_node_scene({"A": np.eye(4)}, scene_properties=special_names)
    door, groups, special = run_script(package, script, *map(mpk_files.serialize_scene, scenes))
    assert door == {
        "locked": True,
        "count": f"{-(2**53) - 1}n",
        "speed": 0.1,
        "label": "Tür",
        "key": "Handle",
        "owner": None,
        "lock": {"pins": [3, 5], "level": 7},
    }
    assert groups == [{"mass": 5}, {"mass": 2}, {}, {}]
    assert special == special_names


def test_compressed_file_needs_a_ready_decoder(package):
    script = """
        const [compressed, plain] = buffers;
        printResult(buffers.map((buffer) => [mpk.isCompressed(buffer), mpk.getDecodedSize(buffer)]));
        assert.throws(() => mpk.openMpk(compressed), { code: "COMPRESSED" });
        assert.throws(() => mpk.openMpk(compressed, {}), TypeError);
        assert.equal(mpk.openMpk(plain, {}).vertices.buffer, plain);"""
    compressed = (requirements.ROOT / "tests/formats/compressed/scene.mpk").read_bytes()
    plain = bytes(decompress_mpk(compressed))
    assert run_script(package, script, compressed, plain) == [[[True, len(plain)], [False, len(plain)]]]
