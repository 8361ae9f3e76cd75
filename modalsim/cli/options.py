"""Options that no command can list, since each environment has its own."""

import ast
from typing import Annotated, Any

import typer

from modalsim.errors import InputError

EXTRA = {"allow_extra_args": True, "ignore_unknown_options": True}
"""The `context_settings` of a command that takes such options."""

EnvironmentName = Annotated[
    str, typer.Argument(help="A registered name, farm.py:Farm, package.module:Farm or farm.toml.")
]
_WORDS = {"true": True, "false": False, "none": None}


def keywords(args: list[str]) -> dict[str, Any]:
    """`--t-val 1.4 --pairing=same --shuffled` as Python keywords. One with no value is true."""
    found: dict[str, Any] = {}
    waiting = None
    for arg in args:
        if arg.startswith("--"):
            option, equals, text = arg[2:].partition("=")
            name = option.replace("-", "_")
            if name in found:
                raise InputError(f"Give each option once; got --{option} twice.")
            found[name], waiting = (_value(text), None) if equals else (True, name)
        elif waiting:
            found[waiting], waiting = _value(arg), None
        else:
            raise InputError(f"Options are written as --name value; got {arg!r} alone.")
    return found


def _value(text: str) -> Any:
    """A number, or a list or dict as Python writes them; anything else stays text."""
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return _WORDS.get(text.lower(), text)
    return value if isinstance(value, int | float | list | dict | None) else text
