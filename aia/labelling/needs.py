"""Works out what the labels still need: which texts to pay for, and how many more rows the audit should draw.

Nothing here carries a promise. It changes only the bill, and how many of a rare label's rows are found.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.labelling.forecast import Forecast
from aia.labelling.tally import FALSE_POSITIVE, MISSED, LabelTally
from aia.paid.answers import UNASKED
from aia.promises.audit import Evidence
from aia.promises.bounds import LEVEL

# A label with a smaller share of the rows may miss as many rows as one with this share.
RAREST = 0.01
# A label is a minority below this part of an equal share of the rows.
_MINORITY = 0.2
# An audit that leaves a label in dispute grows by this factor.
_MORE_DRAWS = 1.2
# A stake of 1 would lose everything on one error, and one of 0 would win nothing.
_LOWEST_STAKE, _HIGHEST_STAKE = 0.05, 0.9


class Shortlist(NamedTuple):
    """Unpaid texts, with the likeliest errors first, and how many of them it should take to meet one goal."""

    texts: Ints
    enough: int

    @staticmethod
    def of(texts: Ints, errors: Floats, excess: float) -> "Shortlist":
        """Ranks texts by their expected `errors`. Enough are those that are expected to hold `excess` of them."""
        order = np.argsort(-errors, kind="stable")
        enough = min(len(texts), int(np.searchsorted(np.cumsum(errors[order]), excess)) + 1)
        return Shortlist(texts[order], enough)


@dataclass(frozen=True)
class Needs:
    shortlists: list[Shortlist] = field(default_factory=list)
    draws: int = 0
    # The stakes of the sequential tests on those draws.
    stakes: tuple[float, float] = (0.0, 0.0)
    # The labels that are estimated to miss too many rows.
    short: list[int] = field(default_factory=list)

    def __add__(self, other: "Needs") -> "Needs":
        stakes = max(self.stakes, other.stakes)
        return Needs(
            self.shortlists + other.shortlists, max(self.draws, other.draws), stakes, self.short + other.short
        )

    def __bool__(self) -> bool:
        return bool(self.shortlists or self.draws)

    @property
    def enough(self) -> int:
        """How many texts it should take to meet every goal."""
        return len(np.unique(_joined([own.texts[: own.enough] for own in self.shortlists])))

    def first(self, count: int) -> Ints:
        """Returns the texts to pay for next. Each goal gets a share in proportion to what it needs."""
        heads = [(own.texts[:count], own.enough) for own in self.shortlists]
        turns = _joined([(np.arange(len(texts)) + 0.5) / enough for texts, enough in heads])
        texts = _joined([texts for texts, _ in heads])[np.argsort(turns, kind="stable")]
        chosen: Ints = texts[np.sort(np.unique(texts, return_index=True)[1])][:count]
        return chosen


def to_protect_labels(tally: LabelTally, forecast: Forecast) -> Needs:
    """Returns what it takes for no label to lose too many of its rows.

    A label needs no more when the local model expects few misses, the audit estimates no more than are allowed, and
    the audit is large enough to meet some of the misses if they are too many.
    """
    goals, copies, is_unpaid = tally.goals, tally.audit.copies, tally.paid == UNASKED
    if not (is_unpaid.any() and goals.protected.any()):
        return Needs()
    unpaid = np.flatnonzero(is_unpaid)
    expected, wrongly_given = forecast.expected(copies * is_unpaid)
    found, (measured, _, most) = tally.given - wrongly_given, tally.errors[0]
    allowed = goals.lost_share * np.maximum(found + expected, RAREST * tally.rows)
    likely = _blended(expected, measured, tally.sampled_share, allowed)
    # The model has met few of a minority label's rows, and may be blind to whole kinds of them.
    is_minority = found < _MINORITY * tally.rows / len(found)
    # It cannot know of all its misses, so it keeps a margin. A minority's is twice as wide until the audit begins.
    margin = np.minimum(allowed / 2, RAREST * tally.rows) / 2
    aim = allowed - margin * (1 + is_minority * (not tally.audit.samples))
    excess = np.maximum(expected - aim, likely - allowed)
    # The model can say nothing of a label that it has never seen, so that is left to the audit.
    short = np.flatnonzero(
        goals.protected & (excess > 0) & (most > 0) & (tally.given > tally.guessed)
    ).tolist()
    # Misses that only the audit has seen may be none of the model's suspects, so it offers only the likelier half.
    wanted = np.minimum(excess, np.maximum(expected - aim, expected / 2))
    shortlists = [Shortlist.of(unpaid, (copies * forecast.chances(at))[unpaid], wanted[at]) for at in short]
    lowest_recall = np.minimum(1 - goals.lost_share, np.where(is_minority, 1, 0.5))
    bearable = np.maximum(found * (1 / lowest_recall - 1), RAREST * tally.rows - found)
    # A sample of this share meets one of so many rows 19 times in 20.
    needed = 1 - LEVEL ** (1 / bearable[goals.protected].min())
    # Where the audit contradicts the model, only more draws can show when enough has been found.
    is_disputed = (likely > allowed) & (expected < aim) | (most > bearable) & (measured > allowed)
    if (is_disputed & goals.protected).any():
        needed = max(needed, _MORE_DRAWS * tally.sampled_share)
    more = max(0, needed - tally.sampled_share)
    return Needs(shortlists, int(np.ceil(min(more, 1) * copies[unpaid].sum())), short=short)


def to_certify_label(tally: LabelTally, forecast: Forecast) -> Needs:
    """Returns the cheapest way to certify `--recall` and `--precision`.

    Each likely error that is paid for leaves fewer for the audit to rule out, and so saves draws.
    """
    goals, positive = tally.goals, tally.goals.positive_index
    if positive is None or tally.holds("recall", "precision"):
        return Needs()
    given, expected = tally.given[positive], forecast.expected(tally.audit.copies * (tally.paid == UNASKED))
    if goals.precision is not None:
        allowed = (1 - goals.precision) * given
    else:  # a false positive matters only in that it is no true one
        allowed = 2 * expected[FALSE_POSITIVE][positive] + goals.lost_share / 2 * given
    menus = [_Menu.of(tally, forecast, FALSE_POSITIVE, allowed)]
    if goals.recall:
        right = given - min(allowed, tally.most_false_positives)
        for_each = 1 / goals.recall - 1
        menus.insert(0, _Menu.of(tally, forecast, MISSED, for_each * right, for_each))
    draws = np.unique(_joined([menu.draws for menu in menus]))
    places = [(menu.draws <= draws[:, None]).argmax(axis=1) for menu in menus]
    best = int((draws + sum(menu.sizes[own] for menu, own in zip(menus, places, strict=True))).argmin())
    chosen = [(menu, own[best]) for menu, own in zip(menus, places, strict=True)]
    stakes = [0.0, *(float(menu.stakes[at]) for menu, at in chosen)]
    shortlists = [Shortlist(menu.texts, int(menu.sizes[at])) for menu, at in chosen if menu.sizes[at]]
    return Needs(shortlists, int(np.ceil(draws[best])), (stakes[-2], stakes[-1]))


class _Menu(NamedTuple):
    """The ways to bound one kind of error: pay for so many of the ranked texts, and then draw so many rows."""

    texts: Ints
    sizes: Ints
    draws: Floats
    stakes: Floats

    @staticmethod
    def of(
        tally: LabelTally, forecast: Forecast, test: int, allowed: float, for_each: float = 0.0
    ) -> "_Menu":
        """`allowed` errors may be left, and `for_each` more for each one that is found."""
        positive, copies, is_unpaid = tally.goals.positive_index, tally.audit.copies, tally.paid == UNASKED
        assert positive is not None
        texts = np.flatnonzero(is_unpaid & tally.candidates(test))
        chances = forecast.chances(positive, test == FALSE_POSITIVE)[texts]
        order = np.argsort(-chances * copies[texts], kind="stable")
        texts, sizes = texts[order], np.unique(np.geomspace(1, len(texts) + 1, 80).round().astype(int) - 1)
        rows = np.append(0, np.cumsum(copies[texts]))[sizes]
        expected = np.append(0, np.cumsum(chances[order] * copies[texts]))[sizes]
        # The model's many small chances add up to a count that is often far off, so the audit soon outweighs it.
        likely = _blended(
            expected[-1], tally.errors[test][0, positive], tally.sampled_share, 2 * max(allowed, expected[-1])
        )
        # Errors that the model does not expect are taken to lie anywhere.
        found = expected * min(1, likely / (expected[-1] + 1e-9))
        found += max(0, likely - expected[-1]) * rows / max(1, rows[-1])
        allowances = np.floor(allowed + for_each * found)
        shares, stakes = _shares_to_draw(
            tally.evidence(test), found, np.maximum(likely - found, 0), allowances
        )
        draws = np.where(rows[-1] - rows <= allowances, 0, shares * (copies[is_unpaid].sum() - rows))
        return _Menu(texts, sizes, np.minimum.accumulate(draws), stakes)


def _shares_to_draw(
    evidence: Evidence, found: Floats, left: Floats, allowed: Floats
) -> tuple[Floats, Floats]:
    """Returns the share of the rows that a test needs on average to allow the errors `left`, and its best stake."""
    stakes = np.clip(1 - left / (allowed + 1), _LOWEST_STAKE, _HIGHEST_STAKE)
    growth = stakes * (allowed + 1) + left * np.log1p(-stakes)
    lacking = np.maximum(evidence.threshold - evidence.weight * (found + allowed + 1), 0)
    return np.minimum(lacking / np.maximum(growth, 1e-9), 1), stakes


def _blended(expected: Floats, measured: Floats, sampled_share: float, scale: Floats | float) -> Floats:
    """Averages the model's and the audit's counts of errors. The model weighs as a sample that finds one in `scale`."""
    weight = sampled_share * np.asarray(scale)
    blend: Floats = (expected + weight * measured) / (1 + weight)
    return blend


def _joined(arrays: Sequence[Ints | Floats]) -> Ints:
    return np.concatenate([np.zeros(0, np.int64), *arrays])
