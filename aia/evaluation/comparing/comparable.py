"""What compared models must share: a target, a unit of cost, and one measure that scores the answers of all."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from aia.core.arrays import Floats, Truths
from aia.core.classes import Classes
from aia.core.errors import UsageError
from aia.core.losses import Decision, Loss, MatrixLoss
from aia.core.numbers import Numbers
from aia.core.quoting import brief, listing
from aia.core.units import is_counted
from aia.core.wording import message
from aia.model.fitted import Fitted
from aia.runtime.progress import log, warn
from aia.tasks.base import Task, TaskDescription
from aia.tasks.text.encoder import EncodedTextTask
from aia.tasks.text.task import TextTask

_SAME_PRICES = message("Train both with the same {--costs}.")
_EVALUATE_EACH = message("Measure each with {aia eval}.")


def check_comparable(models: Mapping[str, Fitted], label_is_given: bool) -> None:
    if len(models) < 2:
        raise UsageError.of("A comparison needs two models or more. To measure one, use {aia eval}.")
    for (name, model), (other_name, other) in combinations(models.items(), 2):
        pair = f"{name} and {other_name}"
        for cause in _target_mismatches(model, other, label_is_given):
            raise UsageError.of("{} predict different things: {}", pair, cause)
        for cause in _unit_mismatches(model.task, other.task):
            raise UsageError.of("{} have costs in different units: {}", pair, cause)
    _warn_of_differences(models)


def shared_unit(models: Mapping[str, Fitted]) -> str:
    """Returns the models' unit of cost. If only some of their price lists name a currency, it is that currency."""
    return max(model.task.unit for model in models.values())


def _target_mismatches(model: Fitted, other: Fitted, label_is_given: bool) -> Iterator[str]:
    target, others = model.target, other.target
    if target.kind != others.kind:
        yield message(
            "one predicts a {}, and the other a {}. Train both with the same {--target}.",
            target.kind,
            others.kind,
        )
    if target.names and target.knows(target.encode(others.names)).sum() < 2:
        yield (
            f"one has the labels {listing(target.names, 5)}, and the other {listing(others.names, 5)}. "
            + _EVALUATE_EACH
        )
    if not label_is_given and model.label_column.casefold() != other.label_column.casefold():
        advice = message("If those mean the same, name the column of the true label with {--label}.")
        yield f'column "{brief(model.label_column)}" against "{brief(other.label_column)}". ' + advice


def _unit_mismatches(task: Task, other: Task) -> Iterator[str]:
    own, others = task.describe(), other.describe()
    if task.name != other.name:
        yield f"one is for the task {task.name}, and the other for {other.name}. " + _EVALUATE_EACH
    counts = is_counted(task.unit) or is_counted(other.unit)
    if task.unit != other.unit and (counts or (task.unit and other.unit)):
        advice = message("Train both with the same {--cost-unit}.") if "cost_unit" in own else _SAME_PRICES
        yield message("{} against {}. {}", _unit_name(task), _unit_name(other), advice)
    if _tokenizer(task) != _tokenizer(other):
        yield message("they count tokens with different tokenizers. Train both with the same {--tokenizer}.")
    if own.get("grid") != others.get("grid"):
        yield f"{_image_parts(own)} against {_image_parts(others)}. Train both with the same parts."
    # The seconds of an image's parts are measured in training, so they differ a little from model to model.
    timed = task.name == "image" and task.unit == "seconds"
    if "prices" in own and task.unit != "columns" and not timed:
        yield from _price_mismatches(own, others, bool(task.unit) and task.unit == other.unit)


def _price_mismatches(own: TaskDescription, others: TaskDescription, same_unit: bool) -> Iterator[str]:
    """Yields each way in which two price lists disagree. A model may have parts that the other lacks."""
    if own.get("window") != others.get("window"):
        advice = message("Train both with the same {--window}.")
        yield f"priced windows of {own['window']} steps against {others['window']}. " + advice
    prices, other_prices = _price_list(own), _price_list(others)
    shared = [part for part in prices if part in other_prices]
    if not same_unit and not any(prices[part][0] for part in shared):
        yield "their price lists have no priced part in common, and name no common currency. " + _SAME_PRICES
    for part in shared:
        (*amounts, column), (*other_amounts, other_column) = prices[part], other_prices[part]
        occasions = "", " after another of its group"
        for when, price, other_price in zip(occasions, amounts, other_amounts, strict=True):
            if not np.isclose(price, other_price, rtol=1e-9, atol=0):
                yield f'"{brief(part)}" costs {price:.10g} against {other_price:.10g}{when}. ' + _SAME_PRICES
        if column != other_column:
            yield f'"{brief(part)}" does not take its price from the same cost_column. ' + _SAME_PRICES


