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

__all__ = ["cluster_obsm", "cluster_obsp", "combine_obs"]


class Annotated(Protocol):
    """What is used of an AnnData object."""

    @property
    def obs(self) -> Any: ...

    @property
    def obsm(self) -> Any: ...

    @property
    def obsp(self) -> Any: ...

    @property
    def uns(self) -> Any: ...


def cluster_obsm(
    adata: Annotated,
    key: str = "X_pca",
    *,
    key_added: str = "consensus",
    model: Clusterer | None = None,
    levels: bool = True,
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
        If the model has several `levels_`, also write each as `key_added` with its number of
        clusters appended, such as `consensus_12`. `uns["consensus_levels"]` lists them, coarse to
        fine, and the next call under that key removes them.
    **settings
        Parameters to set on the model, such as `n_clusters`.

    Returns
    -------
    estimator
        The fitted model.

    See Also
    --------
    cluster_obsp : Clusters the cells by their neighbour graph.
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
    model = ConsensusClustering() if model is None else model
    X = _entry(adata, "obsm", key)
    _write_fit(adata, key_added, model.set_params(**settings).fit(X), levels)
    return model


def cluster_obsp(
    adata: Annotated,
    key: str = "distances",
    *,
    key_added: str = "consensus",
    levels: bool = True,
    **settings: Any,
) -> ConsensusClustering:
    """Cluster the cells by the neighbour graph in `adata.obsp[key]`, as Leiden does.

    Parameters
    ----------
    adata : AnnData
        It is changed in place.
    key : str
        The entry of `obsp`: a graph of distances or connectivities, or all distances.
    key_added : str
        `obs` gains this categorical column, and the same with `_confidence` appended.
    levels : bool
        Also write the levels; see `cluster_obsm`.
    **settings
        Parameters of `ConsensusClustering`, such as `n_clusters`.

    Returns
    -------
    ConsensusClustering
        The fitted model.

    See Also
    --------
    cluster_obsm : Clusters the cells by their features.

    Examples
    --------
    >>> from anndata import AnnData
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.neighbors import kneighbors_graph
    >>> from coassoc import annotated
    >>> X, y = make_blobs(150, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> adata = AnnData(X, obsp={"distances": kneighbors_graph(X, 14, mode="distance")})
    >>> model = annotated.cluster_obsp(adata, random_state=0)
    >>> adata.obs["consensus"].value_counts().tolist()
    [50, 50, 50]
    """
    model = ConsensusClustering(metric="precomputed", **settings)
    _write_fit(adata, key_added, model.fit(_entry(adata, "obsp", key)), levels)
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


def _entry(adata: Annotated, slot: str, key: str) -> Any:
    if key not in (entries := getattr(adata, slot)):
        raise KeyError(f"adata.{slot} has no {key!r}. It has: {', '.join(entries) or 'nothing'}.")
    return entries[key]


def _write_fit(adata: Annotated, key: str, model: Clusterer, levels: bool) -> None:
    _write(adata, key, model.consensus_)
    for stale in adata.uns.pop(f"{key}_levels", ()):
        if stale in adata.obs:
            del adata.obs[stale]
    table: Any = getattr(model, "levels_", None)
    if levels and table is not None and table.shape[1] > 1:
        table = to_host(table.compute() if is_dask(table) else table)
        names = [f"{key}_{count}" for count in table.max(axis=0) + 1]
        for name, level in zip(names, table.T, strict=True):
            adata.obs[name] = _categories(level, level.max() + 1)
        adata.uns[f"{key}_levels"] = names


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
