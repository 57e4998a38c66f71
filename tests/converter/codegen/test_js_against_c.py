"""The JavaScript loader's playback and level functions return what those of the C library return."""

import ctypes
from ctypes import c_double, c_float, c_size_t, c_void_p
from itertools import product

import numpy as np
import pytest

from meshpack.codegen import read_loader_source
from meshpack.packing.sections.container import decode_container
from tests.converter.codegen import mpk_files
from tests.support import requirements
from tests.support.compilers import run_program
from tests.support.javascript import create_package, run_script
from tests.support.playback import make_clip_library, make_stage

TIMES = np.float32([-1, *np.arange(13) / 72, 0.29, 1.01]).tolist()
"""Every sample of a clip, two times between consecutive samples, and times outside the clip."""


class CFile:
    """A file opened with the C library. Its methods pass arrays by address."""

    def __init__(self, library, data):
        self.library, self.sections = library, decode_container(data)
        self.data, self.handle = np.frombuffer(data, np.uint8).copy(), np.zeros(1024, np.uint64)
        assert self.call_function("open", self.data, c_size_t(len(data))) == 0

    def call_function(self, name, *arguments):
        pointers = [
            value.ctypes if isinstance(value, np.ndarray) else value for value in (self.handle, *arguments)
        ]
        return self.library[f"mpk_{name}"](*pointers)

    def get_record(self, tag, index):
        (entry,) = (entry for entry in mpk_files.read_directory(self.data) if entry["tag"] == tag)
        return c_void_p(self.data.ctypes.data + int(entry["offset"]) + index * int(entry["record_size"]))

    def allocate_array(self, tag, *shape, dtype=np.float32):
        return np.zeros((len(self.sections[tag]), *shape), dtype)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return create_package(tmp_path_factory.mktemp("js_against_c"))


@pytest.fixture(scope="module")
def library(package):
    (package / "mpk.c").write_text(read_loader_source())
    run_program("gcc", "-shared", "-fPIC", "-DMPK_BUILD_LIBRARY", "mpk.c", "-o", "libmpk.so", cwd=package)
    return ctypes.CDLL(str(package / "libmpk.so"))


def assert_arrays_close(actual_arrays, expected_arrays):
    for actual, expected in zip(actual_arrays, expected_arrays, strict=True):
        np.testing.assert_allclose(actual, np.ravel(expected), 1e-5, 1e-5)


@pytest.mark.parametrize(("has_hierarchy", "morphs"), [(False, "sparse"), (True, "dense")])
def test_steps_visibility_morphs_and_root_motion(has_hierarchy, morphs, package, library):
    data = mpk_files.serialize_scene(make_stage(has_hierarchy=has_hierarchy), morphs=morphs)
    script = f"""
        const file = mpk.openMpk(buffers[0]);
        for (const clip of file.clips) for (const seconds of {TIMES}) {{
          const {{ transforms, morphWeights }} = mpk.sampleClip(file, clip, seconds);
          const deltas = mpk.applyMorphs(file, morphWeights);
          printResult([
            transforms, morphWeights, deltas, mpk.sampleNodes(file, clip, seconds),
            ...Object.values(mpk.sampleVisibility(file, clip, seconds)),
            ...[false, true].map((isLooping) => mpk.sampleRootMotion(file, clip, seconds, isLooping)),
          ]);
          assert(mpk.clearMorphs(file, morphWeights, deltas).every((value) => value === 0));
        }}"""
    file = CFile(library, data)
    for (index, seconds), actual in zip(
        product(range(2), TIMES), run_script(package, script, data), strict=True
    ):
        clip, time = file.get_record(b"CLIP", index), c_float(seconds)
        pose, weights = file.allocate_array(b"JOIN", 10), file.allocate_array(b"MRPH")
        deltas = np.zeros((file.sections[b"INFO"]["vertex_count"][0], 6), np.float32)
        matrices, displacements = file.allocate_array(b"NODE", 12), np.zeros((2, 3))
        visibility = [file.allocate_array(tag, dtype=np.uint8) for tag in (b"MESH", b"INST", b"NODE")]
        file.call_function("sample_clip", clip, time, pose, weights)
        file.call_function("apply_morphs", weights, deltas)
        file.call_function("sample_nodes", clip, time, matrices)
        file.call_function("sample_visibility", clip, time, *visibility)
        for is_looping, displacement in enumerate(displacements):
            file.call_function("sample_root_motion", clip, c_double(seconds), is_looping, displacement)
        assert_arrays_close(actual, [pose, weights, deltas, matrices, *visibility, *displacements])


