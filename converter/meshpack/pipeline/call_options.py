"""Validates the keyword options of a Python API call, and refuses those that the call would ignore."""

from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

from ..core.diagnostics import UsageError, suggest_choice
from ..core.options import MAX_TEXTURE_SIZE, OPTIONS_BY_NAME, TEXTURES, get_option_names, validate_option
from ..core.presets import PRESETS, create_options
from ..readers.registry import INPUT_FORMATS, get_input_format
from .config import Settings

_KEYWORD_OPTIONS = OPTIONS_BY_NAME | {option.name: option for option in (TEXTURES, MAX_TEXTURE_SIZE)}
_TEXTURE_NAMES = frozenset(_KEYWORD_OPTIONS.keys() - OPTIONS_BY_NAME.keys())
_JSON_NAMES = get_option_names("space", "vertices")
_PACK_NAMES = get_option_names("space", "vertices", "binary") - {"preset"}


def resolve_read_settings(function: str, path: Path, values: Mapping[str, object]) -> Settings:
    """`function` is 'load' or 'validate'. Only `load` checks that images are under the asset root."""
    input_format = get_input_format(path)
    names = input_format.option_names
    if function == "load" and input_format.uses_asset_root:
        names |= {"asset_root"}
    return _resolve_settings(f"{function}() of a {input_format.extension} file", values, names)


def resolve_pack_settings(values: Mapping[str, object]) -> Settings:
    return _resolve_settings("pack()", values, _PACK_NAMES)


def resolve_save_settings(values: Mapping[str, object], is_packed: bool, is_binary: bool) -> Settings:
    """`is_packed` describes the model, and `is_binary` the output."""
    names = _TEXTURE_NAMES if is_binary else frozenset()
    if not is_packed:
        names |= _PACK_NAMES if is_binary else _JSON_NAMES
    call = f"save() of a {'Packed' if is_packed else 'Scene'} as {'.mpk' if is_binary else 'JSON'}"
    return _resolve_settings(call, values, names)


def _resolve_settings(call: str, values: Mapping[str, object], used_names: Set[str]) -> Settings:
    """`used_names` are the options that `call` reads, apart from `strict` and `preset`."""
    normalized_values = {name: _normalize_value(name, value) for name, value in values.items()}
    texture_values = {name: value for name, value in normalized_values.items() if name in _TEXTURE_NAMES}
    options = create_options({name: normalized_values[name] for name in values if name in OPTIONS_BY_NAME})
    used_names = {*used_names, "strict"}
    if not used_names.isdisjoint(PRESETS[options.preset]):
        used_names |= {"preset"}
    for name, value in normalized_values.items():
        option = _KEYWORD_OPTIONS[name]
        if value == option.default:
            continue
        cause = f"{name}={values[name]!r} has no effect on {call}"
        if name not in used_names:
            raise UsageError(cause, _format_remedy(name), name, code="inapplicable-option")
        if option.prerequisite in used_names and not getattr(options, option.prerequisite):
            remedy = f"Pass {option.prerequisite}=True, or omit {name}"
            raise UsageError(cause, remedy, name, code="inapplicable-option")
    return Settings(options, **texture_values)


def _normalize_value(name: str, value: object) -> Any:
    if name not in _KEYWORD_OPTIONS:
        remedy = suggest_choice(name, _KEYWORD_OPTIONS)
        raise UsageError(f"unknown option '{name}'", remedy, name, code="unknown-option")
    option = _KEYWORD_OPTIONS[name]
    return value if value is option.default else validate_option(option, value)


def _format_remedy(name: str) -> str:
    """Name the calls that read the option."""
    if name in _TEXTURE_NAMES:
        return "Pass it to save() with an .mpk path"
    if name in _JSON_NAMES:
        return "Pass it to pack(), or to save() with a Scene"
    if name in _PACK_NAMES or name == "preset":
        return "Pass it to pack(), or to save() with a Scene and an .mpk path"
    extensions = [
        extension
        for extension, input_format in INPUT_FORMATS.items()
        if name in input_format.option_names or (name == "asset_root" and input_format.uses_asset_root)
    ]
    return f"Pass it to load(), which uses it for {', '.join(extensions)} files"
