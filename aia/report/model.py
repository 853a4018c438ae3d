"""`aia inspect MODEL` on one screen."""

from typing import Any

from aia.core.messages import brief, listing
from aia.core.units import amount, counted
from aia.report.frontier import render_frontier
from aia.report.text import SCREEN_COLUMNS, cost_cell, number, table

# For a value, beside the longest heading.
_WIDTH = SCREEN_COLUMNS - len("  calibration  ") - 1


def render_model(facts: dict[str, Any]) -> str:
    rows = {
        "task": _task(facts),
        "label": _label(facts),
        "prices": _prices(facts),
        "hierarchy": facts["hierarchy"] and _as_many_as_fit("", facts["hierarchy"]),
        "trained on": _trained_on(facts),
        "method": _method(facts),
        "budget": facts["budget"] and amount(facts["budget"], facts["unit"]),
        "calibration": facts["calibration_rows"] and counted(facts["calibration_rows"], "row"),
    }
    shown = [
        [name, value if len(value) <= _WIDTH else brief(value, _WIDTH - 3)]
        for name, value in rows.items()
        if value
    ]
    return "\n".join(
        [
            *table(shown, left=(0, 1)),
            "",
            *render_frontier(facts),
            "--details has every setting and every point.",
        ]
    )


def _task(facts: dict[str, Any]) -> str:
    column = facts.get("text_column") or facts.get("image_column")
    traits = [
        facts["task"] + (f' in "{brief(column, 24)}"' if column else ""),
        facts.get("steps") and counted(facts["steps"], "step"),
        facts.get("grid") and f"{facts['grid']} patches",
        facts.get("part_type") == "channels" and "channels",
        facts.get("empty") == "unmeasured" and "an empty cell is unmeasured",
        facts.get("encoder") and f"encoder {brief(facts['encoder'])}",
    ]
    return ", ".join(trait for trait in traits if trait)


def _label(facts: dict[str, Any]) -> str:
    column = f'"{brief(facts["label_column"], 20)}"'
    if span := facts.get("label_range"):
        return f"{column}, a number from {number(span['least'])} to {number(span['greatest'])}"
    return _as_many_as_fit(f"{column}, {len(facts['labels']):,} classes: ", list(facts["labels"]))


def _prices(facts: dict[str, Any]) -> str | None:
    if not (prices := facts.get("prices")):
        return None
    unit, named = facts["unit"], isinstance(prices, dict)
    if unit == "columns":
        return _as_many_as_fit(f"{counted(len(prices), 'column')} at 1 each: ", list(prices))
    entries = [
        f"{brief(str(part), 20)} {cost_cell(price, unit)}" if named else cost_cell(price, unit)
        for part, price in (prices.items() if named else enumerate(prices))
    ]
    return _as_many_as_fit(f"{counted(len(prices), 'part')}: ", entries)


def _trained_on(facts: dict[str, Any]) -> str:
    skipped = sum(facts["skipped"].values())
    return counted(facts["rows"], "row") + f"; {skipped:,} more skipped" * bool(skipped)


def _method(facts: dict[str, Any]) -> str:
    method = facts["method"] + " as published" * facts["paper"]
    return f"{method}, {facts['order']} order, {facts['predictor']} predictor"


def _as_many_as_fit(start: str, names: list[str]) -> str:
    lines = (start + listing(names, most) for most in range(min(len(names), _WIDTH // 3), 0, -1))
    return next(
        (line for line in lines if len(line) <= _WIDTH), start.removesuffix(": ") or listing(names, 1)
    )
