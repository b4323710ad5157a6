"""Neighbour graphs and matrices of distances in place of features."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_moons
from sklearn.neighbors import KNeighborsTransformer, kneighbors_graph, radius_neighbors_graph
from sklearn.pipeline import make_pipeline

from coassoc import (
    PCPA,
    ConsensusClustering,
    ConsensusWarning,
    MontiConsensus,
    choose_n_clusters,
    members,
)
from coassoc.data.coordinates import Landmarks
from coassoc.data.square import refuse_graph
from coassoc.graphs.given import _overlaps
from coassoc.metrics import ari

X, TRUTH = make_blobs([70, 50, 30], centers=7 * np.eye(3, 6), random_state=0)
GRAPH, DISTANCES = kneighbors_graph(X, 14, mode="distance"), cdist(X, X)


def model(n_clusters="auto", **settings):
    return ConsensusClustering(n_clusters, metric="precomputed", random_state=0, **settings)


def connectivities(graph):
    """UMAP's fuzzy union of exponential kernels, as scanpy stores it."""
    lengths, kernel = graph.data.reshape(graph.shape[0], -1), graph.copy()
    beyond = lengths - lengths.min(axis=1, keepdims=True)
    kernel.data = np.exp(-2 * beyond / beyond.mean(axis=1, keepdims=True)).ravel()
    return kernel + kernel.T - kernel.multiply(kernel.T)


@pytest.mark.parametrize("pairs", [GRAPH, DISTANCES], ids=["graph", "distances"])
def test_both_backends_fit_and_a_stored_model_predicts(pairs, backend):
    fitted = model(3, n_partitions=4, backend=backend).fit(pairs)
    assert ari(TRUTH, fitted.labels_) == 1
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(pairs[:9]), fitted.labels_[:9])


FORMS = {
    "unweighted": kneighbors_graph(X, 10),
    "with the rows themselves": KNeighborsTransformer(n_neighbors=40).fit_transform(X),
    "one triangle": scipy.sparse.triu(GRAPH.maximum(GRAPH.T)),
    "by radius": radius_neighbors_graph(X, 4.2, mode="distance"),
    "stored densely": GRAPH.toarray(),
    "all distances, stored sparsely": scipy.sparse.csr_array(DISTANCES),
    "Manhattan": cdist(X, X, "cityblock"),
    "squared": DISTANCES**2,
    "in a tiny unit": GRAPH * 1e-60,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_shows_the_clusters(form):
    assert ari(TRUTH, model().fit_predict(FORMS[form])) > 0.97


def test_connectivities_are_told_from_distances():
    with pytest.warns(ConsensusWarning, match="similarities"):
        fitted = model().fit(graph := connectivities(GRAPH))
    assert ari(TRUTH, fitted.labels_) == 1
    assert_array_equal(fitted.predict(graph), fitted.labels_)


@pytest.mark.parametrize("pairs", [GRAPH, DISTANCES], ids=["graph", "distances"])
def test_the_order_of_the_rows_changes_nothing(pairs):
    order = np.random.default_rng(0).permutation(len(X))
    labels = model(7, n_partitions=4).fit_predict(pairs)
    assert ari(labels[order], model(7, n_partitions=4).fit_predict(pairs[order][:, order])) == 1


@pytest.mark.parametrize(("noise", "n_neighbours"), [(0.06, 10), (0.06, 14), (0.08, 14)])
def test_a_graph_follows_shapes(noise, n_neighbours):
    moons, truth = make_moons(400, noise=noise, random_state=1)
    graph = kneighbors_graph(moons, n_neighbours, mode="distance")
    assert ari(truth, model().fit_predict(graph)) > 0.98


def test_many_islands_are_as_many_clusters():
    points, truth = make_blobs(1400, 20, centers=70, random_state=0)
    assert ari(truth, model().fit_predict(kneighbors_graph(points, 10, mode="distance"))) == 1


def test_a_row_without_edges_is_an_outlier_and_takes_no_cluster():
    fitted = model(3, noise=True).fit(scipy.sparse.block_diag([GRAPH, [[0]]]))
    assert fitted.labels_[-1] == -1
    assert fitted.outlier_score_.argmax() == len(X)
    assert ari(TRUTH, fitted.levels_[:-1, 0]) > 0.9


@pytest.mark.parametrize("sparse", [True, False])
def test_copies_stay_together(sparse):
    points, truth = np.vstack([X, np.full((200, 6), 9)]), np.append(TRUTH, np.full(200, 3))
    pairs = kneighbors_graph(points, 14, mode="distance") if sparse else cdist(points, points)
    assert ari(truth, model(4).fit_predict(pairs)) == 1


def test_the_distances_of_one_cloud_are_one_cluster():
    cloud = np.random.default_rng(0).normal(size=(300, 5))
    with pytest.warns(ConsensusWarning, match="no cluster structure"):
        assert model().fit(cdist(cloud, cloud)).n_clusters_ == 1


def test_the_graphs_of_most_clouds_are_one_cluster():
    clouds = np.random.default_rng(0).normal(size=(6, 120, 5))
    with pytest.warns(ConsensusWarning, match="no cluster structure|stands out"):
        fits = [model().fit(kneighbors_graph(cloud, 14, mode="distance")) for cloud in clouds]
    assert sum(fitted.n_clusters_ == 1 for fitted in fits) >= 4


def test_a_pipeline_labels_and_scores_new_rows():
    pipeline = make_pipeline(KNeighborsTransformer(n_neighbors=14), model(3, members="kmeans"))
    labels = pipeline.fit(X, consensusclustering__sample_weight=np.arange(150) % 3).predict(X)
    assert_array_equal(labels, pipeline[-1].labels_)
    assert_array_equal(pipeline.predict_proba(X + 0.1).argmax(axis=1), labels)
    assert pipeline.score_samples(X[:1] + 50) < -pipeline[-1].outlier_threshold_


def test_a_frame_of_distances_keeps_its_index():
    names = [f"sample{row}" for row in range(len(X))]
    assert model(3).fit_predict(pd.DataFrame(DISTANCES, names, names)).index.tolist() == names


def test_landmarks_keep_euclidean_distances_also_of_a_rare_direction():
    points = np.random.default_rng(0).normal(size=(1000, 4)) * [1, 1, 1, 0]
    points[-2:, 3] = 5
    landmarks, placed = Landmarks.fit(distances := cdist(points, points))
    assert_allclose(cdist(placed, placed) * landmarks.unit, distances, atol=1e-6)


@pytest.mark.parametrize("metric", ["correlation", "cityblock"])
def test_landmarks_keep_the_roots_of_other_distances(metric):
    landmarks, placed = Landmarks.fit(distances := cdist(X[:100], X[:100], metric))
    assert_allclose(cdist(placed, placed) ** 2 * landmarks.unit, distances, atol=1e-6)


def test_overlaps_are_jaccard_indexes():
    targets = GRAPH.indices.reshape(len(X), -1).astype(np.int32)
    _overlaps(0, len(X), targets, found := np.empty(targets.shape))
    near = [{row, *others} for row, others in enumerate(targets)]
    expected = [
        [len(near[a] & near[b]) / len(near[a] | near[b]) for b in targets[a]] for a in (0, 9)
    ]
    assert_allclose(found[[0, 9]], expected)


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (X, r"square .* shape \(150, 6\)"),
        (np.corrcoef(X), "pass 1 - X"),
        (DISTANCES * np.arange(1, 151), "not symmetric"),
        (-GRAPH, "Negative values"),
        (scipy.sparse.eye_array(20), "no edges"),
        ({"rna": DISTANCES}, "one matrix"),
    ],
)
def test_what_holds_no_distances_is_named(pairs, message):
    with pytest.raises(ValueError, match=message):
        model().fit(pairs)


