"""He et al., section 6.1: TL;DR reads a review sentence by sentence, until it knows the rating."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import accumulate, product
from operator import or_
from typing import Any

import numpy as np

from aia.core.arrays import Floats
from aia.core.metrics import ClassTally
from aia.core.quoting import brief
from aia.experiments.claims import Claim, Measurement
from aia.experiments.driver import Experiment, Plot, Steps, Table
from aia.experiments.figures import SHARE_READ, reading_by_rating, side_by_side
from aia.experiments.he2016 import ALGORITHM_CHOICES, ALGORITHM_DEPARTURES, tldr_runs
from aia.experiments.he2016.tldr_runs import (
    DEFAULT,
    DEFAULT_STATIC,
    MOST_SENTENCES,
    OWN_PREFIXES,
    PUBLISHED,
    PUBLISHED_STATIC,
    THRESHOLD,
    ZERO_ONE,
    Curves,
    Reviews,
)
from aia.experiments.training import with_loss, with_seed
from aia.training.trainer import Training

_LAMBDAS = (0.0, 0.25, 0.5, 0.75, 1.2)
_QUICK_LAMBDAS = (0.25, 1.2)
# The first is the only lambda that the paper names.
_ZERO_ONE_LAMBDAS = (0.0125, 0.1, 0.6)
# The published algorithm is also trained on these shares of the reviews.
_SMALLER = {", a ninth of the reviews": 1 / 9, ", a third of the reviews": 1 / 3}
# Percent read and percent macro-F1, from the vector figures of the workshop version.
_PAPER_DYNAMIC = {28.4: 62.07, 37.1: 64.3, 44.9: 65.94, 51.4: 66.86, 61.3: 67.92, 69.1: 68.4, 81.6: 68.84}
_PAPER_STATIC = {15.5: 55.66, 31: 59.29, 46.5: 62.14, 62.1: 64.21, 77.6: 66.04, 87.3: 67.39, 100: 69.47}
_PAPER_BY_RATING = np.array([0.61, 0.70, 0.69, 0.59, 0.38])
# The shares that the paper reads at lambda 0.0125, and at the least at lambda 0.
_PAPER_READ, _PAPER_READ_AT_LEAST, _ENOUGH_READ = 0.5, 0.7, 0.62
_COMPARED_AT = (0.3, 0.45, 0.6)
_BASELINES = {PUBLISHED: PUBLISHED_STATIC, DEFAULT: DEFAULT_STATIC}
_SHOWN = (PUBLISHED, PUBLISHED_STATIC, ZERO_ONE, DEFAULT, DEFAULT_STATIC, THRESHOLD)

Measure = Callable[[ClassTally], float]
_MEASURES: dict[str, Measure] = {
    "Macro-F1": lambda tally: tally.macro_f1,
    "Accuracy": lambda tally: float(tally.right.sum() / tally.rows.sum()),
}


@dataclass(frozen=True)
class ReadingResult:
    """What a method does at one setting: a lambda, a confidence or a number of sentences."""

    setting: float
    share_read: float
    macro_f1: Measurement
    accuracy: Measurement
    share_read_by_rating: Floats


class Tldr(Experiment[Reviews, str, list[Curves]]):
    title, parallel = "TL;DR", False
    load = staticmethod(tldr_runs.load_reviews)

    def steps(self, seed: int) -> Steps[str, list[Curves]]:
        corpus = with_seed(self.run, self.data.training, seed)
        rows, test = self.data.split(corpus)

        def published(name: str, lambdas: tuple[float, ...], loss: str = "log") -> Training:
            training = with_loss(
                corpus.with_options({"paper": True, "engine": "csoaa", "lam": lambdas}), loss
            )
            return replace(training, checkpoints=self.run.checkpoints(name, seed))

        main = published(PUBLISHED, _QUICK_LAMBDAS if self.run.quick else _LAMBDAS)
        zero_one = published(ZERO_ONE, _ZERO_ONE_LAMBDAS[:: 2 if self.run.quick else 1], "zero-one")
        default = replace(corpus, checkpoints=self.run.checkpoints(DEFAULT, seed))
        steps = {
            PUBLISHED: partial(tldr_runs.run_published, main, rows, test),
            ZERO_ONE: partial(tldr_runs.run_zero_one, zero_one, rows, test),
            DEFAULT: partial(tldr_runs.run_default, default, rows, test),
        }
        for suffix in list(self._sizes)[:-1]:
            training, some = published(suffix, _LAMBDAS[1:]), rows.split(_SMALLER[suffix])[0]
            steps[PUBLISHED + suffix] = partial(tldr_runs.run_published, training, some, test, suffix)
        return steps

    @cached_property
    def _sizes(self) -> dict[str, int]:
        """The numbers of training reviews, from the fewest to all, by the suffix of their curves' names."""
        count = len(self.data.split(self.data.training)[0])
        smaller = (
            {} if self.run.quick else {suffix: round(share * count) for suffix, share in _SMALLER.items()}
        )
        return {suffix: own for suffix, own in smaller.items() if own >= tldr_runs.FEWEST_ROWS} | {"": count}

    @cached_property
    def _seeds(self) -> list[tuple[Curves, list[Curves]]]:
        """For each seed, the curves on all its test reviews, and those with each group left out."""
        by_seed = zip(*self.results.values(), strict=True)
        return [
            _leaving_out_each([reduce(or_, own) for own in zip(*steps, strict=True)]) for steps in by_seed
        ]

    @cached_property
    def curves(self) -> Curves:
        return _pooled([whole for whole, _ in self._seeds])

    @cached_property
    def _points(self) -> dict[str, list[ReadingResult]]:
        return {name: [self._point(name, own) for own in curve] for name, curve in self.curves.items()}

    @property
    def _test_rows(self) -> int:
        return int(self._seeds[0][0][PUBLISHED_STATIC][1].rows.sum())

    def _estimate(self, measure: Callable[[Curves], float]) -> Measurement:
        by_seed = [measure(whole) for whole, _ in self._seeds]
        without_each = np.mean([list(map(measure, rests)) for _, rests in self._seeds], axis=0)
        return Measurement.by_jackknife(float(np.mean(by_seed)), without_each).with_seeds(by_seed)

    def _reading(self, name: str, share: float) -> float:
        """Returns the method's lambda that comes nearest to reading this share."""
        curve = self.curves[name]
        return min((lam for lam in curve if lam >= 0), key=lambda lam: abs(_share_read(curve[lam]) - share))

    def _lead(self, name: str, rival: str, share: float, measure: str = "Macro-F1") -> Measurement:
        return self._estimate(partial(_lead, name, rival, self._reached(name, share), _MEASURES[measure]))

    def _reached(self, name: str, share: float) -> float:
        """Returns the share, or the nearest one that the method's lambdas reach."""
        shares = list(map(_share_read, self.curves[name].values()))
        return float(np.clip(share, min(shares), max(shares)))

    def _point(self, name: str, setting: float) -> ReadingResult:
        def estimate(measure: Measure) -> Measurement:
            return self._estimate(lambda curves: measure(curves[name][setting]))

        tally, (macro_f1, accuracy) = self.curves[name][setting], map(estimate, _MEASURES.values())
        share, by_rating = round(_share_read(tally), 4), _by_rating(tally).round(4)
        return ReadingResult(setting, share, macro_f1, accuracy, by_rating)

    def setting(self) -> str:
        tested = "reviews from --test" if self.run.test else "that it holds out"
        return (
            f"The reviews have 5 to 10 sentences. Each seed trains on {self._sizes['']:,} of them, and is tested on "
            f"{self._test_rows:,} {tested}."
        )

    def claims(self) -> list[Claim]:
        claims = [claim for name in _BASELINES for claim in self._claims_of(name)]
        if not self.run.quick:
            read = self._estimate(lambda curves: _share_read(curves[PUBLISHED][0]))
            text = f"{PUBLISHED.capitalize()}: most of a review is read when reading is free"
            gain = self.curves[OWN_PREFIXES][MOST_SENTENCES].macro_f1 - self.curves[PUBLISHED][0].macro_f1
            cause = f"The policy stops where it expects no gain. Reading everything changes macro-F1 by {gain:+.3f}."
            claims.append(Claim.within(text, _PAPER_READ_AT_LEAST, read, low=_ENOUGH_READ, cause=cause))
        level = self._estimate(lambda curves: curves[PUBLISHED_STATIC][MOST_SENTENCES].macro_f1)
        text, why = "Macro-F1 when everything is read", "The level depends on the corpus and its size."
        return [*claims, Claim.not_comparable(text, _PAPER_STATIC[100] / 100, level, why)]

    def _claims_of(self, name: str) -> Iterator[Claim]:
        title = name.capitalize()
        for share, label in product(_COMPARED_AT, _MEASURES):
            dynamic, static = (np.interp(share, *_paper_line(own)) for own in (_PAPER_DYNAMIC, _PAPER_STATIC))
            text = f"{title}: lead in {label[0].lower() + label[1:]} over static at {share:.0%} read"
            paper = round(float(dynamic - static), 4) if label == "Macro-F1" else None
            lead, reached = self._lead(name, _BASELINES[name], share, label), self._reached(name, share)
            if reached == share:
                stopping = (
                    self._lead(name, OWN_PREFIXES, share, label).value if name == PUBLISHED else lead.value
                )
                cause = (
                    f"The lead is made up of {lead.value - stopping:+.3f} from its predictor, and {stopping:+.3f} from "
                    "when it stops."
                )
                yield Claim.positive(text, paper, lead, cause)
            else:
                why = f"No lambda reads that share. This is the lead at {reached:.0%}."
                yield Claim.not_comparable(text, paper, lead, why)
        low, high = min(lam for lam in self.curves[name] if lam >= 0), max(self.curves[name])
        less = self._estimate(lambda curves: _share_read(curves[name][low]) - _share_read(curves[name][high]))
        cause = f"It reads {_share_read(self.curves[name][low]):.0%} at the lower lambda, and no less at the other."
        yield Claim.positive(f"{title}: less is read at lambda {high:g} than at {low:g}", None, less, cause)
        yield self._rating_claim(name)

    def _rating_claim(self, name: str) -> Claim:
        lam, top = self._reading(name, _PAPER_READ), len(self.data.labels) - 1
        # Of five ratings, the middling ones are 2 and 3.
        kinds = slice(top // 4, top // 2 + 1), slice(top, top + 1)

        def gap(curves: Curves) -> float:
            return _share_read(curves[name][lam], kinds[0]) - _share_read(curves[name][lam], kinds[1])

        text = f"{name.capitalize()}: middling reviews are read further than top ones, at lambda {lam:g}"
        paper = round(float(_PAPER_BY_RATING[1:3].mean() - _PAPER_BY_RATING[4]), 3)
        if top < 4 or not isinstance(self.data.labels[0], int):
            why = "The labels are not five or more whole-number ratings."
            return Claim.not_comparable(text, paper, self._estimate(gap), why)
        first = self.curves[_BASELINES[name]][1]
        middling, best = (first.right[own].sum() / max(first.rows[own].sum(), 1) for own in kinds)
        cause = (
            "The policy reads on where the rating is hard to tell. Here the first sentence gives the right rating "
            f"for {middling:.0%} of middling reviews, and for {best:.0%} of top ones."
        )
        return Claim.positive(text, paper, self._estimate(gap), cause)

    def choices(self) -> list[str]:
        return [
            "These choices are fixed in the code. They were made on a held-out fifth of a training file of hotel "
            "reviews, without its test file.",
            "The task loss is the log loss. Under the zero-one loss the greedy reference gives up wherever one more "
            "sentence does not change the answer. The table of leads shows both.",
            "Sentences are split by Punkt, for the default method too.",
            *ALGORITHM_CHOICES,
            "Each static predictor gets two passes over the training reviews, or one pass over 80,000 or more.",
        ]

    def departures(self) -> list[str]:
        held_out = (
            "" if self.run.test else " A tenth of all reviews, chosen by a hash of the text, is the test set."
        )
        return [
            f"The paper trains on 9 million Amazon book reviews, and this run on {self._sizes['']:,} of the given "
            "ones. So the claims are about leads, and not about levels.",
            "A ninth of the training reviews pre-train the predictor, as in the paper. Before that, 8% of them, up to "
            f"12,000, are set aside for validation, as aia train does.{held_out}",
            "The paper says macro-F1, but its values look like accuracy, so both are shown. Its static curve has k "
            "from 1 to 10, where its text says 5 to 10. Ours follows the curve.",
            *ALGORITHM_DEPARTURES,
            "The selector runs on the csoaa engine, which computes the same costs as VW's own search for up to 512 "
            "episodes at once. The policy and the predictor are updated after each such batch.",
            "The paper names only one lambda, 0.0125, at which it reads about half of a review. Ratings are compared "
            "at our lambda that comes nearest to that share. Between lambdas, curves are interpolated linearly.",
            "The default method, and the confidence threshold on its predictor, are no part of the paper. Its negative "
            "lambdas reward reading, so that its curve reaches the whole review.",
        ]

    @cached_property
    def _leads(self) -> list[dict[str, Any]]:
        """The leads in macro-F1 of each variant, over each of its rivals. A share that it does not reach has None."""
        pairs = [
            (PUBLISHED + own, rival + own, own)
            for rival in (PUBLISHED_STATIC, OWN_PREFIXES)
            for own in self._sizes
        ]
        pairs += [
            (ZERO_ONE, PUBLISHED_STATIC, ""),
            (PUBLISHED, DEFAULT_STATIC, ""),
            (DEFAULT, DEFAULT_STATIC, ""),
        ]
        return [
            {
                "method": name.removesuffix(suffix),
                "rival": rival.removesuffix(suffix),
                "reviews": self._sizes[suffix],
                "leads": {
                    share: self._lead(name, rival, share) if self._reached(name, share) == share else None
                    for share in _COMPARED_AT
                },
            }
            for name, rival, suffix in pairs
        ]

    def record(self) -> dict[str, Any]:
        return {
            "labels": self.data.labels,
            "test_rows": self._test_rows,
            "curves": self._points,
            "leads": self._leads,
        }

    def tables(self) -> list[Table]:
        header = ["Method", "Rival", "Training reviews", *(f"At {share:.0%} read" for share in _COMPARED_AT)]
        leads = [
            [
                own["method"].capitalize(),
                own["rival"].capitalize(),
                f"{own['reviews']:,}",
                *own["leads"].values(),
            ]
            for own in self._leads
        ]
        curves = (_table(name, self._points[name]) for name in (*_SHOWN, OWN_PREFIXES))
        return [
            Table("Leads in macro-F1, by the number of reviews and the task loss", header, leads),
            *curves,
        ]

    def plots(self) -> list[Plot]:
        def ours(measure: str) -> dict[str, tuple[Floats, Floats]]:
            return {name: _line(self.curves[name].values(), _MEASURES[measure]) for name in _SHOWN}

        paper = {PUBLISHED: _paper_line(_PAPER_DYNAMIC), PUBLISHED_STATIC: _paper_line(_PAPER_STATIC)}
        panels = {"The paper": paper, "Ours: macro-F1": ours("Macro-F1"), "Ours: accuracy": ours("Accuracy")}
        in_percent = {
            title: {name: (100 * shares, 100 * scores) for name, (shares, scores) in curves.items()}
            for title, curves in panels.items()
        }
        by_rating = {
            f"Ours: {name}": {
                f"λ = {lam:g}": _by_rating(self.curves[name][lam])
                for lam in sorted({self._reading(name, share) for share in (0.3, _PAPER_READ, 0.7)})
            }
            for name in _BASELINES
        }
        if len(self.data.labels) == len(_PAPER_BY_RATING):
            by_rating = {"The paper": {f"λ = {_ZERO_ONE_LAMBDAS[0]}": _PAPER_BY_RATING}, **by_rating}
        return [
            Plot(
                "frontier",
                "Quality against the share read: Figure 3, left, beside ours. The paper's curves are on its own "
                "corpus.",
                side_by_side(in_percent, SHARE_READ, "Macro-F1 or accuracy (%)"),
            ),
            Plot(
                "by-rating",
                "The share read for each true rating: Figure 3, right, beside ours.",
                reading_by_rating([brief(str(label), 12) for label in self.data.labels], by_rating),
            ),
        ]


def _pooled(groups: list[Curves]) -> Curves:
    return {
        name: {setting: ClassTally.sum([group[name][setting] for group in groups]) for setting in curve}
        for name, curve in groups[0].items()
    }


def _leaving_out_each(groups: list[Curves]) -> tuple[Curves, list[Curves]]:
    """Returns the curves of all groups together, and those with each group left out."""
    up_to, from_on = (
        list(accumulate(own, lambda *two: _pooled(list(two)))) for own in (groups, groups[::-1])
    )
    between = (_pooled([up_to[at - 1], from_on[-at - 2]]) for at in range(1, len(groups) - 1))
    return up_to[-1], [from_on[-2], *between, up_to[-2]]


def _share_read(tally: ClassTally, ratings: slice = slice(None)) -> float:
    return float(tally.item_fractions[ratings].sum() / max(tally.rows[ratings].sum(), 1))


def _by_rating(tally: ClassTally) -> Floats:
    shares: Floats = (tally.item_fractions / np.maximum(tally.rows, 1))[:-1]
    return shares


def _line(tallies: Iterable[ClassTally], measure: Measure) -> tuple[Floats, Floats]:
    shares, scores = np.array(sorted((_share_read(tally), measure(tally)) for tally in tallies)).T
    return shares, scores


def _paper_line(points: dict[Any, float]) -> tuple[Floats, Floats]:
    return np.array(list(points)) / 100, np.array(list(points.values())) / 100


def _lead(name: str, rival: str, share: float, measure: Measure, curves: Curves) -> float:
    ours, theirs = (np.interp(share, *_line(curves[method].values(), measure)) for method in (name, rival))
    return float(ours - theirs)


def _table(name: str, points: list[ReadingResult]) -> Table:
    setting = (
        "Lambda" if name in (*_BASELINES, ZERO_ONE) else "Confidence" if name == THRESHOLD else "Sentences"
    )
    rows = [(own.setting, own.share_read, own.macro_f1, own.accuracy) for own in points]
    return Table(name.capitalize(), [setting, "Share read", "Macro-F1", "Accuracy"], rows)
