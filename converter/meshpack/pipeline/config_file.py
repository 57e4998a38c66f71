"""Parses one meshpack.toml into rules."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..core.diagnostics import MeshpackError, UsageError, suggest_choice
from ..core.filesystem import read_file
from ..core.options import MAX_TEXTURE_SIZE, OPTIONS, RAW, SKIP, TEXTURES, Option, validate_option

OPTIONS_BY_KEY = {option.name: option for option in (*OPTIONS, RAW, TEXTURES, MAX_TEXTURE_SIZE, SKIP)}


@dataclass(frozen=True, eq=False)
class ConfigRule:
    """The top-level keys of a file, or one of its `[overrides."GLOB"]` tables."""

    file: Path
    values: Mapping[str, Any]
    pattern: re.Pattern[str] | None = None
    """Matches a normalized POSIX path relative to the file's directory. None matches every source."""


def read_config_rules(file: Path) -> tuple[ConfigRule, ...]:
    table = _parse_toml(file)
    overrides = table.pop("overrides", {})
    if not isinstance(overrides, dict) or not all(isinstance(value, dict) for value in overrides.values()):
        cause = "invalid overrides: expected tables whose keys are globs"
        remedy = 'Use table headers such as [overrides."props/*.obj"]'
        raise UsageError(cause, remedy, "overrides", file, code="invalid-overrides")
    rules = [ConfigRule(file, _validate_values(table, "", file))]
    for glob, override in overrides.items():
        values = _validate_values(override, f'overrides."{glob}".', file)
        rules.append(ConfigRule(file, values, _compile_glob(glob, file)))
    return tuple(rules)


def normalize_match_text(text: str) -> str:
    """Normalize a glob or a path. Editors write composed accents, but macOS file names can be decomposed."""
    return unicodedata.normalize("NFC", text.casefold())


def _parse_toml(file: Path) -> dict[str, Any]:
    import tomllib
    from json import detect_encoding

    data = read_file(file)
    try:
        return tomllib.loads(data.decode(detect_encoding(data)))
    except UnicodeDecodeError as error:
        line_number = data.count(b"\n", 0, error.start) + 1
        cause, remedy = "invalid UTF-8", "Save the file as UTF-8"
        raise UsageError(
            cause, remedy, f"line {line_number}", file, code="invalid-config-encoding"
        ) from error
    except (ValueError, RecursionError) as error:
        remedy = 'Use assignments such as target = "d3d" and optimize = false, and / in globs'
        raise UsageError(f"invalid TOML: {error}", remedy, file=file, code="invalid-toml") from error


def _validate_values(table: Mapping[str, Any], key_prefix: str, file: Path) -> dict[str, Any]:
    values = {}
    for key, value in table.items():
        try:
            option = _get_option(key)
            if option.name in values:
                cause = "duplicate key: '-' and '_' are equivalent"
                raise UsageError(cause, "Remove one of the two", code="duplicate-config-key")
            values[option.name] = validate_option(option, value)
        except MeshpackError as error:
            errors = (replace(cause, place=key_prefix + key, file=str(file)) for cause in error.faults)
            raise UsageError.from_diagnostics(errors) from error
    return values


def _get_option(key: str) -> Option:
    option = OPTIONS_BY_KEY.get(key.replace("-", "_"))
    if option is None:
        valid_keys = [name for name, candidate in OPTIONS_BY_KEY.items() if candidate.group != "blender"]
        remedy = suggest_choice(key, [*valid_keys, "overrides"])
        raise UsageError("unknown key", remedy, code="unknown-config-key")
    if option.group == "blender":
        cause = "not allowed in a configuration file, because a downloaded asset could execute code with it"
        raise UsageError(cause, f"Pass {option.flag} on the command line", code="unsafe-config-key")
    return option


def _compile_glob(glob: str, file: Path) -> re.Pattern[str]:
    """Use .gitignore syntax, but case-insensitive, with either path separator and without negation."""
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern  # Slow to import, and seldom needed.

    text = normalize_match_text(glob).replace("\\", "/").rstrip("/")
    segments = [segment for segment in text.split("/") if segment not in ("", ".")]
    # The prefix also keeps a leading '!' or '#' literal.
    normalized = ("/" if "/" in text else "**/") + "/".join(segments or ["**"])
    try:
        pattern = GitIgnoreSpecPattern(normalized).regex
    except (ValueError, re.error):
        pattern = None
    if pattern is None:
        remedy = "Check its bracket expressions; [[] matches a literal ["
        raise UsageError("invalid glob", remedy, f'overrides."{glob}"', file, code="invalid-glob")
    return pattern
