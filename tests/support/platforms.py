"""Markers for platform-specific tests. A skipped test reports `reason`."""

import sys

import pytest

IS_WINDOWS = sys.platform == "win32"


def skip_on_windows(reason):
    return pytest.mark.skipif(IS_WINDOWS, reason=f"not applicable on Windows: {reason}")


def skip_unless_windows(reason):
    return pytest.mark.skipif(not IS_WINDOWS, reason=f"requires Windows: {reason}")


requires_symlinks = skip_on_windows(
    "creating a symbolic link needs a privilege, and Wine 8 does not implement it"
)
