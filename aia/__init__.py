"""Learn which piece of information to acquire next, and when to stop."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from aia.core.errors import AiaError
from aia.core.unavailable import UNAVAILABLE

if TYPE_CHECKING:
    from aia.api import Model, label, load, train
    from aia.evaluation.evaluator import Evaluation
    from aia.predictors.own import Predictor
    from aia.serving.answers import Answer
    from aia.serving.episode import Episode

__all__ = [
    "UNAVAILABLE",
    "AiaError",
    "Answer",
    "Episode",
    "Evaluation",
    "Model",
    "Predictor",
    "label",
    "load",
    "train",
]


def __getattr__(name: str) -> Any:
    # On first use, so that `aia --help` does not wait for NumPy and Arrow.
    if name not in __all__:
        raise AttributeError(f"module 'aia' has no attribute {name!r}")
    return getattr(import_module("aia.api"), name)


def __dir__() -> list[str]:
    return __all__
