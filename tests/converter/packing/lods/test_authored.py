"""Levels of detail from objects named NAME_LOD1, NAME_LOD2."""

import numpy as np
import pytest

from meshpack.core.diagnostics import Diagnostics
from meshpack.model.material import Material
from meshpack.model.mesh import Instances, Morph
from meshpack.packing.unpack import unpack
from tests.support.lod_meshes import (
    get_level_corners,
    list_level_draws,
    make_torus,
    measure_hausdorff_reference,
    move_mesh,
    pack_meshes,
)
from tests.support.meshes import assert_same_triangles, get_world_triangles, make_grid, make_mesh, make_scene
from tests.support.requirements import require_module

require_module("meshoptimizer")


def make_instances(**translations):
    """A negative translation also mirrors the instance."""
    matrices = np.tile(np.eye(4, dtype=np.float32), (len(translations), 1, 1))
    matrices[:, 0, 3] = list(translations.values())
    matrices[:, 0, 0] = np.where(matrices[:, 0, 3] < 0, -1, 1)
    return Instances(tuple(name.replace("_0", ".0") for name in translations), matrices)


@pytest.mark.parametrize(
    "names",
    [("A", "A_LOD1", "A_LOD2"), ("A_LOD0", "A_LOD2", "A_LOD10"), ("A_lod0.001", "A_lod1.001", "A_lod2.001")],
)
def test_levels_are_used_as_given_with_measured_errors(names):
    far = Material("Far")
    meshes = (
        make_torus(14, name=names[0]),
        make_torus(10, name=names[1]),
        make_torus(6, name=names[2], material=far),
    )
    packed = pack_meshes(meshes[2], make_torus(name="Other"), meshes[0], meshes[1], lods=1, meshlets=True)
    assert packed.mesh_names == ("Other", names[0])
    assert packed.lods.mesh_records["lod_count"].tolist() == [1, 2]
    levels = [get_level_corners(packed, level, mesh=1) for level in range(3)]
    for triangles, mesh in zip(levels, meshes, strict=True):
        assert_same_triangles(triangles, get_world_triangles(make_scene(mesh)), 0)
    assert [material.name for material in packed.materials] == ["", "Far"]
    assert list_level_draws(packed, 2, mesh=1)[0][0]["material"] == 1
    for triangles, error in zip(levels[1:], packed.lods.level_records["error"][1:], strict=True):
        assert 1 <= error / measure_hausdorff_reference(levels[0], triangles) <= 1.15


def test_error_includes_a_missing_strut_whose_vertices_are_on_the_level():
    plates = np.concatenate([make_grid(8, 8).attributes["position"] + [0, 0, height] for height in (0, 4)])
    indices = np.append(make_grid(8, 8).indices, make_grid(8, 8).indices + 64)
    full = make_mesh(np.append(indices, [0, 1, 64]), name="A", position=plates)
    packed = pack_meshes(full, make_mesh(indices, name="A_LOD1", position=plates), lods=1)
    assert 2 <= packed.lods.level_records["error"][0] <= 2.3


def test_names_have_no_meaning_without_the_option():
    assert pack_meshes(make_torus(8, name="A"), make_torus(6, name="A_LOD1")).mesh_names == ("A", "A_LOD1")


def test_level_beside_its_mesh_is_centered_on_it():
    level = make_torus(8, name="A_LOD1")
    packed = pack_meshes(make_torus(16, name="A"), move_mesh(level, [5, 0, 0]), lods=1)
    assert_same_triangles(get_level_corners(packed, 1), get_world_triangles(make_scene(level)))


def test_instanced_mirrored_and_quantized_levels_follow_level_0():
    full = make_torus(12, 0.1, name="High", instances=make_instances(A=5, A_001=-5))
    level = make_torus(6, 0.1, name="Low", instances=make_instances(A_LOD1=5, A_LOD1_001=-5))
    packed = pack_meshes(full, level, lods=1, layout="compact")
    assert len(packed.instances.names) == 3
    for index, mesh in enumerate([full, level]):
        assert_same_triangles(
            get_world_triangles(unpack(packed, index)), get_world_triangles(make_scene(mesh))
        )


def test_morph_targets_are_matched_by_name():
    def make_morphs(vertex_count, **values):
        ones = np.ones((vertex_count, 3), np.float32)
        return tuple(Morph(name, ones * value, ones * 0, 0) for name, value in values.items())

    full = make_torus(8, name="A", morphs=make_morphs(45, Smile=1, Blink=2))
    level = make_torus(6, name="A_LOD1", morphs=make_morphs(28, Unused=3, Blink=4))
    morphs = unpack(pack_meshes(full, level, lods=1), 1).meshes[0].morphs
    assert [(morph.name, set(morph.position.flat)) for morph in morphs] == [("Smile", {0}), ("Blink", {4})]


def test_level_without_a_base_and_conflicting_levels_are_reported():
    diagnostics = Diagnostics()
    packed = pack_meshes(
        make_torus(12, name="Shared", instances=make_instances(A=0, B=5)),
        make_torus(8, name="A_LOD1"),
        make_torus(6, name="B_LOD1"),
        make_torus(6, name="C_LOD1"),
        lods=1,
        diagnostics=diagnostics,
    )
    assert packed.mesh_names == ("Shared", "C_LOD1")
    warnings = [(warning.code, warning.place) for warning in diagnostics.warnings]
    assert warnings == [("lod-conflict", "B_LOD1"), ("lod-without-base", "C_LOD1")]
