"""The text of `aia compare`: the verdict, the models, and their differences at a few costs."""

from collections.abc import Callable, Sequence

from aia.core.quoting import brief
from aia.core.units import amount, counted, share
from aia.evaluation.results import ComparisonResult, ModelValues, Point
from aia.report.measures import Scale, scale_of
from aia.report.text import SCREEN_LINES, cost_cell, cost_heading, number, screen_lines, table, wrapped

# The shares of the full cost that the table shows, the most wanted first.
_SHARES = (0.2, 0.5, 0.05, 0.1, 0.01, 0.75, 0.001, 0.3)
_MOST_SHARES = 6
_LONGEST_NAME = 32
# With more models than this, only the first has its own values beside the differences.
_MOST_WITH_VALUES = 3


def render_comparison(result: ComparisonResult) -> str:
    head = [*wrapped(_verdict(result)), "", *_models(result), ""]
    # The shell's prompt takes a line too.
    room = SCREEN_LINES - 1 - screen_lines(head + _at_equal_cost(result, []))
    reached = {level["cost_fraction"] for level in result["at_cost"]}
    compared = share(result["compared"]["cost_fraction"])
    shares = [own for own in _SHARES if own in reached and share(own) != compared]
    return "\n".join(head + _at_equal_cost(result, shares[: min(max(room, 0), _MOST_SHARES)]))


def _verdict(result: ComparisonResult) -> str:
    scale, level, names = scale_for(result), result["compared"], short_names(result)
    best, second, *rest = _ranked(level, scale)
    rows, values = counted(result["rows"], "row"), level["values"]
    cost = amount(level["cost"], result["unit"])
    where = f"At a cost of {cost} per row ({share(level['cost_fraction'])} of the full cost)"
    figure = f"{scale.name} is {scale.shown(values[best])}"
    if all(own["interval"] == [0, 0] for own in (*result["overall"]["differences"], *level["differences"])):
        return f"The models do exactly the same on these {rows}. {where}, their {figure}."
    tied = [other for other in (second, *rest) if not _leads(level, best, other, scale)]
    figures = f"{figure}, against {scale.shown(values[second])} for {names[second]}"
    lead = _lead(level, best, second, scale)
    if not tied:
        winner = f"{where}, {names[best]} is {'best' if rest else 'better'}."
        return f"{winner} On {rows} its {figures}, a lead of {lead}. {_over_all_costs(result, best)}"
    *most, last = (names[model] for model in (best, *tied))
    close = "the models" if len(tied) == len(names) - 1 else f"{', '.join(most)} and {last}"
    return (
        f"{where}, {rows} show no clear difference between {close}. For {names[best]} the {figures}, "
        f"a lead of {lead}. {_over_all_costs(result, None)}"
    )


def scale_for(result: ComparisonResult) -> Scale:
    return scale_of(result["measure"], result["loss"])


def short_names(result: ComparisonResult) -> list[str]:
    """Returns the models' names. Long ones lose their middle, since they tend to differ at one end."""
    names, half = [brief(model["name"], len(model["name"])) for model in result["models"]], _LONGEST_NAME // 2
    short = [name if len(name) <= _LONGEST_NAME else f"{name[: half - 3]}...{name[-half:]}" for name in names]
    return [
        name if short.count(name) == 1 else f"{name} ({_letter(place)})" for place, name in enumerate(short)
    ]


def difference(level: ModelValues, model: int, other: int) -> Sequence[float]:
    """Returns the model's value minus the other's, followed by the two ends of its interval."""
    own = next(own for own in level["differences"] if {own["model"], own["against"]} == {model, other})
    lead, (low, high) = own["difference"], own["interval"]
    return (lead, low, high) if own["model"] == model else (-lead, -high, -low)


def _advantage(level: ModelValues, model: int, other: int, scale: Scale) -> Sequence[float]:
    return difference(level, model, other) if scale.rising else difference(level, other, model)


