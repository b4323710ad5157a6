"""Every method and estimator gives the obvious answer despite strays, unequal sizes and gaps."""

import numpy as np
import pytest
import scipy.sparse
from reference.samples import canonical, far_blobs, separated
from scipy.cluster.hierarchy import fcluster, is_monotonic, is_valid_linkage

from coassoc import CESBNMI, MREC, PCPA, ConsensusClustering, Ensemble, combine
from coassoc.consensus import compression, enhanced, robust
from coassoc.consensus.borders import Borders
from coassoc.consensus.methods import FEATURE_METHODS, METHODS
from coassoc.consensus.review import reviewed
from coassoc.metrics import ari

UNBALANCED = [name for name in METHODS | FEATURE_METHODS if name != "hgpa"]


def table_of(rng, sizes, m, noise, strays=(), gaps=()):
    """Return labelings of classes with a share redrawn, then groups of `strays` alone in all."""
    truth = np.repeat(np.arange(len(sizes)), sizes)
    redrawn = rng.integers(len(sizes), size=(len(truth), m))
    table = np.where(rng.random(redrawn.shape) < noise, redrawn, truth[:, None])
    for column, share in enumerate(gaps):
        table[rng.random(len(truth)) < share, column] = -1
    alone = len(sizes) + np.repeat(np.arange(len(strays)), np.array(strays, int))
    return np.vstack([table, np.tile(alone[:, None], m)]), truth


TABLES = {
    "one stray": ([60] * 3, 10, 0.05, [1]),
    "many strays": ([60] * 3, 10, 0.05, [1] * 12),
    "strays together": ([60] * 3, 10, 0.05, [3, 2]),
    "unanimous and unequal": ([900, 80, 20], 6, 0),
    "noisy and unequal": ([1000, 100, 15], 20, 0.1),
    "nearly clean and unequal": ([1000, 100, 15], 20, 0.02),
    "a small class and strays": ([300, 100, 15], 12, 0.05, [1, 1]),
    "gaps": ([200] * 3, 5, 0.1, [], [0.3] * 3),
    "gaps and unequal sizes": ([300, 60, 20], 12, 0.05, [], [0.4] * 8),
}
BLOBS = {
    "three far rows": ([60] * 3, 5, 3),
    "ten far rows": ([60] * 3, 2, 10),
    "unequal sizes": ([2000, 100, 15], 10, 0),
    "many classes": ([15] * 40, 20, 0),
}


def assert_found(truth, labels, least=0.9):
    """Each class has a cluster of its own, and nine tenths of the two are the same points."""
    labels = labels[: len(truth)]
    for name in np.unique(truth):
        cluster = labels == np.bincount(labels[truth == name]).argmax()
        assert (cluster & (truth == name)).sum() >= least * (cluster | (truth == name)).sum()


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("method", UNBALANCED)
def test_every_method(method, kind, monkeypatch):
    monkeypatch.setattr(robust, "MOST_ROWS", 36)  # for speed
    monkeypatch.setattr(enhanced, "MOST_ROWS", 120)
    for seed in range(2):
        table, truth = table_of(np.random.default_rng(seed), *TABLES[kind])
        X = separated([*TABLES[kind][0], *[1] * (len(table) - len(truth))], seed=seed)[0]
        features = X if method in FEATURE_METHODS else None
        result = combine(table, 3, method, X=features, backend="cpu", random_state=seed)
        assert_found(truth, result.labels)
        if result.tree is not None:
            assert is_valid_linkage(result.tree)
            assert is_monotonic(result.tree)
            assert canonical(fcluster(result.tree, 3, "maxclust")) == canonical(result.labels)


@pytest.mark.parametrize("kind", BLOBS)
@pytest.mark.parametrize("estimator", [PCPA, CESBNMI, MREC, ConsensusClustering])
def test_every_estimator(estimator, kind):
    sizes, d, n_far = BLOBS[kind]
    X, truth = separated(sizes, d)
    far = np.random.default_rng(0).normal(size=(n_far, d))
    X = np.vstack([X, 1e4 * far / np.linalg.norm(far, axis=1, keepdims=True)])
    model = estimator(len(sizes), backend="cpu", random_state=0).fit(X)
    assert_found(truth, model.labels_, least=1)
    assert model.predict(X).tolist() == model.labels_.tolist()


@pytest.mark.parametrize("method", ["lwea", "eac"])
def test_literal_spends_a_cluster_on_a_stray_and_the_review_does_not(method, backend):
    table, truth = table_of(np.random.default_rng(0), [20] * 3, 6, 0.05, [1])
    literal, default = (
        combine(table, 3, method, literal=literal, backend=backend, random_state=0).labels
        for literal in (True, False)
    )
    assert np.bincount(literal).min() == 1
    assert ari(truth, default[:-1]) == 1


