import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from coassoc.backends import get_backend, to_host


@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-13), (np.float32, 2e-7)])
def test_activation_is_the_sigmoid_at_any_magnitude(backend, dtype, error):
    engine, biases = get_backend(backend), np.array([-1, 0, 0.5], dtype)
    products = np.append(np.linspace(-45, 45, 297), [1e30, -1e30, 800]).astype(dtype).reshape(-1, 3)
    found = to_host(engine.activate(engine.asarray(products), engine.asarray(biases)))
    assert_allclose(found, expit(products.astype(float) + biases), rtol=0, atol=error)
