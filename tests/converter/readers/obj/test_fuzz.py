"""Corrupt files produce a valid scene or a MeshpackError. MESHPACK_FUZZ_CASES sets the case count."""

import os
import random

import numpy as np
import pytest

from meshpack.core.diagnostics import MeshpackError
from meshpack.readers.obj import lines
from tests.support.obj_files import read_obj_text

OBJ = b"""mtllib a.mtl
o A
v 0 0 0 1 0 0
v 3 0 0 0 1 0 1
v 3 3 0.5
v 1.5 1 0
v 0 3e0 0
#MRGB ff102030
vt 0.5 1
vn 0 0 1
usemtl M
s 1
f 1/1/1 2/1/1 3//1 4/1 5
g b
f -1 -2 \\
 -3 # note
o B
usemtl N
f 1 2 3 5
l 1 2
"""
MTL = b"""newmtl M
Kd 1 0.5 0
Ns 10
d 0.5
map_Kd -s 2 2 -o 0.5 -clamp on maps\\a.png
map_d -imfchan r a.png
newmtl N
Tr 0.5
Ke 1 1 1
bump -bm 2 a.mtl
"""
TOKENS = [
    *(bytes([byte]) for byte in b'\0\t\n\v\r "#+,-./0129[\\]_e\x80\xff'),
    *b"nan inf 1e39 3e38 -3e38 1e-45 1.#IND 2147483647 -2147483648 1e20 // .. C: null".split(),
    *(b"\n%b " % keyword for keyword in b"v vt vn f o g s usemtl mtllib newmtl #MRGB illum".split()),
    b"x" * 300,
    b"9" * 30,
]


def mutate_bytes(data, rng):
    for _ in range(rng.choice([0, 1, 1, 2, 4, 8])):
        start, copy_start = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        insertion = rng.choice(
            [rng.choice(TOKENS)] * 3 + [b"", data[copy_start : copy_start + rng.randrange(40)]]
        )
        data = data[:start] + insertion + data[start + rng.choice([0, 0, 1, 1, 2, 9, 30]) :]
    return data[: rng.randrange(len(data) + 1)] if rng.random() < 0.05 else data


def assert_valid_mesh(mesh):
    assert mesh.indices.max() == mesh.vertex_count - 1
    assert all(np.isfinite(values).all() for values in mesh.attributes.values())
    np.testing.assert_allclose(np.linalg.norm(mesh.attributes["normal"], axis=1), 1, atol=1e-5)
    ends = [submesh.span.stop for submesh in mesh.submeshes]
    assert [0, *ends] == [*(submesh.first_index for submesh in mesh.submeshes), len(mesh.indices)]
    for submesh in mesh.submeshes:
        material = submesh.material
        assert submesh.index_count and submesh.index_count % 3 == 0 and "\0" not in mesh.name + material.name
        assert all(
            0 <= value <= 1 for value in (material.base_color[3], material.metallic, material.roughness)
        )
        assert all(
            0 <= value < 3.4e38 for value in (*material.base_color, *material.emission, material.normal_scale)
        )


@pytest.mark.filterwarnings("error")
def test_mutated_files_are_valid_or_rejected(tmp_path, monkeypatch):
    case_count, rejected_count = int(os.environ.get("MESHPACK_FUZZ_CASES", 1000)), 0
    for seed in range(case_count):
        rng = random.Random(seed)
        monkeypatch.setattr(lines, "BLOCK_BYTES", rng.choice([40, 1 << 20]))
        try:
            scene = read_obj_text(mutate_bytes(OBJ, rng), tmp_path, {"a.mtl": mutate_bytes(MTL, rng)}).scene
        except MeshpackError as error:
            assert error.faults[0].code and error.faults[0].file and error.faults[0].remedy
            rejected_count += 1
        else:
            assert len({mesh.name for mesh in scene.meshes}) == len(scene.meshes)
            for mesh in scene.meshes:
                assert_valid_mesh(mesh)
    assert 0.1 < rejected_count / case_count < 0.9
