"""Decide which sources to pack and which assets to remove. Planning changes no output."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from .. import __version__
from ..core.diagnostics import Diagnostic
from ..pipeline.config import Configuration, Settings
from ..readers.registry import BLEND, INPUT_FORMATS
from .discovery import SourceFile, find_sources, group_by_output, normalize_asset_key
from .hash_cache import FileHashCache, hash_text
from .json_detection import is_unrelated_json
from .manifest import BuildManifest
from .origins import SourceOrigins, is_deleted
from .precedence import get_rank, is_optional, split_superseded
from .result import has_transient_error

_NON_IMAGE_EXTENSIONS = (*INPUT_FORMATS, ".mtl")


@dataclass
class BuildSummary:
    packed_count: int = 0
    up_to_date_count: int = 0
    failed_paths: list[str] = field(default_factory=list)
    errors: list[Diagnostic] = field(default_factory=list)
    """Errors of the build itself. Those of a packed source go to the `ProgressListener`."""
    warnings: list[Diagnostic] = field(default_factory=list)
    unrelated_json_paths: list[str] = field(default_factory=list)
    superseded_paths: dict[str, str] = field(default_factory=dict)
    """For every interchange file that yields its output, the path of the source that has it."""
    removed_sources: list[str] = field(default_factory=list)
    """Deleted or skipped sources whose outputs were removed."""
    dependencies: list[str] = field(default_factory=list)
    """Every file and directory that the result depends on."""
    should_retry: bool = False
    """Whether a file was open in another program."""

    def add_errors(self, errors: Sequence[Diagnostic]) -> None:
        self.errors += errors
        for error in errors:
            self.add_result(error.file, [error])

    def add_result(self, path: str, errors: Sequence[Diagnostic]) -> None:
        if errors:
            self.failed_paths.append(path)
            self.should_retry |= has_transient_error(errors)
        else:
            self.packed_count += 1


class BuildState:
    """The persisted manifest, hash cache and source origins of one output directory."""

    def __init__(self, output_directory: Path) -> None:
        self.output_directory = output_directory
        self.hash_cache = FileHashCache(output_directory)
        self.manifest = BuildManifest(output_directory, self.hash_cache)
        self.origins = SourceOrigins(output_directory)
        self.origins.infer_missing_paths(self.manifest.records, self.hash_cache)

    @property
    def is_dirty(self) -> bool:
        return self.hash_cache.is_dirty or self.origins.is_dirty or self.manifest.needs_finalizing

    def save_caches(self) -> None:
        self.origins.save_changes()
        self.hash_cache.save_changes()


@dataclass(frozen=True)
class BuildPlan:
    stale_sources: dict[SourceFile, Settings]
    obsolete_assets: dict[str, str]
    """The absolute path of the former source, by asset key."""
    summary: BuildSummary


@cache
def hash_settings(settings: Settings) -> str:
    """Omit `strict` and `asset_root`, which can fail a job but never change its outputs."""
    options = replace(settings.options, strict=False, asset_root="")
    versions = __version__
    if options.lods or options.meshlets:
        from ..kernels.meshoptimizer import get_package_version

        versions += f" meshoptimizer {get_package_version()}"
    return hash_text(f"{versions} {replace(settings, options=options)}")


class BuildPlanner:
    def __init__(self, inputs: Sequence[Path], configuration: Configuration, state: BuildState) -> None:
        self._inputs, self._configuration, self._state = inputs, configuration, state
        self._records = state.manifest.records
        self._discovered = find_sources(inputs)
        self._summary = BuildSummary()
        self._real_paths: dict[str, str] = {}
        self._excluded_paths: set[str] = set()
        """The absolute paths of sources that are skipped, are superseded or are not mesh JSON."""

    def create_plan(self, force: bool) -> BuildPlan:
        summary, sources = self._summary, self._discovered.sources
        summary.dependencies += [*self._discovered.directories, *(source.path for source in sources)]
        search_errors = [*self._list_search_errors(), *self._list_empty_root_errors()]
        summary.add_errors(search_errors)
        self._report_unsupported_models()
        settings = {source: self._get_settings(source.path) for source in sources}
        up_to_date = {source for source in sources if self._is_up_to_date(source, settings[source])}
        included = [
            source
            for source in sources
            if self._filter_source(source, settings[source], source in up_to_date)
        ]
        recorded_keys = {normalize_asset_key(key): key for key in self._records}
        stale_sources = {}
        groups = list(map(self._drop_superseded, group_by_output(included)))
        for source, *colliding in groups:
            if colliding:
                self._report_collision([source, *colliding])
            elif source in up_to_date and not force:
                summary.up_to_date_count += 1
                self._update_origin(source)
            elif owner := self._find_other_owner(source, recorded_keys):
                if is_optional(source):
                    summary.superseded_paths[source.path] = owner
                else:
                    self._report_collision([source], owner)
            else:
                stale_sources[source] = settings[source]
        included = [source for source in included if source.absolute_path not in self._excluded_paths]
        obsolete_assets = {} if search_errors else self._find_obsolete_assets(included)
        return BuildPlan(stale_sources, obsolete_assets, summary)

    def _get_settings(self, path: str) -> Settings:
        return self._configuration.resolve_settings(path)

    def _list_search_errors(self) -> list[Diagnostic]:
        return [error for error in self._discovered.errors if not self._get_settings(error.file).skip]

    def _list_empty_root_errors(self) -> list[Diagnostic]:
        """An unmounted volume leaves an empty directory, which must not count as deleted sources."""
        errors = []
        for path, absolute_path in self._discovered.empty_roots.items():
            origins = (self._state.origins.get_path(key) or "" for key in self._records)
            had_sources = any(origin.startswith(os.path.join(absolute_path, "")) for origin in origins)
            if had_sources or not self._discovered.sources:
                cause = "the input directory is empty, so the outputs of its sources were not removed"
                remedy = "Mount or restore it. To remove the outputs, create any file in it and build again"
                errors.append(Diagnostic(cause, remedy, file=path, code="empty-input-directory"))
        return errors

    def _report_unsupported_models(self) -> None:
        for diagnostic in self._discovered.unsupported_models:
            settings = self._get_settings(diagnostic.file)
            if settings.skip:
                continue
            if settings.options.strict:
                self._summary.add_errors([diagnostic])
            else:
                self._summary.warnings.append(diagnostic)

    def _is_up_to_date(self, source: SourceFile, settings: Settings) -> bool:
        record = self._records.get(source.asset_key)
        if not record or record.source_name != source.name or record.settings_hash != hash_settings(settings):
            return False
        inputs = {
            os.path.join(source.directory, name): digest for name, digest in record.input_digests.items()
        }
        self._summary.dependencies += inputs
        if (settings.options.strict and record.warning_count) or self._has_image_outside_root(
            source, inputs, settings
        ):
            return False  # Packing it again reports the error.
        hash_cache, manifest = self._state.hash_cache, self._state.manifest
        return all(hash_cache.get_digest(path) == digest for path, digest in inputs.items()) and all(
            manifest.get_output_digest(name) == digest for name, digest in record.output_digests.items()
        )

    def _has_image_outside_root(
        self, source: SourceFile, input_digests: dict[str, str], settings: Settings
    ) -> bool:
        """`asset_root` may have changed to a subdirectory since the asset was packed."""
        images = [
            path
            for path, digest in input_digests.items()
            if digest and not path.lower().endswith(_NON_IMAGE_EXTENSIONS)
        ]
        if not images or source.name.lower().endswith(BLEND.extension):
            return False
        root_prefix = os.path.join(self._resolve_path(settings.options.asset_root), "")
        return not all(self._resolve_path(path).startswith(root_prefix) for path in images)

    def _resolve_path(self, path: str) -> str:
        if path not in self._real_paths:
            self._real_paths[path] = os.path.normcase(os.path.realpath(path))
        return self._real_paths[path]

    def _filter_source(self, source: SourceFile, settings: Settings, is_up_to_date: bool) -> bool:
        """Return whether `source` belongs to the build, and record it as excluded otherwise."""
        if source.is_explicit:
            return True
        if not settings.skip:
            if is_up_to_date or not source.name.lower().endswith(".json"):
                return True
            record = self._records.get(source.asset_key)
            was_packed = record is not None and record.source_name == source.name
            if not is_unrelated_json(Path(source.path), was_mesh_json=was_packed):
                return True
            self._summary.unrelated_json_paths.append(source.path)
        self._excluded_paths.add(source.absolute_path)
        return False

    def _drop_superseded(self, sources: list[SourceFile]) -> list[SourceFile]:
        if len(sources) == 1:
            return sources
        claiming, superseded = split_superseded(sources)
        for source in superseded:
            self._summary.superseded_paths[source.path] = claiming[0].path
            self._excluded_paths.add(source.absolute_path)
        return claiming

    def _update_origin(self, source: SourceFile) -> None:
        """Record the new path of a moved source. An identical copy does not become the output's owner."""
        origin = self._state.origins.get_path(source.asset_key)
        if origin != source.absolute_path and (origin is None or is_deleted(origin)):
            self._state.origins.set_path(source.asset_key, source.absolute_path)

    def _find_other_owner(self, source: SourceFile, recorded_keys: dict[str, str]) -> str | None:
        """Return the path of a different source whose output `source` would replace."""
        key = recorded_keys.get(normalize_asset_key(source.asset_key))
        if key is None or not self._state.manifest.has_outputs(key):
            return None
        owner = self._state.origins.get_path(key)
        if (
            owner is None
            or owner == source.absolute_path
            or owner in self._excluded_paths
            or is_deleted(owner)
            or get_rank(owner) > get_rank(source.name)
        ):
            return None
        is_same_file = (
            os.path.exists(owner) and os.path.exists(source.path) and os.path.samefile(owner, source.path)
        )
        return None if is_same_file else owner

    def _report_collision(self, sources: list[SourceFile], owner: str | None = None) -> None:
        paths = " and ".join(source.path for source in sources)
        if owner:
            cause = f"{paths} would replace the output of {owner}"
            remedy = "Rename one source, build into another directory, or delete that output"
        else:
            cause = f"{paths} map to the same output"
            remedy = "Rename one source, or set skip = true for it in meshpack.toml"
        output = str(self._state.output_directory / sources[0].asset_key)
        self._summary.errors.append(Diagnostic(cause, remedy, file=output, code="output-collision"))
        self._summary.failed_paths += (source.path for source in sources)

    def _find_obsolete_assets(self, included: list[SourceFile]) -> dict[str, str]:
        """Other builds may share the output directory, so only assets from these inputs are candidates."""
        roots = [os.path.realpath(path) for path in self._inputs if os.path.isdir(path)]
        obsolete_assets = {}
        for key in sorted(self._records.keys() - {source.asset_key for source in included}):
            origin, name = self._state.origins.get_path(key), self._records[key].source_name
            if origin and any(origin == os.path.normpath(os.path.join(root, name)) for root in roots):
                obsolete_assets[key] = origin
        return obsolete_assets
