"""The tables of `aia eval --details`, which the HTML report shows too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from aia.core.quoting import brief, listing
from aia.core.units import counted, share
from aia.evaluation.results import EvaluationResult, GapShares, Point, PurchaseShares, RegretBound
from aia.frontier.points import POLICY_NAMES
from aia.report.measures import Measure, SpecificityMeasure, measure_of
from aia.report.summary import verdict
from aia.report.text import cost_cell, cost_heading, narrow_table, percent, wrapped

_SHARES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0)
_CURVES = ("aia", "learned", "static", "threshold", "random", "reference")
_MOST_LABELS = 20
_MOST_PARTS = 12
_MOST_PATHS = 5


@dataclass(frozen=True)
class Section:
    """A table with its title and notes. The first row is the header, and the `left` columns are left-aligned."""

    title: str
    rows: list[list[str]]
    left: Sequence[int] = (0,)
    notes: Sequence[str] = ()
    # The HTML report folds such a table away, since no decision about using the model rests on it.
    is_research: bool = False


def render_evaluation(result: EvaluationResult) -> str:
    blocks = [wrapped(verdict(result))]
    for section in sections(result):
        notes = (line for note in section.notes for line in wrapped(note, "  "))
        blocks.append([section.title, *narrow_table(section.rows, section.left), *notes])
    return "\n\n".join(map("\n".join, blocks))


def sections(result: EvaluationResult) -> Iterator[Section]:
    measure = measure_of(result)
    yield from (_chosen_and_full(measure), _at_equal_cost(measure), _anytime(measure))
    if isinstance(measure, SpecificityMeasure):
        yield _hedging(measure)
    yield from _by_label(result["chosen"], result["unit"])
    yield from _purchases(result["purchases"])
    if bound := result.get("diagnostics"):
        yield _diagnostics(bound)


def _chosen_and_full(measure: Measure[Point]) -> Section:
    result, unit = measure.result, measure.result["unit"]
    rows = [["", cost_heading(unit), "share", *measure.all_cells(measure.chosen)]]
    for name, point in (("Chosen point", measure.chosen), ("Everything", measure.full)):
        cells = measure.all_cells(point).values()
        rows.append([name, cost_cell(point["cost"], unit), share(point["cost_fraction"]), *cells])
    return Section(
        f"All the metrics, on {counted(result['rows'], 'row')}",
        rows,
        notes=on_gaps(result["lacking"]),
        is_research=True,
    )


def on_gaps(gaps: GapShares | None) -> list[str]:
    """Returns a caution if the rows have parts that were never measured."""
    if gaps is None or gaps["empty"] != "unmeasured":
        return []
    if not gaps["share"]:
        return [
            "These rows have unmeasured parts. The chosen point never asked for one, but other points may have, so "
            "their figures may differ in live use."
        ]
    lacked = f"{gaps['share']:.1%} of these rows lack a part that the model asked for"
    return [f"{lacked}, so the figures may differ in live use."]


def _at_equal_cost(measure: Measure[Point]) -> Section:
    curves, full, unit = measure.curves, measure.full, measure.result["unit"]
    # Rows that lack every priced part cost nothing.
    full_cost = full["cost"] / full["cost_fraction"] if full["cost"] else 1
    # Below the cheapest purchase there is nothing to compare; above a budget, nothing is reached.
    costs = [point["cost"] for point in curves["aia"] if point["cost"] > 0] or [0]
    shares = [own for own in _SHARES if 0.7 * costs[0] <= own * full_cost <= 1.05 * costs[-1]]

    names = (POLICY_NAMES.get(name, name) for name in _CURVES)
    rows = [["share", cost_heading(unit), *names, *measure.margin_cell(curves["aia"], 0)]]
    for own in shares or [costs[-1] / full_cost]:
        cost = own * full_cost
        cells = (measure.curve_cell(curves[name], cost) for name in _CURVES)
        margin = measure.margin_cell(curves["aia"], cost).values()
        rows.append([share(own), cost_cell(cost, unit), *cells, *margin])
    note = (
        'The column "aia" is what aia predict runs: the learned policy, or a baseline where that did better in '
        "training. Figures between measured points are interpolated."
    )
    return Section(
        f"{measure.title} at equal cost", rows, (), [note, measure.reference_note], is_research=True
    )


def _anytime(measure: Measure[Point]) -> Section:
    anytime, unit = measure.result["anytime"], measure.result["unit"]
    moments = anytime["curve"][::10]
    rows = [
        ["cost", *(cost_cell(at["cost"], unit) for at in moments)],
        ["error", *(percent(at["error"]) for at in moments)],
    ]
    note = (
        f"The area under the error against cost is {anytime['area']:.3f} ({anytime['area_interpolated']:.3f} if "
        f"interpolated), and lower is better. The final error is {anytime['final_error']:.3f}.{measure.error_note}"
    )
    return Section("Error if the model is interrupted at each cost", rows, notes=[note], is_research=True)


def _hedging(measure: SpecificityMeasure) -> Section:
    chosen, curve, unit = measure.chosen, measure.curves["aia"], measure.result["unit"]
    levels = (f"level {level}" for level in range(1, len(chosen["hedged"]["levels"])))
    rows = [["", cost_heading(unit), "accuracy", "specificity", "root", *levels]]
    for point in (chosen, *curve[:: max(1, len(curve) // 6)]):
        cells = cost_cell(point["cost"], unit), percent(point["accuracy"]), f"{point['specificity']:.3f}"
        shares = (f"{own:.0%}" for own in point["hedged"]["levels"])
        rows.append(["chosen" * (point is chosen), *cells, *shares])
    promise = measure.result["promised_accuracy"]
    note = (
        "An answer is right if its group of labels contains the true label. The last columns give the share of the "
        "answers at each level of the hierarchy."
    )
    return Section(f"Coarser answers that keep {promise:.1%} accuracy", rows, notes=[note])


def _by_label(point: Point, unit: str) -> list[Section]:
    if not point["by_label"]:
        return []
    labels = list(point["by_label"].items())
    rows = [["label", "rows", "recall", "precision", cost_heading(unit), "cost share"]]
    for name, own in labels[:_MOST_LABELS]:
        precision = "-" if own["precision"] is None else f"{own['precision']:.1%}"
        costs = cost_cell(own["cost"], unit), share(own["cost_fraction"])
        rows.append([brief(name, 30), f"{own['rows']:,}", f"{own['recall']:.1%}", precision, *costs])
    more = [f"--json has the other {len(labels) - _MOST_LABELS} labels."] * (len(labels) > _MOST_LABELS)
    return [Section("Results for each true label", rows, notes=more)]


def _purchases(purchases: PurchaseShares) -> list[Section]:
    parts, paths = purchases["parts"], purchases["paths"]
    if all(path["parts"] == list(range(len(path["parts"]))) for path in paths):
        return []  # A policy that reads from the start shows nothing here that its cost did not.
    bought = [[brief(name), f"{own:.1%}"] for name, own in list(parts.items())[:_MOST_PARTS]]
    routes = [
        [f"{path['share']:.1%}", listing(map(str, path["parts"]), 8).replace(", ", " > ") or "(nothing)"]
        for path in paths[:_MOST_PATHS]
    ]
    return [
        Section("How often each part is bought", [["part", "share of rows"], *bought]),
        Section(
            "The most common sequences of purchases", [["rows", "path"], *routes], (1,), is_research=True
        ),
    ]


def _diagnostics(found: RegretBound) -> Section:
    values = {
        "Objective of the learned policy, J(pi)": found["objective"],
        "Objective of the greedy reference, J(pi*)": found["reference_objective"],
        "Regret": found["regret"],
        "Most parts in a row, T": found["horizon"],
        "Error rate of the learned policy over T steps, epsilon_c": found["error_rate"],
        "The same, over the decisions that it made": found["error_rate_per_decision"],
        "Largest change in loss from one part, Delta_max": found["largest_loss_change"],
        "Largest price as a share of the full cost, C": found["largest_part_cost"],
        "Largest cost-to-go of the reference, Q*_max": found["largest_cost_to_go"],
        f"Bound of Corollary 1, assuming alpha = {found['alpha']:.2f}": found["bound"],
        "The same, assuming alpha = 1": found["bound_at_alpha_1"],
    }
    rows = [["quantity", "value"], *([name, f"{value:.4g}"] for name, value in values.items())]
    notes = [
        "These figures describe the learned policy, at the non-negative lambda that is nearest to the chosen point.",
        "The maxima are over the states that it visited. Alpha cannot be measured.",
    ]
    if found["regret"] < 0:
        notes.append("The regret is negative because the greedy reference stops where no single part helps.")
    return Section(
        f"Diagnostics (He et al., section 5) at lambda {found['lambda']:.3g}",
        rows,
        notes=notes,
        is_research=True,
    )
