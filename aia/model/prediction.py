"""An answer for every record."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.arrays import Floats, Ints, offsets_of, ranges
from aia.core.loop import Paths, record
from aia.core.market import Market
from aia.core.parts import Items
from aia.data.cells import flat
from aia.model.choice import Choice
from aia.model.fitted import Fitted
from aia.model.reading import Chunk

_DECIMALS = 6
# Enough to hide the rounding of sums such as 22.78 + 9.31, and to keep prices in seconds.
_COST_DECIMALS = 9


@dataclass(frozen=True, kw_only=True)
class Answer:
    """One item's answer. It has the fields of a row of `Model.predict`."""

    label: int | str | None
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
            np.empty((0, len(model.classes))),
            np.empty(0),
            none,
            np.empty(0),
            np.empty((0, 0)),
        )
    plan = model.frontier.plan(choice.point)
    market = Market(items, model.predictors[plan.predictor], model.order, plan.chooser, choice.budgets(items))
    return record(market, plan.policy, market.start(np.arange(len(items.sizes))))


def answer_chunk(model: Fitted, choice: Choice, chunk: Chunk, with_text: bool = False) -> pa.Table:
    items = model.task.items(chunk.prepared)
    paths = run(model, choice, items)
    answers = _answers(model, items, paths)
    if model.hedging and (nodes := choice.hedge(model, paths.outcome().belief)) is not None:
        answers["node"] = pa.array(model.hedging.hierarchy.nodes).take(nodes)
    if with_text:
        answers["text_read"] = _text_read(model.task.show(chunk.prepared), paths)
    table = pa.table(answers)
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


def answer_of(
    model: Fitted,
    choice: Choice,
    belief: Floats,
    parts: list[Any],
    size: int | None,
    cost: float,
    full_cost: float | None,
) -> Answer:
    """For one belief, as a row of `answer_chunk` would have it."""
    [code] = model.loss.answers(belief)
    probabilities = belief[0].astype(np.float64).round(_DECIMALS).tolist()
    nodes = choice.hedge(model, belief)
    return Answer(
        label=model.classes.values[code],
        confidence=probabilities[code],
        probabilities=dict(zip(model.classes.names, probabilities, strict=True)),
        parts=parts,
        total_parts=size,
        cost=round(float(cost), _COST_DECIMALS),
        full_cost=full_cost,
        node=model.hedging.hierarchy.nodes[nodes[0]] if model.hedging and nodes is not None else None,
    )


def as_answer(row: dict[str, Any]) -> Answer:
    return Answer(**{name: value for name, value in row.items() if name not in ("source", "row")})


def _answers(model: Fitted, items: Items, paths: Paths) -> dict[str, pa.Array]:
    outcome = paths.outcome()
    classes = model.loss.answers(outcome.belief)
    belief = outcome.belief.astype(np.float64).round(_DECIMALS)
    parts, offsets = _acquired(items, paths)
    names = model.task.part_names
    return {
        "label": pa.array(model.classes.values).take(classes),
        "confidence": pa.array(belief[np.arange(len(classes)), classes]),
        "probabilities": pa.StructArray.from_arrays(list(map(pa.array, belief.T)), model.classes.names),
        "parts": pa.ListArray.from_arrays(
            offsets.astype(np.int32), pa.array(names).take(parts) if names else parts
        ),
        "total_parts": pa.array(items.sizes),
        "cost": pa.array(outcome.spent.round(_COST_DECIMALS)),
        "full_cost": pa.array(items.full_costs),
    }


def _acquired(items: Items, paths: Paths) -> tuple[Ints, Ints]:
    """Each item's free parts, then its purchases."""
    free, counts = items.free_parts, paths.counts
    offsets = offsets_of(counts + len(free))
    parts = np.empty(offsets[-1], np.int64)
    parts[offsets[:-1, None] + np.arange(len(free))] = free
    parts[ranges(offsets[:-1] + len(free), counts)] = paths.bought(counts)
    return parts, offsets


def _text_read(shown: list[list[str]], paths: Paths) -> pa.Array:
    """In the order of the text, whatever the order of reading."""
    read = np.split(paths.bought(), offsets_of(paths.counts)[1:-1])
    texts = [" ".join(parts[part] for part in sorted(own)) for parts, own in zip(shown, read, strict=False)]
    return pa.array(texts, pa.string())
