"""The public classes and functions."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from functools import partial
from numbers import Integral
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack, get_args, overload

import pyarrow as pa

from aia.core.errors import AiaError, UsageError
from aia.core.wording import for_python
from aia.data.output.frames import Output, concatenated, converter
from aia.evaluation.comparing import comparison
from aia.evaluation.evaluator import evaluate
from aia.model.choice import Choice, choose
from aia.model.file import pickled_state, read_model, unpickled, write_model
from aia.model.fitted import Fitted
from aia.model.inspection import frontier_data, frontier_points, inspect_model, inspect_model_file, is_model
from aia.options.declaration import among, checked, declared, listed, with_named_options
from aia.options.labelling import CountOptions, LabelOptions
from aia.options.model_use import (
    CalibrateOptions,
    CompareOptions,
    EvaluateOptions,
    ExplainOptions,
    LoadOptions,
    NextOptions,
    PredictOptions,
    RowOptions,
)
from aia.options.point import PointOptions
from aia.options.training import InspectOptions, TrainOptions, check_train_options, train_options
from aia.predictors.own import Predictor as Predictor
from aia.report.model import render_frontier
from aia.report.results import (
    Comparison,
    Evaluation,
    Explanation,
    Printed,
    check_report_name,
    plot_format,
    with_picture,
)
from aia.runtime.outputs import warn_caller
from aia.serving.answers import Answer
from aia.serving.batches import BatchRun
from aia.serving.episode import Episode
from aia.serving.fetching import Fetch, predict_fetching
from aia.serving.new_files import answer_new_files
from aia.serving.sheets import next_round
from aia.serving.single import answer_one, explain, prepared_item, row_and_label
from aia.serving.summary import check_summary_options, raise_failures, summarise
from aia.tasks.base import Pictured
from aia.tasks.python_data import for_inspection, labelled, plain_item, unlabelled
from aia.training.calibration import calibrate
from aia.training.fitting import fit
from aia.training.inspection import inspect_data

if TYPE_CHECKING:
    import pandas
    import polars

    from aia.report.counting import Count

Labeller = Callable[[list[str]], Iterable[Any]]
AsArrow = Literal["arrow"]
AsPandas = Literal["pandas"]
AsPolars = Literal["polars"]
_MOST_CHOICES = 64


class Model(Printed):
    """A predictor with its whole frontier. Get one from `aia.train` or `aia.load`. Printed, it says what it saves."""

    def __init__(self, fitted: Fitted) -> None:
        self._fitted = fitted
        self._choices: dict[str, Choice] = {}

    def __getstate__(self) -> dict[str, Any]:
        return pickled_state(self._fitted)

    def __setstate__(self, state: dict[str, Any]) -> None:
        Model.__init__(self, unpickled(state))

    @property
    def labels(self) -> list[int] | list[str]:
        """Lists the classes. There are none where the target is a number."""
        return self._fitted.target.values.copy()

    @property
    def frontier(self) -> list[dict[str, Any]]:
        """Lists every measured point by rising cost, with the `spend` that picks it. The last buys everything."""
        return [dict(point) for point in frontier_points(self._fitted)]

    def save(self, path: str | Path) -> None:
        """Writes the model as one file. An existing file is replaced only once the new one is whole."""
        write_model(self._fitted, path)

    @overload
    def predict(
        self,
        data: Any,
        *,
        fetch: Fetch | None = ...,
        output: AsArrow = ...,
        **options: Unpack[PredictOptions],
    ) -> pa.Table: ...
    @overload
    def predict(
        self, data: Any, *, fetch: Fetch | None = ..., output: AsPandas, **options: Unpack[PredictOptions]
    ) -> "pandas.DataFrame": ...
    @overload
    def predict(
        self, data: Any, *, fetch: Fetch | None = ..., output: AsPolars, **options: Unpack[PredictOptions]
    ) -> "polars.DataFrame": ...
    @overload
    def predict(self, data: Any, *, output: str | Path, **options: Unpack[PredictOptions]) -> Any: ...
    @with_named_options
    def predict(
        self,
        data: Any,
        *,
        fetch: Fetch | None = None,
        output: Any = "arrow",
        **options: Unpack[PredictOptions],
    ) -> Any:
        """Answers every row of `data`, in order, as an Arrow table or as `output` says. A pandas index is kept.

        `data` is a path, a data frame, an Arrow table, a Series, an array, or a list of paths, texts, dicts or rows.
        The strings of a list are texts unless they name files or look like paths.

        With `fetch`, `data` is a sheet of open cases, as for `next`. In each round, `fetch(part, rows)` gets the
        rows that want a part, and returns for each its value, None for no result, or `aia.UNAVAILABLE`.

        With `new_only`, `data` and `output` are folders, and the result is the summary as a dict.
        """
        fitted, choice = self._fitted, choose(self._fitted, options)
        if options["new_only"]:
            if fetch is not None or not isinstance(output, str | PathLike) or output in get_args(Output):
                raise UsageError('new_only=True writes into a folder, so give output="DIR/", and no fetch.')
            summary = answer_new_files(fitted, choice, data, fspath(output), options)
            raise_failures(fitted, summary, options, summary)
            return summary
        convert, data = converter(output, data), unlabelled(data, fitted.task)
        check_summary_options(options, data)
        if fetch is None:
            run = BatchRun(fitted, choice, options)
            table, bill, drift = concatenated(run.tables(data)), run.bill, run.drift
        else:
            table, bill, drift = predict_fetching(fitted, choice, data, options, fetch)
        summary = summarise(bill, drift, options)
        answers = convert(table)
        raise_failures(fitted, summary, options, answers)
        return answers

    @overload
    def next(self, data: Any, *, output: AsArrow = ..., **options: Unpack[NextOptions]) -> pa.Table: ...
    @overload
    def next(self, data: Any, *, output: AsPandas, **options: Unpack[NextOptions]) -> "pandas.DataFrame": ...
    @overload
    def next(self, data: Any, *, output: AsPolars, **options: Unpack[NextOptions]) -> "polars.DataFrame": ...
    @with_named_options
    def next(self, data: Any, *, output: Output = "arrow", **options: Unpack[NextOptions]) -> Any:
        """Says which part each row of a sheet of open cases wants next, and gives its answer so far.

        `data` and `output` are as for `predict`. An absent or empty cell is not bought yet.
        """
        convert, choice = converter(output, data), choose(self._fitted, options)
        data = unlabelled(data, self._fitted.task)
        return convert(concatenated(next_round(self._fitted, choice, data, options)))

    @with_named_options
    def predict_one(self, item: Any, **options: Unpack[PointOptions]) -> Answer:
        """Answers one text, one row of a table (a dict, or a row of a pandas frame), one series or one image."""
        return answer_one(self._fitted, self._choose(options), plain_item(item, self._fitted.task))

    @with_named_options
    def evaluate(self, data: Any, **options: Unpack[EvaluateOptions]) -> Evaluation:
        """Measures the frontier and the baselines on labelled rows that did not train the model."""
        choice = choose(self._fitted, options)
        data, options["label"] = labelled(data, self._fitted.task, options["label"])
        return Evaluation(*evaluate(self._fitted, choice, data, options))

    @with_named_options
    def explain(self, item: Any, *, row: int | None = None, **options: Unpack[ExplainOptions]) -> Explanation:
        """Shows what is bought for one item, as `predict_one` takes it, and how each part moves the answer.

        With `row`, `item` is data as for `predict`, and that row of it is explained, counted from 0.
        """
        fitted, choice, true_label = self._fitted, choose(self._fitted, options), None
        reading = checked(RowOptions, among(options, declared(RowOptions)))
        if row is not None:
            if not isinstance(row, Integral) or row < 0:
                raise UsageError(f"row= cannot be {row!r}. Give a whole number, 0 or more.")
            prepared, true_label = row_and_label(fitted, unlabelled(item, fitted.task), row, reading, choice)
        elif reading != checked(RowOptions, {}):
            raise UsageError(
                "The options for reading files apply only to a row of a file. Say which row to explain with row=."
            )
        else:
            prepared = prepared_item(fitted, plain_item(item, fitted.task), choice)
        picture = fitted.task.picture(prepared) if isinstance(fitted.task, Pictured) else None
        return with_picture(explain(fitted, choice, prepared, true_label), picture)

    @with_named_options
    def start(
        self,
        *,
        known: Mapping[Any, Any] | None = None,
        bought: Mapping[Any, Any] | None = None,
        total_parts: int | None = None,
        **options: Unpack[PointOptions],
    ) -> Episode:
        """Starts a live episode. `known` parts are free. `bought` ones were paid for earlier, and count in the cost.

        `total_parts` is a text's or a series' length, if that is known.
        """
        return Episode(self._fitted, self._choose(options), known or {}, bought or {}, total_parts)

    @with_named_options
    def calibrate(self, data: Any, **options: Unpack[CalibrateOptions]) -> "Model":
        """Returns a copy of the model whose points and promises are measured on fresh labelled rows."""
        data, options["label"] = labelled(data, self._fitted.task, options["label"])
        return Model(calibrate(self._fitted, data, options))

    def _choose(self, options: PointOptions) -> Choice:
        """Chooses a point and remembers it, so that a loop over single items gets each point's warnings once."""
        if (choice := self._choices.get(key := repr(options))) is None:
            if len(self._choices) >= _MOST_CHOICES:
                self._choices.clear()
            choice = self._choices[key] = choose(self._fitted, options)
        return choice

    def __str__(self) -> str:
        return "\n".join([repr(self), *render_frontier(frontier_data(self._fitted), for_python)])

    def __repr__(self) -> str:
        task, rows = self._fitted.task.name, self._fitted.training.rows
        target = f"{len(self.labels)} classes" if self.labels else f"a {self._fitted.target.kind}"
        return f"<aia.Model: {task}, {target}, {rows:,} training rows>"


