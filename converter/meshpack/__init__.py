"""Converts Blender meshes to vertex buffers, index buffers and draw tables."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api import (
        LoadOptions,
        MeshpackError,
        Options,
        Packed,
        PackOptions,
        Report,
        SaveOptions,
        Scene,
        load,
        pack,
        save,
        validate,
    )

__version__ = "0.2.1"
__all__ = [
    "LoadOptions", "MeshpackError", "Options", "PackOptions", "Packed", "Report", "SaveOptions", "Scene",
    "load", "pack", "save", "validate",
]  # fmt: skip


def __getattr__(name: str) -> object:
    # Imported on first use, so that a command loads only the modules that it needs.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import api

    return getattr(api, name)
