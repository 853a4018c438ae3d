"""The classifiers of Karayev et al., section 3.4."""

from collections.abc import Callable
from functools import partial

from aia.predictors.base import Shape
from aia.predictors.classical.confidences import ConfidenceLearner
from aia.predictors.classical.logistic import LogisticLearner
from aia.predictors.classical.naive_bayes import NaiveBayesLearner
from aia.predictors.classical.window import WindowLearner

CLASSICAL: dict[str, Callable[[Shape], WindowLearner]] = {
    "logistic": LogisticLearner,
    "logistic-gaussian": partial(LogisticLearner, gaussian=True),
    "logistic-3": partial(LogisticLearner, classifiers=3),
    "logistic-6": partial(LogisticLearner, classifiers=6),
    "naive-bayes": NaiveBayesLearner,
    "confidences": ConfidenceLearner,
}
