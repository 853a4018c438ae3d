"""`aia eval --report`: one self-contained HTML page."""

from collections.abc import Sequence
from typing import Any

from aia.core.messages import brief
from aia.evaluation.examples import Example
from aia.report.evaluation import sections
from aia.report.figures.frontier import frontier
from aia.report.figures.picture import explained_picture
from aia.report.figures.style import png
from aia.report.measures import stated
from aia.report.templates import render
from aia.report.text import amount
from aia.report.verdict import verdict

_MOST_CONFUSED_LABELS = 20


def evaluation_page(report: dict[str, Any], examples: Sequence[Example], title: str) -> bytes:
    pictures = [
        png(explained_picture(example.explanation, example.picture)) if example.picture else None
        for example in examples
    ]
    page = render(
        "evaluation.html",
        title=title,
        report=report,
        saving=verdict(report),
        sections=sections(report),
        frontier=png(frontier(report)),
        confusion=_confusion(report["confusion"]),
        examples=list(zip(examples, pictures, strict=True)),
        amount=amount,
        brief=brief,
        stated=stated,
    )
    return page.encode(errors="backslashreplace")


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