@with_named_options
def train(data: Any, **options: Unpack[TrainOptions]) -> Model:
    """Learns the predictor and the whole frontier from labelled rows.

    `data` is a path, a list of paths, a data frame, an Arrow table, a list of dicts, or an array whose last column
    is the label.
    """
    check_train_options(options)
    data, options["label"] = labelled(data, None, options["label"])
    return Model(fit(data, options))


@overload
def label(
    data: Any,
    *,
    labeller: Labeller | None = ...,
    cheap_labeller: Labeller | None = ...,
    output: AsArrow = ...,
    **options: Unpack[LabelOptions],
) -> pa.Table: ...
@overload
def label(
    data: Any,
    *,
    labeller: Labeller | None = ...,
    cheap_labeller: Labeller | None = ...,
    output: AsPandas,
    **options: Unpack[LabelOptions],
) -> "pandas.DataFrame": ...
@overload
def label(
    data: Any,
    *,
    labeller: Labeller | None = ...,
    cheap_labeller: Labeller | None = ...,
    output: AsPolars,
    **options: Unpack[LabelOptions],
) -> "polars.DataFrame": ...
@with_named_options
def label(
    data: Any,
    *,
    labeller: Labeller | None = None,
    cheap_labeller: Labeller | None = None,
    output: Output = "arrow",
    **options: Unpack[LabelOptions],
) -> Any:
    """Labels texts as a paid model would, and pays for few. `labeller` takes a list of texts and gives their labels.

    `cheap_labeller` is such a function for a cheaper model.

    `data` and `output` are as for `Model.predict`. The bill and the certified agreement are JSON in the table's
    `schema.metadata[b"summary"]`, or a dict in a pandas frame's `attrs["summary"]`.
    """
    from aia.labelling.label_job import open_label_job
    from aia.paid.paid_model import PaidModel
    from aia.report.label_page import write_summary_files

    convert = converter(output, data)
    check_report_name(options["report"])
    with open_label_job(
        unlabelled(data, None), options, PaidModel.of(options, labeller, cheap_labeller)
    ) as job:
        if options["dry_run"]:
            return convert(pa.Table.from_pylist([asdict(job.quote())]))
        done = job.run()
        rows = concatenated(done.tables())
        # An error would lose rows that have been paid for.
        for write in (partial(write_summary_files, options=options), job.save):
            try:
                write(done)
            except AiaError as error:
                warn_caller(error.message)
    if shortfall := done.summary.shortfall:
        warn_caller(shortfall)
    return convert(rows.replace_schema_metadata({"summary": json.dumps(asdict(done.summary))}))


