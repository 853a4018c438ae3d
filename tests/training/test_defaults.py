"""By default a rare class is found: the loss is balanced where plain accuracy would hardly ever answer it."""

import logging

import numpy as np
import pyarrow as pa
import pytest

import aia
from aia.options.training import train_options
from aia.runtime.executor import Executor
from aia.sklearn import AcquisitionClassifier
from aia.training.defaults import with_default_loss
from aia.training.loss_option import plan_loss
from aia.training.trainer import Training, target_of
from aia.training.training_set import open_training_set
from tests.number_data import relabelled
from tests.support import fitted_of

QUICKLY = {"predictor": "linear", "order": "sequential", "lam": [0.02, 0.1], "jobs": 1}


def screening(count, share=0.04, shift=1.5, seed=0):
    """One test is higher by `shift` in those who have cancer, and the other says nothing."""
    rng = np.random.default_rng(seed)
    ill = rng.random(count) < share
    marker, noise = rng.normal(size=(2, count))
    return pa.table(
        {"marker": marker + shift * ill, "noise": noise, "label": np.where(ill, "cancer", "clear")}
    )


def loss_of(rows, **options):
    """The loss that training chooses, without the rest of training."""
    options = train_options(**QUICKLY | options)
    with open_training_set(rows, options, Executor()) as (training_set, checkpoints):
        target = target_of(training_set, plan_loss(options["loss"]))
        training = Training(training_set, target, options, Executor(), checkpoints)
        return with_default_loss(training, training.rows).target.loss.name


def recalls(model, rows):
    by_label = model.evaluate(rows, jobs=1).to_dict()["chosen"]["by_label"]
    return {label: own["recall"] for label, own in by_label.items()}


@pytest.fixture(scope="module")
def models():
    return [aia.train(screening(1500, seed=seed), jobs=1) for seed in range(3)]


def test_most_of_a_rare_class_is_found_with_no_options(models):
    assert np.mean([min(recalls(model, screening(3000, seed=9)).values()) for model in models]) > 0.6


def test_the_accuracy_and_the_recall_are_announced_and_can_be_asked_for(models):
    model, rows = models[0], screening(3000, seed=9)
    everything = model.frontier[-1]
    measured = model.evaluate(rows, spend="100%", jobs=1)
    assert everything["accuracy"] == pytest.approx(measured.to_dict()["chosen"]["accuracy"], abs=0.05)
    assert everything["recall"]["cancer"] > 0.5
    assert 'of the "cancer" rows' in " ".join(str(model).split())
    assert model.evaluate(rows, min_accuracy="60%", jobs=1).to_dict()["chosen"]["accuracy"] > 0.6
    with pytest.raises(aia.AiaError, match='loss="zero-one"'):
        model.predict(rows, min_accuracy="99%")


@pytest.mark.parametrize("seed", range(3))
def test_the_choice_is_announced(seed, caplog):
    caplog.set_level(logging.INFO)
    assert loss_of(screening(800, seed=seed)) == "balanced"
    assert 'hardly ever answer the rare "cancer"' in caplog.text


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shift", [0, 5], ids=["the parts say nothing of it", "it is found anyway"])
def test_a_rare_class_alone_is_no_reason(shift, seed):
    assert loss_of(screening(800, share=0.06, shift=shift, seed=seed)) == "zero-one"


@pytest.mark.parametrize("seed", [0, 2, 3])
def test_a_plain_class_that_is_worth_under_a_point_of_accuracy_is_still_found(seed):
    model = aia.train(screening(3000, share=0.007, shift=5, seed=seed), **QUICKLY)
    assert recalls(model, screening(4000, share=0.007, shift=5, seed=1))["cancer"] > 0.8


def test_a_stray_label_gets_no_weight():
    rows = screening(1000)
    rows = relabelled(rows, "label", ["claer"] * 6 + rows["label"].to_pylist()[6:])
    answers = aia.train(rows, **QUICKLY).predict(screening(500, seed=1), jobs=1)["label"]
    assert set(answers.to_pylist()) == {"cancer", "clear"}


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "zero-one"},
        {"paper": True},
        {"hierarchy": pa.table({"node": ["cancer", "clear"], "parent": ["any", "any"]})},
    ],
    ids=lambda options: next(iter(options)),
)
def test_plain_accuracy_stays_where_it_was_asked_for(options):
    assert loss_of(screening(800), **options) == "zero-one"


@pytest.mark.parametrize(
    ("names", "loss"), [((1, 3, 5), "zero-one"), (("spam", "mixed", "praise"), "balanced")]
)
def test_texts_get_the_balanced_loss_unless_they_have_star_ratings(names, loss):
    rng = np.random.default_rng(0)
    codes = rng.choice(3, 800, p=[0.06, 0.2, 0.74])
    # A complaint is five times as common in the rare class, and yet most complaints come from the others.
    complains = rng.random(800) < np.where(codes == 0, 0.9, 0.18)
    texts = [
        f"We came on day {day}. It was {'awful' if own else 'fine'}." for day, own in enumerate(complains)
    ]
    assert loss_of(pa.table({"text": texts, "label": np.array(names)[codes]}), predictor=None) == loss


def test_the_estimator_finds_a_rare_class_unless_rows_have_weights():
    rows = screening(800).to_pandas()
    X, y, estimator = rows[["marker", "noise"]], rows["label"], AcquisitionClassifier(options=QUICKLY)
    assert (estimator.fit(X, y).predict(X)[y == "cancer"] == "cancer").mean() > 0.5
    assert fitted_of(estimator.fit(X, y, sample_weight=1).model_).target.loss.name == "zero-one"
