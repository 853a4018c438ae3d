import numpy as np
import pytest

from aia.core.losses import MatrixLoss

RNG = np.random.default_rng(0)
WRONG = 1 - np.eye(70)


@pytest.mark.parametrize("matrix", [WRONG, WRONG * RNG.random((70, 1)), WRONG * RNG.random((70, 70))])
def test_many_classes_get_the_answer_of_the_least_expected_loss(matrix):
    loss, belief = MatrixLoss("any", matrix, 1.0), np.random.default_rng(1).dirichlet(np.ones(70), 50)
    assert loss.answers(belief).tolist() == (belief @ matrix).argmin(axis=1).tolist()
    np.testing.assert_allclose(loss.expected(belief), (belief @ matrix).min(axis=1))
