"""The Python API."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from aia.model import operations
from aia.model.calibration import calibrate
from aia.model.choice import choose
from aia.model.episode import Episode
from aia.model.evaluation import Evaluation
from aia.model.file import read_model, write_model
from aia.model.fitted import Fitted
from aia.model.options import TrainOptions, listed
from aia.model.prediction import Answer, answer_chunk, as_answer
from aia.model.training import fit
from aia.predictors.own import Predictor


class Model:
    """A predictor with its whole frontier. Get one from `aia.train` or `aia.load`.

    `lam`, `spend`, `budget`, `max_drop` and `accuracy` pick a point on the frontier, as they do on the command line.
    """

    def __init__(self, fitted: Fitted) -> None:
        self._fitted = fitted

    @property
    def labels(self) -> list[int] | list[str]:
        return self._fitted.classes.values.copy()

    def save(self, path: str | Path) -> None:
        """Write one file. An existing file is replaced only once the new one is whole."""
        write_model(self._fitted, path)

    def predict(
        self,
        data: Any,
        *,
        lam: float | None = None,
        spend: str | float | None = None,
        budget: str | float | None = None,
        max_drop: str | None = None,
        accuracy: str | None = None,
        text: str | int | None = None,
        image_set: str | None = None,
        keep: str | int | Sequence[str | int] | None = None,
        with_text: bool = False,
        strict: bool = False,
        max_skipped: str | None = None,
        jobs: int | None = None,
    ) -> pa.Table:
        """A row for every row of `data`, in order."""
        choice = choose(
            self._fitted, lam=lam, spend=spend, budget=budget, max_drop=max_drop, accuracy=accuracy
        )
        kept = listed(keep)
        tables = operations.predict(
            self._fitted,
            choice,
            data,
            text=text,
            image_set=image_set,
            keep=kept,
            with_text=with_text,
            strict=strict,
            max_skipped=max_skipped,
            jobs=jobs,
        )
        return pa.concat_tables(list(tables), promote_options="permissive")

    def predict_one(
        self,
        item: Any,
        *,
        lam: float | None = None,
        spend: str | float | None = None,
        budget: str | float | None = None,
        max_drop: str | None = None,
        accuracy: str | None = None,
    ) -> Answer:
        """The answer for a text, or for a dict of a table row's cells."""
        choice = choose(
            self._fitted, lam=lam, spend=spend, budget=budget, max_drop=max_drop, accuracy=accuracy
        )
        return as_answer(
            answer_chunk(self._fitted, choice, operations.one_item(self._fitted, item)).to_pylist()[0]
        )

    def evaluate(
        self,
        data: Any,
        *,
        lam: float | None = None,
        spend: str | float | None = None,
        budget: str | float | None = None,
        max_drop: str | None = None,
        accuracy: str | None = None,
        text: str | int | None = None,
        image_set: str | None = None,
        label: str | int | None = None,
        min_parts: int | None = None,
        max_parts: int | None = None,
        strict: bool = False,
        max_skipped: str | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
        diagnostics: bool = False,
    ) -> Evaluation:
        """The frontier beside the baselines, on labelled rows."""
        return operations.evaluate(
            self._fitted,
            choose(self._fitted, lam=lam, spend=spend, budget=budget, max_drop=max_drop, accuracy=accuracy),
            data,
            text=text,
            image_set=image_set,
            label=label,
            min_parts=min_parts,
            max_parts=max_parts,
            strict=strict,
            max_skipped=max_skipped,
            jobs=jobs,
            scheduler=scheduler,
            diagnostics=diagnostics,
        )

    def start(
        self,
        *,
        known: Mapping[Any, Any] | None = None,
        total_parts: int | None = None,
        lam: float | None = None,
        spend: str | float | None = None,
        budget: str | float | None = None,
        max_drop: str | None = None,
        accuracy: str | None = None,
    ) -> Episode:
        """A live episode. `known` parts are free; `total_parts` is a text's or a series' length, if known."""
        choice = choose(
            self._fitted, lam=lam, spend=spend, budget=budget, max_drop=max_drop, accuracy=accuracy
        )
        return Episode(self._fitted, choice, known or {}, total_parts)

    def calibrate(
        self,
        data: Any,
        *,
        budget: str | float | Sequence[str | float] | None = None,
        text: str | int | None = None,
        image_set: str | None = None,
        label: str | int | None = None,
        min_parts: int | None = None,
        max_parts: int | None = None,
        strict: bool = False,
        max_skipped: str | None = None,
    ) -> "Model":
        """A copy whose operating points and certificates are measured on fresh labelled rows.

        `budget` names caps to certify `max_drop` under.
        """
        return Model(
            calibrate(
                self._fitted,
                data,
                budget=listed(budget),
                text=text,
                image_set=image_set,
                label=label,
                min_parts=min_parts,
                max_parts=max_parts,
                strict=strict,
                max_skipped=max_skipped,
            )
        )

    def __repr__(self) -> str:
        task, rows = self._fitted.task.name, self._fitted.training["rows"]
        return f"<aia.Model: {task}, {len(self.labels)} classes, {rows:,} training rows>"


def train(data: Any, **options: Any) -> Model:
    """Learn the predictor and the whole frontier from a path, a list of paths, an Arrow table or a data frame.

    The options are those of `aia train`, with underscores; `--lambda` is `lam`.
    """
    return Model(fit(data, TrainOptions.of(options)))


def load(path: str | Path, *, predictor: Predictor | Any = None, costs: Any = None) -> Model:
    """A model file never holds your own predictor or cost function, so those are passed again here."""
    return Model(read_model(path, {"predictor": predictor, "costs": costs}))
