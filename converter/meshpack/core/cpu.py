"""The number of processors that this process can use."""

import os


def get_cpu_count() -> int:
    """Unlike `os.cpu_count`, this respects the affinity mask of a container or of `taskset`."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
