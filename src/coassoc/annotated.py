"""Clustering AnnData objects in place. What is written still saves to h5ad."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from coassoc.backends import to_host
from coassoc.consensus.results import Consensus
from coassoc.estimators.base import Clusterer
from coassoc.estimators.combination import combine
from coassoc.estimators.consensus_clustering import ConsensusClustering
from coassoc.typing import ClusterCount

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
    **settings: Any,
) -> Clusterer:
    """Cluster the cells by `adata.obsm[key]`, and return the fitted model.

    Parameters
    ----------
    adata : AnnData
    key : str
    key_added : str
        `obs` gains this categorical column, and the same with `_confidence` appended.
    model : estimator, optional
        Any of this package's clusterers; a new `ConsensusClustering` by default.
    **settings
        Parameters to set on the model, such as `n_clusters`.
    """
    if key not in adata.obsm:
        raise KeyError(f"adata.obsm has no {key!r}. It has: {', '.join(adata.obsm) or 'nothing'}.")
    model = ConsensusClustering() if model is None else model
    model.set_params(**settings)
    _write(adata, key_added, model.fit(adata.obsm[key]).consensus_)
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

    Writes to `obs` as `cluster_obsm` does. `n_clusters` and `options` go to `combine`.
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
    import pandas  # AnnData needs it; this package does not

    names = [str(label) for label in range(result.n_clusters)]
    adata.obs[key] = pandas.Categorical.from_codes(to_host(result.labels), names)
    adata.obs[f"{key}_confidence"] = to_host(result.confidence)
