"""`aia eval --report`: one self-contained HTML page."""

from collections.abc import Sequence
from typing import NamedTuple

from aia.core.quoting import brief, printable
from aia.core.units import amount, counted, is_counted, share
from aia.evaluation.examples import Example
from aia.evaluation.results import EvaluationResult
from aia.frontier.points import POLICY_NAMES
from aia.report.evaluation import Section, on_gaps, sections
from aia.report.explanation import stated
from aia.report.figures.frontier import best_baseline, frontier
from aia.report.figures.picture import explained_picture
from aia.report.figures.style import png
from aia.report.measures import measure_of
from aia.report.summary import point_rows, remarks_on, verdict
from aia.report.templates import render
from aia.report.text import cost_cell
from aia.training.seen_rows import UNREMARKABLE_SHARE

_MOST_CONFUSED_LABELS = 20


class ConfusionTable(NamedTuple):
    answers: list[str]
    # For each true label: the count of each answer, and its share of the label's rows.
    rows: list[tuple[str, list[tuple[int, float]]]]
    left_out: int


class Headline(NamedTuple):
    name: str
    figure: str
    context: str


def evaluation_page(result: EvaluationResult, examples: Sequence[Example], title: str) -> bytes:
    pictures = [
        png(explained_picture(example.explanation, example.picture)) if example.picture else None
        for example in examples
    ]
    points = point_rows(result, result["other_spends"])
    page = render(
        "evaluation.html",
        title=printable(title),
        headlines=_headlines(result),
        verdict=verdict(result),
        cautions=_cautions(result),
        plot=png(frontier(result)),
        narrow_plot=png(frontier(result, narrow=True)),
        points=Section("What you get if you spend less or more", points, notes=remarks_on(result)),
        unit=result["unit"],
        curves=list(result["curves"]),
        measure=measure_of(result).scale.name,
        sections=list(sections(result)),
        confusion=_confusion(result["confusion"]),
        examples=list(zip(examples, pictures, strict=True)),
        amount=lambda cost: amount(cost, result["unit"]),
        price=lambda cost: cost_cell(cost, result["unit"]),
        brief=brief,
        is_counted=is_counted,
        stated=stated,
    )
    return page.encode(errors="backslashreplace")


def _headlines(result: EvaluationResult) -> list[Headline]:
    """Returns the three figures to decide on: the saving, the quality, and the best baseline's at the same cost."""
    measure, chosen, full, unit = measure_of(result), result["chosen"], result["full"], result["unit"]
    scale, baseline = measure.scale, best_baseline(result)
    saved = max(0, 1 - chosen["cost"] / full["cost"]) if full["cost"] else 0
    costs = f"{amount(chosen['cost'], unit)} per row, against {amount(full['cost'], unit)} for everything"
    quality = f"against {scale.shown(measure.value(full))} for everything"
    if note := measure.plot_note(chosen):
        quality += f"; {note}"
    heading = scale.heading + " (lower is better)" * (not scale.rising)
    of_baseline = scale.shown(measure.at_cost(result["curves"][baseline], chosen["cost"]))
    return [
        Headline("Cost saved", share(saved), costs),
        Headline(heading, scale.shown(measure.value(chosen)), quality),
        Headline("Best simple baseline", of_baseline, f"{POLICY_NAMES[baseline]}, at the same cost"),
    ]


def _cautions(result: EvaluationResult) -> list[str]:
    """Repeats the terminal's warnings, since the page will be read without them."""
    cautions = []
    if result["seen_share"] > UNREMARKABLE_SHARE:
        cautions.append(
            f"About {result['seen_share']:.0%} of these rows were used to train or calibrate this model, so the "
            "figures are too optimistic."
        )
    if unseen := sum(result["unseen_labels"].values()):
        cautions.append(
            f"Rows with a label that training never saw count as wrong: {counted(unseen, 'row')}."
        )
    if skipped := [f"{counted(count, 'row')} ({reason})" for reason, count in result["skipped"].items()]:
        cautions.append(f"Skipped: {', '.join(skipped)}.")
    if filtered := result["filtered"]:
        cautions.append(f"Left out: {counted(filtered, 'row')} outside --min-parts and --max-parts.")
    return cautions + on_gaps(result["lacking"])


def _confusion(counts: dict[str, dict[str, int]]) -> ConfusionTable:
    """Cuts the confusion matrix down to the most frequent true labels, and as many of their answers."""
    frequent = set(sorted(counts, key=lambda label: -sum(counts[label].values()))[:_MOST_CONFUSED_LABELS])
    labels = [label for label in counts if label in frequent]
    others = [answer for label in labels for answer in counts[label] if answer not in frequent]
    answers = list(dict.fromkeys([*labels, *others]))[:_MOST_CONFUSED_LABELS]
    is_cut, rows = not set(others) <= set(answers), []
    for label in labels:
        total, cells = sum(counts[label].values()), [counts[label].get(answer, 0) for answer in answers]
        cells += [total - sum(cells)] * is_cut
        rows.append((label, [(count, count / total) for count in cells]))
    return ConfusionTable(answers + ["any other"] * is_cut, rows, len(counts) - len(labels))
