"""Export from a Blender in which the extension is not installed:

blender --background scene.blend --python background.py -- -o scene.json [options]
"""

import os
import sys
import traceback
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import bpy

ADDON_DIRECTORY = Path(__file__).resolve().parent
PACKAGE_SEARCH_PATHS = (
    ADDON_DIRECTORY / "meshpack",  # In the extension.
    ADDON_DIRECTORY.parent / "converter" / "meshpack",  # In a checkout.
    ADDON_DIRECTORY.parent,  # In the wheel.
)


def load_package(name: str, directory: Path) -> None:
    """Import `directory` without changing `sys.path`: sibling packages may be built for another Python."""
    spec = spec_from_file_location(name, directory / "__init__.py")
    assert spec and spec.loader
    sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


def main() -> int:
    if bpy.app.version < (4, 2):
        sys.exit(f"error: meshpack requires Blender 4.2 or later, found {bpy.app.version_string}")
    load_package("meshpack", next(path for path in PACKAGE_SEARCH_PATHS if (path / "core").is_dir()))
    load_package("meshpack_addon", ADDON_DIRECTORY)
    if not hasattr(bpy.types, "EXPORT_SCENE_OT_meshpack"):  # An installed extension registers it.
        import_module("meshpack_addon").register()
    arguments = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    return int(import_module("meshpack_addon.headless.command").run_script(arguments))


if __name__ == "__main__":
    try:
        exit_status = main()
    except Exception:  # noqa: BLE001 (Blender exits with status 0 after an uncaught exception)
        traceback.print_exc()
        os._exit(1)  # Skip Blender's shutdown output, so that the traceback ends the log.
    if exit_status:
        sys.exit(exit_status)
