"""The options that pick an operating point on the trade-off between cost and loss."""

import math
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Annotated, Any, TypedDict

from aia.core.errors import UsageError
from aia.core.wording import joined, option
from aia.options.declaration import Option, among


class PointOptions(TypedDict, total=False):
    spend: Annotated[
        str | float | None,
        Option(
            "The mean cost per row: an amount (12.5), or a share of the cost of buying everything (40%).",
            "AMOUNT",
        ),
    ]
    min_accuracy: Annotated[
        str | None,
        Option("Spend the least that reaches this accuracy (80%), with 95% confidence.", "SHARE"),
    ]
    lam: Annotated[
        float | None,
        Option(
            "The weight of cost against mistakes: buying everything is as bad as L mistakes. A higher L buys less.",
            "L",
        ),
    ]
    max_drop: Annotated[
        str | None,
        Option(
            "Spend the least that loses at most this much accuracy against buying everything, with 95% confidence. "
            "1% means one percentage point.",
            "SHARE",
        ),
    ]
    budget: Annotated[
        str | float | None,
        Option(
            "The most that any one row may cost: an amount (30), or a share of that row's full cost (50%).",
            "AMOUNT",
        ),
    ]
    recall: Annotated[
        str | None,
        Option("Find at least this share (90%) of the positive rows, with 95% confidence.", "SHARE"),
    ]
    positive: Annotated[
        str | int | None,
        Option(
            "The positive label, for --recall and the AUROC.",
            "LABEL",
            usually="the rarer of two",
        ),
    ]
    accuracy: Annotated[
        str | None,
        Option(
            "For a model trained with --hierarchy: answer with a group of labels where that is needed to stay this "
            "accurate (95%).",
            "SHARE",
        ),
    ]
    coverage: Annotated[
        str | None,
        Option(
            "For a model that predicts a number: how often its prediction interval contains the true value.",
            "SHARE",
            usually="90%",
        ),
    ]


def checked_picks(options: Mapping[str, Any]) -> Collection[str]:
    """Returns the names of the given options that pick an operating point (at most one). Raises on a conflict."""
    picks = among(options, ("spend", "min_accuracy", "max_drop", "lam"))
    if len(picks) > 1:
        raise UsageError.of(
            "{} each choose how much to buy. Give only one of them. You can add {--budget} to any.",
            joined(" and ", map(option, picks)),
        )
    for promise in ("min_accuracy", "max_drop"):
        if promise in picks and options.get("recall") is not None:
            raise UsageError.of(
                "{--recall} gives up accuracy to find more positive rows, so it does not go with {}. Use {--spend} "
                "with it.",
                option(promise),
            )
    return picks


def check_lambda(lam: object) -> None:
    if not (isinstance(lam, Real) and 0 <= float(lam) < math.inf):
        raise UsageError.of("{--lambda} cannot be {}. Give a number, 0 or more.", repr(lam))
