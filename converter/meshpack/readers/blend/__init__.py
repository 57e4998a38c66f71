"""The .blend reader. Only Blender can evaluate a .blend file, so the add-on reads it in a child process."""

from .reader import Blender, prestart_blender, read_blend

__all__ = ["Blender", "prestart_blender", "read_blend"]
