"""`aia eval` on one screen: the verdict, a table of a few points, and remarks."""

from aia.core.quoting import brief
from aia.core.units import counted, share
from aia.evaluation.results import EvaluationResult, Gain, Point
from aia.frontier.points import EVERYTHING, LEARNED, POLICY_NAMES, STATIC, THRESHOLD, policy_in_prose
from aia.report.measures import Measure, measure_of
from aia.report.text import (
    SCREEN_COLUMNS,
    SCREEN_LINES,
    buying_everything,
    cost_cell,
    cost_heading,
    narrow_table,
    number,
    wrapped,
)

_BASELINES = (STATIC, THRESHOLD)
_ROUNDING = 1e-9


def render_summary(
    result: EvaluationResult, room: int = SCREEN_LINES, details_hint: bool = True
) -> list[str]:
    """Fits the summary into `room` lines, by leaving out first remarks and then the points farthest from the chosen."""
    opening, remarks = wrapped(verdict(result)), [wrapped(remark) for remark in remarks_on(result)]
    spends = list(result["other_spends"])
    basis = f"Measured on {counted(result['rows'], 'row')}."
    while True:
        points = narrow_table(rows := point_rows(result, spends))
        if max(map(len, points)) >= SCREEN_COLUMNS:
            share_at = rows[0].index("share")
            points = narrow_table([row[:share_at] + row[share_at + 1 :] for row in rows])
        lines = [*opening, "", *points, "", *(line for remark in remarks for line in remark)]
        lines.append(basis + " Add --details for more tables." * details_hint)
        if len(lines) <= room or not (remarks or spends):
            return lines
        if remarks:
            remarks.pop()
        else:
            spends.remove(max(spends, key=lambda point: abs(point["cost"] - result["chosen"]["cost"])))


def point_rows(result: EvaluationResult, spends: list[Point]) -> list[list[str]]:
    """Returns a header, and a row for each of these other spends, for the chosen point and for everything."""
    measure, unit, chosen = measure_of(result), result["unit"], result["chosen"]

    def row(name: str, point: Point) -> list[str]:
        cells = measure.brief_cells(point).values()
        return [name, cost_cell(point["cost"], unit), share(point["cost_fraction"]), *cells]

    def baselines(point: Point) -> list[str]:
        values = (measure.at_cost(result["curves"][name], point["cost"]) for name in _BASELINES)
        return list(map(measure.scale.shown, values))

    rows = [row(f"--spend {point['spend']}", point) + baselines(point) for point in spends]
    if not _buys_everything(result):
        cheaper = sum(point["cost"] < chosen["cost"] for point in spends)
        rows.insert(cheaper, row("this point", chosen) + baselines(chosen))
    names = [POLICY_NAMES[name] for name in _BASELINES]
    header = ["", cost_heading(unit), "share", *measure.brief_cells(chosen), *names]
    return [header, *rows, row("everything", result["full"]) + [""] * len(_BASELINES)]


def remarks_on(result: EvaluationResult) -> list[str]:
    """Returns the remarks under the table of points, the most important first."""
    measure = measure_of(result)
    columns = (
        f"The last two columns give the {measure.scale.name} of two baselines at the same cost. One buys the same "
        "parts for every row, and the other stops once it is confident."
    )
    return [columns, *measure.remarks()]


def verdict(result: EvaluationResult) -> str:
    """Sums an evaluation up in a few sentences. It claims a difference only where the paired interval excludes 0."""
    measure, chosen, gains = measure_of(result), result["chosen"], result["gains"]
    claims, everything = measure.claims(), buying_everything(result["unit"])
    buys_everything, has_learned = _buys_everything(result), _sign(gains["constant"]) > 0
    sentences = [f"For {share(chosen['cost_fraction'])} of the full cost, {claims.chosen}."]
    if buys_everything:
        sentences.append("It buys everything, so it saves nothing.")
    elif has_learned and _sign(gains["everything"]) < 0:
        sentences.append(measure.against_everything(gains["everything"], everything))
    else:
        sentences.append(f"{everything.capitalize()} gives {claims.everything}.")
    if not has_learned:
        sentences.append(_against_constant(result, claims.constant))
    elif chosen["cost"] and not buys_everything:
        sentences += [_against_baselines(measure), *_on_own_policy(measure)]
    return " ".join(sentences)


def _buys_everything(result: EvaluationResult) -> bool:
    """Tells whether the chosen point buys every part. A budget may keep even the dearest point from that."""
    return result["chosen"]["policy"] == EVERYTHING and result["chosen"]["cost"] >= result["full"]["cost"]


def _sign(gain: Gain) -> int:
    """Returns 1 for a significant gain, -1 for a significant loss, and 0 for neither."""
    low, high = gain["interval"]
    return 1 if low > 0 else -1 if high < 0 else 0


def _at_chosen_cost(measure: Measure[Point], curve: str) -> str:
    return measure.in_prose(measure.at_cost(measure.curves[curve], measure.chosen["cost"]))


def _against_baselines(measure: Measure[Point]) -> str:
    gains, rows = measure.result["gains"], counted(measure.result["rows"], "row")
    rivals = [name for name in _BASELINES if name != measure.chosen["policy"]]
    rivals.sort(key=lambda name: gains[name]["gain"])

    def named(name: str) -> str:
        return f"{policy_in_prose(name)} ({_at_chosen_cost(measure, name)})"

    if winners := [name for name in (*rivals, "random") if _sign(gains[name]) < 0]:
        return f"At the same cost, {named(winners[0])} does better."
    beaten = " and ".join(named(name) for name in rivals if _sign(gains[name]) > 0)
    tied = " or ".join(named(name) for name in rivals if _sign(gains[name]) == 0)
    if not beaten:
        return f"At the same cost, {rows} show no clear difference from {tied}."
    tie = f", and {rows} show no clear difference from {tied}" if tied else ""
    return f"At the same cost, the model beats {beaten}{tie}."


def _on_own_policy(measure: Measure[Point]) -> list[str]:
    """Returns a sentence that names the chosen point's policy, unless that is the learned one."""
    if (policy := measure.chosen["policy"]) == LEARNED:
        return []
    if policy == EVERYTHING:
        return ["The model buys parts until the budget is spent."]
    said = [f"Here the model itself runs a baseline, {policy_in_prose(policy)}."]
    if _sign(measure.result["gains"][LEARNED]) < 0:
        said.append(
            f"On these rows, its learned policy would do better ({_at_chosen_cost(measure, LEARNED)})."
        )
    return said


def _against_constant(result: EvaluationResult, figures: str) -> str:
    """Says that the chosen point is not significantly better than giving every row the same answer."""
    gain, of_everything = result["gains"]["constant"]["gain"], result["constant"]["gain_of_everything"]
    answer, rows = result["constant"]["answer"], counted(result["rows"], "row")
    shown = number(answer) if isinstance(answer, float) else f'"{brief(str(answer), 30)}"'
    always = f"always answering {shown} ({figures})"
    if _sign(of_everything) > 0:
        better = "not clearly better" if gain > _ROUNDING else "no better"
        return f"At this cost the model is {better} than {always}, so spend more."
    better = "not clearly better" if max(gain, of_everything["gain"]) > _ROUNDING else "no better"
    return f"On {rows}, the model is {better} than {always}, even when it buys everything."
