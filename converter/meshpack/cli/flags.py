"""Command-line flags for the options, shared by the CLI and by Blender's command line."""

import argparse
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from ..core.formatting import escape_control_characters
from ..core.options import OPTIONS, OPTIONS_BY_NAME, PER_OBJECT, Group, Option
from .console import EXIT_FAILURE, StdoutError, print_status, write_result

_GROUP_TITLES: dict[Group, str] = {
    "scene": "Blender scene",
    "space": "axes and units",
    "vertices": "vertex layout",
    "binary": "binary output",
    "diagnostics": "diagnostics",
    "assets": "referenced images",
    "blender": "Blender process",
}


class ArgumentParser(argparse.ArgumentParser):
    """Prints help and errors through `console`. Its help has examples, and lists the shared options last."""

    examples: Sequence[str] = ()
    """Command lines, without the program name."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.color = False  # Since Python 3.14, help has color codes, which `console` would escape.

    def format_usage(self) -> str:
        """Name only the required arguments: the shared options would fill the screen."""
        formatter = self._get_formatter()
        required_actions = [
            action for action in self._actions if action.required or not action.option_strings
        ]
        formatter.add_usage(None, required_actions, [])
        return f"{formatter.format_help().rstrip()} [options]\n"

    def format_help(self) -> str:
        formatter = self._get_formatter()
        for group in sorted(self._action_groups, key=lambda group: group.title in _GROUP_TITLES.values()):
            formatter.start_section(group.title)
            formatter.add_arguments(group._group_actions)
            formatter.end_section()
        formatter.add_text(self.epilog)
        examples = "".join(f"  {self.prog} {example}\n" for example in self.examples)
        sections = f"{self.description}\n", examples and f"examples:\n{examples}", self.format_usage()
        return "\n".join(filter(None, [*sections, formatter.format_help()]))

    def error(self, message: str) -> NoReturn:
        super().error(escape_control_characters(message))

    def _print_message(self, message: str, file: object = None) -> None:
        if file is sys.stdout:
            write_result(message)
        else:
            for line in message.splitlines():
                print_status(line)


def add_options(parser: argparse.ArgumentParser, *groups: Group) -> None:
    """Add the flags of `groups`, or of all groups. An omitted flag is absent from the parsed namespace."""
    for group in groups or _GROUP_TITLES:
        section = parser.add_argument_group(_GROUP_TITLES[group], argument_default=argparse.SUPPRESS)
        for option in OPTIONS:
            if option.group == group:
                add_option(section, option)


def add_option(section: argparse._ActionsContainer, option: Option) -> None:
    help_text = _format_help(option)
    if option.kind is bool:
        section.add_argument(option.flag, action=argparse.BooleanOptionalAction, help=help_text)
    elif option.choices:
        section.add_argument(option.flag, metavar="|".join(option.choices).lower(), help=help_text)
    else:
        value_type: Callable[[str], object] = _parse_number if option.allows_off else option.kind
        section.add_argument(option.flag, type=value_type, metavar=option.metavar, help=help_text)


def _format_help(option: Option) -> str:
    if option.kind is bool:
        value = "on" if option.default else "off"
    else:
        value = "" if option.default is None else str(option.default).lower()
    default = ", ".join(filter(None, (value, option.default_meaning)))
    return f"{option.help} (default: {default})" if default else option.help


def add_clips_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--clips", type=Path, metavar="FILE", help="Use the clips of this file instead, bound by name"
    )


def add_lod_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--lod",
        type=int,
        choices=OPTIONS_BY_NAME["lods"].value_range,
        default=0,
        metavar="N",
        help="The level of detail; a mesh with fewer levels uses its last (default: 0, the full mesh)",
    )


def _parse_number(text: str) -> float | str:
    """Return other text unchanged, for `validate_option` to accept or reject."""
    try:
        return float(text)
    except ValueError:
        return text


def add_export_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT", help="The output file: .json or .mpk"
    )
    parser.add_argument(PER_OBJECT.flag, action="store_true", help=PER_OBJECT.help)


def get_option_values(args: argparse.Namespace) -> dict[str, Any]:
    """Return the `Options` fields that were passed as flags."""
    return {option.name: getattr(args, option.name) for option in OPTIONS if hasattr(args, option.name)}


def parse_arguments(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> argparse.Namespace:
    """Like `parse_args`, but accepts `--forward -z`, where argparse would parse the axis as a flag."""
    joined_arguments: list[str] = []
    for argument in arguments:
        if joined_arguments and joined_arguments[-1].startswith("--") and re.fullmatch("-[xyzXYZ]", argument):
            joined_arguments[-1] += f"={argument}"
        else:
            joined_arguments.append(argument)
    try:
        return parser.parse_args(joined_arguments)
    except StdoutError:
        sys.exit(EXIT_FAILURE)
