"""TL;DR's data and runs: reviews of 5 to 10 sentences, and what each method and its baselines make of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.classes import Classes
from aia.core.errors import AiaError
from aia.core.metrics import ClassTally
from aia.core.parts import TaskPredictor
from aia.data.columns.cells import to_labels, to_text
from aia.data.sources import open_sources
from aia.experiments.driver import RunContext
from aia.experiments.training import TEST_SHARE, read_rows, read_test_rows
from aia.frontier.measuring import baselines_for
from aia.frontier.runs import Runs
from aia.methods.l2s.published import train_jointly
from aia.methods.problem import Rows
from aia.methods.splits import at_most, validation_share
from aia.options.training import TrainOptions, train_options
from aia.policies.baselines import FirstParts
from aia.policies.families import Family, Plan
from aia.tasks.text.task import text_columns
from aia.training.resolving import find_label
from aia.training.trainer import Training

PUBLISHED, PUBLISHED_STATIC = "published algorithm", "published static"
OWN_PREFIXES, ZERO_ONE = "published predictor, fixed length", "published, zero-one loss"
DEFAULT, DEFAULT_STATIC, THRESHOLD = "default method", "default static", "default threshold"
FEWEST_SENTENCES, MOST_SENTENCES = 5, 10
# The test reviews are tallied in this many random groups, which give jackknife intervals.
GROUPS = 30
# Read off the default method's frontier, whose own lambdas differ from seed to seed.
_DEFAULT_LAMBDAS = (
    -1.0, -0.05, -0.01, 0.0, 0.0125, 0.025, 0.05, 0.075, 0.1, 0.15, 0.25, 0.35, 0.5, 1.0, 4.0, 16.0,
)  # fmt: skip
_THRESHOLDS = (0, 0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.99, 1)
_LENGTHS = range(1, MOST_SENTENCES + 1)
_READING = {"task": "text", "splitter": "punkt", "min_parts": FEWEST_SENTENCES, "max_parts": MOST_SENTENCES}
_QUICK_ROWS, _QUICK_TEST_ROWS = 5_000, 1_000
_FEWEST_TEST_ROWS = 2 * GROUPS
FEWEST_ROWS = 10 * _FEWEST_TEST_ROWS

# For each method, its results at each setting.
Curves = dict[str, dict[float, ClassTally]]


@dataclass(frozen=True)
class Reviews:
    training: Training
    labels: list[int] | list[str]
    # The reviews of --test. Without them, each seed holds out its own.
    test: Rows | None

    def split(self, training: Training) -> tuple[Rows, Rows]:
        """Returns the rows to train on and those to test on, given one seed's `training`."""
        if self.test is not None:
            return training.rows, self.test
        test, rows = training.rows.split(TEST_SHARE)
        return rows, test


def load_reviews(run: RunContext) -> Reviews:
    if run.quick:
        corpus = read_rows(run, _sample(run, train_options(**_READING, **run.reading)), **_READING)
    else:
        corpus = read_rows(run, list(run.data), **_READING, **run.reading)
    lengths = f"reviews of {FEWEST_SENTENCES} to {MOST_SENTENCES} sentences"
    if (count := corpus.training_set.corpus.cache.rows) < FEWEST_ROWS:
        raise AiaError(
            f"The experiment needs {FEWEST_ROWS} {lengths}, and found {count}. Give a larger corpus"
            + ", or leave out --quick" * run.quick
            + "."
        )
    assert isinstance(corpus.target, Classes)
    if not run.test:
        return Reviews(corpus, corpus.target.values, None)
    if len(test := read_test_rows(run, corpus)) < _FEWEST_TEST_ROWS:
        raise AiaError(
            f"--test needs {_FEWEST_TEST_ROWS} {lengths}, and has {len(test)}. Give a larger file."
        )
    return Reviews(corpus, corpus.target.values, at_most(test, _QUICK_TEST_ROWS) if run.quick else test)


def run_default(training: Training, rows: Rows, test: Rows) -> list[Curves]:
    """Trains as `aia train` does, and tests the learned policy and its two baselines."""
    trained = training.learn(rows)
    baselines = baselines_for(training.problem, trained)
    plans = {
        DEFAULT: _plans(trained.learned, _DEFAULT_LAMBDAS),
        DEFAULT_STATIC: _plans(baselines["static"], _LENGTHS),
        THRESHOLD: _plans(baselines["threshold"], _THRESHOLDS),
    }
    return _tally(training, trained.predictors, plans, test)


def run_published(training: Training, rows: Rows, test: Rows, suffix: str = "") -> list[Curves]:
    """Trains as `aia train --paper` does, and tests the learned policy and its baselines. `suffix` ends their names."""
    trained = training.learn(rows)
    learned = _plans(trained.learned, trained.learned.trained_settings())
    middle = list(learned.values())[len(learned) // 2].predictor
    plans: dict[str, dict[float, Plan]] = {
        PUBLISHED + suffix: learned,
        PUBLISHED_STATIC + suffix: _plans(baselines_for(training.problem, trained)["static"], _LENGTHS),
        OWN_PREFIXES + suffix: {count: Plan(FirstParts(count), None, middle) for count in _LENGTHS},
    }
    return _tally(training, trained.predictors, plans, test)


def run_zero_one(training: Training, rows: Rows, test: Rows) -> list[Curves]:
    """Trains the learned policy of `--paper` alone, on the rows of `run_published`, whose baselines it shares."""
    lambdas, rows = training.problem.search.lambdas, rows.split(validation_share(rows))[1]
    selectors, predictors = zip(*train_jointly(training.problem, rows, lambdas), strict=True)
    plans = {lam: Plan(selectors[place], None, place) for place, lam in enumerate(lambdas)}
    return _tally(training, predictors, {ZERO_ONE: plans}, test)


def _plans(family: Family, settings: Iterable[float]) -> dict[float, Plan]:
    return {setting: family.plan(setting) for setting in settings}


def _tally(
    training: Training,
    predictors: tuple[TaskPredictor, ...],
    plans: Mapping[str, Mapping[float, Plan]],
    test: Rows,
) -> list[Curves]:
    """Runs each plan on the test reviews, and returns the tallies of each group of them."""
    target = training.target
    assert isinstance(target, Classes)
    groups = [
        {name: {setting: target.tally() for setting in own} for name, own in plans.items()}
        for _ in range(GROUPS)
    ]
    for batch in (block.load() for block in test.blocks()):
        runs, costs = Runs(batch.items, training.problem.order, predictors), batch.items.full_costs
        for name, by_setting in plans.items():
            for setting, plan in by_setting.items():
                outcome = runs.outcome(plan)
                # A group is consecutive rows, so that duplicates share one.
                for group, own in zip(groups, np.array_split(batch.rows, GROUPS), strict=True):
                    tally = group[name][setting]
                    tally.add(batch.labels[own], outcome.belief[own], outcome.spent[own], costs[own])
    return groups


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
