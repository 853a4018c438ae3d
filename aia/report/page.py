"""`aia eval --report`: one self-contained HTML page."""

from collections.abc import Sequence
from typing import Any

from aia.core.messages import brief, printable
from aia.core.units import amount, counted
from aia.evaluation.examples import Example
from aia.report.evaluation import Section, sections
from aia.report.figures.frontier import frontier
from aia.report.figures.picture import explained_picture
from aia.report.figures.style import png
from aia.report.measures import stated
from aia.report.summary import point_columns, remarks_on
from aia.report.templates import render
from aia.report.terms import terms_of
from aia.report.text import cost_cell
from aia.report.verdict import verdict
from aia.training.seen_rows import UNREMARKABLE_SHARE

_MOST_CONFUSED_LABELS = 20


def evaluation_page(report: dict[str, Any], examples: Sequence[Example], title: str) -> bytes:
    pictures = [
        png(explained_picture(example.explanation, example.picture)) if example.picture else None
        for example in examples
    ]
    columns = point_columns(report, report["other_spends"])
    page = render(
        "evaluation.html",
        title=printable(title),
        verdict=verdict(report),
        cautions=_cautions(report),
        plot=png(frontier(report)),
        narrow_plot=png(frontier(report, narrow=True)),
        points=Section(
            "What each point gives",
            [list(columns), *map(list, zip(*columns.values(), strict=True))],
            notes=remarks_on(report),
        ),
        terms=terms_of(report),
        sections=sections(report),
        confusion=_confusion(report["confusion"]),
        examples=list(zip(examples, pictures, strict=True)),
        amount=lambda cost: amount(cost, report["unit"]),
        price=lambda cost: cost_cell(cost, report["unit"]),
        brief=brief,
        stated=stated,
    )
    return page.encode(errors="backslashreplace")


def _cautions(report: dict[str, Any]) -> list[str]:
    """What the terminal warned of, since the page will be read without it."""
    cautions = []
    if report["seen_share"] > UNREMARKABLE_SHARE:
        cautions.append(
            f"About {report['seen_share']:.0%} of these rows were used to train or calibrate this model, so the "
            "figures are too good."
        )
    if unseen := sum(report["unseen_labels"].values()):
        cautions.append(f"Counted as wrong: {counted(unseen, 'row')} with a label that training never saw.")
    if skipped := [f"{counted(count, 'row')} ({reason})" for reason, count in report["skipped"].items()]:
        cautions.append(f"Skipped: {', '.join(skipped)}.")
    if report["filtered"]:
        cautions.append(
            f"Left out: {counted(report['filtered'], 'row')} outside --min-parts and --max-parts."
        )
    return cautions


def _confusion(counts: dict[str, dict[str, int]]) -> dict[str, Any]:
    """The most frequent true labels, in their usual order, and every answer that is among them."""
    frequent = set(sorted(counts, key=lambda label: -sum(counts[label].values()))[:_MOST_CONFUSED_LABELS])
    labels = [label for label in counts if label in frequent]
    others = [answer for label in labels for answer in counts[label] if answer not in frequent]
    answers = list(dict.fromkeys([*labels, *others]))[:_MOST_CONFUSED_LABELS]
    rows = []
    for label in labels:
        total, cells = sum(counts[label].values()), [counts[label].get(answer, 0) for answer in answers]
        cells += [total - sum(cells)] * (not set(others) <= set(answers))
        rows.append((label, [(count, count / total) for count in cells]))
    return {
        "answers": [*answers, *["any other"] * (not set(others) <= set(answers))],
        "rows": rows,
        "left_out": len(counts) - len(labels),
    }
