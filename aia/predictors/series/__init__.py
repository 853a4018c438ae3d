"""The predictors for the steps of a time series."""

from collections.abc import Callable

from aia.predictors.base import Learner, Shape
from aia.predictors.linear import LinearLearner
from aia.predictors.series.prefixes import PrefixLearner
from aia.predictors.trees import TreeLearner

SERIES_LEARNERS: dict[str, Callable[[Shape], Learner]] = {
    "kernel": PrefixLearner,
    "trees": TreeLearner,
    "linear": LinearLearner,
}
