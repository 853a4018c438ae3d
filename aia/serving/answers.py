"""An answer for every record."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Floats, Ints, offsets_of, owners, ranges
from aia.core.environment import Environment
from aia.core.loop import Paths, record
from aia.core.parts import Items
from aia.core.state import Policy
from aia.data.columns.cells import flat
from aia.frontier.choice import Choice
from aia.model.fitted import Fitted
from aia.serving.fields import answer_fields, as_column
from aia.tasks.reader import Chunk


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


def run(model: Fitted, choice: Choice, items: Items) -> Paths:
    if not len(items.sizes):
        none = np.empty(0, np.int64)
        return Paths(
            offsets_of(none),
            np.empty((0, len(model.target.prior))),
            np.empty(0),
            none,
            np.empty(0),
            np.empty((0, 0)),
        )
    environment, policy = environment_of(model, choice, items)
    return record(environment, policy, environment.start(np.arange(len(items.sizes))))


def environment_of(model: Fitted, choice: Choice, items: Items) -> tuple[Environment, Policy]:
    plan = choice.plan(model.frontier)
    predictor = model.predictors[plan.predictor]
    return Environment(items, predictor, model.order, plan.chooser, choice.budgets(items)), plan.policy


def acquired_parts(model: Fitted, choice: Choice, prepared: pa.Table) -> Bools:
    """For each row and part, whether the row ends up with it."""
    items = model.task.items(prepared)
    parts, counts = _acquired(items, run(model, choice, items))
    acquired = np.zeros((len(counts), items.sizes.max()), bool)
    acquired[owners(counts), parts] = True
    return acquired


def answer_chunk(model: Fitted, choice: Choice, chunk: Chunk, with_text: bool = False) -> pa.Table:
    items = model.task.items(chunk.prepared)
    paths = run(model, choice, items)
    outcome = paths.outcome()
    answers = answer_columns(model, choice, items, outcome.belief, outcome.spent, *_acquired(items, paths))
    if with_text:
        answers["text_read"] = _text_read(model.task.show(chunk.prepared), paths)
    return for_every_record(chunk, pa.table(answers))


def for_every_record(chunk: Chunk, table: pa.Table) -> pa.Table:
    """From a row for each of the records that were used."""
    count = len(chunk.records)
    if len(chunk.used) < count:
        places = np.full(count, -1)
        places[chunk.used] = np.arange(len(chunk.used))
        table = table.take(pa.array(places, mask=places < 0))

    columns = {
        "source": pa.repeat(chunk.records.source, count),
        "row": pa.array(chunk.records.first_row + np.arange(count)),
        **dict(zip(table.column_names, table.columns, strict=True)),
        "skipped": pa.array(chunk.reasons, pa.string()) if chunk.reasons else pa.nulls(count, pa.string()),
    }
    if chunk.extra:
        columns["kept"] = pa.StructArray.from_arrays(list(map(flat, chunk.extra.values())), list(chunk.extra))
    return pa.table(columns)


def as_answer(row: dict[str, Any]) -> Answer:
    return Answer(**{name: value for name, value in row.items() if name not in ("source", "row")})


def answer_columns(
    model: Fitted, choice: Choice, items: Items, belief: Floats, spent: Floats, parts: Ints, counts: Ints
) -> dict[str, pa.Array]:
    """`parts` has those of each item, end to end, and `counts` how many they are."""
    fields, names, offsets = (
        answer_fields(model, choice, belief, spent),
        model.task.part_names,
        offsets_of(counts),
    )
    columns = {name: as_column(field, len(spent)) for name, field in fields.items()} | {
        "parts": pa.ListArray.from_arrays(
            offsets.astype(np.int32), pa.array(names).take(parts) if names else parts
        ),
        "total_parts": pa.array(items.sizes),
        "full_cost": pa.array(items.full_costs),
    }
    return {name: columns[name] for name in Answer.__annotations__ if name in columns}


def _acquired(items: Items, paths: Paths) -> tuple[Ints, Ints]:
    """Each item's free parts, then its purchases; and how many it has."""
    free, counts = items.free_parts, paths.counts
    offsets = offsets_of(counts + len(free))
    parts = np.empty(offsets[-1], np.int64)
    parts[offsets[:-1, None] + np.arange(len(free))] = free
    parts[ranges(offsets[:-1] + len(free), counts)] = paths.bought(counts)
    return parts, counts + len(free)


def _text_read(shown: list[list[str]], paths: Paths) -> pa.Array:
    """In the order of the text, whatever the order of reading."""
    read = np.split(paths.bought(), offsets_of(paths.counts)[1:-1])
    texts = [" ".join(parts[part] for part in sorted(own)) for parts, own in zip(shown, read, strict=False)]
    return pa.array(texts, pa.string())
