import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from coassoc.backends import get_backend, to_host
from coassoc.backends.base import LEFT_OUT, POTENTIAL_BLOCK, TRIALS, Tally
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
    [
        (1, 1, [1]),
        (129, 7, [3, 1, 17]),
        (33, 33, [2, 131, 16]),
        (513, 2, [5]),
        (31, 68, [128, 2]),
        (9, 3, [100, 60, 120]),
    ],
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


@pytest.mark.parametrize("d", [128, 151])
def test_bounds_for_each_centre_give_the_labels_of_a_fresh_search(d):
    """Rows near a plane change centre often, and equal or nearly equal centres tie."""
    rng, engine, offsets = np.random.default_rng(5), get_backend("cpu"), np.array([0, 1, 6, 43])
    plane = uniform(rng, 3, d) / 3
    X, centres = uniform(rng, 600, 3) @ plane, uniform(rng, 43, 3) @ plane
    find, everyone = engine.centre_finder(X, offsets), np.arange(3)
    for step in range(16):
        centres += uniform(rng, 43, 3) @ plane * np.float32(0.5 if step == 11 else 0.03)
        centres[[2, 30]], centres[8] = centres[[4, 7]], np.nextafter(centres[40], 1)
        members = everyone[step % 2 :]
        fresh = engine.centre_finder(X, offsets)(centres, members)
        assert_array_equal(find(centres, members)[members], fresh[members])
    assert find.by_centre is not None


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


def greedy_seeds(X, weights, draws):
    """Whole numbers make every sum exact, so no rounding can change a choice."""

    def pick(masses, draw):
        return int((masses.cumsum() > draw * masses.sum()).argmax())

    costs, seeds = weights * 2.0**40, []
    for trials in draws:
        blocks = np.split(costs, range(POTENTIAL_BLOCK, len(X), POTENTIAL_BLOCK))
        picked = [pick(np.array([*map(sum, blocks)]), draw) for draw in trials[0]]
        rows = [
            POTENTIAL_BLOCK * at + pick(blocks[at], draw)
            for at, draw in zip(picked, trials[1], strict=True)
        ]
        capped = np.minimum(costs, weights * cdist(X[rows], X, "sqeuclidean"))
        seeds.append(rows[best := capped.sum(axis=1).argmin()])
        costs = capped[best]
    return seeds


@pytest.mark.parametrize(("n", "d"), [(1, 1), (300, 64), (2100, 3)])
def test_seeds_are_those_of_greedy_kmeans_plus_plus(backend, n, d):
    rng, engine, offsets = np.random.default_rng(4), get_backend(backend), np.array([0, 1, 7])
    X, weights = rng.integers(-8, 9, (n, d)) / 8, rng.integers(1, 5, n) / 4
    held = np.where(rng.random((2, n)) < 0.3, LEFT_OUT, -1).astype(np.int32)
    held[:, 0], draws = -1, rng.random((7, 2, TRIALS))
    arrays = (
        engine.asarray(X, np.float32),
        engine.asarray(weights, np.float32),
        engine.asarray(held),
    )
    expected = [
        greedy_seeds(X, weights * (own == -1), part)
        for own, part in zip(held, np.split(draws, [1]), strict=True)
    ]
    seeds = engine.seed_rows(*arrays, offsets, engine.asarray(draws))
    assert_array_equal(to_host(seeds), np.concatenate(expected))
