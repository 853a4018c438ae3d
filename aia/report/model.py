"""The text of `aia train` and `aia inspect`: a model's frontier, what a model holds, and how data is read."""

import shlex
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from aia.core.quoting import brief, listing, printable
from aia.core.sampling_error import wilson_interval
from aia.core.units import amount, counted, share
from aia.core.wording import option
from aia.frontier.points import EVERYTHING, POLICY_NAMES
from aia.model.inspection import FrontierData, FrontierPoint, ModelDescription
from aia.options.declaration import listed
from aia.report.text import (
    SCREEN_COLUMNS,
    buying_everything,
    cost_cell,
    cost_heading,
    number,
    rarest_label,
    shortened,
    table,
    width,
    wrapped,
)
from aia.tasks.base import text_columns_of

if TYPE_CHECKING:
    from aia.training.inspection import DataDescription

_MEASURED_BY = {
    "validation": "Measured on {rows:,} validation rows",
    "cross-validation": "Cross-validated on {rows:,} rows",
    "training": "Measured on the {rows:,} training rows themselves",
}
# Below this share of the rows, their effective number is worth stating.
_NOTABLY_FEWER = 0.5
# The room for a value beside the longest heading.
_WIDTH = SCREEN_COLUMNS - len("  calibration  ") - 1
_EXAMPLE_PARTS = 15
# These fields are shown in sections of their own, or not at all.
_UNLISTED = {"schema", "frontier", "default_point", "other_spends", "example", "unit", "options"}
_UNLISTED |= {"validation_rows", "measured_by", "measured_rows"}
_HEADINGS = {"mean_full_cost": "full cost in training", "empty": "empty cells", "mean_parts": "parts per row"}


def render_frontier(data: FrontierData, spelled: Callable[[str], str] = str) -> list[str]:
    """Returns lines on what the default point saves and loses, and a table of a few other points.

    `spelled` rewrites each option for its reader, as `for_python` does for the Python API.
    """
    default, everything = data["default_point"], data["frontier"][-1]
    points = [(spelled(option("spend", point["spend"])), point) for point in data["other_spends"]]
    points.append(("(default)", default))
    if default["policy"] != EVERYTHING:
        points.append((spelled(option("spend", "100%")), everything))
    points.sort(key=lambda named: named[1]["cost"])
    recalls = list(default.get("recall", {}).items())
    rarest = [rarest_label(label, recall, default["accuracy"]) for label, recall in recalls[:1]]
    return [*wrapped(" ".join([_saving(data), *rarest])), "", *_points(data, points)]


def render_model(model: ModelDescription) -> str:
    """Describes a model on one screen."""
    skipped, method = sum(model["skipped"].values()), model["method"] + " as published" * model["paper"]
    rows = {
        "task": _task(model),
        "label": _label(model),
        "prices": _prices(model),
        "hierarchy": _as_many_as_fit("", model["hierarchy"]) if model["hierarchy"] else "",
        "trained on": counted(model["rows"], "row") + f"; {skipped:,} more skipped" * bool(skipped),
        "method": f"{method}, {model['order']} order, {model['predictor']} predictor",
        "budget": amount(model["budget"], model["unit"]) if model["budget"] else "",
        "calibration": counted(model["calibration_rows"], "row") if model["calibration_rows"] else "",
    }
    shown = [[name, shortened(text, _WIDTH)] for name, text in rows.items() if text]
    hint = "Add --details for every setting and every point of the frontier."
    return "\n".join([*table(shown, left=(0, 1)), "", *render_frontier(model), hint])


def render_model_details(model: ModelDescription) -> str:
    """Lists every setting of a model, and every point of its frontier."""
    points = [(option("spend", point["spend"]), point) for point in model["frontier"]]
    return "\n".join([*_fields(model), "", *_points(model, points)])


def render_data(data: "DataDescription") -> str:
    """Lists how data is read, and shows the parts of one row."""
    lines = _fields(data)
    if example := data["example"]:
        parts = example.items() if isinstance(example, dict) else enumerate(example)
        shown = [[brief(str(name), 30), brief(content, 100)] for name, content in parts]
        lines += ["", f"The {len(shown)} parts of one row:", *table(shown[:_EXAMPLE_PARTS], left=(0, 1))]
    if data["options"]:
        lines += [
            "",
            "To read other files in the same way, give these options:",
            "  " + printable(shlex.join(data["options"])),
        ]
    return "\n".join(lines)


