import numpy as np
import pytest
from sklearn.linear_model import ridge_regression

from crossemo.model.projection import _solve_ridge


@pytest.mark.parametrize("shape", [(20, 50), (50, 20)])
def test_ridge_weights_match_scikit_learn(shape):
    rng = np.random.default_rng(0)
    Z, Y = rng.normal(size=shape), rng.normal(size=(shape[0], 3))
    np.testing.assert_allclose(_solve_ridge(Z, Y, 7.0), ridge_regression(Z, Y, 7.0).T)
