"""Messages and warnings about the chosen point, and about how it treats the positive class."""

from aia.core.quoting import brief
from aia.core.units import amount, share
from aia.core.wording import message, option
from aia.frontier.points import Frontier, OperatingPoint, policy_in_prose
from aia.model.choice import Choice, spend_for
from aia.model.fitted import Fitted
from aia.promises.min_accuracy import MinAccuracy
from aia.runtime.progress import inform, warn

# A class is rare below this share of an equal share, and is being missed below this recall.
_RARE = 2 / 3
_MISSED = 1 / 3
_FEWEST_ROWS = 5


def announce(model: Fitted, choice: Choice) -> None:
    """Tells the user which point will run, how its promises are kept, and what may be unintended."""
    _announce_point(model, choice)
    warn_of_missing_percent(model, choice)
    for promise in choice.promises(model):
        promise.announce(model, choice)
    if choice.picked_by is None and "recall" not in choice.promised:
        warn_if_missed(model, choice.point, choice.positive)
    elif choice.picked_by == MinAccuracy.option:
        warn_if_missed(model, choice.point, choice.positive, "this point")


def _announce_point(model: Fitted, choice: Choice) -> None:
    point, budget, unit = choice.point, choice.budget, model.task.unit
    cap = (
        f", with a cap of {budget if budget.is_share else amount(budget.value, unit)} per row"
        if budget
        else ""
    )
    if point.setting is None:
        inform("Buying everything ({}){}.", choice.reason, cap)
    elif point.cost == 0:
        warn(
            "The model buys nothing ({}), so no answer depends on a priced part. {}",
            choice.reason,
            _cheapest_useful(model.frontier),
        )
    else:
        # A budget cuts the spend, by how much is not known.
        expected = cap or f", at about {share(point.cost / model.frontier.full_cost)} of the full cost"
        inform("Using {} ({}){}.", policy_in_prose(point.policy), choice.reason, expected)


def _cheapest_useful(frontier: Frontier) -> str:
    useful = frontier.cheapest_useful()
    if useful is None:
        return "In training, buying parts did not improve the answers."
    spend = spend_for(frontier, useful, most_decimals=3)
    return message("The least that improves the answers is {--spend}.", spend=spend)


def warn_if_missed(
    model: Fitted, point: OperatingPoint, positive: int | None, which: str = "the default point"
) -> None:
    """Warns if the point has a low recall of a rare class, which a high accuracy can hide."""
    target, measured = model.target, MinAccuracy.of(model)
    if not target.names or (positive is None and point.cost):
        return
    code = int(target.prior.argmin()) if positive is None else positive
    found = measured.share_found(point, code) if measured and measured.sizes[code] else float(point.cost > 0)
    # A label of a row or two is more likely a typing error than a class, and no option could catch it.
    learnable = target.describe()["labels"][target.names[code]] >= _FEWEST_ROWS
    if learnable and target.prior[code] < _RARE / len(target.names) and found < _MISSED:
        name = brief(target.names[code])
        warn(
            '"{}" is rare ({:.0%} of the rows), and {} finds {} of those rows. To find more, use {--recall 90%}{} '
            "with a {--spend}, or train with {--loss balanced}.",
            name,
            target.prior[code],
            which,
            f"only {found:.0%}" if measured and found >= 0.005 else "hardly any",
            " " + option("positive", name) if len(target.names) > 2 else "",
        )


def warn_of_missing_percent(model: Fitted, choice: Choice) -> None:
    """Warns of a --spend or --budget that is more than everything costs, and so may have been meant as a share."""
    full_cost, measured = model.frontier.full_cost, MinAccuracy.of(model)
    # Where rows differ in cost, a cap above the mean still cuts the dearest short.
    dearest = max(full_cost, measured.dearest_item if measured else 0)
    for name, given, everything in ("spend", choice.spend, full_cost), ("budget", choice.budget, dearest):
        # The cost of everything, rounded up, is a way to ask for it.
        if given is not None and not given.is_share and everything + 1 <= given.value <= 100:
            warn(
                "{} is more than the full cost ({} per row). If you meant a percentage, write {}.",
                option(name, given),
                amount(full_cost, model.task.unit),
                option(name, f"{given}%"),
            )
