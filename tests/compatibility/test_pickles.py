"""A pickle lasts only if it names nothing that may move."""

import io
import pickle

import numpy as np

from aia.sklearn import AcquisitionClassifier


def test_a_fitted_estimator_s_pickle_names_only_public_classes():
    values, named = np.random.default_rng(0).random((40, 2)), set()
    options = {"lam": 0.1, "order": "sequential", "jobs": 1}
    fitted = AcquisitionClassifier("linear", options=options).fit(values, values[:, 0] > 0.5)

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(f"{module}.{name}")
            return super().find_class(module, name)

    copy = Watching(io.BytesIO(pickle.dumps(fitted))).load()
    assert {name for name in named if name.startswith("aia")} == {
        "aia.sklearn.AcquisitionClassifier",
        "aia.api.Model",
    }
    assert copy.predict_proba(values).tolist() == fitted.predict_proba(values).tolist()
