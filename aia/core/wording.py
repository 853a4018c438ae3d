"""Messages that name options and commands, which the shell and Python spell differently.

A template puts each option or command in braces, and `{}` takes a value, as in `str.format`. An option's value is
written in the template or passed by keyword. A switch needs the keyword value True, except in its --no- form.

>>> template = "For {}, use {--spend 40%}, {--strict} or {aia calibrate --budget}."
>>> said = message(template, "TSH", strict=True, budget=2)
>>> print(said)
For TSH, use --spend 40%, --strict or aia calibrate --budget 2.
>>> print(for_python(said))
For TSH, use spend="40%", strict=True or model.calibrate(budget=2).

A message keeps its options through `+`, `joined` and another template, but not through an f-string or `str.join`.
"""

import json
import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from string import Formatter
from typing import Any, LiteralString

from aia.core.quoting import brief

_METHODS = {"ask": "start", "eval": "evaluate"} | {
    name: name for name in ("calibrate", "explain", "next", "predict")
}


@dataclass(frozen=True)
class Mention:
    """An option or a command in a message, spelled both for the command line and for Python."""

    shell: str
    python: str
    # The options that it names, by their Python names, each with its value or None.
    options: dict[str, Any] = field(default_factory=dict)


class Message(str):
    """A string that reads as on the command line, but remembers its options and commands for `for_python`."""

    parts: tuple[str | Mention, ...]

    def __new__(cls, *parts: str | Mention) -> "Message":
        flat = [own for part in parts for own in (part.parts if isinstance(part, Message) else [part])]
        whole = super().__new__(cls, "".join(own if isinstance(own, str) else own.shell for own in flat))
        whole.parts = tuple(flat)
        return whole

    def __add__(self, other: str) -> "Message":
        return Message(self, other)

    def __radd__(self, other: str) -> "Message":
        return Message(other, self)


def message(template: LiteralString, /, *values: object, **options: object) -> str:
    """Fills in a template. Users' text goes in as a value, so nothing in it is taken for an option."""
    parts, unused = [], iter(values)
    for text, named, style, _ in Formatter().parse(template):
        parts.append(text)
        if named:
            parts.append(_command(named, options) if named.startswith("aia ") else _option(named, options))
        elif named is not None:
            value = next(unused)
            parts.append(value if isinstance(value, Message) else format(value, style or ""))
    return Message(*parts)


def option(name: str, value: object = None) -> str:
    """Returns a message that mentions one option, given its Python name. A switch has the value True or False."""
    if value is None:
        shell, python = flag(name), ""
    elif isinstance(value, bool):
        shell, python = flag(name if value else f"no_{name}"), str(value)
    else:
        text = f"{value:g}" if isinstance(value, float) else brief(str(value), 200)
        shell = f"{flag(name)} {_quoted(text)}"
        is_number = not isinstance(value, str) and not text.endswith("%")
        python = text if is_number else json.dumps(text, ensure_ascii=False)
    return Message(Mention(shell, f"{name}={python}", {name: value}))


def either(shell: str, python: str) -> str:
    """Returns a message with one text for the command line and another for Python."""
    return Message(Mention(shell, python))


def joined(separator: str, messages: Iterable[str]) -> str:
    """Joins messages as `str.join` does, but preserves their mentions of options and commands."""
    return Message(*[part for own in messages for part in (separator, own)][1:])


def for_python(text: str, **keywords: str) -> str:
    """Returns the message with its options and commands in Python's spelling. `keywords` renames options."""

    def spelled(mention: Mention) -> str:
        name, equals, value = mention.python.partition("=")
        return keywords.get(name, name) + equals + value

    return "".join(part if isinstance(part, str) else spelled(part) for part in Message(text).parts)


def renamed(text: str, names: Mapping[str, str]) -> str:
    """Returns the message with other options in place of some. Both are given by their Python names.

    >>> print(renamed(message("Check {--model a} and {--seed}."), {"model": "cheap_model"}))
    Check --cheap-model a and --seed.
    """

    def replaced(part: str | Mention) -> str | Mention:
        if isinstance(part, Mention) and len(part.options) == 1:
            [(name, value)] = part.options.items()
            return option(names[name], value) if name in names else part
        return part

    return Message(*map(replaced, Message(text).parts))


def options_of(text: str) -> dict[str, Any]:
    """Gives the options that a message names, by their Python names."""
    mentions = (part for part in Message(text).parts if isinstance(part, Mention))
    return {name: value for mention in mentions for name, value in mention.options.items()}


def flag(name: str) -> str:
    """Returns the command-line flag for an option's Python name."""
    return "--lambda" if name == "lam" else "--" + name.rstrip("_").replace("_", "-")


def _quoted(text: str) -> str:
    """Quotes a value for the shell. A lone comma or full stop is quoted too, or it would read as punctuation."""
    if text == "'":
        return f'"{text}"'
    return f"'{text}'" if text in (",", ".") else shlex.quote(text)


def _option(written: str, values: dict[str, object]) -> str:
    name, *stated = shlex.split(written.removeprefix("--"))
    name = {"lambda": "lam", "from": "from_"}.get(name, name.replace("-", "_"))
    if name.startswith("no_") and name not in values:
        return option(name.removeprefix("no_"), False)
    with suppress(IndexError, ValueError):
        return option(name, float(stated[0]))
    return option(name, stated[0] if stated else values.get(name))


def _command(written: str, values: dict[str, object]) -> str:
    words, *written_options = written.split(" --")
    _, name, *placeholders = words.split()
    options = [_option(own, values) for own in written_options]
    function = f"model.{_METHODS[name]}" if name in _METHODS else f"aia.{name}"
    arguments = ", ".join([*placeholders, *map(for_python, options)])
    python = f"{function}({arguments})" if arguments else function
    return Message(Mention(" ".join([words, *options]), python, options_of(joined("", options))))
