"""The errors that the library raises. A message is one line: what, where, and what to do."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, LiteralString, Self

from aia.core.wording import for_python, message, options_of


class AiaError(Exception):
    """An error in the data or the model, and the base of every error that aia raises."""

    source: str | None = None
    """The name of the input file that the error is about, if it is about one."""

    @classmethod
    def of(cls, template: LiteralString, /, *values: object, **options: object) -> Self:
        """Builds the error from a template that may name options or commands; see `wording.message`."""
        return cls(message(template, *values, **options))

    def about(self, source: str) -> Self:
        """Records which input file the error is about, unless that is known already."""
        self.source = self.source or source
        return self

    def __str__(self) -> str:
        return for_python(self.message)

    @property
    def message(self) -> str:
        """The message with options in their command-line spelling. Use it to quote one error inside another."""
        return self.args[0] if self.args else ""

    @property
    def options(self) -> dict[str, Any]:
        """The options that the message names, each mapped to the value shown with it, or to None."""
        return options_of(self.message)


class UsageError(AiaError):
    """An error in the call: an invalid value for an option, or options that do not go together."""


class DriftError(AiaError):
    """The error of `on_drift="fail"`, for rows that drifted or could not be checked. All are answered first."""

    answers: Any = None
    """What `Model.predict` would have returned."""


def nearest(name: str, choices: Iterable[str]) -> str | None:
    """Finds the choice that is most like a mistyped name, whatever its case.

    >>> nearest("tsh", ["age", "TSH"])
    'TSH'
    """
    folded = {choice.casefold(): choice for choice in choices}
    matches = get_close_matches(name.casefold(), folded, n=1, cutoff=0)
    return folded[matches[0]] if matches else None
