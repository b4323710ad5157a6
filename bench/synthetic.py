"""Generated benchmark inputs, each with its true classes."""

import numpy as np
import scipy.sparse
from sklearn.datasets import make_circles, make_moons
from sklearn.preprocessing import normalize


def blobs(n, d, k, seed=0):
    """Gaussian classes of unequal size, whose centres lie about 14 deviations apart."""
    rng = np.random.default_rng(seed)
    y = rng.choice(k, n, p=(shares := rng.uniform(1, 4, k)) / shares.sum())
    X = rng.standard_normal((n, d), np.float32)
    X += (rng.standard_normal((k, d)) * 10 / d**0.5 * k ** (1 / d)).astype(np.float32)[y]
    return X, y


def images(n, d, k=10, seed=0):
    """Like MNIST: mostly zero pixels, and classes that are bent sheets of 12 dimensions."""
    rng = np.random.default_rng(seed)
    y = rng.integers(k, size=n)
    styles, strokes = rng.standard_normal((n, 12), np.float32), np.empty((n, 48), np.float32)
    for label in range(k):
        bend = rng.standard_normal((12, 48)) / 4
        strokes[y == label] = np.tanh(styles[y == label] @ bend + rng.normal(0, 0.4, 48))
    X = strokes @ (rng.standard_normal((48, d), np.float32) / 4) - 0.5
    return 255 * X.clip(0, 1, out=X), y


def shapes(n, seed=0):
    """Two moons beside two rings."""
    moons, a = make_moons(n // 2, noise=0.06, random_state=seed)
    rings, b = make_circles(n - n // 2, noise=0.05, factor=0.5, random_state=seed)
    return np.vstack([moons, rings + np.array([4, 0])]).astype(np.float32), np.append(a, b + 2)


def text(n, k, words=20_000, length=60, seed=0):
    """Unit-length word counts: a third of each document comes from its class's own words."""
    rng = np.random.default_rng(seed)
    y = rng.integers(k, size=n)
    ranks = np.minimum(rng.zipf(1.3, (n, length)), words) - 1
    ranks[:, : length // 3] = (
        ranks[:, : length // 3] + rng.integers(words, size=k)[y, None]
    ) % words
    parts = (np.ones(ranks.size, np.float32), ranks.ravel(), np.arange(n + 1) * length)
    counts = scipy.sparse.csr_matrix(parts, (n, words))
    counts.sum_duplicates()
    return normalize(counts.log1p()), y


def noisy_labels(n, m, k, noise=0.3, seed=0):
    """M relabelled copies of the classes, each entry random with chance `noise`."""
    rng = np.random.default_rng(seed)
    y, table = rng.integers(k, size=n), np.empty((n, m), np.int32)
    for column in table.T:
        column[:] = np.where(rng.random(n) < noise, rng.integers(k, size=n), rng.permutation(k)[y])
    return table, y
