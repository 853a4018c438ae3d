"""The options of predicting, evaluating, comparing and calibrating with trained models."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, TypedDict

from aia.options.declaration import Column, Columns, Option, declared
from aia.options.point import PointOptions
from aia.options.reading import LabelledReadOptions, ReadOptions, SourceOptions
from aia.options.running import ClusterOptions, DeviceOptions, JobOptions
from aia.options.training import GroupOptions


class LoadOptions(DeviceOptions, total=False):
    predictor: Annotated[Any, Option("Your own predictor, if the model was trained with one.")]
    costs: Annotated[Any, Option("Your own cost function, if the model was trained with one.")]


class KeepOptions(TypedDict, total=False):
    keep: Annotated[
        Columns, Option("Copy this column, such as an id, to the output. Repeatable.", "COL", repeatable=True)
    ]


class NextOptions(PointOptions, ReadOptions, JobOptions, KeepOptions, total=False):
    pass


class UnattendedOptions(TypedDict, total=False):
    """The options for a job that nobody watches."""

    new_only: Annotated[
        bool,
        Option(
            "Write one output for each file into the output folder, and pass over those that are answered already.",
            default=False,
        ),
    ]
    output_format: Annotated[
        str | None,
        Option("The format of those outputs.", usually="parquet", choices=("parquet", "csv", "jsonl")),
    ]
    summary: Annotated[str | Path | None, Option("Write the rows, the bill and any drift as JSON.", "FILE")]
    on_drift: Annotated[
        str | None,
        Option(
            "What to do if the rows differ from those of validation. Even fail gives every answer first.",
            usually="warn",
            choices=("warn", "fail"),
        ),
    ]


class PredictOptions(NextOptions, UnattendedOptions, total=False):
    with_text: Annotated[bool, Option("Add `text_read`, the sentences that were read.", default=False)]


class RowOptions(SourceOptions, total=False):
    """The options for reading one row of a file."""

    label: Annotated[
        Column,
        Option("The column of true labels: a name, or a number from 0.", "COL", usually="as in training"),
    ]


class ExplainOptions(PointOptions, RowOptions, total=False):
    pass


class EvaluateOptions(PointOptions, LabelledReadOptions, ClusterOptions, total=False):
    examples: Annotated[
        int,
        Option("Show this many rows of the data in the report, drawn at random.", "N", default=0, at_least=0),
    ]
    diagnostics: Annotated[
        bool, Option("Add the regret against the reference, and its bound by He et al.", default=False)
    ]


class CalibrateOptions(LabelledReadOptions, GroupOptions, total=False):
    budget: Annotated[
        str | float | Sequence[str | float] | None,
        Option(
            "Also measure the promises under this cap on each row. Repeatable.", "AMOUNT", repeatable=True
        ),
    ]


class CompareOptions(LabelledReadOptions, JobOptions, total=False):
    spend: Annotated[
        str | float | None,
        Option(
            "Give the verdict at this mean cost of a row: an amount (12.5), or a share of everything (40%).",
            "AMOUNT",
            usually="the cheapest of the models' default points",
        ),
    ]
    min_accuracy: Annotated[
        str | None,
        Option("Give the verdict at the cheapest point of any model that was this accurate (80%).", "SHARE"),
    ]
    budget: Annotated[str | float | None, declared(PointOptions)["budget"][1]]
