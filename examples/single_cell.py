"""Cluster cells by their neighbour graph, find markers, and save. Needs coassoc[anndata]."""

import tempfile
from pathlib import Path

import anndata
import numpy as np
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

from coassoc import describe
from coassoc.annotated import cluster_obsm, cluster_obsp, combine_obs

# Simulated counts of 300 genes in five cell types, the rarest 4 % of the cells.
rng = np.random.default_rng(0)
truth = np.repeat(np.arange(5), [300, 200, 140, 80, 30])
expression = rng.gamma(2, 0.5, 300) * np.where(rng.random((5, 300)) < 0.1, 5, 1)
counts = rng.poisson(expression[truth] * rng.lognormal(0, 0.2, (len(truth), 1)))

# With scanpy: normalize_total, log1p, pca and neighbors.
adata = anndata.AnnData(np.log1p(500 * counts / counts.sum(axis=1, keepdims=True)))
adata.var_names = [f"gene{at}" for at in range(300)]
adata.obsm["X_pca"] = PCA(20, random_state=0).fit_transform(adata.X)
adata.obsp["distances"] = kneighbors_graph(adata.obsm["X_pca"], 14, mode="distance")

# In place of scanpy.tl.leiden. Any other levels become columns too, such as "consensus_12".
model = cluster_obsp(adata, "distances", random_state=0)
print(f"{model.n_clusters_} clusters; levels with {model.evidence_.levels} clusters")
markers = describe(
    adata.X, adata.obs["consensus"], feature_names=adata.var_names, direction="higher"
)
print(markers[["size", "features"]])

# Any columns of obs can be combined, such as Leiden runs at several resolutions.
cluster_obsm(adata, "X_pca", key_added="by_pca", random_state=0)
combine_obs(adata, ["consensus", "by_pca"], key_added="merged")

with tempfile.TemporaryDirectory() as folder:
    adata.write_h5ad(Path(folder, "cells.h5ad"))
    obs = anndata.read_h5ad(Path(folder, "cells.h5ad")).obs

print(obs.groupby("consensus", observed=True)["consensus_confidence"].agg(["size", "mean"]))
agreement = min(adjusted_rand_score(truth, obs[name]) for name in ("consensus", "merged"))
print(f"Adjusted Rand index against the cell types, the lower of the two: {agreement:.2f}")
