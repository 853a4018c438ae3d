"""The positive class: which it is, the point that ranks it best, and what the user should know of its recall."""

from aia.core.amounts import Amount, parse_share
from aia.core.errors import UsageError, nearest
from aia.core.messages import brief, listing
from aia.core.target import Target
from aia.data.columns.cells import strings, to_labels
from aia.frontier.points import Frontier, OperatingPoint
from aia.frontier.recall import MOST_CLASSES, RecallThresholds, rows_needed
from aia.options.point import PointOptions
from aia.runtime.progress import log

# A difference in AUROC that is worth another point, and one that is worth a word.
_CLEARLY_BETTER = 0.005
_MUCH_BETTER = 0.02
# A class is rare below this share of an equal share, and is being missed below this recall.
_RARE = 2 / 3
_MISSED = 1 / 3


def positive_class(target: Target, label: object) -> int | None:
    """Its place among the classes. By default, the rarer of two."""
    names = target.names
    if label is None:
        return int(target.prior[0] >= target.prior[1]) if len(names) == 2 else None
    if not names:
        raise UsageError("--positive names a class, and this model has none. Leave it out.")
    [name] = [label] if label in names else to_labels(strings([label])).to_pylist()
    if name not in names:
        raise UsageError(
            f'--positive cannot be "{brief(str(label))}": the model has no such label. '
            f'The nearest is "{brief(nearest(str(label), names) or "")}".'
        )
    return names.index(name)


def positive_and_recall(
    target: Target, measured: RecallThresholds | None, options: PointOptions
) -> tuple[int | None, float | None]:
    positive, given = positive_class(target, options.get("positive")), options.get("recall")
    if given is None:
        return positive, None
    recall = parse_share(given, "--recall")
    if not 2 <= len(target.names) <= MOST_CLASSES:
        raise UsageError(f"--recall is for models of 2 to {MOST_CLASSES} classes. Leave it out.")
    if positive is None:
        raise UsageError(
            f"--recall needs the class to catch. Give --positive, one of: {listing(target.names)}."
        )
    if measured is None:
        raise UsageError(
            "This model was trained before --recall was measured. Train it again, or run aia calibrate on fresh rows."
        )
    if options.get("max_drop") is not None:
        log.warning(
            "--recall changes the answers, so --max-drop picks the point but no longer bounds the loss."
        )
    return positive, recall


def ranking_point(
    frontier: Frontier, measured: RecallThresholds, cost: float, positive: int
) -> OperatingPoint:
    """The usual point for that cost, unless another ranks the class clearly better.

    A policy for the loss stops once its own answer is settled. For a rare class that is long before the rows
    around the threshold of --recall have been told apart.
    """
    usual, best = frontier.at_cost(cost), measured.best_ranking(cost, positive)
    lead = measured.auroc(best, positive) - measured.auroc(usual, positive)
    return best if lead > _CLEARLY_BETTER and usual.setting is not None else usual


def announce_recall(
    name: str, measured: RecallThresholds, positive: int, recall: float, threshold: float
) -> None:
    asked, rows = f"--recall {100 * recall:g}%", int(measured.rows[positive])
    if not measured.can_promise(positive, recall):
        highest, needed = measured.highest_recall(positive), rows_needed(recall)
        ways = [
            *([f"ask for {100 * highest:g}% or less"] if highest else []),
            *([f"give aia calibrate at least {needed:,}"] if needed else []),
        ]
        log.warning(
            f'{rows:,} held-out rows of "{brief(name)}" cannot support {asked}, so every row is called that. '
            f"{', or '.join(ways).capitalize() or 'Ask for less, and give aia calibrate more rows'}."
        )
        return
    log.info(f'For {asked}, a row is called "{brief(name)}" from a probability of {threshold:.3g} up.')


def warn_if_estimated(measured: RecallThresholds, budget: Amount | None, guarded: bool) -> None:
    if not measured.measured_under(budget):
        log.warning(
            f"--recall was not measured under --budget {budget}, so its threshold is a cautious estimate. For the "
            f"promise, and fewer false alarms, run aia calibrate --budget {budget}."
        )
    elif guarded:
        log.warning(
            f"Under --budget {budget} the measured policy would go over --spend, so another runs, and the threshold "
            "of --recall is a cautious estimate. For the promise, leave out one of the two."
        )


def suggest_spending(
    frontier: Frontier, measured: RecallThresholds, point: OperatingPoint, positive: int
) -> None:
    """--recall leaves the default point where it is, however little that buys."""
    best = measured.aurocs[:, positive].max()
    if (own := measured.auroc(point, positive)) < best - _MUCH_BETTER:
        good = next(
            each for each in measured.points if measured.auroc(each, positive) >= best - _MUCH_BETTER / 2
        )
        share = min(100, int(100 * good.cost / frontier.full_cost) + 1)
        log.warning(
            f"The default point ranks with an AUROC of {own:.2f}. With --spend {share}% it is "
            f"{measured.auroc(good, positive):.2f}, for fewer false alarms."
        )


def warn_if_missed(
    target: Target, measured: RecallThresholds | None, point: OperatingPoint, positive: int | None
) -> None:
    """Where a class is rare, never answering it is nearly as accurate as any policy, and costs nothing."""
    if not target.names or (positive is None and point.cost):
        return
    code = int(target.prior.argmin()) if positive is None else positive
    found = measured.share_found(point, code) if measured and measured.rows[code] else float(point.cost > 0)
    if target.prior[code] < _RARE / len(target.names) and found < _MISSED:
        name, share = (
            brief(target.names[code]),
            f"only {found:.0%}" if measured and found >= 0.005 else "hardly any",
        )
        log.warning(
            f'"{name}" is rare ({target.prior[code]:.0%} of the rows), and the default point finds {share} of it. '
            f"To catch it, use --recall 90%{f' --positive {name}' * (len(target.names) > 2)} with a --spend, "
            "or train with --loss balanced."
        )
