"""How an option is declared: as a key of a TypedDict, annotated with an `Option`.

Type checkers and editors read the TypedDict. The command line, `help()` and the checks read the annotation.
"""

import inspect
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, wraps
from numbers import Integral
from typing import Any, ParamSpec, TypeVar, cast, get_args

from aia.core.errors import UsageError, nearest
from aia.core.wording import flag, option

Options = TypeVar("Options", bound=Mapping[str, Any])
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
# A column is given by its name or its number.
Column = str | int | None
Columns = str | int | Sequence[str | int] | None


@dataclass(frozen=True)
class Option:
    """An option's help, its default and the values that it accepts."""

    help: str
    metavar: str | None = None
    default: Any = None
    # Said in place of the default, where the data and the other options decide it.
    usually: str | None = None
    choices: tuple[str, ...] = ()
    # For a whole number.
    at_least: int | None = None
    repeatable: bool = False
    may_be_empty: bool = False

    @property
    def description(self) -> str:
        default = self.usually or (None if self.default is False else self.default)
        return self.help if default is None else f"{self.help}  [default: {default}]"


class _UnknownOption(UsageError, TypeError):
    """The error for an unknown keyword argument. It is also a TypeError, which Python itself would raise."""


@cache
def declared(kind: type) -> dict[str, tuple[Any, Option]]:
    """Returns the type and the `Option` of each key of the TypedDict `kind`."""
    return {name: get_args(annotation) for name, annotation in kind.__annotations__.items()}


def checked(kind: type[Options], given: Mapping[str, Any]) -> Options:
    """Validates the given options and returns all the options of `kind`, with defaults for those without a value."""
    known = declared(kind)
    for name in given.keys() - known.keys():
        raise _unknown(name, known)
    values = {name: option.default for name, (_, option) in known.items()}
    for name, value in given.items():
        is_empty = known[name][1].repeatable and isinstance(value, list | tuple) and not value
        if value is not None and not is_empty:
            _check(name, value, known[name][1])
            values[name] = value
    return cast(Options, values)


def with_named_options(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Decorates a function that takes `**options: Unpack[Kind]`, to validate its options and list them in `help()`."""
    signature = inspect.signature(function)
    *leading, rest = signature.parameters.values()
    [kind] = get_args(rest.annotation)
    leading_names = {parameter.name for parameter in leading}
    keywords = leading_names | declared(kind).keys()

    @wraps(function)
    def call(*arguments: Any, **given: Any) -> Result:
        for name in given.keys() - keywords:
            raise _unknown(name, keywords)
        by_name = {name: given.pop(name) for name in leading_names & given.keys()}
        return function(*arguments, **by_name, **checked(kind, given))

    named, lines = [], []
    for name, (annotation, declaration) in declared(kind).items():
        keyword = inspect.Parameter.KEYWORD_ONLY
        named.append(inspect.Parameter(name, keyword, default=declaration.default, annotation=annotation))
        choices = f"One of: {', '.join(declaration.choices)}. " if declaration.choices else ""
        lines += textwrap.wrap(f"{name}: {choices}{declaration.description}", 100, subsequent_indent="    ")
    vars(call)["__signature__"] = signature.replace(parameters=[*leading, *named])
    call.__doc__ = "\n".join([inspect.getdoc(function) or "", "", *lines])
    return call


def among(options: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Returns the options in `names` that have a value other than None."""
    return {name: options[name] for name in names if options.get(name) is not None}


def listed(given: Any) -> list[Any]:
    """Returns a repeatable option's value as a list, whether it was given as None, one value or several."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(given)
    return [] if given is None else [given]


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    if value not in tuple(choices):
        raise UsageError.of(
            '{} cannot be "{}" here. Choose from: {}.', option(name), value, ", ".join(choices)
        )


def _unknown(name: str, known: Iterable[str]) -> UsageError:
    """Returns the error for an unknown option, which suggests the Python name of the closest known option."""
    spellings = {spelling: own for own in sorted(known) for spelling in (flag(own)[2:], own) if own != "self"}
    meant = spellings[nearest(name, spellings) or ""]
    return _UnknownOption(f'There is no option "{name}". The nearest is "{meant}".')


def _check(name: str, value: object, declaration: Option) -> None:
    if declaration.choices:
        check_choice(name, value, declaration.choices)
    least = declaration.at_least
    if least is not None and not (isinstance(value, Integral) and int(value) >= least):
        raise UsageError.of(
            "{} cannot be {}. Give a whole number, {} or more.", option(name), repr(value), least
        )
