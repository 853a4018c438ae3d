"""Runs the policy on items whose parts are all in the data, and turns the final beliefs into answers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Floats, Ints, offsets_of, owners, places_within
from aia.core.environment import Environment
from aia.core.loop import Paths, finish, finish_with_parts, record
from aia.core.parts import Items
from aia.core.replay import keep_buying
from aia.core.state import Policy, State
from aia.core.strides import Strides, can_stride
from aia.core.target import Coded, Field
from aia.data.columns.cells import flat
from aia.frontier.holdings import Holdings, after_free_parts
from aia.model.choice import Choice
from aia.model.fitted import Fitted
from aia.policies.long_paths import can_skip, finish_skipping
from aia.tasks.reader import Chunk
from aia.tasks.table.items import TableItems
from aia.tasks.table.outliers import RangeCheck
from aia.tasks.table.task import TableTask

# Enough to hide the rounding of sums such as 22.78 + 9.31, and to keep prices in seconds.
COST_DECIMALS = 9


@dataclass(frozen=True, kw_only=True)
class Answer:
    """One item's answer. It has the fields of a row of `Model.predict`."""

    label: int | float | str | None
    interval: list[float] | None = None
    confidence: float | None
    probabilities: dict[str, float] | None
    parts: list[int] | list[str] | None
    total_parts: int | None
    cost: float | None
    full_cost: float | None
    node: str | None = None
    skipped: str | None = None
    doubt: str | None = None


@dataclass(frozen=True, kw_only=True)
class Endings(Holdings):
    """The final state of some items' episodes: the parts that each holds, its belief and what it spent."""

    belief: Floats
    spent: Floats


def environment_of(model: Fitted, choice: Choice, items: Items) -> tuple[Environment, Policy]:
    """Returns the environment and the policy that run some items at the chosen point."""
    plan = choice.plan(model.frontier)
    predictor = model.predictors[plan.predictor]
    return Environment(items, predictor, model.order, plan.chooser, choice.budgets(items)), plan.policy


def run_to_end(
    model: Fitted, choice: Choice, items: Items, supervisor: Callable[[Policy, State], Ints] | None = None
) -> Endings:
    """Runs each item until its policy stops.

    For speed, long texts and wide tables buy many parts in one step, with the same result. A `supervisor` is called
    in the policy's place, so that it can override it, and sees all the items after every single purchase.
    """
    rows = np.arange(len(items.sizes))
    strayed = np.zeros(len(rows), bool)
    if not len(rows):
        return Endings(rows, rows, strayed, belief=np.empty((0, len(model.target.prior))), spent=np.empty(0))
    environment, policy = environment_of(model, choice, items)
    policy = policy if supervisor is None else partial(supervisor, policy)
    if can_stride(environment):
        strides = Strides(environment, policy, one_by_one=supervisor is not None)
        outcome = finish(strides, keep_buying, strides.start(rows))
        bought = places_within(outcome.count)
    elif can_skip(environment) and supervisor is None:
        outcome, bought = finish_skipping(environment, policy)
    else:
        outcome, bought, strayed = finish_with_parts(environment, policy, environment.start(rows))
    parts, counts = after_free_parts(items.free_parts, bought, outcome.count)
    return Endings(parts, counts, strayed, belief=outcome.belief, spent=outcome.spent)


def record_paths(model: Fitted, choice: Choice, items: Items) -> Paths:
    """Runs each item until its policy stops, and keeps every state on the way."""
    environment, policy = environment_of(model, choice, items)
    return record(environment, policy, environment.start(np.arange(len(items.sizes))))


def acquired_parts(model: Fitted, choice: Choice, prepared: pa.Table) -> Bools:
    """Returns a mask, by row and part, of the parts that each prepared row holds when its policy stops."""
    items = model.task.items(prepared)
    ended = run_to_end(model, choice, items)
    acquired = np.zeros((len(ended.counts), items.sizes.max()), bool)
    acquired[owners(ended.counts), ended.parts] = True
    return acquired


