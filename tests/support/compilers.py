"""Building and running C, C++ and shader programs."""

import os
import subprocess
from pathlib import Path

from tests.support import requirements

WARNINGS = ("-Wall", "-Wextra", "-Wpedantic", "-Werror")
SANITIZERS = ("-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")


def run_program(program, *arguments, status=0, **run_options):
    """Run `program` and assert that it exits with `status`. A `str` is resolved on PATH, a `Path` is not."""
    executable = requirements.require_tool(program) if isinstance(program, str) else program
    result = subprocess.run(
        [executable, *map(str, arguments)], capture_output=True, timeout=600, **run_options
    )
    assert result.returncode == status, (result.stdout + result.stderr).decode(errors="replace")[-4000:]
    return result


def check_syntax(compiler, source, *flags, status=0):
    """Compile the string `source` with warnings as errors, and return the compiler's stderr."""
    language = "c++" if compiler.endswith("++") else "c"
    arguments = "-fsyntax-only", *WARNINGS, *flags, "-x", language, "-"
    return run_program(compiler, *arguments, input=source.encode(), status=status).stderr.decode()


def require_meshoptimizer():
    """Return the installation prefix of meshoptimizer, which `MESHPACK_TEST_MESHOPTIMIZER` sets."""
    requirements.skip_if_excluded("tools")
    prefix = Path(os.environ.get("MESHPACK_TEST_MESHOPTIMIZER", "/usr/local"))
    requirements.require_path(prefix / "lib/libmeshoptimizer.so")
    return prefix


def get_meshoptimizer_flags():
    """Return flags that compile and link with meshoptimizer."""
    prefix = require_meshoptimizer()
    return "-isystem", prefix / "include", f"-Wl,{prefix}/lib/libmeshoptimizer.so,-rpath,{prefix}/lib"
