"""Clustering AnnData objects in place. What is written still saves to h5ad."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from coassoc.backends import to_host
from coassoc.consensus.results import Consensus
from coassoc.estimators.base import Clusterer
from coassoc.estimators.combination import combine
from coassoc.estimators.consensus_clustering import ConsensusClustering
from coassoc.typing import ClusterCount
from coassoc.validation import is_dask

__all__ = ["cluster_obsm", "combine_obs"]


class Annotated(Protocol):
    """What is used of an AnnData object."""

    @property
    def obs(self) -> Any: ...

    @property
    def obsm(self) -> Any: ...


def cluster_obsm(
    adata: Annotated,
    key: str = "X_pca",
    *,
    key_added: str = "consensus",
    model: Clusterer | None = None,
    levels: bool = False,
    **settings: Any,
) -> Clusterer:
    """Cluster the cells by `adata.obsm[key]`.

    Parameters
    ----------
    adata : AnnData
        It is changed in place.
    key : str
        The entry of `obsm` that holds the features.
    key_added : str
        `obs` gains this categorical column, and the same with `_confidence` appended.
    model : estimator, optional
        Any of this package's clusterers; a new `ConsensusClustering` by default.
    levels : bool
        Also write each of a `ConsensusClustering`'s `levels_`, as `key_added` with its number of
        clusters appended, such as `consensus_12`.
    **settings
        Parameters to set on the model, such as `n_clusters`.

    Returns
    -------
    estimator
        The fitted model.

    See Also
    --------
    combine_obs : Combines clusterings that `obs` already holds.

    Examples
    --------
    >>> from anndata import AnnData
    >>> from sklearn.datasets import make_blobs
    >>> from coassoc import annotated
    >>> X, y = make_blobs(150, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> adata = AnnData(X, obsm={"X_pca": X})
    >>> model = annotated.cluster_obsm(adata, n_clusters=3, random_state=0)
    >>> adata.obs["consensus"].value_counts().tolist()
    [50, 50, 50]
    """
    if key not in adata.obsm:
        raise KeyError(f"adata.obsm has no {key!r}. It has: {', '.join(adata.obsm) or 'nothing'}.")
    model = ConsensusClustering() if model is None else model
    model.set_params(**settings)
    if levels and not isinstance(model, ConsensusClustering):
        raise ValueError(f"{type(model).__name__} has no levels. Use ConsensusClustering.")
    _write(adata, key_added, model.fit(adata.obsm[key]).consensus_)
    if levels and isinstance(model, ConsensusClustering):
        table: Any = model.levels_
        for level in to_host(table.compute() if is_dask(table) else table).T:
            adata.obs[f"{key_added}_{level.max() + 1}"] = _categories(level, level.max() + 1)
    return model


def combine_obs(
    adata: Annotated,
    columns: Sequence[str],
    n_clusters: ClusterCount = "auto",
    *,
    key_added: str = "consensus",
    **options: Any,
) -> Consensus:
    """Combine clusterings that are columns of `adata.obs`, such as Leiden runs.

    Parameters
    ----------
    adata : AnnData
        It is changed in place.
    columns : list of str
        The columns to combine.
    n_clusters : int, "auto" or list of int
        See `coassoc.combine`.
    key_added : str
        `obs` gains this categorical column, and the same with `_confidence` appended.
    **options
        Further arguments of `coassoc.combine`, such as `method`.

    Returns
    -------
    Consensus
        The whole result.

    See Also
    --------
    cluster_obsm : Clusters the cells by their features.

    Examples
    --------
    >>> import pandas as pd
    >>> from anndata import AnnData
    >>> from coassoc import annotated
    >>> runs = pd.DataFrame({"coarse": list("aaabbb"), "fine": list("xxyzzz")}, list("ABCDEF"))
    >>> adata = AnnData(obs=runs)
    >>> result = annotated.combine_obs(adata, ["coarse", "fine"], n_clusters=2)
    >>> adata.obs["consensus"].tolist()
    ['0', '0', '0', '1', '1', '1']
    """
    columns = [columns] if isinstance(columns, str) else list(columns)
    if missing := [name for name in columns if name not in adata.obs]:
        raise KeyError(f"adata.obs has no column {missing[0]!r}.")
    if key_added in columns:
        raise ValueError(f"key_added={key_added!r} would overwrite an input. Choose another name.")
    result = combine(adata.obs[columns], n_clusters, **options)
    _write(adata, key_added, result)
    return result


def _write(adata: Annotated, key: str, result: Consensus) -> None:
    labels, confidence = result.labels, result.confidence
    if is_dask(labels):  # together, so that the rows are read once
        import dask

        labels, confidence = dask.compute(labels, confidence)
    adata.obs[key] = _categories(to_host(labels), result.n_clusters)
    adata.obs[f"{key}_confidence"] = to_host(confidence)


def _categories(labels: np.ndarray, n_clusters: int) -> Any:
    """Label -1 becomes a missing value."""
    import pandas  # AnnData needs it; this package does not

    return pandas.Categorical.from_codes(labels, [str(label) for label in range(n_clusters)])
