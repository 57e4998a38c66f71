import subprocess
import sys

from tests.support import requirements


def test_every_suite_imports_and_lists_its_cases():
    requirements.skip_if_excluded("tools")
    command = [sys.executable, "-m", "benchmarks", "--list"]
    result = subprocess.run(command, cwd=requirements.ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert {line.partition(":")[0] for line in result.stdout.splitlines()} >= {"export", "pack", "size"}
