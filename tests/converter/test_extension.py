import ast
import os
import re
import sys
import tomllib
from pathlib import Path
from zipfile import ZipFile

import pytest

from meshpack import __version__
from meshpack.extension import ZIP_NAME
from tests.support.command import run_meshpack
from tests.support.extension import get_wheel_directory
from tests.support.platforms import IS_WINDOWS
from tests.support.requirements import ROOT, skip_if_excluded

if IS_WINDOWS:  # Under Wine, pip has no access to the host's package index.
    skip_if_excluded("tools")

BLENDER_MODULES = {"bmesh", "bpy", "bpy_extras", "mathutils", "numpy"}


def get_offline_pip_environment(wheel_directory):
    return os.environ | {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": wheel_directory.as_uri()}


@pytest.fixture(scope="module")
def archive(extension_zip):
    with ZipFile(extension_zip) as archive:
        yield archive


def read_manifest(archive):
    return tomllib.loads(archive.read("blender_manifest.toml").decode())


def test_zip_is_reproducible(archive, pytestconfig, tmp_path):
    environment = get_offline_pip_environment(get_wheel_directory(pytestconfig)) | {"TZ": "Asia/Tokyo"}
    result = run_meshpack("addon", "-o", tmp_path / "new directory", env=environment)
    path = tmp_path / "new directory" / ZIP_NAME
    assert result.stdout == f"{path}\n"
    assert path.read_bytes() == Path(archive.filename).read_bytes()


def test_manifest_lists_version_license_and_wheels(archive):
    manifest = read_manifest(archive)
    assert (manifest["id"], manifest["version"]) == ("meshpack", __version__)
    assert manifest["license"] == ["SPDX:GPL-3.0-or-later"]
    assert manifest["wheels"] == [f"./{name}" for name in archive.namelist() if name.endswith(".whl")]


def test_zip_contains_both_license_notices(archive):
    assert "GNU GENERAL PUBLIC LICENSE" in archive.read("LICENSE").decode()
    mit_notice = archive.read("meshpack/LICENSE").decode()
    assert (
        mit_notice == (ROOT / "LICENSE").read_text("utf-8") and "Permission is hereby granted" in mit_notice
    )


@pytest.mark.parametrize("package", ["orjson", "meshopt"])
@pytest.mark.parametrize("python_tag", ["cp311", "cp313|cp312-abi3"])
@pytest.mark.parametrize(
    "platform_tag", ["win_amd64", "macosx.*arm64", "macosx.*x86_64", "manylinux.*x86_64"]
)
def test_one_wheel_is_bundled_per_platform(archive, package, python_tag, platform_tag):
    pattern = f"wheels/{package}-.*-({python_tag})-.*{platform_tag}"
    assert len([name for name in archive.namelist() if re.match(pattern, name)]) == 1


def test_zip_imports_only_blender_modules_and_bundled_wheels(archive):
    """If a module that the add-on does not use fails this test, exclude it in `.importlinter`."""
    importers = {}
    for name in (name for name in archive.namelist() if name.endswith(".py")):
        for node in ast.walk(ast.parse(archive.read(name))):
            if isinstance(node, ast.Import):
                importers |= {alias.name.partition(".")[0]: name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                importers[node.module.partition(".")[0]] = name
    third_party_modules = importers.keys() - sys.stdlib_module_names - BLENDER_MODULES
    assert third_party_modules == {"meshopt", "orjson"}, {
        name: importers[name] for name in third_party_modules
    }


def test_zip_omits_modules_outside_the_numpy_only_subset(archive):
    excluded_prefixes = tuple(
        f"meshpack/{name}" for name in ("api", "build/", "codegen/", "readers/", "render/")
    )
    assert not [name for name in archive.namelist() if name.startswith(excluded_prefixes)]
    assert "meshpack/writers/rig_json.py" in archive.namelist()


def test_download_failure_suggests_no_wheels(tmp_path):
    environment = get_offline_pip_environment(tmp_path)
    assert "--no-wheels" in run_meshpack("addon", "-o", tmp_path, env=environment, status=1).stderr
    assert not list(tmp_path.iterdir())
    run_meshpack("addon", "-o", tmp_path, "--no-wheels", env=environment)
    with ZipFile(tmp_path / ZIP_NAME) as archive:
        assert read_manifest(archive)["wheels"] == []
