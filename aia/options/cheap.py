"""Turns the `--cheap-*` options into those of a paid model, so that the cheap one is checked and built like any."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from aia.core.errors import AiaError, UsageError
from aia.core.wording import renamed
from aia.options.declaration import among, declared
from aia.options.labelling import AskingOptions, CheapOptions

# The name of each option of the dear model that the cheap one has too.
CHEAP_NAMES = {name.removeprefix("cheap_"): name for name in declared(CheapOptions)}
_ENDPOINT, _COMMAND, _FUNCTION = "endpoint", "command", "function"
# The options that serve both models, with the ways of calling that they apply to.
_SHARED = {"prompt": [_ENDPOINT], "max_tokens": [_ENDPOINT], "timeout": [_ENDPOINT, _COMMAND]}


def split_options(
    options: AskingOptions, has_function: bool, has_cheap_function: bool
) -> tuple[AskingOptions, AskingOptions | None]:
    """Returns the options of the dear model, and those of the cheap one if there is one."""
    dear: dict[str, Any] = dict(options)
    if not (among(dear, CHEAP_NAMES.values()) or has_cheap_function):
        return options, None
    own = {name: dear[cheap_name] for name, cheap_name in CHEAP_NAMES.items()}
    cheap = dear | own | {"price_cached": None, "batch": False}
    way, cheap_way = _way(dear, has_function), _way(cheap, has_cheap_function)
    if cheap_way == _ENDPOINT and cheap["model"] is not None:
        cheap["endpoint"] = cheap["endpoint"] or dear["endpoint"]
    _check(dear, cheap, has_cheap_function)
    for name, ways in _SHARED.items():
        if (way in ways) != (cheap_way in ways):
            (cheap if way in ways else dear)[name] = None
    if dear["batch"]:  # the cheap calls go one by one all the same
        dear["concurrency"] = None
    elif cheap_way == _FUNCTION != way:  # a function may not be thread-safe
        cheap["concurrency"] = None
    return cast(AskingOptions, dear), cast(AskingOptions, cheap)


@contextmanager
def naming_cheap_options() -> Iterator[None]:
    """Has an error name the cheap model's options in place of the dear one's."""
    try:
        yield
    except AiaError as error:
        raise type(error)(renamed(error.message, CHEAP_NAMES)) from error.__cause__


def _way(options: dict[str, Any], has_function: bool) -> str:
    return _FUNCTION if has_function else _ENDPOINT if options["command"] is None else _COMMAND


def _check(dear: dict[str, Any], cheap: dict[str, Any], has_function: bool) -> None:
    ways = has_function + len(among(cheap, ("endpoint", "command")))
    if ways > 1 or not (ways or dear["dry_run"]):
        raise UsageError.of(
            "Name the cheap model in one way: {--cheap-model NAME}, with {--cheap-endpoint URL} unless it is at "
            "{--endpoint}; {--cheap-command CMD}; or in Python, cheap_labeller=FUNCTION."
        )
    if cheap["price_in"] is not None and not among(dear, ("price", "price_in")):
        raise UsageError.of(
            "{--cheap-price-in} needs the expensive model's prices to compare with. Give {--price-in} and "
            "{--price-out}, or {--price}."
        )
    if dear["max_bill"] and not among(cheap, ("price", "price_in")):
        raise UsageError.of(
            "{--max-bill} covers the cheap model too, so it needs {--cheap-price}, or {--cheap-price-in} and "
            "{--cheap-price-out}. If that model is free, give {--cheap-price 0}."
        )
