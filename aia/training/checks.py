"""Checks of the options, the data and the result of training, which raise errors or give warnings."""

from collections.abc import Callable

import numpy as np

from aia.core.amounts import Amount
from aia.core.anonymity import FEWEST_PEOPLE
from aia.core.arrays import Floats, Ints, Truths
from aia.core.environment import Environment, peek
from aia.core.errors import AiaError, UsageError
from aia.core.parts import Batch
from aia.core.quoting import brief, listing
from aia.core.sampling_error import standard_error
from aia.core.target import Target
from aia.core.wording import joined, message, option
from aia.data.columns.names import is_text_name
from aia.data.limits import MAX_AMOUNT, MAX_TABLE_PARTS
from aia.data.sources import Source
from aia.frontier.points import STATIC, Frontier, OperatingPoint
from aia.frontier.runs import HeldOutRows
from aia.options.declaration import among
from aia.options.training import TrainOptions, lambdas_of
from aia.runtime.progress import log, warn
from aia.tasks.registry import TASK_OPTIONS
from aia.tasks.table.items import TableItems

_STANDARD_ERRORS = 2
_PLENTY_OF_ROWS = 3000
_FEW_GROUPS = 50
_DOMINANT_SHARE = 2 / 3
# A Gaussian process needs no held-out rows, so one of each class is enough.
_ONE_ROW_SUFFICES = "kernel"

_FEW_VALUES = 10
_NO_PROMISE = message(
    "{--max-drop}, {--recall} and {--coverage} are also only estimates, until you run {aia calibrate} on rows "
    "without empty cells."
)

_ROWS_TRIED_FOR_LEAKS, _LEAK_ROUNDS = 400, 12
# A part that alone leaves at most this share of the loss of knowing nothing is a leak.
_LEAKED_LOSS = 0.05
# With fewer rows to get wrong, a part may be perfect by chance.
_FEWEST_MISTAKES = 15


def warn_of_few_groups(validation: Batch) -> None:
    """Warns if the validation rows come from so few groups that their effective sample size is small."""
    if (worth := validation.effective_size()) < min(_FEW_GROUPS, len(validation) / 2):
        log.warning(
            f"The {len(validation):,} rows that measure the model come from few groups or are duplicates. They count "
            f"as only about {worth:,} independent rows, so the figures are rough."
        )


def warn_if_nothing_learned(held_out: HeldOutRows, frontier: Frontier, target: Target) -> None:
    """Warns, with likely causes, if buying everything is no better than buying nothing."""
    labels, free_parts = held_out.batch.labels, len(held_out.batch.items.free_parts)
    everything, nothing = (
        held_out.runs.outcome(frontier.plan(point)).belief
        for point in (frontier.everything, OperatingPoint(STATIC, 0, 0, 0))
    )
    # An out-of-fold prior leans away from the rows that it answers for, and so can do worse than chance.
    by_prior = nothing, np.tile(target.prior, (len(labels), 1))

    def gains(loss: Callable[[Floats, Truths], Floats]) -> bool:
        gain = min((loss(belief, labels) for belief in by_prior), key=np.mean) - loss(everything, labels)
        return bool(gain.mean() > _STANDARD_ERRORS * standard_error(gain, held_out.batch.groups))

    if gains(target.loss.observed):
        return
    imbalanced = target.loss.name == "zero-one" and target.prior.max() > _DOMINANT_SHARE
    if imbalanced and gains(lambda belief, truths: -target.log_likelihood(belief, truths)):
        causes = message(
            "The parts carry some information about the label, but too little to change the most likely answer. If a "
            "rare class matters, train with {--loss balanced}."
        )
    else:
        likely = [
            *["the free parts already hold all the information"] * bool(free_parts),
            *["there are too few rows"] * (len(labels) < _PLENTY_OF_ROWS),
            message("the label or the input is the wrong column (see {aia inspect DATA})"),
            "the parts say nothing about the label",
        ]
        causes = message("Likely causes: {}.", joined("; ", likely))
    warn(
        "On {:,} rows, buying everything is not clearly better than buying nothing. {}",
        len(labels),
        causes,
    )


def check_amounts(options: TrainOptions) -> None:
    """Refuses a lambda or a budget above the limit."""
    amounts = [(option("lam"), lam) for lam in lambdas_of(options)]
    if options["budget"] is not None:
        amounts.append((option("budget"), Amount.parse(options["budget"], option("budget")).value))
    for named, amount in amounts:
        if amount > MAX_AMOUNT:
            raise UsageError.of(
                "{} {:g} is above the limit of {:g}. Give a smaller number.", named, amount, MAX_AMOUNT
            )


def check_width(source: Source, options: TrainOptions) -> None:
    """Refuses a table whose header has far too many columns, before minutes are spent on reading its cells.

    A table near the limit is checked later, by its exact number of parts.
    """
    if len(source.columns) <= 2 * MAX_TABLE_PARTS or among(options, TASK_OPTIONS):
        return
    may_be_another_task = not source.has_header or any(map(is_text_name, source.columns))
    if options["task"] == "table" or (options["task"] is None and not may_be_another_task):
        raise AiaError.of(
            "{} has {:,} columns, and a table's limit is {:,} parts. Combine columns into fewer parts with the "
            '"columns" field of {--costs}. If the data is not a table, give {--task}.',
            source.name,
            len(source.columns),
            MAX_TABLE_PARTS,
        ).about(source.name)


