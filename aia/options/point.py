"""The options that pick a point on the frontier."""

import math
from numbers import Real
from typing import Annotated, TypedDict

from aia.core.errors import UsageError
from aia.options.declaration import Option


class PointOptions(TypedDict, total=False):
    spend: Annotated[
        str | float | None,
        Option("This much an item on average (12.5), or this share of the whole bill (40%).", "AMOUNT"),
    ]
    lam: Annotated[float | None, Option("Minimise loss + L x cost / full cost.", "L")]
    max_drop: Annotated[
        str | None, Option("With 95% confidence, at most this much worse than acquiring everything.", "SHARE")
    ]
    budget: Annotated[
        str | float | None,
        Option("Never more than this on one item (30, or 50% of its own full cost).", "AMOUNT"),
    ]
    recall: Annotated[
        str | None,
        Option("With 95% confidence, call this share of the positive rows positive.", "SHARE"),
    ]
    positive: Annotated[
        str | int | None,
        Option("The class of --recall, AUROC and average precision.", "LABEL", usually="the rarer of two"),
    ]
    accuracy: Annotated[
        str | None, Option("With a hierarchy: back off to coarser labels to stay this accurate.", "SHARE")
    ]
    coverage: Annotated[
        str | None,
        Option("For a number: the share of true values that the interval holds.", "SHARE", usually="90%"),
    ]


def check_lambda(lam: object) -> None:
    if not (isinstance(lam, Real) and 0 <= float(lam) < math.inf):
        raise UsageError(f"--lambda cannot be {lam!r}. Give a number, 0 or more.")
