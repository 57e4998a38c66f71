"""Small compressed files that together use every chunk operation, and corrupted variants of them."""

from dataclasses import replace

import numpy as np

from meshpack.kernels.vectors import normalize_vectors
from meshpack.model import mpk
from meshpack.model.animation import Clip, JointTrack, Rig
from meshpack.model.mesh import Morph
from meshpack.packing.compression.chunk_table import parse_chunks, serialize_chunks
from tests.converter.codegen.mpk_files import serialize_scene
from tests.support.meshes import make_grid, make_mesh, make_scene
from tests.support.mpk_corruption import update_checksum
from tests.support.rigs import make_random_rig


def make_terrain(size, **overrides):
    """Return a smooth height field of `size` by `size` vertices."""
    x, y = make_grid(size, size).attributes["uv"].T
    positions = np.column_stack([3 * x + y, 2 * y, np.sin(3 * x) * np.cos(2 * y) / 4])
    normals = normalize_vectors(np.column_stack([-np.cos(3 * x), np.sin(2 * y), np.ones_like(x)]))
    return make_grid(size, size, **{"position": positions, "normal": normals, **overrides})


def make_flat_terrain(size):
    """Return the height field with three vertices for each triangle, so positions repeat."""
    mesh = make_terrain(size)
    corners = mesh.attributes["position"][mesh.indices].reshape(-1, 3, 3)
    normals = normalize_vectors(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    indices = np.arange(len(mesh.indices))
    return make_mesh(indices, "Flat", position=corners.reshape(-1, 3), normal=normals.repeat(3, axis=0))


def make_animated_scene(size=24):
    rng = np.random.default_rng(0)
    deltas = np.zeros((2, size * size, 3), np.float32)
    deltas[:, :100] = rng.normal(0, 0.01, (2, 100, 3))
    path = np.rint(np.sin(np.arange(200)[:, None] / [20, 30, 40]) * 1000 + 2000).astype(np.float32) / 1024
    clip = Clip("Orbit", 30.0, 200, (JointTrack(1, "translation", path),))
    rig = Rig(make_random_rig(rng, 2).skeleton, (clip,))
    return make_scene(make_terrain(size, morphs=(Morph("Noise", *deltas),)), make_flat_terrain(6), rig=rig)


def make_compressed_files():
    return [
        serialize_scene(make_animated_scene(), preset="release"),
        serialize_scene(make_scene(make_terrain(12)), compress=True, index="32"),
        serialize_scene(
            make_scene(make_flat_terrain(8)), compress=True, position_bits=10, layout="position|color"
        ),
    ]


def set_decoded_size(data, size):
    first, *others = parse_chunks(data)[0]
    header = first.data[:16] + size.to_bytes(8, "little") + first.data[24:]
    return b"".join(serialize_chunks([replace(first, data=header), *others]))


def mutate_chunk_fields(data):
    """Yield a copy of `data` for each CHNK field and boundary value, in one chunk of each operation."""
    dtype = mpk.COMPRESSION_RECORDS[b"CHNK"]
    for index in {0, *{chunk.operation: index for index, chunk in enumerate(parse_chunks(data)[0])}.values()}:
        for field in dtype.names:
            modulus = int(np.iinfo(dtype[field]).max) + 1
            original = int(np.frombuffer(data, dtype, index + 1, 96)[field][index])
            for value in (0, original - 1, original + 1, original + 4, original + 12, -4):
                copy = bytearray(data)
                np.frombuffer(copy, dtype, index + 1, 96)[field][index] = value % modulus
                yield update_checksum(copy)
