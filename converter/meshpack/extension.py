"""The Blender extension zip: the add-on, the NumPy-only subset of this package, and native wheels."""

import io
import json
import re
import subprocess
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from configparser import ConfigParser
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile, ZipInfo

from . import __version__
from .core.diagnostics import MeshpackError
from .core.resources import PACKAGE_DIRECTORY, get_resource_directory

ZIP_NAME = f"meshpack-{__version__}.zip"

WHEEL_REQUIREMENTS = ("meshopt==0.1.0", "orjson==3.13.0")
"""Pinned, so that the zip is reproducible. Later versions of meshopt do not support Python 3.11."""
PYTHON_VERSIONS = ("3.11", "3.13")
PLATFORM_TAGS = (
    ("win_amd64",),
    ("macosx_11_0_arm64",),
    ("macosx_11_0_x86_64",),
    ("manylinux_2_28_x86_64", "manylinux2014_x86_64"),
)

_ZIP_SYSTEM_UNIX = 3
_REGULAR_FILE_MODE = 0o100644

# There is no `platforms` key: on a platform without compatible wheels, the add-on falls back to NumPy.
_MANIFEST_TEMPLATE = """\
schema_version = "1.0.0"
id = "meshpack"
version = "{version}"
name = "meshpack"
tagline = "Export meshes as vertex and index buffers for your own renderer"
maintainer = "The meshpack project"
type = "add-on"
tags = ["Import-Export"]
blender_version_min = "4.2.0"
license = ["SPDX:GPL-3.0-or-later"]
wheels = {wheels}

[permissions]
files = "Write meshes and their textures"
"""


def build_extension_zip(wheels: Mapping[str, bytes]) -> bytes:
    """Return the zip file's contents. `wheels` maps the file name of a wheel to its contents."""
    addon_directory = get_resource_directory("blender_addon")
    resource_root = addon_directory.parent
    excluded_modules = _read_excluded_modules(resource_root / ".importlinter")
    wheel_files = {f"wheels/{name}": data for name, data in sorted(wheels.items())}
    wheel_list = json.dumps([f"./{name}" for name in wheel_files], indent=2)
    text_files = {
        "blender_manifest.toml": _MANIFEST_TEMPLATE.format(version=__version__, wheels=wheel_list),
        "LICENSE": (addon_directory / "LICENSE").read_text("utf-8"),
        "meshpack/LICENSE": (resource_root / "LICENSE").read_text("utf-8"),
        **_read_addon_sources(addon_directory),
        # In a wheel, the add-on is a subdirectory of the package.
        **_read_package_sources([*excluded_modules, "meshpack.blender_addon"]),
    }
    return _encode_zip({name: text.encode() for name, text in text_files.items()} | wheel_files)


def download_wheels() -> dict[str, bytes]:
    """Download the wheels to bundle from pip's configured index. Returns their contents by file name."""
    with ThreadPoolExecutor(4) as executor:
        futures = [
            executor.submit(_download_platform_wheels, python_version, platform_tags)
            for python_version, platform_tags in product(PYTHON_VERSIONS, PLATFORM_TAGS)
        ]
        return {name: data for future in futures for name, data in future.result().items()}


def _download_platform_wheels(python_version: str, platform_tags: tuple[str, ...]) -> dict[str, bytes]:
    with TemporaryDirectory() as download_directory:
        command = [sys.executable, "-P", "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
        command += ["--retries=1", f"--dest={download_directory}", f"--python-version={python_version}"]
        command += [*(f"--platform={tag}" for tag in platform_tags), *WHEEL_REQUIREMENTS]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if result.returncode:
            reason = result.stderr.strip().rpartition("\n")[2].removeprefix("ERROR: ")
            raise MeshpackError(
                f"pip cannot download wheels for Python {python_version} on {platform_tags[0]} ({reason})",
                "Check the network connection, or pass --no-wheels for a slower add-on that uses only NumPy",
                code="wheel-download-failed",
            )
        return {path.name: path.read_bytes() for path in Path(download_directory).iterdir()}


def _read_excluded_modules(contracts_path: Path) -> list[str]:
    """Return the modules that import-linter forbids the add-on to import, directly or indirectly."""
    contracts = ConfigParser()
    contracts.read_string(contracts_path.read_text("utf-8"))
    return contracts["importlinter:contract:numpy-only"]["forbidden_modules"].split()


def _read_package_sources(excluded_modules: list[str]) -> dict[str, str]:
    excluded_prefixes = tuple(f"{module.replace('.', '/')}/" for module in excluded_modules)
    sources = {}
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        name = f"meshpack/{path.relative_to(PACKAGE_DIRECTORY).as_posix()}"
        if not f"{name.removesuffix('.py')}/".startswith(excluded_prefixes):
            sources[name] = path.read_text("utf-8")
    return sources


def _read_addon_sources(addon_directory: Path) -> dict[str, str]:
    """Rewrite `from meshpack...` as relative imports: an extension may not add top-level modules."""
    sources = {}
    for path in addon_directory.rglob("*.py"):
        name = path.relative_to(addon_directory).as_posix()
        relative_prefix = "." * (name.count("/") + 1)
        sources[name] = re.sub(
            r"(?m)^(\s*from )(meshpack\b[\w.]* import )", rf"\1{relative_prefix}\2", path.read_text("utf-8")
        )
    return sources


def _encode_zip(files: Mapping[str, bytes]) -> bytes:
    """Omit timestamps and compression, so that the output does not depend on the host or its zlib version."""
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name in sorted(files):
            entry = ZipInfo(name)
            entry.create_system, entry.external_attr = _ZIP_SYSTEM_UNIX, _REGULAR_FILE_MODE << 16
            archive.writestr(entry, files[name])
    return buffer.getvalue()
