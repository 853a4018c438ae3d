"""The predictors that --predictor can name."""

from collections.abc import Callable
from functools import partial

from aia.core.numbers import Numbers
from aia.core.target import Target
from aia.predictors.base import FitHead, Learner, Shape
from aia.predictors.blend import BlendLearner
from aia.predictors.classical.confidences import ConfidenceLearner
from aia.predictors.classical.logistic import LogisticLearner
from aia.predictors.classical.naive_bayes import NaiveBayesLearner
from aia.predictors.head import Head
from aia.predictors.linear import LinearLearner
from aia.predictors.network import NetworkLearner
from aia.predictors.numbers.blend import BlendRegressorLearner, NetworkRegressorLearner
from aia.predictors.numbers.columns import LinearRegressorLearner, PrefixRegressorLearner
from aia.predictors.numbers.head import BinnedHead, BinnedLearner, NumberHead
from aia.predictors.numbers.trees import BoostedRidgeLearner
from aia.predictors.pooled import OnlinePooledLearner, PooledLearner
from aia.predictors.series.prefixes import PrefixLearner
from aia.predictors.text.embedding import WordsAndEmbeddingsLearner
from aia.predictors.text.ngram import NgramLearner
from aia.predictors.text.words_first import WordsFirstPredictor
from aia.predictors.trees import TreeLearner
from aia.predictors.votes import VoteLearner

MakeLearner = Callable[[Shape], Learner]
MakeRegressor = Callable[[Numbers, Shape], Learner]

CLASSICAL: dict[str, MakeLearner] = {
    "logistic": LogisticLearner,
    "logistic-gaussian": partial(LogisticLearner, gaussian=True),
    "logistic-3": partial(LogisticLearner, classifiers=3),
    "logistic-6": partial(LogisticLearner, classifiers=6),
    "naive-bayes": NaiveBayesLearner,
    "confidences": ConfidenceLearner,
}
_WORDS_FIRST = partial(WordsAndEmbeddingsLearner, pair=WordsFirstPredictor)
# The classifiers, by what a task's parts hold. The first of each kind is the default, and the papers' is "linear".
LEARNERS: dict[str, dict[str, MakeLearner]] = {
    "bags": {"linear": NgramLearner},
    "columns": {
        "blend": BlendLearner,
        "trees": TreeLearner,
        "network": NetworkLearner,
        "linear": LinearLearner,
        "pooled": PooledLearner,
        "votes": VoteLearner,
        **CLASSICAL,
    },
    "scores": {"pooled": PooledLearner, "trees": TreeLearner, "linear": OnlinePooledLearner, **CLASSICAL},
    "steps": {"kernel": PrefixLearner, "trees": TreeLearner, "linear": LinearLearner},
    "vectors": {"logistic": WordsAndEmbeddingsLearner},
    "words and vectors": {"logistic": _WORDS_FIRST},
}
# A network is nearly calibrated, so its head is held closer to it. A blend's members are kept near equal weights.
_HEADS: dict[str, FitHead] = {
    "network": partial(Head.fit, penalty=3000.0),
    "blend": partial(Head.fit, penalty=3000.0, scale_penalty=3.0),
}

_DENSE: dict[str, MakeRegressor] = {"trees": BoostedRidgeLearner, "linear": LinearRegressorLearner}
# The regressors, likewise. For texts, the label is cut into a few bins, which a classifier learns.
REGRESSORS: dict[str, dict[str, MakeRegressor]] = {
    "bags": {"linear": partial(BinnedLearner, NgramLearner)},
    "columns": {"blend": BlendRegressorLearner, **_DENSE, "network": NetworkRegressorLearner},
    "scores": {},
    "steps": {"kernel": PrefixRegressorLearner, **_DENSE},
    "vectors": {"logistic": partial(BinnedLearner, WordsAndEmbeddingsLearner)},
    "words and vectors": {"logistic": partial(BinnedLearner, _WORDS_FIRST)},
}


def classifier(content: str, name: str, target: Target) -> tuple[MakeLearner, FitHead]:
    """Returns a classifier's learner factory and the function that fits its calibrating head."""
    return LEARNERS[content][name], _HEADS.get(name, Head.fit)


def regressor(content: str, name: str, target: Numbers) -> tuple[MakeLearner, FitHead]:
    """Returns a regressor's learner factory and the function that fits its calibrating head."""
    fit_head = BinnedHead.fit if content in ("bags", "vectors", "words and vectors") else NumberHead.fit
    return partial(REGRESSORS[content][name], target), partial(fit_head, target)
