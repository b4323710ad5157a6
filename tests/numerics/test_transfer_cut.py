"""The transfer cut of real-valued edges, and its eigensolver."""

import numpy as np
import pytest
import scipy.sparse
from reference import methods

from coassoc.backends import get_backend, to_host
from coassoc.backends.points import sparse_rows
from coassoc.numerics.eigen import leading_eigenpairs
from coassoc.numerics.transfer_cut import embed, transfer_cut


def ring_edges(n, p):
    """Return rows that each reach five of the nearby columns on a ring."""
    rng, b = np.random.default_rng(0), np.zeros((n, p), np.float32)
    for row in range(n):
        b[row, (row + rng.choice(p // 4, 5, replace=False)) % p] = rng.uniform(0.1, 1, 5)
    return b


def cut(backend, b, weights, k):
    edges = sparse_rows(backend, scipy.sparse.csr_array(b))
    return edges, transfer_cut(backend, edges, weights, k, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("name", "n", "p"),
    [("cuda", 60, 20), ("cpu", 60, 20), ("cpu", 60, 40), ("cpu", 900, 500), ("cpu", 1600, 120)],
)
def test_weighted_rows_embed_like_repeated_rows(name, n, p, request):
    if name == "cuda":
        request.getfixturevalue("cuda")
    backend, b, counts = get_backend(name), ring_edges(n, p), 1 + (np.arange(n) % 7 == 0)
    edges, found = cut(backend, b, backend.asarray(counts), 3)
    ours = np.repeat(to_host(found.embedding), counts, axis=0)
    expected = methods.transfer_cut(np.repeat(b, counts, axis=0).astype(float), 3)
    np.testing.assert_allclose(ours @ ours.T, expected @ expected.T, atol=1e-3)
    again = embed(backend, edges.take(slice(5, 9)), found.projection)
    np.testing.assert_array_equal(to_host(again), to_host(found.embedding)[5:9])


def test_empty_rows_and_columns_and_too_low_a_rank(backend):
    b = np.array([[1, 1, 0, 0], [0, 0, 0, 0], [0, 0, 0, 2], [3, 3, 0, 0]], np.float32)
    rows = to_host(cut(get_backend(backend), b, None, 9)[1].embedding)
    assert rows.shape == (4, 2)
    expected = [[1, 0, 0, 1], [0, 0, 0, 0], [0, 0, 1, 0], [1, 0, 0, 1]]
    np.testing.assert_allclose(rows @ rows.T, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("spectrum", "is_partial"),
    [
        (np.append([1, 1, 1, 0.9], np.linspace(0.3, -0.3, 396)), True),
        (np.append([1] * 30, np.zeros(370)), True),
        (np.append([1, 1], np.zeros(398)), True),
        (1 - np.linspace(0, 1, 400) ** 2, False),
        (np.ones(9), False),
    ],
    ids=["repeated", "more copies than vectors", "low rank", "no gap", "small"],
)
def test_leading_eigenpairs(spectrum, is_partial, backend):
    backend, rng, built = get_backend(backend), np.random.default_rng(0), []
    basis = np.linalg.qr(rng.normal(size=(len(spectrum),) * 2))[0]
    host = basis * spectrum @ basis.T
    matrix = backend.asarray(host)

    def build():
        built.append(True)
        return matrix

    values, vectors = leading_eigenpairs(backend, len(host), 4, rng, lambda b: matrix @ b, build)
    vectors = to_host(vectors)
    assert is_partial == (not built)
    np.testing.assert_allclose(values, spectrum[:4], atol=1e-8)
    np.testing.assert_allclose(host @ vectors, vectors * values, atol=1e-5)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(4), atol=1e-9)