def test_borders_inside_a_group_are_worth_what_they_are_between_groups(backend):
    rng = np.random.default_rng(0)
    H = Ensemble(table_of(rng, [400, 300], 8, 0.4, gaps=[0.5, 0.99])[0], backend=backend).H
    borders, rows = Borders(H, 2, rng.random(8)), np.arange(H.n_rows)
    parts = [rows[:2], rows[: len(rows) // 2], rows[::3]]
    rests = borders.groups([np.setdiff1d(rows, part) for part in parts])
    within = borders.worth_within(*borders.groups([rows]), np.array([*borders.counted(parts)]))
    np.testing.assert_allclose(within, borders.worth(borders.groups(parts), rests).diagonal())


def test_a_sound_cut_is_left_as_it_is():
    table = table_of(np.random.default_rng(0), [50, 40, 30], 10, 0.1)[0]
    assert combine(table, 3).tree.tolist() == combine(table, 3, literal=True).tree.tolist()


def test_partitions_without_weight_have_no_say_in_the_review():
    rows = np.arange(90)
    table = np.column_stack([*[rows // 45] * 2, *[rows % 2] * 8])
    labels = combine(table, 2, "lwea", partition_weights=[1, 1] + [0] * 8).labels
    assert canonical(labels) == canonical(rows // 45)


def test_a_range_that_was_given_does_not_grow():
    X = np.vstack([separated([30] * 3)[0], 1e4 * np.eye(5)])
    for settings in ({"cluster_range": (2, 6)}, {"literal": True}):
        model = PCPA(3, n_partitions=10, random_state=0, **settings).fit(X)
        assert model.ensemble_.labels.max() < 6


def test_a_review_that_cannot_fit_is_refused():
    H = Ensemble(np.arange(2**18)[:, None] >> np.array([0, 6, 12]) & 63, backend="cpu").H
    with pytest.raises(MemoryError, match="literal=True"):
        reviewed(H, np.arange(H.n_rows), H.n_rows, np.ones(3))


def test_a_disputed_group_of_outliers_gives_way_to_a_better_border():
    truth = np.repeat([0, 1, 2], [300, 300, 20])
    table = np.tile(truth[:, None], 20)
    table[:, :8] //= 2
    for column, rows in enumerate(np.split(np.arange(600, 620), 2) * 3):
        table[rows, 8 + column] = 0
    H = Ensemble(table, backend="cpu").H
    labels = reviewed(H, (H.codes.table[-1] == H.n_clusters - 1).astype(int), 2, np.ones(20))
    assert sorted(np.bincount(labels, H.counts)) == [300, 320]


@pytest.mark.parametrize("seed", range(4))
def test_clean_classes_stay_apart_where_fine_members_agree_on_their_parts(seed):
    X, truth = far_blobs(np.random.default_rng(seed), [10] * 30, 2)
    assert ari(truth, CESBNMI(30, backend="cpu", random_state=seed).fit_predict(X)) == 1


@pytest.mark.parametrize(
    ("sizes", "d", "n_far", "distance", "seed"),
    [
        ([100] * 4, 5, 6, 1e4, 263),  # a class is halved, and one half joins another class
        ([30] * 6, 3, 3, 1e4, 298),
        ([60] * 3, 2, 6, 1e3, 519),  # the far rows also blur the border between those two
        ([100] * 3, 2, 10, 1e5, 571),
        ([40] * 2, 3, 10, 1e4, 1198),  # they use up all members, the coarse ones in one cluster
    ],
)
def test_far_rows_move_no_border_between_clean_classes(sizes, d, n_far, distance, seed):
    X, truth = far_blobs(rng := np.random.default_rng(seed), sizes, d)
    far = rng.normal(size=(n_far, d))
    X = np.vstack([X, distance * far / np.linalg.norm(far, axis=1, keepdims=True)])
    labels = CESBNMI(len(sizes), backend="cpu", random_state=seed).fit_predict(X)
    assert_found(truth, labels, least=1)


@pytest.mark.parametrize(
    ("sizes", "d", "seed"),
    [
        ([600, 15, 15, 600, 40, 15], 5, 33),  # fine members support any line through a large class
        ([600, 15, 40], 2, 45),  # the embedding puts one of its rows with a small class
    ],
)
def test_small_classes_beside_a_finely_divided_one(sizes, d, seed):
    X, truth = far_blobs(np.random.default_rng(seed), sizes, d)
    assert ari(truth, MREC(len(sizes), backend="cpu", random_state=seed).fit_predict(X)) == 1


@pytest.mark.parametrize("method", ["nwca", "lwea", "pcpa", "eac"])
def test_a_rare_class_survives_linkage_on_anchors(method, monkeypatch):
    monkeypatch.setattr(compression, "MAX_AVERAGED_ROWS", 128)
    monkeypatch.setattr(compression, "_ANCHORS", 64)
    table, truth = table_of(np.random.default_rng(0), [5000, 100, 15], 30, 0.1, [1, 1])
    result = combine(table, 3, method, backend="cpu")
    assert result.compressed
    assert_found(truth, result.labels)


def halving_table(rng, sizes, m, n_isolating):
    """Partitions halve the first class in any direction. Most lump the last with one half."""
    truth = np.repeat(np.arange(3), sizes)
    angles = np.where(truth == 0, rng.random(len(truth)), 0)
    table = ((angles[:, None] + rng.random(m)) % 1 < 0.5).astype(int)
    table[truth == 1] = 2
    table[truth == 2, :n_isolating] = 3
    return table, truth


@pytest.mark.parametrize("method", ["nwca", "pcpa", "hbgf", "kcc"])
def test_a_rare_class_that_few_partitions_can_afford_stays(method):
    table, truth = halving_table(np.random.default_rng(0), [3000, 100, 15], 20, 4)
    assert ari(truth, combine(table, 3, method, literal=True, random_state=0).labels) < 0.5
    assert ari(truth, combine(table, 3, method, random_state=0).labels) == 1


def test_a_rare_group_does_not_displace_a_border_that_the_partitions_keep():
    truth = np.repeat(np.arange(3), [1000, 1000, 15])
    table = np.tile(truth[:, None] % 2, 20)
    table[truth == 2, :8] = 2
    assert ari(truth % 2, combine(table, 2).labels) == 1


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_a_wild_value_does_not_squash_its_feature_in_mrec(container):
    X, truth = np.random.default_rng(0).normal(size=(121, 3)), np.arange(120) % 2
    X[:120, 0] += 20 * truth
    X[120, 0] = 1e4
    assert_found(truth, MREC(2, backend="cpu", random_state=0).fit_predict(container(X)), least=1)
