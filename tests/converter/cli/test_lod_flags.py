"""`--lods`, `--meshlets` and `--lod` in the commands."""

import json
import shutil

import numpy as np
import PIL.Image
import pytest

import meshpack
from meshpack.build.planner import hash_settings
from meshpack.cli import main
from meshpack.core.options import Options
from meshpack.kernels import meshoptimizer
from meshpack.model.mesh import Instances
from meshpack.pipeline.config import Settings
from tests.support import requirements
from tests.support.command import expect_error, run_in_process
from tests.support.lod_meshes import make_torus
from tests.support.meshes import make_scene

SAMPLE_PATH = requirements.ROOT / "tests/formats/lods/scene.mpk"


@pytest.fixture
def source(tmp_path):
    meshpack.save(make_scene(make_torus()), tmp_path / "torus.json")
    return tmp_path / "torus.json"


def render_preview(path, *flags):
    run_in_process("preview", path, "-o", path.with_suffix(".png"), "--size", "160x120", *flags)
    with PIL.Image.open(path.with_suffix(".png")) as image:
        return np.array(image, int)


def test_unpack_selects_a_level_without_the_library(tmp_path):
    run_in_process("unpack", SAMPLE_PATH, "--lod", 1, "-o", tmp_path / "a.json")
    assert [len(mesh.indices) // 3 for mesh in meshpack.load(tmp_path / "a.json").meshes] == [4, 1, 2]


def test_inspect_lists_levels_and_meshlets():
    description = json.loads(run_in_process("inspect", SAMPLE_PATH, "--json").stdout)
    levels = [(lod["mesh"], lod["level"], lod["triangle_count"]) for lod in description["lods"]]
    assert levels == [("Floor", 1, 4), ("Floor", 2, 2), ("Roof", 1, 2)]
    assert description["lods"][2]["error"] == pytest.approx(0.275) and description["meshlet_count"] == 6
    rows = [line.split() for line in run_in_process("inspect", SAMPLE_PATH).stdout.splitlines()]
    assert ["0", "13", "0", "3"] in rows and ["2", "5", "0.275", "3"] in rows


def test_inspect_gives_errors_in_world_units(tmp_path):
    requirements.require_module("meshoptimizer")
    errors = []
    for scale in 1, 8:
        instances = Instances(("A",), np.diag(np.float32([scale, scale, scale, 1]))[None])
        meshpack.save(
            make_scene(make_torus(instances=instances)), tmp_path / "a.mpk", lods=1, layout="compact"
        )
        errors.append(
            json.loads(run_in_process("inspect", tmp_path / "a.mpk", "--json").stdout)["lods"][0]["error"]
        )
    assert 0.02 < errors[0] < 0.1 and errors[1] == pytest.approx(8 * errors[0])


def test_level_of_a_source_is_generated_and_matches_the_packed_one(source):
    requirements.require_module("meshoptimizer")
    packed_path = source.with_suffix(".mpk")
    run_in_process("pack", source, "--lods", 3, "-o", packed_path)
    run_in_process("unpack", source, "--lod", 2, "-o", source.with_name("level.json"))
    assert meshpack.load(source.with_name("level.json")).triangle_count == 256
    image = render_preview(source, "--lod", 2)
    assert (image == render_preview(packed_path, "--lod", 2)).all()
    assert 0 < np.abs(image - render_preview(packed_path)).mean() < 10


def test_meshlet_view_colors_the_same_silhouette(source):
    requirements.require_module("meshoptimizer")
    plain, colored = render_preview(source), render_preview(source, "--show", "meshlets")
    is_background = (plain == plain[0, 0]).all(axis=2)
    assert (is_background == (colored == plain[0, 0]).all(axis=2)).all()
    assert set(colored[~is_background].argmax(axis=1)) == {0, 1, 2}


def test_level_view_has_one_wireframe_tile_per_level(tmp_path):
    path = tmp_path / "a.mpk"
    shutil.copy(SAMPLE_PATH, path)
    grid = render_preview(path, "--show", "lods")
    for level, (top, left) in enumerate([(0, 0), (0, 80), (60, 0)]):
        tile = render_preview(path, "--show", "wireframe", "--lod", level, "--size", "80x60")
        assert (grid[top + 20 : top + 60, left : left + 80] == tile[20:]).all()  # Below the label.


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [(("--lod", 1), "--lods"), (("--show", "lods"), "--lods"), (("--show", "meshlets"), "--meshlets")],
)
def test_file_without_the_sections_is_an_error(flags, remedy, source):
    run_in_process("pack", source, "-o", source.with_suffix(".mpk"))
    result = run_in_process(
        "preview", source.with_suffix(".mpk"), "-o", source.with_suffix(".png"), *flags, status=1
    )
    assert remedy in result.stderr


def test_raw_output_refuses_to_drop_levels(source):
    requirements.require_module("meshoptimizer")
    with expect_error("raw-drops-lods"):
        meshpack.save(meshpack.load(source), source.with_name("raw"), raw=True, lods=1)


@pytest.mark.parametrize("options", [{"lods": 1}, {"meshlets": True}], ids=str)
def test_missing_library_gives_the_install_command(options, monkeypatch):
    monkeypatch.setattr(meshoptimizer, "find_spec", lambda name: None)
    monkeypatch.setattr(meshoptimizer, "_fallback_paths", [])
    with expect_error("missing-dependency") as raised:
        meshpack.pack(make_scene(make_torus(8)), **options)
    assert 'pip install ".[lod]"' in raised.value.faults[0].remedy


@pytest.mark.parametrize(
    ("options", "hash_count"), [({}, 1), ({"lods": 1}, 2), ({"meshlets": True}, 2)], ids=str
)
def test_library_version_is_in_the_settings_hash_only_if_it_is_used(options, hash_count, monkeypatch):
    hashes = set()
    for version in "1", "2":
        monkeypatch.setattr(meshoptimizer, "get_package_version", version.__str__)
        hashes.add(hash_settings.__wrapped__(Settings(Options(**options))))
    assert len(hashes) == hash_count


def test_repacking_without_the_flags_reports_the_loss(tmp_path, capsys):
    assert main(["pack", str(SAMPLE_PATH), "-o", str(tmp_path / "a.mpk"), "--strict"]) == 1
    errors = capsys.readouterr().err
    assert "--lods" in errors and "--meshlets" in errors
