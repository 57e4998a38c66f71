import os
import sys
from pathlib import Path

import pytest

from meshpack import MeshpackError
from meshpack.readers.blend import executable
from meshpack.readers.blend.executable import find_blender_executable
from tests.support.platforms import IS_WINDOWS, skip_on_windows, skip_unless_windows

EXECUTABLE_NAME = "blender.exe" if IS_WINDOWS else "blender"


@pytest.fixture(autouse=True)
def _isolate_search_locations(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("PROGRAMFILES", str(tmp_path / "Program Files"))
    monkeypatch.setattr(executable, "_APPLICATION_DIRECTORIES", [tmp_path / "Applications"])


def create_executable(*path_components):
    path = Path(*path_components).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o755)
    return path


def assert_not_found(option_value):
    with pytest.raises(MeshpackError) as raised:
        find_blender_executable(option_value)
    (error,) = raised.value.faults
    assert error.code == "blender-not-found" and option_value in error.cause and "--blender" in error.remedy


@pytest.mark.parametrize("suffix", ["", "/", "/blender", f"/{EXECUTABLE_NAME}"])
@pytest.mark.parametrize("is_absolute", [False, True])
def test_option_accepts_directory_or_executable(tmp_path, suffix, is_absolute):
    expected = create_executable("Blender 4.5", EXECUTABLE_NAME)
    directory = tmp_path / "Blender 4.5" if is_absolute else "Blender 4.5"
    assert find_blender_executable(f"{directory}{suffix}") == expected


def test_option_accepts_application_bundle():
    expected = create_executable("Blender.app/Contents/MacOS/Blender")
    assert find_blender_executable("Blender.app") == expected


def test_option_accepts_versioned_name_on_path():
    expected = create_executable("bin", EXECUTABLE_NAME.replace("blender", "blender-4.5"))
    assert find_blender_executable("blender-4.5") == expected


def test_option_accepts_explicit_path_in_working_directory():
    expected = create_executable(EXECUTABLE_NAME)
    assert find_blender_executable("./blender") == expected


@skip_unless_windows("only Windows has executable file extensions")
@pytest.mark.parametrize(
    ("option_value", "name"), [("tools", "tools/blender.bat"), ("blender.exe", "blender.exe")]
)
def test_option_accepts_windows_file_extensions(option_value, name):
    expected = create_executable(name)
    assert find_blender_executable(option_value) == expected


def test_invalid_option_does_not_fall_back_to_defaults():
    create_executable("bin", EXECUTABLE_NAME)
    assert_not_found("missing")


@skip_on_windows("files have no execute permission")
def test_file_without_execute_permission_is_ignored():
    create_executable("bin/blender").chmod(0o644)
    assert_not_found("")


@pytest.mark.parametrize("option_value", ["", "blender"])
@pytest.mark.parametrize("path_prefix", ["", os.pathsep, f".{os.pathsep}"])
def test_working_directory_is_not_searched(monkeypatch, option_value, path_prefix):
    for name in ("blender", "blender.bat", "blender.cmd", "blender.exe"):
        create_executable(name)
    monkeypatch.setenv("PATH", path_prefix + os.environ["PATH"])
    assert_not_found(option_value)
    expected = create_executable("bin", EXECUTABLE_NAME)
    assert find_blender_executable(option_value) == expected


def test_newest_installation_is_used_unless_blender_is_on_path():
    installations = {
        version: create_executable("Program Files/Blender Foundation", f"Blender{version}", EXECUTABLE_NAME)
        for version in ("", " 4.5", " 5.2", " 5.10")
    }
    Path("Program Files/Blender Foundation/Blender 6.0").mkdir()  # Left by an uninstaller.
    assert find_blender_executable("") == installations[" 5.10"]
    expected = create_executable("bin", EXECUTABLE_NAME)
    assert find_blender_executable("") == expected


def test_macos_application_is_found(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    for name in ("Blender 4.2.app", "Blender 4.5.app", "Blender.app"):
        expected = create_executable("Applications", name, "Contents/MacOS/Blender")
        assert find_blender_executable("") == expected
