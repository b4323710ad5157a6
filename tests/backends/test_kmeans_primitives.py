import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from coassoc.backends import get_backend, to_host
from coassoc.backends.base import LANES, LEFT_OUT, POTENTIAL_BLOCK, TRIALS, Tally
from coassoc.backends.points import sparse_rows


def as_points(engine, X, sparse):
    return sparse_rows(engine, scipy.sparse.csr_array(X)) if sparse else engine.asarray(X)


def uniform(rng, *shape):
    return rng.uniform(-1, 1, shape).astype(np.float32)


def find_once(backend, X, centres, sparse):
    engine = get_backend(backend)
    find = engine.centre_finder(as_points(engine, X, sparse), np.array([0, len(centres)]))
    return to_host(find(engine.asarray(centres), np.arange(1)))[0]


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(
    ("n", "d", "counts"),
    [(1, 1, [1]), (129, 7, [3, 1, 17]), (33, 33, [2, 131, 16]), (513, 2, [5]), (31, 68, [128, 2])],
)
def test_centre_finder_follows_moving_centres(backend, n, d, counts, sparse):
    rng, engine, offsets = np.random.default_rng(0), get_backend(backend), np.cumsum([0, *counts])
    X, centres = uniform(rng, n, d) * (rng.random((n, d)) < 0.7), uniform(rng, offsets[-1], d) / 2
    find = engine.centre_finder(as_points(engine, X, sparse), offsets)
    expected, everyone = np.empty((len(counts), n), int), np.arange(len(counts))
    for step, members in [(0, everyone), (0.01, everyone), (0.3, everyone[-1:])]:
        centres = centres + np.float32(step) * uniform(rng, *centres.shape)
        for member in members:
            expected[member] = cdist(X, centres[offsets[member] : offsets[member + 1]]).argmin(1)
        assert_array_equal(to_host(find(engine.asarray(centres), members)), expected)


@pytest.mark.parametrize("sparse", [False, True])
def test_exact_ties_go_to_the_lowest_centre(backend, sparse):
    rng = np.random.default_rng(1)
    X, centres = (rng.integers(-2, 3, (n, 3)).astype(np.float32) / 4 for n in (70, 140))
    expected = cdist(X, centres, "sqeuclidean").argmin(axis=1)
    assert_array_equal(find_once(backend, X, centres, sparse), expected)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(("middle", "gap"), [(0.7, 1e-4), (0.0, 1e-7)])
def test_calls_too_close_for_half_precision(backend, sparse, middle, gap):
    rng = np.random.default_rng(2)
    X, centres = (np.float32(middle) + np.float32(gap) * uniform(rng, n, 9) for n in (64, 20))
    assert_array_equal(find_once(backend, X, centres, sparse), cdist(X, centres).argmin(axis=1))


@pytest.mark.parametrize("sparse", [False, True])
def test_move_rows_keeps_the_sums_of_the_current_labels(backend, sparse):
    rng, engine = np.random.default_rng(3), get_backend(backend)
    n, d, offsets, xp = 70, 35, np.array([0, 3, 8]), engine.xp
    X, weights = uniform(rng, n, d) * (rng.random((n, d)) < 0.5), rng.random(n, np.float32)
    held = np.where(rng.random((2, n)) < 0.2, LEFT_OUT, -1).astype(np.int32)
    sums, masses = xp.zeros((8, d), np.int64), xp.zeros(8, np.int64)
    tally = Tally(engine.asarray(held.copy()), sums, masses, 2.0**50)

    def membership():
        return np.concatenate([held[m] == np.arange(k)[:, None] for m, k in enumerate([3, 5])])

    for members in (np.arange(2), np.array([1]), np.arange(2)):
        labels, before = rng.integers([[3], [5]], size=(2, n), dtype=np.int32), membership()
        rows = (as_points(engine, X, sparse), engine.asarray(weights), engine.asarray(labels))
        moves = to_host(engine.move_rows(*rows, offsets, members, tally))
        held[members] = np.where(held == LEFT_OUT, LEFT_OUT, labels)[members]
        after = membership()
        assert_array_equal(to_host(tally.held), held)
        assert_array_equal(moves, [(after & ~before).sum(axis=1), (before & ~after).sum(axis=1)])
        assert_allclose(to_host(masses) / tally.unit, after @ weights.astype(float), rtol=1e-6)
        assert_allclose(to_host(sums) / tally.unit, after * weights.astype(float) @ X, atol=1e-6)


@pytest.mark.parametrize("d", [1, 7, 64])
def test_seeding_potentials_and_costs(backend, d):
    rng, engine, n = np.random.default_rng(4), get_backend(backend), 2 * POTENTIAL_BLOCK
    X, trials = uniform(rng, n, d), uniform(rng, 2, TRIALS, d)
    costs, weights = rng.random((2, n), np.float32) * d, rng.random(n, np.float32)
    capped = np.minimum(costs[:, None], weights * np.square(X - trials[:, :, None]).sum(axis=3))
    panels = engine.asarray(X.reshape(-1, LANES, d).transpose(0, 2, 1))
    costs, weights = engine.asarray(costs), engine.asarray(weights)

    potentials = engine.trial_potentials(panels, engine.asarray(trials), costs, weights)
    assert_allclose(to_host(potentials), capped.reshape(2, TRIALS, 2, -1).sum(axis=3), rtol=1e-5)
    engine.lower_costs(panels, engine.asarray(trials[:, 3]), costs, weights)
    assert_allclose(to_host(costs), capped[:, 3], rtol=1e-5)
