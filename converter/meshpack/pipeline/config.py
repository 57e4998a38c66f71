"""Option resolution for every command: flags override meshpack.toml, which overrides the defaults."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from ..core.diagnostics import UsageError
from ..core.options import MAX_TEXTURE_SIZE, RAW, SKIP, TEXTURES, Group, Options, validate_option
from ..core.presets import create_options
from ..core.project_files import CONFIG_FILE_NAME
from ..core.report import Report
from .asset_root import check_asset_root, find_default_asset_root, get_project_working_directory, resolve_path
from .config_file import OPTIONS_BY_KEY, ConfigRule, normalize_match_text, read_config_rules


@dataclass(frozen=True)
class Settings:
    """The resolved options of one source."""

    options: Options
    raw: bool = RAW.default
    textures: str = TEXTURES.default
    max_texture_size: int = MAX_TEXTURE_SIZE.default
    skip: bool = SKIP.default


class Configuration:
    """Resolves the settings of any number of sources, and reads every meshpack.toml once.

    All files in a source's directory and its ancestors apply; a nearer file overrides a farther one.
    """

    def __init__(
        self,
        flags: Mapping[str, Any],
        input_paths: Sequence[Path] = (),
        config_groups: Collection[Group] | None = None,
    ) -> None:
        """Unknown keys of `flags` are ignored. `config_groups` restricts which file keys apply."""
        self.files: list[str] = []
        """Every meshpack.toml path that was searched, whether or not it exists."""
        self._flags: dict[str, Any] = {
            name: validate_option(option, flags[name])
            for name, option in OPTIONS_BY_KEY.items()
            if name in flags
        }
        _check_flags(self._flags)
        self._input_directories = list(filter(os.path.isdir, input_paths))
        self._config_groups = config_groups
        self._rules_by_directory: dict[str, tuple[ConfigRule, ...]] = {}
        self._settings_cache: dict[tuple[str, tuple[ConfigRule, ...]], Settings] = {}

    @property
    def files_read(self) -> list[Path]:
        return [Path(file) for file in self.files if os.path.exists(file)]

    def resolve_settings(self, source: str | Path | None) -> Settings:
        """Without a `source`, the top-level keys that apply to the working directory are used."""
        path = os.path.abspath(source or os.curdir)
        directory = os.path.dirname(path) if source else path
        rules = tuple(
            rule
            for rule in self._load_rules(directory)
            if rule.pattern is None or (source and rule.pattern.search(_get_match_path(path, rule)))
        )
        if (directory, rules) not in self._settings_cache:
            source_directory = Path(source).parent if source else Path(directory)
            self._settings_cache[directory, rules] = self._merge_rules(rules, source_directory)
        return self._settings_cache[directory, rules]

    def has_flag(self, name: str) -> bool:
        return name in self._flags

    def _load_rules(self, directory: str) -> tuple[ConfigRule, ...]:
        """Return the rules of `directory` and its ancestors, in order of increasing precedence."""
        if directory not in self._rules_by_directory:
            parent, file = os.path.dirname(directory), os.path.join(directory, CONFIG_FILE_NAME)
            self.files.append(file)
            inherited_rules = self._load_rules(parent) if parent != directory else ()
            local_rules = read_config_rules(Path(file)) if os.path.lexists(file) else ()
            self._rules_by_directory[directory] = inherited_rules + local_rules
        return self._rules_by_directory[directory]

    def _merge_rules(self, rules: Sequence[ConfigRule], source_directory: Path) -> Settings:
        values = {
            name: value
            for rule in rules
            for name, value in rule.values.items()
            if self._config_groups is None or OPTIONS_BY_KEY[name].group in self._config_groups
        } | self._flags
        if not self._flags.get("asset_root"):
            values["asset_root"] = str(self._resolve_asset_root(rules, source_directory))
        file_values = {
            option.name: values.pop(option.name, option.default)
            for option in (RAW, TEXTURES, MAX_TEXTURE_SIZE, SKIP)
        }
        return Settings(create_options(values), **file_values)

    def _resolve_asset_root(self, rules: Sequence[ConfigRule], source_directory: Path) -> Path:
        """A file may belong to a downloaded asset, so it cannot grant more than would apply without it."""
        root = find_default_asset_root(source_directory, self._input_directories)
        for file, file_rules in groupby(rules, lambda rule: rule.file):
            values = [rule.values["asset_root"] for rule in file_rules if "asset_root" in rule.values]
            if not values:
                continue
            limit, root = root, resolve_path(file.parent / values[-1])
            working_directory = get_project_working_directory()
            if file == rules[0].file and working_directory and limit.is_relative_to(working_directory):
                limit = working_directory
            if not root.is_relative_to(limit):
                cause = f"'{root}' is outside '{limit}': a configuration file cannot widen the asset root"
                remedy = "Remove the key, and pass --asset-root on the command line"
                raise UsageError(cause, remedy, "asset_root", file, code="unsafe-config-key")
        return root


def resolve_settings(
    source: Path | None,
    flags: Mapping[str, Any],
    report: Report,
    config_groups: Collection[Group] | None = None,
) -> Settings:
    """Resolve the settings of a single-file job, and record the configuration files as its inputs."""
    configuration = Configuration(flags, config_groups=config_groups)
    settings = configuration.resolve_settings(source)
    report.inputs += configuration.files_read
    return settings


def check_settings(settings: Settings) -> None:
    """Raise for settings that are invalid for every source, so that a build reports them once."""
    if settings.textures != "COPY":
        from .texture_encoding import require_encoder

        require_encoder(settings.textures)
    if settings.options.layout:
        from ..model.layout import get_named_attributes, parse_layout

        names = get_named_attributes(settings.options.layout) or ()
        parse_layout(settings.options.layout, {name: 1 for name in names if name.startswith("_")})


def _check_flags(flags: Mapping[str, Any]) -> None:
    check_asset_root(flags.get("asset_root", ""))
    if flags.get("raw") and flags.get("animation"):
        cause = "--raw conflicts with --animation: raw buffers store no skeleton, clips or morph targets"
        raise UsageError(cause, "Omit --raw to write an .mpk file", code="raw-drops-animation")


def _get_match_path(absolute_path: str, rule: ConfigRule) -> str:
    relative_path = absolute_path.removeprefix(os.path.dirname(rule.file)).lstrip(os.sep)
    return normalize_match_text(relative_path).replace(os.sep, "/")
