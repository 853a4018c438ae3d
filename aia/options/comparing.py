"""The options of comparing models."""

from typing import Annotated

from aia.options.declaration import Option, declared
from aia.options.point import PointOptions
from aia.options.reading import LabelledReadOptions
from aia.options.running import JobOptions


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
