"""`aia label --summary` and `--report`: a run's figures as JSON, and as a page for the person who signs the bill."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from aia.core.quoting import brief, printable
from aia.core.units import amount, counted, share
from aia.labelling.results import Labelled, Summary, rounded_down
from aia.options.labelling import LabelOptions
from aia.paid.answers import UNASKED
from aia.report.labelling import label_warnings, promise_sentence, recall_cell, share_cell
from aia.report.templates import render
from aia.runtime.atomic import all_or_none, write_bytes
from aia.runtime.progress import log

# For each stage of a run: its name on the page, and what it paid for.
_STAGES = {
    "earlier": ("Earlier runs", "Answers that other runs had already bought for these texts"),
    "sample": ("First sample", "Random texts, from which the local model starts to learn"),
    "training": ("Training", "The texts that the local model had most to learn from"),
    "audit": ("Audit", "Random rows that check the local model's labels, for the promise"),
    "corrections": ("Corrections", "The rows that the local model had most likely got wrong"),
    "cheap": ("Cheap answers", "All the calls to the cheap model, over the whole run"),
}


class BillPart(NamedTuple):
    name: str
    meaning: str
    # Of texts or of rows.
    number: int
    bill: float


def write_summary_files(labelled: Labelled, options: LabelOptions, data_name: str | None = None) -> None:
    """Writes the files of `--summary` and `--report`, where those are given."""
    with all_or_none():
        if (path := options["summary"]) is not None:
            write_bytes(
                path, json.dumps(asdict(labelled.summary), indent=2, allow_nan=False).encode() + b"\n"
            )
        if (path := options["report"]) is not None:
            write_bytes(path, _page(labelled, options, data_name))
    if written := [str(path) for path in (options["summary"], options["report"]) if path is not None]:
        log.info(f"Wrote {' and '.join(written)}.")


def _page(labelled: Labelled, options: LabelOptions, data_name: str | None) -> bytes:
    from aia.report.figures.bill import STAGE_COLOURS, bill_figure
    from aia.report.figures.style import png

    # A reply that was no label may repeat its text.
    summary = replace(labelled.summary, examples={})
    is_priced = labelled.is_priced
    money = partial(_money, bill=summary.bill) if is_priced else amount
    limits = {"Every row": summary.full_bill, "Limit": options["max_bill"] or 0}
    names = {stage: name for stage, (name, _) in _STAGES.items()}
    plots = [
        png(bill_figure(summary.steps, names, limits, narrow)) for narrow in (False, True) if summary.bill
    ]
    page = render(
        "label.html",
        title="The bill for labelling "
        + (counted(summary.rows, "row") if data_name is None else Path(data_name).name),
        summary=summary,
        verdict=_verdict(summary, money, is_priced),
        promises=[promise_sentence(own, summary.paid_texts < summary.texts) for own in summary.promises],
        cautions=[*filter(None, [summary.shortfall]), *label_warnings(summary), *_about_the_bill(summary)],
        is_priced=is_priced,
        plots=plots,
        stages=_by_stage(summary),
        colours={name: STAGE_COLOURS[stage] for stage, name in names.items()},
        sources=_by_source(labelled, options),
        labels=list(zip(summary.by_label, summary.shares, strict=True)),
        amount=money,
        largest_share=max(own.interval[1] for own in summary.shares) or 1,
        brief=brief,
        part_of=lambda part, whole: share(part / whole) if whole else "",
        recall_cell=recall_cell,
        rounded_down=rounded_down,
        share_cell=share_cell,
    )
    return printable(page).encode()


def _money(cost: float, bill: float) -> str:
    """Writes all amounts of a page with the same decimals: two, or enough for two digits of a small bill.

    >>> _money(8, bill=2.62), _money(0.0123, bill=0.004)
    ('8.00', '0.0123')
    """
    return f"{cost:,.{max(2, 1 - math.floor(math.log10(bill or 1)))}f}"


def _verdict(summary: Summary, money: Callable[[float], str], is_priced: bool) -> str:
    """Says what was paid and what was saved."""
    bill, full_bill, rows = money(summary.bill), money(summary.full_bill), counted(summary.rows, "row")
    paid = f"The bill is {bill}" + ("" if is_priced else " calls")
    if summary.paid_texts == summary.texts:
        return f"{paid}. All {rows} were paid for, so nothing was saved."
    paid += f", for the paid model's answers to {summary.paid_rows:,} of {rows}."
    if summary.shortfall:
        return f"{paid} Every row would cost about {full_bill}. The job is not done, so nothing is saved yet."
    saved = summary.full_bill - summary.bill
    if saved <= 0:
        return f"{paid} Paying for every row would have cost about {full_bill}, so nothing was saved."
    saving = share(saved / summary.full_bill)
    return f"{paid} Paying for every row would have cost about {full_bill}, so you saved {saving}."


def _about_the_bill(summary: Summary) -> list[str]:
    if not summary.unconfirmed_bill:
        return []
    return [f"Calls whose cost is not known may add at most {amount(summary.unconfirmed_bill)} to the bill."]


def _by_stage(summary: Summary) -> list[BillPart]:
    parts: dict[str, BillPart] = {}
    texts, bill = 0, 0.0
    for step in summary.steps:
        part = parts.get(step.stage, BillPart(*_STAGES[step.stage], 0, 0.0))
        parts[step.stage] = part._replace(
            number=part.number + step.paid_texts - texts, bill=part.bill + step.bill - bill
        )
        texts, bill = step.paid_texts, step.bill
    if "cheap" in parts:
        parts["cheap"] = parts["cheap"]._replace(number=summary.cheap_texts)
    return list(parts.values())


def _by_source(labelled: Labelled, options: LabelOptions) -> list[BillPart]:
    """Lists each model with the rows that have its label, and its part of the bill."""

    def asked(texts: int, name: str | None) -> str:
        return ("" if name is None else f"{brief(name)}, ") + f"asked about {counted(texts, 'text')}"

    summary = labelled.summary
    dear_bill = summary.bill - summary.cheap_bill
    parts = [
        BillPart("Paid model", asked(summary.paid_texts, options["model"]), summary.paid_rows, dear_bill)
    ]
    if summary.cheap_texts:
        meaning = asked(summary.cheap_texts, options["cheap_model"])
        parts.append(BillPart("Cheap model", meaning, summary.cheap_rows, summary.cheap_bill))
    is_guessed = (labelled.written >= 0) & (labelled.result.tally.paid == UNASKED)
    rest = int(labelled.texts.copies[is_guessed].sum()) - summary.cheap_rows
    return [*parts, BillPart("Local model", "trained by aia on the paid answers", rest, 0)]
