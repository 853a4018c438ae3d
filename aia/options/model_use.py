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
            "Write one output file per input file into the output folder, and skip the files that an earlier run "
            "answered.",
            default=False,
        ),
    ]
    output_format: Annotated[
        str | None,
        Option(
            "With --new-only: the format of the output files.",
            usually="parquet",
            choices=("parquet", "csv", "jsonl"),
        ),
    ]
    summary: Annotated[
        str | Path | None, Option("Write the row counts, the bill and any drift to this JSON file.", "FILE")
    ]
    on_drift: Annotated[
        str | None,
        Option(
            "What to do if the data differs from the model's validation rows. With fail, every answer is still "
            "written, and the exit code is also 1 if the data cannot be checked.",
            usually="warn",
            choices=("warn", "fail"),
        ),
    ]


class PredictOptions(NextOptions, UnattendedOptions, total=False):
    with_text: Annotated[
        bool, Option("Add the field `text_read`, with the sentences that were read.", default=False)
    ]


class RowOptions(SourceOptions, total=False):
    """The options for reading one row of a file."""

    label: Annotated[
        Column,
        Option("The column of true labels, by name or by number from 0.", "COL", usually="as in training"),
    ]


class ExplainOptions(PointOptions, RowOptions, total=False):
    pass


class EvaluateOptions(PointOptions, LabelledReadOptions, ClusterOptions, total=False):
    examples: Annotated[
        int,
        Option("Show this many rows of the data in the report, drawn at random.", "N", default=0, at_least=0),
    ]
    diagnostics: Annotated[
        bool,
        Option(
            "Also show the regret against the reference policy, and the bound of He et al. on it.",
            default=False,
        ),
    ]


class CalibrateOptions(LabelledReadOptions, GroupOptions, total=False):
    budget: Annotated[
        str | float | Sequence[str | float] | None,
        Option(
            "Also measure the promises for use with this --budget. Repeatable.", "AMOUNT", repeatable=True
        ),
    ]


class CompareOptions(LabelledReadOptions, JobOptions, total=False):
    spend: Annotated[
        str | float | None,
        Option(
            "Compare at this mean cost per row: an amount (12.5), or a share of the full cost (40%).",
            "AMOUNT",
            usually="the lowest of the models' default costs",
        ),
    ]
    min_accuracy: Annotated[
        str | None,
        Option(
            "Compare at the lowest cost at which any model reaches this accuracy (80%), with 95% confidence.",
            "SHARE",
        ),
    ]
    budget: Annotated[str | float | None, declared(PointOptions)["budget"][1]]