def test_events(package, library):
    data, ranges = (
        mpk_files.serialize_scene(make_stage()),
        [[0, 0.1], [0.01, 0.6], [-1, 0], [0.5, 0.4], [0, 2]],
    )
    script = f"""
        const file = mpk.openMpk(buffers[0]), clip = file.clips.get(0);
        for (const [start, end] of {ranges}) for (const isLooping of [false, true]) {{
          const events = mpk.findEvents(file, clip, start, end, isLooping);
          printResult(Array.from(events, (event) => event.recordIndex));
        }}"""
    file, events, expected = CFile(library, data), np.zeros(64, np.uintp), []
    for (start, end), is_looping in product(ranges, range(2)):
        arguments = c_double(start), c_double(end), is_looping, events, c_size_t(len(events))
        count = file.call_function("find_events", file.get_record(b"CLIP", 0), *arguments)
        expected.append(
            [(address - file.get_record(b"EVNT", 0).value) // 8 for address in events[:count].tolist()]
        )
    assert len(expected[-1]) > 30
    assert run_script(package, script, data) == expected


def test_skins_and_bound_clips(package, library):
    files = [mpk_files.serialize_scene(scene) for scene in (make_stage(), make_clip_library())]
    script = """
        const [file, source] = buffers.map((buffer) => mpk.openMpk(buffer));
        const rival = mpk.findSkin(file, "Rival"), run = mpk.findClip(source, "Run");
        printResult([
          mpk.findJoint(file, "Hero/Hand"), mpk.findJoint(file, "Hand"),
          mpk.findSkinJoint(file, rival, "Hand"), mpk.findSkinJoint(file, null, "Hand"),
          mpk.getClipSkin(file, mpk.findClip(file, "Wave")),
          mpk.getMeshSkin(file, file.meshes.find(({ name }) => name === "Hero")),
          mpk.getMeshSkin(file, file.meshes.find(({ name }) => name === "Prop")),
        ].map((record) => record?.name));
        for (const skin of file.skins) {
          const pose = mpk.sampleClip(file, file.clips.get(1), 1);
          mpk.sampleSkin(file, skin, file.clips.get(0), 0.0625, pose);
          const jointMap = mpk.bindJoints(file, skin, source, mpk.getClipSkin(source, run));
          printResult([pose.transforms, pose.morphWeights]);
          printResult([jointMap, mpk.sampleBoundClip(file, source, run, jointMap, 0.0625, pose).transforms]);
        }"""
    names, *results = run_script(package, script, *files)
    assert names == ["Hero/Hand", None, "Rival/Hand", "Hero/Hand", "Rival", "Hero", None]
    file, source = (CFile(library, data) for data in files)
    for index in range(2):
        skin, time = file.get_record(b"SKIN", index), c_float(0.0625)
        pose, weights = file.allocate_array(b"JOIN", 10), file.allocate_array(b"MRPH")
        file.call_function("sample_clip", file.get_record(b"CLIP", 1), c_float(1), pose, weights)
        file.call_function("sample_skin", skin, file.get_record(b"CLIP", 0), time, pose, weights)
        assert_arrays_close(results[2 * index], [pose, weights])
        joint_map = source.allocate_array(b"JOIN", dtype=np.int32)
        assert (
            file.call_function("bind_joints", skin, source.handle, source.get_record(b"SKIN", 0), joint_map)
            == 2
        )
        file.call_function(
            "sample_bound_clip", source.handle, source.get_record(b"CLIP", 0), joint_map, time, pose
        )
        assert_arrays_close(results[2 * index + 1], [joint_map, pose])


def test_level_selection_and_cone_culling(package, library):
    data = (requirements.ROOT / "tests/formats/lods/scene.mpk").read_bytes()
    rng, distances = np.random.default_rng(0), [-1, 0, *(2.0 ** np.arange(-30, 16, 0.5)).tolist()]
    matrix, eyes = rng.normal(0, 2, 12).astype(np.float32), rng.normal(0, 20, (50, 3)).astype(np.float32)
    script = f"""
        const file = mpk.openMpk(buffers[0]);
        for (const matrix of [null, new Float32Array({matrix.tolist()})]) {{
          printResult({distances}.map((distance) => mpk.selectLod(file, 0, matrix, distance, 1, 1080, 2)));
        }}
        printResult({eyes.tolist()}.map((eye) => mpk.isMeshletBackfacing(file.meshlets.get(0), eye)));
        printResult([mpk.getLod(file, 0, 0), mpk.getLod(file, 0, 99), mpk.getLod(file, 0, 1).recordIndex]);
        printResult(mpk.getMeshletRange(file, file.lodDraws.get(0)).recordIndex);"""
    file = CFile(library, data)
    levels = [
        [
            file.call_function("select_lod", 0, argument, *map(c_float, (distance, 1, 1080, 2)))
            for distance in distances
        ]
        for argument in (None, matrix)
    ]
    culling = [
        bool(library.mpk_is_meshlet_backfacing(file.get_record(b"MLET", 0), eye.ctypes)) for eye in eyes
    ]
    assert levels[0] != levels[1] and set(culling) == {False, True}
    assert run_script(package, script, data) == [
        *levels,
        culling,
        [None, None, 0],
        len(file.sections[b"DRAW"]),
    ]
