"""Whole experiments, on made-up data whose outcome is known."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from matplotlib.container import BarContainer
from scipy.stats import norm

from aia.cli.main import run
from aia.experiments.driver import RunContext
from aia.experiments.he2016 import tbdl, tbdl_runs
from aia.experiments.karayev2014 import scene15
from aia.experiments.training import as_batch, read_table, with_problem
from aia.frontier.runs import Runs
from aia.predictors.registry import LEARNERS
from aia.tasks.image.channels import CLASSICAL
from tests.support import reviews


def test_two_files_give_both_panels_and_judged_claims(tmp_path, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: {0})
    files = [tmp_path / f"{seed}.parquet" for seed in range(2)]
    for seed, file in enumerate(files):
        pq.write_table(reviews(600, seed, sizes=(4, 8)).sort_by("rating"), file)
    assert run(["reproduce", "tldr", "--data", *map(str, files), "--quick", "-o", str(tmp_path)]) == 0

    results = json.loads((tmp_path / "results.json").read_text())
    assert results["test_rows"] == pytest.approx(1200 * 3 / 4 / 10, rel=0.2)
    static = results["curves"]["published static"]
    assert [point["setting"] for point in static] == list(range(1, 11))
    assert static[0]["share_read"] == pytest.approx(np.mean([1 / 5, 1 / 6, 1 / 7]), abs=0.01)
    assert static[0]["accuracy"]["high"] < static[-1]["accuracy"]["low"]
    verdicts = {claim["text"]: claim["verdict"] for claim in results["claims"]}
    assert verdicts["Default method: lead in accuracy over static at 30% read"] == "held"
    assert {verdict for text, verdict in verdicts.items() if "middling" in text} == {"not comparable"}
    assert {picture.name for picture in tmp_path.glob("*.png")} == {"frontier.png", "by-rating.png"}


def people(given, scores, labels, tested):
    """The last so many rows are for testing. One score for each patch takes the place of its image."""
    train, test = scores[:-tested], scores[-tested:]
    training = read_table(
        given, 0, train[..., 0], labels[:-tested], dict.fromkeys(tbdl_runs.GRID.names, 1), [1.0] * 25
    )
    features = tbdl_runs.PatchFeatures(train, labels[:-tested], test)
    batch = as_batch(training, test, labels[-tested:])
    return tbdl_runs.People(training, batch, np.arange(tested) < 5, features, lambda: features, None)


def test_tbdl_finds_the_one_patch_that_is_informative(tmp_path):
    rng, given = np.random.default_rng(0), RunContext((), 0, True, tmp_path)
    labels = rng.integers(2, size=200)
    scores = rng.normal(size=(200, 25, 1)).astype(np.float32)
    scores[:, 12, 0] += 8 * labels
    results = tbdl.Tbdl(given, people(given, scores, labels, 80)).conduct()
    [point] = (point for point in results.record["curves"][tbdl.DEFAULT] if point["lambda"] == 1)
    assert point["accuracy"].value == point["heat_map"][2, 2] == 1
    assert point["patches"] < 1.5

    # The claims about where it looks rely on this order.
    assert [own["lambda"] for own in results.record["curves"][tbdl.PUBLISHED]] == [3.5, 1, 0]
    engines = results.record["engines"]
    assert engines["same"] == 1 and engines["weight_difference"] < 1e-3 and engines["patches"] > 0

    frontier, heat_maps, hard_images = (plot.figure for plot in results.plots)
    [line] = (line for line in frontier.axes[1].lines if line.get_label() == tbdl.DEFAULT)
    assert [point["patches"], 100] in line.get_xydata().tolist()
    # The default method is drawn after the published algorithm.
    heat_map = [axes for axes in heat_maps.axes if axes.get_title().startswith("λ = 1:")][-1]
    np.testing.assert_allclose(heat_map.images[0].get_array(), 100 * point["heat_map"])
    bars = hard_images.axes[-1]
    place = [label.get_text() for label in bars.get_xticklabels()].index("1")
    heights = {
        own.get_label(): own[place].get_height() for own in bars.containers if isinstance(own, BarContainer)
    }
    assert heights == {f"{kind} images": mean.value for kind, mean in point["patches_by_difficulty"].items()}


def test_the_published_algorithm_beats_static_where_stopping_must_pay(tmp_path):
    """Every patch is an equally good, noisy vote. No order is better than another, so only stopping can win."""
    rng, given = np.random.default_rng(0), RunContext((), 0, True, tmp_path)
    labels = rng.integers(2, size=1600)
    scores = (rng.normal(size=(1600, 25, 1)) + labels[:, None, None] - 0.5).astype(np.float32)
    data = people(given, scores, labels, 1000)
    training = data.training.with_options({"paper": True, "engine": "csoaa", "lam": 1.0})
    training = with_problem(training, make_learner=LEARNERS["scores"]["linear"])
    trained = training.learn(training.rows)
    outcome = Runs(data.test.items, training.problem.order, trained.predictors).outcome(
        trained.learned.plan(1.0)
    )
    # The most that any fixed set of so many patches can reach.
    static = norm.cdf(np.sqrt(outcome.count.mean()) / 2)
    assert (outcome.belief.argmax(axis=1) == data.test.labels).mean() > static + 0.02


def test_scene15_reports_five_policies_within_a_sixth(tmp_path):
    rng = np.random.default_rng(0)
    labels, count = rng.integers(3, size=150), len(CLASSICAL)
    scores = rng.normal(size=(150, count, 3)).astype(np.float32)
    scores[:, 4] += 8 * np.eye(3)[labels]
    scenes = scene15.Scenes(list(CLASSICAL), np.full(count, 0.001), scores, labels, 30)
    results = scene15.Scene15(RunContext((), 0, True, tmp_path), scenes).conduct()
    policies = results.record["policies"]
    assert results.record["budget"] == 2 and len(policies) == 5
    assert policies["dynamic-non-myopic"]["final_error"] < 0.05 < 0.3 < policies["random"]["final_error"]
    assert results.record["default_method"]["budget_at_most"].value > 0.95
