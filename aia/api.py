"""The public classes and functions."""

import json
import warnings
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, Unpack

import pyarrow as pa

from aia.core.errors import AiaError
from aia.core.messages import for_caller
from aia.evaluation.evaluating import evaluate
from aia.evaluation.evaluator import Evaluation
from aia.frontier.choice import choose
from aia.labelling.callers.function import Labeller
from aia.labelling.job import open_job
from aia.labelling.paid_model import PaidModel
from aia.model.file import read_model, write_model
from aia.model.fitted import Fitted
from aia.options.declaration import with_named_options
from aia.options.labelling import LabelOptions
from aia.options.model_use import CalibrateOptions, EvaluateOptions, NextOptions, PredictOptions
from aia.options.point import PointOptions
from aia.options.python_wording import in_python_words
from aia.options.training import TrainOptions, train_options
from aia.predictors.own import Predictor
from aia.serving import batches
from aia.serving.answers import Answer, answer_chunk, as_answer
from aia.serving.episode import Episode
from aia.serving.fetching import Fetch, predict_fetching
from aia.serving.rounds import next_round
from aia.serving.single import one_item
from aia.training.calibration import calibrate
from aia.training.fitting import fit


class Model:
    """A predictor with its whole frontier. Get one from `aia.train` or `aia.load`."""

    def __init__(self, fitted: Fitted) -> None:
        self._fitted = fitted

    @property
    def labels(self) -> list[int] | list[str]:
        """The classes. There are none where the target is a number."""
        return self._fitted.target.values.copy()

    @in_python_words
    def save(self, path: str | Path) -> None:
        """Write one file. An existing file is replaced only once the new one is whole."""
        write_model(self._fitted, path)

    @in_python_words
    @with_named_options
    def predict(
        self, data: Any, *, fetch: Fetch | None = None, **options: Unpack[PredictOptions]
    ) -> pa.Table:
        """A row for every row of `data`, in order.

        With `fetch`, `data` is a sheet of open cases, as for `next`. In each round, `fetch(part, rows)` gets the rows
        that want a part, and returns for each its value, None for no result, or `aia.UNAVAILABLE`.
        """
        choice = choose(self._fitted, options)
        if fetch is not None:
            return predict_fetching(self._fitted, choice, data, options, fetch)
        tables = batches.predict(self._fitted, choice, data, options)
        return pa.concat_tables(list(tables), promote_options="permissive")

    @in_python_words
    @with_named_options
    def next(self, data: Any, **options: Unpack[NextOptions]) -> pa.Table:
        """One round for a sheet of open cases: what each row wants next, and its answer so far."""
        tables = next_round(self._fitted, choose(self._fitted, options), data, options)
        return pa.concat_tables(list(tables), promote_options="permissive")

    @in_python_words
    @with_named_options
    def predict_one(self, item: Any, **options: Unpack[PointOptions]) -> Answer:
        """The answer for a text, or for a dict of a table row's cells."""
        choice = choose(self._fitted, options)
        [row] = answer_chunk(self._fitted, choice, one_item(self._fitted, item, choice)).to_pylist()
        return as_answer(row)

    @in_python_words
    @with_named_options
    def evaluate(self, data: Any, **options: Unpack[EvaluateOptions]) -> Evaluation:
        """The frontier beside the baselines, on labelled rows."""
        return evaluate(self._fitted, choose(self._fitted, options), data, options)

    @in_python_words
    @with_named_options
    def start(
        self,
        *,
        known: Mapping[Any, Any] | None = None,
        bought: Mapping[Any, Any] | None = None,
        total_parts: int | None = None,
        **options: Unpack[PointOptions],
    ) -> Episode:
        """A live episode. `known` parts are free, and `bought` ones were paid for earlier, and are charged.

        `total_parts` is a text's or a series' length, if known.
        """
        return Episode(self._fitted, choose(self._fitted, options), known or {}, total_parts, bought)

    @in_python_words
    @with_named_options
    def calibrate(self, data: Any, **options: Unpack[CalibrateOptions]) -> "Model":
        """A copy whose operating points and certificates are measured on fresh labelled rows."""
        return Model(calibrate(self._fitted, data, options))

    def __repr__(self) -> str:
        task, rows = self._fitted.task.name, self._fitted.training.rows
        target = f"{len(self.labels)} classes" if self.labels else f"a {self._fitted.target.kind}"
        return f"<aia.Model: {task}, {target}, {rows:,} training rows>"


@in_python_words
@with_named_options
def train(data: Any, **options: Unpack[TrainOptions]) -> Model:
    """Learn the predictor and the whole frontier from a path, a list of paths, an Arrow table or a data frame."""
    return Model(fit(data, train_options(**options)))


@in_python_words
@with_named_options
def label(data: Any, *, labeller: Labeller | None = None, **options: Unpack[LabelOptions]) -> pa.Table:
    """Label texts as a paid model would, paying for few. `labeller` takes a list of texts, and gives their labels.

    The bill and the certified agreement are JSON in the table's `schema.metadata[b"summary"]`.
    """
    with open_job(data, options, PaidModel.of(options, labeller)) as job:
        if options["dry_run"]:
            return pa.Table.from_pylist([asdict(job.quote())])
        labelled = job.run()
        rows = pa.concat_tables(list(labelled.tables()), promote_options="permissive")
        # An error would lose rows that have been paid for.
        try:
            job.save(labelled)
        except AiaError as error:
            warnings.warn(for_caller(str(error)), stacklevel=4)
    if shortfall := labelled.summary.shortfall:
        warnings.warn(for_caller(f"{shortfall} {labelled.notice}".strip()), stacklevel=4)
    return rows.replace_schema_metadata({"summary": json.dumps(asdict(labelled.summary))})


@in_python_words
def load(path: str | Path, *, predictor: Predictor | Any = None, costs: Any = None) -> Model:
    """A model file never holds your own predictor or cost function, so those are passed again here."""
    return Model(read_model(path, {"predictor": predictor, "costs": costs}))
