"""The classifiers of Karayev et al., section 3.4."""

from collections.abc import Callable

from aia.predictors.base import Learner, Shape

CLASSICAL: dict[str, Callable[[Shape], Learner]] = {}
