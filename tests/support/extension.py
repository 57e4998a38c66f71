"""Building the extension zip, and running Blender with isolated user resources."""

import os
import subprocess
from zlib import crc32

from filelock import FileLock

from meshpack import extension

from . import requirements


def get_wheel_directory(config):
    """Return the directory of the bundled wheels in pytest's cache, downloading them on first use."""
    cache_key = repr((extension.WHEEL_REQUIREMENTS, extension.PYTHON_VERSIONS, extension.PLATFORM_TAGS))
    wheel_directory = config.cache.mkdir("wheels") / f"{crc32(cache_key.encode()):08x}"
    with FileLock(wheel_directory.with_suffix(".lock")):  # pytest-xdist workers share the cache.
        if not wheel_directory.exists():
            staging_directory = wheel_directory.with_suffix(".partial")
            staging_directory.mkdir(exist_ok=True)
            for name, data in extension.download_wheels().items():
                (staging_directory / name).write_bytes(data)
            staging_directory.rename(wheel_directory)
    return wheel_directory


def write_extension_zip(config, output_directory):
    wheels = {path.name: path.read_bytes() for path in get_wheel_directory(config).glob("*.whl")}
    zip_path = output_directory / extension.ZIP_NAME
    zip_path.write_bytes(extension.build_extension_zip(wheels))
    return zip_path


def require_blender():
    return requirements.require_tool(os.environ.get("MESHPACK_TEST_BLENDER", "blender"))


def run_isolated(command, user_directory, status=0):
    """Run Blender, or a Python with bpy, with its preferences and extensions in `user_directory`."""
    user_directory.mkdir(exist_ok=True)
    result = subprocess.run(
        list(map(str, command)),
        cwd=user_directory,
        env=os.environ | {"BLENDER_USER_RESOURCES": str(user_directory)},
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    assert "Traceback" not in result.stderr, result.stderr
    assert result.returncode == status, result.stdout + result.stderr
    return result
