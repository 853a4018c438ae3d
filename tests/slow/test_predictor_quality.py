"""What the predictors have to reach. Each seed draws its own rows and trains its own model."""

import numpy as np
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, r2_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline

import aia
from tests.number_data import coverage, errors, houses, intervals, relabelled
from tests.predictors.cascades import CALL_PRICES, model_answers
from tests.predictors.test_own_models import QUICK, Cutoff, WordList
from tests.support import PRICES, accuracy, fitted_of, patients, reviews

SEEDS = range(5)


def test_with_few_rows_the_vote_beats_the_best_single_model():
    def lead(seed):
        model = aia.train(model_answers(200, seed), costs=CALL_PRICES, lam=0.1, seed=seed, jobs=1)
        test = model_answers(4000, 100 + seed)
        alone = np.mean(np.array(test["large_answer"]) == np.array(test["label"]))
        return accuracy(model.predict(test, spend="100%"), test["label"]) - alone

    leads = list(map(lead, SEEDS))
    assert min(leads) > 0 and np.mean(leads) > 0.02


def smooth(values):
    return values @ [1, -1, 1, -1] > 0


def narrow_ranges(values):
    return np.floor(values[:, 0] * 5) % 2 == 0


def product(values):
    return values[:, 0] * values[:, 1] + values[:, 2] * values[:, 3]


def table_of(values, labels):
    return pa.table({f"x{place}": own for place, own in enumerate(values.T)} | {"label": labels})


def trained_on(values, labels, seed, **options):
    return aia.train(table_of(values, labels), order="sequential", lam=0.05, seed=seed, jobs=1, **options)


def many_classes(values):
    return np.digitize(values[:, 0], [-0.7, 0, 0.7]) + 4 * np.digitize(
        values[:, 1] - values[:, 2], [-0.6, 0.6]
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("rule", [smooth, narrow_ranges, many_classes, product])
def test_everything_is_about_as_good_as_the_better_of_two_stock_models(rule):
    values = np.random.default_rng(0).normal(size=(5500, 4))
    labels = rule(values) + 0
    (train, test), (known, truths) = np.split(values, [1500]), np.split(labels, [1500])
    stock = (LGBMRegressor, MLPRegressor) if rule is product else (LGBMClassifier, MLPClassifier)
    stock = stock[0](verbosity=-1, n_jobs=1), stock[1](random_state=0)
    best = max(own.fit(train, known).score(test, truths) for own in stock)
    answers = trained_on(train, known, 0).predict(table_of(test, truths), spend="100%")["label"].to_numpy()
    assert (r2_score if rule is product else accuracy_score)(truths, answers) > best - 0.01


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_fewer_trees_are_grown_where_the_labels_are_mostly_noise(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(1500, 4))

    def trees_grown(labels):
        return (
            fitted_of(trained_on(values, labels, seed, predictor="trees"))
            .predictors[0]
            .scorer.trees.count(b"\nTree=")
        )

    assert trees_grown(values[:, 0] + rng.normal(0, 3, 1500) > 0) < 0.6 * trees_grown(smooth(values))


@pytest.mark.parametrize(
    ("make", "data", "options", "spend", "least"),
    [
        (WordList, reviews, {}, "50%", 0.85),
        (Cutoff, patients, {"costs": PRICES}, "100%", 0.88),
        (LogisticRegression, patients, {"costs": PRICES}, "100%", 0.88),
        (lambda: make_pipeline(CountVectorizer(), MultinomialNB()), reviews, {}, "100%", 0.88),
    ],
)
def test_a_users_own_model_answers_well(make, data, options, spend, least):
    def score(seed):
        model = aia.train(data(300, seed), predictor=make(), seed=seed, **options, **QUICK)
        test = data(300, 100 + seed)
        return accuracy(model.predict(test, spend=spend), test.columns[-1])

    assert np.mean(list(map(score, SEEDS[:3]))) > least


def test_a_heavy_tail_is_named_and_the_absolute_loss_withstands_it(caplog):
    def tailed(rows):
        return relabelled(rows, "price", np.exp((rows["price"].to_numpy() - 300_000) / 25_000))

    options = {"label": "price", "order": "sequential"} | QUICK
    draws, test = [tailed(houses(400, seed=seed)) for seed in (0, 7, 14)], tailed(houses(2000, seed=1))
    squared = [aia.train(rows, **options).predict(test, spend="100%") for rows in draws]
    assert "heavy tail" in caplog.text and 'loss="absolute"' in caplog.text
    absolute = [aia.train(rows, loss="absolute", **options).predict(test, spend="100%") for rows in draws]
    usual_error = np.median(np.abs(test["price"].to_numpy() - np.median(draws[0]["price"])))
    assert np.median(np.abs(errors(absolute[0], test["price"]))) < 0.75 * usual_error
    for answers in (squared, absolute):
        assert 0.87 < np.mean([coverage(own, test["price"]) for own in answers]) < 0.95
        assert min(intervals(own).min() for own in answers) >= 0
