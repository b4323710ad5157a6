import numpy as np
import pytest
from numpy.testing import assert_allclose

from coassoc.backends import get_backend, to_host
from coassoc.numerics import eigen

SPECTRA = {
    "a gap": (np.r_[np.linspace(1, 0.6, 10), np.linspace(0.05, 0, 140)], False),
    "no gap": (np.linspace(1, 0, 150), True),
    "larger negative values": (np.r_[np.full(10, 0.05), np.zeros(120), np.full(20, -1)], True),
    "a tie at the last": (np.r_[np.ones(30), np.zeros(120)], True),
}


@pytest.mark.parametrize("name", SPECTRA)
def test_wide_blocks_find_the_leading_pairs(backend, monkeypatch, name):
    monkeypatch.setattr(eigen, "_WORTH_THREADS", 0)
    engine, rng, (spectrum, needs_all) = (
        get_backend(backend),
        np.random.default_rng(0),
        SPECTRA[name],
    )
    axes = np.linalg.qr(rng.normal(size=(150, 150)))[0]
    matrix, built = engine.asarray(axes * spectrum @ axes.T), []
    values, vectors = eigen.leading_eigenpairs(
        engine, 150, 10, rng, lambda block: matrix @ block, lambda: built.append(1) or matrix
    )
    assert bool(built) == needs_all
    assert_allclose(values, spectrum[:10], atol=1e-8)
    assert_allclose(to_host(matrix @ vectors), to_host(vectors) * values, atol=1e-5)
    assert_allclose(to_host(vectors.T @ vectors), np.eye(10), atol=1e-10)