def _leads(level: ModelValues, model: int, other: int, scale: Scale) -> bool:
    return _advantage(level, model, other, scale)[1] > 0


def _ranked(level: ModelValues, scale: Scale) -> list[int]:
    return sorted(range(len(level["values"])), key=level["values"].__getitem__, reverse=scale.rising)


def _lead(level: ModelValues, model: int, other: int, scale: Scale, first_mention: bool = True) -> str:
    lead, low, high = map(_formatter(level, scale), _advantage(level, model, other, scale))
    unit = " percentage points" * scale.in_percent
    return f"{lead}{unit} ({'95% interval: ' * first_mention}{low} to {high})"


def _over_all_costs(result: ComparisonResult, winner: int | None) -> str:
    scale, level, names = scale_for(result), result["overall"], short_names(result)
    best, second, *rest = _ranked(level, scale)
    if not all(_leads(level, best, other, scale) for other in (second, *rest)):
        tie = "no model clearly beats all the others" if rest else "neither model is clearly ahead"
        return f"Averaged over all costs, {tie}."
    leader = "it leads" if best == winner else f"{names[best]} leads"
    return f"Averaged over all costs, {leader} by {_lead(level, best, second, scale, first_mention=False)}."


def _formatter(level: ModelValues, scale: Scale, sign: str = "") -> Callable[[float], str]:
    """Returns a function that writes differences, with enough digits to show the width of their intervals."""
    factor = 100 if scale.in_percent else 1
    margin = factor * max(own["interval"][1] - own["difference"] for own in level["differences"])
    decimals = 1 + (0 < margin < 0.1) if scale.in_percent else len(number(margin, 2).partition(".")[2])
    digits = f",.{decimals}f" if not margin or 1e-6 < margin < 1e9 else ".2g"
    return lambda value: f"{factor * value:{sign}z{digits}}"


def _models(result: ComparisonResult) -> list[str]:
    scale, unit = scale_for(result), result["unit"]

    def cell(point: Point) -> str:
        return f"{scale.shown(point['value'])} for {cost_cell(point['cost'], unit)}"

    rows = [
        [_letter(place), name, cell(model["chosen"]), cell(model["full"])]
        for place, (name, model) in enumerate(zip(short_names(result), result["models"], strict=True))
    ]
    return table([["", "model", "its chosen point", "everything"], *rows], left=(0, 1))


def _at_equal_cost(result: ComparisonResult, shares: Sequence[float]) -> list[str]:
    scale, count = scale_for(result), len(result["models"])
    with_values = range(count if count <= _MOST_WITH_VALUES else 1)
    signed, plain = (_formatter(result["overall"], scale, sign) for sign in ("+", ""))

    def cells(level: ModelValues) -> list[str]:
        found = [scale.shown(level["values"][model]) for model in with_values]
        for model in range(1, count):
            lead, low, high = difference(level, model, 0)
            found.append(f"{signed(lead)} ±{plain(high - lead)}{'*' if low > 0 or high < 0 else ' '}")
        return found

    *cheaper, dearest = result["at_cost"]
    levels = [*(level for level in cheaper if level["cost_fraction"] in shares), dearest, result["compared"]]
    by_cost = {level["cost"]: level for level in levels}
    rows = [
        [cost_cell(cost, result["unit"]), share(level["cost_fraction"]), *cells(level)]
        for cost, level in sorted(by_cost.items())
    ]
    header = [cost_heading(result["unit"]), "share", *map(_letter, with_values)]
    header += [f"{_letter(model)} - A " for model in range(1, count)]
    unit = ", in percentage points" * scale.in_percent
    return [
        f"{scale.heading} at equal cost{' (lower is better)' * (not scale.rising)}",
        *table([header, *rows, ["all costs", "", *cells(result["overall"])]], left=()),
        f"± gives the 95% interval{unit}. * means significant.",
    ]


def _letter(place: int) -> str:
    return chr(ord("A") + place % 26) + str(place // 26 or "")
