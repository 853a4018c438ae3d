"""A model's frontier as plain data, for `aia train --json`, `aia inspect` and Python."""

from dataclasses import asdict
from typing import Any

from aia.frontier.points import OperatingPoint
from aia.frontier.spends import other_spends, spend_for
from aia.model.fitted import Fitted

SCHEMA = 1


def frontier_points(model: Fitted) -> list[dict[str, Any]]:
    """Every measured point, by rising cost, with the `spend` that picks it. The last is everything."""
    frontier = model.frontier
    return [_fields(model, point) | {"spend": spend_for(frontier, point)} for point in frontier.points()]


def frontier_data(model: Fitted) -> dict[str, Any]:
    spends = other_spends(model, model.default_point)
    return {
        "schema": SCHEMA,
        "unit": model.task.unit,
        "target": model.target.kind,
        "loss": model.target.loss.name,
        "budget": model.frontier.budget,
        "measured_by": model.measured_by,
        "measured_rows": model.training.validation_rows or model.training.rows,
        "default_point": _fields(model, model.default_point),
        "other_spends": [_fields(model, point) | {"spend": spend} for spend, point in spends.items()],
        "frontier": frontier_points(model),
    }


def _fields(model: Fitted, point: OperatingPoint) -> dict[str, Any]:
    accuracy = {"accuracy": 1 - point.loss} if model.target.loss.name == "zero-one" else {}
    share = {"cost_fraction": point.cost / model.frontier.full_cost}
    return asdict(point) | model.target.loss_fields(point.loss) | accuracy | share
