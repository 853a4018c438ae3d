"""Backing off in a hierarchy."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import aia
from aia.promises.hedging import darts
from aia.training.hierarchy_file import Tree
from tests.support import REAL_DATA, needs_real_data, reviews

OPINIONS = {1: ["awful", "poor"], 2: ["poor", "dull"], 4: ["nice", "good"], 5: ["good", "superb"]}
PARENTS = {
    "1": "negative",
    "2": "negative",
    "4": "positive",
    "5": "positive",
    "negative": "any",
    "positive": "any",
}
TEST = reviews(2000, seed=1, opinions=OPINIONS)


def tree(pairs):
    return pa.table({"node": [node for node, _ in pairs], "parent": [parent for _, parent in pairs]})


@pytest.fixture(scope="module")
def models():
    return [
        aia.train(reviews(1500, seed, opinions=OPINIONS), hierarchy=tree(PARENTS.items()), jobs=1)
        for seed in (0, 2, 3)
    ]


@pytest.fixture(scope="module")
def model(models):
    return models[0]


@pytest.mark.parametrize("point", [{}, {"spend": "30%"}, {"spend": "100%", "budget": 2}, {"budget": "50%"}])
def test_the_promise_holds_at_every_point(models, point):
    chosen = [model.evaluate(TEST, accuracy="90%", **point).chosen for model in models]
    assert np.mean([own["accuracy"] for own in chosen]) >= 0.9
    assert max(own["hedged"]["label_accuracy"] for own in chosen) < 0.9


@pytest.mark.parametrize("point", [{}, {"spend": "100%", "budget": 2}])
def test_eval_scores_the_nodes_that_predict_gives(model, point):
    nodes = model.predict(TEST, accuracy="90%", **point)["node"].to_pylist()
    right = [
        node in (str(true), PARENTS[str(true)], "any")
        for node, true in zip(nodes, TEST["rating"].to_pylist(), strict=True)
    ]
    chosen = model.evaluate(TEST, accuracy="90%", **point).chosen
    assert chosen["accuracy"] == pytest.approx(np.mean(right))
    assert chosen["hedged"]["levels"][0] == pytest.approx(nodes.count("any") / len(nodes))
    bits = [0 if node == "any" else 1 if node in ("negative", "positive") else 2 for node in nodes]
    assert chosen["specificity"] == pytest.approx(np.mean(np.multiply(bits, right)) / 2)


def test_specificity_rises_with_cost_and_falls_with_the_promise(models):
    curves = [model.evaluate(TEST, accuracy="90%").curves["aia"] for model in models]
    assert np.mean([min(point["accuracy"] for point in curve) for curve in curves]) >= 0.9
    for model, curve in zip(models, curves, strict=True):
        assert curve[0]["specificity"] < curve[len(curve) // 3]["specificity"] < curve[-1]["specificity"]
        assert model.evaluate(TEST, accuracy="97%").full["specificity"] < curve[-1]["specificity"]
        assert model.predict_one("The bed was superb.", accuracy="100%").node == "any"


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([*PARENTS.items(), ("any", "positive")], "has a cycle: any > positive > any"),
        (list(PARENTS.items())[:-1], "has 2 roots: any, positive"),
        (list(PARENTS.items())[1:], "lacks these labels: 1"),
        ([*PARENTS.items(), ("1", "positive")], 'already has the parent "negative"'),
        ((PARENTS | {"1": "2"}).items(), 'the label "2" is above other labels'),
    ],
)
def test_a_bad_tree_is_explained(pairs, message):
    with pytest.raises(aia.AiaError, match=message):
        aia.train(TEST[:50], hierarchy=tree(pairs))


def test_accuracy_needs_a_hierarchy_and_a_percent_sign(model, text_model):
    with pytest.raises(aia.AiaError, match="needs a model trained with"):
        text_model.predict(TEST, accuracy="90%")
    with pytest.raises(aia.AiaError, match="with the % sign"):
        model.predict(TEST, accuracy="0.9")


@needs_real_data
def test_darts_gives_the_published_lambdas():
    data = pq.read_table(REAL_DATA / "tables/ilsvrc65.parquet")
    classes = [name for name in data.column_names if name != "label"]
    hierarchy = Tree.read(REAL_DATA / "tables/ilsvrc65-hierarchy.csv").over(classes)
    scores = np.column_stack([data[name] for name in classes]).astype(float)
    belief, labels = (
        scores / scores.sum(axis=1, keepdims=True),
        np.array([classes.index(label) for label in data["label"].to_pylist()]),
    )
    found = [darts(hierarchy, belief, labels, accuracy) for accuracy in (0.6, 0.7, 0.8, 0.9, 0.95, 0.99)]
    assert found == pytest.approx([0.167376, 0.501449, 1.018948, 1.944213, 2.962010, 5.545548], abs=5e-6)
