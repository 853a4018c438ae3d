"""The errors that the library raises. A message is one line: what, where, and what to do."""

from collections.abc import Iterable
from difflib import get_close_matches


class AiaError(Exception):
    """Bad data or a bad model."""


class UsageError(AiaError):
    """A wrong call: an option's value, or options that do not go together."""


def nearest(name: str, choices: Iterable[str]) -> str | None:
    """The choice most like a mistyped name, whatever its case.

    >>> nearest("tsh", ["age", "TSH"])
    'TSH'
    """
    folded = {choice.casefold(): choice for choice in choices}
    matches = get_close_matches(name.casefold(), folded, n=1, cutoff=0)
    return folded[matches[0]] if matches else None