def _price_list(described: TaskDescription) -> dict[str, tuple[float, float, str | None]]:
    """Returns each part's price, its price after another of its group, and the column with each row's own price."""
    prices = described["prices"]
    if isinstance(prices, list):
        prices = {f"window {place}": price for place, price in enumerate(prices, 1)}
    discounted, columns = described.get("prices_after_group", {}), described.get("cost_columns", {})
    return {part: (price, discounted.get(part, price), columns.get(part)) for part, price in prices.items()}


def _unit_name(task: Task) -> str:
    return task.unit if is_counted(task.unit) else f"prices in {task.unit}" if task.unit else "a price list"


def _image_parts(described: TaskDescription) -> str:
    return f"a grid of {described['grid']}" if "grid" in described else "channels"


def _tokenizer(task: Task) -> bytes:
    text = task.text if isinstance(task, EncodedTextTask) else task
    return text.pricing.tokenizer if isinstance(text, TextTask) else b""


def _warn_of_differences(models: Mapping[str, Fitted]) -> None:
    def differ(setting: str) -> bool:
        return len({model.task.describe().get(setting) for model in models.values()}) > 1

    if differ("splitter") and shared_unit(models) == "sentences":
        warn("The models differ in {--splitter}, so their counts of sentences are not quite comparable.")
    if differ("empty"):
        warn("The models differ in {--empty}, so only some of them pay for an empty cell.")


@dataclass(frozen=True)
class CommonMeasure:
    """A loss that can score every model's answers. Its mean is reported as `offset + factor * mean ** exponent`."""

    # The field of a point that has the same meaning.
    field: str
    loss: str
    # Gives each row's loss from a model's target, its beliefs, and the truths as that target encodes them.
    losses: Callable[[Any, Floats, Truths], Floats]
    offset: float = 0
    factor: float = 1
    exponent: float = 1

    def value(self, losses: Floats) -> Floats:
        return self.offset + self.factor * losses**self.exponent

    def slope(self, losses: Floats) -> Floats:
        slopes: Floats = self.factor * self.exponent * np.maximum(losses, 1e-30) ** (self.exponent - 1)
        return slopes


ACCURACY = CommonMeasure("accuracy", "zero-one", Classes.errors, offset=1, factor=-1)


def common_measure(models: Mapping[str, Fitted]) -> CommonMeasure:
    """Chooses the first model's loss, or accuracy where that loss cannot score the other models' answers."""
    first, *others = targets = [model.target for model in models.values()]
    measure = _BY_TARGET[first.kind](*targets)
    labels = [label for target in targets for label in target.names]
    lacks = [name for name, own in models.items() if not own.target.knows(own.target.encode(labels)).all()]
    if lacks:
        log.warning(
            f"The models know different labels, and some are unknown to {' and '.join(lacks)}. "
            "All are scored by accuracy."
        )
    elif not all(_same_loss(first.loss, target.loss) for target in others):
        log.warning(
            f"The models were trained for different losses. All are scored by the loss of {next(iter(models))}, "
            f"{measure.loss}. To use another model's loss, name that model first."
        )
    return measure


def _of_classes(first: Classes, *others: Classes) -> CommonMeasure:
    loss = first.loss
    if loss.name == ACCURACY.loss or not all(_same_classes(first, other) for other in others):
        return ACCURACY

    def losses(target: Classes, belief: Floats, truths: Truths) -> Floats:
        known = target.nearest_known(truths)
        if isinstance(loss, MatrixLoss):
            # Each model gives the answer that is best by its own loss.
            lost = loss.matrix[known, Decision(target.loss).answers(belief)]
        else:
            lost = loss.observed(belief, known)
        return np.where(target.knows(truths), lost, loss.span)

    return CommonMeasure("loss", loss.name, losses)


def _of_numbers(first: Numbers, *others: Numbers) -> CommonMeasure:
    def losses(target: Numbers, belief: Floats, truths: Truths) -> Floats:
        errors = target.loss.answers(belief) - truths.astype(np.float64)
        return first.loss.of(errors * (target.scale / first.scale))

    power = first.loss.power
    return CommonMeasure("rmse" if power == 2 else "mae", first.loss.name, losses, 0, first.scale, 1 / power)


def _same_classes(first: Classes, other: Classes) -> bool:
    """Tells whether both have the same classes in the same order, however they spell them."""
    return np.array_equal(first.encode(other.names), np.arange(len(first.names)))


def _same_loss(loss: Loss, other: Loss) -> bool:
    if isinstance(loss, MatrixLoss) and isinstance(other, MatrixLoss):
        return bool(loss.matrix.shape == other.matrix.shape and np.allclose(loss.matrix, other.matrix))
    return loss.name == other.name


_BY_TARGET: dict[str, Callable[..., CommonMeasure]] = {Classes.kind: _of_classes, Numbers.kind: _of_numbers}
