"""Cluster the cells of an AnnData object, and merge earlier runs. Needs coassoc[anndata]."""

import tempfile
from pathlib import Path

import anndata
import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

from coassoc.annotated import cluster_obsm, combine_obs

# Simulated counts of 300 genes in five cell types, the rarest 4 % of the cells.
rng = np.random.default_rng(0)
truth = np.repeat(np.arange(5), [300, 200, 140, 80, 30])
expression = rng.gamma(2, 0.5, 300) * np.where(rng.random((5, 300)) < 0.1, 5, 1)
depth = rng.lognormal(0, 0.2, (len(truth), 1))
adata = anndata.AnnData(rng.poisson(expression[truth] * depth).astype(np.float32))

# With scanpy: normalize_total, log1p and pca.
logged = np.log1p(500 * adata.X / adata.X.sum(axis=1, keepdims=True))
adata.obsm["X_pca"] = PCA(20, random_state=0).fit_transform(logged)

model = cluster_obsm(adata, "X_pca", n_clusters="auto", random_state=0)
print(f"{model.n_clusters_} clusters; p = {model.evidence_.p_value:.1g} against one Gaussian cloud")

# Any columns of obs can be combined, such as Leiden runs at several resolutions.
runs = {f"kmeans_{k}": KMeans(k, random_state=k) for k in range(4, 12)}
for name, run in runs.items():
    adata.obs[name] = run.fit_predict(adata.obsm["X_pca"])
combine_obs(adata, list(runs), n_clusters="auto", key_added="merged")

with tempfile.TemporaryDirectory() as folder:
    adata.write_h5ad(Path(folder, "cells.h5ad"))
    obs = anndata.read_h5ad(Path(folder, "cells.h5ad")).obs

print(obs.groupby("consensus", observed=True)["consensus_confidence"].agg(["size", "mean"]))
agreement = min(adjusted_rand_score(truth, obs[name]) for name in ("consensus", "merged"))
print(f"Adjusted Rand index against the cell types, the lower of the two: {agreement:.2f}")
