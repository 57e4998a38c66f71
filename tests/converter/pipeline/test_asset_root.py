import json
from pathlib import Path

import pytest

import meshpack
from meshpack.pipeline.asset_root import find_default_asset_root
from meshpack.pipeline.config import Configuration
from tests.support.assets import make_png, write_file, write_textured_obj
from tests.support.command import expect_error, run_in_process
from tests.support.platforms import requires_symlinks

SOURCE = Path("assets/download/a.obj")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """The working directory, `project`, is beside the directory `private`."""
    write_file(tmp_path / "private/scan.png", make_png("red"))
    write_textured_obj(tmp_path / "project" / SOURCE, "../../../private/scan.png")
    monkeypatch.chdir(tmp_path / "project")
    return Path.cwd().resolve()


@pytest.mark.parametrize(
    "command",
    [
        f"pack {SOURCE} -o out/a.mpk",
        "pack assets -o out -j 1",
        f"unpack {SOURCE} -o out/a.json",
        f"preview {SOURCE} --size 8x8 -o out/a.png",
    ],
)
def test_image_outside_the_root_requires_the_flag(command):
    assert "--asset-root" in run_in_process(*command.split(), status=1).stderr
    assert not list(Path("out").rglob("*.png"))
    run_in_process(*command.split(), "--asset-root", "..")
    assert len(list(Path("out").rglob("*.png"))) == 1


@pytest.mark.parametrize("command", ["validate", "inspect"])
def test_command_that_outputs_no_image_is_not_restricted(command):
    assert "1 triangle" in run_in_process(command, SOURCE).stdout


def test_json_reference_is_restricted(project):
    meshpack.save(meshpack.load(SOURCE, asset_root=project.parent), "a.json")
    (copy,) = project.glob("*.png")
    absolute_path = json.dumps((project.parent / "private/scan.png").as_posix())
    Path("a.json").write_text(Path("a.json").read_text().replace(f'"{copy.name}"', absolute_path))
    with expect_error("image-outside-asset-root"):
        meshpack.load("a.json")


@requires_symlinks
@pytest.mark.parametrize("name", ["a.json", "a.mpk"])
def test_symbolic_link_does_not_escape_the_root(name, project):
    meshpack.save(meshpack.load(SOURCE, asset_root=project.parent), name)
    (copy,) = project.glob("*.png")
    copy.unlink()
    copy.symlink_to("../private/scan.png")
    with expect_error("image-outside-asset-root"):
        meshpack.load(name)


def test_default_root_precedence(project, monkeypatch):
    directory = project / SOURCE.parent
    assert find_default_asset_root(directory, [project / "assets"]) == project
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(project))
    assert find_default_asset_root(directory, [project / "assets"]) == project / "assets"
    assert find_default_asset_root(directory) == directory
    monkeypatch.chdir(project.anchor)
    assert find_default_asset_root(directory) == directory
    for config_directory in directory, project.parent:
        write_file(config_directory / "meshpack.toml", "")
    assert find_default_asset_root(directory) == project.parent


@pytest.mark.parametrize(
    ("outer_config", "inner_config", "expected_root"),
    [
        (None, 'asset_root = "../../.."', None),
        (None, '[overrides."*.obj"]\nasset_root = "../../.."', None),
        ("", 'asset_root = "../.."', None),
        ("", 'asset_root = "."', "assets/download"),
        ('asset_root = ".."', "", "."),
    ],
)
def test_configuration_cannot_widen_the_root(outer_config, inner_config, expected_root, project):
    if outer_config is not None:
        write_file(project / "assets/meshpack.toml", outer_config)
    write_file(project / "assets/download/meshpack.toml", inner_config)
    if expected_root is None:
        with expect_error("unsafe-config-key"):
            Configuration({}).resolve_settings(SOURCE)
    else:
        assert Path(Configuration({}).resolve_settings(SOURCE).options.asset_root) == project / expected_root


def test_build_output_may_reference_its_texture_directory(project):
    run_in_process("pack", "assets", "-o", project.parent / "built", "--asset-root", "..", "-j", "1")
    (material,) = meshpack.load(project.parent / "built/download/a.mpk").materials
    assert material.textures[0].image.path.read_bytes() == make_png("red")


def test_missing_root_is_a_usage_error():
    run_in_process("pack", SOURCE, "-o", "a.mpk", "--asset-root", "missing", status=2)
