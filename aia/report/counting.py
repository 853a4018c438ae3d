"""The results of `aia count`: as text, and as an object that prints and draws itself."""

import json
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from aia.core.quoting import brief, printable
from aia.core.units import amount, counted
from aia.labelling.counting.groups import EMPTY
from aia.labelling.counting.results import CountQuote, CountSummary
from aia.labelling.shares import Share
from aia.report.labelling import bill_so_far, call_warnings, render_prompt, share_cell
from aia.report.results import Printed, write_figure
from aia.report.text import SCREEN_COLUMNS, table, width

SCHEMA = 1
_ALL_ROWS = "all rows"


@dataclass(frozen=True, eq=False)
class Count(Printed):
    """What `aia.count` finds. It prints as a table. With `dry_run` it has no shares, and `to_dict` has the quote."""

    _result: CountSummary | CountQuote

    @property
    def rows(self) -> int:
        return self._result.rows

    @property
    def paid(self) -> int:
        """The texts that were paid for, in this run or an earlier one."""
        return self._result.paid if isinstance(self._result, CountSummary) else 0

    @property
    def bill(self) -> float:
        return self._result.bill if isinstance(self._result, CountSummary) else 0.0

    @property
    def shares(self) -> list[dict[str, Any]]:
        """A dict for each group and label, with its `group`, `label`, `share` and `interval`."""
        return list(self.to_dict().get("shares", []))

    def to_dict(self) -> dict[str, Any]:
        """Returns the JSON of `aia count --json`."""
        return {"schema": SCHEMA, **json.loads(json.dumps(asdict(self._result)))}

    def plot(self, path: str | Path) -> None:
        """Draws the shares with their intervals into a .png, .svg or .pdf file."""
        from aia.report.figures.shares import shares_figure

        if isinstance(self._result, CountSummary):
            write_figure(shares_figure(self._result), path)

    def __str__(self) -> str:
        result = self._result
        return "\n".join(_shares(result) if isinstance(result, CountSummary) else _quote(result))

    def __repr__(self) -> str:
        return f"<aia.Count of {counted(self.rows, 'row')}, from {counted(self.paid, 'call')}>"


def render_bill(summary: CountSummary) -> list[str]:
    """Says what a count has paid, and what its intervals mean."""
    lines = [f"The paid answers are saved in {printable(summary.journal)}.", *render_warnings(summary)]
    if summary.paid == summary.texts:
        return [*lines, f"Every row was paid for. {bill_so_far(summary)}."]
    what = "rows" if summary.texts == summary.rows else "different texts"
    return [
        *lines,
        f"Paid for {summary.paid:,} of {summary.texts:,} {what} ({summary.paid / summary.texts:.1%}).",
        f"{bill_so_far(summary)}. Paying for every row would cost about {amount(summary.full_bill)}.",
    ]


def render_warnings(summary: CountSummary) -> list[str]:
    return [f"Warning: {warning}" for warning in count_warnings(summary)]


def count_warnings(summary: CountSummary) -> list[str]:
    warnings = call_warnings(summary)
    if sum(summary.unlabelled.values()) > summary.failed_rows:
        warnings.append("Rows that got no label from the paid model are not counted towards any label.")
    return warnings


def _quote(quote: CountQuote) -> list[str]:
    groups = f", in {counted(quote.groups, 'group')}" if quote.groups else ""
    (fewest, most), (lowest, highest) = quote.calls, map(amount, quote.bill)
    cost = f"about {most:,} calls, and cost about {highest}"
    if fewest < most:
        cost = (
            f"about {fewest:,} to {most:,} calls, and cost {lowest} to {highest}. Rare labels need the fewest"
        )
    return [
        f"The data has {quote.rows:,} rows, with {quote.texts:,} different texts{groups}.",
        *render_prompt(quote.prompt),
        f"The count would take {cost}.",
        f"Paying for every row would cost about {amount(quote.full_bill)}. No call was made.",
    ]


def _shares(summary: CountSummary) -> list[str]:
    """Lays out the shares: with a column for each label if that fits the screen, and else with a line for each."""
    overall, *of_groups = (list(own) for _, own in groupby(summary.shares, lambda share: share.group))
    if summary.by is None:
        return table(
            [["label", "share (95% interval)"], *([_label(own), share_cell(own)] for own in overall)]
        )
    heads = [[brief(own.group or EMPTY, 40), f"{own.rows:,}", f"{own.paid_rows:,}"] for own in summary.groups]
    heads.append([_ALL_ROWS, f"{summary.rows:,}", f"{sum(own.paid_rows for own in summary.groups):,}"])
    groups, titles = (
        list(zip(heads, [*of_groups, overall], strict=True)),
        [brief(summary.by, 40), "rows", "paid"],
    )
    wide = table(
        [[*titles, *map(_label, overall)], *([*head, *map(share_cell, own)] for head, own in groups)]
    )
    if max(map(width, wide)) < SCREEN_COLUMNS:
        has_intervals = any(own.interval[0] < own.interval[1] for own in summary.shares)
        return wide + ["The 95% intervals are in brackets."] * has_intervals
    lines = ([*head, _label(share), share_cell(share)] for head, own in groups for share in own)
    return table([[*titles, "label", "share (95% interval)"], *lines], left=(0, 3))


def _label(share: Share) -> str:
    return brief(str(share.label), 40)
