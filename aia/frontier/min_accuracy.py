"""`--min-accuracy`: the cheapest point whose accuracy has a 95% lower confidence bound of at least that much."""

import math

from aia.core.amounts import Amount, parse_share
from aia.core.errors import UsageError
from aia.core.sampling_error import Z95_ONE_SIDED, wilson_interval
from aia.core.target import Target
from aia.frontier.points import Frontier, OperatingPoint
from aia.frontier.recall import MOST_CLASSES, RecallThresholds

_HAIR = 1e-9


def at_accuracy(
    frontier: Frontier, target: Target, by_class: RecallThresholds | None, given: str, cap: Amount | None
) -> tuple[OperatingPoint, float]:
    """The point, and its estimated accuracy."""
    if not target.names:
        raise UsageError(
            "--min-accuracy is for labels that are classes, and this model answers with a number. "
            "Use --spend or --max-drop."
        )
    wanted, rows = parse_share(given, "--min-accuracy"), frontier.independent_rows
    if not rows:
        raise UsageError(
            "--min-accuracy does not apply: this model was measured on its training rows. "
            "Run aia calibrate on fresh rows."
        )

    def bound(accuracy: float) -> float:
        return wilson_interval(accuracy * rows, rows, Z95_ONE_SIDED)[0]

    measured = _accuracies(frontier, target, by_class)
    # A point that costs more on average than the cap allows any row cannot run as it was measured.
    most = math.inf if cap is None else cap.per_row(frontier.full_cost) * (1 + _HAIR)
    within = [pair for pair in measured if pair[0].cost <= most] or measured[:1]
    if reached := [pair for pair in within if bound(pair[1]) >= wanted - _HAIR]:
        return min(reached, key=lambda pair: pair[0].cost)
    point, best = max(within, key=lambda pair: round(pair[1], 9))
    limit = f" within --budget {cap}" if len(within) < len(measured) else ""
    balanced = " For the most right answers, train with --loss zero-one." * (target.loss.name == "balanced")
    raise UsageError(
        f"No point{limit} reaches --min-accuracy {100 * wanted:g}% with 95% confidence. "
        f"The best has {best:.1%}, for {point.cost / frontier.full_cost:.0%} of the cost of everything, "
        f"and the rows that measured it support {_floored(bound(best))}. "
        f"Ask for that or less{', or give aia calibrate more rows' * (best > wanted)}.{balanced}"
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
