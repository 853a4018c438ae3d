"""Buying everything is as good as a stock model, even with many classes and few noisy rows of each."""

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import aia
from tests.support import many_classes


def test_everything_is_within_a_point_of_logistic_regression():
    train, test = many_classes(900, 0, classes=30), many_classes(3000, 1, classes=30)
    known, new = (own.to_pandas() for own in (train, test))
    stock = make_pipeline(StandardScaler(), LogisticRegression(C=0.1))
    stock.fit(known.drop(columns="label"), known["label"])
    answers = aia.train(train, order="sequential", lam=0.1, jobs=1).predict(test, spend="100%")
    accuracy = (answers["label"].to_numpy() == new["label"]).mean()
    assert accuracy > stock.score(new.drop(columns="label"), new["label"]) - 0.01
