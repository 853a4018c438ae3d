"""Learn which piece of information to acquire next, and when to stop."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from aia.core.errors import AiaError, DriftError
from aia.core.unavailable import UNAVAILABLE

if TYPE_CHECKING:
    from aia.api import Model, compare, count, inspect, label, load, train
    from aia.predictors.own import Predictor
    from aia.report.counting import Count
    from aia.report.results import Comparison, Evaluation, Explanation
    from aia.serving.answers import Answer
    from aia.serving.episode import Episode

    __version__: str

__all__ = [
    "UNAVAILABLE",
    "AiaError",
    "Answer",
    "Comparison",
    "Count",
    "DriftError",
    "Episode",
    "Evaluation",
    "Explanation",
    "Model",
    "Predictor",
    "compare",
    "count",
    "inspect",
    "label",
    "load",
    "train",
]


def __getattr__(name: str) -> Any:
    # On first use, so that `aia --help` does not wait for NumPy and Arrow.
    if name == "__version__":
        return import_module("importlib.metadata").version("aia-toolkit")
    if name not in __all__:
        raise AttributeError(f"module 'aia' has no attribute {name!r}")
    return getattr(import_module("aia.report.counting" if name == "Count" else "aia.api"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
