"""Locates the data directories that are distributed with the package."""

from pathlib import Path
from typing import Literal

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]


def get_resource_directory(name: Literal["blender_addon", "schemas"]) -> Path:
    """The directory is inside the package in a wheel, and at the repository root in a checkout."""
    packaged_path = PACKAGE_DIRECTORY / name
    return packaged_path if packaged_path.is_dir() else PACKAGE_DIRECTORY.parents[1] / name
