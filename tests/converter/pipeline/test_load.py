"""Starting vertex cache optimization during the read does not change the result."""

import json
from dataclasses import replace

import numpy as np
import pytest

import meshpack
from meshpack import MeshpackError, Options, Report
from meshpack.pipeline.load import load_and_pack
from meshpack.transforms import optimize
from meshpack.transforms.weld import weld
from meshpack.writers.mpk import serialize_mpk
from tests.support.meshes import make_grid, make_scene


@pytest.mark.parametrize("target", ["blender", "d3d"])
@pytest.mark.parametrize("is_welded", [True, False])
def test_bytes_equal_those_of_load_then_pack(target, is_welded, tmp_path, monkeypatch):
    (mesh,) = make_scene(make_grid(60, 60)).map_geometries(weld).meshes
    if not is_welded:
        attributes = {name: values[mesh.indices] for name, values in mesh.attributes.items()}
        mesh = replace(mesh, attributes=attributes, indices=np.arange(len(mesh.indices), dtype=np.uint32))
    meshpack.save(make_scene(mesh), tmp_path / "a.json")
    expected = meshpack.pack(meshpack.load(tmp_path / "a.json"), target=target)

    calls, optimize_mesh = [], optimize._optimize_mesh
    monkeypatch.setattr(
        optimize, "_optimize_mesh", lambda *arguments: calls.append(1) or optimize_mesh(*arguments)
    )
    actual = load_and_pack(tmp_path / "a.json", Options(target=target), Report())
    assert b"".join(serialize_mpk(actual)) == b"".join(serialize_mpk(expected))
    assert len(calls) == (1 if is_welded else 2)


def test_out_of_range_index_is_not_passed_to_meshoptimizer(tmp_path, monkeypatch):
    mesh = {"vertices": [{"position": [0, 0, 0]}], "indices": [0] * 29_999 + [4_000_000_000]}
    (tmp_path / "a.json").write_text(json.dumps({"A": mesh}))
    monkeypatch.delattr(optimize, "_optimize_mesh")
    with pytest.raises(MeshpackError) as raised:
        load_and_pack(tmp_path / "a.json", Options(), Report())
    assert raised.value.faults[0].place == "A.indices[29999]"
