"""Learn which piece of information to acquire next, and when to stop."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from aia.core.errors import AiaError

if TYPE_CHECKING:
    from aia.model.api import Model, load, train
    from aia.model.episode import Episode
    from aia.model.evaluation import Evaluation
    from aia.model.prediction import Answer
    from aia.predictors.own import Predictor

__all__ = ["AiaError", "Answer", "Episode", "Evaluation", "Model", "Predictor", "load", "train"]


def __getattr__(name: str) -> Any:
    # On first use, so that `aia --help` does not wait for NumPy and Arrow.
    if name not in __all__:
        raise AttributeError(f"module 'aia' has no attribute {name!r}")
    return getattr(import_module("aia.model.api"), name)


def __dir__() -> list[str]:
    return __all__
