"""`--min-accuracy`: the cheapest point that was at least so accurate in validation. It is no promise."""

import math

from aia.core.amounts import Amount, parse_share
from aia.core.errors import UsageError
from aia.core.target import Target
from aia.frontier.points import Frontier, OperatingPoint
from aia.frontier.recall import MOST_CLASSES, RecallThresholds

_HAIR = 1e-9


def at_accuracy(
    frontier: Frontier, target: Target, by_class: RecallThresholds | None, given: str, cap: Amount | None
) -> tuple[OperatingPoint, float]:
    """The point, and its accuracy."""
    if not target.names:
        raise UsageError(
            "--min-accuracy is for labels that are classes, and this model answers with a number. "
            "Use --spend or --max-drop."
        )
    wanted, measured = parse_share(given, "--min-accuracy"), _accuracies(frontier, target, by_class)
    # A point that costs more on average than the cap allows any row cannot run as it was measured.
    most = math.inf if cap is None else cap.per_row(frontier.full_cost) * (1 + _HAIR)
    within = [pair for pair in measured if pair[0].cost <= most] or measured[:1]
    if reached := [pair for pair in within if pair[1] >= wanted - _HAIR]:
        return min(reached, key=lambda pair: pair[0].cost)
    point, best = max(within, key=lambda pair: round(pair[1], 9))
    limit = f" within --budget {cap}" if len(within) < len(measured) else ""
    raise UsageError(
        f"No point{limit} reached --min-accuracy {100 * wanted:g}% when the model was measured. "
        f"The best has {_floored(best)}, "
        f"for {point.cost / frontier.full_cost:.0%} of the cost of everything. Ask for that or less."
    )


def _accuracies(
    frontier: Frontier, target: Target, by_class: RecallThresholds | None
) -> list[tuple[OperatingPoint, float]]:
    """By rising cost. The frontier holds only the loss, so under any other loss they come from each class's recall."""
    points = frontier.points()
    if target.loss.name == "zero-one":
        return [(point, 1 - point.loss) for point in points]
    if by_class is None:
        mend = " Or measure it again with aia calibrate." * (len(target.names) <= MOST_CLASSES)
        raise UsageError(
            f"--min-accuracy does not apply: this model kept only its {target.loss.name} loss at each point. "
            f"Use --spend or --max-drop.{mend}"
        )
    return [(point, by_class.accuracy(point)) for point in points]


def _floored(share: float) -> str:
    """So that the figure does as the next --min-accuracy.

    >>> _floored(0.84488), _floored(0.57)
    ('84.48%', '57%')
    """
    return f"{math.floor(share * 1e4 + 1e-6) / 100:g}%"
