"""Rebuild whenever a dependency changes."""

import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import watchfiles

from ..core.filesystem import translate_os_errors
from .discovery import DiscoveryResult, find_sources
from .file_signature import FileSignature, get_file_signature
from .result import BuildResult

_POLL_INTERVAL_MS = 300
_MIN_RETRY_DELAY_SECONDS, _MAX_RETRY_DELAY_SECONDS = 1, 8


def watch_inputs(inputs: Sequence[Path], run_build: Callable[[], BuildResult]) -> None:
    """Call `run_build` now and after every change, until interrupted.

    File system events cover the input directories. Other dependencies can be anywhere, including in
    directories that do not exist yet, so their signatures are polled.
    """
    directories = [os.path.realpath(path) for path in inputs if path.is_dir()]
    discovered = DiscoveryResult()
    signatures: dict[str, FileSignature | None] = {}
    is_stale, is_watch_lost = True, False
    retry_time, retry_delay = math.inf, _MIN_RETRY_DELAY_SECONDS
    remedy = "Check its permissions, and the system's limit on watched directories"
    with translate_os_errors(inputs[0], "watch", remedy):
        # The first batch arrives after the watch is established, so no change is missed.
        for events in _watch_events(inputs, directories):
            # A directory that is deleted and recreated, as by a branch switch, sends no further events.
            is_watch_lost |= any((watchfiles.Change.deleted, path) in events for path in directories)
            is_stale = is_stale or time.monotonic() >= retry_time or _has_changed(signatures)
            if is_stale or ((events or is_watch_lost) and _has_other_files(discovered, find_sources(inputs))):
                discovered, start_time_ns = find_sources(inputs), time.time_ns()
                result = run_build()
                paths = {*result.dependencies, *(source.path for source in discovered.sources)}
                # Events cover these, and a build that writes into one would trigger itself.
                paths.difference_update(discovered.directories)
                signatures = {path: get_file_signature(path) for path in paths}
                is_stale = any(
                    signature.is_modified_since(start_time_ns)
                    for signature in filter(None, signatures.values())
                )
                if result.should_retry:
                    retry_time = time.monotonic() + retry_delay
                    retry_delay = min(2 * retry_delay, _MAX_RETRY_DELAY_SECONDS)
                else:
                    retry_time, retry_delay = math.inf, _MIN_RETRY_DELAY_SECONDS


def _watch_events(
    inputs: Sequence[Path], directories: list[str]
) -> Iterator[set[tuple[watchfiles.Change, str]]]:
    """Yield batches of events, and an empty batch after every poll interval without any."""
    return watchfiles.watch(
        *(directories or {path.parent for path in inputs}),
        recursive=bool(directories),
        watch_filter=None,
        rust_timeout=_POLL_INTERVAL_MS,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )


def _has_changed(signatures: dict[str, FileSignature | None]) -> bool:
    return any(get_file_signature(path) != signature for path, signature in signatures.items())


def _has_other_files(previous: DiscoveryResult, current: DiscoveryResult) -> bool:
    """Ignore new directories: a build creates some, if the output directory is inside an input."""
    return replace(previous, directories=[]) != replace(current, directories=[])
