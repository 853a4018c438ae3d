"""What training announces on a few hundred rows, against new rows, over many draws."""

import numpy as np
import pyarrow as pa

import aia

STRENGTHS = np.array([1.2, 0.9, 0.7, 0.5, 0.4, 0.3])
WORDS = np.array([f"w{number}" for number in range(400)])


def noisy_tests(rng, count):
    ill = rng.random(count) < 0.5
    values = ill[:, None] * STRENGTHS + rng.normal(size=(count, len(STRENGTHS)))
    return pa.table(
        {f"test{k}": own for k, own in enumerate(values.T)} | {"label": np.where(ill, "ill", "well")}
    )


def accuracy(model, rows, **point):
    return np.mean(np.array(model.predict(rows, jobs=1, **point)["label"]) == np.array(rows["label"]))


def test_the_default_point_and_min_accuracy_hold_on_new_rows():
    new, errors, drops, missed = noisy_tests(np.random.default_rng(99), 20_000), [], [], []
    for seed in range(12):
        model = aia.train(noisy_tests(np.random.default_rng(seed), 300), seed=seed, jobs=1)
        own = accuracy(model, new)
        errors.append(aia.inspect(model)["default_point"]["accuracy"] - own)
        drops.append(accuracy(model, new, spend="100%") - own)
        for asked in (70, 73, 76):
            try:
                missed.append(accuracy(model, new, min_accuracy=f"{asked}%") < asked / 100)
            except aia.AiaError as refusal:
                assert "No point reaches" in str(refusal)
    # The mean of twelve has a standard error of 0.007.
    assert np.mean(errors) < 0.014
    assert np.mean(np.array(drops) > 0.01) <= 0.2
    assert len(missed) > 12
    assert np.mean(missed) <= 0.1


def test_texts_with_random_labels_are_announced_at_chance():
    """A head that has seen the labels of the validating rows finds several points of accuracy in them."""
    announced = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        texts = [" ".join(" ".join(words) + "." for words in rng.choice(WORDS, (4, 6))) for _ in range(300)]
        model = aia.train(pa.table({"text": texts, "label": rng.choice(list("abcde"), 300)}), jobs=1)
        announced.append(model.frontier[-1]["accuracy"])
    # The mean of eight has a standard error of 0.008.
    assert np.mean(announced) < 0.2 + 0.016