def has_lone_rows(target: Target) -> bool:
    """Tells whether most rows are the only one of their class, so that none can be held out."""
    counts = target.describe()["labels"].values()
    return bool(sum(count == 1 for count in counts) > sum(counts) / 2)


def check_lone_rows(target: Target, task: str, label: str, predictor: str) -> None:
    """Refuses, or warns of, classes that have too few rows to hold out or to stay anonymous."""
    few = [name for name, count in target.describe()["labels"].items() if count < FEWEST_PEOPLE]
    if task == "series" and few:
        log.warning(
            f"These labels have fewer than {FEWEST_PEOPLE} series: {listing(few)}. The model may reveal roughly what "
            "those series look like, so add more of them before you share it."
        )
    if not has_lone_rows(target):
        return
    cause = f'Most rows have a label in column "{brief(label)}" that no other row has'
    if predictor != _ONE_ROW_SUFFICES:
        raise AiaError.of(
            "{}, so no class can be learned. Each class needs several rows. If that column is an id, name the right "
            "one with {--label}; if it is a measurement, give {--target number}.",
            cause,
        )
    warn(
        "{}, so none can be held out. The frontier is measured on the training rows, so it is too optimistic and the "
        "default is to buy everything. To stop early safely, train on more rows, or run {aia calibrate} on new ones.",
        cause,
    )


def announce_gaps(batch: Batch, target: Target, parts: tuple[str, ...]) -> None:
    """Logs the share of parts that are imputed, and warns if a part is nearly always missing within a class."""
    items = batch.items
    if not isinstance(items, TableItems) or items.unmeasured is None or not items.unmeasured.any():
        return
    strata, names = target.strata(batch.labels)
    members = (strata == np.arange(len(names))[:, None]).astype(np.float32)
    gaps, sizes = (members @ items.unmeasured).astype(np.float64), members.sum(axis=1, dtype=np.float64)
    log.info(
        f"{gaps.sum() / sizes.sum() / gaps.shape[1]:.0%} of the parts were not measured. Training fills them in from "
        "similar rows, so the frontier only estimates live use, where every order gives a value. "
        + _NO_PROMISE
    )
    values = sizes[:, None] - gaps
    scarce = (values < _FEW_VALUES) & (gaps > values)
    if scarce.any():
        cases = (f"{parts[part]} for {names[label]}" for part, label in np.argwhere(scarce.T))
        log.warning(
            "These parts were hardly ever measured for some label, so the model cannot learn what they show: "
            f"{listing(cases, 6)}. Add rows of each label in which they were measured."
        )


def warn_if_filled_in(batch: Batch) -> None:
    """Warns if the calibration rows have imputed parts, since the promises rest on those rows."""
    items = batch.items
    if isinstance(items, TableItems) and items.unmeasured is not None and items.unmeasured.any():
        warn(
            "{:,} of {:,} rows lack a part. Those parts are filled in from similar rows, so the frontier is an "
            "estimate. {}",
            items.unmeasured.any(axis=1).sum(),
            len(batch),
            _NO_PROMISE,
        )


def warn_of_leaks(held_out: HeldOutRows, target: Target, part_names: tuple[str, ...]) -> None:
    """Warns of label leakage: parts that alone predict the label almost perfectly."""
    batch, loss = held_out.batch, target.loss
    rows, free = batch.rows[:_ROWS_TRIED_FOR_LEAKS], batch.items.free_parts
    by_prior = loss.observed(np.tile(target.prior, (len(rows), 1)), batch.labels[rows])
    if np.count_nonzero(by_prior) < _FEWEST_MISTAKES:
        return

    def losses(belief: Floats, of_rows: Ints) -> Floats:
        return loss.observed(belief, batch.labels[of_rows]) / float(by_prior.sum())

    environment = Environment(batch.items, held_out.predictors[0], held_out.order)
    start = environment.start(rows)
    if losses(start.belief, rows).sum() <= _LEAKED_LOSS:
        leaks = free
    else:
        # Losses only add up, so a part is dropped as soon as it has too much.
        totals = np.zeros(len(part_names))
        for some in np.array_split(np.arange(len(rows)), _LEAK_ROUNDS):
            state, by_part = (
                start.take(some),
                np.tile(losses(start.belief[some], rows[some])[:, None], len(totals)),
            )
            tried = state.offer.buyable & (totals[state.offer.parts] <= _LEAKED_LOSS)
            for episodes, actions, after in peek(environment, state, tried):
                by_part[episodes, state.offer.parts[episodes, actions - 1]] = losses(after.belief, after.rows)
            totals += by_part.sum(axis=0)
        leaks = np.flatnonzero(totals <= _LEAKED_LOSS)
    if len(leaks):
        warn(
            "The label can be predicted almost perfectly from this alone: {}. If it was derived from the label, or "
            "is known only afterwards, it leaks the label. In that case, remove it from the data or from {--costs}.",
            listing([part_names[part] for part in leaks]),
        )
