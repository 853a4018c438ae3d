"""`aia inspect` for people: all that it found, of data or of a model."""

import shlex
from typing import Any

from aia.core.messages import brief, listing, printable
from aia.core.units import amount
from aia.report.frontier import render_whole_frontier
from aia.report.text import table

_EXAMPLE_PARTS = 15
_SECTIONS = ("schema", "frontier", "default_point", "other_spends", "example", "unit", "options")
# The line under the frontier says these.
_MEASURING = ("validation_rows", "measured_by", "measured_rows")
_HEADINGS = {"mean_full_cost": "everything in training"}


def render_inspection(facts: dict[str, Any]) -> str:
    rows = [
        [_HEADINGS.get(name, name.replace("_", " ")), _value(value)]
        for name, value in facts.items()
        if name not in (*_SECTIONS, *_MEASURING)
    ]
    lines = table(rows, left=(0, 1))
    if "frontier" in facts:
        lines += ["", *render_whole_frontier(facts)]
    if example := facts.get("example"):
        parts = example.items() if isinstance(example, dict) else enumerate(example)
        shown = [[brief(str(name), 30), brief(content, 100)] for name, content in parts]
        lines += ["", f"One row, in its {len(shown)} parts", *table(shown[:_EXAMPLE_PARTS], left=(0, 1))]
    if options := facts.get("options"):
        lines += ["", "These options repeat this reading", "  " + printable(shlex.join(options))]
    return "\n".join(lines)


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
