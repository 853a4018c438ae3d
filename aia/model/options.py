"""The options of training, checked before any work is done."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from aia.core.amounts import Amount
from aia.core.errors import UsageError, nearest

# The command line lists these too, so this module imports nothing heavy.
CHOICES = {
    "task": ("text", "table", "image", "series"),
    "part_type": ("patches", "channels"),
    "tune": ("last-layer", "network"),
    "splitter": ("fast", "punkt"),
    "cost_unit": ("parts", "chars", "words", "tokens"),
    "order": ("sequential", "free"),
    "method": ("l2s", "two-stage", "anytime"),
    "state": ("dynamic", "static"),
    "exploration": ("softmax", "epsilon-greedy"),
    "engine": ("csoaa", "search"),
    "rollin": ("learn", "mix"),
    "rollout": ("ref", "learn"),
}
_AT_LEAST = {"min_parts": 1, "max_parts": 1, "window": 1, "seed": 0, "jobs": 1}
_LARGEST_SEED = 2**32 - 1


def flag(option: str) -> str:
    return "--lambda" if option == "lam" else "--" + option.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    """None means that the user said nothing, and the task or the method decides."""

    task: str | None = None
    text: str | int | None = None
    label: str | int | None = None
    group: str | int | None = None
    min_parts: int | None = None
    max_parts: int | None = None
    strict: bool = False
    max_skipped: str | None = None
    splitter: str | None = None
    cost_unit: str | None = None
    tokenizer: str | None = None
    encoder: str | None = None
    part_type: str | None = None
    grid: str | None = None
    tune: str | None = None
    image_set: str | None = None
    window: int | None = None
    costs: Any = None
    loss: Any = "zero-one"
    order: str | None = None
    method: str | None = None
    predictor: Any = None
    engine: str | None = None
    rollin: str | None = None
    rollout: str | None = None
    paper: bool = False
    lam: float | Sequence[float] | None = None
    budget: str | float | None = None
    gamma: float | None = None
    state: str | None = None
    exploration: str | None = None
    setup_cost: float | None = None
    hierarchy: Any = None
    seed: int = 0
    jobs: int | None = None
    scheduler: str | None = None
    cache_dir: str | Path | None = None
    resume: bool = False

    @staticmethod
    def of(given: dict[str, Any]) -> "TrainOptions":
        known = [field.name for field in fields(TrainOptions)]
        for name in given.keys() - known:
            raise UsageError(f'train() has no option "{name}". The nearest is "{nearest(name, known)}".')
        return TrainOptions(**{name: value for name, value in given.items() if value is not None})

    def __post_init__(self) -> None:
        for option, choices in CHOICES.items():
            check_choice(option, getattr(self, option), choices)
        for option in _AT_LEAST:
            check_count(option, getattr(self, option))
        check_sizes(self.min_parts, self.max_parts)
        if self.seed > _LARGEST_SEED:
            raise UsageError(f"--seed cannot be {self.seed}. Give a number up to {_LARGEST_SEED}.")
        for lam in self.lambdas:
            check_lambda(lam)
        if self.gamma is not None and not 0 <= self.gamma <= 1:
            raise UsageError(f"--gamma cannot be {self.gamma}. Give a number from 0 (greedy) to 1.")
        if self.setup_cost is not None and not self.setup_cost >= 0:
            raise UsageError(f"--setup-cost cannot be {self.setup_cost}. Give a cost, 0 or more.")
        if self.budget is not None and not Amount.parse(self.budget, "--budget").value:
            raise UsageError("--budget 0 leaves nothing to learn. Give the most that an item may cost.")

    @property
    def lambdas(self) -> tuple[float, ...]:
        return tuple(float(lam) if isinstance(lam, Real) else lam for lam in listed(self.lam))

    @property
    def own_objects(self) -> bool:
        """Whether training calls the user's own code, which may not survive a trip to another process."""
        return callable(self.costs) or not isinstance(self.predictor, str | None)

    def files(self) -> list[str]:
        """The options that may name a file which training reads."""
        return [
            name for name in (self.costs, self.hierarchy, self.loss, self.tokenizer) if isinstance(name, str)
        ]

    def given(self, names: Collection[str]) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}


def listed(given: Any) -> list[Any]:
    """An option that can be repeated, given as nothing, one value or several."""
    return (
        []
        if given is None
        else list(given)
        if isinstance(given, Iterable) and not isinstance(given, str)
        else [given]
    )


def check_choice(option: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        raise UsageError(f'{flag(option)} cannot be "{value}" here. Choose from: {", ".join(choices)}.')


def check_count(option: str, value: object) -> None:
    if value is not None and not (isinstance(value, Integral) and int(value) >= _AT_LEAST[option]):
        raise UsageError(
            f"{flag(option)} cannot be {value!r}. Give a whole number, {_AT_LEAST[option]} or more."
        )


def check_sizes(min_parts: int | None, max_parts: int | None) -> None:
    check_count("min_parts", min_parts)
    check_count("max_parts", max_parts)
    if min_parts and max_parts and min_parts > max_parts:
        raise UsageError(
            f"--min-parts {min_parts} is above --max-parts {max_parts}, so no item would be kept."
        )


def check_lambda(lam: object) -> None:
    if not (isinstance(lam, Real) and 0 <= float(lam) < math.inf):
        raise UsageError(f"--lambda cannot be {lam!r}. Give a number, 0 or more.")
