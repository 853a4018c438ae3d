"""`aia inspect` for people."""

import shlex
from typing import Any

from aia.core.messages import brief, listing, printable
from aia.report.measures import frontier_cell
from aia.report.text import amount, table

_FRONTIER_ROWS = 12
_EXAMPLE_PARTS = 15
_SECTIONS = ("schema", "frontier", "default_point", "example", "unit", "options")


def render_inspection(facts: dict[str, Any]) -> str:
    rows = [[name.replace("_", " "), _value(value)] for name, value in facts.items() if name not in _SECTIONS]
    lines = table(rows, left=(0, 1))
    if "frontier" in facts:
        lines += ["", *render_frontier(facts)]
    if example := facts.get("example"):
        parts = example.items() if isinstance(example, dict) else enumerate(example)
        shown = [[brief(str(name), 30), brief(content, 100)] for name, content in parts]
        lines += ["", f"One item, in its {len(shown)} parts", *table(shown[:_EXAMPLE_PARTS], left=(0, 1))]
    if options := facts.get("options"):
        lines += ["", "These options repeat this reading", "  " + printable(shlex.join(options))]
    return "\n".join(lines)


def render_frontier(facts: dict[str, Any]) -> list[str]:
    points, default = facts["frontier"], facts["default_point"]
    wanted = [points[-1]["cost"] * (step / _FRONTIER_ROWS) ** 1.5 for step in range(1, _FRONTIER_ROWS + 1)]
    shown = {
        min(points, key=lambda point: abs(point["cost"] - cost))["cost"]
        for cost in [*wanted, default["cost"]]
    }
    rows = [["share", facts["unit"] or "cost", frontier_cell(default, facts["loss"])[0], "policy", ""]]
    rows += [
        [
            f"{point['cost_fraction']:.0%}",
            amount(point["cost"]),
            frontier_cell(point, facts["loss"])[1],
            point["policy"],
            "the default" * (point["cost"] == default["cost"]),
        ]
        for point in {point["cost"]: point for point in points if point["cost"] in shown}.values()
    ]
    measured_on = f"{facts['validation_rows']:,} validation" if facts["validation_rows"] else "the training"
    return [f"The frontier on {measured_on} rows", *table(rows, left=(3, 4))]


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return listing((f"{name}: {_value(entry)}" for name, entry in value.items()), 12) or "none"
    if isinstance(value, list | tuple):
        return listing(map(_value, value), 12)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return "-" * (value < 0) + amount(abs(value))
    return "none" if value is None else brief(value)
