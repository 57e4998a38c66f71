"""Small .mpk files that together contain every section, and functions that corrupt them."""

import numpy as np

from meshpack.core.presets import create_options
from meshpack.core.report import Report
from meshpack.model import mpk
from meshpack.model.animation import Clip, JointTrack, MorphTrack, Rig, Skeleton
from meshpack.model.material import BLENDED, Image, Material, Texture
from meshpack.model.mesh import Instances, Morph
from meshpack.packing.pack import pack
from meshpack.writers.mpk import serialize_mpk
from tests.support.levels import make_level
from tests.support.meshes import make_grid, make_scene, make_triangle
from tests.support.mpk_corruption import update_checksum
from tests.support.playback import make_clip_library, make_stage


def serialize_scene(scene, **options):
    return b"".join(serialize_mpk(pack(scene, create_options(options), Report())))


def make_character(seed=0, joint_count=3, sample_count=3):
    """Return a scene with textures, instances, morphs, a random skeleton and two clips."""
    rng = np.random.default_rng(seed)

    def make_floats(*shape):
        return rng.uniform(-1, 1, shape).astype(np.float32)

    def make_rotations(count):
        quaternions = make_floats(1, 4) + make_floats(count, 4) * 0.3
        return quaternions / np.linalg.norm(quaternions, axis=1, keepdims=True)

    def make_affine_matrices(count):
        return np.eye(4, dtype=np.float32) + np.pad(make_floats(count, 3, 4) * 0.3, ((0, 0), (0, 1), (0, 0)))

    parents = np.array([rng.integers(-1, joint) for joint in range(joint_count)], np.int32)
    rest = make_floats(joint_count, 3), make_rotations(joint_count), 1 + make_floats(joint_count, 3) / 2
    skeleton = Skeleton(
        tuple(f"骨{joint}" for joint in range(joint_count)), parents, *rest, make_affine_matrices(joint_count)
    )
    tracks = (
        JointTrack(1, "translation", make_floats(sample_count, 3)),
        JointTrack(1, "rotation", make_rotations(sample_count)),
        JointTrack(joint_count - 1, "rotation", make_rotations(1)),
        JointTrack(joint_count - 1, "scale", make_floats(sample_count, 3)),
    )
    clips = (
        Clip("Walk", 24.0, sample_count, tracks, (MorphTrack(1, make_floats(sample_count, 1)),)),
        Clip("Still 🙂", 30.0, 1, (JointTrack(1, "scale", make_floats(1, 3)),)),
    )
    morphs = tuple(Morph(name, make_floats(3, 3), make_floats(3, 3), 0.25) for name in ("Smile", "Frown"))
    textures = Texture("base_color", Image("é.png")), Texture("normal", Image("n.png"), wrap="mirror")
    textures += (Texture("occlusion", Image("n.png"), channel="b"),)
    glass = Material("Glass", render_state=BLENDED, textures=textures, color_set=99, transmission=1)
    face = make_triangle(
        name="Face", morphs=morphs, joints=[[0, 1, 2, 0]] * 3, weights=[[0.5, 0.5, 0, 0]] * 3
    )
    grid = make_grid(2, 2, material=glass, instances=Instances(("A", "B"), make_affine_matrices(2)))
    return make_scene(face, grid, rig=Rig(skeleton, clips))


def make_valid_files():
    return [
        serialize_scene(
            make_character(), layout="position|normal:unorm10-10-10-2,uv:float16x2|joints:uint8x4,weights"
        ),
        serialize_scene(make_scene(make_triangle()), layout="compact", target="d3d"),
        serialize_scene(make_scene(make_grid(3, 2)), index="32"),
        serialize_scene(make_level(), layout="position"),
        serialize_scene(make_level(has_meshes=False)),
    ]


def make_playback_files():
    """The first two files fill the playback sections, with sparse morph targets and with a hierarchy."""
    return [
        serialize_scene(make_stage(sample_count=3), layout="position,joints,weights", morphs="sparse"),
        serialize_scene(make_stage(has_hierarchy=True, sample_count=3), layout="position,joints,weights"),
        serialize_scene(make_clip_library()),
    ]


def read_directory(data):
    count = np.frombuffer(data, mpk.HEADER, 1)["section_count"][0]
    return np.frombuffer(data, mpk.SECTION, count, mpk.HEADER.itemsize)


def read_section_flags(data):
    directory = read_directory(data)
    return dict(zip(directory["tag"].tolist(), directory["flags"].tolist(), strict=True))


def set_field(data, tag, field, value, record_index=0):
    """Return `data` with one field changed and its CRC repaired. `tag=b""` selects the section directory."""
    copy = bytearray(data)
    records = directory = read_directory(copy)
    if tag:
        (entry,) = directory[directory["tag"] == tag]
        records = np.frombuffer(copy, mpk.RECORDS[tag], entry["count"], entry["offset"])
    records[field][record_index] = value
    return update_checksum(copy)


def mutate_words(data, start_offset=0):
    """Yield a copy of `data` for every pair of a 32-bit word and a boundary value, with its CRC repaired."""
    words = np.frombuffer(data, "<u4")
    for word_index, word in enumerate(words[start_offset // 4 :].tolist(), start_offset // 4):
        for value in {word - 1, word + 1, 0, 0x7F800000, -1} - {word}:
            copy = words.copy()
            copy[word_index] = value % 2**32
            yield update_checksum(copy.tobytes())


def mutate_random_bytes(data, count):
    """Yield `count` copies of `data` with 1 to 3 bytes replaced by random values or by other bytes of it."""
    rng = np.random.default_rng(len(data))
    for _ in range(count):
        copy = np.frombuffer(data, np.uint8).copy()
        offsets = rng.integers(len(data), size=rng.integers(1, 4))
        copy[offsets] = rng.choice(copy if rng.random() < 0.5 else 256, len(offsets))
        yield copy.tobytes()
