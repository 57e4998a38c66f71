"""Levels of detail and meshlets in an export, with Blender's own meshoptimizer library."""

import pytest

from meshpack.core.options import Options
from meshpack.core.report import Report
from meshpack.kernels import meshoptimizer
from meshpack.readers.mpk import read_mpk
from tests.support.command import expect_error
from tests.support.lod_meshes import get_level_corners, measure_hausdorff_reference
from tests.support.requirements import require_module

bpy = require_module("bpy")


@pytest.mark.parametrize("transforms", ["bake", "instance", "hierarchy"])
def test_export_without_the_package_uses_the_library_of_blender(transforms, tmp_path, monkeypatch):
    from blender_addon.export import export_scene

    monkeypatch.setattr(meshoptimizer, "find_spec", lambda name: None)
    monkeypatch.setattr(meshoptimizer, "_fallback_paths", [])
    bpy.ops.wm.read_factory_settings(use_empty=True)
    for name, subdivision_count, x in ("Ball", 3, 0), ("Rock_LOD0", 2, 5), ("Rock_LOD1", 1, 5):
        bpy.ops.mesh.primitive_ico_sphere_add(
            subdivisions=subdivision_count, location=(x, 0, 0), calc_uvs=False
        )
        bpy.context.object.name = name
    arguments = (
        bpy.context,
        tmp_path / "a.mpk",
        Options(lods=2, meshlets=True, transforms=transforms),
        Report(),
    )
    if bpy.app.version < (5, 0):
        with expect_error("missing-dependency"):
            export_scene(*arguments)
        return
    export_scene(*arguments)
    packed = read_mpk(tmp_path / "a.mpk")
    assert (packed.lods.draw_records["index_count"] // 3).tolist() == [160, 80, 20]
    assert len(packed.draw_records) == 2 and len(packed.meshlets.ranges) == 5
    for error, (mesh, level) in zip(
        packed.lods.level_records["error"], [(0, 1), (0, 2), (1, 1)], strict=True
    ):
        levels = (get_level_corners(packed, index, mesh=mesh) for index in (0, level))
        assert measure_hausdorff_reference(*levels) <= error < 0.3