@with_named_options
def count(data: Any, *, labeller: Labeller | None = None, **options: Unpack[CountOptions]) -> "Count":
    """Estimates the share of the texts to which a paid model would give each label, and pays for few.

    `data` and `labeller` are as for `label`, whose journal it shares.
    """
    from aia.labelling.counting.job import open_count_job
    from aia.paid.paid_model import PaidModel
    from aia.report.counting import Count, count_warnings

    if (plot := options["plot"]) is not None:
        plot_format(plot)
    with open_count_job(unlabelled(data, None), options, PaidModel.of(options, labeller)) as job:
        if options["dry_run"]:
            return Count(job.quote())
        result = Count(summary := job.run())
    if plot is not None:
        result.plot(plot)
    for warning in filter(None, [*count_warnings(summary), summary.shortfall]):
        warn_caller(warning)
    return result


@with_named_options
def load(path: str | Path, **options: Unpack[LoadOptions]) -> Model:
    """Opens a model file. It never holds your own predictor or cost function, so those are passed again here."""
    return Model(read_model(path, among(options, ("predictor", "costs")), options["device"]))


@with_named_options
def compare(
    models: Iterable[Model | str | Path] | Mapping[str, Model | str | Path],
    data: Any,
    **options: Unpack[CompareOptions],
) -> Comparison:
    """Finds which model is better at equal cost, on the same labelled rows. `models` is a list, or a dict by name."""
    given = list(models.values() if isinstance(models, Mapping) else listed(models))
    if len(given) < 2 or not all(isinstance(model, Model | str | PathLike) for model in given):
        raise UsageError("models= must be a list or a dict of two or more models, or of their paths.")
    paths = [f"model {place}" if isinstance(own, Model) else own for place, own in enumerate(given, 1)]
    names = map(str, models) if isinstance(models, Mapping) else comparison.model_names(paths)
    fitted = [model._fitted if isinstance(model, Model) else read_model(model) for model in given]
    data, options["label"] = labelled(data, fitted[0].task, options["label"])
    return Comparison(comparison.compare(dict(zip(names, fitted, strict=True)), data, options))


@with_named_options
def inspect(data: Any, **options: Unpack[InspectOptions]) -> dict[str, Any]:
    """Describes a model or a model file, or how `train` would read some data, as the JSON of `aia inspect` does."""
    if isinstance(data, Model) or (isinstance(data, str | PathLike) and is_model(fspath(data))):
        for name in (name for name, value in options.items() if value not in (None, False)):
            raise UsageError(f"{name}= applies to data, and this is a model. Leave it out.")
        return dict(
            inspect_model(data._fitted) if isinstance(data, Model) else inspect_model_file(fspath(data))
        )
    data, options["label"] = for_inspection(data, options["label"])
    return dict(inspect_data(data, train_options(**options)))
