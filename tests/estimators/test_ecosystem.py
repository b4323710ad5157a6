"""ConsensusClustering among scikit-learn, pandas, pickles, threads and device arrays."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from reference.samples import blobs, canonical, noisy_table, separated
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

from coassoc import CESBNMI, MREC, PCPA, ConsensusClustering, combine, members, scores

X, TRUTH = separated([20, 15, 15])
INDEX = pd.Index([f"cell {row // 2}" for row in range(50, 0, -1)], name="id")  # not unique

# Loads one model and fits another, where importing CuPy fails.
ELSEWHERE = """
import pickle, sys
sys.modules["cupy"] = None
model, X, unfitted, data = pickle.load(sys.stdin.buffer)
answers = model.predict(X), model.labels_, model.consensus_.tree, unfitted.fit(data).labels_
pickle.dump(answers, sys.stdout.buffer)
"""


@pytest.mark.filterwarnings("ignore::coassoc.ConsensusWarning")
def test_scikit_learns_checks(monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    for model, check in estimator_checks_generator(ConsensusClustering(n_partitions=5)):
        # These take anything with predict_proba for a classifier of their own four classes.
        if check.func.__name__.startswith("check_estimator_sparse_"):
            with monkeypatch.context() as patch:
                patch.delattr(ConsensusClustering, "predict_proba")
                check(model)
        else:
            check(model)


def test_a_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), ConsensusClustering(n_partitions=5, random_state=0))
    grid = {"consensusclustering__n_clusters": [2, 3, 5]}
    search = GridSearchCV(pipeline, grid, scoring="adjusted_rand_score", cv=2).fit(*blobs())
    assert (search.best_estimator_[-1].n_clusters_, search.best_score_) == (3, 1)
    assert not hasattr(clone(search.best_estimator_)[-1], "labels_")


def test_another_process_with_one_thread_and_no_gpu_gets_the_same_labels(cuda):
    import cupy

    model = ConsensusClustering(3, n_partitions=5, random_state=0).fit(cupy.asarray(X))
    results = (model.labels_, model.confidence_, model.runner_up_, model.cluster_stability_)
    assert {type(array) for array in (*results, model.predict(cupy.asarray(X)))} == {cupy.ndarray}
    assert canonical(model.labels_.get()) == TRUTH.tolist()
    assert type(model.predict(X)) is np.ndarray

    unfitted = ConsensusClustering(6, n_partitions=10, backend="cpu", random_state=0)
    data = np.random.default_rng(0).random((2000, 70))
    limits = dict.fromkeys(("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    done = subprocess.run(
        [sys.executable, "-c", ELSEWHERE],
        input=pickle.dumps((model, X, unfitted, data)),
        env=os.environ | limits,
        capture_output=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr.decode()
    labels = model.labels_.get()
    expected = (labels, labels, model.consensus_.tree, unfitted.fit(data).labels_)
    for theirs, ours in zip(pickle.loads(done.stdout), expected, strict=True):
        assert_array_equal(theirs, ours)


@pytest.mark.parametrize("make", [ConsensusClustering, PCPA, CESBNMI, MREC])
def test_a_data_frame_keeps_its_index(make):
    frame = pd.DataFrame(X, INDEX, list("abcde"))
    model = pickle.loads(pickle.dumps(make(3, n_partitions=10, random_state=0).fit(frame)))
    for series in (model.labels_, model.confidence_, model.runner_up_, model.consensus_.labels):
        pd.testing.assert_index_equal(series.index, INDEX)
    pd.testing.assert_series_equal(model.predict(frame[::-3]), model.labels_[::-3])
    assert type(model.fit(X).labels_) is np.ndarray


def test_combine_keeps_the_index(backend):
    table = noisy_table(50)
    result = combine(pd.DataFrame(table, INDEX), 3, backend=backend)
    expected = pd.Series(combine(table, 3, backend=backend).labels, INDEX, name="cluster")
    pd.testing.assert_series_equal(result.labels, expected)
    pd.testing.assert_index_equal(result.confidence.index, INDEX)


@pytest.mark.parametrize(
    "make", [members.make_ensemble, lambda frame: members.kmeans_ensemble(frame, [2, 3])]
)
def test_an_ensemble_of_a_data_frame_keeps_its_index(make):
    ensemble = make(pd.DataFrame(X, INDEX))
    for series in (combine(ensemble, 3).labels, scores.point_weights(ensemble)):
        pd.testing.assert_index_equal(series.index, INDEX)
