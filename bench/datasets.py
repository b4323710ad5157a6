"""Benchmark data: NAME.npz files in a folder, or OpenML through scikit-learn."""

from pathlib import Path

import numpy as np
import scipy.sparse
from sklearn.datasets import fetch_openml

_OPENML_IDS = {"mnist": 554, "fashion_mnist": 40996, "letter": 6}


def load(name, data_dir=None):
    """Return X as float32, dense or CSR, and the classes y.

    A file holds `X` and `y`, or for sparse data `data`, `indices`, `indptr`, `shape` and `y`.
    """
    if data_dir is None:
        if name not in _OPENML_IDS:
            raise SystemExit(f"{name} cannot be fetched. Pass --data DIR, with {name}.npz in it.")
        X, y = fetch_openml(data_id=_OPENML_IDS[name], return_X_y=True, as_frame=False)
        return np.ascontiguousarray(X, np.float32), np.unique(y, return_inverse=True)[1]
    with np.load(Path(data_dir) / f"{name}.npz") as file:
        if "X" in file:
            return np.ascontiguousarray(file["X"], np.float32), file["y"]
        parts = (file["data"].astype(np.float32), file["indices"], file["indptr"])
        return scipy.sparse.csr_matrix(parts, shape=tuple(file["shape"])), file["y"]


def load_pool(name, data_dir):
    """Return a published pool of base clusterings, (n, M), and the classes."""
    with np.load(Path(data_dir) / "pools" / f"{name}.npz") as file:
        return file["labels"], file["y"]
