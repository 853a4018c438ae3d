"""`aia eval`: from a model and labelled data to an evaluation."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from aia.data.sources import open_sources
from aia.evaluation.evaluator import Evaluation, Evaluator
from aia.frontier.choice import Choice
from aia.frontier.notices import announce
from aia.model.fitted import Fitted
from aia.options.model_use import EvaluateOptions
from aia.runtime.executor import Executor, executing, serial_linear_algebra
from aia.tasks.reader import Chunk, Reader
from aia.tasks.shards import over_shards


def evaluate(model: Fitted, choice: Choice, data: Any, options: EvaluateOptions) -> Evaluation:
    options = model.with_reading(options)
    reader = Reader.labelled(model.task, options, model.label_column, model.target.kind)
    evaluator = Evaluator(model, choice, options.get("diagnostics", False), options.get("examples", 0))
    with (
        executing(
            1 if model.training.own_code else options.get("jobs"), options.get("scheduler")
        ) as executor,
        open_sources(data, options, split="test") as sources,
        serial_linear_algebra(),
    ):
        for part in over_shards(
            reader, sources, executor, partial(_evaluate_shard, evaluator.fresh(), executor)
        ):
            evaluator.absorb(part)
        if not evaluator.rows:
            raise reader.nothing_usable(sources)
        announce(model, choice)
        return evaluator.result(reader.skips.counts, reader.filtered)


def _evaluate_shard(blank: Evaluator, executor: Executor, shard: int, chunks: Iterator[Chunk]) -> Evaluator:
    evaluator = blank.fresh()
    evaluator.add(chunks, executor)
    return evaluator