def _saving(data: FrontierData) -> str:
    default, everything, unit = data["default_point"], data["frontier"][-1], data["unit"]
    (heading, own), (_, whole) = (_quality(point, data["loss"])[0] for point in (default, everything))
    quality = f"is {own} accurate" if heading == "accuracy" else f"has a mean {heading} of {own}"
    if heading in ("RMSE", "MAE"):
        quality = f"has an {heading} of {own}"
    cost, full_cost = (amount(point["cost"], unit) for point in (default, everything))
    if default["policy"] == EVERYTHING:
        return f"By default the model buys everything, so it saves nothing. It {quality} at a cost of {cost} per row."
    against = f"{buying_everything(unit).capitalize()} gives {whole} and costs {full_cost}."
    if not default["cost"]:
        return f"By default the model buys nothing, and {quality}. {against}"
    saved = share(1 - default["cost_fraction"])
    return f"By default the model {quality} at a cost of {cost} per row, which saves {saved}. {against}"


def _quality(point: FrontierPoint, loss: str) -> list[tuple[str, str]]:
    """Returns the headings and cells that say how good a point is. A balanced loss gets the accuracy beside it."""
    if "rmse" in point:
        return [("RMSE", number(point["rmse"]))]
    if "mae" in point:
        return [("MAE", number(point["mae"]))]
    accuracy = [("accuracy", f"{point['accuracy']:.1%}")] if "accuracy" in point else []
    return accuracy if loss == "zero-one" else [(f"{loss} loss", f"{point['loss']:.4f}"), *accuracy]


def _points(data: FrontierData, points: list[tuple[str, FrontierPoint]]) -> list[str]:
    unit, loss = data["unit"], data["loss"]
    headings = [heading for heading, _ in _quality(data["default_point"], loss)]
    rows = [["option", cost_heading(unit), "share", *headings, "policy"]]
    for name, point in points:
        cells = (cell for _, cell in _quality(point, loss))
        policy = POLICY_NAMES[point["policy"]] if point["cost"] else "nothing"
        rows.append([name, cost_cell(point["cost"], unit), share(point["cost_fraction"]), *cells, policy])
    return [*table(rows, left=(0, 3 + len(headings))), *wrapped(_basis(data))]


def _basis(data: FrontierData) -> str:
    """Says which rows the figures come from, and how far chance may have moved an accuracy."""
    rows, independent = data["measured_rows"], data["independent_rows"]
    basis = _MEASURED_BY[data["measured_by"]].format(rows=rows)
    if not independent:
        return f"{basis}. New rows will do worse."
    if independent < _NOTABLY_FEWER * rows:
        basis += f", which count as only {independent:,} independent rows"
    if (accuracy := data["default_point"].get("accuracy")) is None:
        return f"{basis}."
    low, high = wilson_interval(accuracy * independent, independent)
    return f"{basis} (margin of error: {100 * max(accuracy - low, high - accuracy):.1f} percentage points)."


def _task(model: ModelDescription) -> str:
    columns = text_columns_of(model) or listed(model.get("image_column"))
    quoted = " and ".join(f'"{brief(column, 24)}"' for column in columns)
    traits = [
        model["task"] + (f" in {quoted}" if columns else ""),
        "steps" in model and counted(model["steps"], "step"),
        "grid" in model and f"{model['grid']} patches",
        model.get("part_type") == "channels" and "channels",
        model.get("empty") == "unmeasured" and "empty cells count as not measured",
        "encoder" in model and f"encoder {brief(model['encoder'])}",
    ]
    return ", ".join(trait for trait in traits if trait)


def _label(model: ModelDescription) -> str:
    column = f'"{brief(model["label_column"], 20)}"'
    if span := model.get("label_range"):
        return f"{column}, a number from {number(span['least'])} to {number(span['greatest'])}"
    return _as_many_as_fit(f"{column}, {len(model['labels']):,} classes: ", list(model["labels"]))


def _prices(model: ModelDescription) -> str:
    if not (prices := model.get("prices")):
        return ""
    if isinstance(prices, list):
        entries = [cost_cell(price, model["unit"]) for price in prices]
    elif model["unit"] == "columns":
        return _as_many_as_fit(f"{counted(len(prices), 'column')} at 1 each: ", list(prices))
    else:
        entries = [f"{brief(part, 20)} {cost_cell(price, model['unit'])}" for part, price in prices.items()]
    return _as_many_as_fit(f"{counted(len(prices), 'part')}: ", entries)


def _as_many_as_fit(start: str, names: list[str]) -> str:
    lines = (start + listing(names, most) for most in range(min(len(names), _WIDTH // 3), 0, -1))
    fitting = (line for line in lines if width(line) <= _WIDTH)
    return next(fitting, start.removesuffix(": ") or listing(names, 1))


def _fields(fields: Mapping[str, object]) -> list[str]:
    headings = {name: _HEADINGS.get(name, name.replace("_", " ")) for name in fields if name not in _UNLISTED}
    return table([[heading, _value(fields[name])] for name, heading in headings.items()], left=(0, 1))


def _value(value: object) -> str:
    if isinstance(value, dict):
        return listing((f"{name}: {_value(entry)}" for name, entry in value.items()), 12) or "none"
    if isinstance(value, list | tuple):
        return listing(map(_value, value), 12) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return "-" * (value < 0) + amount(abs(value))
    return "none" if value is None else brief(str(value))
