"""Seeded inputs that many tests share."""

import numpy as np


def noisy_table(n=60, m=6, classes=3, noise=0.25, abstain=0.0, seed=0):
    """Return partitions that blur the same classes. Some partition labels every row."""
    rng = np.random.default_rng(seed)
    random = rng.integers(classes + np.arange(m) % 3, size=(n, m))
    table = np.where(rng.random((n, m)) < noise, random, np.arange(n)[:, None] % classes)
    silent = rng.random((n, m)) < abstain
    silent[np.arange(n), rng.integers(m, size=n)] = False
    return np.where(silent, -1, table)


def blobs(n=90, d=5, classes=3, spread=0.3, seed=0):
    """Return Gaussian clusters and their classes."""
    rng = np.random.default_rng(seed)
    truth = np.arange(n) % classes
    return 4 * rng.normal(size=(classes, d))[truth] + spread * rng.normal(size=(n, d)), truth


def canonical(labels):
    """Rename clusters by first appearance, so that equal partitions give equal lists."""
    names = {}
    return [names.setdefault(label, len(names)) for label in labels.tolist()]


def separated(sizes, d=5, seed=0):
    """Return unit Gaussians of these sizes, in order, at least 12 apart; and their classes."""
    rng, truth = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    centres = rng.normal(size=(len(sizes), d))
    gaps = np.linalg.norm(centres[:, None] - centres, axis=2)
    return 12 * centres[truth] / gaps[gaps > 0].min() + rng.normal(size=(len(truth), d)), truth


def far_blobs(rng, sizes, d):
    """Unit Gaussians at random places at least 20 apart, and each row's blob."""
    centres, side = [], 24 * len(sizes) ** (1 / d)
    while len(centres) < len(sizes):
        centre, side = rng.uniform(0, side, d), side * 1.002
        if all(np.linalg.norm(centre - other) >= 20 for other in centres):
            centres.append(centre)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    return np.array(centres)[truth] + rng.normal(size=(len(truth), d)), truth
