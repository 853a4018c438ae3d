import pickle

import numpy as np
import pytest

from aia.predictors.boosting import Trees, _lightgbm


@pytest.mark.parametrize(
    "objective", [{"objective": "binary"}, {"objective": "multiclass", "num_class": 3}, {}]
)
def test_one_row_gets_the_bits_that_it_gets_in_a_batch(objective):
    rng, lightgbm = np.random.default_rng(0), _lightgbm()
    inputs = np.column_stack([rng.normal(size=200), rng.integers(4, size=200)]).astype(np.float32)
    data = lightgbm.Dataset(inputs.copy(), (inputs[:, 0] > 0) ^ (inputs[:, 1] == 2), categorical_feature=[1])
    trees = Trees(lightgbm.train(objective | {"verbosity": -1}, data, 5).model_to_string().encode())
    inputs[::3, 0] = inputs[::4, 1] = np.nan
    for raw in (False, True):
        alone = np.concatenate([trees(row[None], raw) for row in inputs[:20]])
        np.testing.assert_array_equal(alone, trees(inputs[:20], raw))
    assert pickle.loads(pickle.dumps(trees)) == trees
