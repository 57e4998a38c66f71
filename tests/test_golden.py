"""The outputs for the corpus match the recorded fingerprints."""

import pytest

import meshpack
from tests.support import golden, requirements

FINGERPRINTS = golden.load_fingerprints()


@pytest.fixture(scope="module")
def registered_addon():
    bpy = requirements.require_module("bpy")
    if bpy.app.version[:2] != golden.BLENDER_VERSION:
        pytest.skip(f"the fingerprints are of Blender {golden.BLENDER_VERSION}")
    import blender_addon

    blender_addon.register()
    yield
    blender_addon.unregister()


@pytest.mark.parametrize("key", FINGERPRINTS)
def test_output_matches_fingerprint(key, tmp_path, request):
    if requirements.require_path(golden.get_input_path(key)).suffix == ".blend":
        request.getfixturevalue("registered_addon")
    actual = golden.compute_fingerprint(golden.convert_input(key, tmp_path))
    golden.assert_fingerprints_match(actual, FINGERPRINTS[key])


@pytest.mark.parametrize("options", [{"scale": 1.001}, {"winding": "CW"}, {"uv_origin": "TOP"}, {"up": "X"}])
def test_fingerprint_detects_changed_output(options, tmp_path):
    key = "obj/spot/spot_triangulated.obj mpk"
    scene = meshpack.load(requirements.require_path(golden.get_input_path(key)), report=meshpack.Report())
    meshpack.save(scene, tmp_path / "out.mpk", report=meshpack.Report(), **options)
    with pytest.raises(AssertionError):
        golden.assert_fingerprints_match(golden.compute_fingerprint(tmp_path / "out.mpk"), FINGERPRINTS[key])
