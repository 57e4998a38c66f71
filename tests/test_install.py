"""The installed package works without the checkout."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from meshpack.extension import build_extension_zip
from tests.support import requirements


def run_command(*command, **run_options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **run_options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    requirements.skip_if_excluded("tools")
    wheel_directory = tmp_path_factory.mktemp("wheel")
    run_command(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", wheel_directory, requirements.ROOT)
    return next(wheel_directory.glob("*.whl"))


@pytest.fixture
def git_url():
    requirements.require_tool("git")
    return f"git+{requirements.require_path(requirements.ROOT / '.git').parent.as_uri()}"


def test_wheel_has_one_top_level_package(wheel):
    top_level_names = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {name for name in top_level_names if not name.endswith(".dist-info")} == {"meshpack"}


@pytest.mark.parametrize("source", ["wheel", "git_url"])
def test_installed_package_exports_packs_and_builds_the_extension(source, request, tmp_path):
    requirements.require_module("bpy")
    requirement = request.getfixturevalue(source)
    venv.create(tmp_path / "env")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    scripts_directory = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    run_command(
        sys.executable, "-m", "pip", "--python", tmp_path / "env", "install", "--no-deps", requirement
    )
    # Reuse this environment's dependencies, as bpy is large. Its editable install's .pth file is not read.
    site_packages = next((tmp_path / "env").rglob("site-packages"))
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    def run_installed(*arguments):
        return run_command(scripts_directory / "meshpack", *arguments, cwd=tmp_path, env=environment)

    assert str(site_packages) in run_command(
        scripts_directory / "python",
        "-c",
        "import meshpack; print(meshpack.__file__)",
        cwd=tmp_path,
        env=environment,
    )
    run_installed("export", requirements.ROOT / "examples" / "rocket.blend", "-o", "rocket.json")
    run_installed("pack", "rocket.json", "-o", "rocket.mpk")
    meshes = json.loads((tmp_path / "rocket.json").read_bytes()).values()
    assert json.loads(run_installed("inspect", "rocket.mpk", "--json"))["index_count"] == sum(
        len(mesh["indices"]) for mesh in meshes
    )
    assert "mpk_open" in run_installed("codegen", "--lang", "loader")
    assert Path(run_installed("pack", "--cmake-module").strip()).is_file()
    zip_path = Path(tmp_path, run_installed("addon", "--no-wheels").strip())
    assert zip_path.read_bytes() == build_extension_zip({})
