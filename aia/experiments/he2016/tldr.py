"""He et al., section 6.1: TL;DR reads a review sentence by sentence, until it knows the rating."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from operator import or_
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Floats
from aia.core.classes import Classes
from aia.core.errors import AiaError
from aia.core.metrics import ClassTally
from aia.core.quoting import brief
from aia.data.columns.cells import to_labels, to_text
from aia.data.sources import open_sources
from aia.experiments.claims import Claim, Measurement
from aia.experiments.driver import Experiment, Plot, RunContext, Steps, Table
from aia.experiments.figures import SHARE_READ, reading_by_rating, side_by_side
from aia.experiments.he2016 import ALGORITHM_DEPARTURES
from aia.experiments.training import TEST_SHARE, read_rows, with_seed
from aia.frontier.measuring import baselines_for
from aia.frontier.runs import Runs
from aia.methods.problem import Problem, Trained
from aia.options.training import TrainOptions, train_options
from aia.policies.families import Family
from aia.runtime.checkpoints import Checkpoints
from aia.tasks.text.task import text_columns
from aia.training.resolving import find_label
from aia.training.trainer import Training

PUBLISHED, PUBLISHED_STATIC = "published algorithm", "published static"
DEFAULT, DEFAULT_STATIC, THRESHOLD = "default method", "default static", "default threshold"
PAPER_LAMBDA = 0.0125
_LAMBDAS = (0.0, PAPER_LAMBDA, 0.15, 0.5, 1.0)
_QUICK_LAMBDAS = (PAPER_LAMBDA, 0.5)
# Read off the default method's frontier, whose own lambdas differ from seed to seed.
_DEFAULT_LAMBDAS = (
    -1.0, -0.05, -0.01, 0.0, PAPER_LAMBDA, 0.025, 0.05, 0.075, 0.1, 0.15, 0.25, 0.35, 0.5, 1.0, 4.0, 16.0,
)  # fmt: skip
_THRESHOLDS = (0, 0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.99, 1)
_FEWEST_SENTENCES, _MOST_SENTENCES = 5, 10
_READING = {"task": "text", "splitter": "punkt", "min_parts": _FEWEST_SENTENCES, "max_parts": _MOST_SENTENCES}
_GROUPS = 30
_QUICK_ROWS = 5_000
_FEWEST_ROWS = 10 * 2 * _GROUPS
# Percent read and percent macro-F1, from the vector figures of the workshop version.
_PAPER_DYNAMIC = {28.4: 62.07, 37.1: 64.3, 44.9: 65.94, 51.4: 66.86, 61.3: 67.92, 69.1: 68.4, 81.6: 68.84}
_PAPER_STATIC = {15.5: 55.66, 31: 59.29, 46.5: 62.14, 62.1: 64.21, 77.6: 66.04, 87.3: 67.39, 100: 69.47}
_PAPER_BY_RATING = np.array([0.61, 0.70, 0.69, 0.59, 0.38])
_PAPER_READ_AT_LEAST, _ENOUGH_READ = 0.7, 0.62
_COMPARED_AT = (0.3, 0.45, 0.6)
_BASELINES = {PUBLISHED: PUBLISHED_STATIC, DEFAULT: DEFAULT_STATIC}
_SHOWN_LAMBDAS = (PAPER_LAMBDA, 0.15, 0.5)
_GIVES_UP = (
    "The greedy reference gives up where one more sentence does not mend the answer, so its roll-outs undervalue "
    "reading on."
)

Measure = Callable[[ClassTally], float]
_MEASURES: dict[str, Measure] = {
    "Macro-F1": lambda tally: tally.macro_f1,
    "Accuracy": lambda tally: float(tally.right.sum() / tally.rows.sum()),
}
# For each method, its results at each setting.
Curves = dict[str, dict[float, ClassTally]]


@dataclass(frozen=True)
class Reviews:
    training: Training
    labels: list[int] | list[str]
    training_rows: int


@dataclass(frozen=True)
class ReadingResult:
    """What a method does at one setting: a lambda, a confidence or a number of sentences."""

    setting: float
    share_read: float
    macro_f1: Measurement
    accuracy: Measurement
    share_read_by_rating: Floats


class Tldr(Experiment[Reviews, str, list[Curves]]):
    """The TL;DR experiment. Test reviews are tallied in random groups, which give jackknife intervals."""

    title, parallel = "TL;DR", False

    @staticmethod
    def load(run: RunContext) -> Reviews:
        if run.quick:
            corpus = read_rows(run, _sample(run, train_options(**_READING, **run.reading)), **_READING)
        else:
            corpus = read_rows(run, list(run.data), **_READING, **run.reading)
        if (count := corpus.training_set.corpus.cache.rows) < _FEWEST_ROWS:
            raise AiaError(
                f"The experiment needs {_FEWEST_ROWS} reviews of {_FEWEST_SENTENCES} to {_MOST_SENTENCES} sentences, "
                f"and found {count}. Give a larger corpus" + ", or leave out --quick" * run.quick + "."
            )
        assert isinstance(corpus.target, Classes)
        return Reviews(corpus, corpus.target.values, len(corpus.rows.split(TEST_SHARE)[1]))

    def steps(self, seed: int) -> Steps[str, list[Curves]]:
        paper: TrainOptions = {"paper": True, "lam": _QUICK_LAMBDAS if self.run.quick else _LAMBDAS}
        corpus = with_seed(self.run, self.data.training, seed)
        return {
            name: partial(_train_and_test, corpus.with_options(options), self.run.checkpoints(name, seed))
            for name, options in ((PUBLISHED, paper), (DEFAULT, TrainOptions()))
        }

    @cached_property
    def _seeds(self) -> list[tuple[Curves, list[Curves]]]:
        """For each seed, the curves on all its test reviews, and those with each group left out."""
        by_seed = zip(self.results[PUBLISHED], self.results[DEFAULT], strict=True)
        return [
            (_pooled(groups), [_pooled(groups[:at] + groups[at + 1 :]) for at in range(_GROUPS)])
            for groups in (list(map(or_, published, default)) for published, default in by_seed)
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

    def _nearest(self, name: str, wanted: Iterable[float]) -> list[float]:
        """Finds the method's own lambdas that are nearest to the wanted ones."""
        own = np.array([lam for lam in self.curves[name] if lam >= 0])
        return sorted({float(own[np.abs(own - lam).argmin()]) for lam in wanted})

    def _point(self, name: str, setting: float) -> ReadingResult:
        def estimate(measure: Measure) -> Measurement:
            return self._estimate(lambda curves: measure(curves[name][setting]))

        tally, (macro_f1, accuracy) = self.curves[name][setting], map(estimate, _MEASURES.values())
        share, by_rating = round(_share_read(tally), 4), _by_rating(tally).round(4)
        return ReadingResult(setting, share, macro_f1, accuracy, by_rating)

    def setting(self) -> str:
        return (
            f"Reviews of 5 to 10 sentences: a seed trains on {self.data.training_rows:,} and is tested on "
            f"{self._test_rows:,} of its own."
        )

    def claims(self) -> list[Claim]:
        claims = [claim for name in _BASELINES for claim in self._claims_of(name)]
        if not self.run.quick:
            read = self._estimate(lambda curves: _share_read(curves[PUBLISHED][0]))
            text = f"{PUBLISHED.capitalize()}: most of a review is read when reading is free"
            claims.append(Claim.within(text, _PAPER_READ_AT_LEAST, read, low=_ENOUGH_READ, cause=_GIVES_UP))
        level = self._estimate(lambda curves: curves[PUBLISHED_STATIC][_MOST_SENTENCES].macro_f1)
        text, why = "Macro-F1 when everything is read", "The level depends on the corpus and its size."
        return [*claims, Claim.not_comparable(text, _PAPER_STATIC[100] / 100, level, why)]

    def _claims_of(self, name: str) -> Iterator[Claim]:
        title, shares = name.capitalize(), [_share_read(tally) for tally in self.curves[name].values()]
        for share, (label, measure) in product(_COMPARED_AT, _MEASURES.items()):
            dynamic, static = (np.interp(share, *_paper_line(own)) for own in (_PAPER_DYNAMIC, _PAPER_STATIC))
            text = f"{title}: lead in {label[0].lower() + label[1:]} over static at {share:.0%} read"
            paper = round(float(dynamic - static), 4) if label == "Macro-F1" else None
            reached = float(np.clip(share, min(shares), max(shares)))
            lead = self._estimate(partial(_lead, name, _BASELINES[name], reached, measure))
            if reached == share:
                yield Claim.positive(text, paper, lead)
            else:
                why = f"No lambda reads that share. This is the lead at {reached:.0%}."
                yield Claim.not_comparable(text, paper, lead, why)
        lambdas = self._nearest(name, _SHOWN_LAMBDAS)
        low, high = lambdas[0], lambdas[-1]
        less = self._estimate(lambda curves: _share_read(curves[name][low]) - _share_read(curves[name][high]))
        yield Claim.positive(f"{title}: less is read at lambda {high:g} than at {low:g}", None, less)
        yield self._rating_claim(name)

    def _rating_claim(self, name: str) -> Claim:
        [lam], top = self._nearest(name, [PAPER_LAMBDA]), len(self.data.labels) - 1

        def gap(curves: Curves) -> float:
            # Of five ratings, the middling ones are 2 and 3.
            middling, best = slice(top // 4, top // 2 + 1), slice(top, top + 1)
            return _share_read(curves[name][lam], middling) - _share_read(curves[name][lam], best)

        text = f"{name.capitalize()}: middling reviews are read further than top ones, at lambda {lam:g}"
        paper = round(float(_PAPER_BY_RATING[1:3].mean() - _PAPER_BY_RATING[4]), 3)
        if top < 4 or not isinstance(self.data.labels[0], int):
            why = "The labels are not five or more whole-number ratings."
            return Claim.not_comparable(text, paper, self._estimate(gap), why)
        return Claim.positive(text, paper, self._estimate(gap))

    def departures(self) -> list[str]:
        return [
            f"The paper trains on 9 million Amazon book reviews, and this run on {self.data.training_rows:,} of the "
            "given ones. So the claims are about leads, and not about levels.",
            "The split is 1:8:1 by a hash of the text. Up to 12,000 training reviews are held back, as by aia train.",
            "The paper says macro-F1, but its values look like accuracy. Both are shown. Its static curve has k from "
            "1 to 10, where its text says 5 to 10; ours follows the curve.",
            "The paper names neither its sentence splitter nor its tokens. We use Punkt, for the default method too.",
            *ALGORITHM_DEPARTURES,
            "The selector runs in VW's own search, and is updated after every episode. The predictor is fine-tuned, "
            "and the average brought up to date, after up to 512 episodes: their states are computed together, for "
            "speed.",
            "Each static predictor gets one pass over all the training reviews, as the learned one does, though that "
            "one sees several prefixes of each. On hotel reviews a second pass brought the static ones next to "
            "nothing.",
            "Of the paper's lambdas only 0.0125 is known. Between lambdas, curves are interpolated linearly.",
            "The default method, and the confidence threshold on its predictor, are no part of the paper. Its negative "
            "lambdas reward reading, to reach the dear end.",
        ]

    def record(self) -> dict[str, Any]:
        return {"labels": self.data.labels, "test_rows": self._test_rows, "curves": self._points}

    def tables(self) -> list[Table]:
        return [_table(name, points) for name, points in self._points.items()]

    def plots(self) -> list[Plot]:
        def ours(measure: str) -> dict[str, tuple[Floats, Floats]]:
            return {name: _line(curve.values(), _MEASURES[measure]) for name, curve in self.curves.items()}

        paper = {PUBLISHED: _paper_line(_PAPER_DYNAMIC), PUBLISHED_STATIC: _paper_line(_PAPER_STATIC)}
        panels = {"The paper": paper, "Ours: macro-F1": ours("Macro-F1"), "Ours: accuracy": ours("Accuracy")}
        in_percent = {
            title: {name: (100 * shares, 100 * scores) for name, (shares, scores) in curves.items()}
            for title, curves in panels.items()
        }
        by_rating = {
            f"Ours: {name}": {
                f"λ = {lam:g}": _by_rating(self.curves[name][lam])
                for lam in self._nearest(name, _SHOWN_LAMBDAS)
            }
            for name in _BASELINES
        }
        if len(self.data.labels) == len(_PAPER_BY_RATING):
            by_rating = {"The paper": {f"λ = {PAPER_LAMBDA}": _PAPER_BY_RATING}, **by_rating}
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


def _train_and_test(corpus: Training, checkpoints: Checkpoints) -> list[Curves]:
    """Trains one method, and tallies it and its baselines on each group of test reviews."""
    test, rows = corpus.rows.split(TEST_SHARE)
    training = replace(corpus, checkpoints=checkpoints)
    problem, trained, target = training.problem, training.learn(rows), training.target
    assert isinstance(target, Classes)
    families = _families(problem, trained)
    groups = [
        {name: {setting: target.tally() for setting in settings} for name, (_, settings) in families.items()}
        for _ in range(_GROUPS)
    ]
    for batch in (block.load() for block in test.blocks()):
        runs, costs = Runs(batch.items, problem.order, trained.predictors), batch.items.full_costs
        for name, (family, settings) in families.items():
            for setting in settings:
                outcome = runs.outcome(family.plan(setting))
                # A group is consecutive rows, so that duplicates share one.
                for group, own in zip(groups, np.array_split(batch.rows, _GROUPS), strict=True):
                    tally = group[name][setting]
                    tally.add(batch.labels[own], outcome.belief[own], outcome.spent[own], costs[own])
    return groups


def _families(problem: Problem, trained: Trained) -> dict[str, tuple[Family, Sequence[float]]]:
    baselines = baselines_for(problem, trained)
    static = baselines["static"], range(1, _MOST_SENTENCES + 1)
    if problem.published:
        return {PUBLISHED: (trained.learned, trained.learned.trained_settings()), PUBLISHED_STATIC: static}
    learned = trained.learned, _DEFAULT_LAMBDAS
    return {DEFAULT: learned, DEFAULT_STATIC: static, THRESHOLD: (baselines["threshold"], _THRESHOLDS)}


def _pooled(groups: list[Curves]) -> Curves:
    return {
        name: {setting: ClassTally.sum([group[name][setting] for group in groups]) for setting in curve}
        for name, curve in groups[0].items()
    }


def _sample(run: RunContext, options: TrainOptions) -> pa.Table:
    """Draws rows from all over the corpus, which may be sorted."""
    rng = np.random.default_rng(run.seed)
    kept: list[pa.Table] = []
    with open_sources(list(run.data), options) as sources:
        for source in sources:
            texts, label = text_columns(source, options["text"]), find_label(source, options)
            for table in (records.table for records in source.read([*texts, label])):
                paragraphs = [to_text(table[text]).fill_null("") for text in texts]
                rows = pa.table(
                    {
                        "text": pc.binary_join_element_wise(*paragraphs, "\n\n"),
                        "label": to_labels(table[label]),
                    }
                )
                rows = rows.append_column("draw", [rng.random(len(table))])
                kept = [pa.concat_tables([*kept, rows]).sort_by("draw")[:_QUICK_ROWS]]
    if not kept:
        raise AiaError(f"{run.data[0]} has no rows. Give a file of reviews.")
    return kept[0].drop_columns("draw")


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
    setting = "Lambda" if name in _BASELINES else "Confidence" if name == THRESHOLD else "Sentences"
    rows = [(own.setting, own.share_read, own.macro_f1, own.accuracy) for own in points]
    return Table(name.capitalize(), [setting, "Share read", "Macro-F1", "Accuracy"], rows)
