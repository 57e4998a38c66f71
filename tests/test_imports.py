"""Startup time: a command imports only the modules that it uses."""

import subprocess
import sys

from tests.support.requirements import ROOT


def test_packing_valid_json_does_not_import_slow_modules(tmp_path):
    arguments = ["pack", str(ROOT / "tests/formats/v1/scene.json"), "-o", str(tmp_path / "a.mpk")]
    code = f"import sys, meshpack.cli; assert meshpack.cli.main({arguments!r}) == 0; print(*sys.modules)"
    imported_modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "numpy" in imported_modules and not {"jsonschema", "PIL", "jinja2", "multiprocessing"} & set(
        imported_modules
    )


def test_blender_can_be_started_before_numpy_is_imported():
    code = "import sys, meshpack.cli.export, meshpack.cli.pack, meshpack.readers.blend; print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "meshpack.protocol" in output.split() and "numpy" not in output.split()
