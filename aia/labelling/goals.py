"""What a run of `aia label` has to deliver: its promises, and enough of each label's rows."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from aia.core.amounts import parse_share
from aia.core.arrays import Bools, Floats, Ints
from aia.core.errors import UsageError
from aia.core.quoting import brief, listing
from aia.core.wording import option
from aia.options.labelling import LabelOptions
from aia.paid.question import LabelSet
from aia.paid.reply_reader import folded
from aia.runtime.progress import inform

_DEFAULT_AGREEMENT = 0.95
# By default a label may lose this share of its rows, or twice the share that --agree lets all rows lose.
_LOST_SHARE = 0.2
# Under --recall, this much of its risk goes to the missed rows, and the rest to the rows wrongly given the label.
_RISK_OF_MISSES = 0.8


@dataclass(frozen=True)
class Goals:
    """The shares that a run promises, or None for those that it does not."""

    labels: LabelSet
    agree: float | None = _DEFAULT_AGREEMENT
    recall: float | None = None
    precision: float | None = None
    # The name of the label that the recall and the precision are about.
    positive: str | None = None
    # Whether that label is still to be chosen, as the rarer of two.
    wants_the_rarer: bool = False

    @staticmethod
    def of(options: LabelOptions, labels: LabelSet) -> "Goals":
        given = {"agree": options["agree"], "recall": options["recall"], "precision": options["precision"]}
        agree, recall, precision = (
            None if share is None else parse_share(share, option(name)) for name, share in given.items()
        )
        if recall is not None or precision is not None:
            if options["positive"] is None and len(labels.names) <= 2:
                return Goals(labels, agree, recall, precision, labels.names[0], len(labels.names) == 2)
            return Goals(labels, agree, recall, precision, _positive(options["positive"], labels))
        if options["positive"] is not None:
            raise UsageError.of(
                "{--positive} applies only to {--recall} and {--precision}. Add one, such as {--recall 90%}, or "
                "leave it out."
            )
        return Goals(labels, _DEFAULT_AGREEMENT if agree is None else agree)

    def about_the_rarer(self, answers: Ints, rows: Floats) -> "Goals":
        """Returns the goals with the rarer label as the positive one. Each answer stands for so many `rows`."""
        rarer = self.labels.names[int((rows @ self.labels.members(answers)).argmin())]
        inform(
            'The positive label is "{}", the rarer of the two. To choose the other, give {--positive}.',
            brief(rarer),
        )
        return replace(self, positive=rarer, wants_the_rarer=False)

    @property
    def positive_index(self) -> int | None:
        return None if self.positive is None else self.labels.names.index(self.positive)

    @property
    def lost_share(self) -> float:
        """The share of its rows that a label may lose, where no promise is about it."""
        return max(_LOST_SHARE, 2 * (1 - (_DEFAULT_AGREEMENT if self.agree is None else self.agree)))

    @property
    def protected(self) -> Bools:
        """Marks the labels that may lose at most `lost_share`. Without `--agree`, only the positive label matters."""
        is_positive = np.array([name == self.positive for name in self.labels.names])
        return np.where(is_positive, self.recall is None, self.agree is not None) & (self.lost_share < 1)

    @property
    def odds_factor(self) -> float:
        """How much likelier than the others the positive label is made when a guess is chosen.

        It is the number of false positives that the promises allow for each missed row. `--agree` wants plain guesses.
        """
        if (
            self.agree is not None
            or not (self.recall and self.precision)
            or 1 in (self.recall, self.precision)
        ):
            return 1.0
        return (1 / self.precision - 1) / (1 / self.recall - 1)

    def allowed_disagreements(self, rows: int) -> int:
        return rows if self.agree is None else allowed_errors(rows, self.agree)

    def levels(self, risk: float) -> tuple[float, float, float]:
        """Divides the chance of a wrong bound among the disagreements, the missed rows and the false positives."""
        of_agreement = 0 if self.agree is None else risk if self.positive is None else risk / 2
        of_misses = 0 if self.recall is None else _RISK_OF_MISSES * (risk - of_agreement)
        return of_agreement, of_misses, risk - of_agreement - of_misses


def allowed_errors(rows: int, share: float) -> int:
    """Returns how many of the rows may be wrong, if this share of them must be right.

    >>> allowed_errors(100, 0.9), allowed_errors(39, 0.95)
    (10, 1)
    """
    return math.floor(rows * (1 - Fraction(f"{share:.12f}")))


def _positive(given: str | int | None, labels: LabelSet) -> str:
    if given is None:
        raise UsageError.of(
            "{--recall} and {--precision} are about one label. Name it with {--positive}, from: {}.",
            listing(labels.names),
        )
    for name in labels.names:
        if folded(name) == folded(str(given).strip()):
            return name
    raise UsageError.of(
        '{--positive} is "{}", which is not in {--labels}. Choose from: {}.',
        brief(str(given)),
        listing(labels.names),
    )
