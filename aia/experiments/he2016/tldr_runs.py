"""For TL;DR: the methods trained on one split of a review corpus, and what each did on the test reviews."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from aia.core.class_metrics import ClassTally
from aia.core.decision import Decision
from aia.core.errors import AiaError
from aia.core.parts import Batch
from aia.data.columns.cells import to_labels, to_text
from aia.data.sources import open_sources
from aia.experiments.results import Estimate, Run
from aia.frontier.measuring import baselines_for
from aia.frontier.runs import Runs
from aia.learning.methods.registry import train_l2s
from aia.learning.problem import Problem, Rows, Trained
from aia.options.training import TrainOptions, train_options
from aia.policies.families import Family
from aia.runtime.checkpoints import Checkpoints
from aia.runtime.executor import executing
from aia.tasks.text.task import text_columns
from aia.training.corpus import CachedRows
from aia.training.fitting import make_problem, target_of
from aia.training.loss_option import plan_loss
from aia.training.settling import algorithm_settings, find_label
from aia.training.training_set import open_training_set

PUBLISHED, PUBLISHED_STATIC = "published algorithm", "published static"
DEFAULT, DEFAULT_STATIC, THRESHOLD = "default method", "default static", "default threshold"
PAPER_LAMBDA = 0.0125
_LAMBDAS = (0.0, PAPER_LAMBDA, 0.05, 0.1, 0.2, 0.4)
_QUICK_LAMBDAS = (PAPER_LAMBDA, 0.4)
_THRESHOLDS = (0, 0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.99, 1)
_FEWEST_SENTENCES, _MOST_SENTENCES = 5, 10
_TEST_SHARE = 0.1
_GROUPS = 30
_QUICK_ROWS = 5_000
_FEWEST_ROWS = 10 * 2 * _GROUPS

# For each method, its results at each setting.
Curves = dict[str, dict[float, ClassTally]]


@dataclass(frozen=True)
class Measured:
    labels: list[int] | list[str]
    training_rows: int
    # The test reviews in random groups, from which any measure gets an interval in constant memory.
    groups: list[Curves]

    @cached_property
    def whole(self) -> Curves:
        return _pooled(self.groups)

    @cached_property
    def _without_each(self) -> list[Curves]:
        return [_pooled(self.groups[:at] + self.groups[at + 1 :]) for at in range(len(self.groups))]

    def estimate(self, measure: Callable[[Curves], float]) -> Estimate:
        return Estimate.by_jackknife(measure(self.whole), list(map(measure, self._without_each)))


def train_and_test(given: Run) -> Measured:
    sizes = {"min_parts": _FEWEST_SENTENCES, "max_parts": _MOST_SENTENCES}
    shared = train_options(task="text", splitter="punkt", seed=given.seed, **sizes)
    paper = shared | {"paper": True, "lam": _QUICK_LAMBDAS if given.quick else _LAMBDAS}
    reading = shared | {"text": given.text, "label": given.label}
    data, reading = (_sample(given, reading), shared) if given.quick else (list(given.data), reading)
    with executing(None) as executor, open_training_set(data, reading, executor) as (training_set, _):
        if (count := training_set.corpus.cache.rows) < _FEWEST_ROWS:
            raise AiaError(
                f"The experiment needs {_FEWEST_ROWS} reviews of {_FEWEST_SENTENCES} to {_MOST_SENTENCES} sentences, "
                f"and found {count}. Give a larger corpus" + ", or leave out --quick" * given.quick + "."
            )
        target = target_of(training_set, plan_loss(shared["loss"]))
        test, training = CachedRows.of(training_set.corpus.cache, training_set.task, target).split(
            _TEST_SHARE
        )
        groups: list[Curves] = [{} for _ in range(_GROUPS)]
        for options in (paper, shared):
            settled = replace(training_set, settings=algorithm_settings(training_set.task, options))
            problem = make_problem(settled, target, options, executor, Checkpoints())
            _test(problem, train_l2s(problem, training), test, groups)
        return Measured(target.values, len(training), groups)


def _families(problem: Problem, trained: Trained) -> dict[str, tuple[Family, Sequence[float]]]:
    baselines = baselines_for(problem, trained)
    static = baselines["static"], range(1, _MOST_SENTENCES + 1)
    if problem.published:
        return {PUBLISHED: (trained.learned, trained.learned.trained_settings()), PUBLISHED_STATIC: static}
    learned = trained.learned, trained.learned.settings()[::-1].round(4).tolist()
    return {DEFAULT: learned, DEFAULT_STATIC: static, THRESHOLD: (baselines["threshold"], _THRESHOLDS)}


def _test(problem: Problem, trained: Trained, test: Rows, groups: list[Curves]) -> None:
    families = _families(problem, trained)
    for group in groups:
        for name, (_, settings) in families.items():
            group[name] = {
                setting: ClassTally(problem.target.names, Decision(problem.target.loss))
                for setting in settings
            }
    for batch in (block.load() for block in test.blocks()):
        runs = Runs(batch.items, problem.order, trained.predictors)
        for name, (family, settings) in families.items():
            for setting in settings:
                _add([group[name][setting] for group in groups], batch, runs, family, setting)


def _add(tallies: list[ClassTally], batch: Batch, runs: Runs, family: Family, setting: float) -> None:
    outcome = runs.outcome(family.plan(setting))
    # Consecutive rows, so that duplicates share a group.
    for tally, rows in zip(tallies, np.array_split(batch.rows, len(tallies)), strict=True):
        tally.add(batch.labels[rows], outcome.belief[rows], outcome.spent[rows], batch.items.full_costs[rows])


def _pooled(groups: list[Curves]) -> Curves:
    return {
        name: {setting: ClassTally.sum([group[name][setting] for group in groups]) for setting in curve}
        for name, curve in groups[0].items()
    }


def _sample(given: Run, options: TrainOptions) -> pa.Table:
    """Rows from all over the corpus, which may be sorted."""
    rng, kept = np.random.default_rng(given.seed), []
    with open_sources(list(given.data)) as sources:
        for source in sources:
            [text], label = text_columns(source, options["text"]), find_label(source, options)
            for table in (records.table for records in source.read([text, label])):
                draws = rng.random(len(table))
                kept.append(
                    pa.table({"text": to_text(table[text]), "label": to_labels(table[label]), "draw": draws})
                )
                kept = [pa.concat_tables(kept).sort_by("draw")[:_QUICK_ROWS]]
    if not kept:
        raise AiaError(f"{given.data[0]} has no rows. Give a file of reviews.")
    return kept[0].drop_columns("draw")
