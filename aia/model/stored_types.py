"""Where each stored type is defined, so that loading a model imports only the code that it needs.

A file's names are only looked up in this table. They never become part of a module's name.
"""

from importlib import import_module

from aia.core.storage import STORABLE, StoredType

_TYPES_OF_MODULE = {
    "aia.core.classes": ["classes"],
    "aia.core.storage": ["external"],
    "aia.core.hierarchy": ["hierarchy"],
    "aia.core.layout": ["layout"],
    "aia.core.losses": ["matrix-loss", "log-loss", "distance-loss"],
    "aia.core.numbers": ["numbers"],
    "aia.core.orders": ["sequential", "free", "jumps"],
    "aia.core.prices": ["tariff", "cost-function"],
    "aia.drift.profile": ["validation-profile"],
    "aia.drift.words": ["vocabulary"],
    "aia.frontier.points": ["operating-point", "curve", "frontier"],
    "aia.model.fitted": ["model", "settings", "training"],
    "aia.model.sketch": ["row-sketch"],
    "aia.policies.anytime": [
        "observed-values",
        "observed-belief",
        "anytime-features",
        "action-values",
        "within-budget",
        "interruptions",
    ],
    "aia.policies.baselines": ["fixed-order"],
    "aia.policies.families": ["cascade", "cascades", "selectors", "static", "thresholds", "random"],
    "aia.policies.chooser": ["chooser-inputs", "utility-chooser"],
    "aia.policies.released_choosers": ["look-ahead-chooser", "learned-chooser"],
    "aia.policies.features": ["state-features", "prediction-features", "stop-features"],
    "aia.policies.long_paths": ["long-paths", "replanning"],
    "aia.policies.whole": ["whole-items"],
    "aia.predictors.bins": ["column-bins"],
    "aia.predictors.mixture": ["mixture"],
    "aia.predictors.with_mixture": ["with-mixture"],
    "aia.predictors.votes": ["ballots", "vote-predictor"],
    "aia.predictors.classical.confidences": ["confidence-predictor"],
    "aia.predictors.classical.logistic": ["logistic-predictor"],
    "aia.predictors.classical.naive_bayes": ["naive-bayes-predictor"],
    "aia.predictors.classical.standardiser": ["standardiser"],
    "aia.predictors.text.embedding": ["embedding-predictor", "words-and-embeddings"],
    "aia.predictors.text.stacking": ["stack"],
    "aia.predictors.text.tfidf": ["ngram-vocabulary", "tfidf-head"],
    "aia.predictors.text.words_first": ["words-first-predictor"],
    "aia.predictors.text.whole": ["encoder-head", "whole-text-predictor"],
    "aia.predictors.head": ["head", "calibrated"],
    "aia.predictors.linear": ["linear-predictor"],
    "aia.predictors.blend": ["blend-predictor", "whole-row-models"],
    "aia.predictors.network": ["masked-network", "masked-network-predictor"],
    "aia.predictors.network_inputs": ["input-encoding"],
    "aia.predictors.perceptron": ["perceptron"],
    "aia.predictors.rank_network": ["network-predictor", "network-regressor"],
    "aia.predictors.text.ngram": ["ngram-predictor"],
    "aia.predictors.numbers.head": ["bins", "binned-head", "number-head"],
    "aia.predictors.numbers.columns": ["linear-regressor", "prefix-regressor"],
    "aia.predictors.numbers.blend": ["masked-network-regressor", "blend-regressor"],
    "aia.predictors.own": ["own-regressor", "own-predictor"],
    "aia.predictors.numbers.pairs": ["pair-term"],
    "aia.predictors.numbers.trees": ["ridge", "boosted-ridge"],
    "aia.predictors.pooled": ["score-units", "pooled-predictor", "online-pooled-predictor"],
    "aia.predictors.series.features": ["shape-features", "series-outline"],
    "aia.predictors.series.process": ["prefix-process", "random-waves", "wave-process"],
    "aia.predictors.series.prefixes": ["prefix-predictor"],
    "aia.predictors.trees": ["tree-predictor"],
    "aia.predictors.views": ["column-view", "sentence-view"],
    "aia.promises.conditions": ["cap-table"],
    "aia.promises.coverage": ["intervals", "row-margins"],
    "aia.promises.hedging": ["hedging"],
    "aia.promises.max_drop": ["certificate", "max-drop"],
    "aia.promises.min_accuracy": ["min-accuracy"],
    "aia.promises.recall": ["recall-thresholds"],
    "aia.tasks.image.channels": ["image-descriptor", "image-words", "image-channels"],
    "aia.tasks.image.network": ["image-network"],
    "aia.tasks.image.patches": ["classical-patch", "image-grid", "image-patches"],
    "aia.tasks.image.probes": ["image-probe"],
    "aia.tasks.image.task": ["image-task", "score-layout"],
    "aia.data.columns.series_layout": ["series-columns"],
    "aia.tasks.series.task": ["series-task"],
    "aia.data.columns.typed": ["table-column"],
    "aia.tasks.table.free_text": ["note-column"],
    "aia.tasks.table.task": ["table-task"],
    "aia.tasks.text.embedder": ["embedder"],
    "aia.tasks.text.encoder": ["encoded-text-task", "words-first-task"],
    "aia.tasks.text.fast_splitter": ["fast-splitter"],
    "aia.tasks.text.pricing": ["sentence-pricing"],
    "aia.tasks.text.whole": ["whole-text-task"],
    "aia.tasks.text.punkt": ["punkt-splitter"],
    "aia.tasks.text.task": ["text-task"],
    "aia.tasks.text.torch_encoder": ["sentence-encoder"],
}
MODULE_OF_TYPE = {name: module for module, names in _TYPES_OF_MODULE.items() for name in names}


def stored_type(name: str) -> StoredType | None:
    """Imports the module that defines a stored type, and returns the type. Returns None for an unknown name."""
    if name in MODULE_OF_TYPE:
        import_module(MODULE_OF_TYPE[name])
    return STORABLE.get(name)
