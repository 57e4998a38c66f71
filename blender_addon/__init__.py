"""The Blender add-on: File > Export, a collection exporter, two panels, and `blender -c meshpack`."""

import atexit
from contextlib import ExitStack

import bpy

from .headless import command
from .ui import material_panel, object_panel, operator

_unregister_callbacks = ExitStack()


def register() -> None:
    """Register the add-on. Both this function and `unregister` are idempotent."""
    unregister()
    for module in (material_panel, object_panel, operator):
        module.register()
        _unregister_callbacks.callback(module.unregister)
    handle = bpy.utils.register_cli_command("meshpack", command.run_command)
    _unregister_callbacks.callback(bpy.utils.unregister_cli_command, handle)
    if not bpy.app.binary_path:  # The bpy 4 module crashes or hangs at exit if anything is still registered.
        atexit.register(unregister)


def unregister() -> None:
    _unregister_callbacks.close()
    atexit.unregister(unregister)
