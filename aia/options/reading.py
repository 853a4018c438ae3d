"""The options that say how data is read."""

from typing import Annotated, TypedDict

from aia.core.errors import UsageError
from aia.options.declaration import Option


class SourceOptions(TypedDict, total=False):
    """Of every command that reads data."""

    text: Annotated[
        str | int | None, Option("The text's column: a name or a 0-based number.", "COL", usually="inferred")
    ]
    image_set: Annotated[str | None, Option("The split of a VOCdevkit, such as train or val.", "NAME")]


class ReadOptions(SourceOptions, total=False):
    """Of those that read every row."""

    strict: Annotated[bool, Option("Stop at the first row that cannot be used.", default=False)]
    max_skipped: Annotated[
        str | None,
        Option("Fail above this share of malformed rows.", "SHARE", usually="5%; in predict, never"),
    ]


class LabelledReadOptions(ReadOptions, total=False):
    """Of those that need labels too."""

    label: Annotated[
        str | int | None, Option("The label's column: a name or a 0-based number.", "COL", usually="inferred")
    ]
    min_parts: Annotated[int | None, Option("Keep only items of at least N parts.", "N", at_least=1)]
    max_parts: Annotated[int | None, Option("Keep only items of at most N parts.", "N", at_least=1)]


def check_sizes(options: LabelledReadOptions) -> None:
    fewest, most = options.get("min_parts"), options.get("max_parts")
    if fewest and most and fewest > most:
        raise UsageError(f"--min-parts {fewest} is above --max-parts {most}, so no item would be kept.")
