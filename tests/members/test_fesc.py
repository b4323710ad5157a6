import numpy as np
from numpy.testing import assert_allclose
from reference import newer
from reference.samples import blobs
from scipy.spatial.distance import pdist, squareform

from coassoc import members
from coassoc.backends import to_host
from coassoc.members.families import fesc


def test_the_features_give_the_kernel_and_the_embedding_is_their_spectral_one(backend, monkeypatch):
    seen, X, resampled, best_kmeans = {}, blobs(30, spread=2)[0], fesc._resampled, fesc.best_kmeans

    def record_features(engine, features, rng):
        factors = resampled(engine, features, rng)
        seen["features"] = to_host(features * factors)
        return factors

    def record_embedding(engine, embedding, *others):
        seen["embedding"] = to_host(embedding)
        return best_kmeans(engine, embedding, *others)

    monkeypatch.setattr(fesc, "_resampled", record_features)
    monkeypatch.setattr(fesc, "best_kmeans", record_embedding)
    settings = {"n_partitions": 1, "cluster_range": (3, 3), "random_state": 0}
    members.make_ensemble(X, "fesc", backend=backend, **settings)
    features, found = seen["features"], seen["embedding"] @ seen["embedding"].T
    kernel = np.exp(-(squareform(pdist(X) / pdist(X).mean()) ** 2) / 2)
    assert np.abs(features @ features.T - kernel).mean() < 0.05
    expected = newer.fesc_embedding(features, 3) @ newer.fesc_embedding(features, 3).T
    assert_allclose(found / found.max(), expected / expected.max(), atol=1e-4)
