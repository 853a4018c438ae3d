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
        "independent_rows": round(model.frontier.independent_rows),
        "default_point": _fields(model, model.default_point),
        "other_spends": [_fields(model, point) | {"spend": spend} for spend, point in spends.items()],
        "frontier": frontier_points(model),
    }


def _fields(model: Fitted, point: OperatingPoint) -> dict[str, Any]:
    share = {"cost_fraction": point.cost / model.frontier.full_cost}
    return asdict(point) | model.target.loss_fields(point.loss) | _accuracy(model, point) | share


def _accuracy(model: Fitted, point: OperatingPoint) -> dict[str, Any]:
    """Under the balanced loss, also give the share of each class that is found, the rarest first."""
    target, by_class = model.target, model.recall
    if target.loss.name == "zero-one":
        return {"accuracy": 1 - point.loss}
    if target.loss.name != "balanced" or by_class is None:
        return {}
    codes = [code for code in target.prior.argsort().tolist() if by_class.rows[code]]
    recalls = {target.names[code]: by_class.share_found(point, code) for code in codes}
    return {"accuracy": by_class.accuracy(point), "recall": recalls}
