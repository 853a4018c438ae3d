"""A label's share of the rows, as `aia label` and `aia count` report it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Share:
    """The estimated share of some rows to which the paid model would give a label, with its 95% interval."""

    # The group of `--by`, or None for all rows together.
    group: str | None
    label: str | int
    share: float
    interval: tuple[float, float]
