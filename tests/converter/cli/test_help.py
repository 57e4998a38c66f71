import importlib

import pytest

from meshpack.cli import COMMANDS, main
from meshpack.cli.flags import ArgumentParser, parse_arguments
from meshpack.core.options import Options


@pytest.mark.parametrize("command", COMMANDS)
def test_help_opens_with_valid_examples_and_lists_shared_options_last(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    _, examples, usage, *sections = capsys.readouterr().out.split("\n\n")
    title, *command_lines = examples.splitlines()
    assert title == "examples:" and command_lines and len(usage) < 120

    parser = ArgumentParser()
    importlib.import_module(f"meshpack.cli.{command}").add_arguments(parser)
    for line in command_lines:
        values = vars(parse_arguments(parser, line.split()[2:]))
        Options(**{name: value for name, value in values.items() if hasattr(Options, name)})
    if command == "pack":
        assert "--watch" in "".join(sections).partition("--view-layer")[0]


@pytest.mark.parametrize("arguments", [["--help"], ["pack", "--help"], ["pack"]])
def test_help_has_no_escaped_color_codes(arguments, monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    with pytest.raises(SystemExit):
        main(arguments)
    output = "".join(capsys.readouterr())
    assert "usage: meshpack" in output and "x1b" not in output
