import numpy as np
import pyarrow as pa

import aia


def test_a_large_offset_hides_no_difference():
    rng = np.random.default_rng(0)
    labels = np.arange(80) % 2
    steps = 2e9 + 3 * labels[:, None] + rng.normal(size=(80, 6)).round(2)
    data = pa.table({"series": steps.tolist(), "label": labels})
    model = aia.train(data[:50], lam=0.05, jobs=1)
    answers = model.predict(data[50:], spend="100%")
    assert answers["label"].to_pylist() == labels[50:].tolist()

    episode = model.start(spend="100%")
    while (part := episode.next_part()) is not None:
        episode.observe(steps[51, part])
    assert episode.answer().label == 1
