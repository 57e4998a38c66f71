import pytest

from tests.support import requirements

bpy = requirements.require_module("bpy")


@pytest.fixture(autouse=True)
def empty_file():
    bpy.ops.wm.read_homefile(use_empty=True)
