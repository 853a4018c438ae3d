"""--min-accuracy, and the hints for point options that were probably meant otherwise."""

import logging
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

import aia
from aia.core.sampling_error import wilson_interval
from aia.frontier.points import OperatingPoint
from aia.model.choice import choose
from aia.model.file import read_model
from aia.model.notices import announce
from aia.promises.min_accuracy import MinAccuracy
from aia.sklearn import AcquisitionClassifier
from tests.fixtures.recipes import INPUTS
from tests.support import PRICES, fitted_of, patients, reviews

KEPT = INPUTS.parent / "format-1"


@pytest.mark.parametrize("name", ["text-calibrated", "table", "table-anytime", "series"])
def test_it_is_the_cheapest_point_whose_lower_bound_reaches_it(name):
    model = read_model(KEPT / f"{name}.aia")
    points, rows = model.frontier.points(), model.training.validation_rows
    for point in points:
        accuracy = 1 - point.loss
        bound = wilson_interval(accuracy * rows, rows, norm.ppf(0.95))[0]
        assert bound < accuracy
        chosen = choose(model, {"min_accuracy": f"{100 * bound - 1e-4}%"}).point
        assert chosen == next(other for other in points if other.loss <= point.loss + 1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_it_holds_on_new_rows(seed):
    model, new = aia.train(patients(600, seed), costs=PRICES, jobs=1), patients(2000, 9)
    cheap, dear = (model.evaluate(new, min_accuracy=share).chosen for share in ("5%", "95%"))
    assert cheap["accuracy"] < 0.95 <= dear["accuracy"]


@pytest.mark.parametrize("budget", [2, 3, "30%", "60%"])
def test_it_holds_under_a_cap(text_model, budget):
    new, accepted = reviews(3000, seed=21), 0
    for asked in range(50, 100, 4):
        try:
            answers = text_model.predict(new, min_accuracy=f"{asked}%", budget=budget)
        except aia.AiaError:
            break
        assert 100 * np.mean(np.array(answers["label"]) == np.array(new["rating"])) >= asked
        accepted += 1
    assert accepted


def test_the_classifier_takes_it_before_and_after_fit():
    rows = np.random.default_rng(0).normal(size=(100, 2))
    labels, options = rows[:, 0] > 0, {"order": "sequential", "lam": 0.1}
    with pytest.raises(ValueError, match="each choose how much to buy"):
        AcquisitionClassifier(spend=1, min_accuracy="90%").fit(rows, labels)
    model = AcquisitionClassifier("linear", min_accuracy="90%", options=options).fit(rows, labels)
    assert model.score(rows, labels) > 0.85
    assert not any(model.set_params(min_accuracy="10%").acquire(rows)["cost"].to_pylist())


def test_too_much_is_refused_with_a_figure_that_works(text_model):
    model = fitted_of(text_model)
    for options, said in (({}, "No point reaches"), ({"budget": 1}, "No point within --budget 1 reaches")):
        with pytest.raises(aia.AiaError) as refusal:
            choose(model, {"min_accuracy": "100%", **options})
        assert said in refusal.value.message
        [best] = re.findall(r"promise ([\d.]+)%", str(refusal.value))
        choose(model, {"min_accuracy": f"{best}%", **options})
        with pytest.raises(aia.AiaError, match="No point"):
            choose(model, {"min_accuracy": f"{float(best) + 0.01}%", **options})


def test_under_another_loss_the_accuracy_comes_from_the_recalls(table_model):
    model = fitted_of(table_model)
    accuracy, everything = MinAccuracy.of(model).accuracy, model.frontier.everything
    assert accuracy(everything) == pytest.approx(1 - everything.loss)
    renamed = replace(model, target=replace(model.target, loss=replace(model.target.loss, name="matrix")))
    point = choose(renamed, {"min_accuracy": "90%"}).point
    assert 0.9 < accuracy(point) < accuracy(everything)


@pytest.mark.parametrize(
    ("name", "options", "said"),
    [
        ("table", {"min_accuracy": 0.8}, "0.8 is --min-accuracy 80%"),
        ("table", {"min_accuracy": "80"}, "sign: --min-accuracy 80%"),
        ("table", {"min_accuracy": "180%"}, "from 0% to 100%"),
        ("table", {"min_accuracy": "80%", "spend": 3}, "--spend and --min-accuracy each choose"),
        ("table", {"min_accuracy": "80%", "lam": 0}, "--min-accuracy and --lambda each choose"),
        ("table", {"min_accuracy": "80%", "max_drop": "1%"}, "--min-accuracy and --max-drop each choose"),
        ("table", {"min_accuracy": "80%", "recall": "90%"}, "does not go with --min-accuracy"),
        ("table", {"min_accuracy": "60%", "budget": 4}, "does not go with --budget 4"),
        ("table", {"accuracy": "85%"}, "use --min-accuracy 85%"),
        ("text-by-words", {"min_accuracy": "80%"}, "stores its absolute loss"),
        ("../format-2/number-table", {"min_accuracy": "80%"}, "predicts a number"),
    ],
)
def test_refused_with_the_fix(name, options, said):
    with pytest.raises(aia.AiaError) as refusal:
        choose(read_model(KEPT / f"{name}.aia"), options)
    assert said in refusal.value.message


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"spend": 40}, 'write spend="40%"'),
        ({"budget": 40}, 'write budget="40%"'),
        ({"min_accuracy": "60%", "budget": "100%"}, None),
        ({"spend": "40%", "budget": 8}, None),
        ({"spend": 1000}, None),
    ],
)
def test_a_missing_percent_sign_gets_a_warning(text_model, caplog, options, said):
    with caplog.at_level(logging.WARNING):
        announce(fitted_of(text_model), choose(fitted_of(text_model), options))
    assert [said in message for message in caplog.messages] == [True] * bool(said)


def test_an_accuracy_that_comes_from_ignoring_a_rare_class_is_pointed_out(table_model, caplog):
    announce(fitted_of(table_model), choose(fitted_of(table_model), {"min_accuracy": "50%"}))
    assert '"ill" is rare' in caplog.text


def test_a_released_model_with_another_loss_takes_it_once_calibrated():
    model, rows = aia.load(KEPT / "table-trees.aia"), patients(80, seed=11)
    with pytest.raises(aia.AiaError, match=r"measure it again with model\.calibrate"):
        model.predict(rows, min_accuracy="60%")
    assert model.calibrate(rows).evaluate(rows, min_accuracy="60%").chosen["accuracy"] >= 0.6


def test_a_point_whose_family_was_not_measured_has_the_figures_of_the_nearest_in_cost():
    points = OperatingPoint("static", 0, 0, 0.5), OperatingPoint("static", 4, 4, 0.1)
    measured = MinAccuracy(np.array([30, 10]), points, np.array([[1, 0], [0.9, 0.7]]), 4, None)
    learned = OperatingPoint("learned", 0.1, 3, 0.2)
    assert (measured.share_found(learned, 1), measured.accuracy(learned)) == pytest.approx((0.7, 0.85))
