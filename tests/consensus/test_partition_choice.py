from itertools import combinations

import numpy as np
import pytest
from literal import combine
from numpy.testing import assert_allclose
from reference import pcpa
from reference.samples import blobs, canonical, noisy_table
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.metrics import calinski_harabasz_score, davies_bouldin_score

from coassoc import Ensemble
from coassoc.consensus.partition_choice import RULES
from coassoc.consensus.validity import validity_indices
from coassoc.ensemble.hypergraph import Hypergraph

TABLE = noisy_table(60, 8, noise=0.6)
NMI = pcpa.pairwise_nmi(TABLE, "geometric")
X, TRUTH = blobs(60, spread=1)


def chosen(select, table=TABLE, **settings):
    result = combine(table, 3, "eac", select=select, random_state=0, **settings)
    return set(np.flatnonzero(result.partition_weights).tolist())


def likeness(table):
    both = np.column_stack([table, combine(table, 3, "eac").labels])
    return pcpa.pairwise_nmi(both, "geometric")[-1, :-1]


def test_joint_adds_what_raises_quality_and_diversity_most(backend):
    def objective(some):
        return NMI[list(some)].sum() + sum(1 - NMI[pair] for pair in combinations(some, 2))

    expected = set()
    for _ in range(4):
        expected = max((expected | {m} for m in set(range(8)) - expected), key=objective)
    assert chosen("joint", backend=backend) == expected


def test_grouped_keeps_the_best_of_each_kind_of_partition(backend):
    kinds = [noisy_table(60, 4, noise=0.2), noisy_table(60, 4, noise=0.2)[np.argsort(TRUTH)]]
    quality = pcpa.pairwise_nmi(np.hstack(kinds), "geometric").sum(axis=1)
    expected = {quality[:4].argmax(), 4 + quality[4:].argmax()}
    assert chosen("grouped", np.hstack(kinds), keep=0.25, backend=backend) == expected


def test_hierarchical_keeps_from_each_group_the_one_most_like_the_consensus(backend):
    groups = fcluster(linkage(squareform(1 - NMI, checks=False), "average"), 4, "maxclust")
    expected = {(likeness(TABLE) * (groups == group)).argmax() for group in range(1, 5)}
    assert chosen("hierarchical", backend=backend) == expected


def test_adaptive_keeps_a_stable_ensemble_whole_and_else_its_dissenting_half(backend):
    assert chosen("adaptive", backend=backend) == set(np.argsort(likeness(TABLE))[:4])
    assert chosen("adaptive", noisy_table(30, 6, noise=0.1), backend=backend) == set(range(6))


def test_the_validity_indices(backend):
    ensemble, labels = Ensemble(TABLE[:, :1], backend=backend), TABLE[:, 0]
    H = Hypergraph.of_points(ensemble.backend, ensemble.by_point())
    centres = np.array([X[labels == c].mean(axis=0) for c in range(3)])
    distances, is_own = cdist(X, centres), np.eye(3, dtype=bool)[labels]
    a, b = distances[is_own], np.where(is_own, np.inf, distances).min(axis=1)
    expected = [
        np.mean((b - a) / np.maximum(a, b)),
        np.mean(b / a),
        calinski_harabasz_score(X, labels),
        (cdist(X, [X.mean(axis=0)]).sum() / a.sum() * pdist(centres).max() / 3) ** 2,
        -davies_bouldin_score(X, labels),
        pdist(centres).min() / max(2 * a[labels == c].mean() for c in range(3)),
    ]
    assert_allclose(validity_indices(H, H.backend.asarray(X, np.float32))[0], expected, rtol=1e-4)


def test_validity_keeps_the_partitions_that_fit_the_features():
    table = np.column_stack([TABLE[:, :3], TRUTH, np.zeros(60), noisy_table(60, 1, noise=0.05)])
    assert chosen("validity", table, keep=1 / 3, X=X) == {3, 5}


@pytest.mark.parametrize("select", RULES)
@pytest.mark.parametrize("method", ["lwea", "hbgf", "wosp"])
def test_any_rule_goes_in_front_of_any_method(select, method):
    table = noisy_table(60, 14, noise=0.05, abstain=0.05)
    features = X if select == "validity" or method == "wosp" else None
    labels = combine(table, 3, method, select=select, X=features, random_state=0).labels
    assert canonical(labels) == canonical(TRUTH)


def test_a_bad_rule_is_named():
    with pytest.raises(ValueError, match="select='best' is unknown"):
        combine(TABLE, 3, select="best")
    with pytest.raises(ValueError, match="reference scores clusters"):
        combine(TABLE, 3, select="joint", reference=TABLE)