def answer_fields(model: Fitted, choice: Choice, ended: Endings) -> dict[str, Field]:
    """Returns the label, confidence, cost and other fields that follow from each row's belief and the promises."""
    fields = choice.target_for(model, ended.belief, ended).answer_fields(ended.belief)
    fields["cost"] = ended.spent.round(COST_DECIMALS)
    if model.hierarchy and (nodes := choice.hedge(model, ended.belief, ended)) is not None:
        fields["node"] = Coded(model.hierarchy.nodes, nodes)
    return fields


def answer_columns(
    model: Fitted, choice: Choice, items: Items, ended: Endings, confirmed: Bools | bool = False
) -> dict[str, pa.Array]:
    """Returns the fields of `Answer` as columns. `confirmed` masks the unusual cells that the user vouches for."""
    fields, names = answer_fields(model, choice, replace(ended, items=items)), model.task.part_names
    parts = pa.array(names).take(ended.parts) if names else ended.parts
    columns = {name: field_column(field, len(ended.spent)) for name, field in fields.items()} | {
        "parts": pa.ListArray.from_arrays(offsets_of(ended.counts).astype(np.int32), parts),
        "total_parts": pa.array(items.sizes),
        "full_cost": pa.array(items.full_costs),
    }
    if (doubts := doubt_field(model, choice, items, ended, confirmed)) is not None:
        columns["doubt"] = pa.array(doubts, pa.string())
    return {name: columns[name] for name in Answer.__annotations__ if name in columns}


def range_check(model: Fitted, choice: Choice) -> RangeCheck | None:
    """Returns the check for values far outside training, which only a table model has."""
    task = model.task
    return choice.kept("range check", task, RangeCheck) if isinstance(task, TableTask) else None


def doubt_field(
    model: Fitted, choice: Choice, items: Items, held: Holdings, confirmed: Bools | bool = False
) -> list[str | None] | None:
    """Returns each table row's note on held values far outside the training range, or None for other tasks."""
    if (check := range_check(model, choice)) is None or not isinstance(items, TableItems):
        return None
    return check.doubts(check.of_parts(items.values, owners(held.counts), held.parts, confirmed))


def padded(chunk: Chunk, table: pa.Table) -> pa.Table:
    """Inserts a row of nulls for each skipped record into a table that has a row for each usable one."""
    if len(chunk.used) == len(chunk.records):
        return table
    places = np.full(len(chunk.records), -1)
    places[chunk.used] = np.arange(len(chunk.used))
    return table.take(pa.array(places, mask=places < 0))


def for_every_record(chunk: Chunk, table: pa.Table) -> pa.Table:
    """Returns a row of answers for every record of a chunk, with its source and the reason if it was skipped."""
    count, table = len(chunk.records), padded(chunk, table)
    columns = {
        "source": chunk.records.sources(),
        "row": pa.array(chunk.records.rows()),
        **dict(zip(table.column_names, table.columns, strict=True)),
        "skipped": pa.array(chunk.reasons, pa.string()) if chunk.reasons else pa.nulls(count, pa.string()),
    }
    if chunk.extra:
        columns["kept"] = pa.StructArray.from_arrays(list(map(flat, chunk.extra.values())), list(chunk.extra))
    return pa.table(columns)


def field_column(field: Field, rows: int) -> pa.Array:
    if field is None:
        return pa.nulls(rows)
    if isinstance(field, Coded):
        return pa.array(field.values).take(field.codes)
    if isinstance(field, dict):
        return pa.StructArray.from_arrays(list(map(pa.array, field.values())), list(field))
    if field.ndim > 1:
        offsets = np.arange(0, field.size + 1, field.shape[1], dtype=np.int32)
        return pa.ListArray.from_arrays(offsets, field.ravel())
    return pa.array(field)


def row_of(fields: dict[str, Field], row: int) -> dict[str, Any]:
    """Returns one row of some fields, in plain Python values."""
    return {name: _cell(field, row) for name, field in fields.items()}


def _cell(field: Field, row: int) -> Any:
    if field is None:
        return None
    if isinstance(field, Coded):
        return field.values[field.codes[row]]
    if isinstance(field, dict):
        return {name: values.item(row) for name, values in field.items()}
    return field[row].tolist()
