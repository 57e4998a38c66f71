"""External test dependencies. A missing one skips the test, or fails it if the `CI` variable is set.

`MESHPACK_TEST_EXCLUDE` is a space-separated list of `DEPENDENCY_GROUPS` whose tests are skipped even in CI,
which runs those tests in another environment.
"""

import importlib
import os
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
CORPUS = SHARED / "corpus"
BPY_PYTHON_VERSIONS = ((3, 11), (3, 13))

DEPENDENCY_GROUPS = {
    "bpy": "the bpy module",
    "gpu": "a graphics driver",
    "lod": "the meshoptimizer package",
    "tools": "a compiler, build tool, installer or Blender executable",
}
MODULE_GROUPS = {
    "bmesh": "bpy",
    "bpy": "bpy",
    "glfw": "gpu",
    "meshoptimizer": "lod",
    "moderngl": "gpu",
    "wgpu": "gpu",
}


def skip_if_excluded(group):
    if group in os.environ.get("MESHPACK_TEST_EXCLUDE", "").split():
        reason = f"requires {DEPENDENCY_GROUPS[group]}, and MESHPACK_TEST_EXCLUDE lists '{group}'"
        pytest.skip(reason, allow_module_level=True)


def skip_or_fail(dependency):
    if os.environ.get("CI"):
        pytest.fail(f"missing dependency: {dependency}", pytrace=False)
    pytest.skip(f"missing dependency: {dependency}", allow_module_level=True)


def require_tool(name):
    skip_if_excluded("tools")
    return shutil.which(name) or skip_or_fail(f"executable {name}")


def require_module(name):
    group = MODULE_GROUPS.get(name)
    if group == "bpy" and sys.version_info[:2] not in BPY_PYTHON_VERSIONS:
        pytest.skip("bpy has no wheel for this Python version", allow_module_level=True)
    skip_if_excluded(group)
    try:
        return importlib.import_module(name)
    except ImportError:
        return skip_or_fail(f"module {name}")


def require_path(path):
    if Path(path).is_relative_to("/usr/include"):
        skip_if_excluded("tools")
    return Path(path) if Path(path).exists() else skip_or_fail(path)


def require_shared(name):
    """Return the path of a file outside the repository, such as 'corpus/obj/spot/spot_triangulated.obj'."""
    return require_path(SHARED / name)


def list_corpus_files(pattern):
    """Return test parameters for `require_shared`; without a corpus, one name that does not exist."""
    names = sorted(path.relative_to(SHARED).as_posix() for path in CORPUS.rglob(pattern))
    return [pytest.param(name, id=Path(name).name) for name in names or [f"corpus/{pattern}"]]