@pytest.mark.parametrize("estimator", [ConsensusClustering(), PCPA(3), MontiConsensus()])
@pytest.mark.parametrize("graph", [GRAPH, connectivities(GRAPH), GRAPH.toarray()])
def test_a_graph_is_not_taken_for_features(estimator, graph):
    with pytest.raises(ValueError, match=r"neighbour graph of 150 rows.*precomputed"):
        estimator.fit(graph)


@pytest.mark.parametrize("function", [choose_n_clusters, members.make_ensemble])
def test_nor_does_a_function_take_a_graph_for_features(function):
    with pytest.raises(ValueError, match="neighbour graph"):
        function(GRAPH)


def test_distances_as_features_are_warned_of_and_other_square_data_is_not():
    with pytest.warns(ConsensusWarning, match="matrix of distances"):
        refuse_graph(DISTANCES)
    rng = np.random.default_rng(0)
    for n in (12, 40, 300):
        for density in (0.01, 0.1, 0.4, 1):
            refuse_graph(
                counts := scipy.sparse.random_array((n, n), density=density, rng=rng).tocsr()
            )
            refuse_graph(counts.toarray() * (1 - np.eye(n)))


def test_correlation_distances_are_noticed_and_their_faults_named():
    X = np.random.default_rng(0).normal(size=(40, 30))
    distances = 1 - np.corrcoef(X)
    distances[[0, 1], [0, 1]] = 2e-16, -2e-16
    with pytest.warns(ConsensusWarning, match="matrix of distances"):
        ConsensusClustering(2, random_state=0).fit(distances)
    model = ConsensusClustering(2, metric="precomputed")
    with pytest.raises(ValueError, match="squareform"):
        model.fit(distances[np.triu_indices(40, 1)])
    distances[3] = distances[:, 3] = np.nan
    with pytest.raises(ValueError, match="constant row"):
        model.fit(distances)
